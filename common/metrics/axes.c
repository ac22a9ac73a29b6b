/* Safe division, and the rules that fit labels and weights to predictions. */
#include "common/metrics/streaming.h"
#include "common/tensor/codec.h"

double sg_safe_div(double numerator, double denominator)
{
    return denominator > 0 ? numerator / denominator : 0;
}

void sg_safe_div_each(const double *numerators, const double *denominators, size_t count, double *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = sg_safe_div(numerators[i], denominators[i]);
}

double sg_safe_scalar_div(double numerator, double denominator)
{
    return denominator == 0 ? 0 : numerator / denominator;
}

static sg_status refuse(const char *what, const sg_shape *shape, const sg_shape *predictions, sg_error *err)
{
    char text[SG_SHAPE_TEXT_SIZE], predictions_text[SG_SHAPE_TEXT_SIZE];
    return sg_fail(err, SG_ESHAPE, "%s of shape %s do not fit predictions of shape %s", what,
                   sg_shape_text(shape, text), sg_shape_text(predictions, predictions_text));
}

static bool squeeze(sg_shape *shape)
{
    if (!shape->rank || shape->dims[shape->rank - 1] != 1)
        return false;
    shape->dims[--shape->rank] = 0;
    return true;
}

static bool match_labels(sg_shape *predictions, sg_shape *labels, int expected_rank_diff)
{
    int64_t surplus = (int64_t)predictions->rank - (int64_t)labels->rank - expected_rank_diff;
    if (surplus && !(surplus == 1 && squeeze(predictions)) && !(surplus == -1 && squeeze(labels)))
        return false;
    for (size_t i = 0; i < SG_MIN(predictions->rank, labels->rank); i++)
        if (predictions->dims[i] != labels->dims[i])
            return false;
    return true;
}

sg_status sg_match_axes(sg_shape *predictions, sg_shape *labels, sg_shape *weights, int expected_rank_diff,
                        sg_error *err)
{
    sg_shape *given[] = {predictions, labels, weights}, matched[3] = {0};
    for (size_t i = 0; i < SG_COUNT(given); i++) {
        if (given[i])
            matched[i] = *given[i];
        SG_TRY(sg_shape_check(&matched[i], err));
    }
    if (labels && !match_labels(&matched[0], &matched[1], expected_rank_diff))
        return refuse("labels", labels, predictions, err);
    if (matched[2].rank && matched[2].rank + 1 == matched[0].rank)
        matched[2].dims[matched[2].rank++] = 1;
    else if (weights && matched[2].rank == matched[0].rank + 1 && !squeeze(&matched[2]))
        return refuse("weights", weights, predictions, err);
    for (size_t i = 0; i < SG_COUNT(given); i++)
        if (given[i])
            *given[i] = matched[i];
    return SG_OK;
}

sg_status sg_expand_targets(const sg_shape *predictions, sg_shape *labels, sg_error *err)
{
    SG_TRY(sg_shape_check(predictions, err));
    if (labels->rank + 1 == predictions->rank)
        labels->dims[labels->rank++] = 1;
    return labels->rank == predictions->rank ? SG_OK : refuse("labels", labels, predictions, err);
}

sg_status sg_weights_fit(sg_tensor *weights, sg_shape shape, sg_error *err)
{
    SG_TRY(sg_tensor_check_real(weights, "weights", err));
    sg_shape given = weights->shape;
    SG_TRY(sg_match_axes(&shape, NULL, &weights->shape, 0, err));
    bool fit = !weights->shape.rank || weights->shape.rank == shape.rank;
    for (size_t i = 0; fit && i < weights->shape.rank; i++)
        fit = weights->shape.dims[i] == 1 || weights->shape.dims[i] == shape.dims[i];
    return fit ? SG_OK : refuse("weights", &given, &shape, err);
}

static size_t broadcast_index(const sg_shape *weights, const sg_shape *shape, size_t element)
{
    size_t index = 0, stride = 1;
    for (size_t axis = weights->rank; axis--; element /= (size_t)shape->dims[axis]) {
        if (weights->dims[axis] > 1)
            index += element % (size_t)shape->dims[axis] * stride;
        stride *= (size_t)weights->dims[axis];
    }
    return index;
}

void sg_weights_read(const sg_tensor *weights, const sg_shape *shape, size_t first, size_t count, double *out)
{
    if (weights && sg_shape_equal(&weights->shape, shape)) {
        sg_tensor_read_doubles(weights, first, count, out);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        out[i] = 1;
        if (weights)
            sg_tensor_read_doubles(weights, broadcast_index(&weights->shape, shape, first + i), 1, &out[i]);
    }
}
