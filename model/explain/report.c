/* What the reports of `inspect` share. */
#include "model/explain/report.h"

#include "common/base/number.h"
#include "data/text/text.h"

json_t *sg_output_names(const sg_model *model, size_t first, size_t count)
{
    json_t *list = json_array();
    SG_SCOPED(sg_buf) name = {0};
    for (size_t k = first; k < first + count; k++)
        sg_json_append(&list, json_string(sg_output_name(model, k, &name)));
    return list;
}

const char *sg_output_name(const sg_model *model, size_t output, sg_buf *out)
{
    const sg_part *part = model->objective.parts;
    while (output >= part->first_output + part->n_outputs)
        part++;
    out->size = 0;
    if (part->n_outputs == 1)
        sg_buf_printf(out, "%s", part->label);
    else if (part->quantiles)
        sg_buf_printf(out, "%s_%s", part->label, sg_quantile_name(part, output - part->first_output).text);
    else if (part->n_outputs == model->schema->n_classes)
        sg_buf_printf(out, "%s", model->schema->classes[output]);
    else
        sg_buf_printf(out, "%s_%zu", part->label, output - part->first_output);
    return out->failed ? NULL : (const char *)out->data;
}

void sg_put_report_value(json_t *value, size_t most_items, sg_buf *out)
{
    char number[SG_NUMBER_TEXT_SIZE];
    if (json_is_string(value))
        sg_buf_printf(out, "%s", SG_SHOW_NAME(json_string_value(value)));
    else if (json_is_integer(value))
        sg_buf_printf(out, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        sg_buf_put(out, number, sg_format_double(json_real_value(value), number));
    else if (json_is_boolean(value))
        sg_buf_printf(out, "%s", json_is_true(value) ? "true" : "false");
    for (size_t i = 0; i < SG_MIN(json_array_size(value), most_items); i++) {
        sg_buf_put(out, ", ", i ? 2 : 0);
        sg_put_report_value(json_array_get(value, i), most_items, out);
    }
    if (json_array_size(value) > most_items)
        sg_buf_printf(out, " and %zu more", json_array_size(value) - most_items);
}
