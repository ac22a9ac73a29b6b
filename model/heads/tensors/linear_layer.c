/* The linear layer from a logits_input to the logits. Sums are in double and in a fixed order. */
#include <stdlib.h>

#include "model/heads/tensors/tensor_head.h"

enum { WEIGHTS, BIASES };

static size_t width_of(const sg_tensor *input)
{
    return input->shape.rank == 2 ? (size_t)input->shape.dims[1] : 1;
}

static sg_status add_zeros(sg_named_tensors *list, const char *scope, size_t n_inputs, size_t n_logits,
                           sg_error *err)
{
    sg_tensor tensor;
    sg_shape weights = sg_matrix_shape(n_inputs, n_logits), biases = {1, {(int64_t)n_logits}};
    SG_TRY(sg_tensor_new(SG_FLOAT32, &weights, &tensor, err));
    SG_TRY(sg_named_tensors_append(list, scope, "logits/weights", &tensor, err));
    SG_TRY(sg_tensor_new(SG_FLOAT32, &biases, &tensor, err));
    return sg_named_tensors_append(list, scope, "logits/biases", &tensor, err);
}

sg_status sg_layer_forward(sg_head_scope *scope, const sg_tensor *input, size_t n_logits, sg_tensor *logits,
                           sg_error *err)
{
    size_t n_rows = (size_t)input->shape.dims[0], n_inputs = width_of(input);
    if (!scope->variables.count)
        SG_TRY(add_zeros(&scope->variables, scope->name, n_inputs, n_logits, err));
    const sg_tensor *variables = scope->variables.tensors;
    SG_TRY(
        sg_matrix_check(input, "inputs of the layer", n_rows, (size_t)variables[WEIGHTS].shape.dims[0], err));
    sg_shape shape = sg_matrix_shape(n_rows, n_logits);
    SG_TRY(sg_tensor_new(SG_FLOAT64, &shape, logits, err));
    double *row = calloc(n_inputs + 1, sizeof *row);
    if (!row)
        return sg_fail_memory(err);
    for (size_t i = 0; i < n_rows; i++) {
        double *out = (double *)logits->data + i * n_logits;
        const float *weights = variables[WEIGHTS].data;
        sg_tensor_read_doubles(input, i * n_inputs, n_inputs, row);
        sg_tensor_read_doubles(&variables[BIASES], 0, n_logits, out);
        for (size_t j = 0; j < n_inputs; j++)
            for (size_t k = 0; k < n_logits; k++)
                out[k] += row[j] * weights[j * n_logits + k];
    }
    free(row);
    return SG_OK;
}

sg_status sg_layer_backward(const sg_head_scope *scope, const sg_tensor *input, sg_head_result *result,
                            sg_error *err)
{
    size_t n_rows = (size_t)input->shape.dims[0], n_inputs = width_of(input),
           n_logits = width_of(&result->gradients);
    SG_TRY(add_zeros(&result->variable_gradients, scope->name, n_inputs, n_logits, err));
    SG_TRY(sg_tensor_new(SG_FLOAT32, &input->shape, &result->input_gradients, err));
    /* The biases are the weights of one more input, which is always 1. */
    double *row = calloc((n_inputs + 1) * (n_logits + 1), sizeof *row);
    if (!row)
        return sg_fail_memory(err);
    double *sums = row + n_inputs + 1;
    const float *weights = scope->variables.tensors[WEIGHTS].data;
    row[n_inputs] = 1;
    for (size_t i = 0; i < n_rows; i++) {
        const float *gradients = (const float *)result->gradients.data + i * n_logits;
        sg_tensor_read_doubles(input, i * n_inputs, n_inputs, row);
        for (size_t j = 0; j <= n_inputs; j++)
            for (size_t k = 0; k < n_logits; k++)
                sums[j * n_logits + k] += row[j] * gradients[k];
        for (size_t j = 0; j < n_inputs; j++) {
            double sum = 0;
            for (size_t k = 0; k < n_logits; k++)
                sum += (double)weights[j * n_logits + k] * gradients[k];
            ((float *)result->input_gradients.data)[i * n_inputs + j] = (float)sum;
        }
    }
    for (size_t variable = WEIGHTS; variable <= BIASES; variable++) {
        const sg_tensor *to = &result->variable_gradients.tensors[variable];
        for (size_t i = 0, count = sg_shape_count(&to->shape); i < count; i++)
            ((float *)to->data)[i] = (float)*sums++;
    }
    free(row);
    return SG_OK;
}
