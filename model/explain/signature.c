/* The public calls that tell a model's signature: the inputs that it takes and the outputs that it gives. */
#include <stdlib.h>

#include <statgrove/inspect.h>

#include "model/predict/predictor.h"

static const sg_feature *feature_at(const sg_model *model, size_t index)
{
    static const sg_feature none = {0};
    return index < model->schema->n_features ? &model->schema->features[index] : &none;
}

bool sg_model_has_names(const sg_model *model)
{
    return model->schema->named;
}

const char *sg_model_feature_name(const sg_model *model, size_t feature)
{
    return feature_at(model, feature)->name;
}

const char *sg_model_feature_kind(const sg_model *model, size_t feature)
{
    const sg_feature *found = feature_at(model, feature);
    return found->name ? sg_feature_kind_name(found->kind) : NULL;
}

size_t sg_model_n_categories(const sg_model *model, size_t feature)
{
    return feature_at(model, feature)->n_categories;
}

const char *sg_model_category(const sg_model *model, size_t feature, size_t code)
{
    const sg_feature *found = feature_at(model, feature);
    return code < found->n_categories ? found->categories[code] : NULL;
}

size_t sg_model_used_features(const sg_model *model, uint32_t *out)
{
    const sg_predictor *predictor = model->predictor;
    for (uint32_t f = 0; out && f < model->schema->n_features; f++)
        if (sg_predictor_uses(predictor, f))
            *out++ = f;
    return predictor->n_columns;
}

size_t sg_model_n_labels(const sg_model *model)
{
    return model->objective.n_parts;
}

const char *sg_model_label(const sg_model *model, size_t label)
{
    return label < model->objective.n_parts ? model->objective.parts[label].label : NULL;
}

const char *sg_model_head_name(const sg_model *model, size_t label)
{
    return label < model->objective.n_parts ? model->objective.parts[label].head->name : NULL;
}

size_t sg_model_n_classes(const sg_model *model)
{
    return model->schema->n_classes;
}

const char *sg_model_class(const sg_model *model, size_t index)
{
    return index < model->schema->n_classes ? model->schema->classes[index] : NULL;
}

size_t sg_model_n_trees(const sg_model *model)
{
    return model->forest.count;
}

sg_status sg_model_to_json(const sg_model *model, char **text, size_t *size, sg_error *err)
{
    sg_buf out = {0};
    *text = NULL;
    *size = 0;
    sg_status rc = sg_model_write(model, &out, err);
    sg_buf_put(&out, "", 1);
    SG_TRY(SG_ON_FAILURE(rc == SG_OK ? sg_buf_status(&out, err) : rc, sg_buf_release(&out)));
    *text = (char *)out.data;
    *size = out.size - 1;
    return SG_OK;
}

void sg_text_free(char *text)
{
    free(text);
}

const char *sg_model_class_type(const sg_model *model)
{
    return model->schema->class_type;
}

size_t sg_model_n_missing(const sg_model *model)
{
    return model->schema->reading.na.count;
}

const char *sg_model_missing(const sg_model *model, size_t index)
{
    return index < sg_model_n_missing(model) ? model->schema->reading.na.items[index] : NULL;
}
