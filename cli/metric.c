/* `statgrove metric`: streaming metrics in a coordinator, or computed here. */
#include "cli/statistics/action.h"
#include "cli/statistics/output.h"
#include "common/base/number.h"
#include "data/text/text.h"

#define AT SG_ACTION_FIELD
static const sg_option options[] = {
    {"prediction", SG_OPTION_LIST, AT(prediction), "COL", NULL,
     "The column of predictions, if not 'prediction'. Repeat it for a score of each class."},
    {"label", SG_OPTION_LIST, AT(label), "COL", NULL,
     "The column of labels, if not 'label'. May be repeated."},
    {"weight", SG_OPTION_TEXT, AT(weight), "COL", NULL, "The column of weights, if not 'weight'."},
    {"classes", SG_OPTION_TEXT, AT(classes), "A,B...", NULL,
     "The words that stand for the classes 0, 1, ..."},
    {"variable", SG_OPTION_LIST, AT(variable), "NAME[:SHAPE][=X]", NULL,
     "Create a metric of your own, with this variable, its shape and its initial value. May be repeated."},
    {"variables", SG_OPTION_FLAG, AT(variables), NULL, NULL, "Print the variables, not the values."},
    {0},
};

static sg_status make_metric(sg_action_call *call, const char *type, sg_metric **out, sg_error *err)
{
    const sg_text_list *given = &call->options.variable;
    if (!given->count)
        return sg_metric_from_params(type, &call->options.metric, out, err);
    for (const sg_option *row = sg_metric_options; row->name; row++)
        if (sg_option_is_set((sg_options){sg_metric_options, &call->options.metric}, row))
            return sg_fail(err, SG_EUSAGE, "--%s does not go with --variable", row->name);
    sg_metric_variable *variables = sg_pool_alloc(&call->pool, given->count, sizeof *variables);
    if (!variables)
        return sg_fail_memory(err);
    for (size_t i = 0; i < given->count; i++) {
        char *initial = sg_action_split(given->items[i], '=');
        double value = 0;
        if (initial && !sg_parse_double(initial, strchr(initial, 0), &value))
            return sg_fail(err, SG_EUSAGE, "the initial value '%s' is not a number", SG_SHOW_NAME(initial));
        sg_tensor scalar = {SG_FLOAT64, {0}, sg_pool_copy(&call->pool, &value, 1, sizeof value)};
        variables[i] = (sg_metric_variable){given->items[i],
                                            .initial = sg_pool_copy(&call->pool, &scalar, 1, sizeof scalar)};
        SG_TRY(call->pool.failed
                   ? sg_fail_memory(err)
                   : sg_action_shape(sg_action_split(given->items[i], ':'), &variables[i].shape, err));
    }
    return sg_metric_define(&(sg_metric_definition){type, variables, given->count}, out, err);
}

static sg_status create(sg_action_call *call, sg_error *err)
{
    sg_metric *metric;
    SG_TRY(make_metric(call, call->names[call->n_names - 1], &metric, err));
    sg_status rc = sg_action_create(call, SG_KIND_METRIC, (sg_accumulator_settings){.metric = metric}, err);
    sg_metric_free(metric);
    return rc;
}

static sg_status update(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find(call, err));
    SG_TRY(sg_metrics_read_input(call, &call->found, err));
    sg_contents *partials = sg_pool_alloc(&call->pool, call->found.count, sizeof *partials);
    if (!partials)
        return sg_fail_memory(err);
    for (size_t i = 0; i < call->found.count; i++)
        partials[i] = (sg_contents){call->handles[i], .metric = call->found.items[i].metric};
    return sg_action_add(call, partials, call->found.count, err);
}

/* A metric of your own has no value here, so it is null. */
static void add_to_json(const sg_summary *summary, json_t **object)
{
    SG_SCOPED(sg_tensor) value = {0};
    sg_named_tensors variables;
    json_t *members =
        sg_metric_get_variables(summary->metric, &variables, NULL) == SG_OK ? json_object() : NULL;
    for (size_t i = 0; i < variables.count; i++)
        sg_json_set(&members, variables.names[i], sg_tensor_to_json(&variables.tensors[i]));
    bool has_value = summary->metric->row && sg_metric_get_value(summary->metric, &value, NULL) == SG_OK;
    sg_json_set(object, "value",
                has_value              ? sg_tensor_to_json(&value)
                : summary->metric->row ? NULL
                                       : json_null());
    sg_json_set(object, "variables", members);
    sg_named_tensors_release(&variables);
}

static void put_elements(const char *name, const char *variable, const sg_tensor *tensor, sg_buf *text)
{
    for (size_t i = 0; i < sg_shape_count(&tensor->shape); i++) {
        sg_csv_put_name(name, text);
        if (variable)
            sg_csv_put_name(variable, text);
        sg_csv_put_position("", &tensor->shape, i, text);
        sg_csv_put_element(tensor, i, text);
        sg_csv_end_row(text);
    }
}

/* Where values are wanted, a metric of your own shows its variables as "metric/variable". */
static sg_status put_metric(const sg_summary *summary, bool shows_variables, sg_buf *text, sg_error *err)
{
    const sg_metric *metric = summary->metric;
    bool shows_value = metric->row && !shows_variables;
    for (size_t i = 0; i < (shows_value ? 1 : metric->n_variables); i++) {
        sg_tensor tensor;
        char name[1024];
        SG_TRY(shows_value ? sg_metric_get_value(metric, &tensor, err)
                           : sg_metric_read_variable(metric, i, &tensor, err));
        snprintf(name, sizeof name, shows_value || shows_variables ? "%s" : "%s/%s", summary->handle.name,
                 metric->variables[i].name);
        put_elements(name, shows_variables ? metric->variables[i].name : NULL, &tensor, text);
        sg_tensor_release(&tensor);
    }
    return SG_OK;
}

static sg_status print_csv(const sg_summaries *metrics, bool shows_variables, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    sg_buf_printf(&text, "metric,%selement,value\n", shows_variables ? "variable," : "");
    for (size_t i = 0; i < metrics->count; i++)
        SG_TRY(put_metric(&metrics->items[i], shows_variables, &text, err));
    return sg_cli_print_text(&text, err);
}

static sg_status print_summaries(sg_action_call *call, sg_error *err)
{
    return call->options.json ? sg_action_print_summaries(call, "metrics", add_to_json, err)
                              : print_csv(&call->summaries, call->options.variables, err);
}

static sg_status value(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find(call, err));
    SG_TRY(sg_action_read_found(call, err));
    return print_summaries(call, err);
}

static sg_status variables(sg_action_call *call, sg_error *err)
{
    call->options.variables = true;
    return value(call, err);
}

static sg_status flush(sg_action_call *call, sg_error *err)
{
    SG_TRY(sg_action_find_explicitly(call, err));
    SG_TRY(sg_action_flush_found(call, err));
    return print_summaries(call, err);
}

static sg_status compute(sg_action_call *call, sg_error *err)
{
    sg_summary summary = {{SG_KIND_METRIC, "", call->names[0]}};
    SG_TRY(make_metric(call, call->names[0], &summary.metric, err));
    sg_status rc = sg_metrics_read_input(call, &(sg_summaries){&summary, 1}, err);
    if (rc == SG_OK && call->options.json) {
        json_t *object = json_object();
        add_to_json(&summary, &object);
        rc = sg_action_print_json(call, object, err);
    } else if (rc == SG_OK) {
        rc = print_csv(&(sg_summaries){&summary, 1}, call->options.variables, err);
    }
    sg_metric_free(summary.metric);
    return rc;
}

static sg_status types(sg_action_call *call, sg_error *err)
{
    json_t *list = json_array();
    for (const sg_metric_row *const *row = sg_metric_rows; *row; row++) {
        const char *settings = (*row)->settings ? (*row)->settings : "";
        sg_json_append(
            &list, json_pack("{ss ss ss}", "type", (*row)->name, "help", (*row)->help, "settings", settings));
        if (!call->options.json)
            printf("%-24s %s%s%s\n", (*row)->name, (*row)->help, *settings ? " Settings: " : "", settings);
    }
    if (call->options.json)
        return sg_action_print_json(call, json_pack("{so}", "types", list), err);
    json_decref(list);
    return SG_OK;
}

#define SETTINGS " num-classes thresholds num-thresholds curve summation-method k class-id "
#define COLUMNS " prediction label weight classes" SG_INPUT_OPTIONS

static const sg_action actions[] = {
    {"create", create, 1, 2, "stamp history variable" SETTINGS},
    {"is-initialized", sg_action_exists, 1, 1},
    {"update", update, 0, SIZE_MAX, "stamp shard stale-ok" COLUMNS},
    {"value", value, 0, SIZE_MAX},
    {"variables", variables, 0, SIZE_MAX},
    {"flush", flush, 0, SIZE_MAX, "all stamp next-stamp repeat publish rewind variables if-updates"},
    {"history", value, 0, SIZE_MAX, "stamp variables"},
    {"wait", sg_action_wait, 1, 1, SG_WAIT_OPTIONS},
    SG_LEASE_ACTIONS(""),
    {"reset", sg_action_reset, 0, SIZE_MAX, "all"},
    {"list", sg_action_list, 0, SIZE_MAX},
    {"delete", sg_action_delete, 0, SIZE_MAX, "all"},
    {"compute", compute, 1, 1, "variables" SETTINGS COLUMNS, true},
    {"types", types, 0, 0, NULL, true},
    {0},
};

static sg_status run(sg_invocation *call, sg_error *err)
{
    return sg_action_main(call, &(sg_action_table){actions, options, SG_KIND_METRIC, SG_KIND_METRIC}, err);
}

const sg_command sg_command_metric = {
    .name = "metric",
    .summary = "Merge streaming metrics from many processes, exactly, in a coordinator.",
    .usage =
        "ACTION [NAME...] [OPTIONS]\n\n"
        "  create NAME [TYPE]    Make a metric, unless it exists. The type is by default its name.\n"
        "  is-initialized NAME   Print true or false.\n"
        "  update [NAME...]      Add the rows of the input. With no names, to all in the container.\n"
        "  value [NAME...]       Print the values so far.\n"
        "  variables [NAME...]   Print the sums that they come from.\n"
        "  flush NAME...         Print the values, start afresh and move the stamp, all in one step.\n"
        "  history [NAME...]     Print what the flush of --stamp printed.\n"
        "  wait NAME             Wait for a --stamp, --updates or --shards, until --timeout.\n" SG_LEASE_USAGE
        "  reset NAME...         Start afresh under the same stamp.\n"
        "  list [NAME...]        Describe them; by default those of every container.\n"
        "  delete NAME...        Remove them.\n"
        "  compute TYPE          Print one metric of the input. Needs no coordinator.\n"
        "  types                 List the built-in metrics.\n\n"
        "Rows are CSV with the columns prediction, label and perhaps weight; others are ignored. "
        "Vectors are\n"
        "prediction_0,prediction_1,... A metric of your own takes the columns variable,[element,]value.",
    .example = "statgrove metric create auc --container test --num-thresholds 1000\n"
               "  statgrove metric update --container test --shard 3 < scored.csv\n"
               "  statgrove metric value --container test",
    .run = run,
    .state_size = sizeof(sg_action_call),
};
