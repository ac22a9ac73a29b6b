/* Finding bins that depend on neither the order of the rows nor on who holds them.
 *
 * Each float maps to a key that sorts the same. The first pass counts a feature's rows by the top 12 bits of
 * the key, and notes each cell's least and greatest key. Later passes cut the cells that are too heavy into
 * finer ones. Counts, minima and maxima merge in any order. */
#ifndef SG_BOOST_BINS_BIN_FINDER_H
#define SG_BOOST_BINS_BIN_FINDER_H

#include "boost/bins/bins.h"
#include "common/base/bytes.h"
#include "data/schema/distinct_values.h"
#include "data/schema/schema.h"
#include "model/cut_table.h"

/* The coordinator's side. */
typedef struct sg_bin_finder sg_bin_finder;

SG_NODISCARD sg_status sg_bin_finder_new(const sg_schema *schema, size_t max_bins, sg_bin_finder **out,
                                         sg_error *err);
void sg_bin_finder_free(sg_bin_finder *finder);
/* It starts with one. */
void sg_bin_finder_use_threads(sg_bin_finder *finder, int n_threads);
/* Calls `visit` for each feature on the finder's threads, and joins what it appends in the features' order.
 */
typedef sg_status sg_feature_visitor(void *context, size_t feature, sg_buf *out, sg_error *err);
SG_NODISCARD sg_status sg_bin_finder_visit(const sg_bin_finder *finder, sg_feature_visitor *visit,
                                           void *context, sg_buf *out, sg_error *err);
/* Takes in the last pass's counts and appends the next pass's request, unless *done. */
SG_NODISCARD sg_status sg_bin_finder_request_counts(sg_bin_finder *finder, sg_buf *request, bool *done,
                                                    sg_error *err);
SG_NODISCARD sg_status sg_bin_finder_merge(sg_bin_finder *finder, sg_cursor *in, sg_error *err);
/* For reducers. The first deals counts out by feature, and the second appends those that were merged. */
void sg_counts_cut(sg_cursor *in, sg_buf *parts, size_t n_parts);
void sg_bin_finder_write_counts(const sg_bin_finder *finder, sg_buf *out);
/* The most cells that it may have once its last request is answered, but for the first. */
uint64_t sg_bin_finder_most_cells(const sg_bin_finder *finder);
/* The rows in which a numeric feature is not missing. */
uint64_t sg_bin_finder_n_present(const sg_bin_finder *finder, size_t feature);
/* The cuts go to `cuts`, which has room for SG_MAX_CUTS. */
sg_feature_bins sg_bin_finder_bins(const sg_bin_finder *finder, size_t feature, uint64_t n_rows, float *cuts);

/* Once it is done: asks for the values behind those float32s that may stand for more than one, and whose bins
 * that would change. The flags are those of float32_rounding.h. */
void sg_bin_finder_request_values(const sg_bin_finder *finder, size_t feature, unsigned precision_flags,
                                  sg_distinct *distinct);

typedef struct {
    sg_amount items[SG_MAX_CUTS];
    size_t count;
    bool are_needed; /* One lies between two values of one float32. */
} sg_exact_cuts;

/* The bins in the terms of the input. `omits_zeros` is for sparse data, whose zeros no sample counts. */
SG_NODISCARD sg_status sg_bin_finder_exact_cuts(const sg_bin_finder *finder, size_t feature,
                                                const sg_distinct *distinct, bool omits_zeros,
                                                sg_exact_cuts *out, sg_error *err);

/* The keys from low to high, to be counted in cells of 2^shift keys. Past the first pass, all share their top
 * 12 bits. */
typedef struct {
    uint32_t low, high, shift, first_cell;
} sg_key_range;

typedef struct {
    uint32_t feature, n_ranges, n_cells;
    sg_key_range *ranges;
} sg_count_request;

/* The worker's side. */
SG_NODISCARD sg_status sg_count_requests_read(sg_cursor *in, size_t n_features, sg_pool *pool,
                                              sg_count_request **out, size_t *n_requests, sg_error *err);

/* Counts one feature's values, and may then be used for another. */
typedef struct sg_key_counter sg_key_counter;

/* NULL if the pool fails. */
sg_key_counter *sg_key_counter_in(sg_pool *pool, size_t max_cells);
void sg_key_counter_start(sg_key_counter *counter, const sg_count_request *request);
/* Counts each value `times` times. */
typedef void sg_key_counter_add_kernel(sg_key_counter *counter, const float *values, size_t n,
                                       uint32_t times);
extern sg_key_counter_add_kernel *const sg_key_counter_add[SG_N_CPU_LEVELS];
/* Adds what this or another counter wrote for the same request. */
void sg_key_counter_merge(sg_key_counter *counter, sg_bytes written);
/* Appends the counts, for sg_bin_finder_merge. */
void sg_key_counter_finish(sg_key_counter *counter, sg_buf *out);

#endif
