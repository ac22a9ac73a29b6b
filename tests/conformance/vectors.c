#include "tests/conformance/vectors.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/file.h"

enum { MAX_FILES = 4 };

/* Check passes a test nothing but its index, so each file's cases take a range of indices. */
static struct {
    json_t *root;
    json_error_t problem;
    void (*run_case)(json_t *);
    int first_index;
} files[MAX_FILES];
static int n_files, n_indices;

static sg_pool pool;
static json_t *current_case;
static char where[256];

const char *vector_path(const char *file)
{
    const char *folder = getenv("SG_CONFORMANCE_DIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s",
             folder && *folder ? folder : SG_SOURCE_DIR "/tests/conformance/vectors", file);
    return sg_pool_text(&pool, path);
}

const char *vector_where(void)
{
    return where;
}

START_TEST(conforms)
{
    int file = n_files - 1;
    while (files[file].first_index > _i)
        file--;
    ck_assert_msg(files[file].root, "%s", files[file].problem.text);
    ck_assert_int_eq(vector_int(vector_member(files[file].root, "schema")), 1);
    current_case = json_array_get(vector_member(files[file].root, "cases"), _i - files[file].first_index);
    ck_assert_msg(current_case, "the file has no cases");
    snprintf(where, sizeof where, "%s", vector_text(current_case, "name"));
    files[file].run_case(current_case);
}
END_TEST

void vector_add_cases(TCase *tests, const char *file, void (*run_case)(json_t *vector_case))
{
    if (n_files == MAX_FILES)
        abort();
    json_t *root = json_load_file(vector_path(file), JSON_ALLOW_NUL, &files[n_files].problem);
    files[n_files].root = root;
    files[n_files].run_case = run_case;
    files[n_files++].first_index = n_indices;
    int n_cases = (int)SG_MAX(json_array_size(json_object_get(root, "cases")), 1);
    tcase_add_loop_test(tests, conforms, n_indices, n_indices + n_cases);
    n_indices += n_cases;
}

void vector_run_steps(json_t *vector_case, void (*run_step)(json_t *step, void *state), void *state)
{
    json_t *steps = vector_member(vector_case, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        snprintf(where, sizeof where, "%s, step %zu", vector_text(vector_case, "name"), i);
        run_step(json_array_get(steps, i), state);
    }
}

void *vector_alloc(size_t count, size_t size)
{
    return sg_pool_alloc(&pool, count, size);
}

json_t *vector_member(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    vector_assert(value, "the vector lacks '%s'", key);
    return value;
}

const char *vector_text(json_t *object, const char *key)
{
    const char *text = json_string_value(vector_member(object, key));
    vector_assert(text, "'%s' is not text", key);
    return text;
}

bool vector_is(json_t *object, const char *key, const char *text)
{
    return strcmp(vector_text(object, key), text) == 0;
}

double vector_double(json_t *value)
{
    if (json_is_string(value))
        return strtod(json_string_value(value), NULL);
    vector_assert(json_is_number(value) || json_is_boolean(value), "expected %s", "a number");
    return json_is_number(value) ? json_number_value(value) : json_is_true(value);
}

int64_t vector_int(json_t *value)
{
    if (json_is_string(value))
        return strtoll(json_string_value(value), NULL, 10);
    return json_is_integer(value) ? json_integer_value(value) : (int64_t)vector_double(value);
}

int64_t vector_int_at(json_t *object, const char *key)
{
    return vector_int(vector_member(object, key));
}

sg_string vector_hex(json_t *value)
{
    const char *hex = json_string_value(value);
    vector_assert(hex, "expected %s", "hex digits");
    size_t size = strlen(hex) / 2;
    char *bytes = sg_pool_alloc(&pool, size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return (sg_string){bytes, size};
}

sg_shape vector_shape(json_t *array)
{
    sg_shape shape = {json_array_size(array)};
    vector_assert(json_is_array(array) && shape.rank <= SG_MAX_RANK, "expected %s", "a shape");
    for (size_t i = 0; i < shape.rank; i++)
        shape.dims[i] = vector_int(json_array_get(array, i));
    return shape;
}

/* A complex tensor seen as its real and imaginary parts, in a row; any other as it is. */
static sg_tensor parts_of(const sg_tensor *tensor)
{
    int64_t count = (int64_t)sg_shape_count(&tensor->shape);
    if (tensor->dtype == SG_COMPLEX64 || tensor->dtype == SG_COMPLEX128)
        return (sg_tensor){
            tensor->dtype == SG_COMPLEX64 ? SG_FLOAT32 : SG_FLOAT64, {1, {2 * count}}, tensor->data};
    return (sg_tensor){tensor->dtype, {1, {count}}, tensor->data};
}

static double element(const sg_tensor *tensor, size_t index)
{
    double value;
    sg_tensor_read_doubles(tensor, index, 1, &value);
    return value;
}

/* The vectors hold only values that a half can take, so a search finds the bits. */
static uint16_t half_bits(double value)
{
    uint16_t bits = signbit(value) ? 0x8000 : 0;
    if (isnan(value))
        return 0x7e00;
    while (fabs(element(&(sg_tensor){SG_FLOAT16, {0}, &bits}, 0)) < fabs(value))
        bits++;
    return bits;
}

static void set_element(const sg_tensor *tensor, size_t index, json_t *value)
{
    size_t size = sg_dtype_size(tensor->dtype);
    if (tensor->dtype == SG_STRING)
        ((sg_string *)tensor->data)[index] = vector_hex(value);
    else if (tensor->dtype == SG_FLOAT64)
        ((double *)tensor->data)[index] = vector_double(value);
    else if (tensor->dtype == SG_FLOAT32)
        ((float *)tensor->data)[index] = (float)vector_double(value);
    else if (tensor->dtype == SG_FLOAT16)
        ((uint16_t *)tensor->data)[index] = half_bits(vector_double(value));
    else
        memcpy((char *)tensor->data + index * size, &(int64_t){vector_int(value)}, size);
}

static const sg_tensor *make_tensor(sg_dtype dtype, sg_shape shape, json_t *data)
{
    sg_tensor *tensor = sg_pool_alloc(&pool, 1, sizeof *tensor);
    *tensor = (sg_tensor){dtype, shape, sg_pool_alloc(&pool, sg_shape_count(&shape), sg_dtype_size(dtype))};
    sg_tensor parts = parts_of(tensor);
    vector_assert(json_array_size(data) == (size_t)parts.shape.dims[0], "%s", "data and shape disagree");
    for (size_t i = 0; i < json_array_size(data); i++)
        set_element(&parts, i, json_array_get(data, i));
    return tensor;
}

const sg_tensor *vector_tensor(json_t *value)
{
    if (!value || json_is_null(value))
        return NULL;
    sg_dtype dtype;
    assert_ok(sg_dtype_parse(vector_text(value, "dtype"), &dtype, &test_error));
    return make_tensor(dtype, vector_shape(vector_member(value, "shape")), vector_member(value, "data"));
}

const sg_tensor *vector_array(json_t *array, sg_dtype dtype)
{
    vector_assert(json_is_array(array), "expected %s", "an array");
    return make_tensor(dtype, (sg_shape){1, {(int64_t)json_array_size(array)}}, array);
}

bool vector_succeeded(json_t *expect, sg_status status)
{
    const char *wanted =
        vector_is(expect, "status", "ok") ? sg_status_name(SG_OK) : vector_text(expect, "error");
    vector_assert(strcmp(sg_status_name(status), wanted) == 0, "got %s, not %s: %s", sg_status_name(status),
                  wanted, status == SG_OK ? "" : test_error.message);
    return status == SG_OK;
}

static bool is_close(double got, double want)
{
    if (!isfinite(got) || !isfinite(want))
        return got == want || (isnan(got) && isnan(want));
    return fabs(got - want) <= json_number_value(json_object_get(current_case, "atol")) +
                                   json_number_value(json_object_get(current_case, "rtol")) * fabs(want);
}

void vector_assert_close(const char *what, double got, double want)
{
    vector_assert(is_close(got, want), "%s is %.17g, not %.17g", what, got, want);
}

static void assert_element(const char *what, const sg_tensor *got, const sg_tensor *want, size_t i)
{
    if (got->dtype == SG_STRING || want->dtype == SG_STRING) {
        vector_assert(got->dtype == want->dtype, "%s mixes strings and numbers", what);
        sg_string a = ((sg_string *)got->data)[i], b = ((sg_string *)want->data)[i];
        vector_assert(a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0),
                      "%s[%zu] is '%.*s', not '%.*s'", what, i, (int)SG_MIN(a.size, 200), a.data,
                      (int)SG_MIN(b.size, 200), b.data);
    } else if (got->dtype == SG_INT64 && want->dtype == SG_INT64) {
        long long a = ((int64_t *)got->data)[i], b = ((int64_t *)want->data)[i];
        vector_assert(a == b, "%s[%zu] is %lld, not %lld", what, i, a, b);
    } else {
        double a = element(got, i), b = element(want, i);
        bool are_whole = got->dtype > SG_FLOAT16 && want->dtype > SG_FLOAT16;
        vector_assert(are_whole ? a == b : is_close(a, b), "%s[%zu] is %.17g, not %.17g", what, i, a, b);
    }
}

void vector_assert_values(const char *what, const sg_tensor *got, const sg_tensor *want)
{
    char got_text[SG_SHAPE_TEXT_SIZE], want_text[SG_SHAPE_TEXT_SIZE];
    vector_assert(sg_shape_equal(&got->shape, &want->shape), "%s has shape %s, not %s", what,
                  sg_shape_text(&got->shape, got_text), sg_shape_text(&want->shape, want_text));
    sg_tensor got_parts = parts_of(got), want_parts = parts_of(want);
    vector_assert(got_parts.shape.dims[0] == want_parts.shape.dims[0], "%s mixes real and complex", what);
    for (size_t i = 0; i < (size_t)want_parts.shape.dims[0]; i++)
        assert_element(what, &got_parts, &want_parts, i);
}

void vector_assert_tensor(const char *what, const sg_tensor *got, const sg_tensor *want)
{
    vector_assert(got->dtype == want->dtype, "%s has type %s, not %s", what, sg_dtype_name(got->dtype),
                  sg_dtype_name(want->dtype));
    vector_assert_values(what, got, want);
}
