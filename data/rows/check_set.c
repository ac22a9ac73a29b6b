/* Checks that a set's queries are contiguous, and that its files agree on weights. */
#include "data/rows/check_set.h"

#include <inttypes.h>

enum { HAS_WEIGHTS = 1, HAS_QUERIES = 2, HAS_OFFSETS = 4 };

static bool is_weightless(const sg_rows *rows)
{
    for (const sg_piece *piece = rows->pieces; piece < rows->pieces + rows->n_pieces; piece++)
        for (size_t i = 0; i < piece->chunk.n_rows; i++)
            if (!piece->chunk.weights || piece->chunk.weights[i] > 0)
                return false;
    return true;
}

/* The file's name and place, its sides, its rows if none has any weight, then the id and the first line of
 * each run of one query. */
void sg_set_check_describe(const sg_rows *rows, sg_buf *out)
{
    if (!rows->n_rows)
        return;
    const sg_chunk *first = sg_rows_chunk(rows, 0);
    sg_buf_sized(out, sg_bytes_of_text(rows->source->name ? rows->source->name : "a table"));
    sg_buf_sized(out, sg_bytes_of_text(sg_source_place(rows->source).text));
    sg_buf_uint(out, (first->weights ? HAS_WEIGHTS : 0) | (first->queries ? HAS_QUERIES : 0) |
                         (first->offsets ? HAS_OFFSETS : 0));
    sg_buf_uint(out, is_weightless(rows) ? rows->n_rows : 0);
    for (const sg_piece *piece = rows->pieces; first->queries && piece < rows->pieces + rows->n_pieces;
         piece++) {
        const uint64_t *queries = piece->chunk.queries;
        for (size_t i = 0; i < piece->chunk.n_rows; i++) {
            if (i && queries[i] == queries[i - 1])
                continue;
            sg_buf_put(out, &queries[i], sizeof *queries);
            sg_buf_uint(out, sg_rows_line_of(rows, piece->first_row + i));
        }
    }
}

static sg_phrase read_phrase(sg_cursor *in)
{
    sg_phrase phrase = {{0}};
    sg_bytes text = sg_cursor_sized(in);
    if (text.size)
        memcpy(phrase.text, text.data, SG_MIN(text.size, sizeof phrase.text - 1));
    return phrase;
}

sg_status sg_set_check_add(sg_set_check *check, sg_bytes description, sg_error *err)
{
    if (!description.size)
        return SG_OK;
    sg_cursor in = sg_cursor_of(description);
    sg_phrase file = read_phrase(&in), place = read_phrase(&in);
    uint64_t sides = sg_cursor_uint(&in);
    check->n_weightless += sg_cursor_uint(&in);
    if (!*check->first_file.text)
        check->first_file = file, check->sides = sides;
    uint64_t differing = sides ^ check->sides;
    if (differing)
        return sg_fail(err, SG_ESHAPE, "only one of %s and %s has %s", check->first_file.text, file.text,
                       differing & HAS_WEIGHTS   ? "weights"
                       : differing & HAS_QUERIES ? "query ids"
                                                 : "offsets");
    if (check->queries_may_recur)
        sg_cursor_take(&in, in.left);
    while (in.left) {
        sg_string id = sg_string_of_bytes(sg_cursor_take(&in, sizeof(uint64_t)));
        uint64_t line = sg_cursor_uint(&in);
        if (in.failed)
            break;
        sg_word *query = sg_dictionary_add(&check->queries, id);
        if (!query)
            return sg_fail_memory(err);
        if (query->count++)
            return sg_fail(err, SG_EINVAL,
                           "%s %" PRIu64
                           ": this query comes back after other rows, or from another file; sort by "
                           "the query column, and keep each query in one file",
                           place.text, line);
    }
    return sg_cursor_finish(&in, "description of rows", err);
}

void sg_set_check_release(sg_set_check *check)
{
    sg_dictionary_release(&check->queries);
    *check = (sg_set_check){0};
}
