/* Training many settings on the same data, which is loaded once, to keep the best model. */
#ifndef STATGROVE_SWEEP_H
#define STATGROVE_SWEEP_H

#include <statgrove/train.h>

SG_BEGIN_DECLS

/* Gets a trial's row of the results, as JSON, once it is decided. Trials come in order. */
typedef void sg_trial_callback(void *context, const char *row);

typedef struct {
    /* Each is as `statgrove sweep --try` takes it: "max-depth=4,6,8", "subsample=0.5..1" or
     * "l2=log:0.1..100". */
    const char *const *tries;
    size_t n_tries;
    uint64_t n_samples;          /* So many combinations are drawn. 0 trains all of them. */
    uint64_t seed;               /* Of those draws, and of the order of the trials. */
    bool drops_none;             /* Train poor settings to the end too. */
    sg_trial_callback *callback; /* May be NULL. */
    void *context;
} sg_sweep_options;

/* As sg_train, once for each combination, and judged on the last validation set by "metric". The outcome is
 * the same wherever it runs. *results is what `statgrove sweep --json` prints. The caller owns both, which
 * are NULL on failure, and frees the latter with sg_text_free. The training's own callback is not called;
 * sg_training_stop ends the sweep. It takes no custom head or metric, and no "holders". */
SG_API SG_NODISCARD sg_status sg_sweep(sg_training *training, const sg_table *table,
                                       const sg_sweep_options *options, sg_model **best, char **results,
                                       sg_error *err);

SG_END_DECLS
#endif
