#include "common/net/wire.h"
#include "tests/support/test.h"

static sg_message big = {.type = SG_TYPE_FIRST_CLUSTER};
static sg_wire_budget budget = {.limit = 3 * SG_CHUNK_SIZE};

/* Hands over one of the three chunks of `big`. */
static sg_status add(sg_assembler *assembler, size_t index, bool *whole)
{
    if (!big.bulk) {
        sg_buf bulk = {0};
        memset(sg_buf_extend(&bulk, 2 * SG_CHUNK_SIZE + 1), 7, 2 * SG_CHUNK_SIZE + 1);
        assert_ok(sg_blob_adopt(&bulk, &big.bulk, &test_error));
    }
    uint8_t encoded[sg_Envelope_size];
    sg_bytes chunk;
    sg_Envelope envelope;
    size_t size = sg_wire_encode(&big, index * SG_CHUNK_SIZE, encoded, &chunk);
    assert_ok(sg_wire_decode((sg_bytes){encoded, size}, &envelope, &test_error));
    sg_message out;
    SG_TRY(sg_assembler_add(assembler, &budget, &envelope, chunk, &out, whole, &test_error));
    if (*whole)
        sg_message_release(&out);
    return SG_OK;
}

START_TEST(a_gap_or_a_repeat_discards_the_message)
{
    sg_assembler assembler = {0};
    bool whole;
    assert_ok(add(&assembler, 0, &whole));
    assert_fails(add(&assembler, _i ? 2 : 0, &whole), SG_ECORRUPT, "out of order");
    ck_assert_uint_eq(budget.used, 0);
    assert_fails(add(&assembler, 1, &whole), SG_ECORRUPT, "out of order");
}
END_TEST

START_TEST(peers_share_one_budget)
{
    sg_assembler first = {0}, second = {0};
    bool whole;
    assert_ok(add(&first, 0, &whole));
    assert_ok(add(&second, 0, &whole));
    assert_ok(add(&first, 1, &whole));
    assert_fails(add(&second, 1, &whole), SG_ELIMIT, "already hold");
    assert_ok(add(&first, 2, &whole));
    ck_assert(whole && budget.used == 0);
    budget.limit = 2 * SG_CHUNK_SIZE;
    assert_fails(add(&first, 0, &whole), SG_ELIMIT, "over the limit");
}
END_TEST

START_TEST(the_envelope_is_fixed)
{
    const uint8_t want[] = {0x08, 4,    0x10, 16,  0x18, 2, 0x20, 3,    0x28, 4,    0x30,
                            5,    0x42, 1,    'b', 0x48, 9, 0x5d, 0x83, 0x92, 0x06, 0xe3};
    sg_message message = {16, SG_OK, 2, 3, 4, 5, NULL, {0}, 1, {'b'}};
    assert_ok(sg_blob_copy(sg_bytes_of_text("123456789"), &message.bulk, &test_error));
    uint8_t got[sg_Envelope_size];
    ck_assert_uint_eq(sg_wire_encode(&message, 0, got, &(sg_bytes){0}), sizeof want);
    ck_assert_mem_eq(got, want, sizeof want);
    sg_message_release(&message);
}
END_TEST

START_TEST(an_error_reply_reads_as_its_error)
{
    sg_message request = {.sequence = 9}, reply;
    sg_message_reply(&reply, &request, SG_TYPE_FIRST_STATS);
    sg_message_set_error(&reply, &(sg_error){SG_ESTALE, "the stamp is 4"});
    ck_assert_uint_eq(reply.sequence, 9);
    assert_fails(sg_message_get_body(&reply, sg_Greeting_fields, &(sg_Greeting){0}, &test_error), SG_ESTALE,
                 "the stamp is 4");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_gap_or_a_repeat_discards_the_message, 0, 2);
    tcase_add_test(tests, peers_share_one_budget);
    tcase_add_test(tests, the_envelope_is_fixed);
    tcase_add_test(tests, an_error_reply_reads_as_its_error);
}
