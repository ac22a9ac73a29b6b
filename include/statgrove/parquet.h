/* Parquet files are decoded by a provider that the program registers, so that the library needs no Arrow
 * library. The Python package registers pyarrow. After that, tables of files may hold Parquet. */
#ifndef STATGROVE_PARQUET_H
#define STATGROVE_PARQUET_H

#include <statgrove/data.h>

SG_BEGIN_DECLS

/* Valid until the call returns and its stream and batches are released. */
typedef struct {
    const void *bytes; /* Only the footer and the row groups that are asked for need be there. */
    size_t size;
    const char *partitions; /* The folders just above it that look like "year=2024/month=5/", or "". */
} sg_parquet_file;

/* To be called for each row group that has rows, in rising order of `start`, its first byte's offset. */
typedef void sg_row_group_sink(void *context, uint64_t start, uint64_t n_rows);

/* Any number of threads may call both at once. */
typedef struct {
    sg_status (*list)(const sg_parquet_file *file, sg_row_group_sink *sink, void *context, sg_error *err);
    /* Gives the row groups that start in [begin, end), with the file's columns and then the partitions'.
     * `wanted` is NULL or has a flag for each; a column that is not wanted may come as Arrow's null type. */
    sg_status (*read)(const sg_parquet_file *file, uint64_t begin, uint64_t end, const bool *wanted,
                      struct ArrowArrayStream *out, sg_error *err);
} sg_parquet_provider;

/* For the whole process. The provider must stay in place; NULL removes it. */
SG_API void sg_parquet_set_provider(const sg_parquet_provider *provider);

SG_END_DECLS
#endif
