/* Which rows a round's trees grow on: --subsample and --sampling. */
#ifndef SG_BOOST_ENGINE_SAMPLE_ROWS_H
#define SG_BOOST_ENGINE_SAMPLE_ROWS_H

#include "boost/gradient_sizes.h"
#include "boost/histograms/row_major_bins.h"

/* Counts the block's rows that have weight. */
void sg_count_gradient_sizes(const sg_bin_matrix *matrix, const sg_row_block *block,
                             sg_gradient_sizes *sizes);

/* Sets block->is_drawn. Sampling by gradient, at this scale, also weighs the gradients, so call it once after
 * they are computed. */
SG_NODISCARD sg_status sg_sample_rows(const sg_bin_matrix *matrix, sg_row_block *block, uint64_t round,
                                      float scale, sg_error *err);

#endif
