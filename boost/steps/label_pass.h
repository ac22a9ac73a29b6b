/* What LABELS and QUANTILES share: a pass over the labels of the rows that are not held out. */
#ifndef SG_BOOST_STEPS_LABEL_PASS_H
#define SG_BOOST_STEPS_LABEL_PASS_H

#include "boost/steps/steps.h"

typedef struct {
    sg_exact *sums;
    sg_spread *spreads;
    sg_selection *selection;
    bool has_rows;
    uint16_t *held_out;
    float *weights;
} sg_label_thread;

typedef struct {
    const sg_engine *engine;
    size_t n_threads;
    sg_label_thread *threads;
    size_t part; /* Whose quantile is sought. */
    sg_pool pool;
} sg_label_pass;

/* The caller releases the pool, even after a failure. */
SG_NODISCARD sg_status sg_label_pass_init(sg_engine *engine, sg_label_pass *pass, sg_error *err);
/* A chunk with a weight of 0 for each row that is held out, and the number of those. */
sg_chunk sg_label_pass_rows(const sg_label_pass *pass, size_t index, sg_label_thread *own,
                            size_t *n_held_out);

#endif
