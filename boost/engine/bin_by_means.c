/* Deals a chunk's rows into folds, and bins their categories by the other folds' label means. */
#include "boost/engine/bin_by_means.h"

#include "common/base/hash.h"
#include "data/rows/row_hash.h"

bool sg_find_mean_folds(const sg_engine *engine, sg_chunk_place place, uint8_t *folds)
{
    const sg_chunk *chunk = sg_raw_at(place)->chunk;
    if (place.shard->id.set) {
        memset(folds, SG_MEAN_FOLDS, chunk->n_rows);
        return true;
    }
    SG_SCOPED(sg_pool) pool = {0};
    uint64_t *hashes = sg_pool_alloc(&pool, chunk->n_rows, sizeof *hashes);
    uint16_t *held_out = sg_pool_alloc(&pool, chunk->n_rows, sizeof *held_out);
    if (pool.failed)
        return false;
    sg_hash_rows(chunk, engine->model->schema, hashes);
    uint64_t key = sg_draw((uint64_t)engine->model->params.seed, SG_DRAW_MEAN_FOLDS);
    for (size_t i = 0; i < chunk->n_rows; i++)
        folds[i] = !chunk->weights || chunk->weights[i] > 0 ? sg_draw(key, hashes[i]) % SG_MEAN_FOLDS
                                                            : SG_MEAN_FOLDS;
    for (size_t n = sg_list_held_out(engine, place, held_out); n--;)
        folds[held_out[n]] = SG_MEAN_FOLDS;
    return true;
}

static uint16_t category_of(float value, float n_categories)
{
    return (uint16_t)((int)(value >= 0 && value < n_categories ? value : -1) + 1);
}

void sg_read_categories(const sg_schema *schema, const sg_raw_chunk *raw, size_t feature, uint16_t *out)
{
    const sg_chunk *chunk = raw->chunk;
    float n_categories = (float)schema->features[feature].n_categories;
    sg_column_view column =
        chunk->columns ? chunk->columns[feature] : (sg_column_view){&schema->absent_value};
    for (size_t i = 0; i < chunk->n_rows; i++)
        out[i] = category_of(column.values[i * column.stride], n_categories);
    if (!chunk->columns)
        for (size_t at = raw->starts[feature]; at < raw->starts[feature + 1]; at++)
            out[raw->rows[at]] = category_of(raw->values[at], n_categories);
}

sg_status sg_bin_by_means(const sg_engine *engine, sg_chunk_place place, sg_row_block *block, sg_error *err)
{
    const sg_layout *layout = &engine->setup.layout;
    SG_SCOPED(sg_pool) pool = {0};
    uint8_t *folds = sg_pool_alloc(&pool, block->n_rows, sizeof *folds);
    uint16_t *categories = sg_pool_alloc(&pool, block->n_rows, sizeof *categories);
    if (pool.failed || !sg_find_mean_folds(engine, place, folds))
        return sg_fail_memory(err);
    for (size_t f = 0; f < layout->n_features; f++) {
        if (!layout->bins[f].mean_bins)
            continue;
        uint8_t *column = sg_row_block_column(block, layout->columns[f]);
        sg_read_categories(engine->model->schema, sg_raw_at(place), f, categories);
        for (size_t i = 0; i < block->n_rows; i++)
            column[i] = categories[i] ? sg_label_mean_bin(&layout->bins[f], categories[i] - 1U, folds[i]) : 0;
    }
    return SG_OK;
}
