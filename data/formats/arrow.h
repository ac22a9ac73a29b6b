/* Tables from Arrow's C stream interface. The three structs are that interface's fixed ABI. */
#ifndef SG_DATA_FORMATS_ARROW_H
#define SG_DATA_FORMATS_ARROW_H

#include "data/io/source.h"
#include "data/rows/rows.h"
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

typedef struct sg_arrow sg_arrow;

/* Sets the source's columns, and holds every batch in source->arrays.arrow, even on failure. */
SG_NODISCARD sg_status sg_arrow_import(struct ArrowArrayStream *stream, sg_source *source, sg_error *err);
/* Appends rows [begin, end). Looks only at the columns that are wanted. */
void sg_arrow_put(sg_rows *rows, const sg_arrow *arrow, size_t begin, size_t end);
void sg_arrow_free(sg_arrow *arrow);

/* By what pandas, Dask and pyarrow note about a frame, makes the index's columns optional, and the declared
 * categoricals categorical. `metadata` is an ArrowSchema's, and may be NULL. The source has its names. */
SG_NODISCARD sg_status sg_pandas_apply_metadata(const char *metadata, sg_source *source, sg_error *err);

#endif
