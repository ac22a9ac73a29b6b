/* From rows to histograms. add_piece lists a node's rows for the kernels of boost/kernels/histogram.c, which
 * sum their gradients. finish_tile derives the sibling and passes each section to the caller's visitor, which
 * searches it (boost/splits/search.c) or summarizes it (boost/splits/summary_search.c).
 * A histogram has each tile's planes side by side. */
#include "boost/histograms/build.h"

#include <pthread.h>
#include <stdlib.h>

#include "boost/histograms/cache.h"

enum { LIST_ROWS = 4096 };
#define NOT_SEARCHED SIZE_MAX

typedef struct {
    uint32_t node; /* From sg_node_index. */
    size_t place;
    uint64_t n_rows;
    sg_pair *histogram; /* NULL if a thread's scratch will do. */
    bool keep;          /* For its children's sake. */
    bool hold;          /* For a request about its bins. */
} target_node;

/* A node that is built from its rows and, if their parent's histogram is at hand, its sibling. */
typedef struct {
    uint32_t tree;
    target_node built, derived;
    sg_pair *parent;
} sibling_unit;

typedef struct {
    const sibling_unit *unit;
    uint32_t tile, piece, n_pieces;
    /* Only those of piece 0 are used. */
    pthread_mutex_t lock;
    uint32_t n_pieces_done;
} histogram_task;

typedef struct {
    sg_pair *built, *derived; /* A tile and a section, in all planes. */
    sg_pair *totals;          /* Of both nodes. */
    uint32_t *rows;           /* LIST_ROWS + SG_ROW_LOOKAHEAD. */
} histogram_scratch;

typedef struct {
    const sg_bin_matrix *matrix;
    sg_cpu_level cpu;
    const sg_histogram_request *request;
    histogram_task *tasks;
    histogram_scratch *scratch; /* By thread. */
} histogram_work;

enum { PREFETCHED_ROWS = 512 };

static void add_listed(const histogram_work *work, const histogram_task *task, const uint32_t *rows,
                       size_t n_rows, sg_pair *slots)
{
    const sg_bin_matrix *matrix = work->matrix;
    const sg_tile *tile = &matrix->setup->layout.tiles[task->tile];
    size_t first_output = work->request->trees[task->unit->tree].first_output;
    const sg_pair *quanta = work->request->quanta + task->unit->tree * matrix->setup->n_planes;
    for (size_t plane = 0; plane < matrix->setup->n_planes; plane++, slots += tile->n_slots) {
        sg_row_list list = {
            rows, n_rows,
            sg_bin_matrix_gradients(matrix, sg_setup_gradient_index(matrix->setup, first_output, plane), 0),
            matrix->gradient_stride, quanta[plane]};
        if (tile->is_sparse)
            sg_add_sparse[work->cpu](slots, &list, matrix->starts, matrix->entries);
        else
            sg_add_dense[work->cpu](slots, &list, sg_bin_matrix_tile(matrix, first_output, task->tile));
    }
}

static void prefetch_segment(const sg_row_block *block, uint32_t node)
{
    sg_segment segment = block->segments[node];
    for (size_t at = segment.begin; at < SG_MIN(segment.end, segment.begin + PREFETCHED_ROWS); at += 32)
        __builtin_prefetch(block->order + at);
}

/* Strings the node's segments into lists, so that prefetching runs on from one block into the next. */
static void add_piece(const histogram_work *work, const histogram_task *task, uint32_t *rows, sg_pair *slots)
{
    const sg_bin_matrix *matrix = work->matrix;
    size_t n = 0, end = matrix->n_blocks * (task->piece + 1) / task->n_pieces;
    for (size_t b = matrix->n_blocks * task->piece / task->n_pieces; b < end; b++) {
        const sg_row_block *block = matrix->blocks[b];
        uint32_t position = (uint32_t)block->position;
        sg_segment segment = block->segments[task->unit->built.node];
        if (b + 1 < end) /* A deep node's short segments end before the processor would fetch ahead. */
            prefetch_segment(matrix->blocks[b + 1], task->unit->built.node);
        for (size_t at = segment.begin; at < segment.end;) {
            size_t n_taken = SG_MIN(segment.end - at, LIST_ROWS - n);
            for (size_t i = 0; i < n_taken; i++)
                rows[n + i] = position + block->order[at + i];
            at += n_taken;
            n += n_taken;
            if (n == LIST_ROWS) {
                add_listed(work, task, rows, n - SG_ROW_LOOKAHEAD, slots);
                memcpy(rows, rows + n - SG_ROW_LOOKAHEAD, SG_ROW_LOOKAHEAD * sizeof *rows);
                n = SG_ROW_LOOKAHEAD;
            }
        }
    }
    if (!n)
        return;
    for (size_t i = 0; i < SG_ROW_LOOKAHEAD; i++)
        rows[n + i] = rows[n - 1];
    add_listed(work, task, rows, n, slots);
}

static sg_pair sum_first_feature(const sg_section *section, const sg_pair *slots)
{
    return sg_pair_sum(slots, sg_section_stride(section), section->n_bins);
}

static sg_pair tile_total(const sg_layout *layout, const sg_tile *tile, const sg_pair *slots)
{
    return tile->is_sparse ? slots[0] : sum_first_feature(&layout->sections[tile->first_section], slots);
}

static void fill_common_bins(const histogram_work *work, const sg_section *section, sg_pair total,
                             sg_pair *slots)
{
    sg_pair sums[SG_LANES] = {{0}};
    if (section->is_category)
        sums[0] = sum_first_feature(section, slots);
    else
        sg_sum_lanes[work->cpu](slots, section->n_bins, sums);
    for (size_t lane = 0; lane < section->n_features; lane++) {
        size_t common = work->matrix->setup->bins[section->features[lane]].common_bin;
        slots[common * sg_section_stride(section) + lane] = sg_pair_subtract(total, sums[lane]);
    }
}

/* Features that share a column are the digits of its value. Sums each one's bins out of the column's, from
 * the highest digit. This overwrites the shared columns' sums, so call it once for a histogram. */
static void spread_shared_columns(const sg_tile *tile, sg_pair *slots)
{
    for (const sg_tile_feature *member = tile->members + tile->n_members; member-- > tile->members;) {
        sg_pair *shared = slots + tile->shape.bases[member->column];
        for (size_t digit = 0; member->is_sharing && digit < member->n_digits; digit++) {
            const sg_pair *run = shared + digit * member->digit_value;
            sg_pair sum = {0};
            for (size_t rest = 0; rest < member->digit_value; rest++) {
                sum = sg_pair_add(sum, run[rest]);
                shared[rest] = digit ? sg_pair_add(shared[rest], run[rest]) : run[rest];
            }
            slots[member->base + (member->first_bin + digit) * member->stride] = sum;
        }
    }
}

static void show(const histogram_work *work, const target_node *node, sg_section_view view)
{
    view.place = node->place;
    view.n_rows = node->n_rows;
    if (node->place != NOT_SEARCHED)
        work->request->visit(work->request->context, &view);
}

static void finish_tile(const histogram_work *work, const histogram_task *task, sg_pair *built, int thread)
{
    const sg_layout *layout = &work->matrix->setup->layout;
    const sg_tile *tile = &layout->tiles[task->tile];
    const sibling_unit *unit = task->unit;
    size_t n_planes = work->matrix->setup->n_planes, stride = tile->n_slots;
    sg_pair *parent = unit->parent ? unit->parent + n_planes * tile->first_slot : NULL;
    sg_pair *totals = work->scratch[thread].totals, *derived_totals = totals + n_planes;
    for (size_t plane = 0; plane < n_planes; plane++) {
        spread_shared_columns(tile, built + plane * stride);
        totals[plane] = tile_total(layout, tile, built + plane * stride);
        if (parent)
            derived_totals[plane] =
                sg_pair_subtract(tile_total(layout, tile, parent + plane * stride), totals[plane]);
        if (parent && tile->is_sparse)
            parent[plane * stride] = derived_totals[plane];
    }
    for (size_t s = 0; s < tile->n_sections; s++) {
        const sg_section *section = &layout->sections[tile->first_section + s];
        sg_pair *slots = built + section->first_slot;
        for (size_t plane = 0; tile->is_sparse && plane < n_planes; plane++)
            fill_common_bins(work, section, totals[plane], slots + plane * stride);
        show(work, &unit->built, (sg_section_view){.totals = totals, section, slots, stride, thread});
        if (!parent)
            continue;
        /* A histogram that is kept takes its parent's place. */
        sg_pair *derived =
            unit->derived.histogram ? parent + section->first_slot : work->scratch[thread].derived;
        size_t derived_stride = unit->derived.histogram ? stride : section->n_slots;
        for (size_t plane = 0; plane < n_planes; plane++)
            sg_combine[work->cpu](derived + plane * derived_stride,
                                  parent + plane * stride + section->first_slot, slots + plane * stride, -1,
                                  section->n_slots);
        show(work, &unit->derived,
             (sg_section_view){.totals = derived_totals, section, derived, derived_stride, thread});
    }
}

/* True for the last piece to arrive. */
static bool merge_piece(const histogram_work *work, histogram_task *task, const sg_pair *piece,
                        sg_pair *whole, size_t n_slots)
{
    histogram_task *first = task - task->piece;
    pthread_mutex_lock(&first->lock);
    if (first->n_pieces_done)
        sg_combine[work->cpu](whole, whole, piece, 1, n_slots);
    else
        memcpy(whole, piece, n_slots * sizeof *whole);
    bool last = ++first->n_pieces_done == task->n_pieces;
    pthread_mutex_unlock(&first->lock);
    return last;
}

static sg_status run_histogram_task(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const histogram_work *work = context;
    histogram_task *task = &work->tasks[index];
    const sg_tile *tile = &work->matrix->setup->layout.tiles[task->tile];
    const histogram_scratch *scratch = &work->scratch[thread];
    size_t n_planes = work->matrix->setup->n_planes, n_slots = n_planes * tile->n_slots;
    sg_pair *whole = task->unit->built.histogram ? task->unit->built.histogram + n_planes * tile->first_slot
                                                 : scratch->built;
    sg_pair *piece = task->n_pieces > 1 ? scratch->built : whole;
    memset(piece, 0, n_slots * sizeof *piece);
    add_piece(work, task, scratch->rows, piece);
    if (task->n_pieces == 1 || merge_piece(work, task, piece, whole, n_slots))
        finish_tile(work, task, whole, thread);
    return SG_OK;
}

/* The rest decides what to build, derive and keep, and cuts that into tasks. None of it changes a sum. */

/* Storing a slot and fetching it again costs about as much as this many updates. */
enum { KEEPING_COST = 4, MIN_PIECE_UPDATES_PER_SLOT = 8, PIECES_PER_THREAD = 8 };

/* Reading a row again, for the few features whose bins are fetched, costs about as much as holding so many
 * slots. */
enum { REREADING_COST = 256 };

struct sg_histograms {
    histogram_work work;
    sg_histogram_cache cache;
    double updates_per_row;
    sibling_unit *units;
    size_t n_units, n_tasks, tasks_capacity;
    sg_searched_node *searched;
    sg_pool pool;
};

sg_status sg_histograms_new(const sg_bin_matrix *matrix, int n_threads, sg_cpu_level cpu, size_t budget_bytes,
                            sg_histograms **out, sg_error *err)
{
    const sg_setup *setup = matrix->setup;
    *out = NULL;
    sg_histograms *self = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (sg_histograms){{matrix, cpu}, {setup->histogram_bytes, budget_bytes}};
    for (size_t t = 0; t < setup->layout.n_tiles; t++)
        self->updates_per_row += setup->layout.tiles[t].updates_per_row;
    SG_POOL_NEW(&self->pool, self->units, setup->max_batch_nodes);
    SG_POOL_NEW(&self->pool, self->searched, setup->max_batch_nodes);
    histogram_scratch *scratch = SG_POOL_NEW(&self->pool, self->work.scratch, (size_t)n_threads);
    for (int thread = 0; scratch && thread < n_threads; thread++) {
        SG_POOL_NEW(&self->pool, scratch[thread].built, setup->n_planes * setup->layout.most_tile_slots);
        SG_POOL_NEW(&self->pool, scratch[thread].totals, 2 * setup->n_planes);
        SG_POOL_NEW(&self->pool, scratch[thread].derived,
                    setup->n_planes * sg_layout_most_section_slots(&setup->layout));
        SG_POOL_NEW(&self->pool, scratch[thread].rows, LIST_ROWS + SG_ROW_LOOKAHEAD);
    }
    if (self->pool.failed) {
        sg_histograms_free(self);
        return sg_fail_memory(err);
    }
    *out = self;
    return SG_OK;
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

static void keep_or_return(sg_histograms *self, const target_node *node)
{
    if (node->histogram && node->keep && sg_cache_has_room(&self->cache, 0))
        sg_cache_keep(&self->cache, node->node, node->histogram);
    else
        sg_cache_return(&self->cache, node->histogram);
}

static void close_last_batch(sg_histograms *self)
{
    for (const sibling_unit *unit = self->units; unit < self->units + self->n_units; unit++) {
        if (!unit->derived.histogram)
            sg_cache_return(&self->cache, unit->parent);
        keep_or_return(self, &unit->built);
        keep_or_return(self, &unit->derived);
    }
    self->n_units = self->n_tasks = 0;
}

static target_node target_for(const sg_histograms *self, sg_tree_place tree, const sg_expansion *expansion,
                              uint32_t side, size_t *n_places)
{
    const sg_bin_matrix *matrix = self->work.matrix;
    bool is_root = expansion->parent == SG_NO_PARENT;
    uint32_t left = is_root ? 0 : self->work.request->trees[tree.index].nodes[expansion->parent].left;
    target_node target = {sg_node_index(tree, left + side),
                          expansion->searched[side] ? (*n_places)++ : NOT_SEARCHED};
    if (is_root && side)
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

static void add_units(sg_histograms *self, sg_tree_place tree, const sg_expansion *expansion,
                      size_t *n_places)
{
    target_node children[2];
    for (uint32_t side = 0; side < 2; side++)
        children[side] = target_for(self, tree, expansion, side, n_places);
    bool larger = children[1].n_rows > children[0].n_rows;
    sg_pair *parent = expansion->parent == SG_NO_PARENT
                          ? NULL
                          : sg_cache_take(&self->cache, sg_node_index(tree, expansion->parent));
    if (parent && expansion->searched[larger]) {
        children[larger].histogram = children[larger].keep || children[larger].hold ? parent : NULL;
        self->units[self->n_units++] =
            (sibling_unit){tree.index, children[!larger], children[larger], parent};
        return;
    }
    sg_cache_return(&self->cache, parent);
    for (uint32_t side = 0; side < 2; side++)
        if (expansion->searched[side])
            self->units[self->n_units++] =
                (sibling_unit){tree.index, children[side], {.place = NOT_SEARCHED}};
}

static int larger_first(const void *first, const void *second)
{
    const sibling_unit *a = first, *b = second;
    return SG_COMPARE(b->built.n_rows, a->built.n_rows);
}

/* False if memory is short. */
static bool add_tasks(sg_histograms *self, sibling_unit *unit, uint32_t tile_index, double piece_updates)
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
            (histogram_task){unit, tile_index, piece, n_pieces, PTHREAD_MUTEX_INITIALIZER};
    return true;
}

static void note_searched(sg_histograms *self, const target_node *node)
{
    if (node->place != NOT_SEARCHED)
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

sg_status sg_histograms_build(sg_histograms *self, const sg_histogram_request *request, sg_team team,
                              sg_error *err)
{
    self->work.request = request;
    close_last_batch(self);
    sg_cache_drop_before(&self->cache, oldest_open(request));
    size_t n_places = 0;
    for (sg_tree_place tree = {0, request->n_trees}; tree.index < tree.n_trees; tree.index++)
        for (size_t i = 0; i < request->batches[tree.index].n_expansions; i++)
            add_units(self, tree, &request->batches[tree.index].expansions[i], &n_places);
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
    return sg_parallel_for(team, self->n_tasks, run_histogram_task, &self->work, err);
}
