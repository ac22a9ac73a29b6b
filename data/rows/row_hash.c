/* A row's hash is a sum of one term for each feature, so a sparse row costs only its entries. */
#include "data/rows/row_hash.h"

#include <math.h>
#include <string.h>

#include "common/base/hash.h"

enum { STRIP_ROWS = 256 }; /* A table by rows stays in cache while its columns take turns. */

/* 0 for either zero, and the same for every NaN. */
static inline uint64_t term(uint64_t feature, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value == 0 ? 0 : sg_draw(0, feature << 32 | (isnan(value) ? UINT32_MAX : bits));
}

static void hash_sparse(const sg_chunk *chunk, const sg_schema *schema, uint64_t *hashes)
{
    uint64_t all_absent = 0;
    for (size_t f = 0; schema->absent_value != 0 && f < schema->n_features; f++)
        all_absent += term(f, schema->absent_value);
    for (size_t i = 0; i < chunk->n_rows; i++) {
        hashes[i] = all_absent;
        for (uint64_t at = chunk->row_starts[i]; at < chunk->row_starts[i + 1]; at++)
            hashes[i] += term(chunk->entry_features[at], chunk->entry_values[at]) -
                         term(chunk->entry_features[at], schema->absent_value);
    }
}

void sg_hash_rows(const sg_chunk *chunk, const sg_schema *schema, uint64_t *hashes)
{
    if (!chunk->columns) {
        hash_sparse(chunk, schema, hashes);
        return;
    }
    memset(hashes, 0, chunk->n_rows * sizeof *hashes);
    for (size_t first = 0; first < chunk->n_rows; first += STRIP_ROWS) {
        size_t end = SG_MIN(first + STRIP_ROWS, chunk->n_rows);
        for (size_t f = 0; f < schema->n_features; f++) {
            sg_column_view column = chunk->columns[f];
            for (size_t i = first; i < end; i++)
                hashes[i] += term(f, column.values[i * column.stride]);
        }
    }
}

void sg_unhash_feature(const sg_chunk *chunk, const sg_schema *schema, size_t feature, uint64_t *hashes)
{
    for (size_t i = 0; i < chunk->n_rows; i++) {
        float value = schema->absent_value;
        if (chunk->columns)
            value = chunk->columns[feature].values[i * chunk->columns[feature].stride];
        else
            for (uint64_t at = chunk->row_starts[i]; at < chunk->row_starts[i + 1]; at++)
                value = chunk->entry_features[at] == feature ? chunk->entry_values[at] : value;
        hashes[i] -= term(feature, value);
    }
}
