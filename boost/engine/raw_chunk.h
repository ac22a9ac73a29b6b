/* A chunk's values by feature, as counting and binning want them. */
#ifndef SG_BOOST_ENGINE_RAW_CHUNK_H
#define SG_BOOST_ENGINE_RAW_CHUNK_H

#include "common/base/scratch.h"
#include "data/rows/chunk.h"

/* Dense chunks are read in patches of this size: a cache line of each row, and few enough rows to stay in
 * cache. */
enum { SG_PATCH_FEATURES = 16, SG_PATCH_ROWS = 2048, SG_PATCH_STRIDE = SG_PATCH_ROWS + 16 };

typedef struct {
    const sg_chunk *chunk;
    size_t n_weightless; /* Rows of weight 0. */
    /* Of a sparse chunk: feature f has the entries from starts[f] up to starts[f + 1], by rising row. */
    size_t *starts;
    uint16_t *rows;
    float *values;
    uint64_t *row_numbers; /* Within their set, of joined rows; else NULL. */
    sg_pool pool;
} sg_raw_chunk;

/* A row's number within its set. `numbers` is NULL for consecutive rows. */
static inline uint64_t sg_row_number(uint64_t first_row, const uint64_t *numbers, size_t row)
{
    return numbers ? numbers[row] : first_row + row;
}

/* For a raw chunk that is {0} but for its pool. A sparse one must then be transposed. */
void sg_raw_init(sg_raw_chunk *raw, const sg_chunk *chunk);
bool sg_raw_transpose(sg_raw_chunk *raw, size_t n_features,
                      sg_scratch *scratch); /* False if memory is short. */
/* Copies the dense rows from `first` on: features[i] goes to patch + i * SG_PATCH_STRIDE. Returns their
 * number. */
size_t sg_raw_patch(const sg_chunk *chunk, const uint32_t *features, size_t n_features, size_t first,
                    float *patch);

#endif
