/* An embedding's rows in memory, each a key, its values and its rule's state.
 *
 * Rows lie in order of arrival, in chunks of 1, 2, 4, ... rows, so growing neither moves them nor needs room
 * for a second copy. */
#ifndef SG_STATS_ROW_TABLE_H
#define SG_STATS_ROW_TABLE_H

#include "common/stats/embedding_config.h"
#include "common/stats/hash_index.h"

enum {
    SG_MAX_TABLE_ROWS = INT32_MAX,
    SG_ROW_BLOCK = 64,       /* Keys that are looked up together, so that their cache misses overlap. */
    SG_INDEX_ROW_BYTES = 32, /* At most, which is as it starts to grow. */
};

/* The most memory that so many rows take. */
static inline size_t sg_embedding_bytes_for(const sg_embedding_config *config, size_t n_rows)
{
    return n_rows * (sg_embedding_row_bytes(config) + SG_INDEX_ROW_BYTES);
}

/* Starts as {config, seed}. The seed keys the hash, and has no effect on results. */
typedef struct {
    sg_embedding_config config;
    uint64_t seed;
    uint64_t n_flushes;
    size_t count;
    uint8_t *chunks[32];
    unsigned n_chunks;
    sg_pool row_memory;
    sg_hash_index index;
} sg_row_table;

void sg_row_table_release(sg_row_table *table); /* It is then empty. */
size_t sg_row_table_memory(const sg_row_table *table);
/* Makes room for so many more rows. False if memory is short. */
bool sg_row_table_reserve(sg_row_table *table, size_t n_more);
/* Finds the rows of up to SG_ROW_BLOCK keys. New keys get initial rows, for which there must be room. */
void sg_row_table_find_or_add(sg_row_table *table, const uint64_t *keys, size_t n_keys, sg_float_row **rows);

/* Copies each key's values. A key without a row gives its initial ones, and gets no row. If `keys` has no
 * bytes, they are 0, 1, ... */
void sg_row_table_gather(const sg_row_table *table, const sg_float_rows *keys, sg_unaligned_float *values);
/* Appends `count` rows, from the first-th on, as sg_saved_rows. */
void sg_row_table_save(const sg_row_table *table, size_t first, size_t count, sg_buf *out);
/* Sets these rows, which have been checked, and the number of flushes. False, and no change, if memory is
 * short. */
bool sg_row_table_load(sg_row_table *table, const sg_saved_rows *saved);

#endif
