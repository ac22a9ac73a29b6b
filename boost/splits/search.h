/* The search for a node's best split, a section of its histogram at a time. */
#ifndef SG_BOOST_SPLITS_SEARCH_H
#define SG_BOOST_SPLITS_SEARCH_H

#include "boost/histograms/layout.h"
#include "boost/histograms/limbs.h"
#include "boost/kernels/split_scan.h"
#include "data/schema/schema.h"
#include "model/params.h"

enum { SG_MAX_CATEGORY_SET = 128 };

typedef struct {
    double score; /* -INFINITY while there is none. With several limbs, less the node's own. */
    uint32_t feature;
    /* Twice the last left bin, plus 1 if missing values go left. For categories only that 1. */
    uint32_t rank;
    sg_pair left;
    uint32_t n_codes;
    uint16_t codes[SG_MAX_CATEGORY_SET]; /* The categories that go left, in no order. */
} sg_split;

/* What the search of a node found. */
typedef struct {
    uint64_t n_rows;
    sg_pair total;
    sg_split best;
    /* The totals by plane. With several planes the best split's left sums follow, and the pairs above are (0,
     * weight). */
    sg_pair *sums;
} sg_search_result;

/* What one node may do. */
typedef struct {
    sg_leaf_rule leaf;
    const bool *allowed;  /* By feature; NULL if all are. */
    const int8_t *slopes; /* By feature; NULL if none is monotone. */
    const sg_params *params;
    sg_leaf_shape shape;
    const sg_feature_bins *bins; /* By feature. */
    uint64_t key;                /* Seeds its draws. */
} sg_node_rules;

/* A section of one worker's histogram of a node. */
typedef struct {
    size_t place; /* Of the node in the batch. */
    uint64_t n_rows;
    const sg_pair *totals; /* By plane. */
    const sg_section *section;
    const sg_pair *slots;
    size_t plane_stride;
    int thread;
} sg_section_view;

typedef struct {
    const sg_node_rules *rules;
    sg_search_result *result; /* The rows and total are given; the best split is improved. */
    sg_cpu_level cpu;
    void *scratch; /* Of sg_search_scratch_bytes. */
} sg_search;

/* For sorting categories and, with several planes, for the left sums and the bins of one output. */
static inline size_t sg_search_scratch_bytes(const sg_layout *layout, size_t n_planes)
{
    return 2 * layout->most_bins * sizeof(uint64_t) +
           (n_planes > 1 ? (n_planes * SG_LANES + layout->most_bins) * sizeof(sg_pair) : 0);
}

/* Sets `total` from `sums`. */
static inline void sg_search_result_set_total(sg_search_result *result, sg_leaf_shape shape)
{
    result->total =
        sg_shape_n_sums(shape) > 1 ? (sg_pair){0, sg_limbs_weight(shape, result->sums)} : result->sums[0];
}

/* The rules with --min-leaf-rows applied, which needs the node's rows and total. Bins do not count their
 * rows, so the node's mean hessian stands in for each. Returns `rules`, or a copy of them in `room`. */
static inline const sg_node_rules *sg_limit_leaf_rows(const sg_node_rules *rules,
                                                      const sg_search_result *result, sg_node_rules *room)
{
    if (rules->params->min_leaf_rows < 2 || !result->n_rows)
        return rules;
    double row_weight = result->total.h / (double)result->n_rows;
    *room = *rules;
    room->leaf.min_weight =
        fmax(rules->leaf.min_weight, ((double)rules->params->min_leaf_rows - 0.5) * row_weight);
    return room;
}

/* A strict order of all splits, so that the best does not depend on the order of the search. */
static inline bool sg_split_beats(double score, uint32_t feature, uint32_t rank, const sg_split *best)
{
    if (score != best->score)
        return score > best->score;
    return score > -INFINITY && (feature != best->feature ? feature < best->feature : rank < best->rank);
}

/* Leaves the codes as they are. */
static inline void sg_split_set(sg_split *split, double score, uint32_t feature, uint32_t rank, sg_pair left)
{
    split->score = score;
    split->feature = feature;
    split->rank = rank;
    split->left = left;
}

/* The share of the category settings that applies to a feature. Few levels leave little room to fit noise. */
static inline double sg_category_strictness(const sg_section *section)
{
    return sg_strictness_of_levels(section->n_bins - 1);
}

static inline bool sg_rules_allow(const sg_node_rules *rules, uint32_t feature)
{
    return !rules->allowed || rules->allowed[feature];
}

/* Tries every split of the section's bins, or at least those that can pass sg_score_to_beat. Its planes lie
 * plane_stride slots apart. */
void sg_search_section(const sg_search *search, const sg_section *section, const sg_pair *slots,
                       size_t plane_stride);
/* Tries the splits of a numeric feature after the bin `last_left` and after each of the run's, which follow
 * it. The run's start leaves out the missing values. */
void sg_search_bins(const sg_search *search, const sg_lanes *node, uint32_t feature, uint32_t last_left,
                    sg_pair missing, sg_bin_run run);
void sg_search_vectors(const sg_search *search, const sg_section *section, const sg_pair *slots,
                       size_t plane_stride);
/* The same as sg_search_bins for several planes, which lie plane_stride pairs apart. `head` has the missing
 * values, then the start. */
void sg_search_vector_bins(const sg_search *search, uint32_t feature, uint32_t last_left, const sg_pair *head,
                           const sg_pair *bins, size_t n_bins, size_t plane_stride);
/* Of such bins: sets left[plane * SG_LANES + lane] to what goes left with the first `n_before + lane` of
 * them, or all. n_before is 0, or SG_LANES more than in the last call. */
void sg_running_sums(sg_pair *left, size_t n_planes, const sg_pair *head, bool missing_left,
                     const sg_pair *bins, size_t n_bins, size_t plane_stride, size_t n_before);
/* Whether any of n pairs, `stride` apart, is not 0. */
bool sg_any_pair(const sg_pair *pairs, size_t n, size_t stride);
/* No lighter category is picked. `slots` is needed only with limbs. */
double sg_least_category_weight(const sg_search *search, const sg_section *section, const sg_pair *slots);
/* What holds for a split by a set, and not by one category alone. */
sg_leaf_rule sg_category_set_rule(const sg_search *search, const sg_section *section, double least_weight);
void sg_search_categories(const sg_search *search, const sg_section *section, const sg_pair *slots);
sg_lanes sg_search_lanes(const sg_search *search, const sg_section *section, const sg_pair *slots);

#endif
