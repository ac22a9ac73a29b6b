/* Finds where queries start, by parsing only the query column. */
#include "data/rows/column_roles.h"

#include "data/io/format_interface.h"
#include "data/rows/rows.h"

sg_status sg_bind_queries(sg_binding *binding, const sg_source *source, const sg_schema *schema,
                          const sg_binding **by_query, sg_error *err)
{
    *by_query = NULL;
    SG_TRY(sg_bind(binding, source, schema, true, NULL, err));
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)binding->n_rules; i++)
        if (i != binding->query)
            binding->rules[i] = (sg_column_rule){0};
    binding->label = binding->weight = binding->offset = SG_NO_COLUMN;
    binding->n_labels = binding->n_stored = 0;
    binding->rule_of_feature = NULL;
    *by_query = binding->query == SG_NO_COLUMN ? NULL : binding;
    return SG_OK;
}

/* The number of rows, or with `before_last` of those before the last query. SIZE_MAX if they cannot be read.
 */
static size_t count_rows(const sg_binding *binding, sg_string records, uint64_t first_row, bool before_last)
{
    sg_rows rows = {0};
    sg_rows_init(&rows, binding, &(sg_range){0});
    binding->source->format->parse(&rows, records, 0, first_row);
    size_t count = rows.status == SG_OK ? rows.n_rows : SIZE_MAX;
    if (before_last && count && rows.status == SG_OK) {
        const uint64_t *first = rows.open->queries, *last = first + rows.open->chunk.n_rows - 1,
                       *start = last;
        while (start > first && start[-1] == *last)
            start--;
        count = rows.open->first_row + (size_t)(start - first);
    }
    sg_rows_release(&rows);
    return count;
}

size_t sg_last_query_start(const sg_binding *by_query, sg_string records, uint64_t first_row)
{
    const sg_source *source = by_query->source;
    size_t n_left = count_rows(by_query, records, first_row, true), start = 0;
    if (n_left == SIZE_MAX)
        return records.size;
    /* Steps over n_left rows, in strides that halve when they overshoot and double when they hold no record.
     */
    for (size_t stride = records.size / 2 + 1, least = 1; n_left;) {
        sg_string ahead = {records.data + start, SG_MIN(stride, records.size - start)};
        bool to_the_end = start + ahead.size == records.size;
        ahead.size = to_the_end ? ahead.size : source->format->frame(source, ahead);
        size_t count = count_rows(by_query, ahead, first_row, false);
        if (!ahead.size) {
            least = stride + 1;
            stride += stride / 4 + 1;
        } else if (count <= n_left) {
            start += ahead.size, n_left -= count, least = 1;
        } else if (stride > least) {
            stride = (least + SG_MIN(stride, ahead.size + 1)) / 2;
        } else {
            return records.size;
        }
    }
    return start;
}

size_t sg_next_query_start(const sg_binding *by_query, size_t row)
{
    const sg_source *source = by_query->source;
    size_t n_rows = source->arrays.n_rows, limit = SG_MIN(n_rows, row + SG_CHUNK_MAX_ROWS);
    for (size_t window = 64; row && row < limit; window = SG_MIN(window * 2, (size_t)SG_CHUNK_MAX_ROWS / 2)) {
        size_t end = SG_MIN(row + window, limit), n_same = 1;
        sg_rows rows = {0};
        sg_rows_init(&rows, by_query, &(sg_range){.max_rows = end - row + 1});
        source->format->load(&rows, row - 1, end);
        while (rows.status == SG_OK && n_same < rows.n_rows &&
               rows.open->queries[n_same] == rows.open->queries[0])
            n_same++;
        sg_rows_release(&rows);
        row += n_same - 1;
        if (row < end)
            break;
    }
    return row;
}
