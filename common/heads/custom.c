#include "common/heads/custom.h"

#include <stdlib.h>

SG_INLINE double unknown_loss(double margin, double label, const sg_params *params)
{
    (void)margin, (void)label, (void)params;
    return NAN;
}
SG_ROW_TERMS(unknown_losses, unknown_loss);
static const sg_head_metric loss = {"loss", SG_MEAN_OF_TERMS, unknown_losses};

const sg_head sg_head_custom = {
    .name = "custom",
    .aliases = "",
    .help = "Raw margins, by the gradients of a callback. For training through the library only.",
    .link = sg_link_to_zero,
    .metrics = {&loss},
};

/* The rows in the labels' own units. They start at the result, which has room for n_spare more values a row
 * after the labels, and which the caller frees. */
static double *expose(const sg_objective *objective, const sg_scored_rows *rows, size_t n_spare,
                      sg_custom_rows *out)
{
    size_t n = rows->n_rows;
    double *margins = calloc((objective->n_outputs + objective->n_parts + n_spare) * n + 1, sizeof *margins);
    if (!margins)
        return NULL;
    double *labels = margins + objective->n_outputs * n;
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
            for (size_t i = 0; i < n; i++)
                margins[k * n + i] = rows->margins[k * rows->stride + i] + part->label_offset;
        for (size_t i = 0; i < n; i++)
            labels[p * n + i] = rows->labels[p * rows->stride + i] + part->label_offset;
    }
    *out = (sg_custom_rows){n,         objective->n_outputs, objective->n_parts,
                            rows->set, rows->first_row,      margins,
                            labels,    rows->queries};
    return margins;
}

sg_status sg_custom_gradients(const sg_objective *objective, const sg_scored_rows *rows, float *g, float *h,
                              sg_error *err)
{
    if (!objective->hooks || !objective->hooks->head.gradients)
        return sg_fail(err, SG_EUSAGE, "the head custom needs its callback: see sg_training_set_head");
    const sg_custom_head *head = &objective->hooks->head;
    sg_custom_rows exposed;
    double *memory = expose(objective, rows, 0, &exposed);
    if (!memory)
        return sg_fail_memory(err);
    int result = head->gradients(head->context, &exposed, g, h);
    free(memory);
    if (result)
        return sg_fail(err, SG_EINVAL, "the custom head returned %d", result);
    for (size_t i = 0; i < rows->n_rows * objective->n_outputs; i++)
        if (!isfinite(g[i]) || !isfinite(h[i]) || h[i] < 0)
            return sg_fail(err, SG_ERANGE,
                           "the custom head gave row %llu the gradient %g and the hessian %g; both must be "
                           "finite, and the hessian 0 or more",
                           (unsigned long long)(rows->first_row + i % rows->n_rows), g[i], h[i]);
    return SG_OK;
}

sg_status sg_custom_add_terms(const sg_objective *objective, const sg_scored_rows *rows, sg_exact *sums,
                              sg_error *err)
{
    const sg_custom_metric *metric = &objective->hooks->metric;
    sg_custom_rows exposed;
    double *memory = expose(objective, rows, metric->n_terms, &exposed);
    if (!memory)
        return sg_fail_memory(err);
    double *terms = memory + (objective->n_outputs + objective->n_parts) * rows->n_rows;
    int result = metric->terms(metric->context, &exposed, terms);
    for (size_t t = 0; t < metric->n_terms; t++)
        sg_exact_add_terms(&sums[t], terms + t * rows->n_rows, rows->weights, rows->n_rows);
    free(memory);
    return result ? sg_fail(err, SG_EINVAL, "the custom metric %s returned %d", metric->name, result) : SG_OK;
}
