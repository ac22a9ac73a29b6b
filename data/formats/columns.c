/* A table in memory whose columns are arrays of their own, of numbers or of strings. */
#include "data/formats/format.h"
#include "data/rows/rows.h"

static void put_column(sg_rows *rows, ptrdiff_t column, size_t first, size_t count)
{
    sg_strided_matrix from = rows->source->arrays.own_columns[column];
    from.data += (ptrdiff_t)first * from.row_stride;
    if (from.dtype != SG_STRING && from.dtype != SG_BOOL) {
        sg_rows_put_strided(rows, 0, column, from, count);
        return;
    }
    for (size_t i = 0; i < count; i++, from.data += from.row_stride) {
        sg_value value = {SG_VALUE_TEXT, .text = from.dtype == SG_STRING
                                                     ? *(const sg_string *)from.data
                                                     : sg_string_of(*from.data ? "true" : "false")};
        if (!value.text.size)
            value.kind = SG_VALUE_MISSING;
        sg_rows_put_value(rows, i, column, &value);
    }
}

static void load(sg_rows *rows, size_t begin, size_t end)
{
    enum { TILE_ROWS = 1024 };
    for (size_t count; (count = sg_rows_reserve(rows, SG_MIN(end - begin, (size_t)TILE_ROWS)));
         begin += count) {
        for (ptrdiff_t column = 0; column < (ptrdiff_t)rows->binding->n_rules; column++)
            if (sg_rows_wants(rows, column))
                put_column(rows, column, begin, count);
        sg_rows_commit(rows, count);
    }
}

const sg_format sg_format_columns = {"columns", "row", .load = load, .size = sg_format_size_of_cells};
