/* The report of `inspect` on a whole model. */
#include <stdlib.h>

#include "model/explain/report.h"
#include "model/predict/predictor.h"

static json_t *feature_report(const sg_model *model, size_t index, const double *importances)
{
    const sg_feature *feature = &model->schema->features[index];
    json_t *report = json_pack("{sI ss ss}", "index", (json_int_t)index, "name", feature->name, "kind",
                               sg_feature_kind_name(feature->kind));
    if (sg_feature_has_categories(feature))
        sg_json_set(&report, "n_categories", json_integer((json_int_t)feature->n_categories));
    for (size_t i = 0; i < SG_N_IMPORTANCES; i++) {
        double value = importances[i * model->schema->n_features + index];
        json_t *number = sg_importances[i].is_count ? json_integer((json_int_t)value) : json_real(value);
        sg_json_set(&report, sg_importances[i].name, number);
    }
    return report;
}

/* Features without names may be a million, so of those it lists the used ones alone. */
static json_t *features_report(const sg_model *model)
{
    const sg_schema *schema = model->schema;
    double *importances = reallocarray(NULL, schema->n_features * SG_N_IMPORTANCES, sizeof *importances);
    json_t *list = json_array();
    bool failed = !importances;
    for (size_t i = 0; i < SG_N_IMPORTANCES && !failed; i++)
        failed = sg_model_importances(model, sg_importances[i].name, importances + i * schema->n_features,
                                      NULL) != SG_OK;
    for (size_t f = 0; f < schema->n_features && !failed; f++)
        if (schema->named || sg_predictor_uses(model->predictor, f))
            failed = json_array_append_new(list, feature_report(model, f, importances));
    free(importances);
    return sg_json_unless(failed, list);
}

json_t *sg_model_report(const sg_model *model)
{
    const sg_schema *schema = model->schema;
    size_t n_leaves = 0, depth = 0;
    for (size_t t = 0; t < model->forest.count; t++) {
        n_leaves += (model->forest.trees[t].n_nodes + 1) / 2;
        depth = SG_MAX(depth, model->predictor->trees[t].depth);
    }
    json_auto_t *stored = sg_schema_to_json(schema);
    return json_pack(
        "{ss sO sO so ss? ss? ss? sO sI sI sI sI sI so sO* so}", "head", model->objective.name, "labels",
        json_object_get(stored, "labels"), "classes", json_object_get(stored, "classes"), "outputs",
        sg_output_names(model, 0, model->objective.n_outputs), "weight", schema->weight, "query",
        schema->query, "offset", schema->offset_column, "absent", json_object_get(stored, "absent"),
        "n_trees", (json_int_t)model->forest.count, "n_leaves", (json_int_t)n_leaves, "depth",
        (json_int_t)depth, "n_features", (json_int_t)schema->n_features, "n_used_features",
        (json_int_t)model->predictor->n_columns, "settings", sg_model_settings(model), "validation",
        model->validation, "features", features_report(model));
}

enum { MOST_ITEMS = 20, MOST_FEATURE_LINES = 50 };

static void put_line(const char *indent, const char *title, json_t *value, sg_buf *out)
{
    if (json_is_null(value) || (json_is_array(value) && !json_array_size(value)))
        return;
    sg_buf_printf(out, "%s%-*s ", indent, 22 - (int)strlen(indent), title);
    sg_put_report_value(value, MOST_ITEMS, out);
    sg_buf_printf(out, "\n");
}

static double importance_of(json_t *feature, size_t i)
{
    return json_number_value(json_object_get(feature, sg_importances[i].name));
}

static int by_falling_importance(const void *a, const void *b)
{
    json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;
    int order = SG_COMPARE(importance_of(y, 0), importance_of(x, 0));
    return order ? order : SG_COMPARE(sg_json_int(x, "index"), sg_json_int(y, "index"));
}

/* The name comes last, so that no name's width upsets the columns. */
static void put_feature(json_t *feature, sg_buf *out)
{
    for (size_t i = 0; i < SG_N_IMPORTANCES; i++)
        sg_buf_printf(out, "%12.*g ", sg_importances[i].is_count ? 12 : 6, importance_of(feature, i));
    sg_buf_printf(out, " %-9s ", sg_json_text(feature, "kind"));
    sg_put_report_value(json_object_get(feature, "name"), 1, out);
    sg_buf_printf(out, "\n");
}

static void put_features(json_t *features, sg_buf *out)
{
    size_t count = json_array_size(features);
    json_t **ranked = calloc(count + 1, sizeof *ranked);
    if (!ranked) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++)
        ranked[i] = json_array_get(features, i);
    qsort(ranked, count, sizeof *ranked, by_falling_importance);
    for (size_t i = 0; i < SG_N_IMPORTANCES; i++)
        sg_buf_printf(out, "%12s ", sg_importances[i].name);
    sg_buf_printf(out, " %-9s feature\n", "kind");
    for (size_t i = 0; i < SG_MIN(count, MOST_FEATURE_LINES); i++)
        put_feature(ranked[i], out);
    if (count > MOST_FEATURE_LINES)
        sg_buf_printf(out, "and %zu more, which --json lists\n", count - MOST_FEATURE_LINES);
    free(ranked);
}

void sg_model_report_text(json_t *report, sg_buf *out)
{
    static const char *const lines[][2] = {
        {"head", "head"},
        {"labels", "labels"},
        {"classes", "classes"},
        {"weight", "weight column"},
        {"query", "query column"},
        {"offset", "offset column"},
        {"n_features", "features"},
        {"n_used_features", "features used"},
        {"absent", "absent entries"},
        {"n_trees", "trees"},
        {"n_leaves", "leaves"},
        {"depth", "greatest depth"},
    };
    for (size_t i = 0; i < SG_COUNT(lines); i++)
        put_line("", lines[i][1], json_object_get(report, lines[i][0]), out);
    sg_buf_printf(out, "\nsettings\n");
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(report, "settings"), name, value)
        put_line("  ", name, value, out);
    sg_buf_printf(out, "\n");
    if (json_object_get(report, "validation")) {
        sg_validation_text(json_object_get(report, "validation"), out);
        sg_buf_printf(out, "\n");
    }
    put_features(json_object_get(report, "features"), out);
}
