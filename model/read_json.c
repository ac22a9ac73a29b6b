/* Reads a model file, and checks it. */
#include <errno.h>
#include <stdlib.h>

#include "model/model.h"
#include "model/predict/predict.h"

static bool read_index(json_t *json, size_t limit, uint32_t *out)
{
    json_int_t value = json_integer_value(json);
    *out = (uint32_t)value;
    return json_is_integer(json) && value >= 0 && (size_t)value < limit;
}

static bool read_float(json_t *json, float *out)
{
    *out = (float)json_number_value(json);
    return json_is_number(json) && isfinite(*out);
}

static bool read_floats(json_t *array, float *out, size_t n)
{
    bool valid = json_array_size(array) == n;
    for (size_t i = 0; valid && i < n; i++)
        valid = read_float(json_array_get(array, i), &out[i]);
    return valid;
}

static sg_status read_codes(json_t *array, sg_tree *tree, size_t index, sg_error *err)
{
    size_t n = json_array_size(array);
    uint16_t *codes = malloc((n + 1) * sizeof *codes);
    sg_status rc = codes ? SG_OK : sg_fail_memory(err);
    for (size_t i = 0; rc == SG_OK && i < n; i++) {
        uint32_t code;
        if (!read_index(json_array_get(array, i), SG_MAX_CATEGORIES, &code))
            rc = sg_fail(err, SG_ECORRUPT, "node %zu: a category is not a valid code", index);
        codes[i] = (uint16_t)code;
    }
    if (rc == SG_OK)
        rc = sg_tree_set_codes(tree, index, codes, n, err);
    free(codes);
    return rc;
}

static sg_status read_node(json_t *json, sg_tree *tree, size_t index, sg_error *err)
{
    sg_tree_node *node = &tree->nodes[index];
    json_t *test = json_array_get(json, 3), *missing_left = json_array_get(json, 4);
    bool valid = read_float(json_array_get(json, 0), &node->cover);
    if (json_array_size(json) == 2) {
        valid = valid &&
                read_floats(json_array_get(json, 1), tree->values + index * tree->n_values, tree->n_values);
    } else {
        valid = valid && json_array_size(json) == 6 &&
                read_index(json_array_get(json, 1), SG_MAX_NODES, &node->left) && node->left &&
                read_index(json_array_get(json, 2), SG_MAX_FEATURES, &node->feature) &&
                (json_is_array(test) || read_float(test, &node->threshold)) &&
                json_is_boolean(missing_left) && read_float(json_array_get(json, 5), &node->gain);
        node->missing_left = json_is_true(missing_left);
    }
    if (!valid)
        return sg_fail(err, SG_ECORRUPT, "node %zu is neither a leaf nor a split", index);
    return json_is_array(test) ? read_codes(test, tree, index, err) : SG_OK;
}

static sg_status read_tree(json_t *json, const sg_model *model, sg_tree *tree, sg_error *err)
{
    size_t n_outputs = model->objective.n_outputs;
    json_t *nodes = json_object_get(json, "nodes");
    /* Children follow their parent, so the last node is a leaf. */
    size_t n_nodes = json_array_size(nodes),
           n_values = json_array_size(json_array_get(json_array_get(nodes, n_nodes - 1), 1));
    uint32_t output;
    if (!read_index(json_object_get(json, "output"), n_outputs, &output) || !n_values || n_values > n_outputs)
        return sg_fail(err, SG_ECORRUPT, "it needs an \"output\" and \"nodes\" that end with a leaf");
    SG_TRY(sg_tree_start(tree, output, (uint32_t)n_values, err));
    for (size_t i = 0; i < n_nodes; i++) {
        SG_TRY(sg_tree_extend(tree, i + 1, err));
        SG_TRY(read_node(json_array_get(nodes, i), tree, i, err));
    }
    return sg_tree_check(tree, model->schema, n_outputs, NULL, err);
}

/* The members that only some models have. */
static sg_status read_scales(json_t *root, sg_objective *objective, sg_error *err)
{
    json_t *sums = json_object_get(root, "float64_sums"), *deltas = json_object_get(root, "huber_deltas");
    bool valid = (!sums || json_array_size(sums) == objective->n_parts) &&
                 (!deltas || json_array_size(deltas) == objective->n_parts);
    for (size_t p = 0; valid && p < objective->n_parts; p++) {
        sg_part *part = &objective->parts[p];
        part->is_float64 = json_is_true(json_array_get(sums, p));
        if (deltas && part->head->has_delta)
            sg_objective_set_delta(objective, part, json_number_value(json_array_get(deltas, p)));
        valid = (!sums || json_is_boolean(json_array_get(sums, p))) &&
                (!part->is_float64 || sg_head_may_be_float64(part->head)) &&
                (!part->head->has_delta || sg_part_params(objective, part)->huber_delta > 0);
    }
    if (objective->pool.failed)
        return sg_fail_memory(err);
    return valid ? SG_OK
                 : sg_fail(err, SG_ECORRUPT, "\"float64_sums\" or a Huber delta does not suit the labels");
}

static sg_status read_body(json_t *root, sg_model *model, sg_error *err)
{
    sg_objective *objective = &model->objective;
    json_t *offsets = json_object_get(root, "label_offsets"), *trees = json_object_get(root, "trees");
    bool valid =
        json_array_size(offsets) == objective->n_parts && json_is_array(trees) &&
        read_floats(json_object_get(root, "base_scores"), objective->base_scores, objective->n_outputs);
    for (size_t p = 0; valid && p < objective->n_parts; p++) {
        valid = json_is_number(json_array_get(offsets, p));
        objective->parts[p].label_offset = json_number_value(json_array_get(offsets, p));
    }
    if (!valid)
        return sg_fail(err, SG_ECORRUPT,
                       "\"label_offsets\", \"base_scores\" or \"trees\" is missing or has the wrong length");
    SG_TRY(read_scales(root, objective, err));
    for (size_t t = 0; t < json_array_size(trees); t++) {
        sg_tree *tree = sg_forest_add(&model->forest);
        sg_status rc = tree ? read_tree(json_array_get(trees, t), model, tree, err) : sg_fail_memory(err);
        if (rc != SG_OK)
            return sg_error_wrap(err, rc, "tree %zu", t);
    }
    return sg_predictor_new(model, &model->predictor, err);
}

static sg_status check_identity(json_t *root, sg_bytes text, sg_error *err)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (!format || strcmp(format, "statgrove") != 0 || version < 1)
        return sg_fail(err, SG_ECORRUPT, "it is JSON, but not a statgrove model");
    if (version > SG_MODEL_FORMAT_VERSION)
        return sg_fail(err, SG_EVERSION,
                       "it has format version %lld, and this statgrove reads up to %d; upgrade statgrove",
                       version, SG_MODEL_FORMAT_VERSION);
    json_t *checksum = json_object_get(root, "checksum");
    if (json_is_null(checksum))
        return SG_OK;
    static const char key[] = "\"checksum\"";
    size_t end = text.size - strlen(key);
    while (end > 0 && memcmp(text.data + end, key, strlen(key)) != 0)
        end--;
    char actual[9];
    snprintf(actual, sizeof actual, "%08x", sg_model_checksum((sg_bytes){text.data, end}));
    if (!json_is_string(checksum) || strcmp(json_string_value(checksum), actual) != 0)
        return sg_fail(err, SG_ECORRUPT,
                       "it is damaged: its checksum does not match. If you edited it on purpose, set "
                       "\"checksum\" to null");
    return SG_OK;
}

static sg_status read_model(json_t *root, sg_model **out, sg_error *err)
{
    sg_schema *schema;
    sg_status rc = sg_schema_from_json(json_object_get(root, "schema"), &schema, err);
    if (rc == SG_OK)
        rc = sg_model_new(schema, json_object_get(root, "settings"), out, err);
    if (rc == SG_OK)
        rc = read_body(root, *out, err);
    if (rc == SG_OK)
        return SG_OK;
    sg_model_free(*out);
    *out = NULL;
    return rc == SG_ENOMEM ? rc : sg_fail(err, SG_ECORRUPT, "it is damaged: %s", err->message);
}

sg_status sg_model_parse(const char *json, size_t size, sg_model **out, sg_error *err)
{
    *out = NULL;
    sg_cpu_level level;
    SG_TRY(sg_cpu_choose(&level, err));
    if (size >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0)
        json += 3, size -= 3;
    json_error_t fault;
    errno = 0; /* Jansson reports a lack of memory as bad syntax. */
    json_t *root = json_loadb(size ? json : "", size, JSON_REJECT_DUPLICATES, &fault);
    if (!root && errno == ENOMEM)
        return sg_fail_memory(err);
    if (!root)
        return sg_fail(err, SG_ECORRUPT, "it is cut short, damaged or not a model: line %d, column %d: %s",
                       fault.line, fault.column, fault.text);
    sg_status rc = check_identity(root, (sg_bytes){(const uint8_t *)json, size}, err);
    if (rc == SG_OK)
        rc = read_model(root, out, err ? err : &(sg_error){0});
    json_decref(root);
    return rc;
}
