/* Draws a block's rows by their numbers, by their features, or by their features and gradients. */
#include "boost/engine/sample_rows.h"

#include "common/base/hash.h"

enum { RUN_ROWS = 512 };

/* For up to RUN_ROWS rows from `first` on: the length of each one's gradients over all outputs. */
static size_t measure_run(const sg_bin_matrix *matrix, const sg_row_block *block, size_t first, float *sizes)
{
    size_t n = SG_MIN(block->n_rows - first, RUN_ROWS), stride = matrix->gradient_stride;
    if (matrix->setup->model->objective.n_outputs == 1) {
        const sg_gradient *gradients = sg_bin_matrix_gradients(matrix, 0, block->position + first);
        for (size_t i = 0; i < n; i++)
            sizes[i] = SG_MIN(fabsf(gradients[i * stride].g), FLT_MAX);
        return n;
    }
    double squares[RUN_ROWS] = {0};
    for (size_t k = 0; k < matrix->setup->model->objective.n_outputs; k++) {
        const sg_gradient *gradients = sg_bin_matrix_gradients(matrix, k, block->position + first);
        for (size_t i = 0; i < n; i++)
            squares[i] += (double)gradients[i * stride].g * gradients[i * stride].g;
    }
    for (size_t i = 0; i < n; i++)
        sizes[i] = (float)sqrt(SG_MIN(squares[i], (double)FLT_MAX * FLT_MAX));
    return n;
}

void sg_count_gradient_sizes(const sg_bin_matrix *matrix, const sg_row_block *block, sg_gradient_sizes *sizes)
{
    float run[RUN_ROWS];
    sg_scratch_trim(block->scratch);
    for (size_t first = 0, n; first < block->n_rows; first += n) {
        n = measure_run(matrix, block, first, run);
        for (size_t i = 0; i < n; i++)
            if (!block->has_weightless || block->weights[first + i] > 0)
                sg_gradient_sizes_add(sizes, run[i]);
    }
}

static void draw_by_gradient(const sg_bin_matrix *matrix, const sg_row_block *block, uint64_t key,
                             float scale)
{
    float weights[RUN_ROWS], most_weight = sg_most_sample_weight(&matrix->setup->model->params);
    for (size_t first = 0, n; first < block->n_rows; first += n) {
        n = measure_run(matrix, block, first, weights);
        for (size_t i = 0; i < n; i++) {
            weights[i] = sg_clampf(scale / weights[i], 1, most_weight);
            double unit = (double)(int64_t)(sg_draw(key, block->hashes[first + i]) >> 11) * 0x1p-53;
            block->is_drawn[first + i] = unit * weights[i] < 1;
        }
        for (size_t k = 0; k < matrix->setup->n_gradients; k++) {
            sg_gradient *at = sg_bin_matrix_gradients(matrix, k, block->position + first);
            for (size_t i = 0; i < n; i++, at += matrix->gradient_stride)
                *at = (sg_gradient){at->g * weights[i], at->h * weights[i]};
        }
    }
}

sg_status sg_sample_rows(const sg_bin_matrix *matrix, sg_row_block *block, uint64_t round, float scale,
                         sg_error *err)
{
    const sg_params *params = &matrix->setup->model->params;
    if (!block->is_drawn &&
        !SG_SCRATCH_NEW(block->scratch, SG_ARRAY_WRITTEN, &block->pool, block->is_drawn, block->stride))
        return sg_fail_memory(err);
    sg_scratch_trim(block->scratch);
    uint64_t key = sg_draw(sg_draw((uint64_t)params->seed, SG_DRAW_ROWS), matrix->setup->first_round + round),
             below = (uint64_t)(params->subsample * 0x1p64);
    sg_sampling sampling = sg_sampling_of(params);
    if (sampling == SG_SAMPLING_GRADIENT) {
        draw_by_gradient(matrix, block, key, scale);
        return SG_OK;
    }
    const uint64_t *indices = sampling == SG_SAMPLING_CONTENTS ? block->hashes : block->row_numbers;
    uint8_t *restrict is_drawn = block->is_drawn;
    for (size_t i = 0, n = block->n_rows, first_row = block->first_row; i < n; i++)
        is_drawn[i] = sg_draw(key, sg_row_number(first_row, indices, i)) < below;
    return SG_OK;
}
