/* Tensors and summaries as CSV and JSON. A JSON value is NULL if memory is short. */
#ifndef SG_CLI_STATISTICS_OUTPUT_H
#define SG_CLI_STATISTICS_OUTPUT_H

#include <statgrove/client.h>

#include "cli/command.h"

/* A tensor whose first axis is the rows. One of rank 2 makes the columns stem_0, stem_1, ... */
typedef struct {
    const char *stem;
    sg_tensor tensor;
} sg_named_column;

/* Each of these three appends a cell and a comma. */
void sg_csv_put_name(const char *name, sg_buf *out);
void sg_csv_put_element(const sg_tensor *tensor, size_t index, sg_buf *out);
void sg_csv_put_position(const char *stem, const sg_shape *shape, size_t index,
                         sg_buf *out); /* stem_1_0, or 1_0. */
/* Turns the last comma into a line end, and prints the text once there is much. */
void sg_csv_end_row(sg_buf *out);
/* If `name` is not NULL, it goes in a first column. */
void sg_csv_put_header(const char *name, const sg_named_column *columns, size_t n_columns, sg_buf *out);
void sg_csv_put_rows(const char *name, const sg_named_column *columns, size_t n_columns, sg_buf *out);

/* Nested arrays. NaN, Inf and -Inf are strings. */
json_t *sg_tensor_to_json(const sg_tensor *tensor);
json_t *sg_shape_to_json(const sg_shape *shape);
json_t *sg_hex_to_json(sg_bytes bytes);
/* An array of objects with names, stamps, counts and settings. `add_contents` may be NULL. */
json_t *sg_summaries_to_json(const sg_summaries *summaries,
                             void (*add_contents)(const sg_summary *, json_t **));

#endif
