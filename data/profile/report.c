/* What was read, as JSON and as text. */
#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "common/base/hash.h"
#include "common/base/number.h"
#include "data/profile/builder.h"

enum { LOGGED_COLUMNS = 30, SHOWN_WORDS = 3, SHOWN_CLASSES = 12, NAME_WIDTH = 28 };

/* JSON has no infinity, and 0.1f should not show as 0.10000000149. */
static json_t *bound_to_json(float bound)
{
    char text[SG_NUMBER_TEXT_SIZE];
    double value = bound;
    if (fabs(value) < 0x1p24)
        sg_parse_double(text, text + sg_format_float(bound, text), &value);
    return isfinite(value) ? json_real(value) : json_string(value < 0 ? "-inf" : "inf");
}

/* The exact end, where that is the value behind the float32. */
static json_t *end_to_json(float rounded, sg_amount exact, unsigned flags)
{
    return flags & SG_HAS_INEXACT && (float)exact.high == rounded ? sg_amount_report(exact)
                                                                  : bound_to_json(rounded);
}

static void add_extent(json_t *object, sg_extent extent, sg_precision precision)
{
    if (extent.count) {
        json_object_set_new(object, "min", end_to_json(extent.min, precision.min, precision.flags));
        json_object_set_new(object, "max", end_to_json(extent.max, precision.max, precision.flags));
    }
}

/* Returns the number of rows that have a category. */
static uint64_t add_categories(json_t *report, const sg_column_profile *stats, const sg_feature *feature)
{
    json_t *commonest = json_array();
    uint64_t n_rows = stats->extent.count;
    for (const sg_word_count *word = stats->words.items;
         word && word < stats->words.items + stats->words.count; word++)
        if (stats->categorical || (word->kind != SG_CELL_NUMBER && word->kind != SG_CELL_DATE))
            n_rows += word->count; /* The extent has counted the others. */
    for (size_t i = 0; i < SG_MIN(feature->n_categories, (size_t)SHOWN_WORDS); i++)
        json_array_append_new(commonest, json_string(feature->categories[i]));
    json_object_set_new(
        report, "categories",
        json_integer((json_int_t)stats->words.count + (json_int_t)sg_small_set_count(&stats->small)));
    json_object_set_new(report, "commonest", commonest);
    return n_rows;
}

static json_t *column_report(const sg_profile *profile, const sg_schema *schema, size_t index)
{
    const sg_feature *feature = &schema->features[index];
    size_t column = sg_profile_column_of(profile, schema, index);
    json_t *report = json_pack("{ss ss}", "name", feature->name, "kind", sg_feature_kind_name(feature->kind));
    uint64_t n_present;
    if (profile->sparse) {
        add_extent(report, profile->extents[column],
                   profile->far_entries ? profile->far_entries[column] : (sg_precision){0});
        n_present = profile->extents[column].count;
    } else if (sg_feature_has_categories(feature)) {
        n_present = add_categories(report, &profile->columns[column], feature);
    } else {
        sg_cell_counts counts = sg_count_cells(&profile->columns[column], false);
        add_extent(report, counts.extent, counts.precision);
        n_present = counts.extent.count;
    }
    json_object_set_new(report, profile->sparse ? "absent" : "missing",
                        json_real(1 - (double)n_present / (double)profile->n_rows));
    return report;
}

static json_t *label_report(const sg_profile *profile, const sg_schema *schema, size_t index)
{
    json_t *report =
        json_pack("{ss ss}", "name", schema->labels[index], "kind", schema->n_classes ? "class" : "number");
    json_t *classes = schema->n_classes ? json_array() : NULL;
    for (size_t i = 0; i < schema->n_classes; i++) {
        const sg_word_count *word = sg_word_counts_find(
            &profile->label.words, sg_hash(profile->label.seed, sg_bytes_of_text(schema->classes[i])));
        json_array_append_new(classes, json_pack("{ss sI}", "value", schema->classes[i], "rows",
                                                 (json_int_t)(word ? word->count : 0)));
    }
    if (classes)
        json_object_set_new(report, "classes", classes);
    else
        add_extent(report, profile->label.extent, profile->label.precision);
    return report;
}

json_t *sg_profile_report_columns(const sg_profile *profile, const sg_schema *schema, size_t max_columns)
{
    json_t *columns = json_array(), *ignored = json_array(), *labels = json_array();
    for (size_t i = 0; i < schema->n_labels; i++)
        json_array_append_new(labels, label_report(profile, schema, i));
    for (size_t i = 0; i < SG_MIN(schema->n_features, max_columns); i++)
        if (sg_profile_has_feature(profile, schema, i))
            json_array_append_new(columns, column_report(profile, schema, i));
    for (size_t i = 0; i < SG_MIN(profile->ignored.count, max_columns); i++)
        json_array_append_new(ignored,
                              json_string(sg_word_text(&profile->ignored, &profile->ignored.words[i]).data));
    return json_pack("{sI sI sb so* so ss* ss* ss* so so}", "rows", (json_int_t)profile->n_rows, "features",
                     (json_int_t)schema->n_features, "sparse", profile->sparse, "index_base",
                     schema->has_index_base ? json_integer(schema->index_base) : NULL, "labels", labels,
                     "offset", schema->offset_column, "weight", schema->weight, "query", schema->query,
                     "columns", columns, "ignored", ignored);
}

json_t *sg_profile_report(const sg_profile *profile, const sg_schema *schema)
{
    return sg_profile_report_columns(profile, schema, profile->sparse ? 0 : LOGGED_COLUMNS);
}

/* The report may have come over the wire, so any member may be missing. */
static sg_shown shown(json_t *text)
{
    return sg_show(sg_string_of(json_is_string(text) ? json_string_value(text) : ""));
}

static long long integer(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Rounded to `digits`, unless those are 0. */
static sg_shown show_bound(json_t *bound, bool date, int digits)
{
    sg_amount value = {json_number_value(bound)};
    sg_shown text = shown(bound);
    if (json_is_integer(bound))
        value = sg_amount_of_int(json_integer_value(bound));
    if (json_is_string(bound))
        return text;
    if (date &&
        sg_amount_format_date(digits ? (sg_amount){floor(value.high / 86400) * 86400} : value, text.text)
            .size)
        return text;
    if (digits && (value.high != trunc(value.high) || fabs(value.high) >= 0x1p64))
        snprintf(text.text, sizeof text.text, "%.*g", fabs(value.high) < 1e6 ? digits : 10, value.high);
    else
        sg_amount_format(value, text.text);
    return text;
}

/* Short, unless the ends then look alike. */
static void put_range(json_t *min, json_t *max, bool date, sg_buf *out)
{
    int digits = strcmp(show_bound(min, date, 6).text, show_bound(max, date, 6).text) != 0 ? 6 : 0;
    sg_buf_printf(out, "%s to %s", show_bound(min, date, digits).text, show_bound(max, date, digits).text);
}

static void put_values(json_t *column, sg_buf *out)
{
    json_t *commonest = json_object_get(column, "commonest");
    bool date = strcmp(shown(json_object_get(column, "kind")).text, "date") == 0;
    if (commonest) {
        sg_buf_printf(out, "%lld", integer(column, "categories"));
        for (size_t i = 0; i < json_array_size(commonest); i++)
            sg_buf_printf(out, "%s%s", i ? ", " : ": ", shown(json_array_get(commonest, i)).text);
        if (json_array_size(commonest) &&
            integer(column, "categories") > (long long)json_array_size(commonest))
            sg_buf_printf(out, ", ...");
    } else if (json_object_get(column, "min")) {
        put_range(json_object_get(column, "min"), json_object_get(column, "max"), date, out);
    }
    sg_buf_printf(out, "\n");
}

static int width_of(const char *text)
{
    int width = 0;
    int32_t code;
    for (ptrdiff_t size; *text && (size = utf8proc_iterate((const uint8_t *)text, -1, &code)) > 0;
         text += size)
        width += utf8proc_charwidth(code);
    return width;
}

static void put_columns(json_t *report, sg_buf *out)
{
    json_t *columns = json_object_get(report, "columns"), *column;
    const char *gap = json_is_true(json_object_get(report, "sparse")) ? "absent" : "missing";
    int width = (int)strlen("column");
    size_t i;
    if (!json_array_size(columns))
        return;
    json_array_foreach (columns, i, column)
        width = SG_MIN(SG_MAX(width, width_of(shown(json_object_get(column, "name")).text)), (int)NAME_WIDTH);
    sg_buf_printf(out, "  %-*s  %-8s  %7s  values\n", width, "column", "type", gap);
    json_array_foreach (columns, i, column) {
        sg_shown name = shown(json_object_get(column, "name"));
        double percent = 100 * json_number_value(json_object_get(column, gap));
        sg_buf_printf(out, "  %s%*s  %-8s  %6.1f%%  ", name.text, SG_MAX(width - width_of(name.text), 0), "",
                      shown(json_object_get(column, "kind")).text, percent > 0 ? fmax(percent, 0.1) : 0);
        put_values(column, out);
    }
    if (integer(report, "features") > (long long)i)
        sg_buf_printf(out, "  and %lld more\n", integer(report, "features") - (long long)i);
}

static void put_label(json_t *label, sg_buf *out)
{
    json_t *classes = json_object_get(label, "classes");
    size_t n_classes = json_array_size(classes);
    sg_buf_printf(out, "Label %s: ", shown(json_object_get(label, "name")).text);
    if (!n_classes) {
        sg_buf_printf(out, json_object_get(label, "min") ? "numbers from " : "numbers");
        put_values(label, out);
        return;
    }
    sg_buf_printf(out, "%zu class%s", n_classes, n_classes == 1 ? "" : "es");
    for (size_t i = 0; i < SG_MIN(n_classes, (size_t)SHOWN_CLASSES); i++)
        sg_buf_printf(out, "%s %s (%lld)", i ? "," : ":",
                      shown(json_object_get(json_array_get(classes, i), "value")).text,
                      integer(json_array_get(classes, i), "rows"));
    sg_buf_printf(out, n_classes > SHOWN_CLASSES ? ", ...\n" : "\n");
}

void sg_profile_report_text(json_t *report, sg_buf *out)
{
    json_t *ignored = json_object_get(report, "ignored"), *labels = json_object_get(report, "labels");
    sg_buf_printf(out, "Read %lld rows of %lld %sfeatures", integer(report, "rows"),
                  integer(report, "features"),
                  json_is_true(json_object_get(report, "sparse")) ? "sparse " : "");
    if (json_object_get(report, "index_base"))
        sg_buf_printf(out, ", counted from %lld", integer(report, "index_base"));
    sg_buf_printf(out, "\n");
    for (size_t i = 0; i < json_array_size(labels); i++)
        put_label(json_array_get(labels, i), out);
    static const char *const sides[][2] = {
        {"offset", "Offsets"}, {"weight", "Weights"}, {"query", "Queries"}};
    for (size_t i = 0; i < SG_COUNT(sides); i++) {
        json_t *name = json_object_get(report, sides[i][0]);
        if (name)
            sg_buf_printf(out, "%s: %s\n", sides[i][1],
                          *shown(name).text ? shown(name).text : "(given apart)");
    }
    for (size_t i = 0; i < json_array_size(ignored); i++) {
        sg_shown name = shown(json_array_get(ignored, i));
        sg_buf_printf(out, "%s %s%s", i ? "," : "Ignored:", *name.text ? name.text : "(no name)",
                      i + 1 == json_array_size(ignored) ? "\n" : "");
    }
    put_columns(report, out);
}
