/* Picks a head for each label, and turns margins into predictions and gradients. */
#include "model/heads/objective.h"

#include <stdlib.h>

void sg_objective_release(sg_objective *objective)
{
    sg_pool_release(&objective->pool);
    *objective = (sg_objective){0};
}

sg_status sg_part_check_label(const sg_part *part, double label, sg_error *err)
{
    size_t n_classes = sg_part_n_classes(part);
    const char *rule = NULL;
    char classes[64];
    if (!(fabs(label) <= 1e30)) {
        rule = "between -1e30 and 1e30";
    } else if (part->head->accepts && !part->head->accepts(label)) {
        rule = part->head->label_rule;
    } else if (n_classes && !(label >= 0 && label < (double)n_classes && label == (int)label)) {
        snprintf(classes, sizeof classes, "a whole number from 0 to %zu", n_classes - 1);
        rule = classes;
    }
    return rule ? sg_fail(err, SG_ERANGE, "the label '%s' is %g, but for the head %s it must be %s",
                          part->label, label, part->head->name, rule)
                : SG_OK;
}

sg_status sg_check_labels(const sg_objective *objective, const sg_chunk *chunk, size_t *row, sg_error *err)
{
    *row = 0;
    if (objective->parts->head->by_query && !chunk->queries)
        return sg_fail(err, SG_EUSAGE,
                       "the head %s needs to know each row's query; name the column with --query",
                       objective->parts->head->name);
    for (size_t p = 0; p < objective->n_parts; p++)
        for (*row = 0; *row < chunk->n_rows; ++*row)
            SG_TRY(sg_part_check_label(&objective->parts[p], chunk->labels[p * chunk->n_rows + *row], err));
    return SG_OK;
}

void sg_objective_set_delta(sg_objective *objective, sg_part *part, double delta)
{
    sg_params *own = objective->n_parts == 1
                         ? objective->params
                         : sg_pool_copy(&objective->pool, objective->params, 1, sizeof *own);
    if (own)
        own->huber_delta = delta;
    part->params = objective->n_parts == 1 ? NULL : own;
}

bool sg_objective_has_float64(const sg_objective *objective)
{
    for (size_t p = 0; p < objective->n_parts; p++)
        if (objective->parts[p].is_float64)
            return true;
    return false;
}

bool sg_objective_has_numbers(const sg_objective *objective)
{
    for (size_t p = 0; p < objective->n_parts; p++)
        if (objective->parts[p].head->target == SG_TARGET_NUMBER && !objective->parts[p].head->by_query)
            return true;
    return false;
}

void sg_objective_copy_start(sg_objective *objective, const sg_objective *from)
{
    memcpy(objective->base_scores, from->base_scores, from->n_outputs * sizeof *from->base_scores);
    for (size_t p = 0; p < from->n_parts; p++) {
        sg_part *part = &objective->parts[p];
        part->label_offset = from->parts[p].label_offset;
        part->is_float64 = from->parts[p].is_float64;
        if (part->head->has_delta && objective->params->huber_delta == 0)
            sg_objective_set_delta(objective, part, sg_part_params(from, &from->parts[p])->huber_delta);
    }
}

void sg_objective_write_bases(const sg_objective *objective, sg_buf *out)
{
    for (size_t p = 0; p < objective->n_parts; p++)
        sg_buf_double(out, objective->parts[p].label_offset);
    sg_buf_put(out, objective->base_scores, objective->n_outputs * sizeof *objective->base_scores);
}

void sg_objective_read_bases(sg_objective *objective, sg_cursor *in)
{
    for (size_t p = 0; p < objective->n_parts; p++)
        objective->parts[p].label_offset = sg_cursor_double(in);
    sg_cursor_get(in, objective->base_scores, objective->n_outputs * sizeof *objective->base_scores);
}

void sg_objective_write_scales(const sg_objective *objective, sg_buf *out)
{
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        sg_buf_uint(out, part->is_float64);
        if (part->head->has_delta)
            sg_buf_double(out, sg_part_params(objective, part)->huber_delta);
        if (part->head->lifts_zeros)
            sg_buf_double(out, part->zero_label);
    }
}

void sg_objective_read_scales(sg_objective *objective, sg_cursor *in)
{
    for (sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        part->is_float64 = sg_cursor_below(in, sg_head_may_be_float64(part->head) ? 2 : 1);
        if (part->head->has_delta)
            sg_objective_set_delta(objective, part, sg_cursor_double(in));
        if (part->head->lifts_zeros)
            part->zero_label = sg_cursor_double(in);
    }
    if (objective->pool.failed)
        sg_cursor_fail(in);
}

void sg_exact_add_weights(sg_exact *sum, const float *weights, size_t n)
{
    if (!weights)
        sg_exact_add(sum, (double)n);
    for (size_t i = 0; weights && i < n; i++)
        sg_exact_add(sum, weights[i]);
}

void sg_exact_add_terms(sg_exact *sum, const double *terms, const float *weights, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (!weights || weights[i] > 0)
            sg_exact_add(sum, weights ? terms[i] * weights[i] : terms[i]);
}

void sg_objective_labels(const sg_objective *objective, const sg_chunk *chunk, float *out, size_t stride)
{
    for (size_t p = 0; p < objective->n_parts; p++) {
        const double *labels = chunk->labels + p * chunk->n_rows;
        double zero = objective->parts[p].zero_label, offset = objective->parts[p].label_offset;
        for (size_t i = 0; i < chunk->n_rows; i++)
            out[p * stride + i] = (float)((labels[i] == 0 ? zero : labels[i]) - offset);
    }
}

size_t sg_margins_bytes(const sg_objective *objective, size_t stride)
{
    size_t size = sizeof(float) + (sg_objective_has_float64(objective) ? sizeof(double) : 0);
    return objective->n_outputs * stride * size + sizeof(float);
}

sg_margins sg_margins_in(void *memory, const sg_objective *objective, size_t stride)
{
    double *doubles = memory && sg_objective_has_float64(objective)
                          ? (double *)memory + SG_CEIL_DIV(objective->n_outputs * stride, 2)
                          : NULL;
    return (sg_margins){memory, doubles, stride};
}

sg_margins sg_margins_alloc(const sg_objective *objective, size_t stride)
{
    return sg_margins_in(malloc(sg_margins_bytes(objective, stride)), objective, stride);
}

void sg_margins_start(sg_margins margins, const sg_objective *objective, const double *offsets, size_t n_rows)
{
    for (size_t k = 0; k < objective->n_outputs; k++) {
        float *floats = margins.floats + k * margins.stride, base = objective->base_scores[k];
        for (size_t i = 0; i < n_rows; i++)
            floats[i] = base + (offsets ? (float)offsets[i] : 0);
        double *doubles = sg_margins_float64(margins, objective, k);
        double start = doubles ? sg_part_of_output(objective, k)->label_offset + base : 0;
        for (size_t i = 0; doubles && i < n_rows; i++)
            doubles[i] = start + (offsets ? offsets[i] : 0);
    }
}

/* By insertion, since they seldom cross. */
void sg_sort_quantiles(double *predictions, size_t n, size_t stride)
{
    for (size_t k = 1; k < n; k++) {
        double value = predictions[k * stride];
        size_t to = k;
        for (; to && predictions[(to - 1) * stride] > value; to--)
            predictions[to * stride] = predictions[(to - 1) * stride];
        predictions[to * stride] = value;
    }
}

void sg_objective_predict(const sg_objective *objective, sg_margins margins, size_t first, size_t n_rows,
                          double *out)
{
    size_t width = objective->n_outputs;
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
            for (size_t i = 0; i < n_rows; i++)
                out[i * width + k] = sg_margin(margins, part, k, first + i);
        /* A loop of its own lets the processor work on several rows' exponentials at once. */
        for (size_t i = 0; part->head->predict && i < n_rows; i++)
            part->head->predict(out + i * width + part->first_output, part->n_outputs);
        for (size_t i = 0; part->quantiles && i < n_rows; i++)
            sg_sort_quantiles(out + i * width + part->first_output, part->n_outputs, 1);
    }
}

size_t sg_part_n_classes(const sg_part *part)
{
    return part->head->target == SG_TARGET_NUMBER ? 0 : SG_MAX(part->n_outputs, 2);
}

double sg_part_probability(const sg_part *part, const double *predictions, size_t class_index)
{
    const double *own = predictions + part->first_output;
    if (part->n_outputs > 1)
        return own[class_index];
    return class_index ? own[0] : 1 - own[0];
}

size_t sg_part_class(const sg_part *part, const double *predictions)
{
    const double *own = predictions + part->first_output;
    if (part->n_outputs == 1)
        return own[0] > (part->head->predict ? 0.5 : 0);
    size_t best = 0;
    for (size_t k = 1; k < part->n_outputs; k++)
        best = own[k] > own[best] ? k : best;
    return best;
}

size_t sg_objective_max_batch_rows(const sg_objective *objective)
{
    const sg_head *head = objective->parts->head;
    return head->by_query || head == &sg_head_custom ? SG_CHUNK_MAX_ROWS : SG_HEAD_BATCH_ROWS;
}

size_t sg_objective_scratch_bytes(const sg_objective *objective)
{
    return objective->parts->head->by_query ? SG_QUERY_SCRATCH_BYTES : 0;
}

sg_head_batch sg_objective_batch(const sg_objective *objective, size_t p, const sg_scored_rows *rows,
                                 size_t first, void *scratch)
{
    const sg_part *part = &objective->parts[p];
    size_t most = SG_MIN(rows->n_rows - first, sg_objective_max_batch_rows(objective));
    size_t n_rows = part->head->by_query ? 1 : most;
    while (n_rows < most && rows->queries[first + n_rows] == rows->queries[first])
        n_rows++;
    return (sg_head_batch){
        .n_rows = n_rows,
        .n_outputs = part->n_outputs,
        .stride = rows->margins.stride,
        .margins = rows->margins.floats + part->first_output * rows->margins.stride + first,
        .labels = rows->labels + p * rows->margins.stride + first,
        .params = sg_part_params(objective, part),
        .scratch = scratch,
        .quantiles = part->quantiles,
    };
}

static void scale(float *values, size_t n, float factor)
{
    if (factor == 1)
        return;
    for (size_t i = 0; i < n; i++)
        values[i] *= factor;
}

sg_status sg_objective_gradients(const sg_objective *objective, size_t p, sg_cpu_level cpu,
                                 const sg_scored_rows *rows, const sg_head_batch *batch, float *g, float *h,
                                 sg_error *err)
{
    const sg_part *part = &objective->parts[p];
    if (part->head == &sg_head_custom)
        SG_TRY(sg_custom_gradients(objective, rows, 1, g, h, err));
    else
        (part->head->bounding_gradients ? part->head->bounding_gradients : part->head->gradients)[cpu](batch,
                                                                                                       g, h);
    double damping = part->head->damping ? part->head->damping(objective->params) : 1;
    scale(g, batch->n_rows * part->n_outputs, (float)part->loss_weight);
    scale(h, batch->n_rows * part->n_outputs, (float)(part->loss_weight * damping));
    return SG_OK;
}
