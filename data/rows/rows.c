/* Allocates the chunks that parsers fill, and reports a bad cell's place. */
#include "data/rows/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/io/format_interface.h"

enum { PIECE_BYTES = 8 << 20, FIRST_PIECE_ROWS = 1024 };

/* "a.csv, line 7" */
static sg_phrase place_of(const sg_rows *rows, uint64_t line)
{
    uint64_t file = rows->n_bundled ? SG_MIN(line >> SG_BUNDLE_LINE_BITS, rows->n_bundled - 1) : 0;
    sg_phrase place = sg_source_place(file ? rows->bundled[file] : rows->source);
    size_t size = strlen(place.text);
    snprintf(place.text + size, sizeof place.text - size, " %" PRIu64, line - (file << SG_BUNDLE_LINE_BITS));
    return place;
}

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
    rows->status = sg_fail(&rows->error, status, "%s%s%s: %s", place_of(rows, rows->line + row).text,
                           named ? ", " : "", named ? sg_source_column(source, column).text : "", what);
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
    rows->notation = binding->notation;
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
    free(rows->far_entries);
    rows->far_entries = NULL;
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
    sg_buf_release(&rows->unseen);
    sg_buf_release(&rows->scratch);
    sg_binding_release(&rows->own_binding);
}

/* Where the number of rows is known, pieces are equal and no page is wasted. */
static size_t next_capacity(const sg_rows *rows)
{
    size_t row_bytes = rows->binding->n_stored * sizeof(float) + 1;
    size_t most = SG_MIN(SG_CEIL_DIV((size_t)PIECE_BYTES, row_bytes), (size_t)SG_CHUNK_MAX_ROWS);
    if (rows->options.max_chunk_rows)
        most = SG_MIN(most, rows->options.max_chunk_rows);
    if (rows->max_rows <= rows->n_rows)
        return SG_MIN(most, SG_MAX(rows->n_rows, (uint64_t)FIRST_PIECE_ROWS));
    uint64_t left = rows->max_rows - rows->n_rows, n_pieces = SG_CEIL_DIV(left, most);
    return SG_CEIL_DIV(left, n_pieces);
}

#define NEW_ARRAY(pointer, count)                                                                            \
    SG_SCRATCH_NEW(rows->options.scratch, SG_ARRAY_BRIEF, &piece->pool, pointer, count)

static void open_piece(sg_rows *rows, size_t capacity)
{
    const sg_binding *binding = rows->binding;
    if (!SG_GROW(rows->pieces, rows->pieces_capacity, rows->n_pieces + 1)) {
        sg_rows_fail_memory(rows);
        return;
    }
    sg_scratch_trim(rows->options.scratch);
    sg_piece *piece = rows->open = &rows->pieces[rows->n_pieces++];
    *piece = (sg_piece){.first_row = rows->n_rows, .capacity = capacity};
    if (rows->source->format->sparse)
        piece->chunk.row_starts = NEW_ARRAY(piece->row_starts, capacity + 1);
    else if (rows->lent_values && rows->n_pieces == 1)
        piece->values = rows->lent_values;
    else
        NEW_ARRAY(piece->values, capacity * binding->n_stored);
    if (binding->label != SG_NO_COLUMN)
        piece->chunk.labels = NEW_ARRAY(piece->labels, capacity * binding->n_labels);
    if (binding->weight != SG_NO_COLUMN)
        piece->chunk.weights = NEW_ARRAY(piece->weights, capacity);
    if (binding->query != SG_NO_COLUMN)
        piece->chunk.queries = NEW_ARRAY(piece->queries, capacity);
    if (binding->offset != SG_NO_COLUMN)
        piece->chunk.offsets = NEW_ARRAY(piece->offsets, capacity);
    sg_shape carried = {1, {(int64_t)(capacity * binding->n_carried)}};
    if (piece->pool.failed ||
        (binding->n_carried && sg_tensor_new(SG_STRING, &carried, &piece->carried, NULL) != SG_OK))
        sg_rows_fail_memory(rows);
}

static void *take_entries(sg_scratch *scratch, sg_buf *entries, sg_piece *piece)
{
    size_t size = piece->row_starts[piece->chunk.n_rows] * sizeof(uint32_t);
    void *copy = sg_scratch_copy(scratch, SG_ARRAY_BRIEF, &piece->pool, entries->data, size, 1);
    entries->size -= size;
    if (entries->size)
        memmove(entries->data, entries->data + size, entries->size);
    return copy;
}

static void close_piece(sg_rows *rows, sg_piece *piece)
{
    size_t n_rows = piece->chunk.n_rows;
    for (size_t i = 1; i < rows->binding->n_labels; i++)
        memmove(piece->labels + i * n_rows, piece->labels + i * piece->capacity,
                n_rows * sizeof *piece->labels);
    if (!piece->row_starts || piece->chunk.entry_features)
        return;
    piece->chunk.entry_features = piece->entry_features =
        take_entries(rows->options.scratch, &rows->entry_features, piece);
    piece->chunk.entry_values = take_entries(rows->options.scratch, &rows->entry_values, piece);
    if (piece->pool.failed)
        sg_rows_fail_memory(rows);
}

static void copy_rows(const sg_binding *binding, const sg_piece *from, size_t first, size_t count,
                      sg_piece *to)
{
    if (to->values)
        memcpy(to->values, from->values + first * binding->n_stored,
               count * binding->n_stored * sizeof *to->values);
    for (size_t i = 0; i < binding->n_labels; i++)
        memcpy(to->labels + i * to->capacity, from->labels + i * from->capacity + first,
               count * sizeof *to->labels);
    if (to->weights)
        memcpy(to->weights, from->weights + first, count * sizeof *to->weights);
    if (to->offsets)
        memcpy(to->offsets, from->offsets + first, count * sizeof *to->offsets);
    if (to->queries)
        memcpy(to->queries, from->queries + first, count * sizeof *to->queries);
    for (size_t i = 0; to->row_starts && i <= count; i++)
        to->row_starts[i] = from->row_starts[first + i] - from->row_starts[first];
    to->chunk.n_rows = count;
    to->first_row -= count;
}

/* Closes the full piece and opens the next. The last query moves along, since more of it may follow. */
static void turn_piece(sg_rows *rows)
{
    const sg_piece *full = rows->open;
    size_t n_rows = full->chunk.n_rows, n_kept = n_rows;
    while (full->queries && n_kept && full->queries[n_kept - 1] == full->queries[n_rows - 1])
        n_kept--;
    size_t n_moved = n_rows - n_kept;
    if (n_moved == SG_CHUNK_MAX_ROWS)
        sg_rows_fail(rows, 0, SG_NO_COLUMN, SG_ELIMIT, "a query has more than the limit of %d rows",
                     SG_CHUNK_MAX_ROWS - 1);
    else
        open_piece(rows, SG_MIN(SG_MAX(next_capacity(rows), n_moved) + n_moved, (size_t)SG_CHUNK_MAX_ROWS));
    if (rows->status != SG_OK)
        return;
    sg_piece *old = rows->open - 1;
    if (n_moved)
        copy_rows(rows->binding, old, n_kept, n_moved, rows->open);
    old->chunk.n_rows = n_kept;
    close_piece(rows, old);
    if (!n_kept) {
        sg_rows_drop_chunk(rows, --rows->n_pieces - 1);
        *old = *rows->open--;
    }
}

size_t sg_rows_reserve(sg_rows *rows, size_t n_wanted)
{
    if (rows->status != SG_OK || !n_wanted)
        return 0;
    if (!rows->open)
        open_piece(rows, next_capacity(rows));
    else if (rows->open->chunk.n_rows == rows->open->capacity)
        turn_piece(rows);
    return rows->status == SG_OK ? SG_MIN(n_wanted, rows->open->capacity - rows->open->chunk.n_rows) : 0;
}

void sg_rows_commit(sg_rows *rows, size_t n_rows)
{

    if (rows->status != SG_OK)
        return;
    const sg_line_jump *last = rows->n_jumps ? &rows->jumps[rows->n_jumps - 1] : NULL;
    bool keeps_lines = rows->shard || rows->open->queries || rows->binding->verbatim;
    if (keeps_lines && (!last || last->line + (rows->n_rows - last->row) != rows->line)) {
        if (SG_GROW(rows->jumps, rows->jumps_capacity, rows->n_jumps + 1))
            rows->jumps[rows->n_jumps++] = (sg_line_jump){rows->n_rows, rows->line};
        else
            sg_rows_fail_memory(rows);
    }
    rows->n_rows += n_rows;
    rows->line += n_rows;
    rows->open->chunk.n_rows += n_rows;
}

static void make_views(sg_rows *rows, sg_piece *piece)
{
    const sg_binding *binding = rows->binding;
    const sg_strided_matrix *matrix = &rows->source->arrays.dense;
    sg_column_view *views = sg_pool_alloc(&piece->pool, binding->n_features, sizeof *views);
    float *missing = binding->n_lacking || binding->n_unread
                         ? sg_scratch_alloc(rows->options.scratch, SG_ARRAY_BRIEF, &piece->pool,
                                            piece->chunk.n_rows, sizeof *missing)
                         : NULL;
    if (piece->pool.failed) {
        sg_rows_fail_memory(rows);
        return;
    }
    sg_scratch_trim(rows->options.scratch);
    for (size_t i = 0; missing && i < piece->chunk.n_rows; i++)
        missing[i] = NAN;
    for (size_t i = 0; missing && i < binding->n_features; i++)
        views[i] = (sg_column_view){missing, 1};
    ptrdiff_t first_row = (ptrdiff_t)(rows->first_row + piece->first_row);
    for (ptrdiff_t column = 0; column < (ptrdiff_t)binding->n_rules; column++) {
        const sg_column_rule *rule = &binding->rules[column];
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

sg_status sg_rows_finish(sg_rows *rows, sg_error *err)
{
    if (rows->open && rows->status == SG_OK)
        close_piece(rows, rows->open);
    rows->open = NULL;
    if (rows->n_pieces && !rows->pieces[rows->n_pieces - 1].chunk.n_rows)
        sg_rows_drop_chunk(rows, --rows->n_pieces);
    if (rows->scratch.failed || rows->entry_features.failed || rows->entry_values.failed)
        sg_rows_fail_memory(rows);
    sg_buf_release(&rows->entry_features);
    sg_buf_release(&rows->entry_values);
    for (size_t i = 0;
         i < rows->n_pieces && rows->status == SG_OK && !rows->source->format->sparse && !rows->distinct; i++)
        make_views(rows, &rows->pieces[i]);
    if (rows->status != SG_OK && err)
        *err = rows->error;
    return rows->status;
}

void sg_rows_sample(sg_rows *rows, size_t row, size_t feature, sg_amount value)
{
    uint64_t index = rows->n_rows + row;
    if (index / 8 >= rows->left_out.size || !(rows->left_out.data[index / 8] >> index % 8 & 1))
        sg_distinct_add(rows->distinct, feature, value);
}

uint64_t sg_rows_overhead_bytes(const sg_rows *rows)
{
    uint64_t n_bytes = sizeof *rows + rows->pieces_capacity * sizeof *rows->pieces +
                       rows->far_capacity * sizeof *rows->far_entries +
                       rows->binding->n_features * rows->n_pieces * sizeof(sg_column_view);
    for (ptrdiff_t i = -SG_N_SIDES; i < (ptrdiff_t)rows->binding->n_rules; i++) {
        const sg_column *column = &rows->columns[i];
        const sg_dictionary *words = &column->words;
        n_bytes += sizeof *column + sizeof(sg_column_rule) + column->n_codes * sizeof *column->word_of_code +
                   words->capacity * sizeof *words->words + words->n_slots * sizeof *words->slots +
                   words->text.capacity;
    }
    return n_bytes;
}

size_t sg_rows_n_chunks(const sg_rows *rows)
{
    return rows->n_pieces;
}

const sg_chunk *sg_rows_chunk(const sg_rows *rows, size_t index)
{
    sg_scratch_trim(rows->options.scratch);
    return &rows->pieces[index].chunk;
}

uint64_t sg_rows_line_of(const sg_rows *rows, uint64_t row)
{
    const sg_line_jump *jump = rows->jumps;
    for (size_t count = rows->n_jumps; count > 1; count -= count / 2)
        jump += jump[count / 2].row <= row ? count / 2 : 0;
    return jump->line + (row - jump->row);
}

void sg_rows_locate(const sg_rows *rows, size_t chunk, size_t row, char *out, size_t size)
{
    snprintf(out, size, "%s",
             place_of(rows, sg_rows_line_of(rows, rows->pieces[chunk].first_row + row)).text);
}

void sg_rows_list_unseen(const sg_rows *rows, sg_buf *out)
{
    for (size_t i = 0; rows->columns && i < rows->binding->n_rules; i++) {
        const sg_column_rule *rule = &rows->binding->rules[i];
        const sg_dictionary *words = &rows->columns[i].words;
        uint64_t count = 0;
        for (size_t k = 0; rule->role == SG_ROLE_FEATURE && rule->codes && k < words->count; k++)
            count += words->words[k].kind > SG_CELL_PLACEHOLDER && isnan(words->words[k].value)
                         ? words->words[k].count
                         : 0;
        if (count) {
            sg_buf_uint(out, rule->feature);
            sg_buf_uint(out, count);
        }
    }
}
