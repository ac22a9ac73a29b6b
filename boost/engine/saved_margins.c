/* Jobs and fits that take turns on the same blocks each find their margins as they left them, and replay no
 * tree. */
#include "boost/engine/booster.h"

enum { LEAST_SAVED_TREES = 4 }; /* Fewer are replayed about as quickly. */

typedef struct {
    const sg_booster *booster;
    uint64_t key;
    size_t n_places; /* In each block's `saved`, that there is memory for. */
} switching;

static void swap_bytes(uint8_t *a, uint8_t *b, size_t size)
{
    uint8_t held[4096];
    for (size_t at = 0, n; at < size; at += n) {
        n = SG_MIN(size - at, sizeof held);
        memcpy(held, a + at, n);
        memcpy(a + at, b + at, n);
        memcpy(b + at, held, n);
    }
}

/* Exchanges the block's margins with those saved at a place, which moves to the front. */
static void exchange(sg_row_block *block, size_t place, size_t size)
{
    sg_saved_margins taken = block->saved[place];
    swap_bytes((uint8_t *)block->margins.floats, taken.bytes, size);
    memmove(block->saved + 1, block->saved, place * sizeof *block->saved);
    block->saved[0] = (sg_saved_margins){block->margins_key, block->n_trees, taken.bytes};
    block->n_trees = taken.n_trees;
}

static sg_status switch_block(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const switching *to = context;
    sg_row_block *block = to->booster->blocks[index];
    const sg_objective *objective = &to->booster->engine->model->objective;
    size_t size = sg_margins_bytes(objective, block->stride), place = 0;
    if (block->margins_key == to->key)
        return SG_OK;
    sg_scratch_trim(block->scratch);
    while (place < SG_N_SAVED_MARGINS && !(block->saved[place].bytes && block->saved[place].key == to->key))
        place++;
    if (place < SG_N_SAVED_MARGINS) {
        exchange(block, place, size);
    } else if (block->n_trees) {
        if (block->n_trees >= LEAST_SAVED_TREES && to->n_places) {
            for (place = 0; place + 1 < to->n_places && block->saved[place].bytes;)
                place++;
            if (!block->saved[place].bytes &&
                !SG_SCRATCH_NEW(block->scratch, SG_ARRAY_READ, &block->pool, block->saved[place].bytes, size))
                return sg_fail_memory(err);
            exchange(block, place, size);
        }
        sg_row_block_rewind(block, objective);
    }
    block->margins_key = to->key;
    return SG_OK;
}

sg_status sg_booster_switch_margins(sg_booster *booster, uint64_t key, sg_error *err)
{
    const sg_engine *engine = booster->engine;
    uint64_t n_bytes = 1;
    for (size_t b = 0; b < booster->n_blocks; b++)
        n_bytes += sg_margins_bytes(&engine->model->objective, booster->blocks[b]->stride);
    /* The other half is for the shards that it has given up. */
    switching to = {booster, key, SG_MIN(engine->spare_bytes / 2 / n_bytes, SG_N_SAVED_MARGINS)};
    return sg_parallel_ranges(engine->team, booster->n_blocks, switch_block, &to, err);
}
