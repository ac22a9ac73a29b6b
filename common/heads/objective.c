#include "common/heads/objective.h"

sg_status sg_objective_label_use(const sg_params *params, sg_label_use *use, sg_error *err)
{
    const sg_head *head;
    *use = SG_LABEL_AUTO;
    if (!params->head)
        return SG_OK;
    SG_TRY(sg_head_find(params->head, &head, err));
    *use = head->target == SG_TARGET_NUMBER ? SG_LABEL_NUMBER : SG_LABEL_CLASS;
    return SG_OK;
}

static sg_status choose_head(const sg_params *params, const sg_schema *schema, const sg_head **head,
                             sg_error *err)
{
    size_t n_classes = schema->n_classes;
    *head = n_classes > 2 ? &sg_head_multiclass : n_classes ? &sg_head_binary : &sg_head_regression;
    if (params->head)
        SG_TRY(sg_head_find(params->head, head, err));
    if ((*head)->target == SG_TARGET_TWO_CLASSES && n_classes != 2)
        return sg_fail(err, SG_EINVAL,
                       "the head %s needs two classes, but the label '%s' has %zu; try --head multiclass",
                       (*head)->name, schema->label, n_classes);
    if (((*head)->target == SG_TARGET_NUMBER) != (n_classes == 0))
        return sg_fail(err, SG_EINVAL, "the head %s does not suit the label '%s'", (*head)->name,
                       schema->label);
    if (n_classes > SG_MAX_OUTPUTS)
        return sg_fail(err, SG_ELIMIT, "the label '%s' has %zu classes; the limit is %d", schema->label,
                       n_classes, SG_MAX_OUTPUTS);
    return SG_OK;
}

sg_status sg_objective_init(sg_objective *objective, const sg_params *params, const sg_schema *schema,
                            sg_error *err)
{
    sg_part part = {.label = schema->label};
    SG_TRY(choose_head(params, schema, &part.head, err));
    part.n_outputs = part.head->target == SG_TARGET_CLASSES ? schema->n_classes : 1;
    *objective = (sg_objective){.n_parts = 1, .n_outputs = part.n_outputs, .params = params};
    objective->parts = sg_pool_copy(&objective->pool, &part, 1, sizeof part);
    SG_POOL_NEW(&objective->pool, objective->base_scores, objective->n_outputs);
    return objective->pool.failed ? sg_fail_memory(err) : SG_OK;
}

void sg_objective_release(sg_objective *objective)
{
    sg_pool_release(&objective->pool);
    *objective = (sg_objective){0};
}

void sg_objective_set_base(sg_objective *objective, size_t output, double mean)
{
    sg_part *part = objective->parts;
    while (output >= part->first_output + part->n_outputs)
        part++;
    if (part->head->link)
        objective->base_scores[output] = (float)part->head->link(mean);
    else
        part->label_offset = mean;
}

void sg_exact_add_weights(sg_exact *sum, const float *weights, size_t n)
{
    if (!weights)
        sg_exact_add(sum, (double)n);
    for (size_t i = 0; weights && i < n; i++)
        sg_exact_add(sum, weights[i]);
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

sg_head_batch sg_objective_batch(const sg_objective *objective, size_t p, const sg_scored_rows *rows,
                                 size_t first)
{
    const sg_part *part = &objective->parts[p];
    return (sg_head_batch){
        .n_rows = SG_MIN(rows->n_rows - first, SG_HEAD_BATCH_ROWS),
        .n_outputs = part->n_outputs,
        .stride = rows->stride,
        .margins = rows->margins + part->first_output * rows->stride + first,
        .labels = rows->labels + p * rows->stride + first,
        .params = objective->params,
    };
}
