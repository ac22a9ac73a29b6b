/* XGBoost itself refuses text, dates, unknown categories, and a frame whose names are not the model's. These
 * are the other ways in which it would misread rows that were not converted for it. */
#include <float.h>

#include "common/base/number.h"
#include "data/text/text.h"
#include "model/export/xgboost/parts.h"
#include "model/predict/predictor.h"

#define REMEDY "; to convert the rows yourself, use the format xgboost-converted"

static bool is_number(const char *text)
{
    double value;
    return sg_parse_double(text, text + strlen(text), &value) && !isnan(value);
}

/* Whether a frame may hold the categories as plain numbers or booleans. */
static bool look_like_codes(const sg_xgboost_categories *categories)
{
    for (size_t i = 0; i < categories->count; i++)
        if (!is_number(categories->texts[i]) &&
            !sg_text_among(sg_string_of(categories->texts[i]), "true|false"))
            return false;
    return categories->count;
}

static const char *numeric_marker(const sg_text_list *markers)
{
    for (size_t i = 0; i < markers->count; i++)
        if (is_number(markers->items[i]))
            return markers->items[i];
    return NULL;
}

static sg_status check_feature(const sg_xgboost_export *export, size_t index, sg_error *err)
{
    const sg_schema *schema = export->model->schema;
    const sg_feature *feature = &schema->features[index];
    const sg_xgboost_categories *categories = &export->categories[index];
    const char *marker = numeric_marker(&schema->reading.na);
    if (feature->kind == SG_FEATURE_NUMBER && marker)
        return sg_fail(err, SG_EINVAL, "the model takes %s as missing, and XGBoost's cannot say so" REMEDY,
                       SG_SHOW_NAME(marker));
    if (!categories->values && look_like_codes(categories))
        return sg_fail(err, SG_EINVAL, "XGBoost would take the categories of '%s' for its own codes" REMEDY,
                       SG_SHOW_NAME(feature->name));
    if (!schema->named && export->recoded[index])
        return sg_fail(err, SG_EINVAL, "XGBoost's float32 cannot tell the values of '%s' apart" REMEDY,
                       SG_SHOW_NAME(feature->name));
    return SG_OK;
}

/* The most that the trees can move the output's margin. */
static double reach_of(const sg_forest *forest, size_t output)
{
    double reach = 0;
    for (const sg_tree *tree = forest->trees; tree < forest->trees + forest->count; tree++) {
        size_t k = output - tree->first_output;
        double most = 0;
        for (size_t i = 0; k < tree->n_values && i < tree->n_nodes; i++)
            most = tree->nodes[i].left ? most : fmax(most, fabsf(tree->values[i * tree->n_values + k]));
        reach += most;
    }
    return reach;
}

/* XGBoost adds each leaf to a float32 that starts at the label's offset. */
static bool is_blurred(const sg_model *model, const sg_part *part)
{
    enum { LEAST_STEPS = 1000 };
    double reach = reach_of(&model->forest, part->first_output),
           step = fabs(part->label_offset) * FLT_EPSILON;
    return part->is_float64 || (reach > 0 && reach < LEAST_STEPS * step);
}

sg_status sg_xgboost_check_raw_rows(const sg_xgboost_export *export, sg_error *err)
{
    const sg_model *model = export->model;
    if (model->schema->offset_column)
        return sg_fail(
            err, SG_EINVAL,
            "the model needs an offset for each row, and XGBoost would take 0 unless it is given a "
            "base_margin" REMEDY);
    for (size_t p = 0; p < model->objective.n_parts; p++)
        if (is_blurred(model, &model->objective.parts[p]))
            return sg_fail(
                err, SG_EINVAL,
                "XGBoost's float32 would blur the predictions of '%s'; to accept that, use the format "
                "xgboost-converted",
                SG_SHOW_NAME(model->objective.parts[p].label));
    for (size_t f = 0; f < model->schema->n_features; f++)
        if (sg_predictor_uses(model->predictor, f))
            SG_TRY(check_feature(export, f, err));
    return SG_OK;
}
