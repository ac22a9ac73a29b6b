/* From --class-weight to a factor for each class. */
#include "common/base/number.h"
#include "data/text/text.h"
#include "model/heads/objective.h"

#define MAX_CLASS_WEIGHT 1e9

/* Numbers are compared by value, so that 1.0 names the class 1. */
static bool names_class(sg_string name, const char *known)
{
    double named, value;
    if (strlen(known) == name.size && strncmp(known, name.data, name.size) == 0)
        return true;
    return sg_parse_double(name.data, name.data + name.size, &named) &&
           sg_parse_double(known, known + strlen(known), &value) && named == value;
}

sg_status sg_find_weighted_class(const sg_schema *schema, sg_string name, size_t *out, sg_error *err)
{
    for (*out = 0; *out < schema->n_classes; ++*out)
        if (names_class(name, schema->classes[*out]))
            return SG_OK;
    return sg_fail(err, SG_EUSAGE, "--class-weight: '%s' is not a class; the first two are '%s' and '%s'",
                   SG_SHOW(name), SG_SHOW_NAME(schema->classes[0]), SG_SHOW_NAME(schema->classes[1]));
}

static sg_status read_item(sg_objective *objective, const sg_schema *schema, const char *item, sg_error *err)
{
    const char *equals = strrchr(item, '='), *number = equals ? equals + 1 : item;
    double weight;
    size_t index = 1;
    if (!sg_parse_double(number, number + strlen(number), &weight) ||
        !(weight >= 0 && weight <= MAX_CLASS_WEIGHT))
        return sg_fail(err, SG_EUSAGE,
                       "--class-weight takes 'balanced' or CLASS=X, with X from 0 to 1e9, not '%s'",
                       SG_SHOW_NAME(item));
    if (equals)
        SG_TRY(sg_find_weighted_class(schema, (sg_string){item, (size_t)(equals - item)}, &index, err));
    else if (schema->n_classes > 2)
        return sg_fail(err, SG_EUSAGE,
                       "with %zu classes none is the positive one: give --class-weight CLASS=X",
                       schema->n_classes);
    objective->class_weights[index] = weight;
    return SG_OK;
}

sg_status sg_objective_read_class_weights(sg_objective *objective, const sg_schema *schema, sg_error *err)
{
    const sg_text_list *items = &objective->params->class_weight;
    if (!items->count)
        return SG_OK;
    if (schema->n_classes < 2)
        return sg_fail(err, SG_EUSAGE, "--class-weight needs a single label with classes; try --weight");
    if (!SG_POOL_NEW(&objective->pool, objective->class_weights, schema->n_classes))
        return sg_fail_memory(err);
    for (size_t c = 0; c < schema->n_classes; c++)
        objective->class_weights[c] = 1;
    for (size_t i = 0; i < items->count; i++) {
        if (strcmp(items->items[i], "balanced") == 0)
            objective->balances_classes = true;
        else
            SG_TRY(read_item(objective, schema, items->items[i], err));
    }
    return SG_OK;
}
