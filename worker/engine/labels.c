/* The sums that base scores and balanced class weights come from. */
#include "common/stats/exact.h"
#include "worker/engine/state.h"

typedef struct {
    sg_exact *sums;
    uint16_t held_out[SG_CHUNK_MAX_ROWS];
    float weights[SG_CHUNK_MAX_ROWS];
} label_thread;

typedef struct {
    const sg_engine *engine;
    label_thread *threads;
} label_pass;

static void sum_part(const sg_part *part, const double *labels, const float *weights, size_t n_rows,
                     sg_exact *outputs)
{
    for (size_t i = 0; i < n_rows; i++) {
        double weight = weights ? weights[i] : 1;
        if (part->head->target == SG_TARGET_CLASSES)
            sg_exact_add(&outputs[part->first_output + (size_t)labels[i]], weight);
        else
            sg_exact_add(&outputs[part->first_output], weight * labels[i]);
    }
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

static sg_status sum_labels(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const label_pass *pass = context;
    const sg_objective *objective = &pass->engine->model->objective;
    label_thread *own = &pass->threads[thread];
    sg_chunk_place place = pass->engine->chunks[index];
    const sg_chunk *chunk = place.shard->raw[place.index].chunk;
    size_t n_held_out = sg_list_held_out(pass->engine, place, own->held_out);
    const float *weights = n_held_out ? own->weights : chunk->weights;
    if (n_held_out)
        sg_fitting_weights(chunk, NULL, own->held_out, n_held_out, own->weights);
    sg_exact_add(&own->sums[SG_SUM_HELD_OUT_ROWS], (double)n_held_out);
    sg_exact_add_weights(&own->sums[SG_SUM_WEIGHTS], weights, chunk->n_rows);
    sg_exact *outputs = own->sums + SG_SUM_LABELS;
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        sum_part(part, chunk->labels + p * chunk->n_rows, weights, chunk->n_rows, outputs);
        if (chunk->offsets)
            sum_offsets(part->head, chunk, weights, &outputs[objective->n_outputs + p]);
    }
    return SG_OK;
}

sg_status sg_step_labels(sg_engine *engine, sg_cursor *request, sg_buf *partial, sg_error *err)
{
    sg_engine_read_first_rows(engine, request);
    SG_TRY(sg_engine_load_chunks(engine, false, err));
    size_t n_sums = sg_n_label_sums(&engine->model->objective), n_threads = (size_t)engine->team.n_threads;
    sg_pool pool = {0};
    label_pass pass = {engine};
    SG_POOL_NEW(&pool, pass.threads, n_threads);
    for (size_t thread = 0; pass.threads && thread < n_threads; thread++)
        SG_POOL_NEW(&pool, pass.threads[thread].sums, n_sums);
    sg_status rc = pass.threads && !pool.failed
                       ? sg_parallel_for(engine->team, engine->n_chunks, sum_labels, &pass, err)
                       : sg_fail_memory(err);
    for (size_t i = 0; rc == SG_OK && i < n_sums; i++) {
        for (size_t thread = 1; thread < n_threads; thread++)
            sg_exact_merge(&pass.threads->sums[i], &pass.threads[thread].sums[i]);
        sg_exact_write(&pass.threads->sums[i], partial);
    }
    sg_pool_release(&pool);
    return rc;
}
