/* Row counts past 2^32, from made-up partials: one engine's answer stands for that of many with the same
 * rows. */
#include <stdlib.h>

#include "boost/steps/steps.h"
#include "tests/trainer/rig.h"

enum { N_ROWS = 1 << 19, N_FEATURES = 2, N_COPIES = 1 << 14, N_LEVELS = 40 };

static float values[N_ROWS * N_FEATURES], labels[N_ROWS], weights[N_ROWS];

/* A number with gaps, and a category. */
static sg_table *make_table(bool binary)
{
    test_random random = {1};
    for (size_t i = 0; i < N_ROWS; i++) {
        uint64_t level = random_below(&random, N_LEVELS), code = random_below(&random, 8);
        double signal = 0.02 * (double)level + 0.3 * (double)(code * 5 % 8) + random_unit(&random);
        values[N_FEATURES * i] = level == 30 ? NAN : (float)level;
        values[N_FEATURES * i + 1] = (float)code;
        labels[i] = binary ? (float)(signal > 2) : (float)signal;
        weights[i] = N_COPIES;
    }
    sg_table *table;
    assert_ok(sg_table_from_dense(values, SG_FLOAT32, N_ROWS, N_FEATURES, N_FEATURES * sizeof(float),
                                  sizeof(float), &table, &test_error));
    assert_ok(sg_table_set_labels(table, labels, SG_FLOAT32, &test_error));
    assert_ok(sg_table_set_categorical(table, 1, &test_error));
    return table;
}

static void multiply_row_counts(sg_buf *partial)
{
    sg_buf made_up = {0};
    for (sg_cursor in = sg_cursor_of(sg_buf_bytes(partial)); in.left;) {
        sg_buf_uint(&made_up, sg_cursor_uint(&in));
        sg_buf_uint(&made_up, sg_cursor_uint(&in) * N_COPIES);
        for (int part = 0; part < 2; part++)
            sg_buf_sized(&made_up, sg_cursor_sized(&in));
    }
    sg_buf_release(partial);
    *partial = made_up;
}

static sg_model *train_on_copies(const sg_job_spec *spec)
{
    sg_engine *engine;
    sg_trainer *trainer;
    sg_step step;
    sg_engine_shard *shards = calloc(spec->n_shards, sizeof *shards);
    for (uint32_t i = 0; i < spec->n_shards; i++)
        shards[i] = (sg_engine_shard){i, 0, spec->shards[i]};
    assert_ok(sg_engine_new(1, 1U << 30, &engine, &test_error));
    assert_ok(sg_engine_assign(engine, shards, spec->n_shards, &test_error));
    assert_ok(sg_trainer_new(spec, spec->shard_sets, spec->n_shards, &trainer, &test_error));
    assert_ok(sg_trainer_begin(trainer, false, &step, &test_error));
    while (step.request.size) {
        sg_buf partial = {0};
        sg_StepHeader header = {0};
        sg_cursor_proto(&(sg_cursor){step.request.data, step.request.size}, sg_StepHeader_fields, &header);
        sg_step_kind kind = header.kind;
        sg_status rc = sg_engine_run(engine, step.request, NULL, &partial, &test_error);
        if (kind == SG_STEP_LOAD)
            multiply_row_counts(&partial);
        for (size_t i = 0; rc == SG_OK && i < (kind <= SG_STEP_LOAD ? 1 : N_COPIES); i++)
            rc = step.sink.merge(step.sink.sum, sg_buf_bytes(&partial), &test_error);
        assert_ok(rc);
        sg_buf_release(&partial);
        assert_ok(sg_trainer_advance(trainer, &step, &test_error));
    }
    sg_model *model;
    assert_ok(sg_trainer_model(trainer, &model, &test_error));
    sg_trainer_free(trainer);
    sg_engine_free(engine);
    free(shards);
    return model;
}

/* With 2^33 rows a gradient keeps 18 bits, so the two agree to about 1e-5. */
START_TEST(copies_of_rows_give_the_model_of_weighted_rows)
{
    enum { N_COMPARED = 2000 };
    static const char settings[] = "rounds=2 max-depth=3 learning-rate=0.5";
    sg_table *table = make_table(_i);
    sg_job_spec *spec = make_spec(table, NULL, settings);
    sg_model *copied = train_on_copies(spec);
    sg_job_spec_free(spec);
    assert_ok(sg_table_set_weights(table, weights, SG_FLOAT32, &test_error));
    sg_model *weighted = rig_model(table, settings);
    ck_assert_uint_gt(copied->forest.trees->n_nodes, 7);
    ck_assert_double_eq_tol(copied->forest.trees->nodes->cover / weighted->forest.trees->nodes->cover, 1,
                            1e-5);
    double *got = predict_rows(copied, values, N_COMPARED),
           *wanted = predict_rows(weighted, values, N_COMPARED);
    for (size_t i = 0; i < N_COMPARED * sg_model_n_outputs(copied); i++)
        ck_assert_double_eq_tol(got[i], wanted[i], 2e-5);
    free(got);
    free(wanted);
    sg_model_free(copied);
    sg_model_free(weighted);
    sg_table_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, copies_of_rows_give_the_model_of_weighted_rows, 0, 2);
}
