/* Arrays in memory and in scratch files. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mounts.h"
#include "common/base/scratch.h"
#include "tests/support/test.h"

#define MB ((size_t)1 << 20)

static sg_scratch *make_scratch(size_t memory_bytes)
{
    sg_scratch *scratch;
    assert_ok(sg_scratch_new(&scratch, &test_error));
    ck_assert_int_eq(mkdir(test_path("files"), 0700), 0);
    sg_scratch_set_limits(scratch, (sg_scratch_limits){test_path("files"), memory_bytes, MB});
    return scratch;
}

START_TEST(arrays_beyond_the_budget_go_to_files_and_keep_their_contents)
{
    sg_scratch *scratch = make_scratch(4 * MB);
    sg_pool pool = {0};
    uint8_t *arrays[5];
    for (size_t i = 0; i < SG_COUNT(arrays); i++) {
        ck_assert_ptr_nonnull(SG_SCRATCH_NEW(scratch, SG_ARRAY_READ, &pool, arrays[i], 3 * MB + i));
        ck_assert(arrays[i][3 * MB - 1] == 0 && (uintptr_t)arrays[i] % 64 == 0);
        memset(arrays[i], (int)i + 1, 3 * MB + i);
        sg_scratch_trim(scratch);
    }
    for (size_t i = 0; i < SG_COUNT(arrays); i++)
        ck_assert(arrays[i][0] == i + 1 && arrays[i][3 * MB + i - 1] == i + 1);
    ck_assert_uint_eq(sg_scratch_memory_bytes(scratch) / MB, 3);
    ck_assert_uint_eq(sg_scratch_file_bytes(scratch) / MB, 12);
    ck_assert_int_eq(rmdir(test_path("files")), 0); /* They have no names to leave behind. */
    sg_pool_release(&pool);
    ck_assert(!sg_scratch_memory_bytes(scratch) && !sg_scratch_file_bytes(scratch));
    sg_scratch_free(scratch);
}
END_TEST

START_TEST(a_file_that_cannot_be_had_fails_only_what_does_not_fit)
{
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MB, MB}), 0);
    sg_scratch *scratch = make_scratch(4 * MB);
    sg_pool pool = {0};
    sg_scratch_prefer(scratch, SG_ARRAY_BRIEF, 0);
    ck_assert_ptr_nonnull(sg_scratch_alloc(scratch, SG_ARRAY_BRIEF, &pool, 3, MB));
    ck_assert(!sg_scratch_alloc(scratch, SG_ARRAY_BRIEF, &pool, 3, MB) && pool.failed);
    assert_fails(sg_scratch_explain(scratch, SG_ENOMEM, &test_error), SG_EIO, "File too large");
    sg_pool_release(&pool);
    sg_scratch_free(scratch);
}
END_TEST

START_TEST(the_default_folder_is_not_in_memory)
{
    const char *folder = NULL;
    ck_assert(sg_is_in_memory("/dev/shm"));
    setenv("TMPDIR", "/dev/shm", 1);
    assert_ok(sg_scratch_choose_folder(&folder, &test_error));
    ck_assert(!folder || !sg_is_in_memory(folder));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, arrays_beyond_the_budget_go_to_files_and_keep_their_contents);
    tcase_add_test(tests, a_file_that_cannot_be_had_fails_only_what_does_not_fit);
    tcase_add_test(tests, the_default_folder_is_not_in_memory);
}
