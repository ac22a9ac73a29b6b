#include "boost/histograms/tasks.h"

enum { PREFETCHED_ROWS = 512 };

static void add_listed(const sg_histogram_work *work, size_t tile_index, const uint32_t *rows, size_t n_rows,
                       sg_pair *slots)
{
    const sg_bin_matrix *matrix = work->matrix;
    const sg_tile *tile = &matrix->setup->layout.tiles[tile_index];
    for (size_t plane = 0; plane < matrix->setup->n_planes; plane++, slots += tile->n_slots) {
        sg_row_list list = {
            rows, n_rows,
            sg_bin_matrix_gradients(
                matrix, sg_setup_gradient_index(matrix->setup, work->request->tree->first_output, plane), 0),
            matrix->gradient_stride, work->request->quanta[plane]};
        if (tile->is_sparse)
            sg_add_sparse[work->cpu](slots, &list, matrix->starts, matrix->entries);
        else
            sg_add_dense[work->cpu](slots, &list, &matrix->tiles[tile_index]);
    }
}

static void prefetch_segment(const sg_row_block *block, uint32_t node)
{
    sg_segment segment = block->segments[node];
    for (size_t at = segment.begin; at < SG_MIN(segment.end, segment.begin + PREFETCHED_ROWS); at += 32)
        __builtin_prefetch(block->order + at);
}

/* Strings the node's segments into lists, so that prefetching runs on from one block into the next. */
static void add_piece(const sg_histogram_work *work, const sg_histogram_task *task, uint32_t *rows,
                      sg_pair *slots)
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
            size_t n_taken = SG_MIN(segment.end - at, SG_LIST_ROWS - n);
            for (size_t i = 0; i < n_taken; i++)
                rows[n + i] = position + block->order[at + i];
            at += n_taken;
            n += n_taken;
            if (n == SG_LIST_ROWS) {
                add_listed(work, task->tile, rows, n - SG_ROW_LOOKAHEAD, slots);
                memcpy(rows, rows + n - SG_ROW_LOOKAHEAD, SG_ROW_LOOKAHEAD * sizeof *rows);
                n = SG_ROW_LOOKAHEAD;
            }
        }
    }
    if (!n)
        return;
    for (size_t i = 0; i < SG_ROW_LOOKAHEAD; i++)
        rows[n + i] = rows[n - 1];
    add_listed(work, task->tile, rows, n, slots);
}

static sg_pair sum_first_feature(const sg_section *section, const sg_pair *slots)
{
    return sg_pair_sum(slots, sg_section_stride(section), section->n_bins);
}

static sg_pair tile_total(const sg_layout *layout, const sg_tile *tile, const sg_pair *slots)
{
    return tile->is_sparse ? slots[0] : sum_first_feature(&layout->sections[tile->first_section], slots);
}

static void fill_common_bins(const sg_histogram_work *work, const sg_section *section, sg_pair total,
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

/* Takes the digits off from the highest. That leaves the shared slots spoilt. */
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

static void show(const sg_histogram_work *work, const sg_target_node *node, sg_section_view view)
{
    view.place = node->place;
    view.n_rows = node->n_rows;
    if (node->place != SG_NOT_SEARCHED)
        work->request->visit(work->request->context, &view);
}

static void finish_tile(const sg_histogram_work *work, const sg_histogram_task *task, sg_pair *built,
                        int thread)
{
    const sg_layout *layout = &work->matrix->setup->layout;
    const sg_tile *tile = &layout->tiles[task->tile];
    const sg_sibling_unit *unit = task->unit;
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
static bool merge_piece(const sg_histogram_work *work, sg_histogram_task *task, const sg_pair *piece,
                        sg_pair *whole, size_t n_slots)
{
    sg_histogram_task *first = task - task->piece;
    pthread_mutex_lock(&first->lock);
    if (first->n_pieces_done)
        sg_combine[work->cpu](whole, whole, piece, 1, n_slots);
    else
        memcpy(whole, piece, n_slots * sizeof *whole);
    bool last = ++first->n_pieces_done == task->n_pieces;
    pthread_mutex_unlock(&first->lock);
    return last;
}

sg_status sg_run_histogram_task(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const sg_histogram_work *work = context;
    sg_histogram_task *task = &work->tasks[index];
    const sg_tile *tile = &work->matrix->setup->layout.tiles[task->tile];
    const sg_histogram_scratch *scratch = &work->scratch[thread];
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
