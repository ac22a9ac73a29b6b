/* Groups the features into tiles and sections, and chooses how each column is stored. */
#include "boost/histograms/layout.h"

#include <stdlib.h>

/* In dense updates: a pass over a tile costs each row about ROW_COST, and a sparse entry ENTRY_COST, or half
 * of that if its sums are in cache. */
enum { ROW_COST = 16, ENTRY_COST = 4 };
enum { SLOTS_PER_LINE = 4, THIN_BELOW_ONE_IN = 32, ROWS_FOR_A_SHARED_VALUE = 128 };
/* A node's best split is fetched once, but summaries come for every feature, so many features get coarser
 * ones. */
enum { MOST_FINE_FEATURES = 128 };
/* Where cells end, of 255 bins, counted from either end. They are narrow there, where a few rows swing the
 * gain most. */
static const uint8_t fine_edges[] = {1, 3, 7, 13, 22, 33, 46, 60, 76, 93, 110, 0},
                     coarse_edges[] = {1, 3, 8, 18, 36, 62, 94, 0};
/* A band's sums take 128 kB of the second-level cache. One with many of a row's entries would hold up the
 * rest. */
enum { BAND_SLOTS = 8192, MOST_BAND_ENTRIES_ONE_IN = 64 };
static const double sparse_below = 0.35;

typedef struct {
    uint32_t feature, n_bins;
    bool is_sparse, is_category;
    double density;
} entry;

/* Features of like size become neighbours, since a section is as long as its longest. */
static int compare_entries(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    if (a->is_sparse != b->is_sparse)
        return a->is_sparse - b->is_sparse;
    if (a->is_category != b->is_category)
        return a->is_category - b->is_category;
    return a->n_bins != b->n_bins ? SG_COMPARE(b->n_bins, a->n_bins) : SG_COMPARE(a->feature, b->feature);
}

/* Lists the usable features in the order of their columns, and says how each is stored. */
static size_t place_columns(sg_layout *layout, uint64_t n_rows, entry *entries)
{
    size_t n = 0;
    double saving = 0;
    for (uint32_t f = 0; f < layout->n_features; f++) {
        const sg_feature_bins *bins = &layout->bins[f];
        double density = (double)bins->n_uncommon / (double)n_rows;
        if (!bins->n_uncommon)
            continue;
        entries[n++] = (entry){f, bins->n_bins, bins->n_bins > 256 || density < sparse_below,
                               bins->is_category, density};
        saving += bins->n_bins > 256 ? ROW_COST : density < sparse_below ? 1 - 2 * density : 0;
    }
    double dense_saving = 0; /* Beside a sparse tile, a few dense features are not worth a pass. */
    for (const entry *at = entries; at < entries + n; at++)
        dense_saving += at->is_sparse ? 0 : ENTRY_COST * at->density - 1;
    for (entry *at = entries; at < entries + n; at++) {
        at->is_sparse = saving >= ROW_COST && (at->is_sparse || dense_saving < ROW_COST);
        if (at->is_sparse && at->density * THIN_BELOW_ONE_IN < 1) {
            layout->columns[at->feature] =
                (sg_column_place){SG_STORE_THIN, (uint32_t)layout->n_thin_columns++};
        } else {
            layout->columns[at->feature] = (sg_column_place){
                at->n_bins > 256 ? SG_STORE_WORDS : SG_STORE_BYTES, (uint32_t)layout->column_bytes};
            layout->column_bytes += at->n_bins > 256 ? 2 : 1;
        }
    }
    return n;
}

static void add_edge(sg_cells *cells, uint32_t edge)
{
    if (edge > cells->edges[cells->count])
        cells->edges[++cells->count] = (uint16_t)edge;
}

static sg_cells cut_cells(uint32_t n_bins, const uint8_t *edges)
{
    sg_cells cells = {1, {0, 1}};
    const uint8_t *edge = edges;
    for (; *edge; edge++)
        add_edge(&cells, 1 + SG_CEIL_DIV(*edge * (n_bins - 1), 255));
    add_edge(&cells, 1 + n_bins / 2);
    for (; edge > edges; edge--)
        add_edge(&cells, n_bins - SG_CEIL_DIV(edge[-1] * (n_bins - 1), 255));
    add_edge(&cells, n_bins);
    return cells;
}

/* The band for the tile's next section. */
static sg_band *band_for(sg_layout *layout, sg_tile *tile, size_t n_slots)
{
    sg_band *next = &layout->bands[layout->n_bands];
    if (tile->is_sparse && tile->n_bands) {
        if (next[-1].n_slots + n_slots <= BAND_SLOTS &&
            next[-1].entries_per_row * MOST_BAND_ENTRIES_ONE_IN < tile->entries_per_row)
            return next - 1;
        tile->n_slots = SG_ROUND_UP(tile->n_slots, SG_BAND_ALIGNMENT);
    }
    layout->n_bands++;
    tile->n_bands++;
    *next = (sg_band){(uint32_t)layout->n_sections, .first_slot = (uint32_t)tile->n_slots};
    return next;
}

static sg_section *add_section(sg_layout *layout, sg_tile *tile, const entry *first, bool whole)
{
    sg_band *band = band_for(layout, tile, (size_t)first->n_bins * (first->is_category ? 1 : SG_LANES));
    sg_section *section = &layout->sections[layout->n_sections++];
    *section = (sg_section){first->is_category, .tile = (uint32_t)(tile - layout->tiles),
                            .n_bins = first->n_bins, .first_slot = (uint32_t)tile->n_slots};
    section->n_slots = section->n_bins * (uint32_t)sg_section_stride(section);
    if (!whole && !section->is_category && section->n_bins >= SG_MIN_SUMMARIZED_BINS)
        section->cells =
            cut_cells(section->n_bins, layout->n_features > MOST_FINE_FEATURES ? coarse_edges : fine_edges);
    section->first_cell = layout->n_cells;
    layout->n_cells += section->cells.count;
    tile->n_sections++;
    tile->n_slots += SG_ROUND_UP(section->n_slots, SLOTS_PER_LINE);
    band->n_sections++;
    band->n_slots = (uint32_t)tile->n_slots - band->first_slot;
    layout->most_band_slots = SG_MAX(layout->most_band_slots, band->n_slots);
    layout->most_bins = SG_MAX(layout->most_bins, section->n_bins);
    return section;
}

/* Gives each member the first column that has room for it. */
static void share_columns(sg_tile *tile, const sg_feature_bins *bins, uint64_t n_rows)
{
    /* Spreading a shared column costs each node as much as two updates for each of its values. */
    uint64_t most_values = SG_MIN(SG_MAX(n_rows / ROWS_FOR_A_SHARED_VALUE, 16), 256);
    uint16_t n_values[SG_TILE_FEATURES], n_sharing[SG_TILE_FEATURES] = {0};
    sg_tile_shape *shape = &tile->shape;
    for (sg_tile_feature *member = tile->members; member < tile->members + tile->n_members; member++) {
        member->first_bin = !bins[member->feature].has_missing;
        member->n_digits = (uint16_t)(bins[member->feature].n_bins - member->first_bin);
        while (member->column < shape->n_columns &&
               (uint64_t)n_values[member->column] * member->n_digits > most_values)
            member->column++;
        if (member->column == shape->n_columns)
            n_values[shape->n_columns++] = 1;
        member->digit_value = n_values[member->column];
        n_values[member->column] *= member->n_digits;
        n_sharing[member->column]++;
    }
    for (sg_tile_feature *member = tile->members; member < tile->members + tile->n_members; member++) {
        size_t column = member->column;
        member->is_sharing = n_sharing[column] > 1;
        if (!member->is_sharing) {
            shape->bases[column] = member->base;
            shape->strides[column] = member->stride;
            member->first_bin = 0;
        } else if (!shape->strides[column]) {
            shape->bases[column] = (uint16_t)tile->n_slots;
            shape->strides[column] = 1;
            tile->n_slots += SG_ROUND_UP((size_t)n_values[column], SLOTS_PER_LINE);
        }
    }
    tile->updates_per_row = ROW_COST / 2.0 + shape->n_columns;
}

static void add_tile(sg_layout *layout, const entry *entries, size_t n, uint64_t n_rows, bool whole)
{
    sg_tile *tile = &layout->tiles[layout->n_tiles++];
    bool sparse = entries->is_sparse;
    *tile = (sg_tile){sparse, layout->n_slots, sparse ? SLOTS_PER_LINE : 0, layout->n_sections,
                      .first_band = layout->n_bands};
    for (size_t i = 0; sparse && i < n; i++)
        tile->entries_per_row += entries[i].density;
    tile->updates_per_row = ROW_COST + ENTRY_COST * tile->entries_per_row;
    sg_section *section = NULL;
    for (size_t i = 0; i < n; i++) {
        if (!section || entries[i].is_category || section->n_features == SG_LANES)
            section = add_section(layout, tile, &entries[i], whole);
        if (!sparse)
            tile->members[tile->n_members++] =
                (sg_tile_feature){entries[i].feature, (uint16_t)(section->first_slot + section->n_features),
                                  (uint16_t)sg_section_stride(section)};
        section->common_bins[section->n_features] = (uint8_t)layout->bins[entries[i].feature].common_bin;
        section->features[section->n_features++] = entries[i].feature;
        layout->bands[layout->n_bands - 1].entries_per_row += entries[i].density;
    }
    if (!sparse)
        share_columns(tile, layout->bins, n_rows);
    layout->n_slots += tile->n_slots;
    layout->most_tile_slots = SG_MAX(layout->most_tile_slots, tile->n_slots);
}

static void index_bands(sg_layout *layout, const sg_tile *tile, sg_pool *pool)
{
    SG_POOL_NEW(pool, layout->sparse_bands, SG_CEIL_DIV(tile->n_slots, SG_BAND_ALIGNMENT));
    for (uint32_t b = 0; layout->sparse_bands && b < tile->n_bands; b++) {
        const sg_band *band = &layout->bands[b];
        for (size_t at = band->first_slot / SG_BAND_ALIGNMENT;
             at * SG_BAND_ALIGNMENT < (size_t)band->first_slot + band->n_slots; at++)
            layout->sparse_bands[at] = b;
    }
}

bool sg_layout_init(sg_layout *layout, const sg_feature_bins *bins, size_t n_features, uint64_t n_rows,
                    bool whole, sg_pool *pool)
{
    *layout = (sg_layout){n_features, bins};
    size_t most_sections = n_features / SG_LANES + 2;
    for (size_t f = 0; f < n_features; f++)
        most_sections += bins[f].is_category;
    entry *entries = sg_pool_alloc(pool, n_features, sizeof *entries);
    SG_POOL_NEW(pool, layout->columns, n_features);
    SG_POOL_NEW(pool, layout->tiles, n_features / SG_TILE_FEATURES + 2);
    SG_POOL_NEW(pool, layout->sections, most_sections);
    SG_POOL_NEW(pool, layout->bands, most_sections);
    if (pool->failed)
        return false;
    size_t n = place_columns(layout, n_rows, entries), n_dense = 0;
    qsort(entries, n, sizeof *entries, compare_entries);
    while (n_dense < n && !entries[n_dense].is_sparse)
        n_dense++;
    /* The sparse tile is first, since its tasks are the longest. */
    if (n_dense < n) {
        add_tile(layout, entries + n_dense, n - n_dense, n_rows, whole);
        index_bands(layout, layout->tiles, pool);
    }
    for (size_t first = 0; first < n_dense; first += SG_TILE_FEATURES)
        add_tile(layout, entries + first, SG_MIN(n_dense - first, SG_TILE_FEATURES), n_rows, whole);
    return !pool->failed;
}
