/* The split search over several planes: for leaves with a value for each output, and for sums in limbs. */
#include "boost/splits/random_thresholds.h"

typedef struct {
    const sg_search *search;
    sg_vector_node node;
    size_t n_planes;
    sg_pair *left; /* By plane and lane. */
    double slopes[SG_LANES];
} vector_search;

static void score_lanes(const vector_search *in, double *scores)
{
    if (in->node.shape.n_lower_limbs)
        sg_limbs_gains(&in->node, in->search->rules->leaf.l2, in->slopes, in->left, scores);
    else
        sg_score_vectors[in->search->cpu](&in->node, in->left, scores);
}

static void take_left_sums(const vector_search *in, size_t lane)
{
    sg_search_result *result = in->search->result;
    for (size_t plane = 0; plane < in->n_planes; plane++)
        result->sums[in->n_planes + plane] = in->left[plane * SG_LANES + lane];
    result->best.left = (sg_pair){0, sg_limbs_weight(in->node.shape, result->sums + in->n_planes)};
}

static void offer_lane(const vector_search *in, size_t lane, double score, uint32_t feature, uint32_t rank)
{
    sg_split *best = &in->search->result->best;
    if (!sg_split_beats(score, feature, rank, best) || !sg_rules_allow(in->search->rules, feature))
        return;
    best->score = score;
    best->feature = feature;
    best->rank = rank;
    take_left_sums(in, lane);
}

/* `tried` has a bit for each lane. */
static void try_lanes(const vector_search *in, const sg_section *section, uint32_t rank, unsigned tried)
{
    double scores[SG_LANES];
    score_lanes(in, scores);
    for (size_t lane = 0; lane < section->n_features; lane++)
        if (tried >> lane & 1)
            offer_lane(in, lane, scores[lane], section->features[lane], rank);
}

/* Adds a bin to the left sums. False if it is empty in every lane. */
static bool move_left(const vector_search *in, const sg_pair *bin, size_t plane_stride)
{
    uint64_t any = 0;
    for (size_t plane = 0; plane < in->n_planes; plane++) {
        const double *from = &bin[plane * plane_stride].g;
        double *restrict to = &in->left[plane * SG_LANES].g;
        for (size_t i = 0; i < 2 * SG_LANES; i++) {
            to[i] += from[i];
            any |= sg_double_bits(from[i]);
        }
    }
    return any << 1 != 0; /* Without the sign, which -0 has. */
}

/* Sets a bit for each lane that tries a bin as its threshold. */
static void mark_random_thresholds(const sg_node_rules *rules, const sg_section *section, uint8_t *tried)
{
    memset(tried, 0, section->n_bins);
    for (size_t lane = 0; lane < section->n_features; lane++) {
        if (!sg_rules_allow(rules, section->features[lane]))
            continue;
        sg_thresholds thresholds = sg_draw_thresholds(rules, section->features[lane]);
        for (uint32_t bin = 0; bin != UINT32_MAX; bin = sg_next_threshold(thresholds, bin))
            tried[bin] |= (uint8_t)(1U << lane);
    }
}

static void search_numbers(const vector_search *in, const sg_section *section, const sg_pair *slots,
                           size_t plane_stride)
{
    bool is_random = in->search->rules->params->random_thresholds;
    uint8_t random_lanes[256];
    if (is_random)
        mark_random_thresholds(in->search->rules, section, random_lanes);
    for (uint32_t missing_left = 0; missing_left < 2; missing_left++) {
        memset(in->left, 0, in->n_planes * SG_LANES * sizeof *in->left);
        for (uint32_t bin = !missing_left; bin < section->n_bins; bin++) {
            bool has_rows = move_left(in, slots + (size_t)bin * SG_LANES, plane_stride);
            if (!has_rows && bin == 0)
                break;
            /* The split after an empty bin repeats the one before, if that was tried. */
            unsigned tried = is_random ? random_lanes[bin] : has_rows ? ~0U : 0;
            if (tried)
                try_lanes(in, section, 2 * bin + missing_left, tried);
        }
    }
}

/* Categories have no one order for all outputs. Each output proposes its own best set, and all judge it. */
static void try_set_of(vector_search in, size_t output, const sg_section *section, const sg_pair *slots,
                       size_t plane_stride)
{
    sg_search_result *result = in.search->result,
                     own = {result->n_rows,
                            sg_join_limbs(in.node.shape, in.node.totals, output, 1),
                            {.score = -INFINITY}};
    sg_node_rules rules = *in.search->rules;
    if (!(own.total.h > 0))
        return;
    rules.leaf.min_weight *= own.total.h / result->total.h;
    sg_pair *joined = in.left + in.n_planes * SG_LANES;
    for (size_t bin = 0; bin < section->n_bins; bin++)
        joined[bin] = sg_join_limbs(in.node.shape, slots + bin, output, plane_stride);
    sg_search_categories(&(sg_search){&rules, &own, in.search->cpu, joined + section->n_bins}, section,
                         joined);
    if (own.best.score == -INFINITY)
        return;
    memset(in.left, 0, in.n_planes * SG_LANES * sizeof *in.left);
    for (size_t plane = 0; plane < in.n_planes; plane++) {
        const sg_pair *bins = slots + plane * plane_stride;
        sg_pair sum = own.best.rank ? bins[0] : (sg_pair){0};
        for (size_t i = 0; i < own.best.n_codes; i++)
            sum = sg_pair_add(sum, bins[own.best.codes[i] + 1]);
        in.left[plane * SG_LANES] = sum;
    }
    double scores[SG_LANES];
    in.node.rule.l2 += own.best.n_codes + own.best.rank > 1
                           ? sg_category_strictness(section) * rules.params->category_l2
                           : 0;
    score_lanes(&in, scores);
    if (sg_split_beats(scores[0], own.best.feature, UINT32_MAX, &result->best)) {
        result->best = own.best;
        result->best.score = scores[0];
        take_left_sums(&in, 0);
    }
}

static vector_search start_search(const sg_search *search)
{
    sg_leaf_shape shape = search->rules->shape;
    return (vector_search){
        search, {shape, search->rules->leaf, search->result->sums}, sg_shape_n_sums(shape), search->scratch};
}

bool sg_any_pair(const sg_pair *pairs, size_t n, size_t stride)
{
    bool any = false;
    for (size_t i = 0; i < n; i++)
        any |= pairs[i * stride].g != 0 || pairs[i * stride].h != 0;
    return any;
}

void sg_running_sums(sg_pair *left, size_t n_planes, const sg_pair *head, bool missing_left,
                     const sg_pair *bins, size_t n_bins, size_t plane_stride, size_t n_before)
{
    for (size_t at = 0; at < n_planes * plane_stride; at += plane_stride, left += SG_LANES) {
        sg_pair sum = n_before       ? left[SG_LANES - 1]
                      : missing_left ? sg_pair_add(head[at], head[at + 1])
                                     : head[at + 1];
        for (size_t lane = 0, n = n_before; lane < SG_LANES; lane++, n++)
            left[lane] = sum = n && n <= n_bins ? sg_pair_add(sum, bins[at + n - 1]) : sum;
    }
}

void sg_search_vector_bins(const sg_search *search, uint32_t feature, uint32_t last_left, const sg_pair *head,
                           const sg_pair *bins, size_t n_bins, size_t plane_stride)
{
    vector_search in = start_search(search);
    for (size_t lane = 0; search->rules->slopes && lane < SG_LANES; lane++)
        in.slopes[lane] = search->rules->slopes[feature];
    uint32_t n_directions = sg_any_pair(head, in.n_planes, plane_stride) ? 2 : 1;
    for (uint32_t missing_left = 0; missing_left < n_directions; missing_left++) {
        for (uint32_t first = 0; first <= n_bins; first += SG_LANES) {
            double scores[SG_LANES];
            sg_running_sums(in.left, in.n_planes, head, missing_left, bins, n_bins, plane_stride, first);
            score_lanes(&in, scores);
            for (uint32_t lane = 0; lane < SG_LANES && first + lane <= n_bins; lane++)
                offer_lane(&in, lane, scores[lane], feature, 2 * (last_left + first + lane) + missing_left);
        }
    }
}

void sg_search_vectors(const sg_search *search, const sg_section *section, const sg_pair *slots,
                       size_t plane_stride)
{
    vector_search in = start_search(search);
    for (size_t lane = 0; search->rules->slopes && !section->is_category && lane < section->n_features;
         lane++)
        in.slopes[lane] = search->rules->slopes[section->features[lane]];
    if (!section->is_category)
        search_numbers(&in, section, slots, plane_stride);
    for (size_t output = 0; section->is_category && output < in.node.shape.n_outputs; output++)
        try_set_of(in, output, section, slots, plane_stride);
}
