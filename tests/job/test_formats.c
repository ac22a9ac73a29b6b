/* Inventories and positions that earlier versions stored read as they did. */
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/cluster/position.h"
#include "job/inventory.h"
#include "tests/support/test.h"

/* The part "a", with a shard of set 0 and one of set 1: each its size, memory and fingerprint. */
static const uint8_t inventory_1[] = {1, 'a', 2, 0, 10, 20, 0x81, 1, 1, 30, 0, 7};

START_TEST(an_inventory_keeps_its_key_in_the_present_format)
{
    sg_bytes stored = {inventory_1, sizeof inventory_1};
    sg_inventory old, new;
    SG_SCOPED(sg_buf) rewritten = {0};
    assert_ok(sg_inventory_read(stored, &old, &test_error));
    ck_assert_uint_eq(old.key, sg_hash(0, stored) | 1);
    ck_assert(old.n_shards == 2 && old.shards[0].fingerprint == 129 && old.shards[1].size == 30);
    sg_inventory_write(&old, &rewritten);
    assert_ok(sg_inventory_read(sg_buf_bytes(&rewritten), &new, &test_error));
    ck_assert_str_eq(new.part, "a");
    ck_assert_uint_eq(new.key, old.key);
    ck_assert_mem_eq(new.shards, old.shards, 2 * sizeof *old.shards);
    free(new.shards);

    old.shards[1].set = 2;
    rewritten.size = 0;
    sg_inventory_write(&old, &rewritten);
    ck_assert_int_eq(sg_inventory_read(sg_buf_bytes(&rewritten), &new, NULL), SG_ECORRUPT);
    free(new.shards);
    free(old.shards);
}
END_TEST

START_TEST(a_position_reads_in_either_format)
{
    const uint64_t words[] = {UINT64_MAX, 0, 3, 4, 5};
    const sg_position position = {UINT64_MAX, 0, 3, 4, 5};
    SG_SCOPED(sg_buf) stored = {0};
    if (_i) {
        sg_position_write(&position, &stored);
    } else {
        sg_buf_uint(&stored, 1);
        sg_buf_put(&stored, words, sizeof words);
    }
    sg_position read;
    assert_ok(sg_position_read(sg_buf_bytes(&stored), &read, &test_error));
    ck_assert(memcmp(&read, &position, sizeof read) == 0);
    stored.size--;
    ck_assert_int_eq(sg_position_read(sg_buf_bytes(&stored), &read, NULL), SG_ECORRUPT);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_inventory_keeps_its_key_in_the_present_format);
    tcase_add_loop_test(tests, a_position_reads_in_either_format, 0, 2);
}
