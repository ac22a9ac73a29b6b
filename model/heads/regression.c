/* Heads whose margin is in the label's own units. */
#include "model/heads/head.h"

SG_INLINE double squared_error(double margin, double label, const sg_params *params)
{
    (void)params;
    return (margin - label) * (margin - label);
}
SG_ROW_TERMS(squared_errors, squared_error);
static const sg_head_metric rmse = {"rmse", SG_ROOT_MEAN_OF_TERMS, squared_errors};

SG_INLINE double absolute_error(double margin, double label, const sg_params *params)
{
    (void)params;
    return fabs(margin - label);
}
SG_ROW_TERMS(absolute_errors, absolute_error);
static const sg_head_metric mae = {"mae", SG_MEAN_OF_TERMS, absolute_errors};

/* Of half the squared error, so that --l2 and --min-child-weight count rows. */
SG_INLINE sg_gradient squared_gradient(float margin, float label, const sg_params *params)
{
    (void)params;
    return (sg_gradient){margin - label, 1};
}
SG_ROW_GRADIENTS(squared_gradients, squared_gradient);

const sg_head sg_head_regression = {
    .name = "regression",
    .aliases = "squared l2 mse regression_l2 reg:squarederror",
    .help = "The mean of a number, by squared error.",
    .is_unbounded = true,
    .gradients = squared_gradients,
    .is_halved = true,
    .metrics = {&rmse, &mae},
};

SG_INLINE sg_gradient absolute_gradient(float margin, float label, const sg_params *params)
{
    (void)params;
    return (sg_gradient){(margin > label ? 1.0F : 0) - (margin < label ? 1.0F : 0), 1};
}
SG_ROW_GRADIENTS(absolute_gradients, absolute_gradient);

static double median(const sg_params *params)
{
    (void)params;
    return 0.5;
}

const sg_head sg_head_absolute = {
    .name = "absolute",
    .aliases = "l1 mae regression_l1 reg:absoluteerror",
    .help = "The median of a number, by absolute error.",
    .leaf_quantile = median,
    .start_quantile = median,
    .gradients = absolute_gradients,
    .is_flat = sg_flat_everywhere,
    .metrics = {&mae, &rmse},
};

SG_INLINE double pinball_loss(double margin, double label, const sg_params *params)
{
    return (label - margin) * (params->quantile - (margin > label ? 1 : 0));
}
SG_ROW_TERMS(pinball_losses, pinball_loss);
static const sg_head_metric pinball = {"pinball", SG_MEAN_OF_TERMS, pinball_losses};

SG_INLINE double is_covered(double margin, double label, const sg_params *params)
{
    (void)params;
    return label <= margin ? 1 : 0;
}
SG_ROW_TERMS(covered_labels, is_covered);
static const sg_head_metric coverage = {"coverage", SG_MEAN_OF_TERMS, covered_labels};

SG_INLINE sg_gradient pinball_gradient(float margin, float label, const sg_params *params)
{
    return (sg_gradient){(margin >= label ? 1.0F : 0) - (float)params->quantile, 1};
}
SG_ROW_GRADIENTS(pinball_gradients, pinball_gradient);

static double chosen_quantile(const sg_params *params)
{
    return params->quantile;
}

const sg_head sg_head_quantile = {
    .name = "quantile",
    .aliases = "pinball reg:quantileerror",
    .help = "The --quantile of a number, by pinball loss.",
    .options = "quantile",
    .leaf_quantile = chosen_quantile,
    .start_quantile = chosen_quantile,
    .gradients = pinball_gradients,
    .is_flat = sg_flat_everywhere,
    .metrics = {&pinball, &coverage},
};

SG_INLINE double huber_loss(double margin, double label, const sg_params *params)
{
    double error = margin - label, clipped = sg_clamp(error, -params->huber_delta, params->huber_delta);
    return clipped * (error - clipped / 2);
}
SG_ROW_TERMS(huber_losses, huber_loss);
static const sg_head_metric huber = {"huber", SG_MEAN_OF_TERMS, huber_losses};

SG_INLINE sg_gradient huber_gradient(float margin, float label, const sg_params *params)
{
    float delta = (float)params->huber_delta;
    return (sg_gradient){sg_clampf(margin - label, -delta, delta), 1};
}
SG_ROW_GRADIENTS(huber_gradients, huber_gradient);

static bool is_past_delta(float gradient, const sg_params *params)
{
    return fabsf(gradient) >= (float)params->huber_delta;
}

const sg_head sg_head_huber = {
    .name = "huber",
    .aliases = "",
    .help = "A number, by an error that is squared up to --huber-delta and linear beyond.",
    .options = "huber-delta",
    .start_quantile = median,
    .has_delta = true,
    .gradients = huber_gradients,
    .is_flat = is_past_delta,
    .metrics = {&huber, &mae, &rmse},
};

SG_INLINE double stretch_of(double error, const sg_params *params)
{
    double ratio = error / params->huber_delta;
    return sqrt(1 + ratio * ratio);
}

/* delta^2 (stretch - 1), in a form that keeps its digits for small errors. */
SG_INLINE double pseudo_huber_loss(double margin, double label, const sg_params *params)
{
    return (margin - label) * (margin - label) / (stretch_of(margin - label, params) + 1);
}
SG_ROW_TERMS(pseudo_huber_losses, pseudo_huber_loss);
static const sg_head_metric pseudo_huber = {"pseudo-huber", SG_MEAN_OF_TERMS, pseudo_huber_losses};

SG_INLINE sg_gradient pseudo_huber_gradient(float margin, float label, const sg_params *params)
{
    double error = margin - label, shrink = 1 / stretch_of(error, params);
    return (sg_gradient){(float)(error * shrink), (float)(shrink * shrink * shrink)};
}
SG_ROW_GRADIENTS(pseudo_huber_gradients, pseudo_huber_gradient);

/* The true hessian all but vanishes for far rows, and Newton's step then overshoots. This is the curvature of
 * the parabola that touches the loss from above, as in reweighted least squares. */
SG_INLINE sg_gradient pseudo_huber_bound(float margin, float label, const sg_params *params)
{
    double error = margin - label, shrink = 1 / stretch_of(error, params);
    return (sg_gradient){(float)(error * shrink), (float)shrink};
}
SG_ROW_GRADIENTS(pseudo_huber_bounds, pseudo_huber_bound);

const sg_head sg_head_pseudo_huber = {
    .name = "pseudo-huber",
    .aliases = "pseudo_huber reg:pseudohubererror",
    .help = "A number, by a smooth form of the Huber loss.",
    .options = "huber-delta",
    .start_quantile = median,
    .has_delta = true,
    .gradients = pseudo_huber_gradients,
    .bounding_gradients = pseudo_huber_bounds,
    .metrics = {&pseudo_huber, &mae, &rmse},
};
