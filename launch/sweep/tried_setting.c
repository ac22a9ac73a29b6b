/* Parses what --try says, and draws values from it. */
#include "launch/sweep/tried_setting.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/exp_log.h"
#include "common/base/json.h"
#include "common/base/number.h"
#include "launch/sweep/plan.h"

static sg_status find_row(const char *typed, const sg_option **out, sg_error *err)
{
    sg_options params = {sg_param_table};
    char name[64];
    snprintf(name, sizeof name, "%s", sg_options_own_name(&params, 1, typed));
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    sg_suggestion nearest = {name};
    for (*out = sg_param_table; (*out)->name; ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return SG_OK;
        sg_suggestion_offer(&nearest, (*out)->name);
    }
    if (nearest.best)
        return sg_fail(err, SG_EUSAGE, "there is no such setting; did you mean %s?", nearest.best);
    return sg_fail(err, SG_EUSAGE,
                   "only a setting of the model can be tried, such as learning-rate or max-depth");
}

/* Checks a value as the option would, and gives it in the option's own form. Takes `given` over. */
static sg_status read_value(const sg_option *row, json_t *given, json_t **out, sg_error *err)
{
    json_auto_t *object = json_pack("{so}", row->name, given), *all = NULL;
    sg_params params = {0};
    sg_status rc = !object || json_is_null(given)
                       ? sg_fail(err, SG_EUSAGE, "a value must be UTF-8 text, or a number")
                       : sg_options_from_json(sg_params_group(&params), object, err);
    if (rc == SG_OK)
        rc = sg_options_get_json(sg_params_group(&params), "settings", &all, err);
    sg_options_release(sg_params_group(&params));
    *out = json_incref(json_object_get(all, row->name));
    return rc == SG_OK && !*out ? sg_fail(err, SG_EUSAGE, "a value is empty") : rc;
}

static sg_status add_value(sg_tried_setting *tried, json_t *given, sg_error *err)
{
    json_auto_t *value = NULL;
    SG_TRY(read_value(tried->row, given, &value, err));
    for (size_t i = 0; i < json_array_size(tried->values); i++)
        if (json_equal(json_array_get(tried->values, i), value))
            return SG_OK;
    if (json_array_size(tried->values) == SG_MAX_TRIALS)
        return sg_fail(err, SG_ELIMIT, "a setting may have up to %d values", SG_MAX_TRIALS);
    return json_array_append(tried->values, value) ? sg_fail_memory(err) : SG_OK;
}

static sg_status parse_array(sg_tried_setting *tried, const char *text, sg_error *err)
{
    json_error_t problem;
    json_auto_t *array = json_loads(text, 0, &problem);
    if (!json_array_size(array))
        return sg_fail(err, SG_EUSAGE, "%s", array ? "there are no values" : problem.text);
    for (size_t i = 0; i < json_array_size(array); i++)
        SG_TRY(add_value(tried, json_incref(json_array_get(array, i)), err));
    return SG_OK;
}

static sg_status parse_list(sg_tried_setting *tried, const char *text, sg_error *err)
{
    do {
        size_t size = strcspn(text, ",");
        if (!size)
            return sg_fail(err, SG_EUSAGE, "a value is empty");
        SG_TRY(add_value(tried, json_stringn(text, size), err));
        text += size;
    } while (*text++);
    return SG_OK;
}

static sg_status read_bound(const sg_option *row, const char *text, size_t size, double *out, sg_error *err)
{
    json_auto_t *value = NULL;
    SG_TRY(read_value(row, json_stringn(text, size), &value, err));
    *out = json_number_value(value);
    return row->type == SG_OPTION_INT && fabs(*out) > 0x1p52
               ? sg_fail(err, SG_EUSAGE, "a range of whole numbers lies within 2^52 of 0")
               : SG_OK;
}

static sg_status parse_range(sg_tried_setting *tried, const char *text, sg_error *err)
{
    tried->is_logarithmic = strncmp(text, "log:", 4) == 0;
    text += tried->is_logarithmic ? 4 : 0;
    const char *dots = strstr(text, "..");
    if (strstr(text, "..."))
        return sg_fail(err, SG_EUSAGE, "a range is LOW..HIGH, with two dots");
    SG_TRY(read_bound(tried->row, text, (size_t)(dots - text), &tried->low, err));
    SG_TRY(read_bound(tried->row, dots + 2, strlen(dots + 2), &tried->high, err));
    if (tried->low >= tried->high)
        return sg_fail(err, SG_EUSAGE, "a range goes from the lower value to the higher");
    if (tried->is_logarithmic && tried->low < 1e-30)
        return sg_fail(err, SG_EUSAGE, "a logarithmic range starts above 0");
    return SG_OK;
}

static sg_status parse(const char *text, sg_tried_setting *out, sg_error *err)
{
    char name[64];
    const char *values = strchr(text, '=');
    if (!values++)
        return sg_fail(err, SG_EUSAGE, "give a name and its values, as in max-depth=4,6,8");
    snprintf(name, sizeof name, "%.*s", (int)(values - 1 - text), text);
    SG_TRY(find_row(name, &out->row, err));
    if ((out->row->type == SG_OPTION_INT || out->row->type == SG_OPTION_REAL) && strstr(values, ".."))
        return parse_range(out, values, err);
    if (!(out->values = json_array()))
        return sg_fail_memory(err);
    return (*values == '[' ? parse_array : parse_list)(out, values, err);
}

sg_status sg_tried_setting_parse(const char *text, sg_tried_setting *out, sg_error *err)
{
    return sg_error_wrap(err, parse(text, out, err), "--try %.100s", text);
}

/* To digits that people can type again: a hundred to a thousand steps up to `size`. */
static double round_within(double value, double size)
{
    int exponent = 0;
    for (; size >= 1000; exponent++)
        size /= 10, value /= 10;
    for (; size < 100; exponent--)
        size *= 10, value *= 10;
    char text[48];
    int length = snprintf(text, sizeof text, "%.0fe%d", round(value), exponent);
    sg_parse_double(text, text + length, &value);
    return value;
}

json_t *sg_tried_setting_draw(const sg_tried_setting *tried, uint64_t bits)
{
    if (tried->values)
        return json_incref(json_array_get(tried->values, bits % json_array_size(tried->values)));
    bool is_whole = tried->row->type == SG_OPTION_INT;
    double unit = (double)(bits >> 11) * 0x1p-53, low = tried->low, end = tried->high + is_whole;
    double value = tried->is_logarithmic ? low * sg_exp(unit * sg_ln(end / low)) : low + unit * (end - low);
    value = is_whole ? floor(value) : round_within(value, tried->is_logarithmic ? value : end - low);
    value = fmin(fmax(value, low), tried->high);
    return is_whole ? json_integer((json_int_t)value) : json_real(value);
}
