/* LABEL_MEANS: sums the labels by category and fold, for the features that --label-means orders
 * (boost/labels/label_means.h). It repeats if their sums are many.
 * Request: the scales of the weights and labels, and a range of features. Partial: the cells that have rows.
 * Next: FIND_BINS. */
#include "boost/engine/bin_by_means.h"
#include "boost/steps/steps.h"

/* A step has no more sums than this, unless it has one feature. */
enum { MOST_SUMS = 1 << 21 };

/* Sums are integers, so that no order of rows changes them. A label is first brought between 0 and 1. */
typedef struct {
    double least, per_range;
} label_scale;

/* 0 for a feature that is left as it is. */
static size_t n_sums_of(const sg_model *model, size_t index)
{
    const sg_feature *feature = &model->schema->features[index];
    if (feature->kind != SG_FEATURE_CATEGORY || feature->n_categories < (size_t)model->params.label_means)
        return 0;
    return feature->n_categories * SG_MEAN_FOLDS * sg_mean_cell_sums(&model->objective);
}

/* The heads whose labels are not measured have them from 0 to 1, or to 31 for ranking. */
static label_scale scale_of(const sg_trainer *trainer, size_t p)
{
    const sg_head *head = trainer->model->objective.parts[p].head;
    const sg_spread *labels = &trainer->spreads[1 + p];
    if (!sg_head_has_spread(head))
        return (label_scale){0, head->by_query ? 1.0 / 31 : 1};
    return (label_scale){labels->least, 1 / fmax(labels->most - labels->least, DBL_MIN)};
}

/* The weight that a sum of 1 stands for, such that no sum passes 2^61. */
static double unit_of(const sg_trainer *trainer)
{
    double n_terms = (double)sg_trainer_n_training_rows(trainer) * (double)trainer->model->objective.n_parts;
    return ldexp(fmax(sg_spread_magnitude(trainer->spreads, 1), FLT_MIN), ilogb(n_terms) - 59);
}

/* Asks for the features from the end of the last step's on. */
static sg_status ask_next(sg_trainer *trainer, sg_error *err)
{
    const sg_model *model = trainer->model;
    sg_mean_pass *pass = &trainer->mean_pass;
    sg_pool_release(&pass->pool);
    *pass = (sg_mean_pass){pass->end_feature, pass->end_feature};
    for (; pass->end_feature < model->schema->n_features; pass->end_feature++) {
        size_t n_more = n_sums_of(model, pass->end_feature);
        if (pass->n_sums && pass->n_sums + n_more > MOST_SUMS)
            break;
        pass->n_sums += n_more;
    }
    if (!pass->n_sums)
        return sg_ask_find_bins(trainer, err);
    if (!SG_POOL_NEW(&pass->pool, pass->sums, pass->n_sums))
        return sg_fail_memory(err);
    sg_buf *request = sg_start_request(trainer, (sg_StepHeader){SG_STEP_LABEL_MEANS});
    sg_buf_double(request, unit_of(trainer));
    for (size_t p = 0; p < model->objective.n_parts; p++) {
        label_scale scale = scale_of(trainer, p);
        sg_buf_put(request, &scale, sizeof scale);
    }
    sg_buf_uint(request, pass->first_feature);
    sg_buf_uint(request, pass->end_feature);
    return SG_OK;
}

sg_status sg_ask_label_means(sg_trainer *trainer, sg_error *err)
{
    if (!trainer->model->params.label_means || trainer->base)
        return sg_ask_find_bins(trainer, err);
    trainer->label_means.size = trainer->mean_pass.end_feature = 0;
    return ask_next(trainer, err);
}

typedef struct {
    const sg_engine *engine;
    double per_unit;
    label_scale *scales;
    size_t first_feature;
    uint8_t **folds; /* By chunk. */
    uint64_t *sums;
    size_t *first_sums; /* By feature from the first on, and their end. */
} summing;

static sg_status find_folds(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const summing *pass = context;
    sg_scratch_trim(pass->engine->scratch);
    return sg_find_mean_folds(pass->engine, pass->engine->chunks[index], pass->folds[index])
               ? SG_OK
               : sg_fail_memory(err);
}

static void add_row(const summing *pass, const sg_chunk *chunk, size_t row, uint64_t *cell)
{
    const sg_objective *objective = &pass->engine->model->objective;
    double weight = sg_clamp((chunk->weights ? chunk->weights[row] : 1) * pass->per_unit, 0, 0x1p60);
    cell[0] += (uint64_t)weight;
    for (size_t p = 0, target = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        double label = chunk->labels[p * chunk->n_rows + row];
        if (part->head->target == SG_TARGET_CLASSES) {
            cell[1 + (target + (size_t)label) % SG_MAX_MEAN_TARGETS] += (uint64_t)weight;
            target += part->n_outputs;
            continue;
        }
        if (chunk->offsets && sg_head_has_spread(part->head) && !part->head->predict)
            label -= chunk->offsets[row];
        double share = (label - pass->scales[p].least) * pass->scales[p].per_range;
        cell[1 + target++ % SG_MAX_MEAN_TARGETS] += (uint64_t)(weight * sg_clamp(share, 0, 1));
    }
}

static sg_status sum_feature(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const summing *pass = context;
    const sg_engine *engine = pass->engine;
    if (pass->first_sums[index] == pass->first_sums[index + 1])
        return SG_OK;
    SG_SCOPED(sg_pool) pool = {0};
    uint16_t *categories = sg_pool_alloc(&pool, SG_CHUNK_MAX_ROWS, sizeof *categories);
    SG_TRY(sg_memory_status(categories, err));
    uint64_t *sums = pass->sums + pass->first_sums[index];
    size_t cell_sums = sg_mean_cell_sums(&engine->model->objective);
    for (size_t c = 0; c < engine->n_chunks; c++) {
        const sg_raw_chunk *raw = sg_raw_at(engine->chunks[c]);
        const uint8_t *folds = pass->folds[c];
        sg_scratch_trim(engine->scratch);
        sg_read_categories(engine->model->schema, raw, pass->first_feature + index, categories);
        for (size_t i = 0; i < raw->chunk->n_rows; i++)
            if (categories[i] && folds[i] < SG_MEAN_FOLDS)
                add_row(pass, raw->chunk, i,
                        sums + ((categories[i] - (size_t)1) * SG_MEAN_FOLDS + folds[i]) * cell_sums);
    }
    return SG_OK;
}

/* Each as its distance from the one before, then its sums. */
static void write_cells(const uint64_t *sums, size_t n_cells, size_t cell_sums, sg_buf *partial)
{
    for (size_t cell = 0, last = 0; cell < n_cells; cell++, sums += cell_sums) {
        if (!*sums)
            continue;
        sg_buf_uint(partial, cell - last);
        last = cell;
        for (size_t i = 0; i < cell_sums; i++)
            sg_buf_uint(partial, sums[i]);
    }
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    const sg_model *model = engine->model;
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    SG_SCOPED(sg_pool) pool = {0};
    summing pass = {engine, 1 / sg_cursor_double(request)};
    SG_TRY(sg_memory_status(SG_POOL_NEW(&pool, pass.scales, model->objective.n_parts), err));
    sg_cursor_get(request, pass.scales, model->objective.n_parts * sizeof *pass.scales);
    pass.first_feature = sg_cursor_below(request, model->schema->n_features);
    size_t end_feature = sg_cursor_below(request, model->schema->n_features + 1);
    if (request->failed || end_feature <= pass.first_feature || !(pass.per_unit > 0))
        return sg_fail(err, SG_ECORRUPT, "malformed request for label means");
    size_t n_features = end_feature - pass.first_feature, cell_sums = sg_mean_cell_sums(&model->objective);
    pass.folds = sg_pool_alloc(&pool, engine->n_chunks, sizeof(void *));
    SG_POOL_NEW(&pool, pass.first_sums, n_features + 1);
    for (size_t c = 0; c < engine->n_chunks && !pool.failed; c++)
        SG_SCRATCH_NEW(engine->scratch, SG_ARRAY_BRIEF, &pool, pass.folds[c],
                       sg_raw_at(engine->chunks[c])->chunk->n_rows);
    for (size_t i = 0; i < n_features && !pool.failed; i++)
        pass.first_sums[i + 1] = pass.first_sums[i] + n_sums_of(model, pass.first_feature + i);
    if (pool.failed || !SG_POOL_NEW(&pool, pass.sums, pass.first_sums[n_features]))
        return sg_fail_memory(err);
    SG_TRY(sg_parallel_for(engine->team, engine->n_chunks, find_folds, &pass, err));
    SG_TRY(sg_parallel_for(engine->team, n_features, sum_feature, &pass, err));
    write_cells(pass.sums, pass.first_sums[n_features] / cell_sums, cell_sums, partial);
    return SG_OK;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    const sg_mean_pass *pass = &trainer->mean_pass;
    size_t cell_sums = sg_mean_cell_sums(&trainer->model->objective), n_cells = pass->n_sums / cell_sums;
    for (size_t cell = 0; partial->left;) {
        cell += sg_cursor_below(partial, n_cells - cell);
        for (uint64_t *sum = pass->sums + cell * cell_sums; sum < pass->sums + (cell + 1) * cell_sums; sum++)
            *sum += sg_cursor_uint(partial);
    }
    return SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    const sg_mean_pass *pass = &trainer->mean_pass;
    double row_weight =
        sg_trainer_label_sum(trainer, SG_SUM_WEIGHTS) / (double)sg_spread_count(trainer->spreads);
    sg_mean_sums sums = {pass->first_feature, pass->sums, unit_of(trainer), row_weight};
    for (; sums.feature < pass->end_feature; sums.sums += n_sums_of(trainer->model, sums.feature++))
        if (n_sums_of(trainer->model, sums.feature))
            SG_TRY(sg_label_means_write(trainer->model, &sums, &trainer->label_means, err));
    return ask_next(trainer, err);
}

const sg_step_type sg_step_label_means = {SG_NEEDS_MODEL, compute, merge, advance,
                                          .prepare = sg_prepare_on_rows};
