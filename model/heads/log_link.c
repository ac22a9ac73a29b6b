/* Heads whose margin is the logarithm of the mean: the Tweedie family, from Poisson to gamma.
 * Each gradient is that of half the deviance. */
#include "model/heads/head.h"

#define POISSON_MAX_STEP 0.7
#define GAMMA_FREE_STEP 5.0 /* A shorter step is never limited. */

static double log_mean(double mean)
{
    return sg_ln(fmax(mean, 1e-30));
}

static void exponential(double *margins, size_t n_outputs)
{
    for (size_t k = 0; k < n_outputs; k++)
        margins[k] = sg_exp(margins[k]);
}

static bool is_not_negative(double label)
{
    return label >= 0;
}

static bool is_positive(double label)
{
    return label >= 1e-30;
}

/* Finite for 0, where the label's own factor makes the term vanish. */
SG_INLINE double log_label(double label)
{
    return sg_ln(label > DBL_MIN ? label : DBL_MIN);
}

SG_ROW_METRIC(rmse, "rmse", SG_ROOT_MEAN_OF_TERMS)
{
    double error = sg_exp(margin) - label;
    return error * error;
}

SG_ROW_METRIC(mape, "mape", SG_MEAN_OF_TERMS, .is_optional = true)
{
    return sg_relative_error(sg_exp(margin), label);
}

SG_ROW_METRIC(rmsle, "rmsle", SG_ROOT_MEAN_OF_TERMS, .is_optional = true)
{
    return sg_squared_log_error(sg_exp(margin), label);
}

SG_ROW_METRIC(poisson, "deviance", SG_MEAN_OF_TERMS)
{
    return 2 * (label * (log_label(label) - margin) + (sg_exp(margin) - label));
}

SG_ROW_GRADIENTS(poisson_gradients)
{
    float mean = sg_expf(margin);
    return (sg_gradient){mean - label, mean};
}

/* The curvature at the far end of the longest step, so that no step overshoots. */
static double poisson_damping(const sg_params *params)
{
    return sg_exp(params->max_step > 0 ? params->max_step : POISSON_MAX_STEP);
}

#define LOG_LINK .link = log_mean, .predict = exponential, .is_unbounded = true, .is_halved = true

const sg_head sg_head_poisson = {
    .name = "poisson",
    .aliases = "count:poisson Poisson",
    .help = "The mean of a count.",
    .accepts = is_not_negative,
    .label_rule = "0 or more",
    LOG_LINK,
    .default_max_step = POISSON_MAX_STEP,
    .damping = poisson_damping,
    .gradients = poisson_gradients,
    .metrics = {&poisson, &rmse, &mape, &rmsle},
};

SG_ROW_METRIC(gamma_metric, "deviance", SG_MEAN_OF_TERMS)
{
    return 2 * ((margin - log_label(label)) + (label * sg_exp(-margin) - 1));
}

SG_ROW_GRADIENTS(gamma_gradients)
{
    float ratio = label * sg_expf(-margin);
    return (sg_gradient){1 - ratio, ratio};
}

/* Where labels lie far below the prediction the loss is almost straight, and Newton's step has no bound. The
 * loss is least at ln(1 - value) below the margin; a long step may pass that by a factor of e. */
static double gamma_least_step(double value)
{
    return fmin(-sg_ln(1 - fmin(value, 0)) - 1, -GAMMA_FREE_STEP);
}

const sg_head sg_head_gamma = {
    .name = "gamma",
    .aliases = "reg:gamma",
    .help = "The mean of a positive amount whose spread grows with it.",
    .accepts = is_positive,
    .label_rule = "above 0 (1e-30 at the least); the head tweedie takes zeros",
    LOG_LINK,
    .least_step = gamma_least_step,
    .gradients = gamma_gradients,
    .metrics = {&gamma_metric, &rmse, &mape, &rmsle},
};

SG_ROW_METRIC(tweedie, "deviance", SG_MEAN_OF_TERMS)
{
    double below = 1 - params->tweedie_power, above = 2 - params->tweedie_power;
    return 2 * (label * sg_exp(below * log_label(label)) / (below * above) -
                label * sg_exp(below * margin) / below + sg_exp(above * margin) / above);
}

SG_ROW_GRADIENTS(tweedie_gradients)
{
    float below = (float)(1 - params->tweedie_power), above = (float)(2 - params->tweedie_power);
    float pull = label * sg_expf(below * margin), push = sg_expf(above * margin);
    return (sg_gradient){push - pull, above * push - below * pull};
}

const sg_head sg_head_tweedie = {
    .name = "tweedie",
    .aliases = "reg:tweedie",
    .help = "The mean of an amount that is often exactly 0, with --tweedie-power.",
    .options = "tweedie-power",
    .accepts = is_not_negative,
    .label_rule = "0 or more",
    LOG_LINK,
    .lifts_zeros = true,
    .gradients = tweedie_gradients,
    .metrics = {&tweedie, &rmse, &mape, &rmsle},
};
