/* A worker's side of --label-means: see boost/labels/label_means.h. */
#ifndef SG_BOOST_ENGINE_BIN_BY_MEANS_H
#define SG_BOOST_ENGINE_BIN_BY_MEANS_H

#include "boost/engine/state.h"
#include "boost/labels/label_means.h"

/* Each row's fold; SG_MEAN_FOLDS if its label is in no mean. False if memory is short. */
bool sg_find_mean_folds(const sg_engine *engine, sg_chunk_place place, uint8_t *folds);
/* Each row's category in one feature: its code plus 1, or 0 if it is missing. */
void sg_read_categories(const sg_schema *schema, const sg_raw_chunk *raw, size_t feature, uint16_t *out);
/* Fills the block's columns of the features that are ordered by label. */
SG_NODISCARD sg_status sg_bin_by_means(const sg_engine *engine, sg_chunk_place place, sg_row_block *block,
                                       sg_error *err);

#endif
