/* Calls a user's objective and metric, and checks what they return. */
#include "model/heads/objective.h"

SG_ROW_METRIC(loss, "loss", SG_MEAN_OF_TERMS)
{
    return NAN;
}

const sg_head sg_head_custom = {
    .name = "custom",
    .aliases = "",
    .help = "Raw margins, by the gradients of a callback. For training through the library only.",
    .link = sg_link_to_zero,
    .is_unbounded = true,
    .metrics = {&loss},
};

/* Copies a run to the rows from `at` on. */
static void expose_run(const sg_objective *objective, const sg_scored_rows *run, const sg_custom_rows *rows,
                       size_t at)
{
    size_t n = rows->n_rows;
    double *margins = (double *)rows->margins + at, *labels = (double *)rows->labels + at;
    for (size_t p = 0; p < objective->n_parts; p++) {
        const sg_part *part = &objective->parts[p];
        for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
            for (size_t i = 0; i < run->n_rows; i++)
                margins[k * n + i] = sg_margin(run->margins, part, k, i);
        for (size_t i = 0, from = p * run->margins.stride; i < run->n_rows; i++, from++)
            labels[p * n + i] = run->exact_labels ? run->exact_labels[from] : run->labels[from];
    }
    for (size_t i = 0; rows->weights && i < run->n_rows; i++)
        ((double *)rows->weights)[at + i] = run->weights ? run->weights[i] : 1;
    if (rows->queries)
        memcpy((uint64_t *)rows->queries + at, run->queries, run->n_rows * sizeof *run->queries);
}

/* The rows in the labels' own units. They are incomplete if the pool fails. */
static sg_custom_rows expose(const sg_objective *objective, const sg_scored_rows *runs, size_t n_runs,
                             sg_pool *pool)
{
    sg_custom_rows rows = {0, objective->n_outputs, objective->n_parts, runs->set, runs->first_row};
    bool has_weights = false;
    for (size_t r = 0; r < n_runs; r++) {
        rows.n_rows += runs[r].n_rows;
        has_weights |= runs[r].weights != NULL;
    }
    SG_POOL_NEW(pool, rows.margins, rows.n_outputs * rows.n_rows);
    SG_POOL_NEW(pool, rows.labels, rows.n_labels * rows.n_rows);
    if (has_weights)
        SG_POOL_NEW(pool, rows.weights, rows.n_rows);
    if (runs->queries)
        SG_POOL_NEW(pool, rows.queries, rows.n_rows);
    for (size_t r = 0, at = 0; r < n_runs && !pool->failed; at += runs[r++].n_rows)
        expose_run(objective, &runs[r], &rows, at);
    return rows;
}

static void add_predictions(const sg_objective *objective, const sg_scored_rows *runs, size_t n_runs,
                            sg_custom_rows *rows, sg_pool *pool)
{
    double *all = sg_pool_alloc(pool, rows->n_outputs * rows->n_rows, sizeof *all),
           *own = sg_pool_alloc(pool, rows->n_outputs, sizeof *own);
    rows->predictions = all;
    for (size_t r = 0; r < n_runs && !pool->failed; r++) {
        for (size_t i = 0; i < runs[r].n_rows; i++, all++) {
            sg_objective_predict(objective, runs[r].margins, i, 1, own);
            for (size_t k = 0; k < rows->n_outputs; k++)
                all[k * rows->n_rows] = own[k];
        }
    }
}

sg_status sg_custom_gradients(const sg_objective *objective, const sg_scored_rows *runs, size_t n_runs,
                              float *g, float *h, sg_error *err)
{
    if (!objective->hooks || !objective->hooks->head.gradients)
        return sg_fail(err, SG_EUSAGE, "the head custom needs its callback: see sg_training_set_head");
    SG_SCOPED(sg_pool) pool = {0};
    sg_custom_rows rows = expose(objective, runs, n_runs, &pool);
    SG_TRY(sg_memory_status(!pool.failed, err));
    int result = objective->hooks->head.gradients(objective->hooks->head.context, &rows, g, h);
    if (result)
        return sg_fail(err, SG_EINVAL, "the custom head returned %d", result);
    for (size_t i = 0; i < rows.n_rows * rows.n_outputs; i++)
        if (!isfinite(g[i]) || !isfinite(h[i]) || h[i] < 0)
            return sg_fail(err, SG_ERANGE,
                           "the custom head gave row %llu the gradient %g and the hessian %g; both must be "
                           "finite, and the hessian 0 or more",
                           (unsigned long long)(rows.first_row + i % rows.n_rows), g[i], h[i]);
    return SG_OK;
}

sg_status sg_custom_add_terms(const sg_objective *objective, const sg_scored_rows *runs, size_t n_runs,
                              sg_exact *sums, sg_error *err)
{
    const sg_custom_metric *metric = &objective->hooks->metric;
    bool is_whole = objective->hooks->metric_takes_all_rows;
    SG_SCOPED(sg_pool) pool = {0};
    sg_custom_rows rows = expose(objective, runs, n_runs, &pool);
    if (is_whole)
        add_predictions(objective, runs, n_runs, &rows, &pool);
    size_t n_values = is_whole ? 1 : rows.n_rows;
    double *terms = sg_pool_alloc(&pool, metric->n_terms * n_values, sizeof *terms);
    SG_TRY(sg_memory_status(!pool.failed, err));
    int result = metric->terms(metric->context, &rows, terms);
    if (result)
        return sg_fail(err, SG_EINVAL, "the custom metric %s returned %d", metric->name, result);
    for (size_t t = 0; t < metric->n_terms; t++)
        sg_exact_add_terms(&sums[t], terms + t * n_values, is_whole ? NULL : runs->weights, n_values);
    return SG_OK;
}
