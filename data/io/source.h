/* One file, or one table in memory, with all that has been found out about how to read it. */
#ifndef SG_DATA_IO_SOURCE_H
#define SG_DATA_IO_SOURCE_H

#include <stdatomic.h>

#include "common/base/s3/object.h"
#include "data/options.h"
#include "data/text/cell.h"
#include "data/text/column_names.h"

/* A "side" is a column that is given apart from the others, such as an array of labels. Sides have negative
 * column numbers. */
enum { SG_SIDE_LABEL = -1, SG_SIDE_WEIGHT = -2, SG_SIDE_QUERY = -3, SG_SIDE_OFFSET = -4, SG_N_SIDES = 4 };
#define SG_SIDE_BIT(column) (1U << (-(column)-1))

enum { SG_BASE_UNKNOWN = 2 };

/* Where rows come from a bundle of small files, the number of a line has its file's index above these bits.
 */
enum { SG_BUNDLE_LINE_BITS = 32, SG_MAX_BUNDLED_FILES = 256 };

/* Every member is a uint64_t, so that a table of limits can send and check them. */
typedef struct {
    uint64_t n_columns;
    uint64_t sides;                  /* SG_SIDE_BITs. */
    uint64_t more_labels;            /* In each row of the side of labels, besides the first. */
    uint64_t data_start, first_line; /* Of the first record, once unpacked and decoded. */
    uint64_t packed; /* Compressed, or in another encoding: read from the start, or not at all. */
    uint64_t delimiter, decimal, date_order;
    uint64_t index_base;
    uint64_t dtype, big_endian;
    uint64_t transposed_rows; /* The number of rows if the file holds column after column, else 0. */
    /* Bytes that no part of the file can be read without. They stand for the last ones of every range. */
    uint64_t footer_start, footer_size;
} sg_file_layout;

typedef struct {
    const void *data;
    sg_dtype dtype;
} sg_vector;

typedef struct {
    const char *data;
    sg_dtype dtype;
    ptrdiff_t row_stride, column_stride;
} sg_strided_matrix;

typedef struct {
    size_t n_rows;
    sg_strided_matrix dense;
    sg_vector row_starts, columns, values;
    struct sg_arrow *arrow;
    const sg_strided_matrix *own_columns; /* An array for each column. */
    const sg_string *examples;
    sg_bytes cells;              /* Arrow rows that were shipped. */
    sg_vector sides[SG_N_SIDES]; /* Labels, weights, queries, offsets. */
} sg_arrays;

/* Queries given as group sizes, in a file beside the data. */
typedef struct {
    uint64_t first_id;
    uint64_t *ends; /* The row after each group. */
    size_t count, capacity;
} sg_groups;

/* A number for each row from `first_row` on, from a file beside the data. */
typedef struct {
    uint64_t first_row;
    double *items;
    size_t count, capacity;
} sg_row_values;

/* What the process that looked an object up knows of it. Others go by the CRCs of its ranges. */
typedef struct {
    sg_object_version version;
    bool lacks_sidecars; /* A listing has shown that. */
} sg_known_object;

typedef struct sg_source {
    atomic_size_t n_users;
    const struct sg_format *format;
    sg_data_options options;
    char *name;        /* As the user gave it; NULL in memory. */
    size_t above_size; /* The start of the name that lies above the paths that the user gave. */
    char *path;        /* Absolute, or an s3:// URL; NULL unless it is a regular file or an object. */
    int fd;            /* A pipe, or the temporary file that it was copied to; else -1. */
    bool stream;
    uint64_t size;
    /* Tells one file on a shared disk from copies of it, and from itself before a change. 0 if unknown. */
    uint64_t identity;
    sg_known_object *object;              /* Or NULL. */
    struct sg_prefetch *_Atomic prefetch; /* See object_input.h. */
    sg_file_layout layout;
    sg_names names;                /* None, or one for each column. */
    struct sg_source *names_owner; /* NULL if they are its own. */
    sg_buf header;      /* Of a CSV file with names of its own: its text before the first record. */
    sg_buf categorical; /* Empty, or a flag for each column. */
    sg_buf
        optional; /* The same, for columns such as an index, which are no features unless a model has them. */
    sg_groups groups;
    sg_row_values weights, offsets;
    sg_arrays arrays;
} sg_source;

SG_NODISCARD sg_status sg_source_new(sg_source **out, sg_error *err); /* With one user. */
void sg_source_release(sg_source *source);
/* Thousands of files with one header need one copy of its names. Neither source's may change afterwards. */
void sg_source_share_names(sg_source *source, sg_source *other); /* If they are equal. */
void sg_source_take_names(sg_source *source, sg_source *other);
/* Looks the path up, unless it is an object that is `known`, and reads nothing. "-" is the standard input. */
SG_NODISCARD sg_status sg_source_of_file(const char *path, const sg_known_object *known, size_t file_index,
                                         const sg_data_options *options, sg_source **out, sg_error *err);
/* Whether its path leads, from here and now, to the very file that was looked up. */
bool sg_source_is_unchanged(const sg_source *source);
/* Copies a stream to a temporary file without a name, so that it can be read more than once. */
SG_NODISCARD sg_status sg_source_spool(sg_source *source, sg_error *err);
SG_NODISCARD sg_status sg_source_set_categorical(sg_source *source, size_t column, sg_error *err);
SG_NODISCARD sg_status sg_source_set_optional(sg_source *source, size_t column, sg_error *err);
/* The folders just above a Parquet file that name Hive partitions, such as "year=2024/month=5/". */
sg_string sg_source_partitions(const sg_source *source);
sg_notation sg_source_notation(const sg_source *source);
/* The index of the group that holds the row, or the number of groups. */
size_t sg_groups_find(const sg_groups *groups, uint64_t row);

/* The elements that a row has in side -1 - index. */
static inline size_t sg_side_width(const sg_source *source, size_t index)
{
    return index ? 1 : 1 + source->layout.more_labels;
}

/* Parts of messages. */
typedef struct {
    char text[400];
} sg_phrase;
sg_phrase sg_source_place(const sg_source *source);                    /* "a.csv, line" or "row" */
sg_phrase sg_source_column(const sg_source *source, ptrdiff_t column); /* "column 'age'" or "column 3" */

#endif
