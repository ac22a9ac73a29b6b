#include <stdlib.h>

#include <statgrove/decode.h>

#include "tests/conformance/vectors.h"

static sg_dtype dtype_of(json_t *object)
{
    sg_dtype dtype;
    assert_ok(sg_dtype_parse(vector_text(object, "dtype"), &dtype, &test_error));
    return dtype;
}

static const sg_tensor *tensor_at(json_t *object, const char *key)
{
    return vector_tensor(vector_member(object, key));
}

static sg_sparse_tensor sparse_of(json_t *object)
{
    return (sg_sparse_tensor){*tensor_at(object, "indices"), *tensor_at(object, "values"),
                              *tensor_at(object, "dense_shape")};
}

static void assert_sparse(const sg_sparse_tensor *got, json_t *object)
{
    sg_sparse_tensor want = sparse_of(object);
    vector_assert_tensor("indices", &got->indices, &want.indices);
    vector_assert_tensor("values", &got->values, &want.values);
    vector_assert_tensor("dense_shape", &got->dense_shape, &want.dense_shape);
}

static void decode_csv(json_t *call, json_t *expect)
{
    json_t *defaults = vector_member(call, "defaults"), *selected = vector_member(call, "select_cols");
    size_t n_columns = json_array_size(defaults);
    sg_tensor *fallbacks = vector_alloc(n_columns, sizeof *fallbacks),
              *columns = vector_alloc(n_columns, sizeof *columns);
    for (size_t i = 0; i < n_columns; i++)
        fallbacks[i] = *vector_tensor(json_array_get(defaults, i));
    sg_csv_settings settings = {
        vector_text(call, "field_delim"), !json_is_true(vector_member(call, "use_quote_delim")),
        vector_text(call, "na_value"), json_is_null(selected) ? NULL : vector_array(selected, SG_INT64)->data,
        json_array_size(selected)};
    if (!vector_succeeded(expect, sg_decode_csv(tensor_at(call, "records"), fallbacks, n_columns, &settings,
                                                columns, &test_error)))
        return;
    ck_assert_uint_eq(json_array_size(vector_member(expect, "columns")), n_columns);
    for (size_t i = 0; i < n_columns; i++) {
        vector_assert_tensor("column", &columns[i],
                             vector_tensor(json_array_get(vector_member(expect, "columns"), i)));
        sg_tensor_release(&columns[i]);
    }
}

static void decode_raw(json_t *call, json_t *expect)
{
    json_t *length = vector_member(call, "fixed_length");
    sg_tensor output;
    if (vector_succeeded(expect, sg_decode_raw(tensor_at(call, "input"), dtype_of(call),
                                               json_is_true(vector_member(call, "little_endian")),
                                               json_is_null(length) ? SG_ANY_LENGTH : vector_int(length),
                                               &output, &test_error)))
        vector_assert_tensor("output", &output, tensor_at(expect, "output"));
    sg_tensor_release(&output);
}

static sg_feature_spec spec_of(json_t *feature)
{
    static const char *const forms[] = {"fixed_len", "var_len", "fixed_len_sequence", "sparse"};
    const char **index_keys = vector_alloc(SG_MAX_RANK, sizeof *index_keys);
    sg_feature_spec spec = {vector_text(feature, "key"),
                            .dtype = dtype_of(feature),
                            .default_value = vector_tensor(json_object_get(feature, "default")),
                            .allow_missing = json_is_true(json_object_get(feature, "allow_missing")),
                            .index_keys = index_keys,
                            .value_key = json_string_value(json_object_get(feature, "value_key")),
                            .already_sorted = json_is_true(json_object_get(feature, "already_sorted"))};
    while (spec.form < SG_COUNT(forms) && !vector_is(feature, "kind", forms[spec.form]))
        spec.form++;
    if (json_object_get(feature, "shape"))
        spec.shape = vector_shape(json_object_get(feature, "shape"));
    for (size_t i = 0; i < SG_MAX_RANK; i++)
        index_keys[i] = json_string_value(json_array_get(json_object_get(feature, "index_keys"), i));
    return spec;
}

static void parse_examples(json_t *call, json_t *expect)
{
    const sg_tensor *serialized = tensor_at(call, "serialized");
    size_t n_specs = json_array_size(vector_member(call, "features"));
    sg_feature_spec *specs = vector_alloc(n_specs, sizeof *specs);
    sg_parsed_feature *parsed = vector_alloc(n_specs, sizeof *parsed);
    for (size_t i = 0; i < n_specs; i++)
        specs[i] = spec_of(json_array_get(vector_member(call, "features"), i));
    sg_status status = vector_is(call, "op", "parse_example")
                           ? sg_parse_example(serialized, NULL, specs, n_specs, parsed, &test_error)
                           : sg_parse_single_example(*(sg_string *)serialized->data, NULL, specs, n_specs,
                                                     parsed, &test_error);
    if (!vector_succeeded(expect, status))
        return;
    for (size_t i = 0; i < n_specs; i++) {
        json_t *want = vector_member(vector_member(expect, "features"), specs[i].key);
        if (json_object_get(want, "dense"))
            vector_assert_tensor(specs[i].key, &parsed[i].dense, tensor_at(want, "dense"));
        else
            assert_sparse(&parsed[i].sparse, want);
        sg_parsed_feature_release(&parsed[i]);
    }
}

/* The vectors give bytes. Values in memory must fail alike, or else come back as they went in. */
static void serialize(json_t *call, json_t *expect)
{
    bool many = vector_is(call, "op", "serialize_many_sparse");
    sg_sparse_tensor sparse = sparse_of(vector_member(call, "sparse")), back;
    for (sg_serial_form form = SG_AS_BYTES; form <= SG_AS_VALUES; form++) {
        sg_serialized_sparse out;
        if (!vector_succeeded(expect, (many ? sg_serialize_many_sparse
                                            : sg_serialize_sparse)(&sparse, form, &out, &test_error)))
            continue;
        if (form == SG_AS_BYTES)
            vector_assert_tensor("serialized", &out.bytes, tensor_at(expect, "serialized"));
        assert_ok((many ? sg_deserialize_many_sparse : sg_deserialize_sparse)(&out, sparse.values.dtype,
                                                                              &back, &test_error));
        assert_sparse(&back, vector_member(call, "sparse"));
        sg_sparse_tensor_release(&back);
        sg_serialized_sparse_release(&out);
    }
}

static void deserialize(json_t *call, json_t *expect)
{
    bool many = vector_is(call, "op", "deserialize_many_sparse");
    sg_serialized_sparse serialized = {*tensor_at(call, "serialized")};
    sg_sparse_tensor sparse;
    if (vector_succeeded(expect, (many ? sg_deserialize_many_sparse : sg_deserialize_sparse)(
                                     &serialized, dtype_of(call), &sparse, &test_error)))
        assert_sparse(&sparse, vector_member(expect, "sparse"));
    sg_sparse_tensor_release(&sparse);
}

static void read_tfrecord(json_t *call, json_t *expect)
{
    sg_tensor records;
    if (vector_succeeded(expect,
                         sg_read_tfrecord(vector_path(vector_text(call, "file")), &records, &test_error)))
        vector_assert_tensor("records", &records, tensor_at(expect, "records"));
    sg_tensor_release(&records);
}

static void run_case(json_t *call)
{
    static const struct {
        const char *op;
        void (*run)(json_t *call, json_t *expect);
    } ops[] = {
        {"decode_csv", decode_csv},          {"decode_raw", decode_raw},
        {"parse_example", parse_examples},   {"parse_single_example", parse_examples},
        {"serialize_sparse", serialize},     {"serialize_many_sparse", serialize},
        {"deserialize_sparse", deserialize}, {"deserialize_many_sparse", deserialize},
        {"read_tfrecord", read_tfrecord},
    };
    size_t i = 0;
    while (i < SG_COUNT(ops) && !vector_is(call, "op", ops[i].op))
        i++;
    vector_assert(i < SG_COUNT(ops), "unknown op %s", vector_text(call, "op"));
    ops[i].run(call, vector_member(call, "expect"));
}

START_TEST(errors_name_the_example)
{
    sg_string empty[] = {{"", 0}}, names[] = {{"loan-17", 7}};
    sg_feature_spec spec = {"age", SG_FIXED_LEN, SG_INT64};
    sg_parsed_feature parsed;
    assert_fails(sg_parse_example(&(sg_tensor){SG_STRING, {1, {1}}, empty},
                                  &(sg_tensor){SG_STRING, {1, {1}}, names}, &spec, 1, &parsed, &test_error),
                 SG_EMISSING, "example 'loan-17': feature 'age'");
    assert_fails(sg_parse_single_example(empty[0], "loan-18", &spec, 1, &parsed, &test_error), SG_EMISSING,
                 "example 'loan-18'");
}
END_TEST

void add_tests(TCase *tests)
{
    vector_add_cases(tests, "io.json", run_case);
    tcase_add_test(tests, errors_name_the_example);
}
