/* The top level of XGBoost's model, its objective and its base score. */
#include <float.h>

#include "common/base/number.h"
#include "data/text/text.h"
#include "model/export/export.h"
#include "model/export/xgboost/parts.h"

typedef struct {
    const sg_head *head;
    const char *name;
    float neutral;            /* The base score that stands for a margin of 0. */
    const char *group, *key;  /* Its one parameter, if any. */
    const char *setting;      /* Ours that gives the parameter's value; else that is 1. */
    bool has_one_output_only; /* With more, squared error predicts the same. */
} objective_row;

#define UNWEIGHTED "reg_loss_param", "scale_pos_weight"

static const objective_row objectives[] = {
    {&sg_head_regression, "reg:squarederror", 0, UNWEIGHTED},
    {&sg_head_custom, "reg:squarederror", 0, UNWEIGHTED},
    {&sg_head_absolute, "reg:absoluteerror"},
    {&sg_head_quantile, "reg:quantileerror", 0, "quantile_loss_param", "quantile_alpha", "quantile", true},
    {&sg_head_huber, "reg:pseudohubererror", 0, "pseudo_huber_param", "huber_slope", "huber-delta"},
    {&sg_head_pseudo_huber, "reg:pseudohubererror", 0, "pseudo_huber_param", "huber_slope", "huber-delta"},
    {&sg_head_binary, "binary:logistic", 0.5F, UNWEIGHTED},
    {&sg_head_proportion, "reg:logistic", 0.5F, UNWEIGHTED},
    {&sg_head_svm, "binary:hinge"},
    {&sg_head_multiclass, "multi:softprob", 0, "softmax_multiclass_param", "num_class"},
    {&sg_head_poisson, "count:poisson", 1, "poisson_regression_param", "max_delta_step", "max-step"},
    {&sg_head_gamma, "reg:gamma", 1, UNWEIGHTED},
    {&sg_head_tweedie, "reg:tweedie", 1, "tweedie_regression_param", "tweedie_variance_power",
     "tweedie-power"},
    {&sg_head_ranking, "rank:ndcg", 0, "lambdarank_param", "ndcg_exp_gain", .has_one_output_only = true},
};

void sg_xgboost_put_float(sg_buf *out, float value)
{
    char text[SG_NUMBER_TEXT_SIZE];
    sg_buf_put(out, text, sg_format_float(value, text));
    if (!strpbrk(text, ".e"))
        sg_buf_put(out, ".0", 2);
}

static sg_status choose_objective(const sg_objective *ours, const objective_row **out, sg_error *err)
{
    const sg_head *head = ours->parts->head;
    if (!sg_objective_is_uniform(ours))
        return sg_fail(
            err, SG_EINVAL,
            "the labels have different heads (%s), and an XGBoost model has one objective; train a "
            "model for each head",
            SG_SHOW_NAME(ours->name));
    if (head == &sg_head_multiclass && ours->n_parts > 1)
        return sg_fail(err, SG_EINVAL,
                       "%zu labels have the head multiclass, and an XGBoost model has one softmax; train a "
                       "model for each label",
                       ours->n_parts);
    for (const objective_row *row = objectives; row < objectives + SG_COUNT(objectives); row++) {
        *out = row->has_one_output_only && ours->n_outputs > 1 ? objectives : row;
        if (row->head == head)
            return SG_OK;
    }
    return sg_fail(err, SG_EINVAL, "XGBoost has no objective for the head %s", head->name);
}

static double parameter_of(const sg_model *model, const objective_row *row)
{
    const sg_params *params =
        model->objective.parts->params ? model->objective.parts->params : &model->params;
    for (const sg_option *option = sg_param_table; row->setting && option->name; option++)
        if (strcmp(option->name, row->setting) == 0)
            return *(const double *)((const char *)params + option->offset);
    return row->head == &sg_head_multiclass ? (double)model->objective.n_outputs : 1;
}

static void put_objective(const sg_model *model, const objective_row *row, sg_buf *out)
{
    char value[SG_NUMBER_TEXT_SIZE];
    sg_format_float((float)parameter_of(model, row), value);
    sg_buf_printf(out, "\"objective\":{\"name\":\"%s\"", row->name);
    if (row->group)
        sg_buf_printf(out, ",\"%s\":{\"%s\":\"%s\"}", row->group, row->key, value);
    sg_buf_printf(out, "}");
}

/* XGBoost keeps its base score after the link, in a float, which blurs a margin; and it drops the score when
 * rows bring offsets. So base scores go into the first trees. A label's offset may dwarf the leaves, so it
 * stays out of them if it can. */
static bool label_offsets_are_base_scores(const sg_model *model)
{
    return !model->objective.parts->head->link && !model->schema->offset_column;
}

static void put_shape(const sg_model *model, const objective_row *row, sg_buf *out)
{
    const sg_objective *ours = &model->objective;
    bool has_offsets = label_offsets_are_base_scores(model), has_classes = row->head == &sg_head_multiclass;
    bool is_list = has_offsets && ours->n_parts > 1;
    sg_buf_printf(out, "\"learner_model_param\":{\"base_score\":\"%s", is_list ? "[" : "");
    for (size_t k = 0; k < (is_list ? ours->n_outputs : 1); k++) {
        sg_buf_put(out, ",", k > 0);
        sg_xgboost_put_float(out,
                             has_offsets ? (float)sg_part_of_output(ours, k)->label_offset : row->neutral);
    }
    sg_buf_printf(out,
                  "%s\",\"boost_from_average\":\"0\",\"num_class\":\"%zu\",\"num_feature\":\"%zu\","
                  "\"num_target\":\"%zu\"},",
                  is_list ? "]" : "", has_classes ? ours->n_outputs : 0, model->schema->n_features,
                  has_classes ? 1 : ours->n_outputs);
}

static sg_status find_shifts(const sg_model *model, double *shifts, sg_error *err)
{
    const sg_objective *ours = &model->objective;
    for (const sg_part *part = ours->parts; part < ours->parts + ours->n_parts; part++) {
        if (fabs(part->label_offset) > FLT_MAX)
            return sg_fail(err, SG_EINVAL, "the offset of the label '%s' does not fit XGBoost's floats",
                           SG_SHOW_NAME(part->label));
        for (size_t k = part->first_output; k < part->first_output + part->n_outputs; k++)
            shifts[k] =
                ours->base_scores[k] + (label_offsets_are_base_scores(model) ? 0 : part->label_offset);
    }
    return SG_OK;
}

static sg_status put_booster(const sg_xgboost_export *export, sg_buf *out, sg_error *err)
{
    const sg_model *model = export->model;
    SG_SCOPED(sg_pool) pool = {0};
    double *shifts = sg_pool_alloc(&pool, model->objective.n_outputs, sizeof *shifts);
    SG_TRY(shifts ? find_shifts(model, shifts, err) : sg_fail_memory(err));
    sg_buf_printf(out, "\"gradient_booster\":{\"name\":\"gbtree\",\"model\":{");
    sg_xgboost_put_categories(export, out);
    SG_TRY(sg_xgboost_put_forest(export, shifts, out, err));
    sg_buf_printf(out, "}},\n");
    return SG_OK;
}

typedef enum { RAW_ROWS, CONVERTED_ROWS } row_form;

static sg_status write_model(const sg_model *model, bool sparse, row_form form, sg_buf *out, sg_buf *notes,
                             sg_error *err)
{
    const objective_row *row;
    SG_TRY(choose_objective(&model->objective, &row, err));
    if (model->objective.parts->quantiles)
        sg_buf_printf(notes,
                      "XGBoost lets quantiles cross; sort each row's to get this model's predictions\n");
    bool missing_as_zero = sparse && !isnan(model->schema->absent_value);
    sg_xgboost_export export = {model,
                                missing_as_zero ? SG_XGBOOST_MISSING_AS_ZERO : SG_XGBOOST_MISSING_AS_MISSING};
    sg_status rc;
    SG_TRY_DONE(sg_xgboost_find_categories(&export, err));
    SG_TRY_DONE(sg_xgboost_find_recoded(&export, err));
    if (form == RAW_ROWS)
        SG_TRY_DONE(sg_xgboost_check_raw_rows(&export, err));
    sg_buf_printf(out, "{\"version\":[3,1,0],\"learner\":{\n");
    SG_TRY_DONE(sg_xgboost_put_columns(&export, out, notes, err));
    SG_TRY_DONE(put_booster(&export, out, err));
    put_shape(model, row, out);
    put_objective(model, row, out);
    sg_buf_printf(out, "}}\n");
    rc = sg_buf_status(out, err);
done:
    sg_pool_release(&export.pool);
    return rc;
}

static sg_status write_dense(const sg_model *model, sg_buf *out, sg_buf *notes, sg_error *err)
{
    return write_model(model, false, RAW_ROWS, out, notes, err);
}

static sg_status write_sparse(const sg_model *model, sg_buf *out, sg_buf *notes, sg_error *err)
{
    return write_model(model, true, RAW_ROWS, out, notes, err);
}

/* Format 1 records only LibSVM. */
static bool was_sparse(const sg_schema *schema)
{
    return schema->sparse || schema->has_index_base;
}

static sg_status write_as_trained(const sg_model *model, sg_buf *out, sg_buf *notes, sg_error *err)
{
    const sg_schema *schema = model->schema;
    if (schema->sparse == SG_SPARSE_WITH_NAN)
        return sg_fail(
            err, SG_EINVAL,
            "the training rows left out zeros and also held NaN, which XGBoost takes for the same; give it "
            "dense rows, with the format xgboost-dense");
    if (!was_sparse(schema) && !isnan(schema->absent_value) && !schema->named)
        sg_buf_printf(notes,
                      "this export is for dense rows; for a sparse matrix use the format xgboost-sparse\n");
    if (was_sparse(schema) && !isnan(schema->absent_value))
        sg_buf_printf(notes,
                      "the model was trained on sparse rows, so this export takes missing values as 0; for "
                      "rows with NaN use the format xgboost-dense\n");
    return write_model(model, was_sparse(schema), RAW_ROWS, out, notes, err);
}

static sg_status write_converted(const sg_model *model, sg_buf *out, sg_buf *notes, sg_error *err)
{
    return write_model(model, was_sparse(model->schema), CONVERTED_ROWS, out, notes, err);
}

const sg_export_format sg_export_xgboost = {"xgboost", "XGBoost's JSON, for rows like the training data",
                                            write_as_trained, SG_CONTENT_JSON};
const sg_export_format sg_export_xgboost_dense = {"xgboost-dense", "for rows that may have NaN", write_dense,
                                                  SG_CONTENT_JSON};
const sg_export_format sg_export_xgboost_sparse = {"xgboost-sparse", "for rows that leave out zeros",
                                                   write_sparse, SG_CONTENT_JSON};
const sg_export_format sg_export_xgboost_converted = {
    "xgboost-converted", "for rows that you convert as its attribute says", write_converted, SG_CONTENT_JSON};
