#include "common/data/schema.h"

#include <math.h>
#include <stdio.h>

#include "common/data/dictionary.h"
#include "common/data/text.h"

static const char *const kind_names[] = {"number", "date", "category"};

const char *sg_feature_kind_name(sg_feature_kind kind)
{
    return kind_names[kind];
}

sg_status sg_schema_new(size_t n_features, sg_schema **out, sg_error *err)
{
    enum { NAME_SIZE = sizeof "f1048576" };
    sg_pool pool = {0};
    sg_schema *schema = sg_pool_alloc(&pool, 1, sizeof *schema);
    sg_feature *features = sg_pool_alloc(&pool, n_features, sizeof *features);
    char *names = sg_pool_alloc(&pool, n_features, NAME_SIZE);
    *out = NULL;
    if (pool.failed) {
        sg_pool_release(&pool);
        return sg_fail_memory(err);
    }
    for (size_t i = 0; i < n_features; i++, names += NAME_SIZE) {
        snprintf(names, NAME_SIZE, "f%u", (unsigned)(i % SG_MAX_FEATURES));
        features[i].name = names;
    }
    *schema = (sg_schema){.n_features = n_features, .features = features, .label = "label", .pool = pool};
    schema->n_labels = 1;
    schema->labels = &schema->label;
    *out = schema;
    return SG_OK;
}

void sg_schema_free(sg_schema *schema)
{
    if (!schema)
        return;
    for (size_t i = 0; i < schema->n_features; i++)
        if (schema->features[i].codes)
            sg_dictionary_release(schema->features[i].codes);
    if (schema->class_codes)
        sg_dictionary_release(schema->class_codes);
    sg_pool_release(&schema->pool);
}

static sg_status index_texts(sg_schema *schema, const char **texts, size_t count, sg_dictionary **out,
                             sg_error *err)
{
    if (*out)
        sg_dictionary_release(*out);
    if (!SG_POOL_NEW(&schema->pool, *out, 1))
        return sg_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!sg_dictionary_add(*out, sg_string_of(texts[i])))
            return sg_fail_memory(err);
        if ((*out)->count != i + 1)
            return sg_fail(err, SG_ECORRUPT, "'%s' is listed twice", SG_SHOW_NAME(texts[i]));
    }
    return SG_OK;
}

sg_status sg_schema_index(sg_schema *schema, sg_error *err)
{
    if (schema->pool.failed)
        return sg_fail_memory(err);
    for (sg_feature *feature = schema->features; feature < schema->features + schema->n_features; feature++)
        if (feature->kind == SG_FEATURE_CATEGORY)
            SG_TRY(index_texts(schema, feature->categories, feature->n_categories, &feature->codes, err));
    return schema->n_classes
               ? index_texts(schema, schema->classes, schema->n_classes, &schema->class_codes, err)
               : SG_OK;
}

/* Appends `item`, or releases the array and gives NULL. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *texts_to_json(const char **texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = append(array, json_string(texts[i]));
    return array;
}

static json_t *feature_to_json(const sg_feature *feature, size_t index)
{
    bool category = feature->kind == SG_FEATURE_CATEGORY;
    return json_pack("{sI ss so}", "index", (json_int_t)index, "kind", kind_names[feature->kind],
                     category ? "categories" : "offset",
                     category ? texts_to_json(feature->categories, feature->n_categories)
                              : json_real(feature->offset));
}

/* Plain numbers, which may be a million, are not listed under "features". */
json_t *sg_schema_to_json(const sg_schema *schema)
{
    json_t *names = json_array(), *features = json_array();
    for (size_t i = 0; i < schema->n_features; i++) {
        const sg_feature *feature = &schema->features[i];
        if (schema->named)
            names = append(names, json_string(feature->name));
        if (feature->kind != SG_FEATURE_NUMBER || feature->offset != 0)
            features = append(features, feature_to_json(feature, i));
    }
    return json_pack("{so ss* ss* ss* so ss so sI so so}", "labels",
                     texts_to_json(schema->labels, schema->n_labels), "offset", schema->offset_column,
                     "weight", schema->weight, "query", schema->query, "classes",
                     texts_to_json(schema->classes, schema->n_classes), "absent",
                     isnan(schema->absent_value) ? "missing" : "zero", "index_base",
                     schema->has_index_base ? json_integer(schema->index_base) : json_null(), "n_features",
                     (json_int_t)schema->n_features, "names", names, "features", features);
}

static const char *copy_text(sg_schema *schema, const char *text)
{
    return text ? sg_pool_text(&schema->pool, text) : NULL;
}

static bool read_texts(sg_schema *schema, json_t *array, size_t limit, const char ***texts, size_t *count)
{
    if (!json_is_array(array) || json_array_size(array) > limit ||
        !SG_POOL_NEW(&schema->pool, *texts, json_array_size(array)))
        return false;
    for (*count = 0; *count < json_array_size(array); ++*count)
        if (!((*texts)[*count] = copy_text(schema, json_string_value(json_array_get(array, *count)))))
            return false;
    return true;
}

/* `next` is the least index that may follow. */
static bool read_feature(sg_schema *schema, json_t *json, json_int_t *next)
{
    json_int_t index;
    const char *kind;
    double offset = 0;
    json_t *categories = NULL;
    if (json_unpack(json, "{sI ss s?F s?o !}", "index", &index, "kind", &kind, "offset", &offset,
                    "categories", &categories) ||
        index < *next || (size_t)index >= schema->n_features)
        return false;
    *next = index + 1;
    sg_feature *feature = &schema->features[index];
    feature->offset = offset;
    while (feature->kind < SG_FEATURE_CATEGORY && strcmp(kind, kind_names[feature->kind]) != 0)
        feature->kind++;
    if (feature->kind != SG_FEATURE_CATEGORY)
        return !categories;
    return strcmp(kind, kind_names[feature->kind]) == 0 && offset == 0 &&
           read_texts(schema, categories, SG_MAX_CATEGORIES, &feature->categories, &feature->n_categories);
}

static sg_status read_labels(sg_schema *schema, json_t *labels, json_t *classes, sg_error *err)
{
    if (!read_texts(schema, labels, SG_MAX_LABELS, &schema->labels, &schema->n_labels) || !schema->n_labels)
        return sg_fail(err, SG_ECORRUPT, "\"labels\" must hold 1 to %d names", SG_MAX_LABELS);
    schema->label = schema->labels[0];
    if (!read_texts(schema, classes, schema->n_labels > 1 ? 0 : SG_MAX_LABEL_CLASSES, &schema->classes,
                    &schema->n_classes) ||
        schema->n_classes == 1)
        return sg_fail(err, SG_ECORRUPT, "\"classes\" must be empty or, for one label, hold 2 to %d texts",
                       SG_MAX_LABEL_CLASSES);
    return SG_OK;
}

static sg_status read_columns(sg_schema *schema, json_t *names, json_t *features, sg_error *err)
{
    const char **texts;
    size_t n_names;
    if (!read_texts(schema, names, schema->n_features, &texts, &n_names) ||
        (n_names && n_names != schema->n_features))
        return sg_fail(err, SG_ECORRUPT, "\"names\" must be empty or name each feature");
    schema->named = n_names;
    for (size_t i = 0; i < n_names; i++)
        schema->features[i].name = texts[i];

    if (!json_is_array(features))
        return sg_fail(err, SG_ECORRUPT, "\"features\" must be an array");
    json_int_t next = 0;
    for (size_t i = 0; i < json_array_size(features); i++)
        if (!read_feature(schema, json_array_get(features, i), &next))
            return sg_fail(err, SG_ECORRUPT, "entry %zu of \"features\" is malformed", i);
    return sg_schema_index(schema, err);
}

sg_status sg_schema_from_json(json_t *json, sg_schema **out, sg_error *err)
{
    const char *offset = NULL, *weight = NULL, *query = NULL, *absent;
    json_t *labels, *classes, *base, *names, *features;
    json_int_t n_features;
    json_error_t why;
    *out = NULL;
    if (json_unpack_ex(json, &why, 0, "{so s?s s?s s?s so ss so sI so so !}", "labels", &labels, "offset",
                       &offset, "weight", &weight, "query", &query, "classes", &classes, "absent", &absent,
                       "index_base", &base, "n_features", &n_features, "names", &names, "features",
                       &features))
        return sg_fail(err, SG_ECORRUPT, "schema: %s", SG_SHOW_NAME(why.text));
    if (n_features < 1 || n_features > SG_MAX_FEATURES)
        return sg_fail(err, SG_ECORRUPT, "schema: \"n_features\" must be from 1 to %d", SG_MAX_FEATURES);
    if (strcmp(absent, "zero") != 0 && strcmp(absent, "missing") != 0)
        return sg_fail(err, SG_ECORRUPT, "schema: \"absent\" must be zero or missing");
    if (!json_is_null(base) && (!json_is_integer(base) || (json_integer_value(base) & ~1)))
        return sg_fail(err, SG_ECORRUPT, "schema: \"index_base\" must be 0, 1 or null");
    sg_schema *schema;
    SG_TRY(sg_schema_new((size_t)n_features, &schema, err));
    schema->offset_column = copy_text(schema, offset);
    schema->weight = copy_text(schema, weight);
    schema->query = copy_text(schema, query);
    schema->absent_value = absent[0] == 'm' ? NAN : 0;
    schema->has_index_base = json_is_integer(base);
    schema->index_base = (unsigned)json_integer_value(base);
    sg_status rc = read_labels(schema, labels, classes, err);
    if (rc == SG_OK)
        rc = read_columns(schema, names, features, err);
    if (rc == SG_OK)
        *out = schema;
    else
        sg_schema_free(schema);
    return sg_error_wrap(err, rc, "schema");
}
