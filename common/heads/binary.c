/* Heads for two classes. The margin favours the second. */
#include "common/heads/head.h"

SG_INLINE double is_right(double margin, double label, const sg_params *params)
{
    (void)params;
    return margin > 0 ? label : 1 - label;
}
SG_ROW_TERMS(right_answers, is_right);
static const sg_head_metric accuracy = {"accuracy", SG_MEAN_OF_TERMS, right_answers,
                                        .higher_is_better = true};
static const sg_head_metric auc = {"auc", SG_AREA_UNDER_ROC, .higher_is_better = true};

SG_INLINE double log_loss(double margin, double label, const sg_params *params)
{
    (void)params;
    return sg_softplus(margin) - margin * label;
}
SG_ROW_TERMS(log_losses, log_loss);
static const sg_head_metric logloss = {"logloss", SG_MEAN_OF_TERMS, log_losses};

/* Works from the smaller of the two probabilities, which keeps its digits when the other rounds to 1. */
SG_INLINE sg_gradient logistic_gradient(float margin, float label, const sg_params *params)
{
    (void)params;
    float odds = sg_expf(-fabsf(margin)), smaller = odds / (1 + odds);
    return (sg_gradient){margin > 0 ? (1 - label) - smaller : smaller - label, smaller * (1 - smaller)};
}
SG_ROW_GRADIENTS(logistic_gradients, logistic_gradient);

static double logit(double mean)
{
    double p = sg_clamp(mean, 1e-15, 1 - 1e-15);
    return sg_log(p / (1 - p));
}

static void sigmoid(double *margins, size_t n_outputs)
{
    for (size_t k = 0; k < n_outputs; k++)
        margins[k] = 1 / (1 + sg_exp(-margins[k]));
}

const sg_head sg_head_binary = {
    .name = "binary",
    .aliases = "logistic binary_logistic binary-logistic binary:logistic",
    .help = "The probability of the second of two classes.",
    .target = SG_TARGET_TWO_CLASSES,
    .link = logit,
    .predict = sigmoid,
    .gradients = logistic_gradients,
    .metrics = {&logloss, &auc, &accuracy},
};
