/* Creates and copies schemas, and converts them to and from JSON. */
#include "data/schema/schema.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/schema/category_codes.h"
#include "data/text/text.h"

static const char *const kind_names[] = {"number", "date", "category", "ordered"};
static const char *const sparse_names[] = {NULL, "yes", "with NaN"};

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
            sg_codes_release(schema->features[i].codes);
    if (schema->class_codes)
        sg_codes_release(schema->class_codes);
    sg_options_release(sg_data_options_group(&schema->reading));
    sg_pool_release(&schema->pool);
}

static sg_status index_texts(sg_schema *schema, const char **texts, size_t count, sg_codes **out,
                             sg_error *err)
{
    if (*out)
        sg_codes_release(*out);
    if (!SG_POOL_NEW(&schema->pool, *out, 1))
        return sg_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!sg_dictionary_add(&(*out)->spelled, sg_string_of(texts[i])))
            return sg_fail_memory(err);
        if ((*out)->spelled.count != i + 1)
            return sg_fail(err, SG_ECORRUPT, "'%s' is listed twice", SG_SHOW_NAME(texts[i]));
    }
    return SG_OK;
}

sg_status sg_schema_index(sg_schema *schema, sg_error *err)
{
    if (schema->pool.failed)
        return sg_fail_memory(err);
    for (sg_feature *feature = schema->features; feature < schema->features + schema->n_features; feature++)
        if (sg_feature_has_categories(feature))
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

static json_t *cuts_to_json(const sg_feature *feature)
{
    json_t *array = json_array();
    for (const sg_amount *cut = feature->cuts; cut < feature->cuts + feature->n_cuts; cut++)
        array = append(array, cut->low != 0 ? json_pack("[ff]", cut->high, cut->low) : json_real(cut->high));
    return array;
}

static json_t *feature_to_json(const sg_feature *feature, size_t index)
{
    json_t *json = json_pack("{sI ss}", "index", (json_int_t)index, "kind", kind_names[feature->kind]);
    int failed = 0;
    if (sg_feature_has_categories(feature))
        failed |= json_object_set_new(json, "categories",
                                      texts_to_json(feature->categories, feature->n_categories));
    if (feature->by_label)
        failed |= json_object_set_new(json, "by_label", json_true());
    if (feature->rare_share != 0)
        failed |= json_object_set_new(json, "rare", json_real(feature->rare_share));
    if (feature->offset != 0)
        failed |= json_object_set_new(json, "offset", json_real(feature->offset));
    if (feature->n_cuts)
        failed |= json_object_set_new(json, "cuts", cuts_to_json(feature));
    if (failed)
        json_decref(json);
    return failed ? NULL : json;
}

/* Plain numbers, which may be a million, are not listed under "features". */
json_t *sg_schema_to_json(const sg_schema *schema)
{
    json_t *names = json_array(), *features = json_array();
    for (size_t i = 0; i < schema->n_features; i++) {
        const sg_feature *feature = &schema->features[i];
        if (schema->named)
            names = append(names, json_string(feature->name));
        if (feature->kind != SG_FEATURE_NUMBER || sg_feature_is_recoded(feature))
            features = append(features, feature_to_json(feature, i));
    }
    json_t *reading = sg_schema_reading_to_json(schema);
    json_t *json = json_pack("{so ss* ss* ss* so ss* ss ss* so sO* sI so so}", "labels",
                             texts_to_json(schema->labels, schema->n_labels), "offset", schema->offset_column,
                             "weight", schema->weight, "query", schema->query, "classes",
                             texts_to_json(schema->classes, schema->n_classes), "class_type",
                             schema->class_type, "absent", isnan(schema->absent_value) ? "missing" : "zero",
                             "sparse", sparse_names[schema->sparse], "index_base",
                             schema->has_index_base ? json_integer(schema->index_base) : json_null(),
                             "reading", json_object_size(reading) ? reading : NULL, "n_features",
                             (json_int_t)schema->n_features, "names", names, "features", features);
    if (!reading)
        json_decref(json);
    json_decref(reading);
    return reading ? json : NULL;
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

static bool read_cuts(sg_schema *schema, size_t feature, json_t *array)
{
    size_t count = json_array_size(array);
    sg_amount *cuts = count ? calloc(count, sizeof *cuts) : NULL;
    bool valid = cuts;
    for (size_t i = 0; valid && i < count; i++) {
        json_t *cut = json_array_get(array, i);
        cuts[i].high = json_number_value(cut);
        valid = (json_is_number(cut) || json_unpack(cut, "[FF!]", &cuts[i].high, &cuts[i].low) == 0) &&
                fabs(cuts[i].low) <= SG_MAX_AMOUNT_LOW && (!i || sg_amount_below(cuts[i - 1], cuts[i]));
    }
    valid = valid && sg_schema_set_cuts(schema, feature, cuts, count, NULL) == SG_OK;
    free(cuts);
    return valid;
}

/* `next` is the least index that may follow. */
static bool read_feature(sg_schema *schema, json_t *json, json_int_t *next)
{
    json_int_t index;
    const char *kind;
    double offset = 0, rare_share = 0;
    json_t *categories = NULL, *cuts = NULL;
    int by_label = 0;
    if (json_unpack(json, "{sI ss s?F s?o s?o s?F s?b !}", "index", &index, "kind", &kind, "offset", &offset,
                    "cuts", &cuts, "categories", &categories, "rare", &rare_share, "by_label", &by_label) ||
        index < *next || (size_t)index >= schema->n_features || rare_share < 0 || rare_share > 1)
        return false;
    *next = index + 1;
    sg_feature *feature = &schema->features[index];
    feature->offset = offset;
    feature->rare_share = rare_share;
    while (strcmp(kind, kind_names[feature->kind]) != 0)
        if (++feature->kind == SG_N_FEATURE_KINDS)
            return false;
    feature->by_label = by_label;
    if (by_label && feature->kind != SG_FEATURE_CATEGORY)
        return false;
    if (!sg_feature_has_categories(feature))
        return !categories && (!cuts || (offset == 0 && read_cuts(schema, (size_t)index, cuts)));
    return offset == 0 && !cuts &&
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

static sg_status read_schema(json_t *json, sg_schema **out, sg_error *err)
{
    const char *offset = NULL, *weight = NULL, *query = NULL, *class_type = NULL, *sparse = NULL, *absent;
    json_t *labels, *classes, *base, *names, *features, *reading = NULL;
    json_int_t n_features;
    json_error_t why;
    *out = NULL;
    if (json_unpack_ex(json, &why, 0, "{so s?s s?s s?s so s?s ss s?s so s?o sI so so !}", "labels", &labels,
                       "offset", &offset, "weight", &weight, "query", &query, "classes", &classes,
                       "class_type", &class_type, "absent", &absent, "sparse", &sparse, "index_base", &base,
                       "reading", &reading, "n_features", &n_features, "names", &names, "features",
                       &features))
        return sg_fail(err, SG_ECORRUPT, "schema: %s", SG_SHOW_NAME(why.text));
    if (n_features < 1 || n_features > SG_MAX_FEATURES)
        return sg_fail(err, SG_ECORRUPT, "schema: \"n_features\" must be from 1 to %d", SG_MAX_FEATURES);
    if (strcmp(absent, "zero") != 0 && strcmp(absent, "missing") != 0)
        return sg_fail(err, SG_ECORRUPT, "schema: \"absent\" must be zero or missing");
    sg_sparseness sparseness = !sparse                                   ? SG_NOT_SPARSE
                               : strcmp(sparse, sparse_names[SG_SPARSE]) ? SG_SPARSE_WITH_NAN
                                                                         : SG_SPARSE;
    if (sparse && strcmp(sparse, sparse_names[sparseness]) != 0)
        return sg_fail(err, SG_ECORRUPT, "schema: \"sparse\" must be 'yes' or 'with NaN'");
    if (!json_is_null(base) && (!json_is_integer(base) || (json_integer_value(base) & ~1)))
        return sg_fail(err, SG_ECORRUPT, "schema: \"index_base\" must be 0, 1 or null");
    SG_TRY(sg_schema_new((size_t)n_features, out, err));
    sg_schema *schema = *out;
    schema->offset_column = copy_text(schema, offset);
    schema->weight = copy_text(schema, weight);
    schema->query = copy_text(schema, query);
    schema->class_type = copy_text(schema, class_type);
    schema->absent_value = absent[0] == 'm' ? NAN : 0;
    schema->sparse = sparseness;
    schema->has_index_base = json_is_integer(base);
    schema->index_base = (unsigned)json_integer_value(base);
    sg_status rc;
    SG_TRY_DONE(read_labels(schema, labels, classes, err));
    if (reading)
        SG_TRY_DONE(sg_options_from_json(sg_data_options_group(&schema->reading), reading, err));
    SG_TRY_DONE(sg_data_options_check(&schema->reading, err));
    rc = read_columns(schema, names, features, err);
done:
    sg_error_prefix(err, rc, "schema");
    return SG_KEEP_IF_OK(rc, out, sg_schema_free);
}

sg_status sg_schema_from_json(json_t *json, sg_schema **out, sg_error *err)
{
    errno = 0; /* To the checks above, what could not be allocated looks malformed. */
    sg_status rc = read_schema(json, out, err);
    return rc != SG_OK && errno == ENOMEM ? sg_fail_memory(err) : rc;
}

sg_status sg_schema_copy(const sg_schema *schema, sg_schema **out, sg_error *err)
{
    json_auto_t *json = sg_schema_to_json(schema);
    *out = NULL;
    return json ? sg_schema_from_json(json, out, err) : sg_fail_memory(err);
}

sg_status sg_schema_copy_features(sg_schema *to, const sg_schema *from, sg_error *err)
{
    for (size_t i = 0; i < to->n_features; i++) {
        sg_feature *feature = &to->features[i];
        const sg_feature *other = &from->features[i];
        if (feature->n_cuts != other->n_cuts)
            SG_TRY(sg_schema_set_cuts(to, i, other->cuts, other->n_cuts, err));
        feature->offset = other->offset;
        if (feature->n_categories == other->n_categories ||
            !SG_POOL_NEW(&to->pool, feature->categories, other->n_categories))
            continue;
        for (feature->n_categories = 0; feature->n_categories < other->n_categories; feature->n_categories++)
            feature->categories[feature->n_categories] =
                copy_text(to, other->categories[feature->n_categories]);
    }
    return sg_schema_index(to, err);
}
