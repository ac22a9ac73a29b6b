/* The rules by which a flush updates a row from its summed gradients: one table row for each. They use only
 * float32 operations that IEEE 754 defines to the last bit, since each start of a coordinator repeats the
 * latest flushes, perhaps on another machine. */
#ifndef SG_STATS_RULES_H
#define SG_STATS_RULES_H

#include "common/stats/float_rows.h"

typedef struct {
    double learning_rate, initial_accumulator, epsilon, beta1, beta2, beta, l1, l2;
} sg_rule_params;

/* What a rule needs in one flush. */
typedef struct {
    float rate, epsilon, beta, l1, l2;
    struct {
        float kept, added, correction;
    } moments[2]; /* Adam's. */
} sg_rule_step;

typedef struct {
    const char *name;
    const char *defaults; /* Each setting that it takes, as NAME=VALUE, with spaces between. */
    /* A row is its values and then this many arrays like them. The first starts at initial_accumulator, and
     * the second at 0. */
    size_t n_states;
    bool takes_hessians; /* They follow the gradients. */
    void (*update)(const sg_rule_step *step, size_t width, sg_unaligned_float *row,
                   const sg_unaligned_float *gradients);
    const char *help;
} sg_rule;

extern const sg_rule sg_rules[]; /* It ends with {0}. */

/* For an entry's n-th flush, counted from 1. */
sg_rule_step sg_rule_step_of(const sg_rule_params *params, uint64_t n);

#endif
