#include "common/heads/objective.h"

#include "common/heads/custom.h"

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

void sg_objective_copy_start(sg_objective *objective, const sg_objective *from)
{
    memcpy(objective->base_scores, from->base_scores, from->n_outputs * sizeof *from->base_scores);
    for (size_t p = 0; p < from->n_parts; p++)
        objective->parts[p].label_offset = from->parts[p].label_offset;
}

void sg_objective_write_start(const sg_objective *objective, sg_buf *out)
{
    for (size_t p = 0; p < objective->n_parts; p++)
        sg_buf_double(out, objective->parts[p].label_offset);
    sg_buf_put(out, objective->base_scores, objective->n_outputs * sizeof *objective->base_scores);
}

void sg_objective_read_start(sg_objective *objective, sg_cursor *in)
{
    for (size_t p = 0; p < objective->n_parts; p++)
        objective->parts[p].label_offset = sg_cursor_double(in);
    sg_cursor_get(in, objective->base_scores, objective->n_outputs * sizeof *objective->base_scores);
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
    for (size_t p = 0; p < objective->n_parts; p++)
        for (size_t i = 0; i < chunk->n_rows; i++)
            out[p * stride + i] =
                (float)(chunk->labels[p * chunk->n_rows + i] - objective->parts[p].label_offset);
}

void sg_objective_predict(const sg_objective *objective, const float *margins, size_t stride, double *out)
{
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
            out[k] = margins[k * stride] + part->label_offset;
        if (part->head->predict)
            part->head->predict(out + part->first_output, part->n_outputs);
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
        .stride = rows->stride,
        .margins = rows->margins + part->first_output * rows->stride + first,
        .labels = rows->labels + p * rows->stride + first,
        .params = objective->params,
        .scratch = scratch,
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
        SG_TRY(sg_custom_gradients(objective, rows, g, h, err));
    else
        part->head->gradients[cpu](batch, g, h);
    double damping = part->head->damping ? part->head->damping(objective->params) : 1;
    scale(g, batch->n_rows * part->n_outputs, (float)part->loss_weight);
    scale(h, batch->n_rows * part->n_outputs, (float)(part->loss_weight * damping));
    return SG_OK;
}
