/* The wire form of exact sums. They are whole numbers of a quantum, and go in runs of up to 64 pairs:
 *
 *   kind | [a bit for each pair: is it nonzero?] | g's width and shift | h's | the pairs' bits
 *
 * The kind says whether no pair, some or all are nonzero; with none, it ends the run. A value is zigzagged,
 * after the trailing zeros that the run's values share (shift) are taken off. Readers load 8 bytes at a time,
 * so a message ends with sg_pack_finish. */
#ifndef SG_BOOST_HISTOGRAMS_PACKING_H
#define SG_BOOST_HISTOGRAMS_PACKING_H

#include "boost/kernels/histogram_summary.h"
#include "common/base/bytes.h"

enum { SG_PACKED_RUN = 64 };

typedef void sg_pack_kernel(const sg_pair *pairs, size_t n, sg_pair quantum, sg_buf *out);
extern sg_pack_kernel *const sg_pack[SG_N_CPU_LEVELS];
void sg_pack_finish(sg_buf *out);

/* Adds what sg_pack wrote to the pairs. */
typedef void sg_unpack_add_kernel(sg_pair *pairs, size_t n, sg_pair quantum, sg_cursor *in);
extern sg_unpack_add_kernel *const sg_unpack_add[SG_N_CPU_LEVELS];
void sg_unpack_finish(sg_cursor *in);

/* Rounded sums are whole numbers of a unit, which is the quantum times two to the power of a shift. */
typedef struct {
    uint8_t g, h;
} sg_shifts;

/* For units of at most `wanted`. That of the hessians is finer if its error would outweigh the gradients'. */
sg_shifts sg_shifts_for(sg_pair wanted, double mean_gradient, sg_pair quantum);
sg_shifts sg_read_shifts(sg_cursor *in);

static inline sg_pair sg_shifted(sg_pair quantum, sg_shifts shifts)
{
    return (sg_pair){quantum.g * (double)(1LL << shifts.g), quantum.h * (double)(1LL << shifts.h)};
}

/* A summary is its heads, a byte for each cell with a bit for each word that is not 0, and those words. */
static inline size_t sg_packed_summary_bytes(size_t n_cells) /* At most. */
{
    return SG_LANES * SG_SUMMARY_HEAD_BYTES + n_cells * (1 + SG_LANES * SG_SUMMARY_WORD_BYTES);
}

typedef void sg_pack_summary_kernel(const sg_histogram_summary *summary, size_t n_cells, sg_buf *out);
extern sg_pack_summary_kernel *const sg_pack_summary[SG_N_CPU_LEVELS];
typedef void sg_unpack_summary_kernel(sg_histogram_summary *summary, size_t n_cells, sg_cursor *in);
extern sg_unpack_summary_kernel *const sg_unpack_summary[SG_N_CPU_LEVELS];

#endif
