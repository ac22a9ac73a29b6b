/* From rows to sums, in the stages SUM and MERGE. It lists a node's rows for the kernels of
 * boost/kernels/histogram.c, which sum their gradients. finish_sections.c goes on from there. */
#include "boost/histograms/work.h"

enum { PREFETCHED_ROWS = 512 };

uint64_t sg_count_node_rows(const sg_bin_matrix *matrix, uint32_t node, size_t first_block, size_t end_block)
{
    uint64_t n_rows = 0;
    for (size_t b = first_block; b < end_block; b++)
        n_rows += matrix->blocks[b]->segments[node].end - matrix->blocks[b]->segments[node].begin;
    return n_rows;
}

/* Goes through a range of a node's rows, from block to block. */
typedef struct {
    sg_row_block *const *block, *const *end;
    uint32_t node;
    size_t n_skipped, n_left; /* The former from the start of the block's segment. */
} row_walk;

/* In a window, a piece takes the same share of the rows as it does of all. */
static row_walk start_walk(const sg_histogram_work *work, const sg_histogram_task *task)
{
    const sg_bin_matrix *matrix = work->matrix;
    const sg_target_node *node = &task->unit->built;
    uint64_t begin = task->begin, end = task->end;
    if (node->n_rows && work->end_block - work->first_block < matrix->n_blocks) {
        uint64_t n_rows = sg_count_node_rows(matrix, node->node, work->first_block, work->end_block);
        begin = begin * n_rows / node->n_rows;
        end = end * n_rows / node->n_rows;
    }
    return (row_walk){matrix->blocks + work->first_block, matrix->blocks + work->end_block, node->node, begin,
                      end - begin};
}

static void prefetch_segment(const sg_row_block *block, uint32_t node)
{
    sg_segment segment = block->segments[node];
    for (size_t at = segment.begin; at < SG_MIN(segment.end, segment.begin + PREFETCHED_ROWS); at += 32)
        __builtin_prefetch(block->order + at);
}

/* Strings the node's segments into one list, so that prefetching runs on from one block into the next.
 * Returns the number of rows, which is below `most` only at the end. */
static size_t list_rows(row_walk *walk, uint32_t *rows, size_t most)
{
    size_t n = 0;
    while (walk->n_left && n < most) {
        const sg_row_block *block = *walk->block;
        sg_segment segment = block->segments[walk->node];
        size_t length = segment.end - segment.begin;
        if (walk->n_skipped >= length) {
            walk->n_skipped -= length;
            walk->block++;
            continue;
        }
        if (walk->block + 2 <
            walk->end) /* A deep node's segments end before the processor would fetch ahead. */
            prefetch_segment(walk->block[2], walk->node);
        size_t n_taken = SG_MIN(SG_MIN(length - walk->n_skipped, walk->n_left), most - n);
        const uint16_t *from = block->order + segment.begin + walk->n_skipped;
        for (size_t i = 0, position = block->position; i < n_taken; i++)
            rows[n + i] = (uint32_t)position + from[i];
        n += n_taken;
        walk->n_skipped += n_taken;
        walk->n_left -= n_taken;
    }
    return n;
}

static void pad_list(uint32_t *rows, size_t n)
{
    uint32_t last = n ? rows[n - 1] : 0;
    for (size_t i = 0; i < SG_ROW_LOOKAHEAD; i++)
        rows[n + i] = last;
}

static sg_row_list plane_list(const sg_histogram_work *work, const sg_sibling_unit *unit, size_t plane,
                              const uint32_t *rows, size_t n_rows)
{
    const sg_bin_matrix *matrix = work->matrix;
    size_t index =
        sg_setup_gradient_index(matrix->setup, work->request->trees[unit->tree].first_output, plane);
    return (sg_row_list){rows, n_rows, sg_bin_matrix_gradients(matrix, index, 0), matrix->gradient_stride,
                         work->request->quanta[unit->tree * matrix->setup->n_planes + plane]};
}

static void add_listed(const sg_histogram_work *work, const sg_histogram_task *task, const uint32_t *rows,
                       size_t n_rows, sg_pair *slots)
{
    const sg_bin_matrix *matrix = work->matrix;
    size_t first_output = work->request->trees[task->unit->tree].first_output,
           tile_index = (size_t)(task->tile - matrix->setup->layout.tiles);
    for (size_t plane = 0; plane < matrix->setup->n_planes; plane++, slots += task->tile->n_slots) {
        sg_row_list list = plane_list(work, task->unit, plane, rows, n_rows);
        if (task->tile->is_sparse)
            sg_add_sparse[work->cpu](slots, &list, &matrix->sparse);
        else
            sg_add_dense[work->cpu](slots, &list, sg_bin_matrix_tile(matrix, first_output, tile_index));
    }
}

static void add_piece(const sg_histogram_work *work, const sg_histogram_task *task, uint32_t *rows,
                      sg_pair *slots)
{
    row_walk walk = start_walk(work, task);
    size_t n = list_rows(&walk, rows, SG_LIST_ROWS);
    while (walk.n_left) {
        sg_scratch_trim(work->matrix->scratch);
        add_listed(work, task, rows, n - SG_ROW_LOOKAHEAD, slots);
        memcpy(rows, rows + n - SG_ROW_LOOKAHEAD, SG_ROW_LOOKAHEAD * sizeof *rows);
        n = SG_ROW_LOOKAHEAD + list_rows(&walk, rows + SG_ROW_LOOKAHEAD, SG_LIST_ROWS - SG_ROW_LOOKAHEAD);
    }
    pad_list(rows, n);
    add_listed(work, task, rows, n, slots);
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

/* After a piece's last rows. A dense tile's total is that of its first feature. */
static void close_piece(const sg_setup *setup, const sg_tile *tile, sg_pair *slots, sg_pair *totals)
{
    const sg_section *first = &setup->layout.sections[tile->first_section];
    for (size_t plane = 0; plane < setup->n_planes; plane++, slots += tile->n_slots) {
        spread_shared_columns(tile, slots);
        totals[plane] =
            tile->is_sparse ? slots[0] : sg_pair_sum(slots, sg_section_stride(first), first->n_bins);
    }
}

typedef struct {
    sg_gradient *gradients;
    uint32_t *starts;
    sg_sorted_entry *entries;
} sorted_piece;

static sorted_piece sorted_piece_of(const sg_histogram_work *work, const sg_histogram_task *task)
{
    sg_gradient *gradients = (sg_gradient *)(work->scratch[task->thread].sorted.data + task->sorted_at);
    uint32_t *starts = (uint32_t *)(gradients + work->matrix->setup->n_planes * (task->end - task->begin));
    return (sorted_piece){gradients, starts, starts + task->tile->n_bands + 1};
}

static sg_status sort_piece(const sg_histogram_work *work, sg_histogram_task *task, int thread, sg_error *err)
{
    sg_histogram_scratch *own = &work->scratch[thread];
    row_walk walk = start_walk(work, task);
    const sg_sparse_rows *tile = &work->matrix->sparse;
    size_t n_planes = work->matrix->setup->n_planes, n_rows = list_rows(&walk, own->rows, SG_LIST_ROWS),
           n_entries = sg_count_entries(own->rows, n_rows, tile);
    pad_list(own->rows, n_rows);
    task->thread = thread;
    task->sorted_at = own->sorted.size;
    size_t n_bytes =
        n_planes * n_rows * sizeof(sg_gradient) + (tile->n_bands + 1 + n_entries) * sizeof(uint32_t);
    if (n_entries > UINT32_MAX || !sg_buf_extend(&own->sorted, SG_ROUND_UP(n_bytes, sizeof(sg_gradient))) ||
        !SG_GROW(own->sorting, own->sorting_capacity, 2 * (n_entries + SG_SORTING_OVERRUN)))
        return sg_fail_memory(err);
    sorted_piece piece = sorted_piece_of(work, task);
    sg_sort_by_band[work->cpu](&(sg_sorted_rows){piece.starts, piece.entries}, own->rows, n_rows, tile,
                               own->sorting, n_entries);
    for (size_t plane = 0; plane < n_planes; plane++) {
        sg_row_list list = plane_list(work, task->unit, plane, own->rows, n_rows);
        work->sums[task->totals_at + plane] = sg_gather_gradients(piece.gradients + plane * n_rows, &list);
    }
    return SG_OK;
}

void sg_add_sorted_band(const sg_histogram_work *work, sg_task_run pieces, uint32_t band, sg_pair *slots,
                        size_t stride, uint8_t *marks)
{
    const sg_setup *setup = work->matrix->setup;
    const sg_histogram_task *first = work->stages[SG_STAGE_SUM].items + pieces.first;
    const sg_pair *quanta = work->request->quanta + first->unit->tree * setup->n_planes;
    for (const sg_histogram_task *task = first, *end = first + pieces.count; task < end; task++) {
        if (task + 1 < end) { /* The pieces lie far apart, and mostly in other threads' caches. */
            sorted_piece next = sorted_piece_of(work, task + 1);
            sg_prefetch(next.entries + next.starts[band], 256);
        }
        sorted_piece piece = sorted_piece_of(work, task);
        for (size_t plane = 0; plane < setup->n_planes; plane++)
            sg_add_sorted(slots + plane * stride, marks, setup->layout.bands[band].first_slot,
                          piece.entries + piece.starts[band], piece.starts[band + 1] - piece.starts[band],
                          piece.gradients + plane * (task->end - task->begin), quanta[plane]);
    }
}

sg_pair *sg_task_sums(const sg_histogram_work *work, const sg_histogram_task *task)
{
    sg_pair *histogram = task->unit->built.histogram;
    if (task->sums_at != SG_IN_OWN_HISTOGRAM)
        return work->sums + task->sums_at;
    return histogram ? histogram + work->matrix->setup->n_planes * task->tile->first_slot : NULL;
}

sg_status sg_run_sum_task(void *context, size_t index, int thread, sg_error *err)
{
    const sg_histogram_work *work = context;
    const sg_setup *setup = work->matrix->setup;
    sg_histogram_task *task = &work->stages[SG_STAGE_SUM].items[index];
    const sg_histogram_scratch *own = &work->scratch[thread];
    sg_scratch_trim(work->matrix->scratch);
    if (task->way == SG_TILE_SORTED)
        return sort_piece(work, task, thread, err);
    sg_pair *slots = sg_task_sums(work, task);
    slots = slots ? slots : own->tile;
    if (!work->first_block)
        memset(slots, 0, setup->n_planes * task->tile->n_slots * sizeof *slots);
    add_piece(work, task, own->rows, slots);
    if (work->end_block < work->matrix->n_blocks)
        return SG_OK;
    close_piece(setup, task->tile, slots,
                task->way == SG_TILE_WHOLE ? own->totals : work->sums + task->totals_at);
    if (task->way == SG_TILE_WHOLE)
        sg_finish_tile(work, task, slots, thread);
    return SG_OK;
}

sg_status sg_run_merge_task(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const sg_histogram_work *work = context;
    const sg_histogram_task *task = &work->stages[SG_STAGE_MERGE].items[index],
                            *pieces = work->stages[SG_STAGE_SUM].items + task->pieces.first;
    sg_pair *sums = sg_task_sums(work, task);
    if (task->way == SG_TILE_IN_PIECES) {
        for (size_t i = 1; i < task->pieces.count; i++)
            sg_combine[work->cpu](sums + task->begin, sums + task->begin,
                                  sg_task_sums(work, &pieces[i]) + task->begin, 1, task->end - task->begin);
        return SG_OK;
    }
    size_t n_slots = work->matrix->setup->layout.bands[task->band].n_slots;
    memset(sums, 0, work->matrix->setup->n_planes * n_slots * sizeof *sums);
    sg_task_run run = {task->pieces.first + (uint32_t)task->begin, (uint32_t)(task->end - task->begin)};
    sg_add_sorted_band(work, run, task->band, sums, n_slots, work->scratch[thread].marks);
    return SG_OK;
}
