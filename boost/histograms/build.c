/* Decides which histograms of a batch are built, derived and kept, and runs the stages that make them. None
 * of these choices changes a sum. */
#include <stdlib.h>

#include "boost/histograms/cache.h"
#include "boost/histograms/work.h"

/* Storing a slot and fetching it again costs about as much as this many updates. */
enum { KEEPING_COST = 4 };

/* One thread reads this many segments in the time that it takes to start a team. */
enum { FEW_SEGMENTS = 2048 };

/* The children of an expansion, before they are paired up. */
typedef struct {
    sg_tree_place tree;
    const sg_expansion *expansion;
    sg_target_node children[2];
} node_family;

struct sg_histograms {
    sg_histogram_work work;
    sg_histogram_cache cache;
    double updates_per_row;
    node_family *families;
    size_t n_families, totals_capacity;
    sg_searched_node *searched;
    int n_threads;
    sg_pool pool;
};

static sg_status make_scratch(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const sg_histogram_work *work = context;
    const sg_setup *setup = work->matrix->setup;
    sg_histogram_scratch *own = &work->scratch[index];
    SG_POOL_NEW(&own->pool, own->tile, setup->n_planes * setup->layout.most_tile_slots);
    SG_POOL_NEW(&own->pool, own->section, setup->n_planes * sg_layout_most_section_slots(&setup->layout));
    SG_POOL_NEW(&own->pool, own->totals, 2 * setup->n_planes);
    SG_POOL_NEW(&own->pool, own->rows, SG_LIST_ROWS + SG_ROW_LOOKAHEAD);
    if (sg_has_large_sparse_tile(setup)) {
        SG_POOL_NEW(&own->pool, own->band, setup->n_planes * setup->layout.most_band_slots);
        SG_POOL_NEW(&own->pool, own->marks, setup->layout.most_band_slots / SG_LANES + 1);
    }
    return own->pool.failed ? sg_fail_memory(err) : SG_OK;
}

sg_status sg_histograms_new(const sg_bin_matrix *matrix, sg_team team, sg_cpu_level cpu, size_t budget_bytes,
                            sg_histograms **out, sg_error *err)
{
    const sg_setup *setup = matrix->setup;
    *out = NULL;
    sg_histograms *self = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self =
        (sg_histograms){{matrix, cpu}, {setup->histogram_bytes, budget_bytes}, .n_threads = team.n_threads};
    for (size_t t = 0; t < setup->layout.n_tiles; t++)
        self->updates_per_row += setup->layout.tiles[t].updates_per_row;
    SG_POOL_NEW(&self->pool, self->families, setup->max_summarized_nodes);
    SG_POOL_NEW(&self->pool, self->work.units, setup->max_summarized_nodes);
    SG_POOL_NEW(&self->pool, self->searched, setup->max_summarized_nodes);
    SG_POOL_NEW(&self->pool, self->work.scratch, (size_t)team.n_threads);
    sg_status rc = self->pool.failed
                       ? sg_fail_memory(err)
                       : sg_parallel_ranges(team, (size_t)team.n_threads, make_scratch, &self->work, err);
    if (rc == SG_OK)
        *out = self;
    else
        sg_histograms_free(self);
    return rc;
}

void sg_histograms_free(sg_histograms *self)
{
    if (!self)
        return;
    for (int thread = 0; self->work.scratch && thread < self->n_threads; thread++) {
        sg_pool_release(&self->work.scratch[thread].pool);
        sg_buf_release(&self->work.scratch[thread].sorted);
        free(self->work.scratch[thread].sorting);
    }
    sg_release_tasks(&self->work);
    sg_cache_release(&self->cache);
    sg_pool_release(&self->pool);
    free(self->work.totals);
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
    sg_histogram_work *work = &self->work;
    for (const sg_sibling_unit *unit = work->units; unit < work->units + work->n_units; unit++) {
        if (!unit->derived.histogram)
            sg_cache_return(&self->cache, unit->parent);
        keep_or_return(self, &unit->built);
        keep_or_return(self, &unit->derived);
    }
    work->n_units = 0;
}

/* Returns a bound on the nodes' indices. */
static size_t list_families(sg_histograms *self, const sg_histogram_request *request)
{
    size_t n_places = 0, n_indices = 0;
    self->n_families = 0;
    for (sg_tree_place tree = {0, request->n_trees}; tree.index < tree.n_trees; tree.index++) {
        const sg_batch *batch = &request->batches[tree.index];
        for (const sg_expansion *at = batch->expansions; at < batch->expansions + batch->n_expansions; at++) {
            node_family *family = &self->families[self->n_families++];
            uint32_t left =
                at->parent == SG_NO_PARENT ? 0 : request->trees[tree.index].nodes[at->parent].left;
            *family = (node_family){tree, at};
            for (uint32_t side = 0; side < 2; side++)
                family->children[side] = (sg_target_node){sg_node_index(tree, left + side),
                                                          at->searched[side] ? n_places++ : SG_NOT_SEARCHED};
            n_indices = SG_MAX(n_indices, (size_t)family->children[1].node + 1);
        }
    }
    return n_indices;
}

static sg_status size_up_children(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    (void)err;
    const sg_histograms *self = context;
    const sg_bin_matrix *matrix = self->work.matrix;
    const sg_layout *layout = &matrix->setup->layout;
    node_family *family = &self->families[index];
    for (size_t side = 0; side < (family->expansion->parent == SG_NO_PARENT ? 1U : 2U); side++) {
        sg_target_node *child = &family->children[side];
        bool is_searched = family->expansion->searched[side];
        child->n_rows = sg_count_node_rows(matrix, child->node, 0, matrix->n_blocks);
        child->keep = is_searched && !family->expansion->last &&
                      (double)child->n_rows * self->updates_per_row > KEEPING_COST * (double)layout->n_slots;
        child->hold =
            is_searched && self->work.request->hold && child->n_rows * SG_REREADING_COST > layout->n_slots;
    }
    return SG_OK;
}

static void add_units(sg_histograms *self, node_family *family)
{
    sg_histogram_work *work = &self->work;
    const sg_expansion *expansion = family->expansion;
    sg_target_node *children = family->children;
    bool larger = children[1].n_rows > children[0].n_rows, is_root = expansion->parent == SG_NO_PARENT;
    uint32_t parent_node = is_root ? 0 : sg_node_index(family->tree, expansion->parent);
    sg_pair *parent = is_root ? NULL : sg_cache_take(&self->cache, parent_node);
    if (parent && expansion->searched[larger]) {
        children[larger].histogram = children[larger].keep || children[larger].hold ? parent : NULL;
        work->units[work->n_units++] =
            (sg_sibling_unit){family->tree.index, children[!larger], children[larger], parent, parent_node};
        return;
    }
    sg_cache_return(&self->cache, parent);
    for (uint32_t side = 0; side < 2; side++)
        if (expansion->searched[side])
            work->units[work->n_units++] =
                (sg_sibling_unit){family->tree.index, children[side], {.place = SG_NOT_SEARCHED}};
}

static int larger_first(const void *first, const void *second)
{
    const sg_sibling_unit *a = first, *b = second;
    return SG_COMPARE(b->built.n_rows, a->built.n_rows);
}

static void note_searched(sg_histograms *self, const sg_target_node *node)
{
    if (node->place != SG_NOT_SEARCHED)
        self->searched[node->place] = (sg_searched_node){node->node, node->histogram};
}

/* No node with a lower sg_node_index will be expanded. */
static size_t oldest_open(const sg_histogram_request *request)
{
    size_t oldest = SIZE_MAX;
    for (const sg_batch *batch = request->batches; batch < request->batches + request->n_trees; batch++)
        if (!batch->n_expansions || batch->expansions->parent != SG_NO_PARENT)
            oldest = SG_MIN(oldest, (size_t)batch->oldest_open * request->n_trees);
    return oldest;
}

static sg_status choose_units(sg_histograms *self, sg_team team, sg_error *err)
{
    sg_histogram_work *work = &self->work;
    size_t n_indices = list_families(self, work->request);
    if (!SG_GROW(work->totals, self->totals_capacity, n_indices * work->matrix->setup->n_planes))
        return sg_fail_memory(err);
    if (self->n_families * work->matrix->n_blocks < FEW_SEGMENTS)
        team.n_threads = 1;
    SG_TRY(sg_parallel_ranges(team, self->n_families, size_up_children, self, err));
    for (size_t i = 0; i < self->n_families; i++)
        add_units(self, &self->families[i]);
    qsort(work->units, work->n_units, sizeof *work->units, larger_first);
    for (sg_sibling_unit *unit = work->units; unit < work->units + work->n_units; unit++) {
        if ((unit->built.keep || unit->built.hold) && sg_cache_has_room(&self->cache, 1) &&
            !(unit->built.histogram = sg_cache_borrow(&self->cache)))
            return sg_fail_memory(err);
        note_searched(self, &unit->built);
        note_searched(self, &unit->derived);
    }
    return SG_OK;
}

sg_status sg_histograms_build(sg_histograms *self, const sg_histogram_request *request, sg_team team,
                              sg_error *err)
{
    sg_histogram_work *work = &self->work;
    size_t n_blocks = work->matrix->n_blocks, n_window_blocks = work->matrix->window_blocks;
    work->request = request;
    close_last_batch(self);
    sg_cache_drop_before(&self->cache, oldest_open(request));
    SG_TRY(choose_units(self, team, err));
    if (!sg_plan_tasks(work, team.n_threads, n_window_blocks < n_blocks))
        return sg_fail_memory(err);
    for (int thread = 0; work->has_sorted && thread < team.n_threads; thread++)
        work->scratch[thread].sorted.size = 0;
    work->end_block = 0;
    do {
        work->first_block = work->end_block;
        work->end_block = SG_MIN(work->first_block + n_window_blocks, n_blocks);
        SG_TRY(sg_parallel_for(team, work->stages[SG_STAGE_SUM].count, sg_run_sum_task, work, err));
    } while (work->end_block < n_blocks);
    SG_TRY(sg_parallel_for(team, work->stages[SG_STAGE_MERGE].count, sg_run_merge_task, work, err));
    return sg_parallel_for(team, work->stages[SG_STAGE_FINISH].count, sg_run_finish_task, work, err);
}
