/* Reads a model file, and checks it. */
#include "model/predict/predict.h"
#include "model/read_trees.h"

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

static sg_status read_body(json_t *root, sg_taken_trees *taken, sg_model *model, sg_error *err)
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
    model->validation = json_incref(json_object_get(root, "validation"));
    SG_TRY(sg_taken_trees_move(taken, model, err));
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

static sg_status read_model(json_t *root, sg_taken_trees *taken, sg_model **out, sg_error *err)
{
    sg_schema *schema;
    sg_status rc = sg_schema_from_json(json_object_get(root, "schema"), &schema, err);
    if (rc == SG_OK)
        rc = sg_model_new(schema, json_object_get(root, "settings"), out, err);
    if (rc == SG_OK)
        rc = read_body(root, taken, *out, err);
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
    sg_bytes text = {(const uint8_t *)json, size};
    sg_json_reader in = sg_json_reader_of(text);
    sg_taken_trees taken = {0};
    json_t *root = sg_json_take_value_with(&in, "trees", sg_take_tree, &taken);
    sg_status rc = sg_json_finish(&in, err);
    if (rc == SG_ECORRUPT)
        sg_error_prefix(err, rc, "it is cut short, damaged or not a model");
    if (rc == SG_OK)
        rc = check_identity(root, text, err);
    if (rc == SG_OK)
        rc = read_model(root, &taken, out, err ? err : &(sg_error){0});
    sg_taken_trees_release(&taken);
    json_decref(root);
    return rc;
}
