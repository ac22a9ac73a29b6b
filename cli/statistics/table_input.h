/* A table with named columns, a row at a time, in constant memory. It is read as train reads it, but the
 * cells stay text, so that 64-bit ids and float64 stay exact. */
#ifndef SG_STATISTICS_TABLE_INPUT_H
#define SG_STATISTICS_TABLE_INPUT_H

#include "cli/statistics/action.h"
#include "data/formats/block_reader.h"
#include "data/rows/rows.h"
#include "data/table.h"
typedef struct {
    const char *path; /* Of the present file. */
    sg_names names;   /* The first file's. */
    bool *is_used;
    bool has_row; /* False after the last. */
    uint64_t line;

    sg_table *table;
    size_t n_opened;
    sg_source *source;
    sg_reader reader;
    sg_record_block block;
    sg_range_list ranges; /* Of a format that cuts its own runs. */
    size_t n_runs_read;
    sg_binding binding;
    sg_rows rows;
    size_t piece, next_row;
    const sg_string *cells; /* The present row's, by position in `names`. */
    sg_pool pool;
} sg_table_input;

/* The columns that hold one element each of a row's tensor. */
typedef struct {
    size_t *positions, count;
    sg_shape shape;
} sg_columns;

/* The file that --input names, or the standard input. */
const char *sg_action_input_path(const sg_action_options *options);
/* Reads the header, which `likely_name` helps to find. Close the sheet even after a failure. */
SG_NODISCARD sg_status sg_table_input_open(sg_table_input *input, const sg_action_options *options,
                                           const char *likely_name, sg_error *err);
void sg_table_input_close(sg_table_input *input);

/* Finds `stem`; or stem_0, stem_1, ...; or stem_0_0, stem_0_1, ... The count is 0 if there are none. */
SG_NODISCARD sg_status sg_table_input_find(sg_table_input *input, const char *stem, sg_columns *out,
                                           sg_error *err);
SG_NODISCARD sg_status sg_table_input_require(sg_table_input *input, const char *stem, sg_columns *out,
                                              sg_error *err);
/* The columns with these names; several make a vector. */
SG_NODISCARD sg_status sg_table_input_require_listed(sg_table_input *input, const sg_text_list *names,
                                                     sg_columns *out, sg_error *err);
/* Refuses columns that were not asked for: a mistyped optional one would change the result unseen. */
SG_NODISCARD sg_status sg_table_input_check_all_used(const sg_table_input *input, sg_error *err);

/* Find all columns before the first row. */
SG_NODISCARD sg_status sg_table_input_next(sg_table_input *input, sg_error *err);
/* Lasts until the next row. Of a binary file, only the columns that were found have text. */
sg_string sg_table_input_text(const sg_table_input *input, size_t position);
/* Appends the row's cells as float64, float32, int64 or int32. */
SG_NODISCARD sg_status sg_table_input_append(sg_table_input *input, const sg_columns *columns, sg_dtype dtype,
                                             sg_buf *out, sg_error *err);
/* Says where the cell is, and that it is not what `wanted` describes. */
sg_status sg_table_input_refuse(sg_table_input *input, size_t position, const char *wanted, sg_error *err);
/* A view of appended rows. */
sg_tensor sg_columns_tensor(const sg_columns *columns, sg_dtype dtype, const sg_buf *rows);

/* Also reads 12.0 and 1e3. */
bool sg_text_to_integer(sg_string text, int64_t *out);

/* An id is an int64, or else a uint64 of 2^63 or more, which is called huge. Either is kept as its 64 bits.
 */
typedef enum { SG_NOT_AN_ID = 0, SG_ID_SMALL = 1, SG_ID_NEGATIVE = 2, SG_ID_HUGE = 4 } sg_id_class;

sg_id_class sg_text_to_id(sg_string text, int64_t *out);
/* Appends the row's cell as an id, and adds its class to *classes. Refuses negative ones beside huge ones. */
SG_NODISCARD sg_status sg_table_input_append_id(sg_table_input *input, size_t position, unsigned *classes,
                                                sg_buf *out, sg_error *err);

#endif
