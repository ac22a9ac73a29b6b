/* A member's predictions, under TensorFlow's keys and in its shapes. */
#include "model/heads/tensors/tensor_head.h"

size_t sg_tensor_head_class(const sg_tensor_head_batch *batch, size_t row)
{
    size_t size = batch->member->part.n_outputs, best = 0;
    const float *logits = batch->logits + row * size;
    for (size_t k = 1; k < size; k++)
        best = logits[k] > logits[best] ? k : best;
    return best;
}

bool sg_tensor_head_picks(const sg_tensor_head_batch *batch, size_t row, size_t column)
{
    if (batch->member->part.head->target == SG_TARGET_CLASSES)
        return sg_tensor_head_class(batch, row) == column;
    return batch->logits[row * batch->member->part.n_outputs + column] > 0;
}

typedef double element_of(const sg_tensor_head_batch *batch, size_t index);

static double logit_at(const sg_tensor_head_batch *batch, size_t index)
{
    return batch->logits[index];
}

static double prediction_at(const sg_tensor_head_batch *batch, size_t index)
{
    return batch->predictions[index];
}

/* Through the logit, since 1 - p loses the digits of a small probability. */
static double either_probability_at(const sg_tensor_head_batch *batch, size_t index)
{
    double value = index % 2 ? batch->logits[index / 2] : -batch->logits[index / 2];
    batch->member->part.head->predict(&value, 1);
    return value;
}

static double class_at(const sg_tensor_head_batch *batch, size_t index)
{
    if (batch->member->part.head->target == SG_TARGET_CLASSES)
        return (double)sg_tensor_head_class(batch, index);
    return batch->logits[index] > 0;
}

typedef struct {
    const sg_tensor_head_batch *batch;
    const char *prefix;
    sg_named_tensors *out;
} listing;

/* A width of 0 gives a vector. */
static sg_status append(const listing *list, const char *key, size_t width, element_of *element,
                        sg_error *err)
{
    sg_shape shape = sg_matrix_shape(list->batch->n_rows, width);
    shape.rank = width ? 2 : 1;
    sg_tensor tensor;
    SG_TRY(sg_tensor_new(element == class_at ? SG_INT64 : SG_FLOAT32, &shape, &tensor, err));
    for (size_t i = 0, count = sg_shape_count(&shape); i < count; i++) {
        if (tensor.dtype == SG_INT64)
            ((int64_t *)tensor.data)[i] = (int64_t)element(list->batch, i);
        else
            ((float *)tensor.data)[i] = (float)element(list->batch, i);
    }
    return sg_named_tensors_append(list->out, list->prefix, key, &tensor, err);
}

sg_status sg_tensor_head_predict(const sg_tensor_head_batch *batch, const char *prefix, sg_named_tensors *out,
                                 sg_error *err)
{
    const listing list = {batch, prefix, out};
    const sg_head *head = batch->member->part.head;
    size_t size = batch->member->part.n_outputs, label_width = batch->member->n_row_terms > 1 ? size : 0;
    if (head->target == SG_TARGET_NUMBER)
        return append(&list, "scores", label_width, prediction_at, err);
    SG_TRY(append(&list, "logits", size, logit_at, err));
    SG_TRY(append(&list, "classes", label_width, class_at, err));
    if (!head->predict)
        return SG_OK;
    if (size > 1)
        return append(&list, "probabilities", size, prediction_at, err);
    SG_TRY(append(&list, "logistic", 1, prediction_at, err));
    return append(&list, "probabilities", 2, either_probability_at, err);
}
