/* A run of rows as the trainer and the predictor see it: float32 features in the schema's order.
 * NaN is missing. A category is its index in the feature's dictionary; one that is not there is missing.
 * A chunk may be a view of the caller's own array, so it may hold -0 and any NaN. */
#ifndef SG_DATA_ROWS_CHUNK_H
#define SG_DATA_ROWS_CHUNK_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { SG_CHUNK_MAX_ROWS = 1 << 16 };

/* Row i is values[i * stride]. */
typedef struct {
    const float *values;
    size_t stride;
} sg_column_view;

typedef struct {
    size_t n_rows;
    const sg_column_view *columns; /* One for each feature, or NULL if the chunk is sparse. */
    /* Sparse: row i has the entries [row_starts[i], row_starts[i + 1]), each feature at most once.
     * An absent entry is the schema's absent_value. */
    const uint64_t *row_starts;
    const uint32_t *entry_features;
    const float *entry_values;
    /* Checked already: a label is finite, and a class's index if the schema has classes; a weight is
     * from 0 to SG_MAX_WEIGHT. NULL if there are none. */
    const double *labels; /* Label l of row i is at [l * n_rows + i]. */
    const float *weights;
    /* A hash of each row's query id, equal across shards; a query's rows are neighbours in one chunk. */
    const uint64_t *queries;
    const double *offsets; /* Finite, even as floats. */
} sg_chunk;

#define SG_MAX_WEIGHT 1e15

/* How rows are loaded. Any member may be 0. */
typedef struct {
    const atomic_bool *cancel;  /* Loading stops early once it is set. */
    struct sg_scratch *scratch; /* Places the chunks' arrays. It must outlive the rows. */
    size_t max_chunk_rows;      /* A long query may exceed it. */
} sg_load_options;

/* Loaded rows, as a list of chunks. Separate ones may be used from separate threads. */
typedef struct sg_rows sg_rows;

/* About what rows without a schema take beside their values. */
uint64_t sg_rows_overhead_bytes(const sg_rows *rows);
size_t sg_rows_n_chunks(const sg_rows *rows);
/* Also trims the rows' scratch files, so a loop over chunks that calls it stays within their window. */
const sg_chunk *sg_rows_chunk(const sg_rows *rows, size_t index);
/* Gives a chunk's memory back to the system. */
void sg_rows_drop_chunk(sg_rows *rows, size_t index);
/* Writes "FILE, line N" or "row N", for an error message. May be slow. */
void sg_rows_locate(const sg_rows *rows, size_t chunk, size_t row, char *out, size_t size);

#endif
