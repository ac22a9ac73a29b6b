/* What every format supplies, so that the code below formats/ can read a source without knowing which it is.
 */
#ifndef SG_IO_FORMAT_INTERFACE_H
#define SG_IO_FORMAT_INTERFACE_H

#include "data/io/input.h"

struct sg_packer;
struct sg_probe;
struct sg_rows;

typedef struct sg_format {
    const char *name;
    const char *unit;  /* What messages count: "line". */
    const char *title; /* What messages call a file of it: "Parquet". */
    bool sparse;
    bool is_matrix; /* One dense array in memory. */
    bool keyed;     /* Each record names its columns, and may lack any. They are ordered by name. */

    /* Files. */
    const char *extensions; /* Separated by '|'. */
    bool text;
    bool (*recognize)(sg_string head); /* May be NULL. */
    sg_status (*open)(struct sg_probe *probe, sg_error *err);
    size_t (*frame)(const sg_source *source, sg_string bytes);   /* The size of the whole records in front. */
    size_t (*count)(const sg_source *source, sg_string records); /* In its unit. */
    /* The rows among the records, if the format has sidecars (sidecar.h); else NULL. */
    size_t (*count_rows)(const sg_source *source, sg_string records);
    /* The number of records that the bytes before the first announce. May be NULL. */
    uint64_t (*count_announced)(sg_string header);
    /* Some byte that is no digit follows the records. */
    void (*parse)(struct sg_rows *rows, sg_string records, uint64_t first_line, uint64_t first_row);

    /* Files in blocks that another library decodes, which have these two in place of the last three. */
    /* Appends runs of whole blocks, each of `run_bytes` or a block more; none for an empty file. */
    sg_status (*cut)(const sg_source *source, uint64_t run_bytes, sg_range_list *ranges, sg_error *err);
    sg_status (*read)(struct sg_rows *rows, const sg_range *range, sg_error *err);

    /* Tables in memory. */
    void (*load)(struct sg_rows *rows, size_t begin, size_t end);
    uint64_t (*size)(const sg_source *source, size_t begin, size_t end);
    void (*pack)(const sg_source *source, size_t begin, size_t end, struct sg_packer *packer);
    /* Points source->arrays, whose n_rows is set, at what `pack` wrote. Fails the cursor if that is
     * malformed. */
    void (*unpack)(sg_source *source, sg_cursor *in);
} sg_format;

#define SG_GZIP_EXTENSIONS "gz|gzip"
#define SG_ZSTD_EXTENSIONS "zst|zstd"
/* "csv" for a.csv.gz, with "gz" in *packing unless that is NULL. Either may be empty. */
sg_string sg_path_extension(const char *path, sg_string *packing);

#endif
