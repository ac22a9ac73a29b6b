/* Cuts a batch's tiles into tasks, by estimates of their costs. The unit of cost is one update of a dense
 * tile.
 *
 * Threads take tasks in order. Each piece has sums to clear and merge, so pieces start large, and shrink with
 * the work that is left until all threads finish together. */
#include <stdlib.h>

#include "boost/histograms/work.h"

enum {
    SLOT_COST = 2,         /* To clear or derive a slot, and search it. */
    SORTED_ENTRY_COST = 5, /* To add it to its band. */
    PIECE_SLOT_COST = 4,   /* To clear a piece's slot, and merge it. */
    LEAST_TASK = 8192,
    TASKS_PER_THREAD = 4, /* In the stages where a task has no cost of its own. */
    /* A sorted piece should stay in the second-level cache, and have a run of entries for each band. */
    SORTED_ENTRIES = 1 << 15,
    LEAST_ENTRIES_PER_BAND = 32,
    HUGE_TILE_BYTES = 16 << 20,
};

typedef struct {
    sg_histogram_work *work;
    const sg_setup *setup;
    double n_threads;
    bool in_windows, failed;
    double cost, cost_left; /* Of the batch. */
    double least_piece;     /* What a piece of the present tile costs at least. */
    double sorted_bytes_left;
    size_t n_sums;
} task_plan;

static double summing_cost(const task_plan *plan, const sg_histogram_task *whole)
{
    return (double)plan->setup->n_planes * (double)whole->unit->built.n_rows * whole->tile->updates_per_row;
}

static double finishing_cost(const task_plan *plan, const sg_histogram_task *whole, size_t n_slots)
{
    return (double)(plan->setup->n_planes * n_slots * SLOT_COST * (whole->unit->parent ? 2 : 1));
}

static double adding_cost(const task_plan *plan, const sg_histogram_task *whole, double entries_per_row)
{
    return whole->way != SG_TILE_SORTED ? 0
                                        : (double)(plan->setup->n_planes * whole->unit->built.n_rows) *
                                              entries_per_row * SORTED_ENTRY_COST;
}

static void add_task(task_plan *plan, sg_stage stage, const sg_histogram_task *task)
{
    sg_task_list *list = &plan->work->stages[stage];
    if (list->count < list->capacity || SG_GROW(list->items, list->capacity, list->count + 1))
        list->items[list->count++] = *task;
    else
        plan->failed = true;
}

/* Returns where so many slots of each plane start. No two tasks share a cache line. */
static size_t reserve_sums(task_plan *plan, size_t n_slots)
{
    size_t at = plan->n_sums;
    plan->n_sums += SG_ROUND_UP(plan->setup->n_planes * n_slots, 64 / sizeof(sg_pair));
    return at;
}

/* Into how many pieces a batch may be cut, if each has so many sums. */
static size_t most_pieces(size_t n_sums, size_t n_threads)
{
    size_t affordable = ((8 + n_threads) << 20) / (n_sums * sizeof(sg_pair));
    return SG_MAX(2 * n_threads, SG_MIN(affordable, 8 * n_threads));
}

static double sorted_row_bytes(const sg_setup *setup)
{
    return setup->layout.tiles->entries_per_row * sizeof(sg_sorted_entry) +
           (double)(setup->n_planes * sizeof(sg_gradient));
}

/* Of a batch. */
static double most_sorted_bytes(const sg_setup *setup, uint64_t n_threads)
{
    return (double)SG_MAX((16 + 2 * n_threads) << 20, setup->histogram_bytes);
}

uint64_t sg_histograms_scratch_bytes(const sg_setup *setup, uint64_t n_threads, uint64_t n_batched)
{
    const sg_layout *layout = &setup->layout;
    uint64_t n_sums = setup->n_planes * layout->most_tile_slots, tile_bytes = n_sums * sizeof(sg_pair),
             n_pieces = n_threads > 1 ? most_pieces(n_sums, n_threads) * 3 / 2 : 0;
    uint64_t n_other_sums =
        setup->n_planes * (layout->most_band_slots + sg_layout_most_section_slots(layout));
    double updates_per_row = 0;
    for (size_t t = 0; t < layout->n_tiles; t++)
        updates_per_row += layout->tiles[t].updates_per_row;
    double n_updates = (double)setup->n_rows * (double)setup->n_planes * updates_per_row;
    double piece_bytes =
        fmin((double)(n_pieces * tile_bytes), 2 * n_updates / PIECE_SLOT_COST * sizeof(sg_pair) +
                                                  (double)(n_batched * setup->histogram_bytes));
    double n_sorted_rows = (double)setup->n_rows * (double)setup->trees_per_round,
           sorted_bytes = fmin(most_sorted_bytes(setup, n_threads), n_sorted_rows * sorted_row_bytes(setup));
    return n_threads * (tile_bytes + n_other_sums * sizeof(sg_pair)) +
           n_batched * layout->n_tiles * sizeof(sg_histogram_task) +
           (uint64_t)(piece_bytes + (sg_has_large_sparse_tile(setup) ? sorted_bytes : 0));
}

static double piece_overhead(const task_plan *plan, size_t n_slots)
{
    return PIECE_SLOT_COST * (double)(plan->setup->n_planes * n_slots);
}

/* Smaller pieces cost more in all, and larger ones keep the other threads waiting at the end. The geometric
 * mean of a piece's overhead and a thread's share balances the two. A share is a whole number of them. */
static double least_piece(const task_plan *plan, const sg_tile *tile)
{
    size_t n_threads = (size_t)plan->n_threads,
           most_in_a_share = most_pieces(plan->setup->n_planes * tile->n_slots, n_threads) / n_threads;
    double share = plan->cost / plan->n_threads, overhead = piece_overhead(plan, tile->n_slots);
    double n_in_a_share = sg_clamp(floor(sqrt(share / overhead)), 1, (double)most_in_a_share);
    return n_threads > 1 ? SG_MAX(share / n_in_a_share, overhead / 2) : INFINITY;
}

static double next_piece(const task_plan *plan)
{
    return SG_MAX(plan->cost_left / (2 * plan->n_threads), plan->least_piece);
}

/* Sorting costs each entry more, and each slot less: much less if the sums would not fit any cache. It also
 * divides finely. So it pays unless the node has enough rows for a piece on every thread. */
static bool sorting_pays(const task_plan *plan, const sg_histogram_task *whole)
{
    if (!whole->tile->is_sparse || !sg_has_large_sparse_tile(plan->setup))
        return false;
    bool is_huge = plan->setup->n_planes * whole->tile->n_slots * sizeof(sg_pair) > HUGE_TILE_BYTES;
    return summing_cost(plan, whole) <
           plan->n_threads * piece_overhead(plan, whole->tile->n_slots) * (is_huge ? 2 : 0.5);
}

/* What it costs in the stage SUM, if it is not cut. */
static double whole_cost(const task_plan *plan, const sg_histogram_task *whole)
{
    return summing_cost(plan, whole) +
           (sorting_pays(plan, whole) ? 0 : finishing_cost(plan, whole, whole->tile->n_slots));
}

static sg_tile_way choose_way(task_plan *plan, const sg_histogram_task *whole)
{
    if (plan->in_windows)
        return SG_TILE_IN_PIECES;
    double n_bytes = (double)whole->unit->built.n_rows * sorted_row_bytes(plan->setup);
    if (sorting_pays(plan, whole) && n_bytes <= plan->sorted_bytes_left) {
        plan->sorted_bytes_left -= n_bytes;
        return SG_TILE_SORTED;
    }
    return whole_cost(plan, whole) > 1.25 * next_piece(plan) ? SG_TILE_IN_PIECES : SG_TILE_WHOLE;
}

static size_t piece_rows(const task_plan *plan, const sg_histogram_task *whole, size_t n_left)
{
    const sg_tile *tile = whole->tile;
    double row_cost = (double)plan->setup->n_planes * tile->updates_per_row;
    if (whole->way == SG_TILE_WHOLE)
        return n_left;
    if (whole->way == SG_TILE_IN_PIECES) {
        size_t n_pieces = (size_t)((double)n_left * row_cost / next_piece(plan) + 0.5);
        return n_pieces > 1 ? SG_CEIL_DIV(n_left, n_pieces) : n_left;
    }
    double n_entries = plan->cost / plan->n_threads / TASKS_PER_THREAD / row_cost * tile->entries_per_row;
    n_entries = SG_MAX(SG_MIN(n_entries, SORTED_ENTRIES), (double)(LEAST_ENTRIES_PER_BAND * tile->n_bands));
    return (size_t)SG_MIN(ceil(n_entries / tile->entries_per_row), (double)SG_MIN(n_left, SG_LIST_ROWS));
}

static void plan_sums(task_plan *plan, sg_histogram_task task)
{
    sg_task_list *list = &plan->work->stages[SG_STAGE_SUM];
    size_t first = list->count, n_rows = task.unit->built.n_rows;
    double row_cost = (double)plan->setup->n_planes * task.tile->updates_per_row;
    task.way = choose_way(plan, &task);
    plan->work->has_sorted |= task.way == SG_TILE_SORTED;
    do {
        task.begin = task.end;
        task.end += piece_rows(plan, &task, n_rows - task.begin);
        if (task.way != SG_TILE_WHOLE)
            task.totals_at = reserve_sums(plan, 1);
        bool has_sums = task.way == SG_TILE_IN_PIECES && (task.begin || !task.unit->built.histogram);
        task.sums_at = has_sums ? reserve_sums(plan, task.tile->n_slots) : SG_IN_OWN_HISTOGRAM;
        add_task(plan, SG_STAGE_SUM, &task);
        plan->cost_left -= (double)(task.end - task.begin) * row_cost;
    } while (task.end < n_rows);
    plan->cost_left -= whole_cost(plan, &task) - summing_cost(plan, &task);
    for (size_t i = first; i < list->count; i++)
        list->items[i].pieces = (sg_task_run){(uint32_t)first, (uint32_t)(list->count - first)};
}

/* Cuts [0, n) into tasks of MERGE, of which each has its own sums if `n_slots` is not 0. */
static sg_task_run plan_merges(task_plan *plan, sg_histogram_task task, size_t n, size_t step, size_t n_slots)
{
    sg_task_run run = {(uint32_t)plan->work->stages[SG_STAGE_MERGE].count};
    for (task.begin = 0; task.begin < n; task.begin = task.end, run.count++) {
        task.end = SG_MIN(task.begin + step, n);
        task.sums_at = n_slots ? reserve_sums(plan, n_slots) : task.sums_at;
        add_task(plan, SG_STAGE_MERGE, &task);
    }
    return run;
}

static void plan_finishes(task_plan *plan, sg_histogram_task task, double task_cost)
{
    const sg_band *bands = plan->setup->layout.bands + task.tile->first_band;
    double cost = 0;
    task.begin = 0;
    for (uint32_t b = 0; b < task.tile->n_bands; b++) {
        double adding = adding_cost(plan, &task, bands[b].entries_per_row);
        double n_parts = adding / SG_MAX(task_cost / 2, piece_overhead(plan, bands[b].n_slots));
        bool is_busy = n_parts >= 2 && task.pieces.count > 1;
        if (b > task.begin && (is_busy || task.parts.count || cost >= task_cost)) {
            task.end = b;
            add_task(plan, SG_STAGE_FINISH, &task);
            task.begin = b;
            cost = 0;
        }
        task.band = b;
        task.parts = is_busy ? plan_merges(plan, task, task.pieces.count,
                                           (size_t)ceil(task.pieces.count / n_parts), bands[b].n_slots)
                             : (sg_task_run){0};
        cost += adding + finishing_cost(plan, &task, bands[b].n_slots);
    }
    task.end = task.tile->n_bands;
    add_task(plan, SG_STAGE_FINISH, &task);
}

/* A tile's first task in SUM stands for the whole tile. */
static void plan_later_stages(task_plan *plan)
{
    const sg_task_list *list = &plan->work->stages[SG_STAGE_SUM];
    double merging = 0, finishing = 0, n_tasks = plan->n_threads * TASKS_PER_THREAD;
    for (size_t i = 0; i < list->count; i += list->items[i].pieces.count) {
        const sg_histogram_task *whole = &list->items[i];
        if (whole->way == SG_TILE_IN_PIECES)
            merging += (double)((whole->pieces.count - 1) * plan->setup->n_planes * whole->tile->n_slots);
        if (whole->way != SG_TILE_WHOLE)
            finishing += finishing_cost(plan, whole, whole->tile->n_slots) +
                         adding_cost(plan, whole, whole->tile->entries_per_row);
    }
    for (size_t i = 0; i < list->count; i += list->items[i].pieces.count) {
        const sg_histogram_task *whole = &list->items[i];
        if (whole->way == SG_TILE_IN_PIECES && whole->pieces.count > 1) {
            size_t n_slots = (size_t)(fmax(merging / n_tasks, LEAST_TASK) / (whole->pieces.count - 1));
            plan_merges(plan, *whole, plan->setup->n_planes * whole->tile->n_slots,
                        SG_ROUND_UP(n_slots + 1, 64), 0);
        }
        if (whole->way != SG_TILE_WHOLE)
            plan_finishes(plan, *whole,
                          plan->n_threads > 1 ? fmax(finishing / n_tasks, LEAST_TASK) : INFINITY);
    }
}

bool sg_plan_tasks(sg_histogram_work *work, int n_threads, bool in_windows)
{
    task_plan plan = {work, work->matrix->setup, n_threads, in_windows};
    const sg_layout *layout = &plan.setup->layout;
    work->has_sorted = false;
    for (size_t stage = 0; stage < SG_N_STAGES; stage++)
        work->stages[stage].count = 0;
    for (const sg_tile *tile = layout->tiles; tile < layout->tiles + layout->n_tiles; tile++) {
        for (const sg_sibling_unit *unit = work->units; unit < work->units + work->n_units; unit++) {
            plan.cost += whole_cost(&plan, &(sg_histogram_task){unit, tile});
        }
    }
    plan.cost_left = plan.cost;
    plan.sorted_bytes_left = most_sorted_bytes(plan.setup, (uint64_t)n_threads);
    /* Tile by tile, so that a tile's rows are fetched from memory once for all nodes. */
    for (const sg_tile *tile = layout->tiles; tile < layout->tiles + layout->n_tiles; tile++) {
        plan.least_piece = least_piece(&plan, tile);
        for (const sg_sibling_unit *unit = work->units; unit < work->units + work->n_units; unit++)
            plan_sums(&plan, (sg_histogram_task){unit, tile});
    }
    if (!plan.failed)
        plan_later_stages(&plan);
    if (plan.n_sums > work->sums_capacity) {
        /* Room to spare costs nothing until it is touched. */
        sg_pool_release(&work->sums_pool);
        work->sums_capacity =
            SG_POOL_NEW(&work->sums_pool, work->sums, 2 * plan.n_sums) ? 2 * plan.n_sums : 0;
    }
    return !plan.failed && plan.n_sums <= work->sums_capacity;
}

void sg_release_tasks(sg_histogram_work *work)
{
    for (size_t stage = 0; stage < SG_N_STAGES; stage++)
        free(work->stages[stage].items);
    sg_pool_release(&work->sums_pool);
}
