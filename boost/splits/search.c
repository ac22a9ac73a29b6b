/* Finds the best split in one section of a complete histogram. boost/trees/grower.c takes each node's
 * best. */
#include "boost/splits/search.h"

sg_lanes sg_search_lanes(const sg_search *search, const sg_section *section, const sg_pair *slots)
{
    sg_lanes lanes = {slots, section->n_bins, search->result->total, search->rules->leaf};
    for (size_t lane = 0; search->rules->slopes && lane < section->n_features; lane++)
        lanes.slopes[lane] = search->rules->slopes[section->features[lane]];
    return lanes;
}

static void search_numbers(const sg_search *search, const sg_section *section, const sg_pair *slots)
{
    sg_lanes lanes = sg_search_lanes(search, section, slots);
    sg_lane_splits found;
    sg_scan_lanes[search->cpu](&lanes, &found);
    sg_split *best = &search->result->best;
    size_t winner = SG_LANES;
    for (size_t lane = 0; lane < section->n_features; lane++) {
        uint32_t feature = section->features[lane], rank = (uint32_t)found.ranks[lane];

        if (sg_split_beats(found.scores[lane], feature, rank, best) &&
            sg_rules_allow(search->rules, feature)) {
            best->score = found.scores[lane];
            best->feature = feature;
            best->rank = rank;
            winner = lane;
        }
    }
    if (winner == SG_LANES)
        return;
    size_t first = !(best->rank % 2);
    best->left = sg_pair_sum(slots + first * SG_LANES + winner, SG_LANES, best->rank / 2 + 1 - first);
}

void sg_search_section(const sg_search *search, const sg_section *section, const sg_pair *slots,
                       size_t plane_stride)
{
    bool any_allowed = false;
    for (size_t lane = 0; lane < section->n_features; lane++)
        any_allowed |= sg_rules_allow(search->rules, section->features[lane]);
    if (!any_allowed)
        return;
    if (sg_shape_n_sums(search->rules->shape) > 1)
        sg_search_vectors(search, section, slots, plane_stride);
    else if (section->is_category)
        sg_search_categories(search, section, slots);
    else
        search_numbers(search, section, slots);
}
