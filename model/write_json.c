/* Writes a model file. Trees are printed directly: their floats take half the digits of JSON's doubles. */
#include "common/base/json.h"
#include "common/base/number.h"
#include "model/model.h"

/* Room for `size` more bytes, or NULL. The caller adds what it uses to the buffer's size. */
static inline char *room_for(sg_buf *out, size_t size)
{
    if (out->capacity - out->size <= size) {
        if (!sg_buf_extend(out, size))
            return NULL;
        out->size -= size;
    }
    return (char *)out->data + out->size;
}

static inline void put_text(sg_buf *out, const char *text)
{
    size_t size = strlen(text);
    if (room_for(out, size))
        memcpy(out->data + out->size, text, size), out->size += size;
}

void sg_put_json_member(sg_buf *out, const char *name, json_t *value)
{
    sg_buf_printf(out, "\"%s\":", name);
    sg_json_write(value, 0, out);
    json_decref(value);
    put_text(out, ",\n");
}

static void put_uint(sg_buf *out, uint32_t value)
{
    char *text = room_for(out, SG_NUMBER_TEXT_SIZE);
    if (text)
        out->size += sg_format_integer(value, text);
}

static void put_float(sg_buf *out, float value)
{
    /* Readers go by way of a double, which rounds the short form of this one float to its neighbour. */
    static const float misread = 7.0385307e-26F;
    char *text = room_for(out, SG_NUMBER_TEXT_SIZE);
    if (!text)
        return;
    out->size +=
        fabsf(value) == misread ? sg_format_double(value, text) : sg_format_float(value + 0.0F, text);
    if (fabsf(value) > 1e15F && !strchr(text, 'e'))
        put_text(out, ".0"); /* An integer past 64 bits would be refused. */
}

static void put_floats(sg_buf *out, const float *values, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        put_text(out, i ? "," : "[");
        put_float(out, values[i]);
    }
    put_text(out, "]");
}

/* A leaf is [cover, [values]]; a split is [cover, left, feature, threshold or [codes], missing_left, gain].
 */
static void put_node(sg_buf *out, const sg_tree *tree, size_t index)
{
    const sg_tree_node *node = &tree->nodes[index];
    put_text(out, index ? ",[" : "[");
    put_float(out, node->cover);
    put_text(out, ",");
    if (!node->left) {
        put_floats(out, tree->values + index * tree->n_values, tree->n_values);
        put_text(out, "]");
        return;
    }
    put_uint(out, node->left);
    put_text(out, ",");
    put_uint(out, node->feature);
    put_text(out, node->by_category ? ",[" : ",");
    for (size_t i = 0; i < node->n_codes; i++) {
        put_text(out, i ? "," : "");
        put_uint(out, tree->codes[node->first_code + i]);
    }
    if (node->by_category)
        put_text(out, "]");
    else
        put_float(out, node->threshold);
    put_text(out, node->missing_left ? ",true," : ",false,");
    put_float(out, node->gain);
    put_text(out, "]");
}

/* The head is named in full, so that the file is the same whether it was given, abbreviated or inferred. A
 * setting after "metric" is left out unless it is set, so that adding one changes no model's bytes. */
json_t *sg_model_settings(const sg_model *model)
{
    sg_params params = model->params;
    params.head = (char *)model->objective.name;
    json_t *settings = sg_options_to_json(sg_params_group(&params));
    bool is_optional = false;
    for (const sg_option *row = sg_param_table; row->name; row++) {
        if (is_optional && !sg_option_is_set(sg_params_group(&params), row))
            json_object_del(settings, row->name);
        is_optional |= row->offset == offsetof(sg_params, metric);
    }
    return settings;
}

static void put_labels(sg_buf *out, const sg_objective *objective)
{
    json_t *offsets = json_array();
    json_auto_t *sums = json_array(), *deltas = json_array();
    bool has_own_delta = false;
    for (const sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        double delta = sg_part_params(objective, part)->huber_delta;
        has_own_delta |= delta != objective->params->huber_delta;
        out->failed |= json_array_append_new(offsets, json_real(part->label_offset)) != 0;
        out->failed |= json_array_append_new(sums, json_boolean(part->is_float64)) != 0;
        out->failed |= json_array_append_new(deltas, json_real(delta)) != 0;
    }
    sg_put_json_member(out, "label_offsets", offsets);
    if (sg_objective_has_float64(objective))
        sg_put_json_member(out, "float64_sums", json_incref(sums));
    if (has_own_delta)
        sg_put_json_member(out, "huber_deltas", json_incref(deltas));
}

sg_status sg_model_write(const sg_model *model, sg_buf *out, sg_error *err)
{
    const sg_objective *objective = &model->objective;
    size_t start = out->size;
    sg_buf_printf(out, "{\"format\":\"statgrove\",\"version\":%d,\n", SG_MODEL_FORMAT_VERSION);
    sg_put_json_member(out, "settings", sg_model_settings(model));
    if (model->validation)
        sg_put_json_member(out, "validation", json_incref(model->validation));
    sg_put_json_member(out, "schema", sg_schema_to_json(model->schema));
    put_labels(out, objective);
    put_text(out, "\"base_scores\":");
    put_floats(out, objective->base_scores, objective->n_outputs);
    put_text(out, ",\n\"trees\":[");
    for (size_t t = 0; t < model->forest.count; t++) {
        const sg_tree *tree = &model->forest.trees[t];
        sg_buf_printf(out, "%s\n{\"output\":%u,\"nodes\":[", t ? "," : "", tree->first_output);
        for (size_t i = 0; i < tree->n_nodes; i++)
            put_node(out, tree, i);
        put_text(out, "]}");
    }
    put_text(out, "\n],\n");
    SG_TRY(sg_buf_status(out, err));
    sg_buf_printf(out, "\"checksum\":\"%08x\"}\n",
                  sg_model_checksum((sg_bytes){out->data + start, out->size - start}));
    return sg_buf_status(out, err);
}
