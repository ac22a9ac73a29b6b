/* Tables: the rows to train on, evaluate or predict. Making one reads nothing yet, Arrow streams apart.
 * Arrays are borrowed: they must stay in place, unchanged, until the table is freed.
 * Once it is set up, any number of threads may share a table. */
#ifndef STATGROVE_DATA_H
#define STATGROVE_DATA_H

#include <stddef.h>
#include <stdint.h>

#include <statgrove/tensor.h>

SG_BEGIN_DECLS

typedef struct sg_table sg_table;
struct ArrowArrayStream;

/* The caller owns *out, which is NULL on failure. */

/* Each path is a file, a folder, a glob, or "-" for the standard input. */
SG_API SG_NODISCARD sg_status sg_table_from_files(const char *const *paths, size_t n_paths, sg_table **out,
                                                  sg_error *err);
/* Any real type; strides are in bytes, as NumPy's. NaN is missing. Float32 is used in place. */
SG_API SG_NODISCARD sg_status sg_table_from_dense(const void *values, sg_dtype dtype, size_t n_rows,
                                                  size_t n_columns, ptrdiff_t row_stride,
                                                  ptrdiff_t column_stride, sg_table **out, sg_error *err);
/* Row i has the entries [row_starts[i], row_starts[i + 1]), each column at most once, in any order. */
SG_API SG_NODISCARD sg_status sg_table_from_csr(const void *row_starts, sg_dtype row_start_dtype,
                                                const void *columns, sg_dtype column_dtype,
                                                const void *values, sg_dtype value_dtype, size_t n_rows,
                                                size_t n_columns, sg_table **out, sg_error *err);
/* Takes every batch of the stream, without copying, and releases the stream whatever it returns. */
SG_API SG_NODISCARD sg_status sg_table_from_arrow(struct ArrowArrayStream *stream, sg_table **out,
                                                  sg_error *err);
SG_API void sg_table_free(sg_table *table); /* Accepts NULL. */

/* Sets a data option of the command line, such as "label", "categorical" or "delimiter". A column is given by
 * its name or, where there are no names, by its position from 0. */
SG_API SG_NODISCARD sg_status sg_table_set_option(sg_table *table, const char *name, const char *value,
                                                  sg_error *err);

/* For a table in memory: a contiguous array of any real type, with a value for each row. */
SG_API SG_NODISCARD sg_status sg_table_set_labels(sg_table *table, const void *labels, sg_dtype dtype,
                                                  sg_error *err);
SG_API SG_NODISCARD sg_status sg_table_set_weights(sg_table *table, const void *weights, sg_dtype dtype,
                                                   sg_error *err);
SG_API SG_NODISCARD sg_status sg_table_set_queries(sg_table *table, const void *query_ids, sg_dtype dtype,
                                                   sg_error *err);
SG_API SG_NODISCARD sg_status sg_table_set_offsets(sg_table *table, const void *offsets, sg_dtype dtype,
                                                   sg_error *err);
/* Several labels for each row, row after row. */
SG_API SG_NODISCARD sg_status sg_table_set_label_matrix(sg_table *table, const void *labels, sg_dtype dtype,
                                                        size_t n_labels, sg_error *err);
/* Copies a UTF-8 name for each column of a dense array. NULL takes the names off any table in memory. */
SG_API SG_NODISCARD sg_status sg_table_set_names(sg_table *table, const char *const *names, sg_error *err);
/* The column holds codes of categories, not amounts. */
SG_API SG_NODISCARD sg_status sg_table_set_categorical(sg_table *table, size_t column, sg_error *err);

SG_END_DECLS
#endif
