/* Reads the JSON that `stats serialize`, `flush` and `history` print, to deserialize it. */
#include "cli/statistics/accumulator_rows.h"
#include "cli/statistics/table_input.h"
#include "common/base/file.h"
#include "common/base/number.h"
#include "common/stats/rows.h"

/* Appends the numbers of nested arrays. If they are ids, `id_classes` gets their classes; a huge one is a
 * string. */
static bool flatten(json_t *value, sg_dtype dtype, unsigned *id_classes, sg_buf *out)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!flatten(json_array_get(value, i), dtype, id_classes, out))
            return false;
    if (json_is_array(value))
        return true;
    const char *text = json_string_value(value);
    double real = json_number_value(value);
    int64_t whole = json_integer_value(value);
    if (id_classes) {
        bool is_huge = text && sg_text_to_id(sg_string_of(text), &whole) == SG_ID_HUGE;
        *id_classes |= is_huge ? SG_ID_HUGE : whole < 0 ? SG_ID_NEGATIVE : SG_ID_SMALL;
        sg_buf_put(out, &whole, sizeof whole);
        return (is_huge || json_is_integer(value)) &&
               !(*id_classes & SG_ID_HUGE && *id_classes & SG_ID_NEGATIVE);
    }
    if (dtype != SG_FLOAT64) {
        sg_buf_put(out, &whole, sg_dtype_size(dtype));
        return json_is_integer(value) && (dtype == SG_INT64 || whole == (int32_t)whole);
    }
    bool is_number = json_is_number(value) || (text && sg_parse_double(text, strchr(text, 0), &real));
    sg_buf_double(out, real);
    return is_number;
}

/* `row_shape` is of each element of the array, and has a rank of at most 2. */
static sg_status read_array(json_t *object, const char *key, sg_dtype dtype, sg_shape row_shape,
                            sg_pool *pool, sg_tensor *out, sg_error *err)
{
    json_t *array = json_object_get(object, key);
    SG_SCOPED(sg_buf) cells = {0};
    unsigned id_classes = 0;
    bool is_valid =
        json_is_array(array) && flatten(array, dtype, dtype == SG_INT64 ? &id_classes : NULL, &cells);
    *out = (sg_tensor){
        id_classes & SG_ID_HUGE ? SG_UINT64 : dtype,
        {row_shape.rank + 1, {(int64_t)json_array_size(array), row_shape.dims[0], row_shape.dims[1]}},
        sg_pool_copy(pool, cells.data, cells.size, 1)};
    is_valid = is_valid && sg_shape_check(&out->shape, NULL) == SG_OK &&
               cells.size == sg_shape_count(&out->shape) * sg_dtype_size(dtype);
    return cells.failed || pool->failed ? sg_fail_memory(err)
           : is_valid                   ? SG_OK
                      : sg_fail(err, SG_EPARSE, "'%s' is missing, or has the wrong type or shape", key);
}

static sg_status read_row_shape(json_t *settings, const char *key, sg_pool *pool, sg_shape *out,
                                sg_error *err)
{
    sg_tensor dims;
    SG_TRY(read_array(settings, key, SG_INT64, (sg_shape){0}, pool, &dims, err));
    if (dims.shape.dims[0] > 2)
        return sg_fail(err, SG_ESHAPE, "'%s' has over two axes", key);
    out->rank = (size_t)dims.shape.dims[0];
    memcpy(out->dims, dims.data, out->rank * sizeof *out->dims);
    return SG_OK;
}

static sg_status read_contents(json_t *object, sg_pool *pool, sg_summary *out, sg_error *err)
{
    bool is_quantile = out->handle.kind == SG_KIND_QUANTILE;
    const sg_row_column *table = is_quantile ? sg_sketch_columns : sg_stats_columns;
    json_t *contents = json_object_get(object, is_quantile ? "sketch" : "stats"),
           *settings = json_object_get(object, "settings");
    sg_shape shapes[SG_MAX_ROW_COLUMNS] = {0};
    if (!is_quantile) {
        SG_TRY(read_row_shape(settings, "gradient_shape", pool, &shapes[SG_ID_COLUMNS + SG_GRADIENTS], err));
        SG_TRY(read_row_shape(settings, "hessian_shape", pool, &shapes[SG_ID_COLUMNS + SG_HESSIANS], err));
    }
    sg_row_group rows = {0};
    for (size_t i = 0; table[i].stem; i++)
        if (!table[i].is_optional || json_object_get(contents, table[i].key))
            SG_TRY(
                read_array(contents, table[i].key, table[i].dtype, shapes[i], pool, &rows.tensors[i], err));
    if (is_quantile)
        return sg_row_group_sketch(&rows, &out->sketch, err);
    out->stats = sg_row_group_stats(&rows);
    return SG_OK;
}

static sg_status read_summary(sg_action_call *call, json_t *object, sg_summary *out, sg_error *err)
{
    const char *kind;
    json_int_t stamp, n_updates;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, 0, "{ss ss ss sI sI}", "kind", &kind, "container",
                       &out->handle.container, "name", &out->handle.name, "stamp", &stamp, "num_updates",
                       &n_updates))
        return sg_fail(err, SG_EPARSE, "%s", problem.text);
    while (out->handle.kind <= SG_KIND_QUANTILE && strcmp(kind, sg_kind_name(out->handle.kind)) != 0)
        out->handle.kind++;
    if (out->handle.kind > SG_KIND_QUANTILE || n_updates < 0)
        return sg_fail(err, SG_EPARSE, "the kind or the count is not an accumulator's");
    out->stamp = stamp;
    out->n_updates = (uint64_t)n_updates;
    if (call->options.container)
        out->handle.container = call->options.container;
    if (call->n_names)
        out->handle.name = call->names[0];
    SG_TRY(read_array(object, "shards", SG_UINT32, (sg_shape){0}, &call->pool, &out->shards, err));
    if ((out->has_boundaries = json_object_get(object, "boundaries")))
        SG_TRY(
            read_array(object, "boundaries", SG_FLOAT64, (sg_shape){0}, &call->pool, &out->boundaries, err));
    return read_contents(object, &call->pool, out, err);
}

static sg_status deserialize_all(sg_action_call *call, json_t *list, sg_error *err)
{
    size_t count = json_array_size(list);
    if (!count || (call->n_names && count > 1))
        return sg_fail(err, SG_EPARSE, "expected 'summaries' with %s",
                       call->n_names ? "one summary" : "a list of them");
    sg_summary *summaries = sg_pool_alloc(&call->pool, count, sizeof *summaries);
    if (!summaries)
        return sg_fail_memory(err);
    sg_status rc = SG_OK;
    for (size_t i = 0; i < count && rc == SG_OK; i++) {
        rc = read_summary(call, json_array_get(list, i), &summaries[i], err);
        sg_error_prefix(err, rc, "summary %zu", i + 1);
    }
    if (rc == SG_OK)
        rc = sg_client_deserialize(call->client, summaries, count, err);
    for (size_t i = 0; i < count; i++)
        sg_sketch_free(summaries[i].sketch);
    return rc == SG_OK ? sg_action_print_count(call, "deserialized", count, err) : rc;
}

sg_status sg_action_deserialize_json(sg_action_call *call, sg_error *err)
{
    if (call->options.stamp || call->options.updates || call->options.shard.count)
        return sg_fail(err, SG_EUSAGE,
                       "with --json, the stamp, the count and the shards come from the input");
    SG_SCOPED(sg_buf) text = {0};
    json_error_t problem;
    SG_TRY(sg_file_read(sg_action_input_path(&call->options), SG_MAX_BULK_SIZE, &text, err));
    json_auto_t *root = json_loadb(text.size ? (const char *)text.data : "", text.size, 0, &problem);
    if (!root)
        return sg_fail(err, SG_EPARSE, "line %d, column %d: %s", problem.line, problem.column,
                       SG_SHOW_NAME(problem.text));
    return deserialize_all(call, json_object_get(root, "summaries"), err);
}
