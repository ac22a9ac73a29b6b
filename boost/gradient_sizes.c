/* Writes and merges counts of rows by the size of their gradients, and finds the scale of the sampling. */
#include "boost/gradient_sizes.h"

#include "common/base/memory.h"

/* For each cell that has rows, its number plus 1 and its count; then 0. */
void sg_gradient_sizes_write(const sg_gradient_sizes *sizes, sg_buf *out)
{
    for (size_t cell = 0; cell < SG_N_SIZE_CELLS; cell++) {
        if (!sizes->counts[cell])
            continue;
        sg_buf_uint(out, cell + 1);
        sg_buf_uint(out, sizes->counts[cell]);
    }
    sg_buf_uint(out, 0);
}

void sg_gradient_sizes_merge_from(sg_gradient_sizes *sizes, sg_cursor *in)
{
    for (size_t next; (next = sg_cursor_below(in, SG_N_SIZE_CELLS + 1));)
        sizes->counts[next - 1] += sg_cursor_uint(in);
}

float sg_gradient_sizes_scale(const sg_gradient_sizes *sizes, const sg_params *params)
{
    double middles[SG_N_SIZE_CELLS], counts[SG_N_SIZE_CELLS], n_rows = 0;
    size_t n_cells = 0;
    for (uint32_t cell = 0; cell < SG_N_SIZE_CELLS; cell++) {
        if (!sizes->counts[cell])
            continue;
        middles[n_cells] = cell ? sg_float_of_bits((2 * cell + 1) << (SG_SIZE_CELL_SHIFT - 1)) : 0;
        n_rows += counts[n_cells++] = (double)sizes->counts[cell];
    }
    /* Fewer rows are drawn as the scale rises, and floats rise with their bits. */
    double least_chance = 1 / sg_most_sample_weight(params);
    uint32_t low = sg_float_bits(FLT_MIN);
    for (uint32_t high = sg_float_bits(FLT_MAX); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        double n_drawn = 0, per_size = 1.0 / sg_float_of_bits(middle);
        for (size_t i = 0; i < n_cells; i++)
            n_drawn += counts[i] * sg_clamp(middles[i] * per_size, least_chance, 1);
        if (n_drawn > params->subsample * n_rows)
            low = middle + 1;
        else
            high = middle;
    }
    return sg_float_of_bits(low);
}
