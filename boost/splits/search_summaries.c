/* The coordinator's side of a summary: the search of one node. */
#include "boost/histograms/packing.h"
#include "boost/splits/distributed_state.h"
#include "boost/trees/grower.h"

/* Bounds are computed in floating point, so they must miss a score by more than rounding can explain. */
static const double rounding_margin = 1e-9;

typedef struct {
    const sg_summary_search *owner;
    const sg_layout *layout;
    size_t index;
    sg_summarized_node *node;
    const sg_summary_search_thread *own;
    sg_search search;
    bool is_malformed;
} node_search;

static sg_cursor open_section(const node_search *in, size_t worker, const sg_section *section)
{
    const sg_summary_search *self = in->owner;
    size_t at = self->places[(worker * self->scope.n_nodes + in->index) * in->layout->n_sections +
                             (size_t)(section - in->layout->sections)];
    return (sg_cursor){self->partials.data + at, self->partials.size - at};
}

static void search_whole(node_search *in, const sg_section *section)
{
    const sg_summary_scope *scope = &in->owner->scope;
    sg_pair *slots = memset(in->own->slots, 0, scope->n_planes * section->n_slots * sizeof *slots);
    for (size_t worker = 0; worker < in->owner->n_partials; worker++) {
        sg_cursor from = open_section(in, worker, section);
        for (size_t plane = 0; plane < scope->n_planes; plane++)
            sg_unpack_add[scope->cpu](slots + plane * section->n_slots, section->n_slots,
                                      scope->quanta[plane], &from);
        in->is_malformed |= from.failed;
    }
    sg_search_section(&in->search, section, slots, section->n_slots);
}

/* Fills in the section's bounds, and returns a score that its best split is likely to reach. */
static double bound_section(node_search *in, const sg_section *section)
{
    sg_cpu_level cpu = in->search.cpu;
    sg_summary_frame frame = sg_summary_frame_of(&in->owner->scope, in->index, section);
    sg_summary_sum sum;
    for (size_t worker = 0; worker < in->owner->n_partials; worker++) {
        sg_histogram_summary summary;
        sg_cursor from = open_section(in, worker, section);
        sg_unpack_summary[cpu](&summary, section->cells.count, &from);
        sg_add_summary[cpu](&sum, worker == 0, &summary, &frame);
        in->is_malformed |= from.failed;
    }
    sg_lanes lanes = sg_search_lanes(&in->search, section, NULL);
    sg_lane_bounds by_lane;
    sg_bound_summary[cpu](&sum, &frame, &lanes, in->own->bounds + section->first_cell * SG_LANES, &by_lane);
    double likely = -INFINITY, *highest = in->own->highest + (section - in->layout->sections) * SG_LANES;
    for (size_t lane = 0; lane < section->n_features; lane++) {
        bool is_allowed = sg_rules_allow(in->search.rules, section->features[lane]);
        highest[lane] = is_allowed ? by_lane.highest[lane] : -INFINITY;
        likely = is_allowed ? SG_MAX(likely, by_lane.likely[lane]) : likely;
    }
    return likely;
}

/* Lists the lane's cells that reach `from` and are not fetched yet. False if memory is short. */
static bool open_lane(const node_search *in, uint32_t lane, double from)
{
    const sg_section *section = &in->layout->sections[lane / SG_LANES];
    const double *bounds = in->own->bounds + section->first_cell * SG_LANES + lane % SG_LANES;
    sg_summarized_node *node = in->node;
    for (size_t first = 0, end; first < section->cells.count; first = end + 1) {
        end = first;
        while (end < section->cells.count && bounds[end * SG_LANES] >= from &&
               !(bounds[end * SG_LANES] >= node->fetched_from))
            end++;
        if (end == first)
            continue;
        if (!SG_GROW(node->spans, node->spans_capacity, node->n_spans + 1))
            return false;
        node->spans[node->n_spans++] =
            (sg_bin_span){lane, section->cells.edges[first], section->cells.edges[end]};
    }
    return true;
}

/* False if memory is short. */
static bool open_cells(const node_search *in, double from)
{
    for (uint32_t s = 0; s < in->layout->n_sections; s++) {
        const sg_section *section = &in->layout->sections[s];
        for (uint32_t lane = s * SG_LANES; section->cells.count && lane < s * SG_LANES + section->n_features;
             lane++)
            if (in->own->highest[lane] > from && !open_lane(in, lane, from))
                return false;
    }
    in->node->fetched_from = from;
    return true;
}

/* `head` has the missing values and the sum up to the span's first bin, and `bins` those that follow. */
static void search_span(const node_search *in, sg_bin_span span, const sg_pair *head, const sg_pair *bins)
{
    const sg_node_rules *rules = in->search.rules;
    sg_search_result *result = in->search.result;
    uint32_t feature = in->layout->sections[span.lane / SG_LANES].features[span.lane % SG_LANES];
    sg_lanes node = {.total = result->total, rules->leaf, {rules->slopes ? rules->slopes[feature] : 0}};
    uint32_t n_directions = head[0].g != 0 || head[0].h != 0 ? 2 : 1;
    for (uint32_t missing_left = 0; missing_left < n_directions; missing_left++) {
        sg_run_split found;
        sg_scan_run[in->search.cpu](&node, missing_left ? sg_pair_add(head[1], head[0]) : head[1], bins,
                                    span.end_bin - span.first_bin - 1U, result->best.score, &found);
        uint32_t rank = 2 * (span.first_bin + found.n_bins) + missing_left;
        if (sg_split_beats(found.score, feature, rank, &result->best))
            sg_split_set(&result->best, found.score, feature, rank, found.left);
    }
}

static void search_fetched(const node_search *in)
{
    sg_summarized_node *node = in->node;
    for (size_t i = 0, first = in->owner->n_heads + node->first_bin; i < node->n_spans; i++) {
        search_span(in, node->spans[i], in->owner->fetched + node->first_head + 2 * i,
                    in->owner->fetched + first);
        first += node->spans[i].end_bin - node->spans[i].first_bin - 1U;
    }
    node->n_spans = 0;
}

static double less_rounding(double score)
{
    return score - rounding_margin * fabs(score);
}

sg_status sg_summary_search_node(void *context, size_t index, int thread, sg_error *err)
{
    const sg_summary_search *self = context;
    const sg_summary_search_thread *own = &self->threads[thread];
    node_search in = {
        self,  self->scope.layout,
        index, &self->nodes[index],
        own,   {&self->rules[index], &self->results[index], self->scope.cpu, own->search_scratch}};
    const sg_section *sections = in.layout->sections, *end = sections + in.layout->n_sections;
    bool is_first = isnan(in.node->fetched_from);
    for (const sg_section *section = sections; is_first && section < end; section++)
        if (!section->cells.count)
            search_whole(&in, section);
    search_fetched(&in);
    double certain = less_rounding(
        fmax(in.search.result->best.score, sg_score_to_beat(in.search.rules, in.search.result)));
    if (certain >= in.node->fetched_from)
        return SG_OK;
    double likely = -INFINITY;
    for (const sg_section *section = sections; section < end; section++)
        if (section->cells.count)
            likely = fmax(likely, bound_section(&in, section));
    if (in.is_malformed)
        return sg_fail(err, SG_ECORRUPT, "malformed summary");
    bool has_room = !is_first || !(less_rounding(likely) > certain) || open_cells(&in, less_rounding(likely));
    if (has_room && !in.node->n_spans)
        has_room = open_cells(&in, certain);
    return has_room ? SG_OK : sg_fail_memory(err);
}
