/* Jobs that follow one another on the same engines each get the model that they get alone. */
#include <stdlib.h>

#include "boost/data_settings.h"
#include "boost/engine/state.h"
#include "tests/trainer/rig.h"

static const rows_recipe dense = {1500, 6, 1, 2, 120, 0.1, .weighted = true}, amounts = {1500, 6, 2},
                         sparse = {1500, 40, 3, 3, .zero_share = 0.97};

enum { MOST_JOBS = 20 };

/* After the first job of each, no engine needs its rows again. */
static const struct {
    const rows_recipe *rows;
    const char *common, *jobs[MOST_JOBS];
} alike[] = {
    {&dense,
     "max-depth=4",
     {"", "learning-rate=0.3", "max-depth=2 rounds=6", "max-leaves=5", "l2=9 l1=2", "min-child-weight=20",
      "min-gain=3 max-step=0.1", "subsample=0.5", "subsample=0.5 seed=3", "colsample-tree=0.5",
      "colsample-node=0.5", "monotone=f0=+1 interaction=f0,f1", "max-category-set=2 category-l2=1",
      "category-smoothing=1 leave-out=f0,f2", "random-thresholds=2 min-leaf-rows=40", ""}},
    {&dense, "label-means=2 sampling=gradient subsample=0.5", {"", "subsample=0.8", "max-depth=2"}},
    {&dense, "valid-fraction=0.3", {"", "early-stopping=1 metric=auc learning-rate=2", "subsample=0.6"}},
    {&amounts,
     "head=quantile",
     {"", "learning-rate=0.5", "loss-weight=2", "tweedie-power=1.1 rank-at=3 rank-depth=4"}},
    {&sparse,
     "head=multiclass max-depth=3",
     {"", "leaves=full", "leaves=diagonal l2=0", "colsample-tree=0.3", ""}},
};

static char *model_text(const test_rows *rows, const char *common, const char *own, rig_options options)
{
    char settings[256];
    snprintf(settings, sizeof settings, "rounds=4 %s %s", common, own);
    sg_job_spec *spec = make_spec(rows->table, NULL, settings);
    char *text = rig_model_text(spec, options);
    sg_job_spec_free(spec);
    return text;
}

/* The engines keep pointers to the shards of their first job, as a worker's do. */
typedef struct {
    test_rows rows, pristine;
    sg_job_spec *first;
    sg_engine *engines[RIG_MAX_ENGINES];
} cluster;

static cluster make_cluster(rows_recipe recipe)
{
    cluster made = {make_rows(recipe), make_rows(recipe)};
    made.first = make_spec(made.rows.table, NULL, "");
    return made;
}

static void release_cluster(cluster *self)
{
    for (size_t e = 0; e < RIG_MAX_ENGINES; e++)
        sg_engine_free(self->engines[e]);
    sg_job_spec_free(self->first);
    release_rows(&self->rows);
    release_rows(&self->pristine);
}

static void check_job(cluster *self, size_t n_engines, const char *common, const char *own)
{
    char *expected = model_text(&self->pristine, common, own, (rig_options){1});
    char *text =
        model_text(&self->pristine, common, own,
                   (rig_options){n_engines, .engines = self->engines, .shards = self->first->shards});
    ck_assert_msg(strcmp(text, expected) == 0, "'%s %s' gives another model", common, own);
    free(text);
    free(expected);
}

/* An engine that read its rows again would now give another model. */
static void spoil_rows(cluster *self)
{
    memset(self->rows.values, 0, self->rows.n_rows * self->rows.n_features * sizeof *self->rows.values);
}

START_TEST(settings_of_the_trees_need_no_rows)
{
    cluster self = make_cluster(*alike[_i / 2].rows);
    for (const char *const *own = alike[_i / 2].jobs; *own; own++) {
        check_job(&self, 1 + _i % 2, alike[_i / 2].common, *own);
        spoil_rows(&self);
        if ((own - alike[_i / 2].jobs) % 2)
            ck_assert_uint_gt(sg_engine_idle(self.engines[0]).memory_bytes, self.rows.n_rows);
    }
    release_cluster(&self);
}
END_TEST

START_TEST(every_setting_of_the_trees_is_tried_above)
{
    for (const sg_option *row = sg_param_table; row->name; row++) {
        char word[80];
        bool is_tried = !sg_words_contain(sg_tree_settings, row->name);
        snprintf(word, sizeof word, "%s=", row->name);
        for (size_t i = 0; i < SG_COUNT(alike); i++)
            for (const char *const *own = alike[i].jobs; *own; own++)
                is_tried |= strstr(*own, word) != NULL;
        ck_assert_msg(is_tried, "no job above sets %s", row->name);
    }
}
END_TEST

START_TEST(other_settings_are_never_served_from_what_was_kept)
{
    static const char *const jobs[] = {"",
                                       "max-bins=16",
                                       "min-category-rows=2",
                                       "class-weight=3",
                                       "label-means=2",
                                       "label-means=2 seed=1",
                                       "label-means=2 seed=1 category-smoothing=90",
                                       "sampling=contents subsample=0.5",
                                       "valid-fraction=0.2",
                                       "valid-fraction=0.2 seed=1",
                                       "valid-fraction=0.4 seed=1",
                                       "head=squared",
                                       "head=huber",
                                       "head=huber huber-delta=0.1",
                                       "head=quantile quantile=0.9",
                                       "l2=1e-9 min-child-weight=0",
                                       ""};
    cluster self = make_cluster(dense);
    for (size_t i = 0; i < SG_COUNT(jobs); i++)
        check_job(&self, 1 + (_i ? i % 3 : 0), "max-depth=3", jobs[i]);
    release_cluster(&self);
}
END_TEST

static sg_trainer *train_for(cluster *self, const sg_job_spec *spec, sg_trainer *so_far, size_t n_engines,
                             uint64_t n_rounds)
{
    rig_result result =
        rig_run(spec, (rig_options){n_engines, .engines = self->engines, .shards = self->first->shards,
                                    .trainer = so_far, .pause_after_round = n_rounds});
    assert_ok(result.status);
    return result.trainer;
}

START_TEST(jobs_that_take_turns_keep_their_margins_and_shards)
{
    enum { N_JOBS = 2 };
    cluster self = make_cluster(dense);
    sg_job_spec *specs[] = {make_spec(self.pristine.table, NULL, "rounds=24 max-depth=2"),
                            make_spec(self.pristine.table, NULL, "rounds=24 max-depth=3 subsample=0.7")};
    sg_trainer *trainers[N_JOBS] = {0};
    /* The first engine gives up half of its shards, and later gets them back. */
    static const size_t n_engines[] = {1, 2, 1, 2};
    for (size_t turn = 0; turn < SG_COUNT(n_engines); turn++) {
        for (size_t j = 0; j < N_JOBS; j++)
            trainers[j] = train_for(&self, specs[j], trainers[j], n_engines[turn], 6 * (turn + 1));
        if (turn == 1)
            spoil_rows(&self);
        ck_assert_uint_eq(self.engines[0]->shards->blocks->saved->n_trees, 6 * (turn + 1));
    }
    for (size_t j = 0; j < N_JOBS; j++) {
        SG_SCOPED(sg_buf) text = {0};
        char *expected = rig_model_text(specs[j], (rig_options){1});
        assert_ok(sg_trainer_write_model(trainers[j], &text, &test_error));
        ck_assert(strcmp((const char *)text.data, expected) == 0);
        free(expected);
        sg_trainer_free(trainers[j]);
        sg_job_spec_free(specs[j]);
    }
    release_cluster(&self);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, settings_of_the_trees_need_no_rows, 0, 2 * SG_COUNT(alike));
    tcase_add_test(tests, every_setting_of_the_trees_is_tried_above);
    tcase_add_loop_test(tests, other_settings_are_never_served_from_what_was_kept, 0, 2);
    tcase_add_test(tests, jobs_that_take_turns_keep_their_margins_and_shards);
}
