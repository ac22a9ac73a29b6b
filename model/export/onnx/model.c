/* The graph around the trees: from each column to a matrix, and from the trees' sums to predictions. */
#include <stdlib.h>

#include "common/base/json.h"
#include "common/base/number.h"
#include "data/schema/category_codes.h"
#include "data/text/text.h"
#include "model/export/export.h"
#include "model/export/onnx/graph.h"
#include "model/predict/predictor.h"

/* For each head that has a `predict`. */
static const struct {
    const sg_head *head;
    const char *op;
} links[] = {
    {&sg_head_binary, "Sigmoid"}, {&sg_head_proportion, "Sigmoid"}, {&sg_head_multiclass, "Softmax"},
    {&sg_head_poisson, "Exp"},    {&sg_head_gamma, "Exp"},          {&sg_head_tweedie, "Exp"},
};

static const char *cast(sg_onnx_graph *graph, const char *value, sg_onnx_type type)
{
    return SG_ONNX_NODE(graph, "Cast", sg_onnx_int(&(sg_buf){0}, "to", type), value);
}

static const char *whole_number(sg_onnx_graph *graph, size_t value)
{
    return sg_onnx_constant(graph, SG_ONNX_INT64, &(int64_t){(int64_t)value}, 1);
}

static const char *side_by_side(sg_onnx_graph *graph, const char *const *values)
{
    return sg_onnx_node(graph, "Concat", values, sg_onnx_int(&(sg_buf){0}, "axis", 1));
}

enum { OTHER_SPELLING_SIZE = 32 };

static bool is_whole_number(const char *text)
{
    text += *text == '-';
    return *text && !text[strspn(text, "0123456789")];
}

/* How pandas may spell it instead: 3 as 3.0 in a column of floats, and true as True. Empty if in no other
 * way. */
static void spell_as_pandas(const char *text, char out[OTHER_SPELLING_SIZE])
{
    bool is_truth = strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
    *out = '\0';
    if (is_truth)
        snprintf(out, OTHER_SPELLING_SIZE, "%c%s", *text == 't' ? 'T' : 'F', text + 1);
    else if (is_whole_number(text) && strlen(text) + 2 < OTHER_SPELLING_SIZE)
        snprintf(out, OTHER_SPELLING_SIZE, "%s.0", text);
}

static const char *encode_categories(sg_onnx_graph *graph, const sg_feature *feature)
{
    sg_buf keys = {0}, values = {0}, attributes = {0};
    for (size_t code = 0; code < SG_MAX(feature->n_categories, 1); code++) {
        const char *text = feature->n_categories ? feature->categories[code] : "";
        float value = feature->n_categories ? sg_onnx_category_value(feature, code) : NAN;
        char other[OTHER_SPELLING_SIZE];
        sg_onnx_add_string(&keys, text);
        sg_buf_put(&values, &value, sizeof value);
        spell_as_pandas(text, other);
        if (*other && !sg_dictionary_find(&feature->codes->spelled, sg_string_of(other))) {
            sg_onnx_add_string(&keys, other);
            sg_buf_put(&values, &value, sizeof value);
        }
    }
    sg_onnx_strings(&attributes, "keys_strings", &keys);
    sg_onnx_floats(&attributes, "values_floats", &values);
    return SG_ONNX_NODE(graph, "LabelEncoder", sg_onnx_float(&attributes, "default_float", NAN),
                        feature->name);
}

static sg_onnx_type input_type(const sg_feature *feature)
{
    return sg_feature_has_categories(feature)                                   ? SG_ONNX_STRING
           : feature->kind == SG_FEATURE_DATE || sg_feature_is_recoded(feature) ? SG_ONNX_DOUBLE
                                                                                : SG_ONNX_FLOAT;
}

/* What the trees compare, as float64. */
static const char *read_feature(sg_onnx_graph *graph, const sg_feature *feature)
{
    if (sg_feature_has_categories(feature))
        return cast(graph, encode_categories(graph, feature), SG_ONNX_DOUBLE);
    bool is_rounded = feature->kind == SG_FEATURE_DATE && !sg_feature_is_recoded(feature);
    const char *value =
        cast(graph, is_rounded ? cast(graph, feature->name, SG_ONNX_FLOAT) : feature->name, SG_ONNX_DOUBLE);
    const sg_text_list *markers = &graph->schema->reading.na;
    for (size_t i = 0; feature->kind == SG_FEATURE_NUMBER && i < markers->count; i++) {
        double marker;
        if (!sg_parse_double(markers->items[i], markers->items[i] + strlen(markers->items[i]), &marker))
            continue;
        marker = input_type(feature) == SG_ONNX_FLOAT ? (float)marker : marker;
        const char *is_marker =
            SG_ONNX_NODE(graph, "Equal", NULL, value, sg_onnx_constant(graph, SG_ONNX_DOUBLE, &marker, 1));
        value = SG_ONNX_NODE(graph, "Where", NULL, is_marker,
                             sg_onnx_constant(graph, SG_ONNX_DOUBLE, &(double){NAN}, 1), value);
    }
    return value;
}

static sg_status sum_trees(sg_onnx_graph *graph, const sg_model *model, const char **out, sg_error *err)
{
    const sg_schema *schema = model->schema;
    uint32_t *places = sg_pool_alloc(&graph->pool, schema->n_features, sizeof *places), n_used = 0;
    const char **columns = sg_pool_alloc(&graph->pool, schema->n_features + 1, sizeof *columns);
    SG_TRY(sg_memory_status(places && columns, err));
    for (size_t f = 0; f < schema->n_features; f++) {
        const sg_feature *feature = &schema->features[f];
        if (!*feature->name)
            return sg_fail(err, SG_EINVAL, "feature %zu has no name, and each input needs one", f);
        sg_onnx_input(graph, feature->name, input_type(feature));
        /* Trees without a split still need the number of rows. */
        if (sg_predictor_uses(model->predictor, f) || (!n_used && f + 1 == schema->n_features))
            columns[places[f] = n_used++] = read_feature(graph, feature);
    }
    SG_TRY(sg_onnx_trees(graph, model, side_by_side(graph, columns), places, out, err));
    *out = cast(graph, *out, SG_ONNX_DOUBLE);
    return SG_OK;
}

static sg_status add_starts(sg_onnx_graph *graph, const sg_model *model, const char **sums, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    double *starts = sg_pool_alloc(&graph->pool, objective->n_outputs, sizeof *starts);
    SG_TRY(sg_memory_status(starts, err));
    for (size_t k = 0; k < objective->n_outputs; k++)
        starts[k] = objective->base_scores[k] + sg_part_of_output(objective, k)->label_offset;
    *sums = SG_ONNX_NODE(graph, "Add", NULL, *sums,
                         sg_onnx_constant(graph, SG_ONNX_DOUBLE, starts, objective->n_outputs));
    const char *offset = model->schema->offset_column;
    if (!offset)
        return SG_OK;
    offset = *offset ? offset : sg_onnx_free_name(graph, "offset");
    sg_onnx_input(graph, offset, SG_ONNX_DOUBLE);
    *sums = SG_ONNX_NODE(graph, "Add", NULL, *sums, offset);
    return SG_OK;
}

static sg_status predict_part(sg_onnx_graph *graph, const sg_part *part, const char *raw_scores,
                              const char **out, sg_error *err)
{
    *out = SG_ONNX_NODE(graph, "Slice", NULL, raw_scores, whole_number(graph, part->first_output),
                        whole_number(graph, part->first_output + part->n_outputs), whole_number(graph, 1));
    if (part->quantiles)
        *out = SG_ONNX_NODE(graph, "TopK", sg_onnx_int(&(sg_buf){0}, "largest", 0), *out,
                            whole_number(graph, part->n_outputs));
    for (size_t i = 0; i < SG_COUNT(links); i++) {
        if (links[i].head == part->head) {
            *out = SG_ONNX_NODE(graph, links[i].op, NULL, *out);
            return SG_OK;
        }
    }
    return part->head->predict ? sg_fail(err, SG_EINVAL, "ONNX has no link for the head %s", part->head->name)
                               : SG_OK;
}

/* A property is a text, so a list is written as JSON. */
static json_t *as_property(const char *const *texts, size_t count)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        sg_json_append(&list, json_string(texts[i]));
    SG_SCOPED(sg_buf) text = {0};
    if (list)
        sg_json_write(list, 0, &text);
    return list && !text.failed ? json_stringn((const char *)text.data, text.size) : NULL;
}

static sg_status write_onnx(const sg_model *model, sg_buf *out, sg_buf *notes, sg_error *err)
{
    (void)notes;
    const sg_objective *objective = &model->objective;
    const sg_schema *schema = model->schema;
    SG_SCOPED(sg_onnx_graph) graph = {schema};
    const char *raw_scores, **parts = sg_pool_alloc(&graph.pool, objective->n_parts + 1, sizeof *parts);
    SG_TRY(sg_memory_status((void *)parts, err));
    SG_TRY(sum_trees(&graph, model, &raw_scores, err));
    SG_TRY(add_starts(&graph, model, &raw_scores, err));
    for (size_t p = 0; p < objective->n_parts; p++)
        SG_TRY(predict_part(&graph, &objective->parts[p], raw_scores, &parts[p], err));
    sg_onnx_output(&graph, "prediction", side_by_side(&graph, parts), objective->n_outputs);
    sg_onnx_output(&graph, "raw_score", raw_scores, objective->n_outputs);
    json_auto_t *properties = json_pack("{ss so so}", "head", objective->name, "labels",
                                        as_property(schema->labels, schema->n_labels), "classes",
                                        as_property(schema->classes, schema->n_classes));
    SG_TRY(sg_memory_status(properties, err));
    return sg_onnx_write(&graph, properties, out, err);
}

const sg_export_format sg_export_onnx = {"onnx", "an input for each column", write_onnx, SG_CONTENT_ONNX};
