/* Names a model's label and classes after training, since an array of labels has no names. */
#include <statgrove/inspect.h>

#include <stdio.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "data/text/text.h"
#include "model/name_labels.h"

static sg_status check_name(const char *name, sg_error *err)
{
    if (!*name || !sg_text_is_utf8(sg_string_of(name)))
        return sg_fail(err, SG_EINVAL, "a label or a class needs a name in UTF-8");
    return SG_OK;
}

static sg_status copy_name(sg_schema *schema, const char *name, const char **out, sg_error *err)
{
    SG_TRY(check_name(name, err));
    const char *copy = sg_pool_text(&schema->pool, name);
    if (!copy)
        return sg_fail_memory(err);
    *out = copy;
    return SG_OK;
}

/* A setting CLASS=X must name a class of the model, or the model's file could not be loaded. */
static sg_status rename_in_setting(char **item, const sg_schema *schema, const char *const *classes,
                                   sg_error *err)
{
    const char *equals = strrchr(*item, '=');
    if (!equals)
        return SG_OK;
    size_t index;
    char *renamed;
    SG_TRY(sg_find_weighted_class(schema, sg_string_between(*item, equals), &index, err));
    if (asprintf(&renamed, "%s%s", classes[index], equals) < 0)
        return sg_fail_memory(err);
    free(*item);
    *item = renamed;
    return SG_OK;
}

sg_status sg_model_name_label(sg_model *model, const char *name, const char *const *classes, size_t n_classes,
                              sg_error *err)
{
    sg_schema *schema = model->schema;
    if (schema->n_labels != 1 || (classes && n_classes != schema->n_classes))
        return sg_fail(err, SG_ESHAPE, "the model has %zu labels and %zu classes", schema->n_labels,
                       schema->n_classes);
    if (name)
        SG_TRY(copy_name(schema, name, &schema->labels[0], err));
    model->objective.parts[0].label = schema->label = schema->labels[0];
    for (size_t i = 0; classes && i < model->params.class_weight.count; i++)
        SG_TRY(rename_in_setting(&model->params.class_weight.items[i], schema, classes, err));
    for (size_t i = 0; classes && i < n_classes; i++)
        SG_TRY(copy_name(schema, classes[i], &schema->classes[i], err));
    return sg_schema_index(schema, err);
}

sg_status sg_model_set_class_type(sg_model *model, const char *type, sg_error *err)
{
    model->schema->class_type = NULL;
    return type ? copy_name(model->schema, type, &model->schema->class_type, err) : SG_OK;
}

static sg_status write_name(const char *name, sg_buf *out, sg_error *err)
{
    SG_TRY(name ? check_name(name, err) : SG_OK);
    sg_buf_sized(out, (sg_bytes){(const uint8_t *)name, name ? strlen(name) + 1 : 0});
    return sg_buf_status(out, err);
}

/* With its NUL, so it can be used where it lies. */
static const char *read_name(sg_cursor *in)
{
    sg_bytes name = sg_cursor_sized(in);
    if (name.size && name.data[name.size - 1])
        sg_cursor_fail(in);
    return name.size && !in->failed ? (const char *)name.data : NULL;
}

sg_status sg_label_names_write(const char *name, const char *const *classes, size_t n_classes,
                               const char *class_type, sg_buf *out, sg_error *err)
{
    SG_TRY(write_name(name, out, err));
    SG_TRY(write_name(class_type, out, err));
    sg_buf_uint(out, n_classes);
    for (size_t i = 0; i < n_classes; i++)
        SG_TRY(write_name(classes[i], out, err));
    return sg_buf_status(out, err);
}

sg_status sg_label_names_apply(sg_bytes names, sg_model *model, sg_error *err)
{
    if (!names.size || model->schema->n_labels != 1)
        return SG_OK;
    sg_cursor in = sg_cursor_of(names);
    const char *name = read_name(&in), *class_type = read_name(&in), **classes;
    size_t n_classes = sg_cursor_count(&in);
    SG_SCOPED(sg_pool) pool = {0};
    SG_POOL_NEW(&pool, classes, n_classes + 1);
    SG_TRY(sg_memory_status(classes, err));
    for (size_t i = 0; i < n_classes; i++)
        if (!(classes[i] = read_name(&in)))
            sg_cursor_fail(&in);
    SG_TRY(sg_cursor_finish(&in, "names of classes", err));
    bool has_classes = n_classes && model->schema->n_classes;
    SG_TRY(sg_model_name_label(model, name, has_classes ? classes : NULL, n_classes, err));
    return has_classes ? sg_model_set_class_type(model, class_type, err) : SG_OK;
}
