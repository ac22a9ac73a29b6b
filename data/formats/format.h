/* The formats. Each is a file in formats/ and a row of sg_formats. */
#ifndef SG_DATA_FORMATS_FORMAT_H
#define SG_DATA_FORMATS_FORMAT_H

#include "data/io/block_reader.h"
#include "data/shards/shard.h"

/* Takes the bytes of a table in memory, piece by piece, to hash or to ship them. */
typedef struct sg_packer sg_packer;
void sg_packer_put(sg_packer *packer, const void *data, size_t size);
/* Its type, then its elements, aligned. */
void sg_packer_put_array(sg_packer *packer, sg_vector array, size_t first, size_t count);
sg_vector sg_unpack_array(sg_cursor *in, uint64_t count);

typedef struct sg_format {
    const char *name;
    const char *unit;  /* What messages count: "line". */
    const char *title; /* What messages call a file of it: "Parquet". */
    bool sparse;
    bool keyed; /* Each record names its columns, and may lack any. They are ordered by name. */

    /* Files. */
    const char *extensions; /* Separated by '|'. */
    bool text;
    bool (*recognize)(sg_string head); /* May be NULL. */
    sg_status (*open)(sg_probe *probe, sg_error *err);
    size_t (*frame)(const sg_source *source, sg_string bytes);   /* The size of the whole records in front. */
    size_t (*count)(const sg_source *source, sg_string records); /* In its unit. */
    /* The rows among the records, if the format has sidecars (sidecar.h); else NULL. */
    size_t (*count_rows)(const sg_source *source, sg_string records);
    /* The number of records that the bytes before the first announce. May be NULL. */
    uint64_t (*count_announced)(sg_string header);
    /* Some byte that is no digit follows the records. */
    void (*parse)(sg_rows *rows, sg_string records, uint64_t first_line, uint64_t first_row);

    /* Files in blocks that another library decodes, which have these two in place of the last three. */
    /* Appends runs of whole blocks, each of `run_bytes` or a block more; none for an empty file. */
    sg_status (*cut)(const sg_source *source, uint64_t run_bytes, sg_range_list *ranges, sg_error *err);
    sg_status (*read)(sg_rows *rows, const sg_range *range, sg_error *err);

    /* Tables in memory. */
    void (*load)(sg_rows *rows, size_t begin, size_t end);
    uint64_t (*size)(const sg_source *source, size_t begin, size_t end);
    void (*pack)(const sg_source *source, size_t begin, size_t end, sg_packer *packer);
    /* Points source->arrays, whose n_rows is set, at what `pack` wrote. Fails the cursor if that is
     * malformed. */
    void (*unpack)(sg_source *source, sg_cursor *in);
} sg_format;

extern const sg_format sg_format_csv, sg_format_libsvm, sg_format_tfrecord, sg_format_npy, sg_format_raw,
    sg_format_parquet, sg_format_dense, sg_format_csr, sg_format_arrow;

/* These two stay in their process: they have no `pack`, and no name finds them. */
extern const sg_format sg_format_columns, sg_format_examples;
/* Takes the source's n_rows serialized tf.Examples, and names its columns. */
SG_NODISCARD sg_status sg_examples_open(sg_source *source, const sg_string *examples, sg_error *err);
/* A `size` that counts a double for each cell. */
uint64_t sg_format_size_of_cells(const sg_source *source, size_t begin, size_t end);

#define SG_GZIP_EXTENSIONS "gz|gzip"
#define SG_ZSTD_EXTENSIONS "zst|zstd"
/* "csv" for a.csv.gz, with "gz" in *packing unless that is NULL. Either may be empty. */
sg_string sg_path_extension(const char *path, sg_string *packing);

/* NULL for an unknown name. */
const sg_format *sg_format_find(sg_string name);
/* By --format, else by the file's extension, else NULL. */
const sg_format *sg_format_named(const sg_source *source);
/* The text format, or the binary one, that the start of a file shows; else NULL. */
const sg_format *sg_format_recognize(sg_string head, bool text);
/* By those two. It refuses formats that are not read. */
SG_NODISCARD sg_status sg_format_choose(const sg_source *source, sg_string head, const sg_format **out,
                                        sg_error *err);
size_t sg_format_count_lines(const sg_source *source, sg_string records);

#define SG_SEVERAL_ARRAYS "if it holds several arrays, save each to a file of its own"

SG_NODISCARD sg_status sg_csv_open(sg_probe *probe, sg_error *err);
/* Checks the types, and that the row starts rise and stay within max_entries. */
SG_NODISCARD sg_status sg_csr_check(const sg_source *source, uint64_t max_entries, sg_error *err);

#endif
