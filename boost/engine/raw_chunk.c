/* Transposes a chunk's values, so that they can be read a feature at a time. */
#include "boost/engine/raw_chunk.h"

enum { STRIP_ROWS = 16 };

void sg_raw_init(sg_raw_chunk *raw, const sg_chunk *chunk)
{
    raw->chunk = chunk;
    for (size_t i = 0; chunk->weights && i < chunk->n_rows; i++)
        raw->n_weightless += chunk->weights[i] == 0;
}

bool sg_raw_transpose(sg_raw_chunk *raw, size_t n_features, sg_scratch *scratch)
{
    const sg_chunk *chunk = raw->chunk;
    uint64_t first = chunk->row_starts[0], end = chunk->row_starts[chunk->n_rows];
    size_t *starts = SG_SCRATCH_NEW(scratch, SG_ARRAY_BRIEF, &raw->pool, raw->starts, n_features + 2);
    SG_SCRATCH_NEW(scratch, SG_ARRAY_BRIEF, &raw->pool, raw->rows, end - first);
    SG_SCRATCH_NEW(scratch, SG_ARRAY_BRIEF, &raw->pool, raw->values, end - first);
    if (raw->pool.failed)
        return false;
    /* starts[f + 1] is first where feature f begins, and moves to where it ends as it fills. */
    for (uint64_t at = first; at < end; at++)
        starts[chunk->entry_features[at] + 2]++;
    for (size_t f = 2; f < n_features + 2; f++)
        starts[f] += starts[f - 1];
    for (size_t row = 0; row < chunk->n_rows; row++) {
        for (uint64_t at = chunk->row_starts[row]; at < chunk->row_starts[row + 1]; at++) {
            size_t to = starts[chunk->entry_features[at] + 1]++;
            raw->rows[to] = (uint16_t)row;
            raw->values[to] = chunk->entry_values[at];
        }
    }
    return true;
}

size_t sg_raw_patch(const sg_chunk *chunk, const uint32_t *features, size_t n_features, size_t first,
                    float *patch)
{
    size_t n_rows = SG_MIN(chunk->n_rows - first, SG_PATCH_ROWS);
    for (size_t strip = 0; strip < n_rows; strip += STRIP_ROWS) {
        size_t length = SG_MIN(n_rows - strip, STRIP_ROWS);
        for (size_t f = 0; f < n_features; f++) {
            sg_column_view view = chunk->columns[features[f]];
            const float *from = view.values + (first + strip) * view.stride;
            float *to = patch + f * SG_PATCH_STRIDE + strip;
            /* Wide rows are too far apart for the processor to see the pattern. Each feature fetches one. */
            const float *ahead = from + ((size_t)2 * STRIP_ROWS + f) * view.stride;
            __builtin_prefetch(ahead - f);
            __builtin_prefetch(ahead - f + SG_PATCH_FEATURES - 1);
            for (size_t i = 0; i < length; i++)
                to[i] = from[i * view.stride];
        }
    }
    return n_rows;
}
