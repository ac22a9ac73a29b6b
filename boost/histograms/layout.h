/* Where each feature's bins lie in a histogram and in a worker's memory. It follows from the bins alone,
 * so the coordinator and all workers have the same one.
 *
 * A histogram is a run of tiles, each built in one pass over a node's rows. A dense tile has up to 32
 * features. The sparse tile has all that are mostly one value, and categories with over 256 bins; it skips
 * each feature's common bin, which is the total less the others. A tile is a run of sections, each searched
 * in one go: eight numeric features side by side, or one categorical feature. Neighbouring sections make up
 * bands, which are what threads share a tile by. */
#ifndef SG_BOOST_HISTOGRAMS_LAYOUT_H
#define SG_BOOST_HISTOGRAMS_LAYOUT_H

#include "boost/bins/bins.h"
#include "boost/kernels/histogram_summary.h"
#include "common/base/memory.h"

typedef struct {
    bool is_category;
    uint32_t n_features, features[SG_LANES];
    uint8_t common_bins[SG_LANES];
    uint32_t tile, n_bins;
    uint32_t first_slot, n_slots; /* Within the tile. */
    sg_cells cells;               /* Of its summary. None if workers send its bins. */
    size_t first_cell;            /* Among a node's. */
} sg_section;

/* Few enough slots to stay in cache, unless it is one section. */
typedef struct {
    uint32_t first_section, n_sections;
    uint32_t first_slot, n_slots; /* Within the tile. */
    double entries_per_row;       /* In the sparse tile. */
} sg_band;

/* A feature of a dense tile. Features with few bins share a column, each as a digit of its value, so that one
 * update serves them all. A shared column has slots of its own, which are then spread over the features'. */
typedef struct {
    uint32_t feature;
    uint16_t base, stride; /* Of its slots. */
    uint16_t column, first_bin, n_digits, digit_value;
    bool is_sharing;
} sg_tile_feature;

typedef struct {
    bool is_sparse;
    size_t first_slot, n_slots;
    size_t first_section, n_sections;
    size_t first_band, n_bands;
    double updates_per_row, entries_per_row;
    sg_tile_shape shape; /* These three are for dense tiles. */
    size_t n_members;
    sg_tile_feature members[SG_TILE_FEATURES];
} sg_tile;

/* How a worker keeps a column: not at all, as a byte or two for each row, or as a list of uncommon rows. */
typedef enum { SG_STORE_NOTHING, SG_STORE_BYTES, SG_STORE_WORDS, SG_STORE_THIN } sg_storage;

typedef struct {
    sg_storage storage;
    uint32_t index; /* Bytes of a row before it, or thin columns before it. */
} sg_column_place;

typedef struct {
    size_t n_features;
    const sg_feature_bins *bins;
    sg_column_place *columns;
    size_t column_bytes, n_thin_columns;
    size_t n_tiles, n_sections, n_bands;
    sg_tile *tiles;
    sg_section *sections;
    sg_band *bands;
    uint32_t *sparse_bands; /* As sg_sparse_rows has them. */
    size_t n_slots, most_tile_slots, most_band_slots, most_bins, n_cells;
} sg_layout;

/* False if the pool fails. The bins must outlive the layout. With `whole`, no section has cells. */
bool sg_layout_init(sg_layout *layout, const sg_feature_bins *bins, size_t n_features, uint64_t n_rows,
                    bool whole, sg_pool *pool);

/* Slots from one bin of a feature to its next. */
static inline size_t sg_section_stride(const sg_section *section)
{
    return section->is_category ? 1 : SG_LANES;
}

static inline size_t sg_layout_most_section_slots(const sg_layout *layout)
{
    return SG_MAX(layout->most_bins, (size_t)256 * SG_LANES);
}

#endif
