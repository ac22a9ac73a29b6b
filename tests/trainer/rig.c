#include "tests/trainer/rig.h"
#include "boost/job.h"

#include <stdlib.h>

#include <statgrove/predict.h>

test_rows make_rows(rows_recipe recipe)
{
    test_rows rows = {recipe.n_rows, recipe.n_features};
    test_random random = {recipe.seed};
    SG_POOL_NEW(&rows.pool, rows.values, rows.n_rows * rows.n_features);
    SG_POOL_NEW(&rows.pool, rows.labels, rows.n_rows);
    SG_POOL_NEW(&rows.pool, rows.weights, rows.n_rows);
    for (size_t i = 0; i < rows.n_rows; i++) {
        float *x = rows.values + i * rows.n_features;
        for (size_t f = 0; f < rows.n_features; f++) {
            x[f] = (float)(f % 3 == 2 ? (double)random_below(&random, 7) : 4 * random_unit(&random) - 2);
            if (f >= 4 && random_unit(&random) < recipe.zero_share * (f % 2 ? 1 : 0.8))
                x[f] = 0;
        }
        double effect = x[1];
        if (recipe.n_categories) {
            x[1] = (float)(size_t)(pow(random_unit(&random), 3) * (double)recipe.n_categories);
            effect = (double)(sg_draw(1, (uint64_t)x[1]) % 5) - 2;
        }
        double signal = 2 * sin(2.0 * x[0]) + effect + (x[2] > 3) * x[3] + 2 * x[rows.n_features - 1] +
                        random_unit(&random);
        rows.labels[i] = recipe.n_classes
                             ? floor(sg_clamp(0.5 + signal / 12, 0, 0.99) * (double)recipe.n_classes)
                             : signal;
        rows.weights[i] = (float)(0.1 + 3 * random_unit(&random));
        for (size_t f = 0; f < 4; f++)
            x[f] = random_unit(&random) < recipe.missing_share ? NAN : x[f];
    }
    assert_ok(sg_table_from_dense(rows.values, SG_FLOAT32, rows.n_rows, rows.n_features,
                                  (ptrdiff_t)(rows.n_features * sizeof(float)), sizeof(float), &rows.table,
                                  &test_error));
    assert_ok(sg_table_set_labels(rows.table, rows.labels, SG_FLOAT64, &test_error));
    if (recipe.weighted)
        assert_ok(sg_table_set_weights(rows.table, rows.weights, SG_FLOAT32, &test_error));
    if (recipe.n_categories)
        assert_ok(sg_table_set_categorical(rows.table, 1, &test_error));
    return rows;
}

void release_rows(test_rows *rows)
{
    sg_table_free(rows->table);
    sg_pool_release(&rows->pool);
}

sg_job_spec *make_spec(const sg_table *train, const sg_table *valid, const char *settings)
{
    sg_job_spec *spec;
    assert_ok(sg_job_spec_new(&sg_boost_job, &spec, &test_error));
    char *words = strdup(settings), *rest = words;
    sg_options params = sg_job_spec_params(spec);
    for (char *value; (value = strsep(&rest, " ")) && *value;) {
        const char *name = strsep(&value, "=");
        assert_ok(sg_options_set(&params, 1, name, value, &test_error));
    }
    free(words);
    assert_ok(sg_job_spec_add_table(spec, "train", train, 1, &test_error));
    if (valid)
        assert_ok(sg_job_spec_add_table(spec, "valid", valid, 1, &test_error));
    return spec;
}

typedef struct {
    const sg_job_spec *spec;
    sg_engine **engines;
    sg_shard *const *shards;
    size_t n_used;
    rig_result result;
    sg_buf sent_ahead;
} rig;

enum { PIECE_BYTES = 2000 };

static void take_piece(void *context, sg_bytes so_far)
{
    sg_buf *sent = context;
    sg_buf_put(sent, so_far.data + sent->size, so_far.size - sent->size);
}

/* Puts the partial together as a coordinator would: from the pieces, and then the rest. */
static sg_status merge_partial(rig *self, const sg_step *step, const sg_buf *partial)
{
    if (!self->sent_ahead.size)
        return step->sink.merge(step->sink.sum, sg_buf_bytes(partial), &test_error);
    take_piece(&self->sent_ahead, sg_buf_bytes(partial));
    return step->sink.merge(step->sink.sum, sg_buf_bytes(&self->sent_ahead), &test_error);
}

static sg_status place_and_begin(rig *self, size_t n_engines, sg_step *step)
{
    const sg_job_spec *spec = self->spec;
    sg_engine_shard *shards = calloc(spec->n_shards, sizeof *shards);
    self->n_used = SG_MIN(n_engines, spec->n_shards);
    for (size_t e = 0; e < self->n_used; e++) {
        size_t n = 0;
        for (size_t i = e; i < spec->n_shards; i += self->n_used)
            shards[n++] = (sg_engine_shard){(uint32_t)i, spec->shard_sets[i], self->shards[i]};
        assert_ok(sg_engine_assign(self->engines[e], shards, n, &test_error));
    }
    free(shards);
    return sg_trainer_begin(self->result.trainer, self->n_used == 1, step, &test_error);
}

typedef struct {
    bool by_key;
    size_t n_parts;
    sg_buf parts[RIG_MAX_ENGINES][RIG_MAX_ENGINES]; /* By sender, then reducer. */
    sg_reducer *reducers[RIG_MAX_ENGINES];
} reduction;

static sg_status compute_parts(rig *self, sg_bytes request, size_t e, reduction *in)
{
    const sg_reducer_calls *calls = self->spec->type->reducer;
    sg_buf whole = {0}, *partial = in->by_key ? &whole : &in->parts[e][e % in->n_parts];
    sg_status rc = sg_engine_run(self->engines[e], request, NULL, partial, &test_error);
    self->result.n_partial_bytes += partial->size;
    sg_buf_release(&self->sent_ahead);
    if (rc == SG_OK && in->by_key)
        rc = calls->cut(self->engines[e], sg_buf_bytes(&whole), in->parts[e], in->n_parts, &test_error);
    if (rc == SG_OK && e < in->n_parts)
        rc = calls->create(self->engines[e], request, e, in->n_parts, &in->reducers[e], &test_error);
    sg_buf_release(&whole);
    return rc;
}

static sg_status reduce_part(rig *self, const sg_step *step, size_t part, reduction *in)
{
    const sg_reducer_calls *calls = self->spec->type->reducer;
    sg_buf out = {0};
    sg_status rc = SG_OK;
    for (bool is_result = false; rc == SG_OK && !is_result;) {
        for (size_t e = in->by_key ? 0 : part; e < self->n_used && rc == SG_OK;
             e += in->by_key ? 1 : in->n_parts) {
            sg_buf *input = &in->parts[e][part];
            if (out.size) {
                input->size = 0;
                rc = sg_engine_run(self->engines[e], sg_buf_bytes(&out), NULL, input, &test_error);
                self->result.n_partial_bytes += input->size;
            }
            if (rc == SG_OK)
                rc = calls->merge(in->reducers[part], sg_buf_bytes(input), &test_error);
        }
        out.size = 0;
        if (rc == SG_OK)
            rc = calls->finish(in->reducers[part], &out, &is_result, &test_error);
    }
    if (rc == SG_OK)
        rc = step->reduction.sink.merge(step->reduction.sink.sum, sg_buf_bytes(&out), &test_error);
    sg_buf_release(&out);
    return rc;
}

static sg_status reduce_step(rig *self, const sg_step *step, reduction *in)
{
    sg_status rc = SG_OK;
    for (size_t e = 0; e < self->n_used && rc == SG_OK; e++)
        rc = compute_parts(self, step->request, e, in);
    for (size_t part = 0; part < in->n_parts && rc == SG_OK; part++)
        rc = reduce_part(self, step, part, in);
    for (size_t part = 0; part < in->n_parts; part++) {
        self->spec->type->reducer->free(in->reducers[part]);
        for (size_t e = 0; e < self->n_used; e++)
            sg_buf_release(&in->parts[e][part]);
    }
    return rc;
}

static sg_status merge_step(rig *self, const sg_step *step)
{
    sg_status rc = SG_OK;
    for (size_t e = 0; e < self->n_used && rc == SG_OK; e++) {
        sg_buf partial = {0};
        rc = sg_engine_run(self->engines[e], step->request, NULL, &partial, &test_error);
        if (rc == SG_OK)
            rc = merge_partial(self, step, &partial);
        self->result.n_partial_bytes += partial.size;
        sg_buf_release(&partial);
        sg_buf_release(&self->sent_ahead);
    }
    return rc;
}

static sg_status run_step(rig *self, sg_step *step)
{
    reduction in = {step->reduction.way == SG_REDUCE_BY_KEY, self->result.n_steps++ % (self->n_used + 1)};
    if (in.by_key)
        in.n_parts = SG_MIN(in.n_parts, step->reduction.n_keys);
    bool is_reduced = step->reduction.way != SG_REDUCE_NOWHERE && self->n_used > 1 && in.n_parts;
    SG_TRY(is_reduced ? reduce_step(self, step, &in) : merge_step(self, step));
    return sg_trainer_advance(self->result.trainer, step, &test_error);
}

static sg_status replace_trainer(rig *self)
{
    sg_trainer *old = self->result.trainer;
    SG_TRY(sg_trainer_new(self->spec, self->spec->shard_sets, self->spec->n_shards, &self->result.trainer,
                          &test_error));
    for (size_t i = 0; old && i + 1 < sg_trainer_n_records(old); i++)
        assert_ok(sg_trainer_restore(self->result.trainer, sg_trainer_record(old, i), &test_error));
    sg_trainer_free(old);
    return SG_OK;
}

rig_result rig_run(const sg_job_spec *spec, rig_options options)
{
    sg_engine *own_engines[RIG_MAX_ENGINES] = {0};
    rig self = {spec, options.engines ? options.engines : own_engines,
                options.shards ? options.shards : spec->shards, .result.trainer = options.trainer};
    sg_engine_config config = {.cache_bytes = options.histogram_bytes ? options.histogram_bytes : 1U << 30,
                               .outlet = {take_piece, &self.sent_ahead, PIECE_BYTES},
                               .rows = options.rows,
                               .is_shared = options.engines != NULL,
                               .spare_bytes = options.engines ? 1U << 30 : 0};
    for (size_t e = 0; e < options.n_engines; e++) {
        if (!self.engines[e])
            assert_ok(sg_engine_new(SG_MAX(options.n_threads, 1), config.cache_bytes, &self.engines[e],
                                    &test_error));
        sg_engine_configure(self.engines[e], &config);
    }
    sg_step step = {0};
    sg_status rc = SG_OK;
    for (size_t start = 0; rc == SG_OK && (!start || step.request.size); start++) {
        rc = start || !options.trainer ? replace_trainer(&self) : SG_OK;
        if (rc == SG_OK)
            rc = place_and_begin(&self, options.n_engines - start % options.n_engines, &step);
        size_t n_steps = options.restart_every ? (start + 1) * options.restart_every : SIZE_MAX;
        while (rc == SG_OK && step.request.size && n_steps--) {
            rc = run_step(&self, &step);
            if (options.pause_after_round &&
                sg_trainer_get_progress(self.result.trainer).n_rounds_done == options.pause_after_round)
                step.request.size = 0;
        }
    }
    for (size_t e = 0; e < options.n_engines; e++)
        sg_engine_free(own_engines[e]);
    self.result.status = rc;
    return self.result;
}

char *rig_model_text(const sg_job_spec *spec, rig_options options)
{
    rig_result result = rig_run(spec, options);
    assert_ok(result.status);
    sg_buf text = {0};
    assert_ok(sg_trainer_write_model(result.trainer, &text, &test_error));
    sg_trainer_free(result.trainer);
    return (char *)text.data;
}

sg_model *rig_model(const sg_table *train, const char *settings)
{
    sg_job_spec *spec = make_spec(train, NULL, settings);
    char *text = rig_model_text(spec, (rig_options){1});
    sg_model *model;
    assert_ok(sg_model_parse(text, strlen(text), &model, &test_error));
    free(text);
    sg_job_spec_free(spec);
    return model;
}

double *predict_rows(const sg_model *model, const float *values, size_t n_rows)
{
    size_t n_features = sg_model_n_features(model);
    double *out = calloc(n_rows * sg_model_n_outputs(model), sizeof *out);
    sg_table *table;
    assert_ok(sg_table_from_dense(values, SG_FLOAT32, n_rows, n_features,
                                  (ptrdiff_t)(n_features * sizeof(float)), sizeof(float), &table,
                                  &test_error));
    assert_ok(sg_model_predict(model, table, 1, out, n_rows, NULL, &test_error));
    sg_table_free(table);
    return out;
}
