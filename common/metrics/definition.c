/* Making a metric: from a table row and its settings, from a user's variables, or from the bytes of either.
 *
 *     built-in:     0, type, settings
 *     user's own:   1, type, count, and for each variable: name, shape, collections, initial elements or none
 *
 * Texts and elements have their size in front. Equal metrics have equal bytes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/metrics/streaming.h"
#include "common/stats/item.h"
#include "common/tensor/codec.h"

const sg_metric_row *const sg_metric_rows[] = {
    &sg_streaming_mean,
    &sg_streaming_accuracy,
    &sg_streaming_mean_squared_error,
    &sg_streaming_root_mean_squared_error,
    &sg_streaming_mean_absolute_error,
    &sg_streaming_log_loss,
    &sg_streaming_precision,
    &sg_streaming_recall,
    &sg_streaming_precision_at_thresholds,
    &sg_streaming_recall_at_thresholds,
    &sg_streaming_precision_at_k,
    &sg_streaming_recall_at_k,
    &sg_streaming_confusion_matrix,
    &sg_streaming_mean_per_class_accuracy,
    &sg_streaming_auc,
    NULL,
};

#define AT(field) offsetof(sg_metric_params, field)
const sg_option sg_metric_options[] = {
    {"num-classes", SG_OPTION_INT, AT(num_classes), "N", NULL, "Classes are 0 to N - 1.", 1,
     SG_MAX_METRIC_CELLS},
    {"thresholds", SG_OPTION_TEXT, AT(thresholds), "X,X...", NULL, "A score above one counts as positive."},
    {"num-thresholds", SG_OPTION_INT, AT(num_thresholds), "N", NULL, "Points on the curve; 200 if not given.",
     2, 1e6},
    {"curve", SG_OPTION_TEXT, AT(curve), "NAME", NULL, "ROC, the default, or PR."},
    {"summation-method", SG_OPTION_TEXT, AT(summation_method), "NAME", NULL,
     "trapezoidal, the default, minoring, majoring or careful_interpolation."},
    {"k", SG_OPTION_INT, AT(k), "N", NULL, "How many of a row's classes count as predicted.", 1, INT32_MAX},
    {"class-id", SG_OPTION_TEXT, AT(class_id), "N", NULL, "Look at this class alone."},
    {0},
};

sg_status sg_metric_declare(sg_metric *metric, const char *name, sg_shape shape, sg_error *err)
{
    SG_TRY(sg_shape_check(&shape, err));
    if (metric->n_variables == SG_MAX_METRIC_VARIABLES ||
        metric->n_cells + sg_shape_count(&shape) > SG_MAX_METRIC_CELLS)
        return sg_fail(err, SG_ELIMIT, "a metric has at most %d variables, with %d elements in all",
                       SG_MAX_METRIC_VARIABLES, SG_MAX_METRIC_CELLS);
    if (!SG_GROW(metric->variables, metric->variable_capacity, metric->n_variables + 1))
        return sg_fail_memory(err);
    metric->variables[metric->n_variables++] = (sg_variable){name, NULL, shape, metric->n_cells};
    metric->n_cells += sg_shape_count(&shape);
    return SG_OK;
}

void sg_metric_note_setting(sg_metric *metric, const char *name, const char *value)
{
    sg_buf_printf(&metric->settings, "%s%s=%s", metric->settings.size ? " " : "", name, value);
}

void sg_metric_note_number(sg_metric *metric, const char *name, int64_t value)
{
    sg_metric_note_setting(metric, name, "");
    sg_buf_printf(&metric->settings, "%" PRId64, value);
}

/* Gives *out its cells, or frees it. */
static sg_status finish(sg_metric **out, sg_status rc, sg_error *err)
{
    sg_metric *metric = *out;
    if (rc == SG_OK && (metric->pool.failed || metric->settings.failed || metric->definition.failed ||
                        !(metric->cells = calloc(metric->n_cells + 1, sizeof *metric->cells))))
        rc = sg_fail_memory(err);
    return SG_KEEP_IF_OK(rc, out, sg_metric_free);
}

static sg_status find_row(const char *type, const sg_metric_row **out, sg_error *err)
{
    sg_suggestion nearest = {.typed = type};
    for (const sg_metric_row *const *row = sg_metric_rows; (*out = *row); row++) {
        if (strcmp((*row)->name, type) == 0)
            return SG_OK;
        sg_suggestion_offer(&nearest, (*row)->name);
    }
    SG_TRY(sg_name_check(sg_bytes_of_text(type), "metric's type", err));
    if (nearest.best)
        return sg_fail(err, SG_EUSAGE, "unknown metric '%s'; did you mean %s?", type, nearest.best);
    return sg_fail(err, SG_EUSAGE, "unknown metric '%s'; 'statgrove metric types' lists them", type);
}

sg_status sg_metric_from_params(const char *type, const sg_metric_params *params, sg_metric **out,
                                sg_error *err)
{
    const sg_metric_row *row;
    *out = NULL;
    SG_TRY(find_row(type, &row, err));
    sg_options given = {sg_metric_options, (void *)params};
    for (const sg_option *option = sg_metric_options; option->name; option++)
        if (sg_option_is_set(given, option) && !sg_words_contain(row->settings, option->name))
            return sg_fail(err, SG_EUSAGE, "%s has no setting %s", row->name, option->name);
    sg_metric *metric = *out = calloc(1, sizeof *metric);
    if (!metric)
        return sg_fail_memory(err);
    metric->row = row;
    metric->type = row->name;
    sg_status rc = row->configure ? row->configure(metric, params, err) : SG_OK;
    for (size_t i = 0; rc == SG_OK && row->scalars[0] && i < SG_COUNT(row->scalars); i++)
        rc = sg_metric_declare(metric, row->scalars[i], (sg_shape){0}, err);
    sg_buf_uint(&metric->definition, 0);
    sg_buf_sized(&metric->definition, sg_bytes_of_text(row->name));
    sg_buf_sized(&metric->definition, sg_buf_bytes(&metric->settings));
    return finish(out, rc, err);
}

sg_status sg_metric_new(const char *type, const char *settings, sg_metric **out, sg_error *err)
{
    sg_metric_params params = {0};
    sg_options options = {sg_metric_options, &params};
    *out = NULL;
    sg_status rc = sg_options_apply_words(options, settings, err);
    if (rc == SG_OK)
        rc = sg_metric_from_params(type ? type : "", &params, out, err);
    sg_options_release(options);
    return rc;
}

static sg_status copy_name(sg_metric *metric, const char *name, const char *what, const char **out,
                           sg_error *err)
{
    if (!name || !*name)
        return sg_fail(err, SG_EINVAL, "a %s must not be empty", what);
    SG_TRY(sg_name_check(sg_bytes_of_text(name), what, err));
    return (*out = sg_pool_text(&metric->pool, name)) ? SG_OK : sg_fail_memory(err);
}

static sg_status set_initial(sg_metric *metric, sg_variable *variable, const sg_tensor *initial,
                             sg_error *err)
{
    SG_TRY(sg_tensor_check_real(initial, "initial values", err));
    if (initial->shape.rank && !sg_shape_equal(&initial->shape, &variable->shape))
        return sg_fail(err, SG_ESHAPE, "the initial value of '%s' must be a scalar or of its shape",
                       variable->name);
    size_t count = sg_shape_count(&variable->shape);
    if (!SG_POOL_NEW(&metric->pool, variable->initial, count))
        return sg_fail_memory(err);
    sg_weights_read(initial, &variable->shape, 0, count, variable->initial);
    bool are_zero = true;
    for (size_t i = 0; i < count; i++)
        are_zero &= variable->initial[i] == 0;
    if (are_zero)
        variable->initial = NULL;
    return SG_OK;
}

static sg_status declare_own(sg_metric *metric, const sg_metric_variable *wanted, sg_error *err)
{
    const char *name;
    SG_TRY(copy_name(metric, wanted->name, "variable's name", &name, err));
    for (size_t i = 0; i < metric->n_variables; i++)
        if (strcmp(metric->variables[i].name, name) == 0)
            return sg_fail(err, SG_EINVAL, "two variables are named '%s'", name);
    SG_TRY(sg_metric_declare(metric, name, wanted->shape, err));
    sg_variable *variable = &metric->variables[metric->n_variables - 1];
    if (wanted->collections && *wanted->collections)
        SG_TRY(copy_name(metric, wanted->collections, "list of collections", &variable->collections, err));
    if (wanted->initial)
        SG_TRY(set_initial(metric, variable, wanted->initial, err));
    size_t initial_size = variable->initial ? sg_shape_count(&variable->shape) * sizeof(double) : 0;
    sg_buf_sized(&metric->definition, sg_bytes_of_text(name));
    sg_shape_write(&variable->shape, &metric->definition);
    sg_buf_sized(&metric->definition, sg_bytes_of_text(variable->collections ? variable->collections : ""));
    sg_buf_sized(&metric->definition, (sg_bytes){(const uint8_t *)variable->initial, initial_size});
    return SG_OK;
}

static sg_status define(sg_metric *metric, const sg_metric_definition *definition, sg_error *err)
{
    metric->user = (sg_metric_definition){
        .update = definition->update, .value = definition->value, .context = definition->context};
    SG_TRY(copy_name(metric, definition->type, "metric's type", &metric->type, err));
    if (!definition->n_variables)
        return sg_fail(err, SG_EINVAL, "a metric needs a variable");
    sg_buf_uint(&metric->definition, 1);
    sg_buf_sized(&metric->definition, sg_bytes_of_text(metric->type));
    sg_buf_uint(&metric->definition, definition->n_variables);
    for (size_t i = 0; i < definition->n_variables; i++)
        SG_TRY(declare_own(metric, &definition->variables[i], err));
    return SG_OK;
}

sg_status sg_metric_define(const sg_metric_definition *definition, sg_metric **out, sg_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return sg_fail_memory(err);
    return finish(out, define(*out, definition, err), err);
}

/* An aligned copy, with a NUL after it. */
static void *read_sized(sg_cursor *in, sg_pool *pool, size_t *size)
{
    sg_bytes bytes = sg_cursor_sized(in);
    void *copy = sg_pool_alloc(pool, bytes.size + 1, 1);
    if (size)
        *size = bytes.size;
    return copy && bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy;
}

static void read_variable(sg_cursor *in, sg_pool *pool, sg_metric_variable *variable)
{
    size_t size;
    variable->name = read_sized(in, pool, NULL);
    variable->shape = sg_shape_read(in);
    variable->collections = read_sized(in, pool, NULL);
    sg_tensor initial = {SG_FLOAT64, variable->shape, read_sized(in, pool, &size)};
    if (size && size != sg_shape_count(&variable->shape) * sizeof(double))
        sg_cursor_fail(in);
    else if (size)
        variable->initial = sg_pool_copy(pool, &initial, 1, sizeof initial);
}

sg_status sg_metric_from_definition(sg_bytes definition, sg_metric **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(definition);
    SG_SCOPED(sg_pool) pool = {0};
    bool is_own = sg_cursor_below(&in, 2);
    const char *type = read_sized(&in, &pool, NULL), *settings = is_own ? NULL : read_sized(&in, &pool, NULL);
    size_t n_variables = is_own ? sg_cursor_below(&in, SG_MAX_METRIC_VARIABLES + 1) : 0;
    sg_metric_variable *variables = sg_pool_alloc(&pool, n_variables, sizeof *variables);
    for (size_t i = 0; variables && i < n_variables; i++)
        read_variable(&in, &pool, &variables[i]);
    *out = NULL;
    SG_TRY(pool.failed ? sg_fail_memory(err) : sg_cursor_finish(&in, "definition of a metric", err));
    return is_own ? sg_metric_define(&(sg_metric_definition){type, variables, n_variables}, out, err)
                  : sg_metric_new(type, settings, out, err);
}
