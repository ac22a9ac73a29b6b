/* Functions bound to one signature. */
#include <stdlib.h>

#include "data/shards/parallel_scan.h"
#include "launch/estimator/state.h"

struct sg_concrete_function {
    sg_estimator_function *function;
    sg_signature signature;
    int64_t n_rows; /* Or SG_ANY_ROWS. */
    bool takes_examples;
    sg_pool pool;
};

static const sg_input_spec *spec_at(const sg_signature *signature, size_t index)
{
    return index < signature->n_features ? &signature->features[index]
                                         : &signature->labels[index - signature->n_features];
}

/* Dresses bare data, which may be NULL, as an input. Returns its memory, for the caller to free. */
static void *dress(const sg_concrete_function *concrete, int64_t n_rows, const void *const *data,
                   sg_function_input *input)
{
    const sg_signature *signature = &concrete->signature;
    size_t count = signature->n_features + signature->n_labels;
    sg_tensor *tensors = calloc(count, sizeof(sg_tensor) + sizeof(sg_named_input));
    if (!tensors)
        return NULL;
    sg_named_input *items = (sg_named_input *)(tensors + count);
    for (size_t i = 0; i < count; i++) {
        const sg_input_spec *spec = spec_at(signature, i);
        tensors[i] = (sg_tensor){spec->dtype, spec->shape, data ? (void *)data[i] : NULL};
        tensors[i].shape.dims[0] = n_rows;
        items[i] = (sg_named_input){spec->name, &tensors[i]};
    }
    *input = concrete->takes_examples
                 ? (sg_function_input){.examples = tensors}
                 : (sg_function_input){{items, signature->n_features},
                                       {items + signature->n_features, signature->n_labels}};
    return tensors;
}

static sg_status visit_nothing(void *context, const sg_scan_batch *batch, sg_buf *out, sg_error *err)
{
    (void)context, (void)batch, (void)out, (void)err;
    return SG_OK;
}

/* A scan of no rows matches the columns to the model's. */
static sg_status check_columns(const sg_concrete_function *concrete, const sg_function_input *input,
                               sg_error *err)
{
    SG_SCOPED(sg_shared_model) *shared = sg_estimator_hold_model(concrete->function->estimator);
    SG_SCOPED(sg_call_rows) rows = {0};
    SG_TRY(sg_call_rows_open(&rows, concrete->function, input, err));
    if (!shared->model)
        return SG_OK;
    sg_scan scan = {shared->model->schema, sg_function_expects_labels(concrete->function), .n_threads = 1,
                    .visit = visit_nothing};
    return sg_table_scan(rows.table, &scan, err);
}

static sg_status bind_signature(sg_concrete_function *concrete, const sg_signature *given, sg_error *err)
{
    const sg_signature *signature = &concrete->signature;
    SG_TRY(sg_signature_copy(given, &concrete->pool, &concrete->signature, err));
    for (size_t i = 0; i < signature->n_features + signature->n_labels; i++) {
        int64_t n_rows = spec_at(signature, i)->shape.dims[0];
        if (n_rows != SG_ANY_ROWS && concrete->n_rows != SG_ANY_ROWS && n_rows != concrete->n_rows)
            return sg_fail(err, SG_ESHAPE, "the signature's inputs differ in their number of rows");
        concrete->n_rows = SG_MAX(concrete->n_rows, n_rows);
    }
    const sg_input_spec *first = signature->features;
    concrete->takes_examples = signature->n_features == 1 && !signature->n_labels &&
                               first->dtype == SG_STRING && first->shape.rank == 1 &&
                               strcmp(first->name, SG_EXAMPLES_NAME) == 0;
    sg_function_input input;
    void *memory = dress(concrete, concrete->n_rows, NULL, &input);
    sg_status rc =
        memory ? sg_function_check_signature(concrete->function, &input, err) : sg_fail_memory(err);
    free(memory);
    SG_TRY(rc);
    if (concrete->takes_examples)
        return SG_OK;
    memory = dress(concrete, 0, NULL, &input);
    rc = memory ? check_columns(concrete, &input, err) : sg_fail_memory(err);
    free(memory);
    return rc;
}

sg_status sg_function_bind(sg_estimator_function *function, const sg_signature *signature,
                           sg_concrete_function **out, sg_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    **out = (sg_concrete_function){function, .n_rows = SG_ANY_ROWS};
    return SG_KEEP_IF_OK(bind_signature(*out, signature, err), out, sg_concrete_free);
}

void sg_concrete_free(sg_concrete_function *concrete)
{
    if (!concrete)
        return;
    sg_pool_release(&concrete->pool);
    free(concrete);
}

sg_status sg_concrete_call(const sg_concrete_function *concrete, size_t n_rows, const void *const *data,
                           sg_function_result *out, sg_error *err)
{
    *out = (sg_function_result){0};
    if (concrete->n_rows != SG_ANY_ROWS && n_rows != (size_t)concrete->n_rows)
        return sg_fail(err, SG_ESHAPE, "the signature has %lld rows, not %zu", (long long)concrete->n_rows,
                       n_rows);
    sg_function_input input;
    void *memory = dress(concrete, (int64_t)n_rows, data, &input);
    sg_status rc = memory ? sg_function_run(concrete->function, &input, out, err) : sg_fail_memory(err);
    free(memory);
    return rc;
}
