/* A head and a metric of your own, for sg_training_set_head and sg_training_set_metric.
 * The callbacks get runs of up to 65,536 rows that never cut a query, in any order and from several threads
 * at once, unless they are set to take all rows. A result other than 0 ends the training with SG_EINVAL. */
#ifndef STATGROVE_CUSTOM_H
#define STATGROVE_CUSTOM_H

#include <stddef.h>
#include <stdint.h>

#include <statgrove/status.h>

SG_BEGIN_DECLS

/* Valid during the call. */
typedef struct {
    size_t n_rows, n_outputs, n_labels;
    size_t set;              /* 0 for the training rows, k for the k-th validation set. */
    uint64_t first_row;      /* The index of row 0 within its set; not for those of "valid-fraction". */
    const double *margins;   /* Output k of row i is at [k * n_rows + i]. */
    const double *labels;    /* Likewise, as they were read. A class is its index. */
    const uint64_t *queries; /* Equal for the rows of one query; NULL if there are none. */
    const double
        *weights; /* NULL if all are 1. A head's include class weights, and are 0 for held-out rows. */
    const double *predictions; /* Laid out as the margins are. NULL but for a metric that takes all rows. */
} sg_custom_rows;

typedef struct {
    size_t n_outputs; /* 0 means 1. Margins start at 0, and the model predicts them as they are. */
    /* Fills in the derivatives of each row's loss, laid out as the margins are. They must be finite, and no
     * hessian negative. Row weights are applied afterwards. */
    int (*gradients)(void *context, const sg_custom_rows *rows, float *gradients, float *hessians);
    void *context;
} sg_custom_head;

enum { SG_MAX_CUSTOM_TERMS = 64 };

/* Built from weighted means over the rows, so that it does not depend on how they are divided. */
typedef struct {
    const char *name; /* Letters, digits, '_' and '-'. */
    int higher_is_better;
    size_t n_terms; /* For each row; 0 means 1. */
    /* Term t of row i goes to terms[t * n_rows + i]. */
    int (*terms)(void *context, const sg_custom_rows *rows, double *terms);
    /* The metric, from the mean of each term: F1, say, from three. If NULL it is the first mean. */
    double (*value)(void *context, const double *means);
    void *context;
} sg_custom_metric;

SG_END_DECLS
#endif
