/* A worker's training rows again, by row, which is how histograms read them. It is made from the blocks'
 * columns, and made anew when they change. */
#ifndef SG_BOOST_HISTOGRAMS_ROW_MAJOR_BINS_H
#define SG_BOOST_HISTOGRAMS_ROW_MAJOR_BINS_H

#include "boost/engine/row_block.h"
#include "common/base/parallel.h"

/* Starts as {0}. */
typedef struct {
    const sg_setup *setup;
    sg_row_block *const *blocks;
    size_t n_blocks, n_rows;
    sg_scratch *scratch;         /* The blocks'. */
    size_t window_blocks;        /* All nodes of a batch take their rows from so many blocks at a time. */
    sg_dense_rows *tiles;        /* By tile; a sparse one leaves its place empty. */
    sg_dense_rows *picked_tiles; /* By tree of a round, and tile. NULL if every tree has all features. */
    sg_sparse_rows sparse;
    sg_gradient *gradients; /* See sg_bin_matrix_gradients. */
    size_t gradient_stride;
    sg_leaf_shape shape; /* That the gradients are laid out for. */
    sg_pool picked_pool;
    sg_pool pool;
} sg_bin_matrix;

/* Sets the blocks' positions. The array of blocks must outlive the matrix. A matrix that is not {0} must be
 * of the same blocks, perhaps under another job's set-up, and keeps its rows if it can. */
SG_NODISCARD sg_status sg_bin_matrix_init(sg_bin_matrix *matrix, const sg_setup *setup,
                                          sg_row_block *const *blocks, size_t n_blocks, sg_team team,
                                          sg_error *err);
void sg_bin_matrix_release(sg_bin_matrix *matrix);

/* Has the histograms of one of a round's trees sum only the columns that these features need. */
void sg_bin_matrix_pick(sg_bin_matrix *matrix, size_t first_output, const bool *features);

static inline const sg_dense_rows *sg_bin_matrix_tile(const sg_bin_matrix *matrix, size_t first_output,
                                                      size_t tile)
{
    return matrix->picked_tiles ? &matrix->picked_tiles[first_output * matrix->setup->layout.n_tiles + tile]
                                : &matrix->tiles[tile];
}

/* Gives each lower limb of a block's rows what rounding takes off the limb above, which a float holds
 * exactly. */
void sg_bin_matrix_cut_limbs(const sg_bin_matrix *matrix, const sg_row_block *block, size_t first_output,
                             const sg_pair *quanta);

/* The outputs' come first, then any of a full hessian, then any lower limbs. Those of later rows follow at
 * the matrix's stride. */
static inline sg_gradient *sg_bin_matrix_gradients(const sg_bin_matrix *matrix, size_t k, size_t row)
{
    return matrix->gradients + k * matrix->n_rows + row * matrix->gradient_stride;
}

#endif
