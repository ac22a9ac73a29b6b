/* One pass over the batch finds each wanted key's bytes in each example; then each feature is sized and
 * filled. */
#include <stdlib.h>

#include "data/decode/example.h"
#include "data/text/dictionary.h"

typedef struct {
    const sg_string *names; /* Or NULL. */
    size_t n_examples;
    bool single; /* The results have no batch axis. */
    sg_dictionary keys;
    sg_bytes *features; /* [example][key]; empty if it is absent. */
} batch;

static sg_status blame(const batch *b, size_t example, const char *key, sg_status status, sg_error *err)
{
    if (key)
        sg_error_prefix(err, status, "feature '%s'", SG_SHOW_NAME(key));
    if (b->names)
        return sg_error_wrap(err, status, "example '%s'", SG_SHOW(b->names[example]));
    return sg_error_wrap(err, status, "example %zu", example);
}

#define FAIL_AT(b, example, key, status, ...) blame(b, example, key, sg_fail(err, status, __VA_ARGS__), err)

typedef struct {
    const char *key;
    size_t index;
} wanted;

static wanted want(const batch *b, const char *key)
{
    return (wanted){key, (size_t)(sg_dictionary_find(&b->keys, sg_string_of(key)) - b->keys.words)};
}

static sg_list list_at(const batch *b, size_t example, wanted key)
{
    return sg_list_of(b->features[example * b->keys.count + key.index]);
}

static sg_status count_values(const batch *b, size_t example, wanted key, sg_dtype dtype, size_t *count,
                              sg_error *err)
{
    sg_list list = list_at(b, example, key);
    *count = sg_list_count(list);
    if (*count == SIZE_MAX)
        return FAIL_AT(b, example, key.key, SG_EPARSE, "its list is malformed");
    if (list.dtype != dtype && list.dtype != SG_DTYPE_COUNT)
        return FAIL_AT(b, example, key.key, SG_ETYPE, "it is %s, not %s", sg_dtype_name(list.dtype),
                       sg_dtype_name(dtype));
    return SG_OK;
}

/* Copies a list that has been counted, and moves *at past it. */
static sg_status copy_list(sg_list list, sg_tensor *to, size_t *at, sg_error *err)
{
    for (sg_list_value value; sg_list_next(&list, &value); ++*at) {
        if (to->dtype == SG_FLOAT32)
            ((float *)to->data)[*at] = value.real;
        else if (to->dtype == SG_INT64)
            ((int64_t *)to->data)[*at] = value.integer;
        else
            SG_TRY(sg_tensor_set_string(to, *at, value.text, err));
    }
    return SG_OK;
}

/* [batch, steps, shape...], without the axes that do not apply. */
static sg_status new_dense(const batch *b, const sg_feature_spec *spec, size_t n_steps, sg_tensor *out,
                           sg_error *err)
{
    sg_shape shape = {0};
    if (!b->single)
        shape.dims[shape.rank++] = (int64_t)b->n_examples;
    if (spec->form == SG_FIXED_LEN_SEQUENCE)
        shape.dims[shape.rank++] = (int64_t)n_steps;
    if (shape.rank + spec->shape.rank > SG_MAX_RANK)
        return sg_fail(err, SG_ESHAPE, "feature '%s' would have over %d axes", SG_SHOW_NAME(spec->key),
                       SG_MAX_RANK);
    for (size_t i = 0; i < spec->shape.rank; i++)
        shape.dims[shape.rank++] = spec->shape.dims[i];
    return sg_tensor_new(spec->dtype, &shape, out, err);
}

static sg_status parse_fixed(const batch *b, const sg_feature_spec *spec, sg_parsed_feature *out,
                             sg_error *err)
{
    wanted key = want(b, spec->key);
    size_t width = sg_shape_count(&spec->shape), count;
    SG_TRY(new_dense(b, spec, 0, &out->dense, err));
    for (size_t i = 0; i < b->n_examples; i++) {
        sg_list list = list_at(b, i, key);
        size_t at = i * width;
        SG_TRY(count_values(b, i, key, spec->dtype, &count, err));
        if (list.dtype == SG_DTYPE_COUNT && !spec->default_value)
            return FAIL_AT(b, i, key.key, SG_EMISSING, "it is required, but absent");
        if (list.dtype == SG_DTYPE_COUNT)
            SG_TRY(sg_copy_elements(&out->dense, at, spec->default_value, 0, width, err));
        else if (count != width)
            return FAIL_AT(b, i, key.key, SG_ESHAPE, "it has %zu values, not %zu", count, width);
        SG_TRY(copy_list(list, &out->dense, &at, err));
    }
    return SG_OK;
}

static sg_status parse_sequence(const batch *b, const sg_feature_spec *spec, sg_parsed_feature *out,
                                sg_error *err)
{
    wanted key = want(b, spec->key);
    size_t width = sg_shape_count(&spec->shape), longest = 0, count;
    for (size_t i = 0; i < b->n_examples; i++) {
        SG_TRY(count_values(b, i, key, spec->dtype, &count, err));
        if (width ? count % width : count)
            return FAIL_AT(b, i, key.key, SG_ESHAPE, "its %zu values are not a multiple of %zu", count,
                           width);
        longest = SG_MAX(longest, count);
    }
    SG_TRY(new_dense(b, spec, width ? longest / width : 0, &out->dense, err));
    for (size_t i = 0; i < b->n_examples; i++) {
        size_t at = i * longest;
        SG_TRY(copy_list(list_at(b, i, key), &out->dense, &at, err));
        for (; spec->default_value && at < (i + 1) * longest; at++)
            SG_TRY(sg_copy_elements(&out->dense, at, spec->default_value, 0, 1, err));
    }
    return SG_OK;
}

/* Sizes a sparse result whose axes, after the batch's, number `rank`. */
static sg_status new_sparse(const batch *b, wanted key, sg_dtype dtype, size_t rank, sg_sparse_tensor *out,
                            size_t *longest, sg_error *err)
{
    size_t total = 0, count;
    *longest = 0;
    for (size_t i = 0; i < b->n_examples; i++) {
        SG_TRY(count_values(b, i, key, dtype, &count, err));
        total += count;
        *longest = SG_MAX(*longest, count);
    }
    SG_TRY(sg_sparse_new(dtype, total, rank + !b->single, out, err));
    if (!b->single)
        *(int64_t *)out->dense_shape.data = (int64_t)b->n_examples;
    return SG_OK;
}

static sg_status parse_var_len(const batch *b, const sg_feature_spec *spec, sg_parsed_feature *out,
                               sg_error *err)
{
    wanted key = want(b, spec->key);
    size_t longest, at = 0;
    SG_TRY(new_sparse(b, key, spec->dtype, 1, &out->sparse, &longest, err));
    ((int64_t *)out->sparse.dense_shape.data)[!b->single] = (int64_t)longest;
    int64_t *index = out->sparse.indices.data;
    for (size_t i = 0; i < b->n_examples; i++) {
        size_t first = at;
        SG_TRY(copy_list(list_at(b, i, key), &out->sparse.values, &at, err));
        for (size_t position = 0; position < at - first; position++) {
            if (!b->single)
                *index++ = (int64_t)i;
            *index++ = (int64_t)position;
        }
    }
    return SG_OK;
}

static int compare_entries(const void *a, const void *b, void *context)
{
    const sg_tensor *indices = context;
    size_t rank = (size_t)indices->shape.dims[1], x = *(const size_t *)a, y = *(const size_t *)b;
    int order = sg_compare_indices((const int64_t *)indices->data + x * rank,
                                   (const int64_t *)indices->data + y * rank, rank);
    return order ? order : SG_COMPARE(x, y);
}

static sg_status sort_entries(sg_sparse_tensor *sparse, sg_error *err)
{
    size_t count = (size_t)sparse->indices.shape.dims[0], rank = (size_t)sparse->indices.shape.dims[1];
    size_t row_size = rank * sizeof(int64_t), value_size = sg_dtype_size(sparse->values.dtype);
    SG_SCOPED(sg_pool) pool = {0};
    size_t *order = sg_pool_alloc(&pool, count, sizeof *order);
    const char *indices = sg_pool_copy(&pool, sparse->indices.data, count, row_size);
    const char *values = sg_pool_copy(&pool, sparse->values.data, count, value_size);
    SG_TRY(sg_memory_status(!pool.failed, err));
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_entries, &sparse->indices);
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)sparse->indices.data + i * row_size, indices + order[i] * row_size, row_size);
        memcpy((char *)sparse->values.data + i * value_size, values + order[i] * value_size, value_size);
    }
    return SG_OK;
}

/* Fills in one axis of an example's `count` entries. */
static sg_status copy_coordinates(const batch *b, size_t example, const sg_feature_spec *spec, size_t axis,
                                  size_t count, int64_t *index, sg_error *err)
{
    wanted key = want(b, spec->index_keys[axis]);
    sg_list list = list_at(b, example, key);
    size_t n_found;
    SG_TRY(count_values(b, example, key, SG_INT64, &n_found, err));
    if (n_found != count)
        return FAIL_AT(b, example, key.key, SG_ESHAPE, "it has %zu coordinates for %zu values", n_found,
                       count);
    for (sg_list_value value; sg_list_next(&list, &value); index += spec->shape.rank + !b->single) {
        if (value.integer < 0 || value.integer >= spec->shape.dims[axis])
            return FAIL_AT(b, example, key.key, SG_ERANGE, "the coordinate %lld is outside the size %lld",
                           (long long)value.integer, (long long)spec->shape.dims[axis]);
        if (!b->single)
            index[0] = (int64_t)example;
        index[axis + !b->single] = value.integer;
    }
    return SG_OK;
}

static sg_status parse_sparse(const batch *b, const sg_feature_spec *spec, sg_parsed_feature *out,
                              sg_error *err)
{
    wanted key = want(b, spec->value_key);
    size_t rank = spec->shape.rank, longest, at = 0;
    SG_TRY(new_sparse(b, key, spec->dtype, rank, &out->sparse, &longest, err));
    memcpy((int64_t *)out->sparse.dense_shape.data + !b->single, spec->shape.dims, rank * sizeof(int64_t));
    for (size_t i = 0; i < b->n_examples; i++) {
        size_t first = at;
        SG_TRY(copy_list(list_at(b, i, key), &out->sparse.values, &at, err));
        for (size_t axis = 0; axis < rank; axis++)
            SG_TRY(copy_coordinates(b, i, spec, axis, at - first,
                                    (int64_t *)out->sparse.indices.data + first * (rank + !b->single), err));
    }
    return spec->already_sorted ? SG_OK : sort_entries(&out->sparse, err);
}

static sg_status add_key(batch *b, const char *key, sg_error *err)
{
    if (!key)
        return sg_fail(err, SG_EINVAL, "a key is NULL");
    return sg_dictionary_add(&b->keys, sg_string_of(key)) ? SG_OK : sg_fail_memory(err);
}

static sg_status add_spec(batch *b, const sg_feature_spec *spec, sg_error *err)
{
    const sg_tensor *fallback = spec->default_value;
    if ((unsigned)spec->form > SG_SPARSE_FEATURE)
        return sg_fail(err, SG_EINVAL, "unknown form");
    if (spec->dtype != SG_FLOAT32 && spec->dtype != SG_INT64 && spec->dtype != SG_STRING)
        return sg_fail(err, SG_ETYPE, "an example holds float32, int64 or string, not %s",
                       sg_dtype_name(spec->dtype));
    SG_TRY(sg_shape_check(&spec->shape, err));
    if (fallback)
        SG_TRY(sg_tensor_check(fallback, err));
    if (fallback && fallback->dtype != spec->dtype)
        return sg_fail(err, SG_ETYPE, "its default is %s", sg_dtype_name(fallback->dtype));
    if (fallback &&
        sg_shape_count(&fallback->shape) != (spec->form == SG_FIXED_LEN ? sg_shape_count(&spec->shape) : 1))
        return sg_fail(err, SG_EINVAL, "its default has the wrong number of values");
    if (spec->form == SG_FIXED_LEN_SEQUENCE && !spec->allow_missing)
        return sg_fail(err, SG_EINVAL, "a sequence needs allow_missing");
    if (spec->form != SG_SPARSE_FEATURE)
        return add_key(b, spec->key, err);
    if (!spec->shape.rank || !spec->index_keys)
        return sg_fail(err, SG_EINVAL, "a sparse feature needs a shape, and an index key for each axis");
    for (size_t i = 0; i < spec->shape.rank; i++)
        SG_TRY(add_key(b, spec->index_keys[i], err));
    return add_key(b, spec->value_key, err);
}

static sg_status parse(batch *b, const sg_string *serialized, const sg_feature_spec *specs, size_t n_specs,
                       sg_parsed_feature *out, sg_error *err)
{
    static sg_status (*const parsers[])(const batch *, const sg_feature_spec *, sg_parsed_feature *,
                                        sg_error *) = {[SG_FIXED_LEN] = parse_fixed,
                                                       [SG_VAR_LEN] = parse_var_len,
                                                       [SG_FIXED_LEN_SEQUENCE] = parse_sequence,
                                                       [SG_SPARSE_FEATURE] = parse_sparse};
    for (size_t i = 0; i < n_specs; i++)
        SG_TRY(sg_error_wrap(err, add_spec(b, &specs[i], err), "feature '%s'",
                             SG_SHOW_NAME(specs[i].key ? specs[i].key : "")));
    if (!(b->features = calloc(b->n_examples + 1, (b->keys.count + 1) * sizeof *b->features)))
        return sg_fail_memory(err);
    for (size_t i = 0; i < b->n_examples; i++) {
        sg_example example = sg_example_of(sg_bytes_of_string(serialized[i]));
        sg_string key;
        for (sg_bytes feature; sg_example_next(&example, &key, &feature);) {
            const sg_word *word = sg_dictionary_find(&b->keys, key);
            if (word)
                b->features[i * b->keys.count + (size_t)(word - b->keys.words)] = feature;
        }
        if (example.outer.failed)
            return FAIL_AT(b, i, NULL, SG_EPARSE, "it is not a serialized tf.Example");
    }
    for (size_t i = 0; i < n_specs; i++)
        SG_TRY(parsers[specs[i].form](b, &specs[i], &out[i], err));
    return SG_OK;
}

static sg_status parse_batch(batch b, const sg_string *serialized, const sg_feature_spec *specs,
                             size_t n_specs, sg_parsed_feature *out, sg_status rc, sg_error *err)
{
    for (size_t i = 0; i < n_specs; i++)
        out[i] = (sg_parsed_feature){0};
    if (rc == SG_OK)
        rc = parse(&b, serialized, specs, n_specs, out, err);
    for (size_t i = 0; rc != SG_OK && i < n_specs; i++)
        sg_parsed_feature_release(&out[i]);
    sg_dictionary_release(&b.keys);
    free(b.features);
    return rc;
}

static sg_status check_batch(const sg_tensor *serialized, const sg_tensor *names, sg_error *err)
{
    SG_TRY(sg_require_strings(serialized, "the examples", err));
    if (serialized->shape.rank != 1)
        return sg_fail(err, SG_ESHAPE, "the examples must be a vector");
    if (names)
        SG_TRY(sg_require_strings(names, "the names", err));
    return !names || sg_shape_equal(&names->shape, &serialized->shape)
               ? SG_OK
               : sg_fail(err, SG_ESHAPE, "there must be a name for each example");
}

sg_status sg_parse_example(const sg_tensor *serialized, const sg_tensor *names, const sg_feature_spec *specs,
                           size_t n_specs, sg_parsed_feature *out, sg_error *err)
{
    batch b = {names ? names->data : NULL, (size_t)serialized->shape.dims[0]};
    return parse_batch(b, serialized->data, specs, n_specs, out, check_batch(serialized, names, err), err);
}

sg_status sg_parse_single_example(sg_string serialized, const char *name, const sg_feature_spec *specs,
                                  size_t n_specs, sg_parsed_feature *out, sg_error *err)
{
    sg_string names[] = {sg_string_of(name ? name : "")};
    return parse_batch((batch){name ? names : NULL, 1, true}, &serialized, specs, n_specs, out, SG_OK, err);
}

void sg_parsed_feature_release(sg_parsed_feature *feature)
{
    sg_tensor_release(&feature->dense);
    sg_sparse_tensor_release(&feature->sparse);
}
