/* Signatures, and whether a call's tensors fit one. */
#include "launch/estimator/state.h"

static sg_status check_spec(const sg_input_spec *spec, sg_error *err)
{
    const sg_shape *shape = &spec->shape;
    char text[SG_SHAPE_TEXT_SIZE];
    if (!spec->name || !*spec->name)
        return sg_fail(err, SG_EINVAL, "every input needs a name");
    if ((unsigned)spec->dtype >= SG_COMPLEX64 && spec->dtype != SG_STRING)
        return sg_fail(err, SG_ETYPE, "'%s' must be real numbers or strings, not %s", spec->name,
                       sg_dtype_name(spec->dtype));
    if (shape->rank < 1 || shape->rank > 2 || shape->dims[0] < SG_ANY_ROWS ||
        (shape->rank == 2 && (shape->dims[1] < 1 || shape->dims[1] > SG_MAX_COLUMNS)))
        return sg_fail(err, SG_ESHAPE, "'%s' has the shape %s, but must be [rows] or [rows,columns]",
                       spec->name, sg_shape_text(shape, text));
    return SG_OK;
}

static sg_status copy_specs(const sg_input_spec *from, size_t count, sg_pool *pool, const sg_input_spec **out,
                            sg_error *err)
{
    sg_input_spec *specs = sg_pool_alloc(pool, count, sizeof *specs);
    for (size_t i = 0; specs && i < count; i++) {
        SG_TRY(check_spec(&from[i], err));
        specs[i] = (sg_input_spec){sg_pool_text(pool, from[i].name), from[i].dtype, from[i].shape};
    }
    *out = specs;
    return pool->failed ? sg_fail_memory(err) : SG_OK;
}

sg_status sg_signature_copy(const sg_signature *from, sg_pool *pool, sg_signature *out, sg_error *err)
{
    *out = *from;
    if (!from->n_features)
        return sg_fail(err, SG_EINVAL, "a signature needs a feature");
    SG_TRY(copy_specs(from->features, from->n_features, pool, &out->features, err));
    return copy_specs(from->labels, from->n_labels, pool, &out->labels, err);
}

static sg_input_spec column_spec(const char *name, bool is_text)
{
    return (sg_input_spec){name, is_text ? SG_STRING : SG_FLOAT64, {1, {SG_ANY_ROWS}}};
}

sg_status sg_signature_of_model(const sg_model *model, bool with_labels, sg_pool *pool, sg_signature *out,
                                sg_error *err)
{
    const sg_schema *schema = model->schema;
    const sg_objective *objective = &model->objective;
    size_t n = schema->named ? schema->n_features : 1;
    sg_input_spec *specs = sg_pool_alloc(pool, n + 3 + objective->n_parts, sizeof *specs);
    if (!specs)
        return sg_fail_memory(err);
    specs[0] = (sg_input_spec){"features", SG_FLOAT64, {2, {SG_ANY_ROWS, (int64_t)schema->n_features}}};
    for (size_t f = 0; schema->named && f < n; f++)
        specs[f] = column_spec(schema->features[f].name, schema->features[f].kind != SG_FEATURE_NUMBER);
    if (schema->offset_column)
        specs[n++] = column_spec(*schema->offset_column ? schema->offset_column : "offset", false);
    if (with_labels && schema->weight && *schema->weight)
        specs[n++] = column_spec(schema->weight, false);
    if (with_labels && schema->query)
        specs[n++] = column_spec(*schema->query ? schema->query : "query", true);
    *out = (sg_signature){specs, n, specs + n, with_labels ? objective->n_parts : 0};
    for (size_t p = 0; p < out->n_labels; p++)
        specs[n + p] = column_spec(objective->parts[p].label, schema->n_classes);
    return SG_OK;
}

static sg_status check_fit(const sg_input_spec *spec, const sg_tensor *tensor, sg_error *err)
{
    char got[SG_SHAPE_TEXT_SIZE], wanted[SG_SHAPE_TEXT_SIZE];
    sg_shape shape = spec->shape;
    if (!tensor)
        return sg_fail(err, SG_EMISSING, "the signature has '%s', which was not given", spec->name);
    if (tensor->dtype != spec->dtype)
        return sg_fail(err, SG_ETYPE, "'%s' is %s, but the signature says %s", spec->name,
                       sg_dtype_name(tensor->dtype), sg_dtype_name(spec->dtype));
    if (shape.dims[0] == SG_ANY_ROWS)
        shape.dims[0] = tensor->shape.dims[0];
    if (!sg_shape_equal(&shape, &tensor->shape))
        return sg_fail(err, SG_ESHAPE, "'%s' has the shape %s, but the signature says %s", spec->name,
                       sg_shape_text(&tensor->shape, got), sg_shape_text(&spec->shape, wanted));
    return SG_OK;
}

/* Inputs mostly come in the signature's order, which needs no search. */
static sg_status check_list(const sg_input_spec *specs, size_t n_specs, sg_named_inputs given,
                            const char *what, sg_error *err)
{
    for (size_t i = 0; i < n_specs; i++) {
        bool in_place = i < given.count && strcmp(given.items[i].name, specs[i].name) == 0;
        SG_TRY(check_fit(&specs[i],
                         in_place ? given.items[i].tensor : sg_named_inputs_find(given, specs[i].name), err));
    }
    return given.count == n_specs ? SG_OK
                                  : sg_fail(err, SG_EINVAL, "%zu %s were given, but the signature has %zu",
                                            given.count, what, n_specs);
}

sg_status sg_function_check_signature(const sg_estimator_function *function, const sg_function_input *input,
                                      sg_error *err)
{
    const sg_signature *signature = &function->signature;
    const sg_named_input examples = {SG_EXAMPLES_NAME, input->examples};
    if (!function->is_strict)
        return SG_OK;
    if (input->table)
        return sg_fail(err, SG_EINVAL, "a function with a signature takes tensors, not a table");
    SG_TRY(check_list(signature->features, signature->n_features,
                      input->examples ? (sg_named_inputs){&examples, 1} : input->features, "features", err));
    return sg_function_expects_labels(function)
               ? check_list(signature->labels, signature->n_labels, input->labels, "labels", err)
               : SG_OK;
}

static sg_status check_tensors(sg_named_inputs given, const sg_tensor *first, sg_error *err)
{
    for (const sg_named_input *input = given.items; input != given.items + given.count; input++) {
        const sg_tensor *tensor = input->tensor;
        if (!tensor || !first)
            return sg_fail(err, SG_EINVAL, "an input has no tensor");
        SG_TRY(check_spec(&(sg_input_spec){input->name, tensor->dtype, tensor->shape}, err));
        SG_TRY(sg_error_wrap(err, sg_tensor_check(tensor, err), "'%s'", input->name));
        if (tensor->shape.dims[0] != first->shape.dims[0])
            return sg_fail(err, SG_ESHAPE, "'%s' has %lld rows, but the first feature has %lld", input->name,
                           (long long)tensor->shape.dims[0], (long long)first->shape.dims[0]);
    }
    return SG_OK;
}

sg_status sg_function_check_input(const sg_estimator_function *function, const sg_function_input *input,
                                  sg_error *err)
{
    if ((input->features.count > 0) + (input->examples != NULL) + (input->table != NULL) != 1)
        return sg_fail(err, SG_EINVAL, "give just one of features, examples and table");
    if (input->labels.count && !input->features.count)
        return sg_fail(err, SG_EINVAL, "examples and tables hold their own labels");
    if (input->examples) {
        SG_TRY(sg_tensor_check(input->examples, err));
        if (input->examples->dtype != SG_STRING || input->examples->shape.rank != 1)
            return sg_fail(err, SG_ETYPE, "the examples must be a vector of strings");
    }
    if (input->features.count)
        SG_TRY(check_tensors(input->features, input->features.items->tensor, err));
    if (input->labels.count && sg_function_expects_labels(function))
        SG_TRY(check_tensors(input->labels, input->features.items->tensor, err));
    return sg_function_check_signature(function, input, err);
}
