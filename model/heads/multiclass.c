/* The softmax head. Loops run over rows innermost, so that they vectorize whatever the number of classes. */
#include "common/base/memory.h"
#include "model/heads/head.h"

enum { RUN = 256 };

/* For up to RUN rows from `first` on: the greatest margin, and the first class that has it. */
SG_INLINE size_t find_leaders(const sg_head_batch *batch, size_t first, float *restrict top,
                              float *restrict leader)
{
    size_t n = SG_MIN(batch->n_rows - first, RUN);
    for (size_t i = 0; i < n; i++) {
        top[i] = batch->margins[first + i];
        leader[i] = 0;
    }
    for (size_t k = 1; k < batch->n_outputs; k++) {
        const float *margins = batch->margins + k * batch->stride + first, class = (float)k;
        for (size_t i = 0; i < n; i++) {
            leader[i] = margins[i] > top[i] ? class : leader[i];
            top[i] = margins[i] > top[i] ? margins[i] : top[i];
        }
    }
    return n;
}

SG_INLINE void softmax_gradient(const sg_head_batch *batch, float *restrict g, float *restrict h)
{
    for (size_t first = 0; first < batch->n_rows; first += RUN) {
        float top[RUN], leader[RUN], sum[RUN] = {0};
        size_t n = find_leaders(batch, first, top, leader);
        for (size_t k = 0; k < batch->n_outputs; k++) {
            for (size_t i = 0, at = k * batch->n_rows + first; i < n; i++, at++) {
                g[at] = sg_expf(batch->margins[k * batch->stride + first + i] - top[i]);
                sum[i] += g[at];
            }
        }
        for (size_t k = 0; k < batch->n_outputs; k++) {
            const float class = (float)k;
            for (size_t i = 0, at = k * batch->n_rows + first; i < n; i++, at++) {
                float p = g[at] / sum[i];
                g[at] = batch->labels[first + i] == class ? p - 1 : p;
                h[at] = p * (1 - p);
            }
        }
    }
}
SG_GRADIENT_KERNEL(softmax_gradients, softmax_gradient);

/* A gradient is the class's probability, less 1 for the right class. */
static void cross_hessians(const sg_head_batch *batch, const float *g, size_t a, size_t b, float *out)
{
    const float *g_a = g + a * batch->n_rows, *g_b = g + b * batch->n_rows, class_a = (float)a,
                class_b = (float)b;
    for (size_t i = 0; i < batch->n_rows; i++)
        out[i] = -(g_a[i] + (float)(batch->labels[i] == class_a)) *
                 (g_b[i] + (float)(batch->labels[i] == class_b));
}

SG_INLINE void log_loss(const sg_head_batch *batch, double *restrict terms)
{
    for (size_t first = 0; first < batch->n_rows; first += RUN) {
        float top[RUN], leader[RUN];
        double sum[RUN] = {0};
        size_t n = find_leaders(batch, first, top, leader);
        for (size_t k = 0; k < batch->n_outputs; k++)
            for (size_t i = 0; i < n; i++)
                sum[i] += sg_exp((double)batch->margins[k * batch->stride + first + i] - top[i]);
        for (size_t i = 0, row = first; i < n; i++, row++)
            terms[row] = sg_ln(sum[i]) +
                         ((double)top[i] - batch->margins[(size_t)batch->labels[row] * batch->stride + row]);
    }
}
SG_TERM_KERNEL(log_losses, log_loss);
static const sg_head_metric logloss = {"logloss", SG_MEAN_OF_TERMS, log_losses};

SG_INLINE void is_right(const sg_head_batch *batch, double *restrict terms)
{
    for (size_t first = 0; first < batch->n_rows; first += RUN) {
        float top[RUN], leader[RUN];
        size_t n = find_leaders(batch, first, top, leader);
        for (size_t i = 0; i < n; i++)
            terms[first + i] = leader[i] == batch->labels[first + i];
    }
}
SG_TERM_KERNEL(right_answers, is_right);
static const sg_head_metric accuracy = {"accuracy", SG_MEAN_OF_TERMS, right_answers,
                                        .higher_is_better = true};

SG_INLINE void predicted_class(const sg_head_batch *batch, double *restrict terms)
{
    for (size_t first = 0; first < batch->n_rows; first += RUN) {
        float top[RUN], leader[RUN];
        size_t n = find_leaders(batch, first, top, leader);
        for (size_t i = 0; i < n; i++)
            terms[first + i] = leader[i];
    }
}
SG_TERM_KERNEL(predicted_classes, predicted_class);
static const sg_head_metric f1 = {"f1", SG_F1_SCORE, predicted_classes, .higher_is_better = true,
                                  .is_optional = true};

/* The right class's error is the other classes' probability, so nothing cancels where that is small. */
SG_INLINE void squared_error(const sg_head_batch *batch, double *restrict terms)
{
    for (size_t first = 0; first < batch->n_rows; first += RUN) {
        float top[RUN], leader[RUN];
        double sum[RUN] = {0}, wrong[RUN] = {0}, squares[RUN] = {0};
        size_t n = find_leaders(batch, first, top, leader);
        for (size_t k = 0; k < batch->n_outputs; k++) {
            const float class = (float)k;
            for (size_t i = 0; i < n; i++) {
                double odds = sg_exp((double)batch->margins[k * batch->stride + first + i] - top[i]);
                double wrong_odds = batch->labels[first + i] == class ? 0 : odds;
                sum[i] += odds;
                wrong[i] += wrong_odds;
                squares[i] += wrong_odds * wrong_odds;
            }
        }
        for (size_t i = 0; i < n; i++)
            terms[first + i] = (squares[i] + wrong[i] * wrong[i]) / (sum[i] * sum[i]);
    }
}
SG_TERM_KERNEL(squared_errors, squared_error);
static const sg_head_metric brier = {"brier", SG_MEAN_OF_TERMS, squared_errors, .is_optional = true};

static double log_share(double share)
{
    return sg_ln(fmax(share, 1e-15));
}

static void softmax(double *margins, size_t n_outputs)
{
    double top = margins[0], sum = 0;
    for (size_t k = 1; k < n_outputs; k++)
        top = SG_MAX(top, margins[k]);
    for (size_t k = 0; k < n_outputs; k++) {
        margins[k] = sg_exp(margins[k] - top);
        sum += margins[k];
    }
    for (size_t k = 0; k < n_outputs; k++)
        margins[k] /= sum;
}

const sg_head sg_head_multiclass = {
    .name = "multiclass",
    .aliases = "softmax multi_class multi-class multi:softprob multi:softmax MultiClass",
    .help = "A probability for each class.",
    .target = SG_TARGET_CLASSES,
    .link = log_share,
    .predict = softmax,
    .gradients = softmax_gradients,
    .cross_hessians = cross_hessians,
    .metrics = {&logloss, &accuracy, &brier, &f1},
};
