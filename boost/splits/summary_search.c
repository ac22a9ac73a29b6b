/* Decides which bins to fetch, and searches them. The best split of each node goes on to sg_grower_accept, in
 * boost/trees/grower.c. */
#include "boost/splits/summary_search.h"

#include <assert.h>
#include <stdlib.h>

#include "boost/splits/bin_requests.h"
#include "boost/splits/category_summary.h"
#include "boost/splits/random_thresholds.h"
#include "boost/splits/search_results.h"
#include "boost/splits/summary_sums.h"
#include "boost/trees/grower.h"

/* Bounds are computed in floating point, so they must miss a score by more than rounding can explain. See
 * "Floating point" in docs/internals/split-search.md. */
#define SCORE_TOLERANCE 1e-9

typedef struct {
    double fetched_from; /* The splits that may reach this have been asked for. NaN at first. */
    sg_bin_span *spans;  /* Of the last request. */
    size_t n_spans, spans_capacity;
    size_t first_head, first_bin; /* Where the answers to those are. */
} searched_node;

typedef struct {
    void *sum;                /* Of one section. */
    double *bounds, *highest; /* By cell and lane, and the greatest by section and lane. */
    bool *is_needed;          /* By slot, for categories. */
    sg_pair *slots;           /* A feature's, or a pair for each lane and plane. */
    sg_pair *by_output;       /* Totals with their limbs joined, or errors. */
    void *search_scratch;
} search_thread;

struct sg_summary_search {
    sg_summary_sums sums;
    size_t most_nodes;
    /* By node. */
    searched_node *nodes;
    sg_search_result *results;
    sg_pair *result_sums;
    sg_shifts *shifts; /* And by plane. */

    /* Of the last request. */
    size_t n_requests;
    bool is_rounded;
    sg_pair *fetched; /* By plane: the heads, then the bins. */
    size_t n_heads, n_bins, fetched_capacity;
    double *bin_bounds; /* If it is rounded: by span and bin. */
    size_t bin_bounds_capacity;

    search_thread *threads;
    sg_pool pool;
};

typedef struct {
    const sg_summary_search *owner;
    const sg_summary_scope *scope;
    size_t index;
    const sg_section *sections, *end_section; /* Of its slice. */
    searched_node *node;
    const search_thread *own;
    sg_search search;
} node_search;

static double less_rounding(double score)
{
    return score - SCORE_TOLERANCE * fabs(score);
}

/* Splits below this are of no use. */
static double certain_score(const node_search *in)
{
    return less_rounding(
        fmax(in->search.result->best.score, sg_score_to_beat(in->search.rules, in->search.result)));
}

/* Bounds from the summaries. */

static double *highest_of(const node_search *in, const sg_section *section)
{
    return in->own->highest + (section - in->scope->layout->sections) * SG_LANES;
}

static bool *needed_of(const node_search *in, const sg_section *section)
{
    return in->own->is_needed + in->scope->layout->tiles[section->tile].first_slot + section->first_slot;
}

static double slope_of(const node_search *in, uint32_t feature)
{
    return in->search.rules->slopes ? in->search.rules->slopes[feature] : 0;
}

/* With limbs a split's score leaves out the node's own, whose rounding then needs a margin. */
static void take_off_own_score(const sg_bounded_node *node, double *scores, size_t n, double margin)
{
    double own = sg_vector_leaf((sg_leaf_shape){node->n_outputs}, &node->rule, node->totals, NULL);
    for (size_t i = 0; i < n; i++)
        scores[i] += margin * SCORE_TOLERANCE * fabs(own) - own;
}

/* Fills in the bounds of a numeric section, and returns a score that its best split is likely to reach. */
static double bound_cells(const node_search *in, const sg_section *section)
{
    sg_leaf_shape shape = in->scope->shape;
    sg_bounded_node node = {in->search.rules->leaf, shape.n_outputs, in->own->by_output, shape.n_lower_limbs};
    /* Workers' ranges add up, but the errors of their middles mostly cancel. */
    node.excess_doubt = 0.3 / (double)in->owner->sums.n_workers;
    node.counts_repeats = in->search.rules->params->random_thresholds;
    for (size_t k = 0; k < shape.n_outputs; k++)
        in->own->by_output[k] = sg_join_limbs(shape, in->search.result->sums, k, 1);
    for (size_t lane = 0; lane < section->n_features; lane++)
        node.slopes[lane] = slope_of(in, section->features[lane]);
    double *bounds = in->own->bounds + section->first_cell * SG_LANES, likely = -INFINITY;
    sg_lane_bounds by_lane;
    sg_bound_summary[in->search.cpu](&node, &section->cells, in->own->sum,
                                     in->scope->mean_gradients + in->index * shape.n_outputs, bounds,
                                     &by_lane);
    if (node.has_limbs) {
        take_off_own_score(&node, bounds, section->cells.count * SG_LANES, 1);
        take_off_own_score(&node, by_lane.highest, SG_LANES, 1);
        take_off_own_score(&node, by_lane.likely, SG_LANES, -1);
    }
    for (size_t lane = 0; lane < section->n_features; lane++) {
        if (!sg_rules_allow(in->search.rules, section->features[lane]))
            continue;
        highest_of(in, section)[lane] = by_lane.highest[lane];
        likely = SG_MAX(likely, by_lane.likely[lane]);
    }
    return likely;
}

static bool is_allowed(const node_search *in, const sg_section *section)
{
    bool any = false;
    for (size_t lane = 0; lane < section->n_features; lane++)
        any |= sg_rules_allow(in->search.rules, section->features[lane]);
    return any;
}

/* Bounds the summarized sections, and raises *likely to a score that their best split is likely to reach. The
 * first time it searches the other sections too. */
static sg_status bound_sections(const node_search *in, double *likely, sg_error *err)
{
    bool is_first = isnan(in->node->fetched_from);
    for (const sg_section *section = in->sections; section < in->end_section; section++) {
        sg_section_form form = sg_form_of(in->scope->shape, section);
        double *highest = highest_of(in, section);
        for (size_t lane = 0; lane < SG_LANES; lane++)
            highest[lane] = -INFINITY;
        if (!is_allowed(in, section) || (form == SG_SENT_WHOLE && !is_first))
            continue;
        SG_TRY(sg_summary_sums_get(&in->owner->sums, in->index, section, in->own->sum, err));
        if (form == SG_SENT_WHOLE)
            sg_search_section(&in->search, section, in->own->sum, section->n_slots);
        else if (form == SG_SENT_BY_CELLS)
            *likely = fmax(*likely, bound_cells(in, section));
        else if ((*highest = sg_bound_categories(&in->search, section, in->own->sum, needed_of(in, section),
                                                 in->own->slots)) > *likely)
            *likely = fmax(*likely, sg_guess_categories(&in->search, section, in->own->sum, in->own->slots));
    }
    return SG_OK;
}

/* Spans to fetch. Each of these returns false if memory is short. */

/* Neighbouring bins join the last span, unless that is among the first n_closed. */
static bool add_bins(searched_node *node, size_t n_closed, sg_bin_span bins)
{
    sg_bin_span *last = node->n_spans > n_closed ? &node->spans[node->n_spans - 1] : NULL;
    if (last && last->lane == bins.lane && last->end_bin == bins.first_bin) {
        last->end_bin = bins.end_bin;
        return true;
    }
    if (!SG_GROW(node->spans, node->spans_capacity, node->n_spans + 1))
        return false;
    node->spans[node->n_spans++] = bins;
    return true;
}

/* Only the thresholds that the node tries are fetched, and so only those are searched. */
static bool add_cell(const node_search *in, uint32_t feature, sg_bin_span cell)
{
    if (!in->search.rules->params->random_thresholds)
        return add_bins(in->node, 0, cell);
    sg_thresholds thresholds = sg_draw_thresholds(in->search.rules, feature);
    for (uint32_t bin = 0; bin < cell.end_bin; bin = sg_next_threshold(thresholds, bin))
        if (bin >= cell.first_bin && !add_bins(in->node, 0, (sg_bin_span){cell.lane, bin, bin + 1}))
            return false;
    return true;
}

static bool open_lane(const node_search *in, const sg_section *section, uint32_t lane, double from,
                      double below)
{
    uint32_t number = (uint32_t)(section - in->scope->layout->sections) * SG_LANES + lane;
    bool has_room = true;
    if (section->is_category && !(*highest_of(in, section) >= below))
        for (uint32_t bin = 0; bin < section->n_bins && has_room; bin++)
            has_room =
                !needed_of(in, section)[bin] || add_bins(in->node, 0, (sg_bin_span){number, bin, bin + 1});
    for (size_t c = 0; c < section->cells.count && has_room; c++) {
        double bound = in->own->bounds[(section->first_cell + c) * SG_LANES + lane];
        if (bound >= from && !(bound >= below))
            has_room = add_cell(in, section->features[lane],
                                (sg_bin_span){number, section->cells.edges[c], section->cells.edges[c + 1]});
    }
    return has_room;
}

/* Lists the cells and categories whose bounds reach `from` but not `below`, which may be NaN. */
static bool open_cells(const node_search *in, double from, double below)
{
    for (const sg_section *section = in->sections; section < in->end_section; section++)
        for (uint32_t lane = 0; lane < section->n_features; lane++)
            if (highest_of(in, section)[lane] > from && !open_lane(in, section, lane, from, below))
                return false;
    in->node->fetched_from = from;
    return true;
}

/* What was fetched. */

typedef struct {
    sg_bin_span span;
    const sg_section *section;
    uint32_t feature;
    sg_pair *head, *bins; /* Of the first plane. Categories have no head. */
    size_t n_bins;
} fetched_span;

static size_t plane_stride(const sg_summary_search *self)
{
    return self->n_heads + self->n_bins;
}

static size_t n_heads_of(const sg_section *section)
{
    return section->is_category ? 0 : 2;
}

static size_t n_bins_of(const sg_section *section, sg_bin_span span)
{
    return span.end_bin - span.first_bin - !section->is_category;
}

/* Steps from the answer to one of a node's spans to that to the next. Starts as {0}. */
static void next_fetched(const node_search *in, size_t i, fetched_span *at)
{
    const sg_summary_search *self = in->owner;
    sg_bin_span span = in->node->spans[i];
    const sg_section *section = sg_span_section(in->scope->layout, span);
    *at = (fetched_span){span,
                         section,
                         section->features[span.lane % SG_LANES],
                         i ? at->head + n_heads_of(at->section) : self->fetched + in->node->first_head,
                         i ? at->bins + at->n_bins : self->fetched + self->n_heads + in->node->first_bin,
                         n_bins_of(section, span)};
}

static sg_pair unit_of(const node_search *in, size_t plane, bool is_rounded)
{
    sg_pair quantum = sg_scope_quanta(in->scope, in->index)[plane];
    return is_rounded
               ? sg_shifted(quantum, in->owner->shifts[in->index * sg_scope_n_planes(in->scope) + plane])
               : quantum;
}

static void scale(sg_pair *sums, size_t n, sg_pair unit)
{
    for (size_t i = 0; i < n; i++)
        sums[i] = (sg_pair){sums[i].g * unit.g, sums[i].h * unit.h};
}

static void search_numbers(const node_search *in, const fetched_span *at)
{
    sg_bin_run run = {at->head[1], at->bins, 1, at->n_bins, slope_of(in, at->feature)};
    if (sg_scope_n_planes(in->scope) > 1)
        sg_search_vector_bins(&in->search, at->feature, at->span.first_bin, at->head, at->bins, at->n_bins,
                              plane_stride(in->owner));
    else
        sg_search_bins(&in->search, &(sg_lanes){.total = in->search.result->total, in->search.rules->leaf},
                       at->feature, at->span.first_bin, at->head[0], run);
}

/* Turns the answers back into sums, and searches those that are exact. */
static void search_fetched(const node_search *in)
{
    const searched_node *node = in->node;
    fetched_span at = {0};
    for (size_t i = 0; i < node->n_spans; i++) {
        next_fetched(in, i, &at);
        bool is_rounded = in->owner->is_rounded && !at.section->is_category;
        for (size_t plane = 0; plane < sg_scope_n_planes(in->scope); plane++) {
            sg_pair unit = unit_of(in, plane, is_rounded);
            scale(at.head + plane * plane_stride(in->owner), n_heads_of(at.section), unit);
            scale(at.bins + plane * plane_stride(in->owner), at.n_bins, unit);
        }
        if (!at.section->is_category) {
            if (!is_rounded)
                search_numbers(in, &at);
            continue;
        }
        if (!i || node->spans[i - 1].lane != at.span.lane)
            memset(in->own->slots, 0, at.section->n_bins * sizeof *in->own->slots);
        memcpy(in->own->slots + at.span.first_bin, at.bins, at.n_bins * sizeof *at.bins);
        if (i + 1 == node->n_spans || node->spans[i + 1].lane != at.span.lane)
            sg_search_categories(&in->search, at.section, in->own->slots);
    }
}

/* Raises the bounds of a rounded span's splits, with the missing values on one side. Returns a likely score.
 */
static double bound_rounded(const node_search *in, const fetched_span *at, bool missing_left, double *bounds)
{
    size_t n_outputs = in->scope->shape.n_outputs, stride = plane_stride(in->owner);
    sg_bounded_node node = {in->search.rules->leaf, n_outputs, in->search.result->sums};
    double likely = -INFINITY, n_units = (double)in->owner->sums.n_workers *
                                         (SG_ROUNDED_BINS_ERROR + missing_left * SG_ROUNDED_MISSING_ERROR);
    for (size_t lane = 0; lane < SG_LANES; lane++)
        node.slopes[lane] = slope_of(in, at->feature);
    for (size_t k = 0; k < n_outputs; k++) {
        sg_pair unit = unit_of(in, k, true);
        in->own->by_output[k] = (sg_pair){n_units * unit.g, n_units * unit.h};
    }
    for (size_t first = 0; first <= at->n_bins; first += SG_LANES) {
        sg_lane_bounds by_lane;
        for (size_t lane = 0; lane < SG_LANES; lane++)
            by_lane.highest[lane] = by_lane.likely[lane] = -INFINITY;
        sg_running_sums(in->own->slots, n_outputs, at->head, missing_left, at->bins, at->n_bins, stride,
                        first);
        sg_bound_rounded[in->search.cpu](&node, in->own->slots, in->own->by_output, &by_lane);
        for (size_t lane = 0; lane < SG_LANES && first + lane <= at->n_bins; lane++) {
            bounds[first + lane] = SG_MAX(bounds[first + lane], by_lane.highest[lane]);
            likely = SG_MAX(likely, by_lane.likely[lane]);
        }
    }
    return likely;
}

static double *bin_bounds_of(const node_search *in, const fetched_span *at)
{
    const sg_summary_search *self = in->owner;
    return self->bin_bounds + (at->head - self->fetched) / 2 + (at->bins - self->fetched - self->n_heads);
}

/* Returns a score that the best of the rounded splits is likely to reach. */
static double bound_rounded_spans(const node_search *in)
{
    double likely = -INFINITY;
    fetched_span at = {0};
    for (size_t i = 0; i < in->node->n_spans; i++) {
        next_fetched(in, i, &at);
        if (at.section->is_category)
            continue;
        double *bounds = bin_bounds_of(in, &at);
        for (size_t bin = 0; bin <= at.n_bins; bin++)
            bounds[bin] = -INFINITY;
        bool has_missing = sg_any_pair(at.head, sg_scope_n_planes(in->scope), plane_stride(in->owner));
        for (int missing_left = 0; missing_left <= has_missing; missing_left++)
            likely = fmax(likely, bound_rounded(in, &at, missing_left, bounds));
    }
    return likely;
}

/* Replaces the rounded spans with those of their bins whose bounds reach `from`. False if memory is short. */
static bool narrow_spans(const node_search *in, double from)
{
    searched_node *node = in->node;
    size_t n_rounded = node->n_spans;
    fetched_span at = {0};
    for (size_t i = 0; i < n_rounded; i++) {
        next_fetched(in, i, &at);
        for (uint32_t bin = at.span.first_bin; !at.section->is_category && bin < at.span.end_bin; bin++)
            if (bin_bounds_of(in, &at)[bin - at.span.first_bin] >= from &&
                !add_bins(node, n_rounded, (sg_bin_span){at.span.lane, bin, bin + 1}))
                return false;
    }
    node->n_spans -= n_rounded;
    memmove(node->spans, node->spans + n_rounded, node->n_spans * sizeof *node->spans);
    return true;
}

static sg_status follow_rounded(const node_search *in, sg_error *err)
{
    searched_node *node = in->node;
    double from = fmax(less_rounding(bound_rounded_spans(in)), certain_score(in)), likely = INFINITY;
    if (!narrow_spans(in, from))
        return sg_fail_memory(err);
    if (from >= node->fetched_from) {
        node->fetched_from = from;
        return SG_OK;
    }
    SG_TRY(bound_sections(in, &likely, err));
    return open_cells(in, from, node->fetched_from) ? SG_OK : sg_fail_memory(err);
}

static node_search open_node(const sg_summary_search *self, size_t index, int thread)
{
    const sg_summary_scope *scope = &self->sums.scope;
    const search_thread *own = &self->threads[thread];
    sg_slice slice = self->sums.nodes[index].slice;
    return (node_search){self,
                         scope,
                         index,
                         scope->layout->sections + slice.first_section,
                         scope->layout->sections + slice.end_section,
                         &self->nodes[index],
                         own,
                         {&scope->rules[index], &self->results[index], scope->cpu, own->search_scratch}};
}

/* Searches what is new of a node, and lists the spans that are still needed. */
static sg_status search_node(void *context, size_t own_index, int thread, sg_error *err)
{
    const sg_summary_search *self = context;
    node_search in = open_node(self, self->sums.own_nodes[own_index], thread);
    sg_node_rules room;
    in.search.rules = sg_limit_leaf_rows(in.search.rules, in.search.result, &room);
    searched_node *node = in.node;
    search_fetched(&in);
    if (self->is_rounded && node->n_spans)
        SG_TRY(follow_rounded(&in, err));
    else
        node->n_spans = 0;
    if (node->n_spans || certain_score(&in) >= node->fetched_from)
        return SG_OK;
    /* After the first fetch no guess is made, so that the next is the last. */
    double likely = self->n_requests ? INFINITY : -INFINITY;
    SG_TRY(bound_sections(&in, &likely, err));
    double certain = certain_score(&in);
    bool has_room =
        self->n_requests || !(less_rounding(likely) > certain) || open_cells(&in, less_rounding(likely), NAN);
    if (has_room && !node->n_spans)
        has_room = open_cells(&in, certain, NAN);
    return has_room ? SG_OK : sg_fail_memory(err);
}

/* Requests. */

/* Rounded sums take a sixth of the bytes, but one more round trip, whose messages cost as much as 8 kB each.
 */
static bool rounding_pays(const sg_summary_search *self)
{
    enum { PAIR_BYTES = 8, LEAST_ANSWER_BYTES = 8 << 10, LEAST_BYTES = 64 << 10, LEAST_WORKERS = 3 };
    const sg_summary_sums *sums = &self->sums;
    if (self->n_requests || sums->n_workers < LEAST_WORKERS || sums->scope.shape.n_lower_limbs)
        return false;
    double n_pairs = 0, n_workers = (double)sums->n_workers;
    for (const uint32_t *index = sums->own_nodes; index < sums->own_nodes + sums->n_own_nodes; index++) {
        const searched_node *node = &self->nodes[*index];
        for (const sg_bin_span *span = node->spans; span < node->spans + node->n_spans; span++) {
            const sg_section *section = sg_span_section(sums->scope.layout, *span);
            double filled_share = fmin(1, (double)self->results[*index].n_rows / n_workers / section->n_bins);
            n_pairs += section->is_category ? 0 : filled_share * (double)n_bins_of(section, *span);
        }
    }
    double answer_bytes = n_pairs * PAIR_BYTES * (double)sums->scope.shape.n_outputs;
    return answer_bytes >= LEAST_ANSWER_BYTES && answer_bytes * n_workers >= LEAST_BYTES;
}

/* Units such that all workers' errors together change a good split's gain by under a hundredth. */
static const sg_shifts *choose_shifts(const sg_summary_search *self, size_t index)
{
    enum { EXCESS_STEPS = 192, WEIGHT_STEPS = 1536 };
    const sg_summary_scope *scope = &self->sums.scope;
    const sg_node_rules *rules = &scope->rules[index];
    const sg_search_result *result = &self->results[index];
    size_t n_outputs = scope->shape.n_outputs;
    double gain =
        fmax(self->nodes[index].fetched_from - sg_score_to_beat(rules, result) + rules->params->min_gain, 0);
    double n_workers = (double)self->sums.n_workers;
    sg_shifts *shifts = self->shifts + index * n_outputs;
    for (size_t k = 0; k < n_outputs; k++) {
        double weight = result->sums[k].h + 4 * rules->leaf.l2,
               excess = sqrt(gain / (double)n_outputs * weight / 4);
        sg_pair units = {excess / EXCESS_STEPS / n_workers, weight / WEIGHT_STEPS / n_workers};
        shifts[k] = sg_shifts_for(units, result->sums[k].g / weight, sg_scope_quanta(scope, index)[k]);
    }
    return shifts;
}

static void write_request(sg_summary_search *self, sg_buf *request)
{
    const sg_summary_sums *sums = &self->sums;
    self->is_rounded = rounding_pays(self);
    self->n_requests++;
    self->n_heads = self->n_bins = 0;
    sg_buf_uint(request, self->is_rounded);
    for (const uint32_t *index = sums->own_nodes; index < sums->own_nodes + sums->n_own_nodes; index++) {
        searched_node *node = &self->nodes[*index];
        node->first_head = self->n_heads;
        node->first_bin = self->n_bins;
        if (node->n_spans)
            sg_write_spans(*index, self->is_rounded ? choose_shifts(self, *index) : NULL,
                           sg_scope_n_planes(&sums->scope), node->spans, node->n_spans, request);
        for (const sg_bin_span *span = node->spans; span < node->spans + node->n_spans; span++) {
            const sg_section *section = sg_span_section(sums->scope.layout, *span);
            self->n_heads += n_heads_of(section);
            self->n_bins += n_bins_of(section, *span);
        }
    }
}

sg_status sg_summary_search_request_bins(sg_summary_search *self, sg_buf *request, bool *is_done,
                                         sg_error *err)
{
    bool is_light = self->n_requests && !self->is_rounded && sg_scope_n_planes(&self->sums.scope) == 1;
    if (self->sums.n_workers)
        SG_TRY(sg_parallel_for(is_light ? (sg_team){1} : sg_summary_sums_team(&self->sums),
                               self->sums.n_own_nodes, search_node, self, err));
    write_request(self, request);
    *is_done = !plane_stride(self);
    size_t n_sums = plane_stride(self) * sg_scope_n_planes(&self->sums.scope);
    if (!SG_GROW(self->fetched, self->fetched_capacity, n_sums + 1) ||
        !SG_GROW(self->bin_bounds, self->bin_bounds_capacity, self->is_rounded ? plane_stride(self) : 0))
        return sg_fail_memory(err);
    memset(self->fetched, 0, n_sums * sizeof *self->fetched);
    return sg_buf_status(request, err);
}

void sg_summary_search_merge_bins(sg_summary_search *self, sg_cursor *in)
{
    const sg_summary_scope *scope = &self->sums.scope;
    for (size_t plane = 0; plane < sg_scope_n_planes(scope); plane++) {
        sg_pair *heads = self->fetched + plane * plane_stride(self);
        sg_unpack_add[scope->cpu](heads, self->n_heads, (sg_pair){1, 1}, in);
        sg_unpack_add[scope->cpu](heads + self->n_heads, self->n_bins, (sg_pair){1, 1}, in);
    }
    sg_unpack_finish(in);
}

sg_status sg_summary_search_new(const sg_layout *layout, sg_leaf_shape shape, size_t most_nodes,
                                int n_threads, sg_summary_search **out, sg_error *err)
{
    size_t n_planes = sg_shape_n_sums(shape);
    *out = NULL;
    sg_summary_search *self = calloc(1, sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    sg_pool *pool = &self->pool;
    sg_summary_sums_init(&self->sums, layout, shape, most_nodes, n_threads, pool);
    self->most_nodes = SG_POOL_NEW(pool, self->nodes, most_nodes) ? most_nodes : 0;
    SG_POOL_NEW(pool, self->results, most_nodes);
    SG_POOL_NEW(pool, self->result_sums, most_nodes * 2 * n_planes);
    SG_POOL_NEW(pool, self->shifts, most_nodes * n_planes);
    SG_POOL_NEW(pool, self->threads, (size_t)n_threads);
    size_t n_category_slots = 0;
    for (const sg_section *section = layout->sections; section < layout->sections + layout->n_sections;
         section++)
        n_category_slots = section->is_category ? layout->n_slots : n_category_slots;
    for (int thread = 0; thread < n_threads && !pool->failed; thread++) {
        search_thread *own = &self->threads[thread];
        own->sum = sg_pool_alloc(pool, self->sums.most_section_bytes, 1);
        SG_POOL_NEW(pool, own->bounds, layout->n_cells * SG_LANES);
        SG_POOL_NEW(pool, own->highest, layout->n_sections * SG_LANES);
        SG_POOL_NEW(pool, own->is_needed, n_category_slots);
        SG_POOL_NEW(pool, own->slots, SG_MAX(layout->most_bins, n_planes * SG_LANES));
        SG_POOL_NEW(pool, own->by_output, shape.n_outputs);
        own->search_scratch = sg_pool_alloc(pool, sg_search_scratch_bytes(layout, n_planes), 1);
    }
    if (pool->failed) {
        sg_summary_search_free(self);
        return sg_fail_memory(err);
    }
    *out = self;
    return SG_OK;
}

void sg_summary_search_free(sg_summary_search *self)
{
    if (!self)
        return;
    for (size_t node = 0; node < self->most_nodes; node++)
        free(self->nodes[node].spans);
    sg_summary_sums_release(&self->sums);
    sg_pool_release(&self->pool);
    free(self->fetched);
    free(self->bin_bounds);
    free(self);
}

void sg_summary_search_start(sg_summary_search *self, sg_summary_scope scope, size_t part, size_t n_parts)
{
    size_t n_sums = 2 * sg_scope_n_planes(&scope);
    assert(scope.n_nodes <= self->most_nodes);
    sg_summary_sums_start(&self->sums, scope, part, n_parts);
    self->n_requests = 0;
    self->is_rounded = false;
    for (size_t node = 0; node < scope.n_nodes; node++) {
        self->results[node] =
            (sg_search_result){.best.score = -INFINITY, .sums = self->result_sums + node * n_sums};
        self->nodes[node].fetched_from = NAN;
        self->nodes[node].n_spans = 0;
    }
    memset(self->result_sums, 0, scope.n_nodes * n_sums * sizeof *self->result_sums);
}

sg_status sg_summary_search_merge(sg_summary_search *self, sg_cursor *in, sg_error *err)
{
    return sg_summary_sums_merge(&self->sums, in, self->results, err);
}

const sg_search_result *sg_summary_search_results(const sg_summary_search *self)
{
    return self->results;
}

void sg_summary_search_write_results(const sg_summary_search *self, sg_buf *out)
{
    const sg_summary_sums *sums = &self->sums;
    for (const uint32_t *node = sums->own_nodes; node < sums->own_nodes + sums->n_own_nodes; node++)
        sg_write_search_result(&sums->scope, *node, &self->results[*node], out);
}

void sg_summary_search_merge_results(sg_summary_search *self, sg_cursor *in)
{
    while (in->left)
        sg_merge_search_result(&self->sums.scope, in, self->results);
}
