/* LABELS: sums the labels and weights, from which come the base scores, class weights and precision.
 * Request: each shard's first row number. Partial: see SG_SUM_LABELS. Next: QUANTILES. */
#include "boost/steps/label_pass.h"
#include "boost/steps/steps.h"

sg_status sg_ask_labels(sg_trainer *trainer, sg_error *err)
{
    (void)err;
    const sg_objective *objective = &trainer->model->objective;
    memset(trainer->label_sums, 0, 2 * sg_n_label_sums(objective) * sizeof *trainer->label_sums);
    memset(trainer->spreads, 0, (1 + objective->n_parts) * sizeof *trainer->spreads);
    sg_write_first_rows(trainer, sg_start_request(trainer, (sg_StepHeader){SG_STEP_LABELS}));
    return SG_OK;
}

sg_status sg_label_pass_init(sg_engine *engine, sg_label_pass *pass, sg_error *err)
{
    *pass = (sg_label_pass){engine, (size_t)engine->team.n_threads};
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    const sg_objective *objective = &engine->model->objective;
    size_t most_rows = 0;
    for (const sg_chunk_place *place = engine->chunks; place < engine->chunks + engine->n_chunks; place++)
        most_rows = SG_MAX(most_rows, place->shard->raw[place->index].chunk->n_rows);
    SG_POOL_NEW(&pass->pool, pass->threads, pass->n_threads);
    for (size_t thread = 0; pass->threads && thread < pass->n_threads; thread++) {
        sg_label_thread *own = &pass->threads[thread];
        SG_POOL_NEW(&pass->pool, own->sums, 2 * sg_n_label_sums(objective));
        SG_POOL_NEW(&pass->pool, own->spreads, 1 + objective->n_parts);
        SG_POOL_NEW(&pass->pool, own->selection, 1);
        SG_POOL_NEW(&pass->pool, own->held_out, most_rows);
        SG_POOL_NEW(&pass->pool, own->weights, most_rows);
    }
    return pass->pool.failed ? sg_fail_memory(err) : SG_OK;
}

sg_chunk sg_label_pass_rows(const sg_label_pass *pass, size_t index, sg_label_thread *own, size_t *n_held_out)
{
    sg_chunk_place place = pass->engine->chunks[index];
    sg_chunk chunk = *place.shard->raw[place.index].chunk;
    sg_scratch_trim(pass->engine->scratch);
    own->has_rows = true;
    *n_held_out = sg_list_held_out(pass->engine, place, own->held_out);
    if (*n_held_out) {
        sg_fitting_weights(&chunk, NULL, own->held_out, *n_held_out, own->weights);
        chunk.weights = own->weights;
    }
    return chunk;
}

static void add_label(const sg_part *part, double label, double weight, sg_exact *outputs)
{
    if (part->head->target == SG_TARGET_CLASSES)
        sg_exact_add(&outputs[part->first_output + (size_t)label], weight);
    else
        sg_exact_add(&outputs[part->first_output], weight * label);
}

/* Small whole labels without weights are counted first, which is as exact and far quicker. */
static void sum_part(const sg_part *part, const double *labels, const float *weights, size_t n_rows,
                     sg_exact *outputs)
{
    uint32_t counts[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < n_rows; i++) {
        if (!weights && fabs(labels[i]) <= UINT8_MAX && labels[i] == (uint8_t)(int)labels[i])
            counts[(int)labels[i]]++;
        else
            add_label(part, labels[i], weights ? weights[i] : 1, outputs);
    }
    for (size_t label = 0; label < SG_COUNT(counts); label++)
        if (counts[label])
            add_label(part, (double)label, counts[label], outputs);
}

static void sum_offsets(const sg_head *head, const sg_chunk *chunk, const float *weights, sg_exact *sum)
{
    for (size_t i = 0; i < chunk->n_rows; i++) {
        double prediction = chunk->offsets[i];
        if (head->predict)
            head->predict(&prediction, 1);
        sg_exact_add_terms(sum, &prediction, weights ? weights + i : NULL, 1);
    }
}

static void sum_chunk(const sg_objective *objective, const sg_chunk *chunk, sg_exact *sums)
{
    sg_exact_add_weights(&sums[SG_SUM_WEIGHTS], chunk->weights, chunk->n_rows);
    sg_exact *outputs = sums + SG_SUM_LABELS;
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        sum_part(part, chunk->labels + p * chunk->n_rows, chunk->weights, chunk->n_rows, outputs);
        if (chunk->offsets)
            sum_offsets(part->head, chunk, chunk->weights, &outputs[objective->n_outputs + p]);
    }
}

static sg_status sum_labels(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const sg_label_pass *pass = context;
    const sg_objective *objective = &pass->engine->model->objective;
    sg_label_thread *own = &pass->threads[thread];
    const sg_raw_chunk *raw = sg_raw_at(pass->engine->chunks[index]);
    size_t n_held_out;
    sg_chunk chunk = sg_label_pass_rows(pass, index, own, &n_held_out);
    sg_exact_add(&own->sums[SG_SUM_HELD_OUT_ROWS], (double)n_held_out);
    sg_exact_add(&own->sums[SG_SUM_WEIGHTLESS_ROWS], (double)raw->n_weightless);
    sum_chunk(objective, &chunk, own->sums);
    sg_spread_add_weights(own->spreads, chunk.weights, chunk.n_rows);
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_head *head = objective->parts[p].head;
        if (sg_head_has_spread(head))
            sg_spread_add_labels(&own->spreads[1 + p], chunk.labels + p * chunk.n_rows,
                                 head->predict ? NULL : chunk.offsets, chunk.weights, chunk.n_rows);
    }
    if (!raw->chunk->weights)
        return SG_OK;
    for (size_t i = 0; i < chunk.n_rows; i++)
        own->weights[i] = chunk.weights[i] > 0 ? 1.0F : 0;
    chunk.weights = own->weights;
    sum_chunk(objective, &chunk, own->sums + sg_n_label_sums(objective));
    return SG_OK;
}

static void write_sums(const sg_label_pass *pass, sg_buf *partial)
{
    const sg_objective *objective = &pass->engine->model->objective;
    sg_label_thread *first = pass->threads, *end = first + pass->n_threads;
    for (size_t i = 0; i < 2 * sg_n_label_sums(objective); i++) {
        for (const sg_label_thread *own = first + 1; own < end; own++)
            if (own->has_rows)
                sg_exact_merge(&first->sums[i], &own->sums[i]);
        sg_exact_write(&first->sums[i], partial);
    }
    for (const sg_label_thread *own = first; own < end; own++) {
        for (size_t i = 0; own->has_rows && i < 1 + objective->n_parts; i++) {
            sg_buf_uint(partial, i);
            sg_spread_write(&own->spreads[i], partial);
        }
    }
}

static sg_status prepare(sg_engine *engine, sg_cursor *request, uint64_t *hash, sg_error *err)
{
    sg_engine_read_first_rows(engine, request);
    return sg_prepare_on_rows(engine, request, hash, err);
}

static sg_status compute(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    (void)request;
    sg_label_pass pass;
    sg_status rc = sg_label_pass_init(engine, &pass, err);
    if (rc == SG_OK)
        rc = sg_parallel_for(engine->team, engine->n_chunks, sum_labels, &pass, err);
    if (rc == SG_OK)
        write_sums(&pass, partial);
    sg_pool_release(&pass.pool);
    return rc;
}

static sg_status merge(sg_trainer *trainer, sg_cursor *partial, sg_error *err)
{
    (void)err;
    const sg_objective *objective = &trainer->model->objective;
    for (size_t i = 0; i < 2 * sg_n_label_sums(objective); i++)
        sg_exact_merge_from(&trainer->label_sums[i], partial);
    while (partial->left)
        sg_spread_merge_from(&trainer->spreads[sg_cursor_below(partial, 1 + objective->n_parts)], partial);
    return SG_OK;
}

static sg_status advance(sg_trainer *trainer, sg_error *err)
{
    SG_TRY(sg_trainer_set_base_scores(trainer, sg_trainer_n_training_rows(trainer), err));
    return sg_ask_quantiles(trainer, err);
}

const sg_step_type sg_step_labels = {SG_NEEDS_MODEL, compute, merge, advance, .prepare = prepare};
