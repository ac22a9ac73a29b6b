/* Writes and reads the result of a node's search. */
#include "boost/splits/search_results.h"

void sg_write_search_result(const sg_summary_scope *scope, size_t node, const sg_search_result *result,
                            sg_buf *out)
{
    size_t n_planes = sg_scope_n_planes(scope);
    const sg_split *best = &result->best;
    sg_buf_uint(out, node);
    sg_buf_uint(out, result->n_rows);
    sg_buf_put(out, result->sums, n_planes * sizeof *result->sums);
    sg_buf_double(out, best->score);
    if (best->score == -INFINITY)
        return;
    sg_buf_uint(out, best->feature);
    sg_buf_uint(out, best->rank);
    sg_buf_put(out, &best->left, sizeof best->left);
    sg_buf_put(out, result->sums + n_planes, n_planes > 1 ? n_planes * sizeof *result->sums : 0);
    size_t n_codes = scope->layout->bins[best->feature].is_category ? best->n_codes : 0;
    sg_buf_uint(out, n_codes);
    for (size_t i = 0; i < n_codes; i++)
        sg_buf_uint(out, best->codes[i]);
}

void sg_merge_search_result(const sg_summary_scope *scope, sg_cursor *in, sg_search_result *results)
{
    size_t n_planes = sg_scope_n_planes(scope);
    sg_search_result *result = &results[sg_cursor_below(in, scope->n_nodes)];
    result->n_rows = sg_cursor_uint(in);
    sg_cursor_get(in, result->sums, n_planes * sizeof *result->sums);
    sg_search_result_set_total(result, scope->shape);
    sg_split found = {sg_cursor_double(in)};
    if (found.score == -INFINITY)
        return;
    found.feature = sg_cursor_below(in, scope->layout->n_features);
    uint32_t n_bins = scope->layout->bins[found.feature].n_bins;
    found.rank = sg_cursor_below(in, 2 * (uint64_t)n_bins);
    sg_cursor_get(in, &found.left, sizeof found.left);
    sg_bytes left_sums = sg_cursor_take(in, n_planes > 1 ? n_planes * sizeof *result->sums : 0);
    found.n_codes = sg_cursor_below(in, SG_MAX_CATEGORY_SET + 1);
    for (size_t i = 0; i < found.n_codes; i++)
        found.codes[i] = (uint16_t)sg_cursor_below(in, n_bins - 1);
    /* Slices of a node have no feature in common, so the order of splits decides. */
    if (in->failed || !sg_split_beats(found.score, found.feature, found.rank, &result->best))
        return;
    result->best = found;
    if (left_sums.size)
        memcpy(result->sums + n_planes, left_sums.data, left_sums.size);
}
