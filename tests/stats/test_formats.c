/* Stored records and requests: those of format 1 still load, and damaged ones do no harm. */
#include <stdlib.h>

#include "client/encode_and_decode.h"
#include "common/base/file.h"
#include "tests/stats/samples.h"
#include "tests/stats/world.h"

#define FIXTURE SG_SOURCE_DIR "/tests/stats/format1.records"

static world cluster = {.settings = {.memory_mb = 16}};
static sg_client *client;
static sg_pool pool;
static sg_sketch *sketch;
static sg_metric *mean;
static sg_stats scalars, tensors;

static const sg_handle handles[] = {{SG_KIND_SCALAR, "job", "plain"},
                                    {SG_KIND_TENSOR, "job", "fixed"},
                                    {SG_KIND_QUANTILE, "job", "column"},
                                    {SG_KIND_METRIC, "job", "mean"},
                                    {SG_KIND_PARAM, "job", "model"}};
enum { N_ACCUMULATORS = 4 };

static sg_accumulator_settings settings_for(sg_kind kind)
{
    if (kind == SG_KIND_TENSOR)
        return (sg_accumulator_settings){0, 2, {1, {1}}, {1, {1}}, SG_DEFAULT_FRACTION_BITS};
    return (sg_accumulator_settings){.epsilon = 0.01, .num_quantiles = 4, .metric = mean};
}

static sg_contents contents_for(sg_kind kind)
{
    return (sg_contents){handles[kind], kind == SG_KIND_TENSOR ? &tensors : &scalars, sketch, mean,
                         &scalars.gradients};
}

static void make_contents(void)
{
    tensors = scalars = consecutive_rows(&pool, 7, 3, 0.5);
    tensors.gradients.shape = tensors.hessians.shape = (sg_shape){2, {3, 1}};
    assert_ok(sg_sketch_new(0, &sketch, &test_error));
    assert_ok(sg_sketch_add(sketch, &DOUBLES(3, 1, 2), NULL, &test_error));
    assert_ok(sg_metric_new("mean", NULL, &mean, &test_error));
    assert_ok(sg_metric_update(mean, &(sg_metric_batch){&DOUBLES(1e30, 1, -1e30, 1)}, NULL, &test_error));
}

/* Two shards under stamp 0, a flush that publishes the model, and one shard under stamp 1. */
static void fill(void)
{
    make_contents();
    world_start(&cluster);
    client = world_client(&cluster, NULL);
    sg_contents contents[SG_COUNT(handles)];
    for (sg_kind kind = 0; kind < SG_KIND_ANY; kind++) {
        contents[kind] = contents_for(kind);
        if (kind != SG_KIND_PARAM)
            create(client, &handles[kind], settings_for(kind));
    }
    for (uint32_t shard = 0; shard < 3; shard++) {
        if (shard == 2)
            assert_ok(sg_client_flush(client,
                                      &(sg_flush){0, 1, handles, N_ACCUMULATORS, &contents[SG_KIND_PARAM], 1},
                                      NULL, &test_error));
        assert_ok(sg_client_add(client, &(sg_add){shard / 2, contents, N_ACCUMULATORS, &shard, 1}, NULL,
                                &test_error));
    }
    assert_fails(sg_client_reset(client, SCALAR("absent"), 1, &test_error), SG_ENOTFOUND, "absent");
}

static void assert_filled(sg_summaries *got, double n_adds)
{
    sg_tensor value;
    for (size_t i = 0; i < N_ACCUMULATORS; i++)
        ck_assert(got->items[i].n_updates == n_adds && got->items[i].shards.shape.dims[0] == n_adds);
    ck_assert_double_eq(tensor_total(&got->items[SG_KIND_SCALAR].stats.gradients), 1.5 * n_adds);
    ck_assert_double_eq(tensor_total(&got->items[SG_KIND_TENSOR].stats.hessians), 3 * n_adds);
    ck_assert_mem_eq(got->items[SG_KIND_TENSOR].stats.feature_ids.data, ((int64_t[]){7, 8, 9}), 24);
    ck_assert_double_eq(sg_sketch_total_weight(got->items[SG_KIND_QUANTILE].sketch), 3 * n_adds);
    ck_assert_mem_eq(got->items[SG_KIND_QUANTILE].boundaries.data, ((double[]){1, 2, 3}), 24);
    assert_ok(sg_metric_get_value(got->items[SG_KIND_METRIC].metric, &value, &test_error));
    ck_assert_double_eq(*(double *)value.data, 0.5);
    sg_tensor_release(&value);
    sg_summaries_release(got);
}

static sg_message ask(sg_message request, sg_StatsRequest body)
{
    enum { PEER = 1000 };
    sg_outbox replies = {0};
    sg_message reply;
    assert_ok(sg_message_set_body(&request, sg_StatsRequest_fields, &body, &test_error));
    world_exchange(&cluster, PEER, &request, &replies);
    ck_assert_uint_eq(replies.count, 1);
    sg_message_copy(&reply, &replies.letters->message);
    sg_outbox_release(&replies);
    sg_message_release(&request);
    return reply;
}

/* The file has each key and value after its size. It is what `fill` stored, and must never be written again.
 */
START_TEST(format_1_loads)
{
    sg_buf file = {0};
    assert_ok(sg_file_read(FIXTURE, 1 << 20, &file, &test_error));
    for (sg_cursor in = sg_cursor_of(sg_buf_bytes(&file)); in.left;) {
        sg_bytes key = sg_cursor_sized(&in);
        world_store(&cluster, key, sg_cursor_sized(&in));
    }
    sg_buf_release(&file);
    world_start(&cluster);
    client = world_client(&cluster, NULL);
    sg_summaries got;
    assert_ok(sg_client_history(client, handles, N_ACCUMULATORS, 0, &got, &test_error));
    assert_filled(&got, 2);
    assert_ok(sg_client_serialize(client, handles, SG_COUNT(handles), &got, &test_error));
    ck_assert(got.items[SG_KIND_PARAM].stamp == 1 && tensor_total(&got.items[SG_KIND_PARAM].value) == 1.5);
    assert_filled(&got, 1);
    ck_assert_int_eq(world_counter(&cluster, "clients"), 1);

    /* The stored client's last write failed, and a resend of it is told so. */
    sg_cursor key = sg_cursor_of(sg_blob_bytes(cluster.records[0].key));
    sg_cursor_take(&key, strlen("stats/c"));
    uint64_t last_sequence = sg_blob_bytes(cluster.records[0].value).data[1];
    sg_message resent = {sg_StatsType_STATS_RESET, .sender = sg_key_get_number(&key),
                         .sequence = last_sequence};
    sg_message reply = ask(resent, (sg_StatsRequest){0});
    assert_fails(sg_message_get_error(&reply, &test_error), SG_ENOTFOUND, "absent");

    /* The old logs go on in the new format. */
    make_contents();
    sg_contents contents[N_ACCUMULATORS];
    for (size_t kind = 0; kind < N_ACCUMULATORS; kind++)
        contents[kind] = contents_for((sg_kind)kind);
    assert_ok(
        sg_client_add(client, &(sg_add){1, contents, N_ACCUMULATORS, &(uint32_t){3}, 1}, NULL, &test_error));
    assert_ok(sg_client_flush(client, &(sg_flush){1, 2, handles, N_ACCUMULATORS}, NULL, &test_error));
    world_crash(&cluster);
    for (int64_t stamp = 0; stamp < 2; stamp++) {
        assert_ok(sg_client_history(client, handles, N_ACCUMULATORS, stamp, &got, &test_error));
        assert_filled(&got, 2);
    }
}
END_TEST

START_TEST(a_newer_format_is_refused)
{
    fill();
    world_store(&cluster, sg_blob_bytes(cluster.records[_i].key), sg_bytes_of_text("\3"));
    assert_fails(world_try_crash(&cluster), SG_EVERSION, "format 3");
}
END_TEST

START_TEST(a_missing_record_is_damage)
{
    fill();
    size_t n_refused = 0, n_records = cluster.n_records--;
    for (size_t i = 0; i < n_records; i++) {
        stored_record hidden = cluster.records[i];
        memmove(cluster.records + i, cluster.records + i + 1, (cluster.n_records - i) * sizeof hidden);
        n_refused += world_try_crash(&cluster) == SG_ECORRUPT;
        memmove(cluster.records + i + 1, cluster.records + i, (cluster.n_records - i) * sizeof hidden);
        cluster.records[i] = hidden;
    }
    /* Only the store's own count can miss a client's record, or the last part of an open round. */
    ck_assert_uint_eq(n_refused, n_records - 1 - N_ACCUMULATORS);
    cluster.n_records++;
}
END_TEST

static void mutate(test_random *random, sg_buf *bytes)
{
    for (uint64_t n = 1 + random_below(random, 3); n && bytes->size; n--) {
        uint8_t *byte = &bytes->data[random_below(random, bytes->size)];
        *byte = (uint8_t[]){0, 1, 0xff, *byte + 1, *byte - 1, random_bits(random)}[random_below(random, 6)];
    }
    if (!random_below(random, 20))
        bytes->size = random_below(random, bytes->size + 1);
}

START_TEST(a_damaged_record_loads_or_is_refused)
{
    fill();
    test_random random = {3};
    size_t n_refused = 0;
    for (int i = 0; i < 3000; i++) {
        stored_record *record = &cluster.records[random_below(&random, cluster.n_records)], sound = *record;
        sg_buf value = {0};
        sg_buf_put(&value, sg_blob_bytes(sound.value).data, sg_blob_bytes(sound.value).size);
        mutate(&random, &value);
        assert_ok(sg_blob_adopt(&value, &record->value, &test_error));
        sg_status rc = world_try_crash(&cluster);
        ck_assert_msg(rc == SG_OK || rc == SG_ECORRUPT || rc == SG_EVERSION, "%s", test_error.message);
        n_refused += rc != SG_OK;
        sg_blob_unref(record->value);
        *record = sound;
    }
    ck_assert_uint_gt(n_refused, 1000);
}
END_TEST

static uint64_t hash_of_everything(void)
{
    sg_request request = {0};
    sg_message message = {sg_StatsType_STATS_READ};
    assert_ok(sg_request_name(&request, &(sg_handle){SG_KIND_ANY}, (sg_item){.flags = SG_ITEM_ANY_CONTAINER},
                              &test_error));
    assert_ok(sg_blob_adopt(&request.items, &message.bulk, &test_error));
    sg_message reply = ask(message, (sg_StatsRequest){0});
    sg_summaries got;
    sg_buf all = {0};
    assert_ok(sg_summaries_read(&reply, &got, &test_error));
    digest(&got, &all);
    uint64_t hash = sg_hash(0, sg_buf_bytes(&all));
    sg_buf_release(&all);
    sg_message_release(&reply);
    return hash;
}

static sg_message damaged_request(test_random *random)
{
    static const sg_StatsType types[] = {sg_StatsType_STATS_CREATE,  sg_StatsType_STATS_ADD,
                                         sg_StatsType_STATS_ADD,     sg_StatsType_STATS_FLUSH,
                                         sg_StatsType_STATS_RESTORE, sg_StatsType_STATS_RESET};
    sg_request request = {types[random_below(random, SG_COUNT(types))]};
    for (uint64_t n = 1 + random_below(random, 2); n; n--) {
        sg_kind kind = (sg_kind)random_below(
            random, request.type == sg_StatsType_STATS_CREATE ? N_ACCUMULATORS : SG_KIND_ANY);
        sg_contents contents = contents_for(kind);
        sg_accumulator_settings settings = settings_for(kind);
        int64_t stamp = (int64_t)random_below(random, 2);
        if (request.type == sg_StatsType_STATS_CREATE)
            assert_ok(sg_request_settings(&request, &(sg_handle){kind, "", "n"}, &settings, &test_error));
        else
            assert_ok(sg_request_contents(&request, &contents,
                                          (sg_item){.stamp = stamp, .next_stamp = 1 - stamp}, &test_error));
    }
    mutate(random, &request.items);
    sg_message message = {request.type};
    assert_ok(sg_blob_adopt(&request.items, &message.bulk, &test_error));
    return message;
}

START_TEST(a_damaged_request_applies_or_changes_nothing)
{
    fill();
    test_random random = {_i};
    uint64_t id = ask((sg_message){sg_StatsType_STATS_HELLO}, (sg_StatsRequest){0}).sender,
             state = hash_of_everything();
    size_t n_applied = 0;
    for (uint64_t sequence = 1; sequence <= 600; sequence++) {
        sg_message request = damaged_request(&random);
        request.sender = id;
        request.sequence = sequence;
        sg_message reply = ask(request, (sg_StatsRequest){sequence - 1});
        sg_message_release(&reply);
        ck_assert_uint_eq(reply.type, request.type);
        n_applied += reply.status == SG_OK;
        if (reply.status == SG_OK)
            state = hash_of_everything();
        else
            ck_assert_uint_eq(hash_of_everything(), state);
    }
    world_crash(&cluster);
    ck_assert_uint_eq(hash_of_everything(), state);
    ck_assert_uint_gt(n_applied, 30);
}
END_TEST

START_TEST(writes_out_of_turn_are_refused)
{
    fill();
    uint64_t id = ask((sg_message){sg_StatsType_STATS_HELLO}, (sg_StatsRequest){0}).sender;
    sg_message early =
        ask((sg_message){sg_StatsType_STATS_ADD, .sender = id, .sequence = 2}, (sg_StatsRequest){0});
    ck_assert(early.type == sg_StatsType_STATS_REFUSED && early.status == SG_EBUSY);
    sg_message stranger =
        ask((sg_message){sg_StatsType_STATS_ADD, .sender = id + 1, .sequence = 1}, (sg_StatsRequest){0});
    ck_assert(stranger.type == sg_StatsType_STATS_REFUSED && stranger.status == SG_ENOTFOUND);
    ck_assert_int_eq(ask((sg_message){200}, (sg_StatsRequest){0}).status, SG_EVERSION);
    for (int i = 0; i < 10; i++)
        ask((sg_message){sg_StatsType_STATS_HELLO}, (sg_StatsRequest){0});
    ck_assert_int_eq(world_counter(&cluster, "clients"), 2);
}
END_TEST

/* While the rows of a read and of a flush wait to be sorted, the service goes on: it takes adds, and may even
 * push that flush out of the history. */
START_TEST(large_replies_are_sorted_outside_the_loop)
{
    enum { N_ROWS = 20000, PEER = 1000 };
    fill();
    create(client, SCALAR("big"), (sg_accumulator_settings){.history = 1});
    sg_stats rows = consecutive_rows(&pool, 0, N_ROWS, 1);
    sg_contents all = {*SCALAR("big"), &rows}, few = {*SCALAR("big"), &scalars};
    assert_ok(sg_client_add(client, &(sg_add){0, &all, 1}, NULL, &test_error));
    cluster.holds_computations = true;
    sg_message late = {_i ? sg_StatsType_STATS_FLUSH : sg_StatsType_STATS_READ, .sequence = 1};
    late.sender = ask((sg_message){sg_StatsType_STATS_HELLO}, (sg_StatsRequest){0}).sender;
    sg_request request = {0};
    assert_ok(sg_request_name(&request, SCALAR("big"), (sg_item){.next_stamp = 1}, &test_error));
    assert_ok(sg_blob_adopt(&request.items, &late.bulk, &test_error));
    sg_outbox replies = {0};
    world_exchange(&cluster, PEER, &late, &replies);
    ck_assert(replies.count == 0 && cluster.n_computations == 1);

    assert_ok(sg_client_add(client, &(sg_add){_i, &few, 1}, NULL, &test_error));
    if (_i)
        assert_ok(sg_client_flush(client, &(sg_flush){1, 2, SCALAR("big"), 1}, NULL, &test_error));
    world_compute(&cluster);
    world_exchange(&cluster, PEER, &(sg_message){sg_StatsType_STATS_BYE}, &replies);
    ck_assert_uint_eq(replies.count, 1);
    sg_summaries got;
    assert_ok(sg_summaries_read(&replies.letters->message, &got, &test_error));
    ck_assert_double_eq(tensor_total(&got.items->stats.gradients), N_ROWS);
    sg_summaries_release(&got);
    sg_outbox_release(&replies);
    sg_message_release(&late);
}
END_TEST

START_TEST(the_documented_item_is_an_add)
{
    static const uint8_t item[] = {10, 4, 0x18, 6, 0x50, 1, 'h', 18, 0, 0, 0, 0,    0, 0, 0,    1,   0,
                                   0,  1, 2,    0, 0,    0, 10,  0,  0, 0, 0, 0x3f, 0, 0, 0x80, 0x3f};
    fill();
    create(client, SCALAR("h"), (sg_accumulator_settings){3});
    sg_message add = {sg_StatsType_STATS_ADD, .sequence = 1};
    add.sender = ask((sg_message){sg_StatsType_STATS_HELLO}, (sg_StatsRequest){0}).sender;
    assert_ok(sg_blob_copy((sg_bytes){item, sizeof item}, &add.bulk, &test_error));
    ck_assert_int_eq(ask(add, (sg_StatsRequest){0}).status, SG_OK);
    assert_state(client, SCALAR("h"), 3, 1, 1, 0.5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_newer_format_is_refused, 0, 2);
    tcase_add_test(tests, format_1_loads);
    tcase_add_test(tests, a_missing_record_is_damage);
    tcase_add_test(tests, a_damaged_record_loads_or_is_refused);
    tcase_add_loop_test(tests, a_damaged_request_applies_or_changes_nothing, 0, 8);
    tcase_add_loop_test(tests, large_replies_are_sorted_outside_the_loop, 0, 2);
    tcase_add_test(tests, the_documented_item_is_an_add);
    tcase_add_test(tests, writes_out_of_turn_are_refused);
}
