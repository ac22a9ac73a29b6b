/* The features' names and types, and the attribute "statgrove", which says how raw rows become XGBoost's. */
#include <stdlib.h>

#include "common/base/json.h"
#include "common/base/number.h"
#include "common/data/dictionary.h"
#include "common/data/text.h"
#include "common/export/xgboost/parts.h"
#include "common/model/predictor.h"

enum { ATTRIBUTE_VERSION = 1 };

/* A feature has an offset because float32 merges its raw values, and XGBoost rounds to float32 before it
 * compares. So no threshold can take the offset in, and it is dropped only where no tree uses the feature. */
static double carried_offset(const sg_model *model, size_t feature)
{
    return sg_predictor_uses(model->predictor, feature) ? model->schema->features[feature].offset : 0;
}

/* XGBoost forbids [, ] and <, and does not read back escaped control characters. An offset shows in the name,
 * so that XGBoost refuses a frame that was not converted. */
static const char *their_name(const sg_model *model, size_t feature, sg_buf *out)
{
    out->size = 0;
    for (const char *at = model->schema->features[feature].name; *at; at++) {
        const char *instead = *at == '[' ? "(" : *at == ']' ? ")" : *at == '<' ? "lt" : NULL;
        instead = (uint8_t)*at < ' ' ? " " : instead;
        sg_buf_put(out, instead ? instead : at, instead ? strlen(instead) : 1);
    }
    double offset = carried_offset(model, feature);
    char amount[SG_NUMBER_TEXT_SIZE] = "";
    if (offset != 0)
        sg_format_double(fabs(offset), amount);
    sg_buf_printf(out, "%s%s", offset > 0 ? " - " : offset < 0 ? " + " : "", amount);
    return out->failed ? "" : (const char *)out->data;
}

static json_t *categories_of(const sg_feature *feature, bool *failed)
{
    json_t *array = json_array();
    bool integers = sg_xgboost_has_integer_categories(feature);
    for (size_t i = 0; i < feature->n_categories; i++) {
        const char *text = feature->categories[i];
        *failed |= json_array_append_new(array, integers ? json_integer(strtoll(text, NULL, 10))
                                                         : json_string(text)) != 0;
    }
    return array;
}

typedef struct {
    json_t *names, *types, *conversions;
    sg_buf *notes;
    sg_dictionary taken;
    sg_buf name;
    size_t n_offsets;
    bool failed;
} column_list;

/* A category feature without categories is always missing, and XGBoost can take that only as a number. */
static sg_status add_column(const sg_model *model, size_t index, column_list *list, sg_error *err)
{
    const sg_feature *feature = &model->schema->features[index];
    const char *name = their_name(model, index, &list->name);
    double offset = carried_offset(model, index);
    if (model->schema->named) {
        if (list->name.failed || !sg_dictionary_add(&list->taken, sg_string_of(name)))
            return sg_fail_memory(err);
        if (list->taken.count != index + 1)
            return sg_fail(err, SG_EINVAL, "two features would both be called '%s' in XGBoost; rename one",
                           SG_SHOW_NAME(name));
        list->failed |= json_array_append_new(list->names, json_string(name)) != 0;
    }
    list->failed |=
        json_array_append_new(list->types, json_string(feature->n_categories ? "c" : "float")) != 0;
    if (offset != 0 && !list->n_offsets++)
        sg_buf_printf(
            list->notes,
            "give XGBoost '%s', not the raw column; the attribute 'statgrove' lists every such offset\n",
            SG_SHOW_NAME(name));
    if (feature->kind == SG_FEATURE_NUMBER && strcmp(name, feature->name) == 0)
        return SG_OK;
    bool is_category = feature->kind == SG_FEATURE_CATEGORY;
    json_t *conversion =
        json_pack("{sI ss ss so}", "index", (json_int_t)index, "column", feature->name, "kind",
                  sg_feature_kind_name(feature->kind), is_category ? "categories" : "offset",
                  is_category ? categories_of(feature, &list->failed) : json_real(offset));
    list->failed |= json_array_append_new(list->conversions, conversion) != 0;
    return SG_OK;
}

/* An attribute is a text, so this one holds JSON. */
static json_t *attribute_of(const sg_model *model, sg_xgboost_missing missing, json_t *conversions)
{
    json_t *schema = sg_schema_to_json(model->schema);
    json_t *attribute = json_pack(
        "{si ss sI sO sO sO? sO sb sO}", "version", ATTRIBUTE_VERSION, "head", model->objective.name,
        "n_outputs", (json_int_t)model->objective.n_outputs, "labels", json_object_get(schema, "labels"),
        "classes", json_object_get(schema, "classes"), "base_margin", json_object_get(schema, "offset"),
        "index_base", json_object_get(schema, "index_base"), "missing_is_zero",
        missing == SG_XGBOOST_MISSING_AS_ZERO, "features", conversions);
    sg_buf text = {0};
    sg_json_write(attribute, SG_JSON_ASCII, &text);
    json_t *string = text.failed ? NULL : json_string((const char *)text.data);
    sg_buf_release(&text);
    json_decref(attribute);
    json_decref(schema);
    return string;
}

sg_status sg_xgboost_put_columns(const sg_model *model, sg_xgboost_missing missing, sg_buf *out,
                                 sg_buf *notes, sg_error *err)
{
    column_list list = {json_array(), json_array(), json_array(), notes};
    sg_status rc = SG_OK;
    for (size_t f = 0; f < model->schema->n_features && rc == SG_OK; f++)
        rc = add_column(model, f, &list, err);
    if (!model->schema->named && !json_array_size(list.conversions))
        json_array_clear(list.types); /* They may be a million, all the default. */
    json_t *attribute = attribute_of(model, missing, list.conversions);
    sg_put_json_member(out, "attributes", json_pack("{so}", "statgrove", attribute));
    sg_put_json_member(out, "feature_names", list.names);
    sg_put_json_member(out, "feature_types", list.types);
    out->failed |= list.failed || list.name.failed;
    json_decref(list.conversions);
    sg_dictionary_release(&list.taken);
    sg_buf_release(&list.name);
    return rc;
}
