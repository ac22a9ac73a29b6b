/* A sum of doubles with no rounding, so that no order of terms or of merges changes it.
 * It is one fixed-point number that spans the whole range of a double, in limbs of 32 bits. Each limb
 * sits in 64 bits, so carries can wait. NaN and the infinities are flags. */
#ifndef SG_REDUCE_EXACT_SUM_H
#define SG_REDUCE_EXACT_SUM_H

#include "common/base/bytes.h"

enum { SG_EXACT_LIMBS = 68 };

/* Starts as {0}. */
typedef struct {
    int64_t limbs[SG_EXACT_LIMBS];
    uint32_t n_uncarried, flags;
} sg_exact;

void sg_exact_add(sg_exact *sum, double term);
void sg_exact_merge(sg_exact *sum, const sg_exact *other);
double sg_exact_value(const sg_exact *sum); /* Rounded once, to nearest. */
/* Equal sums give equal bytes. */
void sg_exact_write(const sg_exact *sum, sg_buf *out);
/* Reads what sg_exact_write wrote and adds it. Adds nothing if the cursor fails. */
void sg_exact_merge_from(sg_exact *sum, sg_cursor *in);

#endif
