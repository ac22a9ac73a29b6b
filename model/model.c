/* Makes, frees, loads and saves a model. */
#include "model/model.h"

#include <stdlib.h>

#include "common/base/hash.h"
#include "data/formats/output.h"
#include "data/io/input.h"
#include "data/text/text.h"
#include "model/predict/predict.h"

static const size_t max_file_bytes = (size_t)8 << 30;

sg_status sg_model_new(sg_schema *schema, json_t *settings, sg_model **out, sg_error *err)
{
    sg_model *model = *out = calloc(1, sizeof *model);
    if (!model) {
        sg_schema_free(schema);
        return sg_fail_memory(err);
    }
    model->schema = schema;
    sg_status rc = sg_options_init(sg_params_group(&model->params), err);
    if (rc == SG_OK)
        rc = sg_options_from_json(sg_params_group(&model->params), settings, err);
    if (rc == SG_OK && sg_sampling_of(&model->params) == SG_N_SAMPLINGS)
        rc = sg_fail(err, SG_EUSAGE, "--sampling is position, contents or gradient, not '%s'",
                     SG_SHOW_NAME(model->params.sampling));
    if (rc == SG_OK)
        rc = sg_objective_init(&model->objective, &model->params, schema, err);
    if (rc != SG_OK) {
        sg_model_free(model);
        *out = NULL;
    }
    return rc;
}

void sg_model_free(sg_model *model)
{
    if (!model)
        return;
    sg_predictor_free(model->predictor);
    json_decref(model->validation);
    sg_forest_release(&model->forest);
    sg_objective_release(&model->objective);
    sg_options_release(sg_params_group(&model->params));
    sg_schema_free(model->schema);
    free(model);
}

size_t sg_model_n_features(const sg_model *model)
{
    return model->schema->n_features;
}

size_t sg_model_n_outputs(const sg_model *model)
{
    return model->objective.n_outputs;
}

/* Whether any of eight bytes is below 33: only such a one borrows, and had its high bit clear. */
static bool has_white_space(uint64_t bytes)
{
    return (bytes - 0x2121212121212121) & ~bytes & 0x8080808080808080;
}

uint32_t sg_model_checksum(sg_bytes text)
{
    uint32_t crc = 0;
    uint8_t kept[4096];
    for (size_t at = 0; at < text.size;) {
        size_t n = 0;
        for (uint64_t word; at < text.size && n + sizeof word <= sizeof kept;) {
            size_t end = SG_MIN(at + sizeof word, text.size);
            if (end - at == sizeof word &&
                (memcpy(&word, text.data + at, sizeof word), !has_white_space(word))) {
                memcpy(kept + n, &word, sizeof word);
                n += sizeof word, at = end;
            }
            for (; at < end; at++) {
                kept[n] = text.data[at];
                n += text.data[at] > ' ';
            }
        }
        crc = sg_crc32c(crc, (sg_bytes){kept, n});
    }
    return crc;
}

sg_status sg_model_load(const char *path, sg_model **out, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    *out = NULL;
    SG_TRY(sg_input_read_file(path, max_file_bytes, &text, err));
    sg_status rc = sg_model_parse((const char *)text.data, text.size, out, err);
    return sg_error_wrap(err, rc, "cannot load the model %s", path);
}

sg_status sg_model_save(const sg_model *model, const char *path, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    SG_TRY(sg_model_write(model, &text, err));
    return sg_named_output_write(path, SG_CONTENT_JSON, sg_buf_bytes(&text), err);
}
