#include "boost/steps/steps.h"

#include "common/base/json.h"
#include "model/predict/predict.h"

void sg_write_json(json_t *json, sg_buf *out)
{
    sg_json_write_sized(json, out);
    json_decref(json);
}

sg_status sg_read_json(sg_cursor *in, json_t **out, sg_error *err)
{
    sg_bytes text = sg_cursor_sized(in);
    *out = json_loadb((const char *)text.data, text.size, 0, NULL);
    return *out ? SG_OK : sg_fail(err, SG_ECORRUPT, "malformed JSON in a training step");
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
    sg_objective_write_start(&model->objective, out);
    for (size_t t = 0; t < model->forest.count; t++)
        sg_tree_write(&model->forest.trees[t], out);
}

static sg_status unpack_rest(sg_model *model, sg_cursor *in, sg_error *err)
{
    model->params.rounds = (int64_t)sg_cursor_below(in, SG_MAX_ROUNDS + 1);
    sg_objective_read_start(&model->objective, in);
    while (in->left) {
        sg_tree *tree = sg_forest_add(&model->forest);
        SG_TRY(tree ? sg_tree_read(tree, in, model->schema, model->objective.n_outputs, err)
                    : sg_fail_memory(err));
    }
    SG_TRY(sg_cursor_finish(in, "model", err));
    return sg_predictor_new(model, &model->predictor, err);
}

sg_status sg_model_unpack(sg_bytes packed, sg_model **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(packed);
    *out = NULL;
    sg_status rc = sg_model_read_definition(sg_cursor_sized(&in), out, err);
    if (rc == SG_OK)
        rc = unpack_rest(*out, &in, err);
    if (rc != SG_OK) {
        sg_model_free(*out);
        *out = NULL;
    }
    return rc;
}

void sg_batch_write(const sg_batch *batch, const sg_tree *tree, sg_buf *out)
{
    sg_buf_uint(out, batch->oldest_open);
    sg_buf_uint(out, batch->n_expansions);
    for (const sg_expansion *at = batch->expansions; at < batch->expansions + batch->n_expansions; at++) {
        sg_buf_uint(out, at->parent);
        sg_buf_uint(out, at->searched[0] | at->searched[1] << 1 | at->last << 2);
        if (at->parent != SG_NO_PARENT)
            sg_tree_write_split(tree, at->parent, out);
    }
}

sg_status sg_batch_read(sg_batch *batch, sg_tree *tree, const sg_setup *setup, sg_cursor *in, sg_error *err)
{
    batch->oldest_open = sg_cursor_below(in, SG_MAX_NODES);
    batch->n_expansions = sg_cursor_below(in, setup->max_batch_nodes + 1);
    batch->n_nodes = 0;
    bool valid = batch->n_expansions > 0;
    for (sg_expansion *at = batch->expansions; valid && at < batch->expansions + batch->n_expansions; at++) {
        uint32_t parent = sg_cursor_below(in, SG_NO_PARENT + 1), flags = sg_cursor_below(in, 8);
        *at = (sg_expansion){parent, {flags & 1, flags & 2}, flags & 4};
        batch->n_nodes += at->searched[0] + at->searched[1];
        if (parent == SG_NO_PARENT) {
            valid = batch->n_expansions == 1 && flags % 4 == 1;
            continue;
        }
        valid = flags % 4 && parent < tree->n_nodes && !tree->nodes[parent].left;
        if (valid)
            SG_TRY(sg_tree_read_split(tree, parent, in, setup->model->schema, err));
        valid = valid && tree->nodes[parent].left;
    }
    if (!valid || batch->n_nodes > setup->max_batch_nodes)
        sg_cursor_fail(in);
    return in->failed ? sg_fail(err, SG_ECORRUPT, "malformed batch of nodes") : SG_OK;
}
