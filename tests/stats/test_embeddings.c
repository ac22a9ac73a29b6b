/* Embeddings in the simulator: their log, its checkpoints, and the queue of work on their rows. */
#include <statgrove/embedding.h>

#include "common/base/file.h"
#include "common/stats/embedding_config.h"
#include "tests/stats/samples.h"
#include "tests/stats/world.h"

enum { WIDTH = 8, N_SEEDS = 12, N_CALLS = 200 };

static const sg_handle table = {SG_KIND_EMBEDDING, "job", "table"}, dense = {SG_KIND_DENSE, "job", "dense"};
static const sg_shape dense_shape = {2, {3, 701}}; /* Its last row is not full. */

static void create_table(sg_client *client, const char *options)
{
    sg_embedding_settings settings = {.shape = {1, {WIDTH}}, .options = options};
    assert_ok(sg_client_create_embedding(client, &table, &settings, NULL, &test_error));
}

static sg_tensor random_floats(sg_pool *pool, test_random *random, sg_shape shape)
{
    float *values = sg_pool_alloc(pool, sg_shape_count(&shape), sizeof *values);
    for (size_t i = 0; i < sg_shape_count(&shape); i++)
        values[i] = (float)random_unit(random) - 0.3F;
    return (sg_tensor){SG_FLOAT32, shape, values};
}

/* With n_keys 0, the keys are 0 to count - 1. */
static sg_stats random_gradients(sg_pool *pool, test_random *random, size_t count, uint64_t n_keys)
{
    uint64_t *keys = sg_pool_alloc(pool, count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = n_keys ? random_below(random, n_keys) : i;
    return (sg_stats){.feature_ids = {SG_UINT64, {1, {(int64_t)count}}, keys},
                      .gradients = random_floats(pool, random, (sg_shape){2, {(int64_t)count, WIDTH}})};
}

static void add_shard_0(sg_client *client, test_random *random, int64_t stamp, size_t count, uint64_t n_keys)
{
    SG_SCOPED(sg_pool) pool = {0};
    sg_stats gradients = random_gradients(&pool, random, count, n_keys);
    sg_add add = {stamp, &(sg_contents){table, &gradients}, 1, &(uint32_t){0}, 1};
    assert_ok(sg_client_add(client, &add, NULL, &test_error));
}

static uint64_t hash_tensor(uint64_t hash, const sg_tensor *tensor)
{
    size_t size = tensor->data ? sg_shape_count(&tensor->shape) * sg_dtype_size(tensor->dtype) : 0;
    return sg_hash(hash, (sg_bytes){tensor->data, size});
}

static uint64_t hash_entry(sg_client *client, const sg_handle *handle)
{
    SG_SCOPED(sg_summaries) got = {0}, listed = {0};
    SG_SCOPED(sg_embedding_contents) contents = {0};
    assert_ok(sg_client_serialize(client, handle, 1, &got, &test_error));
    assert_ok(sg_client_list(client, handle, &listed, &test_error));
    assert_ok(sg_embedding_unpack(got.items, &contents, &test_error));
    uint64_t hash = sg_draw(contents.n_flushes, sg_draw((uint64_t)got.items->stamp, got.items->n_updates));
    const sg_tensor *tensors[] = {&contents.keys, &contents.values, &contents.state, &got.items->shards,
                                  &listed.items->kept_stamps};
    for (size_t i = 0; i < SG_COUNT(tensors); i++)
        hash = hash_tensor(hash, tensors[i]);
    return hash;
}

typedef struct {
    test_random random;
    sg_client *client;
    const sg_rule *rule;
    sg_pool pool;
    uint64_t hash;
} story;

static size_t draw(story *self, size_t limit)
{
    return random_below(&self->random, limit);
}

static void note(story *self, uint64_t value)
{
    self->hash = sg_draw(self->hash, value);
}

static const sg_handle *either(story *self)
{
    return draw(self, 4) ? &table : &dense;
}

static int64_t stamp_of(story *self, const sg_handle *handle)
{
    SG_SCOPED(sg_summaries) listed = {0};
    assert_ok(sg_client_list(self->client, handle, &listed, &test_error));
    return listed.items->stamp;
}

static void create_both(story *self)
{
    char options[100];
    snprintf(options, sizeof options, "rule=%s initial_range=0.5 seed=3 flush_shards=2", self->rule->name);
    create_table(self->client, options);
    assert_ok(sg_client_create_embedding(self->client, &dense,
                                         &(sg_embedding_settings){.shape = dense_shape, .options = options},
                                         NULL, &test_error));
}

/* Some are large enough for their flush to leave the loop. */
static sg_stats random_contents(story *self, const sg_handle *handle, uint64_t n_keys)
{
    if (handle == &dense)
        return (sg_stats){.gradients = random_floats(&self->pool, &self->random, dense_shape)};
    return random_gradients(&self->pool, &self->random, draw(self, draw(self, 6) ? 400 : 5000), n_keys);
}

static void add(story *self)
{
    const sg_handle *handle = either(self);
    sg_stats gradients = random_contents(self, handle, 1000);
    if (self->rule->takes_hessians)
        gradients.hessians = random_floats(&self->pool, &self->random, gradients.gradients.shape);
    uint32_t shard = (uint32_t)draw(self, 2);
    sg_add update = {stamp_of(self, handle), &(sg_contents){*handle, &gradients}, 1, &shard, 1};
    for (size_t n_more = draw(self, 4); n_more--; update.stamp += shard, shard = !shard)
        assert_ok(sg_client_push(self->client, &update, &test_error));
    sg_add_result result;
    assert_ok(sg_client_add(self->client, &update, &result, &test_error));
    note(self, result.outcome);
    assert_ok(sg_client_sync(self->client, NULL, &test_error));
}

static void flush(story *self)
{
    SG_SCOPED(sg_summaries) got = {0};
    const sg_handle *handle = either(self);
    int64_t stamp = stamp_of(self, handle) - (int64_t)draw(self, 2) * (int64_t)draw(self, 6);
    note(self, sg_client_flush(self->client, &(sg_flush){stamp, stamp + 1, handle, 1, .may_repeat = true},
                               &got, NULL));
    note(self, got.count ? 2 * got.items->n_updates + got.repeated : 0);
}

static void get(story *self)
{
    const sg_handle *handle = either(self);
    sg_tensor keys = random_gradients(&self->pool, &self->random, draw(self, 4000), 1200).feature_ids;
    SG_SCOPED(sg_tensor) values = {0};
    int64_t stamp;
    assert_ok(sg_client_get_rows(self->client, handle, handle == &table ? &keys : NULL, &stamp, &values,
                                 &test_error));
    note(self, hash_tensor((uint64_t)stamp, &values));
}

static void replace(story *self)
{
    const sg_handle *handle = either(self);
    SG_SCOPED(sg_summaries) saved = {0};
    sg_stats rows = random_contents(self, handle, 0);
    switch (draw(self, 6)) {
    case 0:
        assert_ok(sg_client_reset(self->client, handle, 1, &test_error));
        break;
    case 1:
        assert_ok(sg_client_put_rows(self->client, handle, (int64_t)draw(self, 50),
                                     handle == &table ? &rows.feature_ids : NULL, &rows.gradients, true,
                                     &test_error));
        break;
    case 2:
        assert_ok(sg_client_serialize(self->client, handle, 1, &saved, &test_error));
        add(self);
        assert_ok(sg_client_deserialize(self->client, saved.items, 1, &test_error));
        break;
    case 3:
        assert_ok(sg_client_delete(self->client, handle, NULL, &test_error));
        create_both(self);
        break;
    default:
        note(self, hash_entry(self->client, handle));
    }
}

static uint64_t tell_story(uint64_t seed, sg_client *client)
{
    static void (*const calls[])(story *) = {add, add, add, add, add, add, add, flush, get, replace};
    story self = {{seed}, client, &sg_rules[seed % 6]};
    create_both(&self);
    for (size_t i = 0; i < N_CALLS; i++) {
        calls[draw(&self, SG_COUNT(calls))](&self);
        sg_pool_release(&self.pool);
    }
    note(&self, hash_entry(client, &table));
    note(&self, hash_entry(client, &dense));
    assert_ok(sg_client_close(client, &test_error));
    return self.hash;
}

START_TEST(faults_change_no_bit)
{
    sg_client *local;
    assert_ok(sg_client_open_local(&local, &test_error));
    world faulty = {{~(uint64_t)_i}, _i % 2 ? 0.06 : 0.025};
    world_start(&faulty);
    ck_assert_uint_eq(tell_story(_i, local), tell_story(_i, world_client(&faulty, NULL)));
    ck_assert_uint_gt(faulty.n_crashes, 0);
    world_release(&faulty);
}
END_TEST

/* Restarts come more often than a checkpoint takes at its usual pace. */
START_TEST(commits_follow_the_rows_that_changed_and_the_store_stays_small)
{
    enum {
        N_KEYS = 5000,
        BATCH = 500,
        ADD_BYTES = BATCH * (8 + 4 * WIDTH),
        TABLE_BYTES = N_KEYS * (8 + 12 * WIDTH)
    };
    world calm = {{1}};
    world_start(&calm);
    sg_client *client = world_client(&calm, NULL);
    test_random random = {2};
    create_table(client, "rule=adam flush_shards=1");
    add_shard_0(client, &random, 0, N_KEYS, 0);
    for (int64_t stamp = 1; stamp < 400; stamp++) {
        size_t before = calm.bytes_committed;
        add_shard_0(client, &random, stamp, BATCH, N_KEYS);
        ck_assert_uint_lt(calm.bytes_committed - before, (_i ? 5 : 2.2) * ADD_BYTES);
        ck_assert_uint_lt(world_stored_bytes(&calm), (_i ? 12 : 6) * TABLE_BYTES);
        if (_i && stamp % 20 == 0) {
            uint64_t hash = hash_entry(client, &table);
            world_crash(&calm);
            ck_assert_uint_eq(hash_entry(client, &table), hash);
        }
    }
    assert_ok(sg_client_delete(client, &table, NULL, &test_error));
    for (size_t i = 0; i < 20; i++) /* Each commit deletes some parts. */
        assert_ok(sg_client_put(client, &(sg_handle){SG_KIND_PARAM, NULL, "p"}, 0, &DOUBLES(1), &test_error));
    ck_assert_uint_lt(world_stored_bytes(&calm), 1000);
    assert_ok(sg_client_close(client, &test_error));
    world_release(&calm);
}
END_TEST

/* The flush's computation never runs while it is held. With _i, the table is deleted meanwhile. */
START_TEST(a_large_flush_holds_up_only_the_reads_of_its_rows)
{
    world held = {{1}, .holds_computations = true};
    world_start(&held);
    sg_client *client = world_client(&held, NULL);
    sg_client *hasty = world_client(&held, &(sg_client_options){.timeout_s = 0.01});
    test_random random = {2};
    create_table(client, "rule=add flush_shards=1");
    add_shard_0(client, &random, 0, 20000, 0);
    add_shard_0(client, &random, 1, 1, 0);
    ck_assert_uint_eq(held.n_computations, 1);
    create(client, SCALAR("sums"), (sg_accumulator_settings){0});
    assert_ok(add_rows(client, SCALAR("sums"), 0, 0, 1, 1));
    assert_state(client, SCALAR("sums"), 0, 1, 1, 1);
    SG_SCOPED(sg_tensor) values = {0};
    const sg_tensor *keys = &VECTOR(SG_INT32, int32_t, 19999);
    assert_fails(sg_client_get_rows(hasty, &table, keys, NULL, &values, &test_error), SG_ETIMEOUT,
                 "no answer");
    if (_i)
        assert_ok(sg_client_delete(client, &table, NULL, &test_error));
    held.holds_computations = false;
    int64_t stamp;
    sg_status rc = sg_client_get_rows(client, &table, keys, &stamp, &values, &test_error);
    ck_assert_int_eq(rc, _i ? SG_ENOTFOUND : SG_OK);
    ck_assert(_i || (stamp == 2 && tensor_total(&values) != 0));
    ck_assert_int_eq(world_counter(&held, "memory_bytes") < 20000, _i);
    sg_client_close(hasty, NULL);
    sg_client_close(client, NULL);
    world_release(&held);
}
END_TEST

START_TEST(an_add_is_refused_if_its_flush_might_not_fit)
{
    world small = {{1}, .settings.memory_mb = 2};
    world_start(&small);
    sg_client *client = world_client(&small, NULL);
    test_random random = {2};
    create_table(client, "rule=adam flush_shards=1");
    sg_add add = {0, NULL, 1, &(uint32_t){0}, 1};
    for (sg_status rc = SG_OK; rc == SG_OK; add.stamp += rc == SG_OK) {
        SG_SCOPED(sg_pool) pool = {0};
        sg_stats gradients = random_gradients(&pool, &random, 500, UINT64_MAX);
        add.contents = &(sg_contents){table, &gradients};
        rc = sg_client_add(client, &add, NULL, &test_error);
        ck_assert_int_lt(world_counter(&small, "memory_bytes"), 1 << 20);
    }
    ck_assert_ptr_nonnull(strstr(test_error.message, "--stats-memory-mb"));
    SG_SCOPED(sg_summaries) listed = {0};
    assert_ok(sg_client_list(client, &table, &listed, &test_error));
    ck_assert_int_gt(add.stamp, 10);
    ck_assert_uint_eq(listed.items->n_slots, 500 * add.stamp);
    ck_assert_uint_eq(listed.items->n_updates, 0);
    sg_client_close(client, NULL);
    world_release(&small);
}
END_TEST

START_TEST(the_reference_has_each_rule_and_setting)
{
    SG_SCOPED(sg_buf) page = {0}, rules = {0};
    assert_ok(sg_file_read(SG_SOURCE_DIR "/docs/reference/embeddings.md", SIZE_MAX, &page, &test_error));
    sg_buf_printf(&page, "\n");
    for (const sg_rule *rule = sg_rules; rule->name; rule++)
        sg_buf_printf(&rules, "| `%s` | %s | %s |\n", rule->name, rule->help, rule->defaults);
    ck_assert_msg(rules.data && strstr((char *)page.data, (char *)rules.data), "the page should have:\n%s",
                  rules.data);
    for (const sg_option *option = sg_embedding_option_table; option->name; option++)
        ck_assert_msg(strstr((char *)page.data, option->help), "the page should have: %s", option->help);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, faults_change_no_bit, 0, N_SEEDS);
    tcase_add_loop_test(tests, commits_follow_the_rows_that_changed_and_the_store_stays_small, 0, 2);
    tcase_add_loop_test(tests, a_large_flush_holds_up_only_the_reads_of_its_rows, 0, 2);
    tcase_add_test(tests, an_add_is_refused_if_its_flush_might_not_fit);
    tcase_add_test(tests, the_reference_has_each_rule_and_setting);
}
