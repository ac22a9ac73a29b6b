/* Heads whose margin is in the label's own units. */
#include "model/heads/head.h"

SG_ROW_METRIC(rmse, "rmse", SG_ROOT_MEAN_OF_TERMS)
{
    return (margin - label) * (margin - label);
}

SG_ROW_METRIC(mae, "mae", SG_MEAN_OF_TERMS)
{
    return fabs(margin - label);
}

SG_ROW_METRIC(mape, "mape", SG_MEAN_OF_TERMS, .is_optional = true)
{
    return sg_relative_error(margin, label);
}

SG_ROW_METRIC(rmsle, "rmsle", SG_ROOT_MEAN_OF_TERMS, .is_optional = true)
{
    return sg_squared_log_error(margin, label);
}

/* Of half the squared error, so that --l2 and --min-child-weight count rows. */
SG_ROW_GRADIENTS(squared_gradients)
{
    return (sg_gradient){margin - label, 1};
}

const sg_head sg_head_regression = {
    .name = "regression",
    .aliases = "squared l2 mse regression_l2 mean_squared_error rmse root_mean_squared_error l2_root "
               "reg:squarederror reg:linear RMSE MultiRMSE",
    .help = "The mean of a number, by squared error.",
    .is_unbounded = true,
    .gradients = squared_gradients,
    .is_halved = true,
    .metrics = {&rmse, &mae, &mape, &rmsle},
};

SG_ROW_GRADIENTS(absolute_gradients)
{
    return (sg_gradient){(margin > label ? 1.0F : 0) - (margin < label ? 1.0F : 0), 1};
}

static double median(const sg_params *params)
{
    (void)params;
    return 0.5;
}

const sg_head sg_head_absolute = {
    .name = "absolute",
    .aliases = "l1 mae regression_l1 mean_absolute_error reg:absoluteerror MAE",
    .help = "The median of a number, by absolute error.",
    .leaf_quantile = median,
    .start_quantile = median,
    .gradients = absolute_gradients,
    .is_flat = sg_flat_everywhere,
    .metrics = {&mae, &rmse, &mape, &rmsle},
};

/* The head quantile may have several outputs. */

SG_INLINE double quantile_of(const sg_head_batch *batch, size_t k)
{
    return batch->quantiles ? batch->quantiles[k] : batch->params->quantile;
}

/* Label less prediction. */
SG_INLINE double residual_of(const sg_head_batch *batch, size_t k, size_t row)
{
    return batch->exact_labels ? batch->exact_labels[row] - batch->exact_margins[k * batch->n_rows + row]
                               : (double)batch->labels[row] - batch->margins[k * batch->stride + row];
}

SG_INLINE void pinball_loss(const sg_head_batch *batch, double *restrict terms)
{
    for (size_t k = 0; k < batch->n_outputs; k++) {
        double quantile = quantile_of(batch, k), share = 1 / (double)batch->n_outputs;
        for (size_t i = 0; i < batch->n_rows; i++) {
            double residual = residual_of(batch, k, i);
            terms[i] = (k ? terms[i] : 0) + share * (residual * (quantile - (residual < 0 ? 1 : 0)));
        }
    }
}
SG_TERM_KERNEL(pinball_losses, pinball_loss);
static const sg_head_metric pinball = {"pinball", SG_MEAN_OF_TERMS, pinball_losses};

/* Whether the label is at most the only prediction, or between the outermost of several. */
SG_INLINE void is_covered(const sg_head_batch *batch, double *restrict terms)
{
    size_t last = batch->n_outputs - 1;
    for (size_t i = 0; i < batch->n_rows; i++)
        terms[i] = residual_of(batch, last, i) <= 0 && (!last || residual_of(batch, 0, i) >= 0) ? 1 : 0;
}
SG_TERM_KERNEL(covered_rows, is_covered);
static const sg_head_metric coverage = {"coverage", SG_MEAN_OF_TERMS, covered_rows, .has_no_best = true};

SG_INLINE void pinball_gradient(const sg_head_batch *batch, float *restrict g, float *restrict h)
{
    for (size_t k = 0; k < batch->n_outputs; k++, g += batch->n_rows, h += batch->n_rows) {
        const float *margins = batch->margins + k * batch->stride, quantile = (float)quantile_of(batch, k);
        for (size_t i = 0; i < batch->n_rows; i++) {
            g[i] = (margins[i] >= batch->labels[i] ? 1.0F : 0) - quantile;
            h[i] = 1;
        }
    }
}
SG_GRADIENT_KERNEL(pinball_gradients, pinball_gradient);

static double chosen_quantile(const sg_params *params)
{
    return params->quantile;
}

const sg_head sg_head_quantile = {
    .name = "quantile",
    .aliases = "pinball reg:quantileerror Quantile",
    .help = "The --quantile of a number, or several --quantiles, by pinball loss.",
    .options = "quantile quantiles",
    .leaf_quantile = chosen_quantile,
    .start_quantile = chosen_quantile,
    .gradients = pinball_gradients,
    .is_flat = sg_flat_everywhere,
    .metrics = {&pinball, &coverage},
};

SG_ROW_METRIC(huber, "huber", SG_MEAN_OF_TERMS)
{
    double error = margin - label, clipped = sg_clamp(error, -params->huber_delta, params->huber_delta);
    return clipped * (error - clipped / 2);
}

SG_ROW_GRADIENTS(huber_gradients)
{
    float delta = (float)params->huber_delta;
    return (sg_gradient){sg_clampf(margin - label, -delta, delta), 1};
}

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
    .metrics = {&huber, &mae, &rmse, &mape, &rmsle},
};

SG_INLINE double stretch_of(double error, const sg_params *params)
{
    double ratio = error / params->huber_delta;
    return sqrt(1 + ratio * ratio);
}

/* delta^2 (stretch - 1), in a form that keeps its digits for small errors. */
SG_ROW_METRIC(pseudo_huber, "pseudo-huber", SG_MEAN_OF_TERMS)
{
    return (margin - label) * (margin - label) / (stretch_of(margin - label, params) + 1);
}

SG_ROW_GRADIENTS(pseudo_huber_gradients)
{
    double error = margin - label, shrink = 1 / stretch_of(error, params);
    return (sg_gradient){(float)(error * shrink), (float)(shrink * shrink * shrink)};
}

/* The true hessian all but vanishes for far rows, and Newton's step then overshoots. This is the curvature of
 * the parabola that touches the loss from above, as in reweighted least squares. */
SG_ROW_GRADIENTS(pseudo_huber_bounds)
{
    double error = margin - label, shrink = 1 / stretch_of(error, params);
    return (sg_gradient){(float)(error * shrink), (float)shrink};
}

const sg_head sg_head_pseudo_huber = {
    .name = "pseudo-huber",
    .aliases = "pseudo_huber reg:pseudohubererror",
    .help = "A number, by a smooth form of the Huber loss.",
    .options = "huber-delta",
    .start_quantile = median,
    .has_delta = true,
    .gradients = pseudo_huber_gradients,
    .bounding_gradients = pseudo_huber_bounds,
    .metrics = {&pseudo_huber, &mae, &rmse, &mape, &rmsle},
};
