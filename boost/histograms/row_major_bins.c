/* Copies the blocks' columns into rows of tiles, and lays out the gradients. */
#include "boost/histograms/row_major_bins.h"

#include <stdlib.h>

enum { STRIP_ROWS = 256 };

static void fill_dense(const sg_row_block *block, const sg_layout *layout, const sg_tile *tile,
                       const sg_dense_rows *rows)
{
    size_t width = rows->row_bytes;
    sg_scratch_trim(block->scratch);
    for (size_t first = 0; first < block->n_rows; first += STRIP_ROWS) {
        size_t n = SG_MIN(block->n_rows - first, STRIP_ROWS);
        for (const sg_tile_feature *at = tile->members; at < tile->members + tile->n_members; at++) {
            const sg_tile_feature member = *at;
            const uint8_t *from = sg_row_block_column(block, layout->columns[member.feature]) + first;
            uint8_t *to = rows->bins + (block->position + first) * width + member.column;
            if (member.is_sharing) {
                for (size_t i = 0; i < n; i++)
                    to[i * width] += (uint8_t)((from[i] - member.first_bin) * member.digit_value);
                continue;
            }
#pragma GCC unroll 8
            for (size_t i = 0; i < n; i++)
                to[i * width] = from[i];
        }
    }
}

/* The rows of a column that are outside its common bin. */
typedef struct {
    uint16_t rows[SG_CHUNK_MAX_ROWS], bins[SG_CHUNK_MAX_ROWS];
} uncommon_rows;

/* A bit for each of 64 bins that is not the common one. */
static uint64_t find_uncommon(const uint8_t *bins, uint32_t common)
{
    const uint64_t ones = 0x0101010101010101, low_bits = 0x7f * ones;
    uint64_t found = 0;
    for (size_t first = 0; first < 64; first += 8) {
        uint64_t word;
        memcpy(&word, bins + first, sizeof word);
        word ^= common * ones;
        uint64_t is_nonzero = (((word & low_bits) + low_bits) | word) >> 7 & ones;
        found |= is_nonzero * 0x0102040810204080 >> 56 << first; /* Gathers each byte's bit in the top one. */
    }
    return found;
}

static size_t list_uncommon(const sg_row_block *block, const sg_layout *layout, uint32_t feature,
                            uncommon_rows *out)
{
    sg_column_place place = layout->columns[feature];
    size_t n = 0;
    if (place.storage == SG_STORE_THIN) {
        for (size_t at = block->thin_starts[place.index]; at < block->thin_starts[place.index + 1];
             at++, n++) {
            out->rows[n] = block->thin_rows[at];
            out->bins[n] = block->thin_bins[at];
        }
        return n;
    }
    const uint8_t *column = sg_row_block_column(block, place);
    uint32_t common = layout->bins[feature].common_bin;
    for (size_t first = 0; place.storage == SG_STORE_BYTES && first < block->n_rows; first += 64) {
        uint64_t found =
            find_uncommon(column + first, common) & UINT64_MAX >> (64 - SG_MIN(block->n_rows - first, 64));
        for (; found; found &= found - 1, n++) {
            out->rows[n] = (uint16_t)(first + (size_t)__builtin_ctzll(found));
            out->bins[n] = column[out->rows[n]];
        }
    }
    for (size_t row = 0; place.storage == SG_STORE_WORDS && row < block->n_rows; row++) {
        uint16_t bin = ((const uint16_t *)column)[row];
        out->rows[n] = (uint16_t)row;
        out->bins[n] = bin;
        n += bin != common;
    }
    return n;
}

/* Without entries it counts each row's in ends[row]. With them, ends[row] moves from its start to its end. */
static sg_status place_sparse(const sg_bin_matrix *matrix, const sg_row_block *block, sg_error *err)
{
    const sg_layout *layout = &matrix->setup->layout;
    uint64_t *ends = matrix->sparse.starts + block->position + 1;
    uint32_t *entries = matrix->sparse.entries;
    sg_scratch_trim(block->scratch);
    uncommon_rows *list = malloc(sizeof *list);
    if (!list)
        return sg_fail_memory(err);
    /* Thin columns may be a great many, and counting need not tell them apart. */
    for (size_t at = 0; !entries && at < block->thin_starts[layout->n_thin_columns]; at++)
        ends[block->thin_rows[at]]++;
    for (const sg_section *section = layout->sections; section < layout->sections + layout->tiles->n_sections;
         section++) {
        for (uint32_t lane = 0, stride = (uint32_t)sg_section_stride(section); lane < section->n_features;
             lane++) {
            if (!entries && layout->columns[section->features[lane]].storage == SG_STORE_THIN)
                continue;
            size_t n = list_uncommon(block, layout, section->features[lane], list);
            for (size_t i = 0; i < n; i++) {
                uint64_t at = ends[list->rows[i]]++;
                if (entries)
                    entries[at] = section->first_slot + lane + list->bins[i] * stride;
            }
        }
    }
    free(list);
    return SG_OK;
}

static sg_status count_entries(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const sg_bin_matrix *matrix = context;
    return place_sparse(matrix, matrix->blocks[index], err);
}

static sg_status fill_block(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const sg_bin_matrix *matrix = context;
    const sg_layout *layout = &matrix->setup->layout;
    for (size_t t = layout->tiles->is_sparse; t < layout->n_tiles; t++)
        fill_dense(matrix->blocks[index], layout, &layout->tiles[t], &matrix->tiles[t]);
    return layout->tiles->is_sparse ? place_sparse(matrix, matrix->blocks[index], err) : SG_OK;
}

static sg_status make_room_for_entries(sg_bin_matrix *matrix, sg_team team, sg_error *err)
{
    if (!SG_SCRATCH_NEW(matrix->scratch, SG_ARRAY_READ, &matrix->pool, matrix->sparse.starts,
                        matrix->n_rows + 1))
        return sg_fail_memory(err);
    SG_TRY(sg_parallel_ranges(team, matrix->n_blocks, count_entries, matrix, err));
    uint64_t n_entries = 0;
    for (size_t row = 0; row < matrix->n_rows; row++) {
        if (row % SG_CHUNK_MAX_ROWS == 0)
            sg_scratch_trim(matrix->scratch);
        uint64_t count = matrix->sparse.starts[row + 1];
        matrix->sparse.starts[row + 1] = n_entries;
        n_entries += count;
    }
    return SG_SCRATCH_NEW(matrix->scratch, SG_ARRAY_READ, &matrix->pool, matrix->sparse.entries, n_entries)
               ? SG_OK
               : sg_fail_memory(err);
}

/* A deep node's rows are scattered, and each cache line of them is a wait. So where a table's one tile leaves
 * room, a row's gradient lies at the end of its bins. */
static void make_room_for_rows(sg_bin_matrix *matrix)
{
    const sg_setup *setup = matrix->setup;
    const sg_layout *layout = &setup->layout;
    size_t n_bytes = layout->tiles->shape.n_columns + sizeof(sg_gradient);
    bool together = sg_setup_n_row_pairs(setup) == 1 && layout->n_tiles == 1 && !layout->tiles->is_sparse &&
                    n_bytes <= SG_TILE_FEATURES;
    if (!together)
        SG_SCRATCH_NEW(matrix->scratch, SG_ARRAY_WRITTEN, &matrix->pool, matrix->gradients,
                       sg_setup_n_row_pairs(setup) * matrix->n_rows);
    SG_POOL_NEW(&matrix->pool, matrix->tiles, layout->n_tiles);
    for (size_t t = layout->tiles->is_sparse; t < layout->n_tiles && matrix->tiles; t++) {
        const sg_tile_shape *shape = &layout->tiles[t].shape;
        size_t row_bytes = sg_tile_row_bytes(together ? n_bytes : shape->n_columns);
        uint8_t *bins = sg_scratch_alloc(matrix->scratch, together ? SG_ARRAY_WRITTEN : SG_ARRAY_READ,
                                         &matrix->pool, matrix->n_rows, row_bytes);
        matrix->tiles[t] = (sg_dense_rows){shape, bins, row_bytes, shape->n_columns};
    }
    matrix->gradient_stride = together ? sg_tile_row_bytes(n_bytes) / sizeof(sg_gradient) : 1;
    if (together && !matrix->pool.failed)
        matrix->gradients = (sg_gradient *)matrix->tiles->bins + matrix->gradient_stride - 1;
}

/* Histograms are built tile by tile, so a window has to hold the rows of only one. */
static size_t blocks_in_a_window(const sg_bin_matrix *matrix)
{
    const sg_setup *setup = matrix->setup;
    double tile_bytes =
        fmax(SG_TILE_FEATURES, sizeof(uint64_t) + setup->layout.tiles->entries_per_row * sizeof(uint32_t));
    double row_bytes = tile_bytes + (double)(setup->n_planes * sizeof(sg_gradient) + sizeof(uint16_t));
    size_t n_windows = sg_scratch_n_windows(matrix->scratch, (uint64_t)(row_bytes * (double)matrix->n_rows));
    return SG_MAX(matrix->n_blocks / n_windows, 1);
}

static sg_status fill(sg_bin_matrix *matrix, sg_team team, sg_error *err)
{
    for (size_t b = 0; b < matrix->n_blocks; b++) {
        matrix->blocks[b]->position = matrix->n_rows;
        matrix->n_rows += matrix->blocks[b]->n_rows;
    }
    if (matrix->n_rows > UINT32_MAX)
        return sg_fail(err, SG_ELIMIT, "one worker can train on 2^32 rows at most; add workers");
    make_room_for_rows(matrix);
    if (matrix->pool.failed)
        return sg_fail_memory(err);
    if (matrix->setup->layout.tiles->is_sparse)
        SG_TRY(make_room_for_entries(matrix, team, err));
    return sg_parallel_ranges(team, matrix->n_blocks, fill_block, matrix, err);
}

static bool same_shape(sg_leaf_shape a, sg_leaf_shape b)
{
    return a.n_outputs == b.n_outputs && a.full == b.full && a.n_lower_limbs == b.n_lower_limbs;
}

sg_status sg_bin_matrix_init(sg_bin_matrix *matrix, const sg_setup *setup, sg_row_block *const *blocks,
                             size_t n_blocks, sg_team team, sg_error *err)
{
    const sg_layout *layout = &setup->layout;
    if (!same_shape(matrix->shape, setup->shape))
        sg_bin_matrix_release(matrix);
    matrix->setup = setup;
    matrix->shape = setup->shape;
    matrix->blocks = blocks;
    matrix->n_blocks = n_blocks;
    matrix->scratch = n_blocks ? blocks[0]->scratch : NULL;
    matrix->sparse.bands = layout->sparse_bands;
    matrix->sparse.n_bands = layout->tiles->n_bands;
    if (!matrix->tiles)
        SG_TRY(fill(matrix, team, err));
    for (size_t t = layout->tiles->is_sparse; t < layout->n_tiles; t++)
        matrix->tiles[t].shape = &layout->tiles[t].shape;
    matrix->window_blocks = blocks_in_a_window(matrix);
    sg_pool_release(&matrix->picked_pool);
    matrix->picked_tiles = NULL;
    if (setup->model->params.colsample_tree < 1)
        SG_POOL_NEW(&matrix->picked_pool, matrix->picked_tiles, setup->trees_per_round * layout->n_tiles);
    return matrix->picked_pool.failed ? sg_fail_memory(err) : SG_OK;
}

void sg_bin_matrix_pick(sg_bin_matrix *matrix, size_t first_output, const bool *features)
{
    const sg_layout *layout = &matrix->setup->layout;
    for (size_t t = layout->tiles->is_sparse; t < layout->n_tiles; t++) {
        const sg_tile *tile = &layout->tiles[t];
        sg_dense_rows *rows = &matrix->picked_tiles[first_output * layout->n_tiles + t];
        *rows = matrix->tiles[t];
        uint32_t wanted = 1; /* The first gives the node's total. */
        for (const sg_tile_feature *member = tile->members; member < tile->members + tile->n_members;
             member++)
            wanted |= (uint32_t)features[member->feature] << member->column;
        for (rows->n_picked = 0; wanted; wanted &= wanted - 1)
            rows->picked[rows->n_picked++] = (uint8_t)__builtin_ctz(wanted);
    }
}

void sg_bin_matrix_cut_limbs(const sg_bin_matrix *matrix, const sg_row_block *block, size_t first_output,
                             const sg_pair *quanta)
{
    const sg_setup *setup = matrix->setup;
    size_t n_top = sg_shape_n_planes(setup->shape);
    for (size_t plane = n_top; plane < setup->n_planes; plane++) {
        sg_scratch_trim(block->scratch);
        const sg_gradient *above = sg_bin_matrix_gradients(
            matrix, sg_setup_gradient_index(setup, first_output, plane - n_top), block->position);
        sg_gradient *own = sg_bin_matrix_gradients(
            matrix, sg_setup_gradient_index(setup, first_output, plane), block->position);
        double round_g = sg_rounder(quanta[plane - n_top].g), round_h = sg_rounder(quanta[plane - n_top].h);
        for (size_t i = 0; i < block->n_rows; i++)
            own[i] = (sg_gradient){(float)(above[i].g - ((above[i].g + round_g) - round_g)),
                                   (float)(above[i].h - ((above[i].h + round_h) - round_h))};
    }
}

void sg_bin_matrix_release(sg_bin_matrix *matrix)
{
    sg_pool_release(&matrix->pool);
    sg_pool_release(&matrix->picked_pool);
    *matrix = (sg_bin_matrix){0};
}
