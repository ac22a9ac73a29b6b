/* Decides what to build, derive and keep, and cuts that into tasks. None of it changes a sum. */
#include "boost/histograms/build.h"

#include <stdlib.h>

#include "boost/histograms/cache.h"
#include "boost/histograms/tasks.h"

/* Storing a slot and fetching it again costs about as much as this many updates. */
enum { KEEPING_COST = 4, MIN_PIECE_UPDATES_PER_SLOT = 8, PIECES_PER_THREAD = 8 };

/* Reading a row again, for the few features whose bins are fetched, costs about as much as holding so many
 * slots. */
enum { REREADING_COST = 256 };

struct sg_histograms {
    sg_histogram_work work;
    sg_histogram_cache cache;
    double updates_per_row;
    sg_sibling_unit *units;
    size_t n_units, n_tasks, tasks_capacity;
    sg_searched_node *searched;
    sg_pool pool;
};

sg_status sg_histograms_new(const sg_bin_matrix *matrix, int n_threads, sg_cpu_level cpu, size_t budget_bytes,
                            sg_histograms **out, sg_error *err)
{
    const sg_setup *setup = matrix->setup;
    sg_histograms *self = *out = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (sg_histograms){{matrix, cpu}, {setup->histogram_bytes, budget_bytes}};
    for (size_t t = 0; t < setup->layout.n_tiles; t++)
        self->updates_per_row += setup->layout.tiles[t].updates_per_row;
    SG_POOL_NEW(&self->pool, self->units, setup->max_batch_nodes);
    SG_POOL_NEW(&self->pool, self->searched, setup->max_batch_nodes);
    sg_histogram_scratch *scratch = SG_POOL_NEW(&self->pool, self->work.scratch, (size_t)n_threads);
    for (int thread = 0; scratch && thread < n_threads; thread++) {
        SG_POOL_NEW(&self->pool, scratch[thread].built, setup->n_planes * setup->layout.most_tile_slots);
        SG_POOL_NEW(&self->pool, scratch[thread].totals, 2 * setup->n_planes);
        SG_POOL_NEW(&self->pool, scratch[thread].derived,
                    setup->n_planes * sg_layout_most_section_slots(&setup->layout));
        SG_POOL_NEW(&self->pool, scratch[thread].rows, SG_LIST_ROWS + SG_ROW_LOOKAHEAD);
    }
    return self->pool.failed ? sg_fail_memory(err) : SG_OK;
}

void sg_histograms_free(sg_histograms *self)
{
    if (!self)
        return;
    sg_cache_release(&self->cache);
    sg_pool_release(&self->pool);
    free(self->work.tasks);
    free(self);
}

sg_searched_node sg_histograms_searched(const sg_histograms *self, size_t place)
{
    return self->searched[place];
}

static void keep_or_return(sg_histograms *self, const sg_target_node *node)
{
    if (node->histogram && node->keep && sg_cache_has_room(&self->cache, 0))
        sg_cache_keep(&self->cache, node->node, node->histogram);
    else
        sg_cache_return(&self->cache, node->histogram);
}

static void close_last_batch(sg_histograms *self)
{
    for (const sg_sibling_unit *unit = self->units; unit < self->units + self->n_units; unit++) {
        if (!unit->derived.histogram)
            sg_cache_return(&self->cache, unit->parent);
        keep_or_return(self, &unit->built);
        keep_or_return(self, &unit->derived);
    }
    self->n_units = self->n_tasks = 0;
}

static sg_target_node target_for(const sg_histograms *self, const sg_expansion *expansion, uint32_t side,
                                 size_t *n_places)
{
    const sg_bin_matrix *matrix = self->work.matrix;
    sg_target_node target = {side, expansion->searched[side] ? (*n_places)++ : SG_NOT_SEARCHED};
    if (expansion->parent != SG_NO_PARENT)
        target.node += self->work.request->tree->nodes[expansion->parent].left;
    else if (side)
        return target;
    for (size_t b = 0; b < matrix->n_blocks; b++)
        target.n_rows +=
            matrix->blocks[b]->segments[target.node].end - matrix->blocks[b]->segments[target.node].begin;
    bool pays =
        (double)target.n_rows * self->updates_per_row > KEEPING_COST * (double)matrix->setup->layout.n_slots;
    target.keep = expansion->searched[side] && !expansion->last && pays;
    target.hold = expansion->searched[side] && self->work.request->hold && matrix->setup->layout.n_cells &&
                  target.n_rows * REREADING_COST > matrix->setup->layout.n_slots;
    return target;
}

static void add_units(sg_histograms *self, const sg_expansion *expansion, size_t *n_places)
{
    sg_target_node children[2];
    for (uint32_t side = 0; side < 2; side++)
        children[side] = target_for(self, expansion, side, n_places);
    bool larger = children[1].n_rows > children[0].n_rows;
    sg_pair *parent = sg_cache_take(&self->cache, expansion->parent);
    if (parent && expansion->searched[larger]) {
        children[larger].histogram = children[larger].keep || children[larger].hold ? parent : NULL;
        self->units[self->n_units++] = (sg_sibling_unit){children[!larger], children[larger], parent};
        return;
    }
    sg_cache_return(&self->cache, parent);
    for (uint32_t side = 0; side < 2; side++)
        if (expansion->searched[side])
            self->units[self->n_units++] = (sg_sibling_unit){children[side], {.place = SG_NOT_SEARCHED}};
}

static int larger_first(const void *first, const void *second)
{
    const sg_sibling_unit *a = first, *b = second;
    return SG_COMPARE(b->built.n_rows, a->built.n_rows);
}

/* False if memory is short. */
static bool add_tasks(sg_histograms *self, sg_sibling_unit *unit, uint32_t tile_index, double piece_updates)
{
    const sg_bin_matrix *matrix = self->work.matrix;
    const sg_tile *tile = &matrix->setup->layout.tiles[tile_index];
    double share = (double)unit->built.n_rows * tile->updates_per_row /
                   fmax(piece_updates, MIN_PIECE_UPDATES_PER_SLOT * (double)tile->n_slots);
    uint32_t n_pieces = (uint32_t)fmax(1, fmin(share + 0.5, (double)matrix->n_blocks));
    if (!unit->built.histogram && !sg_cache_has_spare(&self->cache, SG_SPARE_HISTOGRAMS))
        n_pieces = 1;
    bool needs_own =
        n_pieces > 1 || ((unit->built.keep || unit->built.hold) && sg_cache_has_room(&self->cache, 1));
    if (needs_own && !unit->built.histogram && !(unit->built.histogram = sg_cache_borrow(&self->cache)))
        return false;
    if (!SG_GROW(self->work.tasks, self->tasks_capacity, self->n_tasks + n_pieces))
        return false;
    for (uint32_t piece = 0; piece < n_pieces; piece++)
        self->work.tasks[self->n_tasks++] =
            (sg_histogram_task){unit, tile_index, piece, n_pieces, PTHREAD_MUTEX_INITIALIZER};
    return true;
}

static void note_searched(sg_histograms *self, const sg_target_node *node)
{
    if (node->place != SG_NOT_SEARCHED)
        self->searched[node->place] = (sg_searched_node){node->node, node->histogram};
}

sg_status sg_histograms_build(sg_histograms *self, const sg_histogram_request *request, sg_team team,
                              sg_error *err)
{
    const sg_batch *batch = request->batch;
    self->work.request = request;
    close_last_batch(self);
    sg_cache_drop_before(&self->cache,
                         batch->expansions->parent == SG_NO_PARENT ? SIZE_MAX : batch->oldest_open);
    for (size_t i = 0, n_places = 0; i < batch->n_expansions; i++)
        add_units(self, &batch->expansions[i], &n_places);
    qsort(self->units, self->n_units, sizeof *self->units, larger_first);
    double n_updates = 0;
    for (size_t u = 0; u < self->n_units; u++)
        n_updates += (double)self->units[u].built.n_rows * self->updates_per_row;
    double piece_updates = team.n_threads > 1 ? n_updates / team.n_threads / PIECES_PER_THREAD : INFINITY;
    /* Tile by tile, so that a tile's rows are fetched from memory once for all nodes. */
    for (uint32_t tile = 0; tile < self->work.matrix->setup->layout.n_tiles; tile++)
        for (size_t u = 0; u < self->n_units; u++)
            if (!add_tasks(self, &self->units[u], tile, piece_updates))
                return sg_fail_memory(err);
    for (size_t u = 0; u < self->n_units; u++) {
        note_searched(self, &self->units[u].built);
        note_searched(self, &self->units[u].derived);
    }
    return sg_parallel_for(team, self->n_tasks, sg_run_histogram_task, &self->work, err);
}
