/* From a node's sums to both siblings' sections, each the bins of up to eight features. It fills in the
 * sparse tile's common bins, derives the sibling, and passes each section on:
 *   - in one process, by way of boost/steps/grow_on_one_worker.c, to boost/splits/search.c, which finds its
 * best split;
 *   - on several workers to boost/splits/summaries.c, whose summaries boost/splits/summary_search.c searches.
 * Either way, boost/trees/grower.c then puts each node's best split into the tree. */
#include "boost/histograms/work.h"

typedef struct {
    const sg_histogram_work *work;
    const sg_setup *setup;
    const sg_sibling_unit *unit;
    const sg_tile *tile;
    const sg_histogram_scratch *own;
    int thread;
    const sg_pair *totals, *derived_totals;
} finishing;

/* The thread's scratch has the built node's totals. */
static finishing start_finishing(const sg_histogram_work *work, const sg_histogram_task *task, int thread)
{
    const sg_setup *setup = work->matrix->setup;
    const sg_sibling_unit *unit = task->unit;
    sg_pair *totals = work->scratch[thread].totals, *derived_totals = totals + setup->n_planes;
    for (size_t plane = 0; unit->parent && plane < setup->n_planes; plane++)
        derived_totals[plane] =
            sg_pair_subtract(work->totals[unit->parent_node * setup->n_planes + plane], totals[plane]);
    if (task->tile == setup->layout.tiles && !task->begin) { /* One task records them for the children. */
        memcpy(work->totals + unit->built.node * setup->n_planes, totals, setup->n_planes * sizeof *totals);
        if (unit->parent)
            memcpy(work->totals + unit->derived.node * setup->n_planes, derived_totals,
                   setup->n_planes * sizeof *totals);
    }
    return (finishing){work, setup, unit, task->tile, &work->scratch[thread], thread, totals, derived_totals};
}

static void fill_common_bins(sg_cpu_level cpu, const sg_section *section, sg_pair total, sg_pair *slots)
{
    sg_pair sums[SG_LANES];
    if (section->is_category)
        sums[0] = sg_pair_sum(slots, 1, section->n_bins);
    else
        sg_sum_lanes[cpu](slots, section->n_bins, sums);
    for (size_t lane = 0; lane < section->n_features; lane++)
        slots[section->common_bins[lane] * sg_section_stride(section) + lane] =
            sg_pair_subtract(total, sums[lane]);
}

/* Whether the request lets it go unseen if it has too little weight outside its common bins. */
static bool may_skip(const finishing *in, const sg_section *section)
{
    return in->tile->is_sparse && in->work->request->min_weight > 0 && in->setup->n_planes == 1 &&
           !section->is_category && section != in->setup->layout.sections;
}

static void show(const finishing *in, const sg_target_node *node, sg_section_view view)
{
    const sg_histogram_request *request = in->work->request;
    bool is_wanted = !may_skip(in, view.section);
    for (size_t lane = 0; !is_wanted && lane < view.section->n_features; lane++)
        is_wanted =
            view.totals->h - view.slots[(size_t)view.section->common_bins[lane] * SG_LANES + lane].h >=
            request->min_weight;
    view.place = node->place;
    view.n_rows = node->n_rows;
    view.thread = in->thread;
    if (is_wanted && node->place != SG_NOT_SEARCHED)
        request->visit(request->context, &view);
}

/* The section's planes lie `stride` slots apart. */
static void finish_section(const finishing *in, const sg_section *section, sg_pair *slots, size_t stride)
{
    const sg_sibling_unit *unit = in->unit;
    size_t n_planes = in->setup->n_planes, parent_stride = in->tile->n_slots;
    for (size_t plane = 0; in->tile->is_sparse && plane < n_planes; plane++)
        fill_common_bins(in->work->cpu, section, in->totals[plane], slots + plane * stride);
    show(in, &unit->built, (sg_section_view){.totals = in->totals, section, slots, stride});
    if (!unit->parent)
        return;
    /* A histogram that is kept takes its parent's place. */
    sg_pair *parent = unit->parent + n_planes * in->tile->first_slot + section->first_slot,
            *derived = unit->derived.histogram ? parent : in->own->section;
    size_t derived_stride = unit->derived.histogram ? parent_stride : section->n_slots;
    for (size_t plane = 0; plane < n_planes; plane++)
        sg_combine[in->work->cpu](derived + plane * derived_stride, parent + plane * parent_stride,
                                  slots + plane * stride, -1, section->n_slots);
    show(in, &unit->derived,
         (sg_section_view){.totals = in->derived_totals, section, derived, derived_stride});
}

static void finish_band(const finishing *in, const sg_band *band, sg_pair *tile_slots)
{
    const sg_section *first = in->setup->layout.sections + band->first_section;
    for (const sg_section *section = first; section < first + band->n_sections; section++)
        finish_section(in, section, tile_slots + section->first_slot, in->tile->n_slots);
}

void sg_finish_tile(const sg_histogram_work *work, const sg_histogram_task *task, sg_pair *built, int thread)
{
    finishing in = start_finishing(work, task, thread);
    for (size_t b = 0; b < task->tile->n_bands; b++)
        finish_band(&in, &in.setup->layout.bands[task->tile->first_band + b], built);
}

/* Clears a numeric section, if its marked bins have too little weight for a split. A small node marks few. */
static bool clear_if_light(const sg_section *section, sg_pair *slots, const uint8_t *marks, double min_weight)
{
    sg_pair sums[SG_LANES] = {{0}}, *marked[256];
    size_t n_marked = 0;
    for (size_t first = 0; first < section->n_bins; first += 8) {
        uint64_t word;
        memcpy(&word, marks + first, sizeof word);
        word &= UINT64_MAX >> 8 * (8 - SG_MIN(section->n_bins - first, 8));
        for (; word; word &= word - 1)
            marked[n_marked++] = slots + (first + (size_t)__builtin_ctzll(word) / 8) * SG_LANES;
    }
    if (!n_marked)
        return true;
    for (size_t i = 0; i < n_marked; i++)
        for (size_t lane = 0; lane < SG_LANES; lane++)
            sums[lane] = sg_pair_add(sums[lane], marked[i][lane]);
    for (size_t lane = 0; lane < SG_LANES; lane++)
        if (sums[lane].h >= min_weight)
            return false;
    for (size_t i = 0; i < n_marked; i++)
        memset(marked[i], 0, SG_LANES * sizeof *slots);
    return true;
}

/* Adds a band's sorted entries to its slots. Returns whether the marks say which bins that changed. */
static bool add_band(const finishing *in, const sg_histogram_task *task, uint32_t band, sg_pair *slots,
                     size_t stride)
{
    size_t n_slots = in->setup->layout.bands[band].n_slots;
    if (!task->parts.count) {
        memset(in->own->marks, 0, n_slots / SG_LANES);
        sg_add_sorted_band(in->work, task->pieces, band, slots, stride, in->own->marks);
    }
    const sg_histogram_task *merges = in->work->stages[SG_STAGE_MERGE].items;
    for (size_t i = task->parts.first; i < task->parts.first + task->parts.count; i++)
        for (size_t plane = 0; plane < in->setup->n_planes; plane++)
            sg_combine[in->work->cpu](slots + plane * stride, slots + plane * stride,
                                      sg_task_sums(in->work, &merges[i]) + plane * n_slots, 1, n_slots);
    return !task->parts.count;
}

/* For a node without a histogram of its own. */
static void finish_band_in_scratch(const finishing *in, const sg_histogram_task *task, uint32_t index)
{
    const sg_band *band = &in->setup->layout.bands[index];
    const sg_section *first = in->setup->layout.sections + band->first_section;
    bool is_marked = add_band(in, task, index, in->own->band, band->n_slots);
    for (const sg_section *section = first; section < first + band->n_sections; section++) {
        size_t at = section->first_slot - band->first_slot;
        sg_pair *slots = in->own->band + at;
        if (is_marked && !in->unit->parent && may_skip(in, section) &&
            clear_if_light(section, slots, in->own->marks + at / SG_LANES, in->work->request->min_weight))
            continue;
        finish_section(in, section, slots, band->n_slots);
        for (size_t plane = 0; plane < in->setup->n_planes; plane++)
            memset(slots + plane * band->n_slots, 0, section->n_slots * sizeof *slots);
    }
}

sg_status sg_run_finish_task(void *context, size_t index, int thread, sg_error *err)
{
    (void)err;
    const sg_histogram_work *work = context;
    const sg_setup *setup = work->matrix->setup;
    const sg_histogram_task *task = &work->stages[SG_STAGE_FINISH].items[index],
                            *pieces = work->stages[SG_STAGE_SUM].items + task->pieces.first;
    for (size_t plane = 0; plane < setup->n_planes; plane++) {
        sg_pair total = {0};
        for (size_t i = 0; i < task->pieces.count; i++)
            total = sg_pair_add(total, work->sums[pieces[i].totals_at + plane]);
        work->scratch[thread].totals[plane] = total;
    }
    finishing in = start_finishing(work, task, thread);
    sg_pair *slots = sg_task_sums(work, pieces);
    for (uint32_t b = (uint32_t)task->begin; b < task->end; b++) {
        const sg_band *band = &setup->layout.bands[task->tile->first_band + b];
        if (!slots) {
            finish_band_in_scratch(&in, task, b);
            continue;
        }
        if (task->way == SG_TILE_SORTED) {
            for (size_t plane = 0; plane < setup->n_planes; plane++)
                memset(slots + plane * task->tile->n_slots + band->first_slot, 0,
                       band->n_slots * sizeof *slots);
            add_band(&in, task, b, slots + band->first_slot, task->tile->n_slots);
        }
        finish_band(&in, band, slots);
    }
    return SG_OK;
}
