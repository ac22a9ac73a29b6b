/* Heads for two classes. The margin favours the second. */
#include "model/heads/head.h"

SG_ROW_METRIC(accuracy, "accuracy", SG_MEAN_OF_TERMS, .higher_is_better = true)
{
    return margin > 0 ? label : 1 - label;
}
static const sg_head_metric auc = {"auc", SG_AREA_UNDER_ROC, .higher_is_better = true};
static const sg_head_metric pr_auc = {"pr-auc", SG_AVERAGE_PRECISION, .higher_is_better = true,
                                      .is_optional = true};

SG_ROW_METRIC(f1, "f1", SG_F1_SCORE, .higher_is_better = true, .is_optional = true)
{
    return margin > 0 ? 1 : 0;
}

SG_ROW_METRIC(brier, "brier", SG_MEAN_OF_TERMS, .is_optional = true)
{
    double error = 1 / (1 + sg_exp(-margin)) - label;
    return error * error;
}

SG_ROW_METRIC(logloss, "logloss", SG_MEAN_OF_TERMS)
{
    return sg_softplus(margin) - margin * label;
}

/* Works from the smaller of the two probabilities, which keeps its digits when the other rounds to 1. */
SG_ROW_GRADIENTS(logistic_gradients)
{
    float odds = sg_expf(-fabsf(margin)), smaller = odds / (1 + odds);
    return (sg_gradient){margin > 0 ? (1 - label) - smaller : smaller - label, smaller * (1 - smaller)};
}

static double logit(double mean)
{
    double p = sg_clamp(mean, 1e-15, 1 - 1e-15);
    return sg_ln(p / (1 - p));
}

static void sigmoid(double *margins, size_t n_outputs)
{
    for (size_t k = 0; k < n_outputs; k++)
        margins[k] = 1 / (1 + sg_exp(-margins[k]));
}

const sg_head sg_head_binary = {
    .name = "binary",
    .aliases = "logistic binary_logistic binary-logistic binary:logistic multilabel multi_label multi-label "
               "Logloss MultiLogloss",
    .help = "The probability of the second of two classes.",
    .target = SG_TARGET_TWO_CLASSES,
    .link = logit,
    .predict = sigmoid,
    .gradients = logistic_gradients,
    .metrics = {&logloss, &auc, &accuracy, &pr_auc, &brier, &f1},
};

static bool is_proportion(double label)
{
    return label >= 0 && label <= 1;
}

const sg_head sg_head_proportion = {
    .name = "proportion",
    .aliases = "cross_entropy xentropy reg:logistic CrossEntropy",
    .help = "The mean of a share between 0 and 1, by log loss.",
    .accepts = is_proportion,
    .label_rule = "from 0 to 1",
    .link = logit,
    .predict = sigmoid,
    .gradients = logistic_gradients,
    .metrics = {&logloss, &brier},
};

SG_ROW_METRIC(hinge, "hinge", SG_MEAN_OF_TERMS)
{
    double shortfall = 1 - (2 * label - 1) * margin;
    return shortfall < 0 ? 0 : shortfall;
}

SG_ROW_GRADIENTS(hinge_gradients)
{
    float sign = 2 * label - 1;
    return (sg_gradient){sign * margin < 1 ? -sign : 0, 1};
}

static double mean_sign(double mean)
{
    return 2 * mean - 1;
}

const sg_head sg_head_svm = {
    .name = "svm",
    .aliases = "hinge binary_svm binary-svm binary:hinge",
    .help = "One of two classes, by hinge loss. A score above 0 means the second; it is no probability.",
    .target = SG_TARGET_TWO_CLASSES,
    .link = mean_sign,
    .gradients = hinge_gradients,
    .is_flat = sg_flat_everywhere,
    .metrics = {&hinge, &auc, &accuracy, &pr_auc, &f1},
};
