/* The search for a node's best split, a section of its histogram at a time. */
#ifndef SG_TREE_SEARCH_H
#define SG_TREE_SEARCH_H

#include "common/kernels/scan.h"
#include "common/train/params.h"
#include "common/tree/layout.h"

enum { SG_MAX_CATEGORY_SET = 128 };

typedef struct {
    double score; /* -INFINITY while there is none. */
    uint32_t feature;
    uint32_t rank; /* As in sg_lane_splits. For categories only its lowest bit counts. */
    sg_pair left;
    uint32_t n_codes;
    uint16_t codes[SG_MAX_CATEGORY_SET]; /* The categories that go left, in no order. */
} sg_split;

/* What the search of a node found. */
typedef struct {
    uint64_t n_rows;
    sg_pair total;
    sg_split best;
} sg_finding;

/* What one node may do. */
typedef struct {
    sg_leaf_rule leaf;
    const bool *allowed;  /* By feature; NULL if all are. */
    const int8_t *slopes; /* By feature; NULL if none is monotone. */
    const sg_params *params;
    uint64_t min_category_rows;
} sg_node_rules;

typedef struct {
    const sg_node_rules *rules;
    sg_finding *finding; /* The rows and total are given; the best split is improved. */
    sg_cpu_level cpu;
    uint64_t *scratch; /* Twice the layout's most_bins. */
} sg_search;

/* A strict order of all splits, so that the best does not depend on the order of the search. */
static inline bool sg_split_beats(double score, uint32_t feature, uint32_t rank, const sg_split *best)
{
    if (score != best->score)
        return score > best->score;
    return score > -INFINITY && (feature != best->feature ? feature < best->feature : rank < best->rank);
}

static inline bool sg_rules_allow(const sg_node_rules *rules, uint32_t feature)
{
    return !rules->allowed || rules->allowed[feature];
}

/* Tries every split of the section's bins. */
void sg_search_section(const sg_search *search, const sg_section *section, const sg_pair *slots);
void sg_search_categories(const sg_search *search, const sg_section *section, const sg_pair *slots);
/* Tries the splits at the edges of the section's cells. */
void sg_search_cell_edges(const sg_search *search, const sg_section *section, const sg_pair *cells);
sg_lanes sg_search_lanes(const sg_search *search, const sg_section *section, const sg_pair *slots,
                         size_t n_bins);

#endif
