#include "common/data/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/data/format.h"

enum { PIECE_BYTES = 8 << 20, FIRST_PIECE_ROWS = 1024 };

void sg_rows_fail(sg_rows *rows, size_t row, ptrdiff_t column, sg_status status, const char *format, ...)
{
    if (rows->status != SG_OK)
        return;
    char what[sizeof rows->error.message];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    const sg_source *source = rows->source;
    bool named = column >= 0 && !source->format->sparse;
    rows->status = sg_fail(&rows->error, status, "%s %" PRIu64 "%s%s: %s", sg_source_place(source).text,
                           rows->line + row, named ? ", " : "",
                           named ? sg_source_column(source, column).text : "", what);
}

void sg_rows_fail_memory(sg_rows *rows)
{
    if (rows->status == SG_OK)
        rows->status = sg_fail_memory(&rows->error);
}

void sg_rows_init(sg_rows *rows, const sg_binding *binding, const sg_range *range)
{
    rows->source = binding->source;
    rows->binding = binding;
    rows->notation = sg_source_notation(binding->source);
    rows->first_row = range->first_row;
    rows->max_rows = range->max_rows;
    rows->line = range->first_line;
    sg_column *columns = calloc(binding->n_rules + SG_N_SIDES, sizeof *columns);
    if (columns)
        rows->columns = columns + SG_N_SIDES;
    else
        sg_rows_fail_memory(rows);
}

void sg_rows_drop_chunk(sg_rows *rows, size_t index)
{
    sg_piece *piece = &rows->pieces[index];
    sg_pool_release(&piece->pool);
    sg_tensor_release(&piece->carried);
    *piece = (sg_piece){.chunk.n_rows = piece->chunk.n_rows, .first_row = piece->first_row};
}

void sg_rows_forget_words(sg_rows *rows)
{
    if (!rows->columns)
        return;
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)rows->binding->n_rules; i++) {
        if (rows->columns[i].words.capacity || rows->columns[i].words.text.data)
            sg_dictionary_release(&rows->columns[i].words);
        free(rows->columns[i].word_of_code);
    }
    free(rows->columns - SG_N_SIDES);
    rows->columns = NULL;
}

void sg_rows_release(sg_rows *rows)
{
    for (size_t i = 0; i < rows->n_pieces; i++)
        sg_rows_drop_chunk(rows, i);
    sg_rows_forget_words(rows);
    free(rows->pieces);
    free(rows->jumps);
    sg_buf_release(&rows->entry_features);
    sg_buf_release(&rows->entry_values);
    sg_buf_release(&rows->scratch);
    sg_binding_release(&rows->own_binding);
}

/* Where the number of rows is known, pieces are equal and no page is wasted. */
static size_t next_capacity(const sg_rows *rows)
{
    size_t row_bytes = rows->binding->n_stored * sizeof(float) + 1;
    size_t most = SG_MIN(SG_CEIL_DIV((size_t)PIECE_BYTES, row_bytes), (size_t)SG_CHUNK_MAX_ROWS);
    if (rows->max_rows <= rows->n_rows)
        return SG_MIN(most, SG_MAX(rows->n_rows, (uint64_t)FIRST_PIECE_ROWS));
    uint64_t left = rows->max_rows - rows->n_rows, n_pieces = SG_CEIL_DIV(left, most);
    return SG_CEIL_DIV(left, n_pieces);
}

static void open_piece(sg_rows *rows)
{
    const sg_binding *binding = rows->binding;
    if (!SG_GROW(rows->pieces, rows->pieces_capacity, rows->n_pieces + 1)) {
        sg_rows_fail_memory(rows);
        return;
    }
    size_t capacity = next_capacity(rows);
    sg_piece *piece = rows->open = &rows->pieces[rows->n_pieces++];
    *piece = (sg_piece){.first_row = rows->n_rows, .capacity = capacity};
    if (rows->source->format->sparse)
        piece->chunk.row_starts = SG_POOL_NEW(&piece->pool, piece->row_starts, capacity + 1);
    else
        SG_POOL_NEW(&piece->pool, piece->values, capacity * binding->n_stored);
    if (binding->label != SG_NO_COLUMN)
        piece->chunk.labels = SG_POOL_NEW(&piece->pool, piece->labels, capacity);
    if (binding->weight != SG_NO_COLUMN)
        piece->chunk.weights = SG_POOL_NEW(&piece->pool, piece->weights, capacity);
    if (binding->query != SG_NO_COLUMN)
        piece->chunk.queries = SG_POOL_NEW(&piece->pool, piece->queries, capacity);
    sg_shape carried = {1, {(int64_t)(capacity * binding->n_carried)}};
    if (piece->pool.failed ||
        (binding->n_carried && sg_tensor_new(SG_STRING, &carried, &piece->carried, NULL) != SG_OK))
        sg_rows_fail_memory(rows);
}

static void close_piece(sg_rows *rows)
{
    sg_piece *piece = rows->open;
    rows->open = NULL;
    if (!piece->row_starts || piece->chunk.entry_features)
        return;
    piece->chunk.entry_features = piece->entry_features =
        sg_pool_copy(&piece->pool, rows->entry_features.data, rows->entry_features.size, 1);
    piece->chunk.entry_values =
        sg_pool_copy(&piece->pool, rows->entry_values.data, rows->entry_values.size, 1);
    rows->entry_features.size = rows->entry_values.size = 0;
    if (piece->pool.failed)
        sg_rows_fail_memory(rows);
}

size_t sg_rows_reserve(sg_rows *rows, size_t n_wanted)
{
    if (!rows->open && rows->status == SG_OK && n_wanted)
        open_piece(rows);
    return rows->status == SG_OK && n_wanted
               ? SG_MIN(n_wanted, rows->open->capacity - rows->open->chunk.n_rows)
               : 0;
}

static void check_labels(sg_rows *rows, size_t n_rows)
{
    const sg_piece *piece = rows->open;
    for (size_t i = 0; piece->labels && i < n_rows; i++) {
        double label = piece->labels[piece->chunk.n_rows + i];
        if (!isfinite(label) && (isinf(label) || !sg_unbox((float)label)))
            sg_rows_fail(rows, i, rows->binding->label, SG_EMISSING,
                         "the label is %s; mend or remove the row",
                         isinf(label) ? "infinite" : "missing or NaN");
    }
}

void sg_rows_commit(sg_rows *rows, size_t n_rows)
{
    check_labels(rows, n_rows);
    if (rows->status != SG_OK)
        return;
    const sg_line_jump *last = rows->n_jumps ? &rows->jumps[rows->n_jumps - 1] : NULL;
    if (rows->shard && (!last || last->line + (rows->n_rows - last->row) != rows->line)) {
        if (SG_GROW(rows->jumps, rows->jumps_capacity, rows->n_jumps + 1))
            rows->jumps[rows->n_jumps++] = (sg_line_jump){rows->n_rows, rows->line};
        else
            sg_rows_fail_memory(rows);
    }
    rows->n_rows += n_rows;
    rows->line += n_rows;
    rows->open->chunk.n_rows += n_rows;
    if (rows->open->chunk.n_rows == rows->open->capacity)
        close_piece(rows);
}

static void make_views(sg_rows *rows, sg_piece *piece)
{
    const sg_binding *binding = rows->binding;
    const sg_matrix *matrix = &rows->source->arrays.dense;
    sg_column_view *views = sg_pool_alloc(&piece->pool, binding->n_features, sizeof *views);
    float *missing =
        binding->n_lacking ? sg_pool_alloc(&piece->pool, piece->chunk.n_rows, sizeof *missing) : NULL;
    if (piece->pool.failed) {
        sg_rows_fail_memory(rows);
        return;
    }
    for (size_t i = 0; missing && i < piece->chunk.n_rows; i++)
        missing[i] = NAN;
    for (size_t i = 0; missing && i < binding->n_features; i++)
        views[i] = (sg_column_view){missing, 1};
    ptrdiff_t first_row = (ptrdiff_t)(rows->first_row + piece->first_row);
    for (ptrdiff_t column = 0; column < (ptrdiff_t)binding->n_rules; column++) {
        const sg_rule *rule = &binding->rules[column];
        if (rule->role != SG_ROLE_FEATURE)
            continue;
        if (rule->stored != SG_VIEWED) {
            views[rule->feature] = (sg_column_view){piece->values + rule->stored, binding->n_stored};
        } else {
            const void *start =
                matrix->data + first_row * matrix->row_stride + column * matrix->column_stride;
            views[rule->feature] = (sg_column_view){start, (size_t)matrix->row_stride / sizeof(float)};
        }
    }
    piece->chunk.columns = views;
}

void sg_rows_make_views(sg_rows *rows)
{
    for (size_t i = 0; i < rows->n_pieces && rows->status == SG_OK && !rows->source->format->sparse; i++)
        make_views(rows, &rows->pieces[i]);
}

sg_status sg_rows_finish(sg_rows *rows, sg_error *err)
{
    if (rows->open && rows->status == SG_OK)
        close_piece(rows);
    if (rows->n_pieces && !rows->pieces[rows->n_pieces - 1].chunk.n_rows)
        sg_rows_drop_chunk(rows, --rows->n_pieces);
    if (rows->scratch.failed || rows->entry_features.failed || rows->entry_values.failed)
        sg_rows_fail_memory(rows);
    sg_buf_release(&rows->entry_features);
    sg_buf_release(&rows->entry_values);
    sg_rows_make_views(rows);
    if (rows->status != SG_OK && err)
        *err = rows->error;
    return rows->status;
}

size_t sg_rows_n_chunks(const sg_rows *rows)
{
    return rows->n_pieces;
}

const sg_chunk *sg_rows_chunk(const sg_rows *rows, size_t index)
{
    return &rows->pieces[index].chunk;
}

void sg_rows_locate(const sg_rows *rows, size_t chunk, size_t row, char *out, size_t size)
{
    row += rows->pieces[chunk].first_row;
    const sg_line_jump *jump = &rows->jumps[rows->n_jumps - 1];
    while (jump->row > row)
        jump--;
    snprintf(out, size, "%s %" PRIu64, sg_source_place(rows->source).text, jump->line + (row - jump->row));
}
