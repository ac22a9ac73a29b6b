/* `statgrove param`: puts and gets a coordinator's parameters. */
#include <unistd.h>

#include "cli/statistics/output.h"
#include "cli/statistics/table_input.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "data/formats/output.h"

#define AT SG_ACTION_FIELD
static const sg_option options[] = {
    {"stamp", SG_OPTION_TEXT, AT(stamp), "N", NULL,
     "The stamp to put under, by default one more than it has; or the least to wait for."},
    {"if-stamp", SG_OPTION_TEXT, AT(if_stamp), "N", NULL,
     "Compare and set: put only if the stamp is N now, and otherwise exit with 1."},
    {"if-absent", SG_OPTION_FLAG, AT(if_absent), NULL, NULL,
     "Put only if there is none, and otherwise exit with 1."},
    {"stale-ok", SG_OPTION_FLAG, AT(stale_ok), NULL, NULL,
     "Exit with 0 even if such a put finds that it is too late."},
    {"dtype", SG_OPTION_TEXT, AT(dtype), "TYPE", NULL,
     "Put a tensor of float64, float32, int64 or int32, from CSV."},
    {"shape", SG_OPTION_TEXT, AT(shape), "N,N...", NULL, "Its shape, if not that of the table."},
    {"output", SG_OPTION_TEXT, AT(output), "FILE", NULL,
     "Write the value's bytes here, whole or not at all, and print its stamp."},
    {"all", SG_OPTION_FLAG, AT(all), NULL, NULL, "Delete all in the container."},
    {0},
};

static sg_status read_tensor(const sg_action_options *given, sg_buf *cells, sg_tensor *out, sg_error *err)
{
    sg_dtype dtype;
    sg_shape shape;
    if (!sg_words_contain("float64 float32 int64 int32", given->dtype))
        return sg_fail(err, SG_EUSAGE, "--dtype is float64, float32, int64 or int32");
    SG_TRY(sg_dtype_parse(given->dtype, &dtype, err));
    SG_TRY(sg_action_shape(given->shape, &shape, err));
    sg_table_input input;
    sg_columns columns;
    sg_status rc;
    SG_TRY_DONE(sg_table_input_open(&input, given, "value", err));
    SG_TRY_DONE(sg_table_input_require(&input, "value", &columns, err));
    SG_TRY_DONE(sg_table_input_check_all_used(&input, err));
    while ((rc = sg_table_input_next(&input, err)) == SG_OK && input.has_row)
        SG_TRY_DONE(sg_table_input_append(&input, &columns, dtype, cells, err));
    *out = sg_columns_tensor(&columns, dtype, cells);
done:
    sg_table_input_close(&input);
    if (rc != SG_OK || !given->shape)
        return rc;
    if (sg_shape_count(&shape) != sg_shape_count(&out->shape))
        return sg_fail(err, SG_ESHAPE, "--shape has %zu elements, and the input %zu", sg_shape_count(&shape),
                       sg_shape_count(&out->shape));
    out->shape = shape;
    return SG_OK;
}

static sg_status read_value(const sg_action_options *given, sg_buf *cells, sg_tensor *out, sg_error *err)
{
    if (given->dtype)
        return read_tensor(given, cells, out, err);
    if (given->shape || given->delimiter || given->decimal || given->encoding || given->skip_lines)
        return sg_fail(err, SG_EUSAGE, "to read a tensor from CSV, give --dtype");
    SG_TRY(sg_file_read(sg_action_input_path(given), SG_MAX_BULK_SIZE, cells, err));
    *out = (sg_tensor){SG_UINT8, {1, {(int64_t)cells->size}}, cells->data};
    return SG_OK;
}

static sg_status put_if(sg_action_call *call, const sg_handle *handle, const sg_tensor *value, sg_error *err)
{
    const sg_action_options *given = &call->options;
    int64_t expected = -1;
    SG_TRY(sg_action_integer("if-stamp", given->if_stamp, &expected, err));
    int64_t stamp = SG_MIN(expected, INT64_MAX - 1) + 1;
    SG_TRY(sg_action_integer("stamp", given->stamp, &stamp, err));
    bool was_put = true, *outcome = given->stale_ok ? &was_put : NULL;
    SG_TRY(given->if_absent
               ? sg_client_put_if_absent(call->client, handle, stamp, value, outcome, err)
               : sg_client_compare_and_set(call->client, handle, expected, stamp, value, outcome, err));
    if (was_put)
        return sg_action_print_stamp(call, stamp, err);
    return given->json ? sg_action_print_json(call, json_pack("{sn}", "stamp"), err) : SG_OK;
}

static sg_status put(sg_action_call *call, sg_error *err)
{
    SG_SCOPED(sg_buf) cells = {0};
    sg_tensor value;
    sg_handle handle = {SG_KIND_PARAM, call->options.container, call->names[0]};
    int n_conditions = !!call->options.if_stamp + call->options.if_absent;
    if (n_conditions + call->options.rewind > 1)
        return sg_fail(err, SG_EUSAGE, "give only one of --if-stamp, --if-absent and --rewind");
    if (call->options.stale_ok && !n_conditions)
        return sg_fail(err, SG_EUSAGE, "--stale-ok goes with --if-stamp or --if-absent");
    SG_TRY(read_value(&call->options, &cells, &value, err));
    if (n_conditions)
        return put_if(call, &handle, &value, err);
    if (!call->options.stamp)
        SG_TRY(sg_client_list(call->client, &handle, &call->found, err));
    int64_t stamp = call->found.count ? SG_MIN(call->found.items->stamp, INT64_MAX - 1) + 1 : 0;
    SG_TRY(sg_action_integer("stamp", call->options.stamp, &stamp, err));
    SG_TRY(
        (call->options.rewind ? sg_client_rewind : sg_client_put)(call->client, &handle, stamp, &value, err));
    return sg_action_print_stamp(call, stamp, err);
}

static bool is_bytes(const sg_tensor *value)
{
    return value->dtype == SG_UINT8 && value->shape.rank == 1;
}

static sg_bytes bytes_of(const sg_tensor *value)
{
    return (sg_bytes){value->data, sg_shape_count(&value->shape) * sg_dtype_size(value->dtype)};
}

/* Complex numbers are shown as a last axis of two reals. */
static sg_tensor as_real(sg_tensor value)
{
    if (value.dtype != SG_COMPLEX64 && value.dtype != SG_COMPLEX128)
        return value;
    value.dtype = value.dtype == SG_COMPLEX64 ? SG_FLOAT32 : SG_FLOAT64;
    if (value.shape.rank < SG_MAX_RANK)
        value.shape.dims[value.shape.rank++] = 1;
    value.shape.dims[value.shape.rank - 1] *= 2;
    return value;
}

static void add_to_json(const sg_summary *summary, json_t **object)
{
    sg_tensor real = as_real(summary->value);
    sg_json_set(object, "dtype", json_string(sg_dtype_name(summary->value.dtype)));
    sg_json_set(object, "shape", sg_shape_to_json(&summary->value.shape));
    if (is_bytes(&real))
        sg_json_set(object, "hex", sg_hex_to_json(bytes_of(&real)));
    else
        sg_json_set(object, "value", sg_tensor_to_json(&real));
}

static sg_status print_plain(const sg_tensor *value, sg_error *err)
{
    sg_buf text = {0};
    sg_named_column column = {"value", as_real(*value)};
    if (is_bytes(value) && isatty(STDOUT_FILENO)) {
        sg_buf_printable(&text, bytes_of(value));
        sg_buf_put(&text, "\n", 1);
    } else if (is_bytes(value)) {
        fwrite(value->data, 1, bytes_of(value).size, stdout);
    } else {
        if (!column.tensor.shape.rank || !sg_shape_count(&column.tensor.shape))
            column.tensor.shape = (sg_shape){1, {(int64_t)sg_shape_count(&column.tensor.shape)}};
        sg_csv_put_header(NULL, &column, 1, &text);
        sg_csv_put_rows(NULL, &column, 1, &text);
    }
    return sg_cli_print_text(&text, err);
}

static sg_status print_param(sg_action_call *call, sg_error *err)
{
    const sg_summary *param = call->summaries.items;
    if (call->options.output) {
        if (param->value.dtype == SG_STRING)
            return sg_fail(err, SG_ETYPE, "a tensor of strings has no plain bytes; leave out --output");
        if (param->value.dtype != SG_UINT8) /* A file that was put comes back as it was, under any name. */
            SG_TRY(sg_output_check_name(call->options.output, SG_CONTENT_BINARY, err));
        SG_TRY(sg_file_write(call->options.output, bytes_of(&param->value), 0666, err));
        return sg_action_print_stamp(call, param->stamp, err);
    }
    if (!call->options.json)
        return print_plain(&param->value, err);
    json_auto_t *list = sg_summaries_to_json(&call->summaries, add_to_json);
    json_t *object = json_incref(json_array_get(list, 0));
    return sg_action_print_json(call, object, err);
}

static sg_status get(sg_action_call *call, sg_error *err)
{
    sg_handle handle = {SG_KIND_PARAM, call->options.container, call->names[0]};
    SG_TRY(sg_client_serialize(call->client, &handle, 1, &call->summaries, err));
    return print_param(call, err);
}

static sg_status wait_and_get(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_await(call, err));
    return print_param(call, err);
}

static const sg_action actions[] = {
    {"put", put, 1, 1, "stamp rewind if-stamp if-absent stale-ok dtype shape" SG_INPUT_OPTIONS},
    {"get", get, 1, 1, "output"},
    {"wait", wait_and_get, 1, 1, "stamp after output"},
    {"is-initialized", sg_action_exists, 1, 1},
    {"list", sg_action_list, 0, SIZE_MAX},
    {"delete", sg_action_delete, 0, SIZE_MAX, "all"},
    {0},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_action_main(call, &(sg_action_table){actions, options, SG_KIND_PARAM, SG_KIND_PARAM}, err);
}

const sg_command sg_command_param = {
    .name = "param",
    .summary = "Put, get or wait for a named, stamped, durable value in a coordinator.",
    .usage =
        "ACTION [NAME] [OPTIONS]\n\n"
        "  put NAME              Store the input's bytes, or with --dtype a tensor, and print the stamp.\n"
        "  get NAME              Print the value.\n"
        "  wait NAME             Likewise, once it exists and has reached --stamp; until --timeout.\n"
        "  is-initialized NAME   Print true or false.\n"
        "  list [NAME...]        Describe them; by default those of every container.\n"
        "  delete NAME...        Remove them.\n\n"
        "A tensor is CSV with the column value, or the columns value_0,value_1,...",
    .example = "statgrove param put model --stamp 7 < model.json\n"
               "  statgrove param wait model --stamp 7 --output model.json",
    .run = run,
    .state_size = sizeof(sg_action_call),
};
