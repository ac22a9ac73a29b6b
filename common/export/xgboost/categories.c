/* XGBoost 3.1 and later match a data frame's categories to these by value. Texts are stored as in Arrow:
 * offsets into signed bytes. Each feature also lists its codes in the order of their values. */
#include <stdlib.h>

#include "common/export/xgboost/parts.h"

enum { INT64_ARRAY = 15 }; /* XGBoost's number for the type. */

static bool is_plain_integer(const char *text)
{
    char again[24];
    snprintf(again, sizeof again, "%lld", strtoll(text, NULL, 10));
    return strcmp(text, again) == 0;
}

bool sg_xgboost_has_integer_categories(const sg_feature *feature)
{
    for (size_t i = 0; i < feature->n_categories; i++)
        if (!is_plain_integer(feature->categories[i]))
            return false;
    return feature->n_categories;
}

static void put_encoding(const sg_feature *feature, sg_buf *out)
{
    if (sg_xgboost_has_integer_categories(feature)) {
        sg_buf_printf(out, "{\"type\":%d,\"values\":[", INT64_ARRAY);
        for (size_t i = 0; i < feature->n_categories; i++)
            sg_buf_printf(out, "%s%s", i ? "," : "", feature->categories[i]);
        sg_buf_printf(out, "]}");
        return;
    }
    sg_buf_printf(out, "{\"offsets\":[%s", feature->n_categories ? "0" : "");
    for (size_t i = 0, end = 0; i < feature->n_categories; i++)
        sg_buf_printf(out, ",%zu", end += strlen(feature->categories[i]));
    sg_buf_printf(out, "],\"values\":[");
    for (size_t i = 0, n_put = 0; i < feature->n_categories; i++)
        for (const char *at = feature->categories[i]; *at; at++)
            sg_buf_printf(out, "%s%d", n_put++ ? "," : "", (int8_t)*at);
    sg_buf_printf(out, "]}");
}

typedef struct {
    const char *text;
    size_t code;
} category;

static int by_number(const void *a, const void *b)
{
    long long x = strtoll(((const category *)a)->text, NULL, 10);
    long long y = strtoll(((const category *)b)->text, NULL, 10);
    return SG_COMPARE(x, y);
}

static int by_signed_bytes(const void *a, const void *b)
{
    const char *x = ((const category *)a)->text, *y = ((const category *)b)->text;
    while (*x && *x == *y)
        x++, y++;
    return *x && *y ? SG_COMPARE((int8_t)*x, (int8_t)*y) : (*x != 0) - (*y != 0);
}

static void put_order(const sg_feature *feature, size_t n_before, sg_buf *out)
{
    category *sorted = calloc(feature->n_categories, sizeof *sorted);
    if (!sorted) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < feature->n_categories; i++)
        sorted[i] = (category){feature->categories[i], i};
    qsort(sorted, feature->n_categories, sizeof *sorted,
          sg_xgboost_has_integer_categories(feature) ? by_number : by_signed_bytes);
    for (size_t i = 0; i < feature->n_categories; i++)
        sg_buf_printf(out, "%s%zu", n_before + i ? "," : "", sorted[i].code);
    free(sorted);
}

void sg_xgboost_put_categories(const sg_schema *schema, sg_buf *out)
{
    size_t n_listed = 0; /* All features, or none if there are no categories. */
    for (size_t f = 0; f < schema->n_features; f++)
        n_listed = schema->features[f].n_categories ? schema->n_features : n_listed;
    sg_buf_printf(out, "\"cats\":{\"enc\":[");
    for (size_t f = 0; f < n_listed; f++) {
        sg_buf_put(out, ",", f > 0);
        put_encoding(&schema->features[f], out);
    }
    sg_buf_printf(out, "],\"feature_segments\":[%s", n_listed ? "0" : "");
    for (size_t f = 0, end = 0; f < n_listed; f++)
        sg_buf_printf(out, ",%zu", end += schema->features[f].n_categories);
    sg_buf_printf(out, "],\"sorted_idx\":[");
    for (size_t f = 0, n_before = 0; f < n_listed; n_before += schema->features[f++].n_categories)
        if (schema->features[f].n_categories)
            put_order(&schema->features[f], n_before, out);
    sg_buf_printf(out, "]},\n");
}
