/* Splits by a set of categories.
 *
 * The best set is a prefix of the categories in the order of their mean gradient. Left at that, a column with
 * many levels can fit any noise. So a category needs some rows to be picked, light ones are pulled to the
 * middle of the order, a set grows by sizeable groups of rows, and its score pays an extra penalty. */
#include "boost/splits/search.h"
#include "common/base/sort.h"

enum { GROUP_IN_MIN_ROWS = 3 };

static void offer(const sg_search *search, uint32_t feature, double score, sg_pair left,
                  const uint64_t *picked, size_t n_picked)
{
    sg_split *best = &search->result->best;
    /* Within a feature the first of equal scores stays. */
    if (!sg_split_beats(score, feature, UINT32_MAX, best))
        return;
    sg_split_set(best, score, feature, 0, left);
    best->n_codes = 0;
    for (size_t i = 0; i < n_picked; i++) {
        uint32_t bin = (uint32_t)picked[i];
        if (bin)
            best->codes[best->n_codes++] = (uint16_t)(bin - 1);
        else
            best->rank = 1;
    }
}

sg_leaf_rule sg_category_set_rule(const sg_search *search, const sg_section *section, double least_weight)
{
    sg_leaf_rule rule = search->rules->leaf;
    rule.l2 += sg_category_strictness(section) * search->rules->params->category_l2;
    rule.min_weight = fmax(rule.min_weight, GROUP_IN_MIN_ROWS * least_weight);
    return rule;
}

static void try_sets(const sg_search *search, const sg_section *section, const sg_pair *slots,
                     const uint64_t *order, size_t n, bool from_end, double least_weight)
{
    sg_leaf_rule rule = sg_category_set_rule(search, section, least_weight);
    double group_weight = GROUP_IN_MIN_ROWS * least_weight;
    sg_pair total = search->result->total, left = {0}, best_left = {0};
    double best_score = -INFINITY, last_tried = 0;
    size_t best_size = 0, most = SG_MIN((n + 1) / 2, (size_t)search->rules->params->max_category_set);
    for (size_t size = 1; size <= most; size++) {
        left = sg_pair_add(left, slots[(uint32_t)order[from_end ? n - size : size - 1]]);
        if (total.h - left.h < group_weight)
            break;
        if (left.h - last_tried < group_weight)
            continue;
        last_tried = left.h;
        double score = sg_split_score(&rule, rule.plain, left.g, left.h, total, 0);
        if (score > best_score) {
            best_score = score;
            best_size = size;
            best_left = left;
        }
    }
    offer(search, section->features[0], best_score, best_left, from_end ? order + n - best_size : order,
          best_size);
}

/* Rows are not counted by category; the node's mean hessian stands in for each. Where a few rows may hold
 * nearly all of that, it is limited by the mean if every category were as light as the lightest. */
static double weight_of_a_row(const sg_search *search, const sg_section *section, const sg_pair *slots)
{
    const double most_skew = 1024;
    double total = search->result->total.h, lightest = total, n_present = 0;
    for (size_t bin = 0; search->rules->shape.n_lower_limbs && bin < section->n_bins; bin++) {
        lightest = slots[bin].h > 0 ? fmin(lightest, slots[bin].h) : lightest;
        n_present += slots[bin].h > 0;
    }
    bool is_skewed = n_present && total > most_skew * lightest * n_present;
    return (is_skewed ? lightest * n_present : total) / (double)search->result->n_rows;
}

double sg_least_category_weight(const sg_search *search, const sg_section *section, const sg_pair *slots)
{
    double n_rows = sg_category_strictness(section) * (double)search->rules->params->min_category_rows;
    return (n_rows - 0.5) * weight_of_a_row(search, section, slots);
}

void sg_search_categories(const sg_search *search, const sg_section *section, const sg_pair *slots)
{
    const sg_node_rules *rules = search->rules;
    sg_pair total = search->result->total;
    double smoothing = sg_category_strictness(section) * rules->params->category_smoothing;
    double min_weight = sg_least_category_weight(search, section, slots);
    uint64_t *order = search->scratch;
    size_t n = 0;

    for (uint64_t bin = 0; bin < section->n_bins; bin++) {
        sg_pair sum = slots[bin];
        if (sum.h < min_weight || sum.h <= 0)
            continue;
        offer(search, section->features[0],
              sg_split_score(&rules->leaf, rules->leaf.plain, sum.g, sum.h, total, 0), sum, &bin, 1);
        order[n++] = (uint64_t)sg_float_key((float)(sum.g / (sum.h + smoothing))) << 32 | bin;
    }
    sg_sort_keyed(order, order + n, n);
    for (int from_end = 0; from_end < 2; from_end++)
        try_sets(search, section, slots, order, n, from_end, min_weight);
}
