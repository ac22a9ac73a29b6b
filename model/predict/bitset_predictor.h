/* A model laid out to predict for hundreds of rows at once, without following any one of them down a tree.
 *
 * For each block of rows, every test that the trees make becomes the set of rows that pass it. A column of
 * the predictor has a run of sets, one for each bin:
 *
 *   numbers      missing | any number | at or above cut 0 | at or above cut 1 | ...
 *   categories   missing | code 0 | code 1 | ... | the codes past any that a split lists
 *
 * Its cuts are the thresholds that the trees have for it. A tree then costs a few operations on sets for each
 * split, whatever its depth; see sg_bitset predictor_split. Set 0 is empty. */
#ifndef SG_MODEL_PREDICT_BITSET_PREDICTOR_H
#define SG_MODEL_PREDICT_BITSET_PREDICTOR_H

#include "model/cut_table.h"
#include "model/predict/bitset_kernels.h"
#include "model/predict/predictor.h"

enum { SG_FIRST_CUT_BIN = 2 };

typedef struct {
    uint32_t first_set, n_bins;
    const float *cuts;
    const sg_cut_table *table; /* Only if finding each value's bin is quicker than comparing with each cut. */
} sg_bitset_column;

typedef struct sg_bitset_predictor {
    sg_bitset_column *columns;
    sg_bitset_tree *trees;
    float *values; /* Tree after tree; in each, those of all leaves for one output, then for the next. */
    size_t n_sets, most_splits;
    size_t least_rows; /* Fewer rows than this are quicker to walk. */
} sg_bitset_predictor;

/* Sets predictor->bitset predictor, or leaves it NULL if walking is always quicker. The rest must be laid
 * out. */
SG_NODISCARD sg_status sg_bitset_lay_out(sg_predictor *predictor, const sg_model *model, sg_error *err);
/* Adds the trees' values to the margins of the chunk's first n_rows rows. */
SG_NODISCARD sg_status sg_bitset_add_trees(const sg_model *model, const sg_chunk *chunk, size_t n_rows,
                                           sg_margins margins, sg_error *err);

#endif
