/* Writing CSV with a line for each row of a table: the carried cells, then what a model says of the row. */
#ifndef SG_MODEL_PREDICT_CSV_OUTPUT_H
#define SG_MODEL_PREDICT_CSV_OUTPUT_H

#include <statgrove/predict.h>
#include <stdio.h>

#include "data/shards/parallel_scan.h"

/* The caller sets `out` and the rest to zero, and releases the header. */
typedef struct {
    FILE *out;
    size_t n_carried, n_columns;
    sg_buf header; /* Held back, so that a table that cannot be read gives no output at all. */
} sg_lines;

/* The header is the carried columns, then those added. A name is STEM, then _NAME and _INDEX unless they are
 * NULL or negative. */
void sg_lines_start_header(sg_lines *lines, sg_text_list carry);
void sg_lines_add_name(sg_lines *lines, const char *stem, const char *name, long index);
/* Those of sg_lines_put_predictions. Returns their number. */
size_t sg_lines_add_prediction_names(sg_lines *lines, const sg_model *model);
SG_NODISCARD sg_status sg_lines_end_header(sg_lines *lines, sg_error *err);

/* A row's carried cells, each with a comma after it. */
void sg_lines_put_carried(const sg_lines *lines, const sg_scan_batch *batch, size_t row, sg_buf *out);
void sg_lines_put_number(double value, sg_buf *out);
/* A row's predictions, and the end of its line. */
void sg_lines_put_predictions(const sg_model *model, const double *predictions, sg_buf *out);
/* Writes the text, which may be empty, after the header if that has not gone out yet. */
SG_NODISCARD sg_status sg_lines_write(sg_lines *lines, sg_bytes text, sg_error *err);

/* Appends what sg_model_predict would give. */
SG_NODISCARD sg_status sg_model_predict_all(const sg_model *model, const sg_table *table, int n_threads,
                                            sg_buf *out, sg_error *err);
/* A header, then a line for each row: the carried columns, `prediction`, and `p_<class>` for each class. */
SG_NODISCARD sg_status sg_model_predict_csv(const sg_model *model, const sg_table *table, sg_text_list carry,
                                            int n_threads, FILE *out, sg_error *err);
/* Likewise, with `leaf_<tree>` for each tree. */
SG_NODISCARD sg_status sg_model_leaves_csv(const sg_model *model, const sg_table *table, sg_text_list carry,
                                           int n_threads, FILE *out, sg_error *err);

#endif
