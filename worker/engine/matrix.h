/* A worker's training rows again, by row, which is how histograms read them. It is made from the blocks'
 * columns, and made anew when they change. */
#ifndef SG_ENGINE_MATRIX_H
#define SG_ENGINE_MATRIX_H

#include "common/base/parallel.h"
#include "worker/engine/block.h"

/* Starts as {0}. */
typedef struct {
    const sg_plan *plan;
    sg_block *const *blocks;
    size_t n_blocks, n_rows;
    uint8_t **tiles;  /* For each dense tile, sg_tile_row_bytes for each row. */
    uint64_t *starts; /* The sparse tile, as sg_add_sparse takes it. */
    uint32_t *entries;
    sg_gradient *gradients; /* At [k * n_rows + row]: the outputs', then any of a full hessian. */
    sg_pool pool;
} sg_matrix;

/* Sets the blocks' positions. The array of blocks must outlive the matrix. */
SG_NODISCARD sg_status sg_matrix_init(sg_matrix *matrix, const sg_plan *plan, sg_block *const *blocks,
                                      size_t n_blocks, sg_team team, sg_error *err);
void sg_matrix_release(sg_matrix *matrix);

#endif
