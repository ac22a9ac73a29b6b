/* XGBoost 3.1 and later match a data frame's categories to these by value. Texts are stored as in Arrow:
 * offsets into signed bytes. Each feature also lists its codes in the order of their values. */
#include <stdlib.h>

#include "model/export/xgboost/parts.h"

enum {
    INT64_ARRAY = 15,    /* XGBoost's number for the type. */
    CODE_LIMIT = 100000, /* The file lists every code up to the greatest, and each split has a bit for it. */
};

static bool is_plain_integer(const char *text)
{
    char again[24];
    snprintf(again, sizeof again, "%lld", strtoll(text, NULL, 10));
    return strcmp(text, again) == 0;
}

static void code_by_value(sg_xgboost_categories *categories, size_t n_codes, sg_pool *pool)
{
    enum { TEXT_SIZE = 8 };
    const char **texts = sg_pool_alloc(pool, n_codes, sizeof *texts);
    char *spelled = sg_pool_alloc(pool, n_codes, TEXT_SIZE);
    if (!texts || !spelled || !SG_POOL_NEW(pool, categories->values, categories->count))
        return;
    for (size_t i = 0; i < categories->count; i++)
        categories->values[i] = (uint32_t)strtoul(categories->texts[i], NULL, 10);
    for (size_t code = 0; code < n_codes; code++, spelled += TEXT_SIZE) {
        snprintf(spelled, TEXT_SIZE, "%zu", code % CODE_LIMIT);
        texts[code] = spelled;
    }
    categories->texts = texts;
    categories->count = n_codes;
}

static sg_xgboost_categories categories_of(const sg_feature *feature, sg_pool *pool)
{
    sg_xgboost_categories categories = {feature->n_categories, feature->categories};
    long long least = 0, greatest = 0;
    for (size_t i = 0; i < categories.count; i++) {
        if (!is_plain_integer(categories.texts[i]))
            return categories;
        long long value = strtoll(categories.texts[i], NULL, 10);
        least = SG_MIN(least, value);
        greatest = SG_MAX(greatest, value);
    }
    categories.integers = categories.count;
    if (categories.integers && least == 0 && greatest < CODE_LIMIT)
        code_by_value(&categories, (size_t)greatest + 1, pool);
    return categories;
}

sg_status sg_xgboost_find_categories(sg_xgboost_export *export, sg_error *err)
{
    const sg_schema *schema = export->model->schema;
    if (!SG_POOL_NEW(&export->pool, export->categories, schema->n_features))
        return sg_fail_memory(err);
    for (size_t f = 0; f < schema->n_features; f++)
        export->categories[f] = categories_of(&schema->features[f], &export->pool);
    return export->pool.failed ? sg_fail_memory(err) : SG_OK;
}

static void put_encoding(const sg_xgboost_categories *categories, sg_buf *out)
{
    if (categories->integers) {
        sg_buf_printf(out, "{\"type\":%d,\"values\":[", INT64_ARRAY);
        for (size_t i = 0; i < categories->count; i++)
            sg_buf_printf(out, "%s%s", i ? "," : "", categories->texts[i]);
        sg_buf_printf(out, "]}");
        return;
    }
    sg_buf_printf(out, "{\"offsets\":[%s", categories->count ? "0" : "");
    for (size_t i = 0, end = 0; i < categories->count; i++)
        sg_buf_printf(out, ",%zu", end += strlen(categories->texts[i]));
    sg_buf_printf(out, "],\"values\":[");
    for (size_t i = 0, n_put = 0; i < categories->count; i++)
        for (const char *at = categories->texts[i]; *at; at++)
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

static void put_order(const sg_xgboost_categories *categories, size_t n_before, sg_buf *out)
{
    category *sorted = calloc(categories->count, sizeof *sorted);
    if (!sorted) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < categories->count; i++)
        sorted[i] = (category){categories->texts[i], i};
    qsort(sorted, categories->count, sizeof *sorted, categories->integers ? by_number : by_signed_bytes);
    for (size_t i = 0; i < categories->count; i++)
        sg_buf_printf(out, "%s%zu", n_before + i ? "," : "", sorted[i].code);
    free(sorted);
}

void sg_xgboost_put_categories(const sg_xgboost_export *export, sg_buf *out)
{
    const sg_schema *schema = export->model->schema;
    size_t n_listed = 0; /* All features, or none if there are no categories. */
    for (size_t f = 0; f < schema->n_features; f++)
        n_listed = export->categories[f].count ? schema->n_features : n_listed;
    sg_buf_printf(out, "\"cats\":{\"enc\":[");
    for (size_t f = 0; f < n_listed; f++) {
        sg_buf_put(out, ",", f > 0);
        put_encoding(&export->categories[f], out);
    }
    sg_buf_printf(out, "],\"feature_segments\":[%s", n_listed ? "0" : "");
    for (size_t f = 0, end = 0; f < n_listed; f++)
        sg_buf_printf(out, ",%zu", end += export->categories[f].count);
    sg_buf_printf(out, "],\"sorted_idx\":[");
    for (size_t f = 0, n_before = 0; f < n_listed; n_before += export->categories[f++].count)
        if (export->categories[f].count)
            put_order(&export->categories[f], n_before, out);
    sg_buf_printf(out, "]},\n");
}
