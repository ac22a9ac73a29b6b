#include "common/explain/outputs.h"

const char *sg_output_name(const sg_model *model, size_t output, sg_buf *out)
{
    const sg_part *part = model->objective.parts;
    while (output >= part->first_output + part->n_outputs)
        part++;
    out->size = 0;
    if (part->n_outputs == 1)
        sg_buf_printf(out, "%s", part->label);
    else if (part->n_outputs == model->schema->n_classes)
        sg_buf_printf(out, "%s", model->schema->classes[output]);
    else
        sg_buf_printf(out, "%s_%zu", part->label, output - part->first_output);
    return out->failed ? NULL : (const char *)out->data;
}
