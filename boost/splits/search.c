/* Finds the best split in one section of a complete histogram, whose thresholds boost/kernels/split_scan.c
 * scores. boost/trees/grower.c takes each node's best. */
#include "boost/splits/search.h"

#include <float.h>

#include "boost/splits/random_thresholds.h"
#include "boost/trees/grower.h"

sg_lanes sg_search_lanes(const sg_search *search, const sg_section *section, const sg_pair *slots)
{
    sg_lanes lanes = {slots, section->n_bins, search->result->total, search->rules->leaf};
    for (size_t lane = 0; search->rules->slopes && lane < section->n_features; lane++)
        lanes.slopes[lane] = search->rules->slopes[section->features[lane]];
    return lanes;
}

void sg_search_bins(const sg_search *search, const sg_lanes *node, uint32_t feature, uint32_t last_left,
                    sg_pair missing, sg_bin_run run)
{
    sg_split *best = &search->result->best;
    uint32_t n_directions = missing.g != 0 || missing.h != 0 ? 2 : 1;
    for (uint32_t missing_left = 0; missing_left < n_directions; missing_left++) {
        sg_run_split found;
        sg_scan_run[search->cpu](node, &run, best->score, &found);
        if (found.score > -INFINITY) {
            uint32_t rank = 2 * (last_left + found.n_bins) + missing_left;
            if (sg_split_beats(found.score, feature, rank, best))
                sg_split_set(best, found.score, feature, rank, found.left);
        }
        run.start = sg_pair_add(run.start, missing);
    }
}

/* One numeric section's search. */
typedef struct {
    const sg_search *search;
    const sg_section *section;
    unsigned allowed; /* A bit for each lane. */
    sg_lanes lanes;
    double least; /* No lower score is of use. */
} section_search;

static unsigned lanes_reaching(const section_search *in, const sg_run *run)
{
    double to_reach = SG_MAX(in->search->result->best.score, in->least);
    unsigned reaching = 0;
    for (unsigned lane = 0; lane < SG_LANES; lane++)
        reaching |= (unsigned)(run->bounds[lane] >= to_reach) << lane;
    return reaching & in->allowed;
}

/* Takes the lanes from the highest bound down, since each score may rule out the rest. */
static void search_lanes(const section_search *in, const sg_run *run, uint32_t last_left, unsigned left)
{
    const sg_lanes *lanes = &in->lanes;
    while (left) {
        int lane = __builtin_ctz(left);
        for (unsigned others = left & (left - 1); others; others &= others - 1)
            lane = run->bounds[__builtin_ctz(others)] > run->bounds[lane] ? __builtin_ctz(others) : lane;
        sg_bin_run bins = {{run->g[lane], run->h[lane]},
                           lanes->slots + (size_t)(last_left + 1) * SG_LANES + lane,
                           SG_LANES,
                           SG_MIN(lanes->n_bins - 1 - last_left, SG_RUN_BINS),
                           lanes->slopes[lane]};
        sg_search_bins(in->search, lanes, in->section->features[lane], last_left, lanes->slots[lane], bins);
        left &= ~(1U << lane);
        left &= left ? lanes_reaching(in, run) : 0;
    }
}

static void search_run(const section_search *in, sg_run *run, uint32_t last_left, unsigned reaching)
{
    unsigned but_one = reaching & (reaching - 1);
    if (but_one & (but_one - 1)) { /* Three lanes, one by one, take as long as all side by side. */
        sg_score_run[in->search->cpu](&in->lanes, last_left, run);
        reaching = lanes_reaching(in, run);
    }
    search_lanes(in, run, last_left, reaching);
}

static void search_numbers(section_search *in)
{
    sg_run runs[SG_MOST_RUNS + 1];
    uint32_t n_runs = SG_CEIL_DIV(in->section->n_bins - 1, SG_RUN_BINS), likeliest = 0;
    if (n_runs == 1) { /* A bound on all bins together would rule out nothing. */
        memset(runs->g, 0, sizeof runs->g);
        memset(runs->h, 0, sizeof runs->h);
        search_run(in, runs, 0, ~0U);
        return;
    }
    /* Where all rows agree, every split has the node's own score, and none would rule out another. */
    in->least = nextafter(sg_score_to_beat(in->search->rules, in->search->result), INFINITY);
    sg_bound_runs[in->search->cpu](&in->lanes, runs);
    double highest = -INFINITY;
    for (uint32_t i = 0; i < n_runs; i++) {
        likeliest = runs[i].highest > highest ? i : likeliest;
        highest = SG_MAX(runs[i].highest, highest);
    }
    const sg_split *best = &in->search->result->best;
    for (uint32_t i = 0; i < n_runs && highest >= SG_MAX(best->score, in->least); i++) {
        uint32_t r = i == 0 ? likeliest : i == likeliest ? 0 : i;
        if (runs[r].highest >= best->score)
            search_run(in, &runs[r], r * SG_RUN_BINS, lanes_reaching(in, &runs[r]));
    }
}

/* The thresholds are few, so each is scored without a bound. */
static void search_random_thresholds(const sg_search *search, uint32_t feature, const sg_pair *bins)
{
    const sg_node_rules *rules = search->rules;
    sg_search_result *result = search->result;
    sg_thresholds thresholds = sg_draw_thresholds(rules, feature);
    double slope = rules->slopes ? rules->slopes[feature] : 0;
    uint32_t n_directions = bins->g != 0 || bins->h != 0 ? 2 : 1;
    sg_pair numbers = {0};
    for (uint32_t bin = 0, last = 0; bin != UINT32_MAX;
         last = bin, bin = sg_next_threshold(thresholds, bin)) {
        numbers =
            sg_pair_add(numbers, sg_pair_sum(bins + (size_t)(last + 1) * SG_LANES, SG_LANES, bin - last));
        for (uint32_t missing_left = !bin; missing_left < n_directions; missing_left++) {
            sg_pair left = missing_left ? sg_pair_add(numbers, *bins) : numbers;
            double score =
                sg_split_score(&rules->leaf, rules->leaf.plain, left.g, left.h, result->total, slope);
            if (sg_split_beats(score, feature, 2 * bin + missing_left, &result->best))
                sg_split_set(&result->best, score, feature, 2 * bin + missing_left, left);
        }
    }
}

void sg_search_section(const sg_search *search, const sg_section *section, const sg_pair *slots,
                       size_t plane_stride)
{
    unsigned allowed = 0;
    for (size_t lane = 0; lane < section->n_features; lane++)
        allowed |= (unsigned)sg_rules_allow(search->rules, section->features[lane]) << lane;
    if (!allowed)
        return;
    if (sg_shape_n_sums(search->rules->shape) > 1)
        sg_search_vectors(search, section, slots, plane_stride);
    else if (section->is_category)
        sg_search_categories(search, section, slots);
    else if (search->rules->params->random_thresholds)
        for (; allowed; allowed &= allowed - 1)
            search_random_thresholds(search, section->features[__builtin_ctz(allowed)],
                                     slots + __builtin_ctz(allowed));
    else
        search_numbers(
            &(section_search){search, section, allowed, sg_search_lanes(search, section, slots), -DBL_MAX});
}
