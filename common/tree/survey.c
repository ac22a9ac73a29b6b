/* The coordinator's side of a survey. */
#include "common/tree/survey.h"

#include <stdlib.h>

#include "common/tree/grower.h"
#include "common/tree/packing.h"

/* Bounds are computed in floating point, so they must miss a score by more than rounding can explain. */
static const double rounding_margin = 1e-9;

/* Neighbouring cells whose bins are fetched. */
typedef struct {
    uint32_t node, feature;
    uint16_t first_bin, end_bin;
} span;

struct sg_survey {
    sg_survey_scope scope;
    const sg_node_rules *rules;
    float *drifts;
    size_t n_merged, n_asked;

    /* By node. */
    sg_finding *findings;
    sg_pair *whole, *finding_sums;
    sg_outline_cell *cells;
    double *fetched_from; /* The cells whose bounds reach this have been asked for. */

    /* Of the node that is being searched: by cell and lane, and the greatest by section and lane. */
    double *bounds, *highest;
    void *scratch;

    span *spans;
    sg_pair *sums; /* Two for each span, then the bins. */
    size_t n_spans, spans_capacity, n_bins, sums_capacity, last_lane;
    sg_pool pool;
};

sg_status sg_survey_new(const sg_survey_scope *scope, sg_survey **out, sg_error *err)
{
    const sg_layout *layout = scope->layout;
    sg_survey *survey = *out = calloc(1, sizeof *survey);
    if (!survey)
        return sg_fail_memory(err);
    survey->scope = *scope;
    survey->scope.drifts = SG_POOL_NEW(&survey->pool, survey->drifts, scope->n_nodes);
    SG_POOL_NEW(&survey->pool, survey->findings, scope->n_nodes);
    SG_POOL_NEW(&survey->pool, survey->whole, scope->n_nodes * scope->n_planes * layout->n_whole);
    SG_POOL_NEW(&survey->pool, survey->finding_sums, scope->n_nodes * 2 * scope->n_planes);
    SG_POOL_NEW(&survey->pool, survey->cells, scope->n_nodes * layout->n_cells);
    SG_POOL_NEW(&survey->pool, survey->fetched_from, scope->n_nodes);
    SG_POOL_NEW(&survey->pool, survey->bounds, layout->n_cells * SG_LANES);
    SG_POOL_NEW(&survey->pool, survey->highest, layout->n_sections * SG_LANES);
    survey->scratch = sg_pool_alloc(&survey->pool, sg_search_scratch_bytes(layout, scope->n_planes), 1);
    return survey->pool.failed ? sg_fail_memory(err) : SG_OK;
}

void sg_survey_free(sg_survey *survey)
{
    if (!survey)
        return;
    sg_pool_release(&survey->pool);
    free(survey->spans);
    free(survey->sums);
    free(survey);
}

void sg_survey_start(sg_survey *survey, const sg_node_rules *rules, size_t n_nodes, sg_buf *request)
{
    size_t n_planes = survey->scope.n_planes;
    survey->rules = rules;
    survey->scope.n_nodes = n_nodes;
    survey->n_merged = survey->n_asked = survey->n_spans = 0;
    for (size_t node = 0; node < n_nodes; node++) {
        survey->findings[node] =
            (sg_finding){.best.score = -INFINITY, .sums = survey->finding_sums + node * 2 * n_planes};
        survey->fetched_from[node] = INFINITY;
        survey->drifts[node] = rules[node].mean_gradient;
    }
    memset(survey->finding_sums, 0, n_nodes * 2 * n_planes * sizeof *survey->finding_sums);
    sg_buf_put(request, survey->drifts, n_nodes * sizeof *survey->drifts);
}

static sg_pair *whole_of(const sg_survey *survey, size_t node, const sg_section *section)
{
    return survey->whole +
           (node * survey->scope.layout->n_whole + section->first_sent) * survey->scope.n_planes;
}

static sg_outline_cell *cells_of(const sg_survey *survey, size_t node, const sg_section *section)
{
    return survey->cells + node * survey->scope.layout->n_cells + section->first_sent;
}

/* Adds n pairs to each plane. */
static void add_planes(const sg_survey_scope *scope, sg_pair *pairs, size_t n, sg_cursor *in)
{
    for (size_t plane = 0; plane < scope->n_planes; plane++)
        sg_unpack_add[scope->cpu](pairs + plane * n, n, scope->quanta[plane], in);
}

static void merge_section(sg_survey *survey, size_t node, const sg_section *section, sg_cursor *in)
{
    const sg_survey_scope *scope = &survey->scope;
    if (section == scope->layout->sections) {
        survey->findings[node].n_rows += sg_cursor_uint(in);
        add_planes(scope, survey->findings[node].sums, 1, in);
        sg_finding_set_total(&survey->findings[node], survey->rules[node].shape);
    }
    if (!section->cells.count) {
        if (!survey->n_merged)
            memset(whole_of(survey, node, section), 0, scope->n_planes * section->n_slots * sizeof(sg_pair));
        add_planes(scope, whole_of(survey, node, section), section->n_slots, in);
        return;
    }
    sg_outline outline;
    sg_outline_frame frame = sg_survey_frame(scope, node, section);
    sg_unpack_outline[scope->cpu](&outline, section->cells.count, in);
    sg_add_outline[scope->cpu](cells_of(survey, node, section), !survey->n_merged, &outline, &frame);
}

void sg_survey_merge(sg_survey *survey, sg_cursor *in)
{
    const sg_layout *layout = survey->scope.layout;
    for (size_t i = 0, n = survey->scope.n_nodes * layout->n_sections; i < n && !in->failed; i++) {
        size_t number = sg_cursor_below(in, n);
        merge_section(survey, number / layout->n_sections, &layout->sections[number % layout->n_sections],
                      in);
    }
    survey->n_merged++;
    sg_unpack_finish(in);
}

static sg_search search_of(const sg_survey *survey, size_t node)
{
    return (sg_search){&survey->rules[node], &survey->findings[node], survey->scope.cpu, survey->scratch};
}

/* Fills in the node's bounds, and returns a score that its best split is likely to reach. */
static double bound_node(sg_survey *survey, size_t node)
{
    const sg_layout *layout = survey->scope.layout;
    sg_search search = search_of(survey, node);
    double likely = -INFINITY;
    for (size_t s = 0; s < layout->n_sections; s++) {
        const sg_section *section = &layout->sections[s];
        if (!section->cells.count)
            continue;
        sg_lanes lanes = sg_search_lanes(&search, section, NULL);
        sg_outline_frame frame = sg_survey_frame(&survey->scope, node, section);
        sg_outline_summary summary;
        sg_bound_outline[search.cpu](cells_of(survey, node, section), &frame, &lanes,
                                     survey->bounds + section->first_sent * SG_LANES, &summary);
        for (size_t lane = 0; lane < section->n_features; lane++) {
            bool is_allowed = sg_rules_allow(search.rules, section->features[lane]);
            survey->highest[s * SG_LANES + lane] = is_allowed ? summary.highest[lane] : -INFINITY;
            likely = is_allowed ? SG_MAX(likely, summary.likely[lane]) : likely;
        }
    }
    return likely;
}

/* Asks for the lane's cells that reach `from` and are not fetched yet. False if memory is short. */
static bool open_lane(sg_survey *survey, size_t node, size_t s, size_t lane, double from, sg_buf *question)
{
    const sg_layout *layout = survey->scope.layout;
    const sg_section *section = &layout->sections[s];
    const double *bounds = survey->bounds + section->first_sent * SG_LANES + lane;
    double until = survey->n_asked ? survey->fetched_from[node] : NAN;
    for (size_t first = 0, end; first < section->cells.count; first = end + 1) {
        end = first;
        while (end < section->cells.count && bounds[end * SG_LANES] >= from &&
               !(bounds[end * SG_LANES] >= until))
            end++;
        if (end == first)
            continue;
        if (!SG_GROW(survey->spans, survey->spans_capacity, survey->n_spans + 1))
            return false;
        span *opened = &survey->spans[survey->n_spans++];
        *opened = (span){(uint32_t)node, section->features[lane], section->cells.edges[first],
                         section->cells.edges[end]};
        size_t number = (node * layout->n_sections + s) * SG_LANES + lane,
               n_following = opened->end_bin - opened->first_bin - 1U;
        sg_buf_uint(question, number - survey->last_lane);
        sg_buf_uint(question, opened->first_bin);
        sg_buf_uint(question, n_following);
        survey->last_lane = number;
        survey->n_bins += n_following;
    }
    return true;
}

static double less_rounding(double score)
{
    return score - rounding_margin * fabs(score);
}

/* False if memory is short. */
static bool open_node(sg_survey *survey, size_t node, sg_buf *question)
{
    const sg_layout *layout = survey->scope.layout;
    sg_search search = search_of(survey, node);
    for (const sg_section *section = layout->sections;
         !survey->n_asked && section < layout->sections + layout->n_sections; section++)
        if (!section->cells.count)
            sg_search_section(&search, section, whole_of(survey, node, section), section->n_slots);
    double from =
        less_rounding(fmax(search.finding->best.score, sg_score_to_beat(search.rules, search.finding)));
    if (from >= survey->fetched_from[node])
        return true;
    double likely = bound_node(survey, node);
    if (!survey->n_asked)
        from = fmax(from, less_rounding(likely));
    for (size_t s = 0; s < layout->n_sections; s++)
        for (size_t lane = 0; layout->sections[s].cells.count && lane < layout->sections[s].n_features;
             lane++)
            if (survey->highest[s * SG_LANES + lane] > from &&
                !open_lane(survey, node, s, lane, from, question))
                return false;
    survey->fetched_from[node] = from;
    return true;
}

/* `head` has the missing values and the sum up to the span's first bin, and `bins` those that follow. */
static void search_span(const sg_survey *survey, const span *at, const sg_pair *head, const sg_pair *bins)
{
    const sg_node_rules *rules = &survey->rules[at->node];
    sg_finding *finding = &survey->findings[at->node];
    double slope = rules->slopes ? rules->slopes[at->feature] : 0;
    uint32_t n_directions = head[0].g != 0 || head[0].h != 0 ? 2 : 1;
    for (uint32_t missing_left = 0; missing_left < n_directions; missing_left++) {
        sg_pair left = missing_left ? sg_pair_add(head[1], head[0]) : head[1];
        for (uint32_t bin = at->first_bin; bin < at->end_bin; bin++) {
            left = bin > at->first_bin ? sg_pair_add(left, bins[bin - at->first_bin - 1]) : left;
            double score =
                sg_split_score(&rules->leaf, rules->leaf.plain, left.g, left.h, finding->total, slope);
            if (sg_split_beats(score, at->feature, 2 * bin + missing_left, &finding->best))
                sg_split_set(&finding->best, score, at->feature, 2 * bin + missing_left, left);
        }
    }
}

sg_status sg_survey_ask(sg_survey *survey, sg_buf *question, bool *is_done, sg_error *err)
{
    for (size_t i = 0, first = 2 * survey->n_spans; i < survey->n_spans; i++) {
        search_span(survey, &survey->spans[i], survey->sums + 2 * i, survey->sums + first);
        first += survey->spans[i].end_bin - survey->spans[i].first_bin - 1U;
    }
    do { /* A hint is no lower bound, even when it opens nothing. */
        survey->n_spans = survey->n_bins = survey->last_lane = 0;
        for (size_t node = 0; node < survey->scope.n_nodes; node++)
            if (!open_node(survey, node, question))
                return sg_fail_memory(err);
    } while (!survey->n_asked++ && !survey->n_spans);
    *is_done = !survey->n_spans;
    size_t n_sums = 2 * survey->n_spans + survey->n_bins;
    if (!SG_GROW(survey->sums, survey->sums_capacity, n_sums + 1))
        return sg_fail_memory(err);
    memset(survey->sums, 0, n_sums * sizeof *survey->sums);
    return sg_buf_status(question, err);
}

void sg_survey_merge_bins(sg_survey *survey, sg_cursor *in)
{
    add_planes(&survey->scope, survey->sums, 2 * survey->n_spans, in);
    add_planes(&survey->scope, survey->sums + 2 * survey->n_spans, survey->n_bins, in);
    sg_unpack_finish(in);
}

const sg_finding *sg_survey_findings(const sg_survey *survey)
{
    return survey->findings;
}
