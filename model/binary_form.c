/* Writes and reads a model's binary form. */
#include "model/binary_form.h"

#include "common/base/json.h"
#include "common/base/json_reader.h"
#include "model/predict/predict.h"

void sg_write_json(json_t *json, sg_buf *out)
{
    sg_json_write_sized(json, out);
    json_decref(json);
}

sg_status sg_read_json(sg_cursor *in, json_t **out, sg_error *err)
{
    sg_status rc = sg_json_parse(sg_cursor_sized(in), out, err);
    return rc == SG_ECORRUPT ? sg_fail(err, rc, "malformed JSON in a training step") : rc;
}

sg_status sg_read_schema(sg_cursor *in, sg_schema **out, sg_error *err)
{
    json_t *json;
    SG_TRY(sg_read_json(in, &json, err));
    sg_status rc = sg_schema_from_json(json, out, err);
    json_decref(json);
    return rc;
}

void sg_model_write_definition(const sg_model *model, sg_buf *out)
{
    sg_write_json(sg_options_to_json(sg_params_group((sg_params *)&model->params)), out);
    sg_write_json(sg_schema_to_json(model->schema), out);
}

sg_status sg_model_read_definition(sg_bytes written, sg_model **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(written);
    json_t *settings;
    sg_schema *schema;
    SG_TRY(sg_read_json(&in, &settings, err));
    sg_status rc = sg_read_schema(&in, &schema, err);
    if (rc == SG_OK)
        rc = sg_model_new(schema, settings, out, err);
    json_decref(settings);
    return rc;
}

void sg_model_pack(const sg_model *model, sg_bytes definition, sg_buf *out)
{
    sg_buf_sized(out, definition);
    sg_buf_uint(out, (uint64_t)model->params.rounds);
    sg_write_json(model->validation ? json_incref(model->validation) : json_object(), out);
    sg_objective_write_bases(&model->objective, out);
    sg_objective_write_scales(&model->objective, out);
    for (size_t t = 0; t < model->forest.count; t++)
        sg_tree_write(&model->forest.trees[t], out);
}

sg_status sg_model_unpack(sg_bytes packed, sg_model **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(packed);
    sg_model *model = *out = NULL;
    SG_TRY(sg_model_read_definition(sg_cursor_sized(&in), &model, err));
    model->params.rounds = (int64_t)sg_cursor_below(&in, SG_MAX_ROUNDS + 1);
    json_auto_t *validation = NULL;
    sg_status rc = sg_read_json(&in, &validation, err);
    model->validation = json_object_size(validation) ? json_incref(validation) : NULL;
    sg_objective_read_bases(&model->objective, &in);
    sg_objective_read_scales(&model->objective, &in);
    while (rc == SG_OK && in.left) {
        sg_tree *tree = sg_forest_add(&model->forest);
        rc = tree ? sg_tree_read(tree, &in, model->schema, model->objective.n_outputs, err)
                  : sg_fail_memory(err);
    }
    if (rc == SG_OK)
        rc = sg_cursor_finish(&in, "model", err);
    if (rc == SG_OK)
        rc = sg_predictor_new(model, &model->predictor, err);
    if (rc == SG_OK)
        *out = model;
    else
        sg_model_free(model);
    return rc;
}
