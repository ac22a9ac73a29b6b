/* The features' names and types, and the attribute "statgrove", which says how raw rows become XGBoost's. */
#include <stdlib.h>

#include "common/base/json.h"
#include "common/base/number.h"
#include "data/text/dictionary.h"
#include "data/text/text.h"
#include "model/export/xgboost/parts.h"

enum { ATTRIBUTE_VERSION = 2 };

/* XGBoost forbids [, ] and <, and does not read back escaped control characters. Recoding shows in the name,
 * so that XGBoost refuses a frame that was not converted. */
static const char *their_name(const sg_xgboost_export *export, size_t feature, sg_buf *out)
{
    const sg_model *model = export->model;
    out->size = 0;
    for (const char *at = model->schema->features[feature].name; *at; at++) {
        const char *instead = *at == '[' ? "(" : *at == ']' ? ")" : *at == '<' ? "lt" : NULL;
        instead = (uint8_t)*at < ' ' ? " " : instead;
        sg_buf_put(out, instead ? instead : at, instead ? strlen(instead) : 1);
    }
    double offset = model->schema->features[feature].offset;
    char amount[SG_NUMBER_TEXT_SIZE];
    sg_format_double(fabs(offset), amount);
    if (export->recoded[feature] && offset != 0)
        sg_buf_printf(out, " %c %s", offset > 0 ? '-' : '+', amount);
    else
        sg_buf_printf(out, "%s", export->recoded[feature] ? " (rank)" : "");
    return out->failed ? "" : (const char *)out->data;
}

static json_t *categories_of(const sg_xgboost_categories *categories)
{
    json_t *array = json_array();
    for (const char *const *text = categories->texts; text != categories->texts + categories->count; text++)
        sg_json_append(&array,
                       categories->integers ? json_integer(strtoll(*text, NULL, 10)) : json_string(*text));
    return array;
}

/* A cut may lie between two microseconds, where no date does. */
static sg_amount first_date_from(sg_amount cut)
{
    double whole = floor(cut.high);
    int64_t nanoseconds = llround((cut.high - whole) * 1e6) * 1000;
    return sg_amount_of_time(whole, nanoseconds).high < cut.high
               ? sg_amount_of_time(whole, nanoseconds + 1000)
               : cut;
}

/* As texts, since JSON's readers round long integers. */
static json_t *cuts_of(const sg_feature *feature, bool *failed)
{
    json_t *array = json_array();
    for (const sg_amount *cut = feature->cuts; cut < feature->cuts + feature->n_cuts; cut++) {
        char buffer[SG_NUMBER_TEXT_SIZE];
        sg_string text = feature->kind == SG_FEATURE_DATE
                             ? sg_amount_format_date(first_date_from(*cut), buffer)
                             : sg_amount_format(*cut, buffer);
        *failed |= json_array_append_new(array, json_stringn(text.data, text.size)) != 0;
    }
    return array;
}

static json_t *conversion_of(const sg_xgboost_export *export, size_t index, bool *failed)
{
    const sg_feature *feature = &export->model->schema->features[index];
    if (sg_feature_has_categories(feature))
        return json_pack("{sI ss ss so}", "index", (json_int_t)index, "column", feature->name, "kind",
                         "category", "categories", categories_of(&export->categories[index]));
    bool recoded = export->recoded[index];
    return json_pack("{sI ss ss so* sf}", "index", (json_int_t)index, "column", feature->name, "kind",
                     sg_feature_kind_name(feature->kind), "cuts",
                     recoded && feature->n_cuts ? cuts_of(feature, failed) : NULL, "offset",
                     recoded ? feature->offset + feature->zero_rank : 0.0);
}

typedef struct {
    json_t *names, *types, *conversions;
    sg_buf *notes;
    sg_dictionary taken;
    sg_buf name;
    size_t n_recoded;
    bool failed;
} column_list;

/* A category feature without categories is always missing, and XGBoost can take that only as a number. */
static sg_status add_column(const sg_xgboost_export *export, size_t index, column_list *list, sg_error *err)
{
    const sg_model *model = export->model;
    const sg_feature *feature = &model->schema->features[index];
    const char *name = their_name(export, index, &list->name);
    if (model->schema->named) {
        if (list->name.failed || !sg_dictionary_add(&list->taken, sg_string_of(name)))
            return sg_fail_memory(err);
        if (list->taken.count != index + 1)
            return sg_fail(err, SG_EINVAL, "two features would both be called '%s' in XGBoost; rename one",
                           SG_SHOW_NAME(name));
        sg_json_append(&list->names, json_string(name));
    }
    sg_json_append(&list->types, json_string(feature->n_categories ? "c" : "float"));
    if (export->recoded[index] && !list->n_recoded++)
        sg_buf_printf(
            list->notes,
            "give XGBoost '%s', not the raw column; the attribute 'statgrove' lists every such conversion\n",
            SG_SHOW_NAME(name));
    if (feature->kind != SG_FEATURE_NUMBER || strcmp(name, feature->name) != 0)
        sg_json_append(&list->conversions, conversion_of(export, index, &list->failed));
    return SG_OK;
}

/* An attribute is a text, so this one holds JSON. */
static json_t *attribute_of(const sg_xgboost_export *export, json_t *conversions)
{
    const sg_model *model = export->model;
    json_auto_t *schema = sg_schema_to_json(model->schema);
    json_auto_t *attribute = json_pack(
        "{si ss sI sO sO sO? sO sb so sO}", "version", ATTRIBUTE_VERSION, "head", model->objective.name,
        "n_outputs", (json_int_t)model->objective.n_outputs, "labels", json_object_get(schema, "labels"),
        "classes", json_object_get(schema, "classes"), "base_margin", json_object_get(schema, "offset"),
        "index_base", json_object_get(schema, "index_base"), "missing_is_zero",
        export->missing == SG_XGBOOST_MISSING_AS_ZERO, "reading", sg_schema_reading_to_json(model->schema),
        "features", conversions);
    SG_SCOPED(sg_buf) text = {0};
    sg_json_write(attribute, SG_JSON_ASCII, &text);
    return text.failed ? NULL : json_string((const char *)text.data);
}

sg_status sg_xgboost_put_columns(const sg_xgboost_export *export, sg_buf *out, sg_buf *notes, sg_error *err)
{
    const sg_model *model = export->model;
    column_list list = {json_array(), json_array(), json_array(), notes};
    sg_status rc = SG_OK;
    for (size_t f = 0; f < model->schema->n_features && rc == SG_OK; f++)
        rc = add_column(export, f, &list, err);
    if (!model->schema->named && !json_array_size(list.conversions))
        json_array_clear(list.types); /* They may be a million, all the default. */
    json_t *attribute = attribute_of(export, list.conversions);
    sg_put_json_member(out, "attributes", json_pack("{so}", "statgrove", attribute));
    sg_put_json_member(out, "feature_names", list.names);
    sg_put_json_member(out, "feature_types", list.types);
    out->failed |= list.failed || list.name.failed;
    json_decref(list.conversions);
    sg_dictionary_release(&list.taken);
    sg_buf_release(&list.name);
    return rc;
}
