/* The summary of a categorical feature's histogram: each category's sums, rounded down to a few bits. From
 * several workers' follows a bound on every split by a set, and which categories are heavy enough to be
 * picked. See docs/internals/split-search.md. */
#ifndef SG_BOOST_SPLITS_CATEGORY_SUMMARY_H
#define SG_BOOST_SPLITS_CATEGORY_SUMMARY_H

#include "boost/splits/search.h"
#include "common/base/bytes.h"

/* What is known of one category's sums. */
typedef struct {
    sg_pair least, most;
} sg_category_range;

void sg_write_category_summary(const sg_pair *slots, size_t n_bins, sg_pair quantum, double mean_gradient,
                               sg_cpu_level cpu, sg_buf *out);
void sg_add_category_summary(sg_category_range *sum, size_t n_bins, sg_pair quantum, sg_cpu_level cpu,
                             sg_cursor *in);

/* But for rounding, at least the score of each split that sg_search_categories tries. Sets is_needed[bin]
 * for the bins that it can use: it finds the same split without the others. `scratch` has a pair for each
 * bin. */
double sg_bound_categories(const sg_search *search, const sg_section *section, const sg_category_range *sum,
                           bool *is_needed, sg_pair *scratch);
/* A score that its best split is likely to reach. */
double sg_guess_categories(const sg_search *search, const sg_section *section, const sg_category_range *sum,
                           sg_pair *scratch);

#endif
