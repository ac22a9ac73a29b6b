/* What the parts of sg_histograms_build share: a batch's work, and its tasks.
 *
 * Each tile of a node and its sibling is made in one of three ways, in up to three parallel stages that take
 * no lock:
 *
 *            SUM                         MERGE                         FINISH
 *   whole    all of it
 *   pieces   some rows into own sums     some slots of all the pieces  some bands
 *   sorted   some rows' entries by band  some entries of a busy band   some bands, from their entries
 *
 * A tile that is a small share of the batch is made whole. Sorting is for a sparse tile with so many slots
 * that clearing and merging them would cost more than the rows do. A histogram has each tile's planes side by
 * side. */
#ifndef SG_BOOST_HISTOGRAMS_WORK_H
#define SG_BOOST_HISTOGRAMS_WORK_H

#include "boost/histograms/build.h"

enum { SG_LIST_ROWS = 4096 };
#define SG_NOT_SEARCHED SIZE_MAX

typedef struct {
    uint32_t node; /* From sg_node_index. */
    size_t place;
    uint64_t n_rows;
    sg_pair *histogram; /* NULL if scratch will do. */
    bool keep;          /* For its children's sake. */
    bool hold;          /* For a request about its bins. */
} sg_target_node;

/* A node that is built from its rows and, if their parent's histogram is at hand, its sibling. */
typedef struct {
    uint32_t tree;
    sg_target_node built, derived;
    sg_pair *parent;
    uint32_t parent_node;
} sg_sibling_unit;

typedef enum { SG_TILE_WHOLE, SG_TILE_IN_PIECES, SG_TILE_SORTED } sg_tile_way;
typedef enum { SG_STAGE_SUM, SG_STAGE_MERGE, SG_STAGE_FINISH, SG_N_STAGES } sg_stage;

/* Neighbours among the tasks of one stage. */
typedef struct {
    uint32_t first, count;
} sg_task_run;

typedef struct {
    const sg_sibling_unit *unit;
    const sg_tile *tile;
    sg_tile_way way;
    sg_task_run pieces; /* The tile's tasks in SUM. */
    /* Ranks among the node's rows in SUM, slots or pieces in MERGE, and the tile's bands in FINISH. */
    size_t begin, end;
    uint32_t band;     /* Of a sorted tile in MERGE. */
    sg_task_run parts; /* In FINISH: the tasks in MERGE that summed its one band, if any. */
    /* Where it puts a tile's or a band's sums among the work's, or a piece's totals. */
    size_t sums_at, totals_at;
    /* Where a sorted piece is: in the scratch of this thread. */
    int thread;
    size_t sorted_at;
} sg_histogram_task;

#define SG_IN_OWN_HISTOGRAM SIZE_MAX /* As sums_at. */

typedef struct {
    _Alignas(64) sg_pair *tile; /* These four have all planes. */
    sg_pair *section;
    sg_pair *band;     /* All zero between tasks. */
    sg_pair *totals;   /* Of both nodes. */
    uint8_t *marks;    /* As sg_add_sorted sets them for `band`. */
    uint32_t *rows;    /* SG_LIST_ROWS + SG_ROW_LOOKAHEAD. */
    uint32_t *sorting; /* For sg_sort_by_band. */
    size_t sorting_capacity;
    sg_buf
        sorted; /* For each of its sorted pieces: gradients by plane, where each band starts, and entries. */
    sg_pool pool;
} sg_histogram_scratch;

typedef struct {
    sg_histogram_task *items;
    size_t count, capacity;
} sg_task_list;

typedef struct {
    const sg_bin_matrix *matrix;
    sg_cpu_level cpu;
    const sg_histogram_request *request;
    sg_sibling_unit *units;
    size_t n_units;
    sg_pair *totals;               /* By node and plane. */
    sg_histogram_scratch *scratch; /* By thread. */
    size_t first_block, end_block; /* Whose rows SUM takes now. */

    sg_task_list stages[SG_N_STAGES];
    bool has_sorted;
    sg_pair *sums;
    size_t sums_capacity;
    sg_pool sums_pool;
} sg_histogram_work;

/* Whether it may be sorted: its sums would crowd the second-level cache. */
static inline bool sg_has_large_sparse_tile(const sg_setup *setup)
{
    const sg_tile *tile = setup->layout.tiles;
    return tile->is_sparse && setup->n_planes * tile->n_slots * sizeof(sg_pair) > 1 << 18;
}

/* Cuts the units into tasks. With `in_windows`, SUM may run several times. False if memory is short. */
bool sg_plan_tasks(sg_histogram_work *work, int n_threads, bool in_windows);
void sg_release_tasks(sg_histogram_work *work);

sg_parallel_task sg_run_sum_task, sg_run_merge_task, sg_run_finish_task;

uint64_t sg_count_node_rows(const sg_bin_matrix *matrix, uint32_t node, size_t first_block, size_t end_block);
/* Where a task puts its sums. */
sg_pair *sg_task_sums(const sg_histogram_work *work, const sg_histogram_task *task);
/* Adds one band of a run of sorted pieces to its slots, whose planes lie `stride` apart. */
void sg_add_sorted_band(const sg_histogram_work *work, sg_task_run pieces, uint32_t band, sg_pair *slots,
                        size_t stride, uint8_t *marks);
/* Derives and shows the sections of a tile that is made whole. The thread's scratch has the built node's
 * totals. */
void sg_finish_tile(const sg_histogram_work *work, const sg_histogram_task *task, sg_pair *built, int thread);

#endif
