/* A seeded series of every kind of call gives the same answers, bit for bit, with and without crashes. */
#include "tests/stats/samples.h"
#include "tests/stats/world.h"

enum { N_SEEDS = 60, N_CALLS = 250 };

typedef struct {
    test_random random;
    sg_client *client;
    sg_pool pool;
    int64_t stamp;
    sg_buf transcript;
} story;

static const sg_handle handles[] = {{SG_KIND_SCALAR, "job", "plain"},
                                    {SG_KIND_TENSOR, "job", "fixed"},
                                    {SG_KIND_QUANTILE, "job", "column"},
                                    {SG_KIND_METRIC, "job", "mean"}};
static const sg_handle model = {SG_KIND_PARAM, "job", "model"}, everything = {SG_KIND_ANY, "job"};

static size_t draw(story *self, size_t limit)
{
    return random_below(&self->random, limit);
}

static void note(story *self, int64_t value)
{
    sg_buf_int(&self->transcript, value);
}

static void note_summaries(story *self, sg_status status, sg_summaries *summaries)
{
    note(self, status);
    note(self, summaries->repeated);
    digest(summaries, &self->transcript);
}

static void create_all(story *self)
{
    sg_metric *mean;
    assert_ok(sg_metric_new("mean", NULL, &mean, &test_error));
    for (size_t i = 0; i < SG_COUNT(handles); i++) {
        sg_accumulator_settings settings = {self->stamp, 1 + i, .epsilon = 0.05, .num_quantiles = 8,
                                            .metric = mean};
        if (handles[i].kind == SG_KIND_TENSOR)
            settings = (sg_accumulator_settings){self->stamp, 2, {1, {2}}, {2, {2, 2}}, 70};
        bool is_new;
        note(self, sg_client_create(self->client, &handles[i], &settings, &is_new, NULL));
        note(self, is_new);
    }
    sg_metric_free(mean);
}

/* To some of the first `n_handles`. */
static void add_among(story *self, size_t n_handles)
{
    sg_stats scalars = random_rows(&self->pool, &self->random, draw(self, 200), 4, 0);
    sg_stats tensors = random_rows(&self->pool, &self->random, draw(self, 40), 3, draw(self, 10) ? 2 : 3);
    if (!draw(self, 20))
        scalars.feature_ids.dtype = SG_UINT64;
    sg_stats gradients = scalars;
    gradients.hessians = (sg_tensor){0};
    const sg_stats *keyed = self->stamp % 3 == 1 || !draw(self, 20) ? &gradients : &scalars;
    sg_sketch *sketch;
    sg_metric *mean;
    assert_ok(sg_sketch_new(0.02, &sketch, &test_error));
    assert_ok(sg_sketch_add(sketch, &scalars.gradients, &scalars.hessians, &test_error));
    assert_ok(sg_metric_new("mean", NULL, &mean, &test_error));
    assert_ok(sg_metric_update(mean, &(sg_metric_batch){&scalars.gradients}, NULL, &test_error));
    sg_contents contents[3];
    for (size_t i = 0; i < SG_COUNT(contents); i++) {
        sg_handle handle = handles[draw(self, n_handles)];
        contents[i] = (sg_contents){handle, handle.kind == SG_KIND_SCALAR ? keyed : &tensors, sketch, mean};
    }
    uint32_t shard = (uint32_t)draw(self, 6);
    sg_add update = {self->stamp - !draw(self, 8), contents, 1 + draw(self, 3), &shard, !draw(self, 4)};
    sg_add_result results[SG_COUNT(contents)] = {0};
    note(self, draw(self, 4) ? sg_client_push(self->client, &update, NULL)
                             : sg_client_add(self->client, &update, results, NULL));
    for (size_t i = 0; i < SG_COUNT(results); i++)
        note(self, results[i].outcome + 4 * results[i].stamp);
    sg_sketch_free(sketch);
    sg_metric_free(mean);
}

static void add(story *self)
{
    add_among(self, SG_COUNT(handles));
}

static void flush(story *self)
{
    sg_summaries got;
    sg_contents next_model = {model, .value = &DOUBLES(random_unit(&self->random))};
    int64_t stamp = self->stamp - !draw(self, 4);
    sg_flush all = {stamp, stamp + 1, handles, SG_COUNT(handles), &next_model, 1};
    all.may_repeat = draw(self, 2);
    all.keeps_boundaries = !draw(self, 3);
    uint64_t no_updates[SG_COUNT(handles)] = {0};
    sg_status rc = draw(self, 8) ? sg_client_flush(self->client, &all, &got, NULL)
                                 : sg_client_flush_if(self->client, &all, no_updates, &got, NULL);
    self->stamp += rc == SG_OK && !got.repeated;
    note_summaries(self, rc, &got);
}

static void read_back(story *self)
{
    sg_summaries got;
    note_summaries(self, sg_client_serialize(self->client, &everything, 1, &got, NULL), &got);
    const sg_handle *handle = &handles[draw(self, SG_COUNT(handles))];
    note_summaries(
        self, sg_client_history(self->client, handle, 1, self->stamp - (int64_t)draw(self, 5), &got, NULL),
        &got);
}

static void read_keys(story *self)
{
    sg_summaries got;
    sg_tensor ids = VECTOR(SG_INT64, int64_t, (int64_t)draw(self, 4) - 2, 1);
    sg_key_selection keys = {.feature_ids = &ids};
    keys.partition_ids = draw(self, 2) ? &ids : NULL;
    note_summaries(self, sg_client_serialize_keys(self->client, handles, 2, &keys, &got, NULL), &got);
    note_summaries(self, sg_client_history_keys(self->client, handles, 2, self->stamp - 1, &keys, &got, NULL),
                   &got);
}

static void put_conditionally(story *self)
{
    static const sg_handle step = {SG_KIND_PARAM, "job", "step"};
    int64_t expected = (int64_t)draw(self, 3) - 1;
    sg_tensor value = DOUBLES(random_unit(&self->random));
    bool was_put;
    note(self, expected < 0 ? sg_client_put_if_absent(self->client, &step, 0, &value, &was_put, NULL)
                            : sg_client_compare_and_set(self->client, &step, expected, expected + 1, &value,
                                                        &was_put, NULL));
    note(self, was_put);
}

/* The memory that is counted may differ after a restart. So the limit leaves no room at all, and the metric
 * is left out: whether it must grow depends on the room that refused adds have left in it. */
static void add_at_a_limit(story *self)
{
    sg_container_usage usage;
    note(self, sg_client_limit_memory(self->client, "job", 1, NULL));
    add_among(self, SG_COUNT(handles) - 1);
    note(self, sg_client_usage(self->client, "job", &usage, NULL));
    note(self, (int64_t)(usage.n_entries + 100 * usage.limit_bytes));
    note(self, sg_client_limit_memory(self->client, "job", 0, NULL));
}

static void rewrite(story *self)
{
    const sg_handle *handle = &handles[draw(self, SG_COUNT(handles))];
    sg_summaries got;
    size_t n_deleted;
    switch (draw(self, 3)) {
    case 0:
        note(self, sg_client_reset(self->client, handle, 1, NULL));
        return;
    case 1:
        assert_ok(sg_client_serialize(self->client, handle, 1, &got, &test_error));
        add(self);
        note(self, sg_client_deserialize(self->client, got.items, 1, NULL));
        sg_summaries_release(&got);
        return;
    default:
        note(self, sg_client_delete(self->client, draw(self, 3) ? handle : &everything, &n_deleted, NULL));
        note(self, (int64_t)n_deleted);
        create_all(self);
    }
}

static void sync_pushes(story *self)
{
    sg_push_report report;
    note(self, sg_client_sync(self->client, &report, NULL));
    sg_buf_put(&self->transcript, &report, sizeof report);
}

static uint64_t tell_story(uint64_t seed, sg_client *client)
{
    static void (*const other_calls[])(story *) = {
        flush, read_back, rewrite, sync_pushes, sync_pushes, read_keys, put_conditionally, add_at_a_limit,
    };
    story self = {{seed}, client};
    create_all(&self);
    for (size_t i = 0; i < N_CALLS; i++)
        (draw(&self, 5) < 3 ? add : other_calls[draw(&self, SG_COUNT(other_calls))])(&self);
    sync_pushes(&self);
    read_back(&self);
    assert_ok(sg_client_close(client, &test_error));
    uint64_t hash = sg_hash(0, sg_buf_bytes(&self.transcript));
    sg_buf_release(&self.transcript);
    sg_pool_release(&self.pool);
    return hash;
}

static bool survives(uint64_t seed)
{
    sg_client *local;
    assert_ok(sg_client_open_local(&local, &test_error));
    world faulty = {{~seed}, seed % 2 ? 0.15 : 0.04};
    world_start(&faulty);
    bool is_same = tell_story(seed, local) ==
                   tell_story(seed, world_client(&faulty, &(sg_client_options){.window = 1 + seed % 20}));
    ck_assert_uint_gt(faulty.n_crashes, 0);
    world_release(&faulty);
    return is_same;
}

START_TEST(faults_change_no_answer)
{
    ck_assert(survives(_i));
}
END_TEST

/* The check above must be able to fail: here a crash follows a commit, and the add is sent again. */
START_TEST(without_client_records_an_add_counts_twice)
{
    size_t n_wrong = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        world faulty = {{seed}, .forgets_outcomes = _i};
        world_start(&faulty);
        sg_client *owner = world_client(&faulty, NULL), *adder = world_client(&faulty, NULL);
        create(owner, SCALAR("sums"), (sg_accumulator_settings){0});
        faulty.fault_rate = 0.3;
        assert_ok(add_rows(adder, SCALAR("sums"), 0, 0, 1, 1));
        sg_summaries got;
        assert_ok(sg_client_serialize(owner, SCALAR("sums"), 1, &got, &test_error));
        n_wrong += got.items->n_updates != 1;
        sg_summaries_release(&got);
        sg_client_close(owner, NULL);
        sg_client_close(adder, NULL);
        world_release(&faulty);
    }
    ck_assert_int_eq(n_wrong > 0, _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, faults_change_no_answer, 0, N_SEEDS);
    tcase_add_loop_test(tests, without_client_records_an_add_counts_twice, 0, 2);
}
