/* Heads whose margin is in the label's own units. */
#include "common/heads/head.h"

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
    .aliases = "squared l2 reg:squarederror",
    .help = "The mean of a number, by squared error.",
    .gradients = squared_gradients,
    .metrics = {&rmse, &mae},
};
