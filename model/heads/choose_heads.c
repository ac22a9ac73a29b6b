/* From --head, --quantiles and --loss-weight to an objective's parts. */
#include "common/base/number.h"
#include "data/text/text.h"
#include "model/heads/objective.h"

/* Reads NAME or NAME:OUTPUTS, and moves to the next of the list. n_outputs is 0 if it is not given. */
static sg_status read_head(const char **list, sg_part *part, sg_error *err)
{
    char name[64];
    size_t length = strcspn(*list, ",");
    snprintf(name, sizeof name, "%.*s", (int)SG_MIN(length, sizeof name), *list);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    char *colon = strrchr(name, ':');
    double size = 0;
    bool is_sized = colon && sg_parse_double(colon + 1, colon + strlen(colon), &size);
    if (is_sized)
        *colon = 0;
    SG_TRY(sg_head_find(name, &part->head, err));
    if (is_sized && part->head->target != SG_TARGET_CLASSES && part->head != &sg_head_custom)
        return sg_fail(err, SG_EUSAGE, "the head %s takes no number", part->head->name);
    int least = part->head == &sg_head_custom ? 1 : 2;
    if (is_sized && !(size >= least && size <= SG_MAX_OUTPUTS && size == floor(size)))
        return sg_fail(err, SG_EUSAGE, "the head %s takes a whole number from %d to %d, not %s",
                       part->head->name, least, SG_MAX_OUTPUTS, colon + 1);
    part->n_outputs = (size_t)size;
    return SG_OK;
}

/* NULL if the label decides, as it does between binary and multiclass for "classification". */
static const char *named_heads(const sg_params *params)
{
    return params->head && strcmp(params->head, "classification") != 0 ? params->head : NULL;
}

sg_status sg_heads_named(const sg_params *params, uint64_t *out, sg_error *err)
{
    *out = 0;
    for (const char *list = named_heads(params); list;) {
        sg_part part;
        SG_TRY(read_head(&list, &part, err));
        for (size_t i = 0; sg_heads[i]; i++)
            *out |= (uint64_t)(sg_heads[i] == part.head) << i;
    }
    return SG_OK;
}

sg_status sg_objective_label_use(const sg_params *params, sg_label_use *use, sg_error *err)
{
    *use = params->head ? SG_LABEL_CLASS : SG_LABEL_AUTO;
    for (const char *list = named_heads(params); list;) {
        sg_part part;
        SG_TRY(read_head(&list, &part, err));
        *use = part.head->target == SG_TARGET_NUMBER ? SG_LABEL_NUMBER : SG_LABEL_CLASS;
    }
    return SG_OK;
}

sg_status sg_objective_check_heads(const sg_params *params, const sg_hooks *hooks, sg_error *err)
{
    sg_part part = {0};
    for (const char *list = named_heads(params); list;)
        SG_TRY(read_head(&list, &part, err));
    bool is_custom = part.head == &sg_head_custom, has_callback = hooks && hooks->head.gradients;
    if (is_custom && !has_callback)
        return sg_fail(
            err, SG_EUSAGE,
            "the head custom needs a callback, which only a program can give: see sg_training_set_head");
    if (has_callback && (!is_custom || SG_MAX(part.n_outputs, 1) != SG_MAX(hooks->head.n_outputs, 1)))
        return sg_fail(err, SG_EUSAGE, "a custom head is set, so do not set head as well");
    return SG_OK;
}

static size_t count_items(const char *list)
{
    size_t count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

static sg_status suit_sole_label(sg_part *part, size_t n_classes, sg_error *err)
{
    const sg_head *head = part->head;
    if (head->target == SG_TARGET_TWO_CLASSES && n_classes != 2)
        return sg_fail(err, SG_EINVAL,
                       "the head %s needs two classes, but the label '%s' has %zu; try --head multiclass",
                       head->name, part->label, n_classes);
    if ((head->target == SG_TARGET_NUMBER) != (n_classes == 0))
        return sg_fail(err, SG_EINVAL, "the head %s does not suit the label '%s'", head->name, part->label);
    if (n_classes > SG_MAX_OUTPUTS)
        return sg_fail(err, SG_ELIMIT, "the label '%s' has %zu classes; the limit is %d", part->label,
                       n_classes, SG_MAX_OUTPUTS);
    if (head->target != SG_TARGET_CLASSES)
        return SG_OK;
    if (part->n_outputs && part->n_outputs != n_classes)
        return sg_fail(err, SG_EINVAL, "the label '%s' has %zu classes, not %zu", part->label, n_classes,
                       part->n_outputs);
    part->n_outputs = n_classes;
    return SG_OK;
}

static sg_status suit_one_of_several(const sg_part *part, sg_error *err)
{
    if (part->head->by_query || part->head == &sg_head_custom)
        return sg_fail(err, SG_EUSAGE, "the head %s takes one label", part->head->name);
    if (part->head->target == SG_TARGET_CLASSES && !part->n_outputs)
        return sg_fail(err, SG_EUSAGE,
                       "with several labels, say how many classes '%s' has: multiclass:3 for 0, 1 and 2",
                       part->label);
    return SG_OK;
}

static sg_status read_quantiles(sg_objective *objective, sg_part *part, sg_error *err)
{
    const char *list = objective->params->quantiles;
    part->n_outputs = count_items(list);
    if (objective->params->quantile != 0.5)
        return sg_fail(err, SG_EUSAGE, "give --quantile or --quantiles, not both");
    if (part->n_outputs < 2 || part->n_outputs > SG_MAX_QUANTILES)
        return sg_fail(err, SG_EUSAGE, "--quantiles takes 2 to %d numbers; for one, give --quantile",
                       SG_MAX_QUANTILES);
    double *quantiles = sg_pool_alloc(&objective->pool, part->n_outputs, sizeof *quantiles);
    SG_TRY(sg_memory_status(quantiles, err));
    for (size_t k = 0, length; k < part->n_outputs; k++, list += length + 1) {
        length = strcspn(list, ",");
        if (!sg_parse_double(list, list + length, &quantiles[k]) ||
            !(quantiles[k] >= 1e-6 && quantiles[k] <= 1 - 1e-6) || (k && quantiles[k] <= quantiles[k - 1]))
            return sg_fail(err, SG_EUSAGE,
                           "--quantiles takes rising numbers between 0 and 1, as in 0.1,0.5,0.9, not '%s'",
                           SG_SHOW_NAME(objective->params->quantiles));
    }
    part->quantiles = quantiles;
    return SG_OK;
}

static sg_status choose_heads(sg_objective *objective, const sg_schema *schema, sg_error *err)
{
    const char *list = named_heads(objective->params);
    size_t n_heads = list ? count_items(list) : 1, n_classes = schema->n_classes;
    if (n_heads > 1 && n_heads != objective->n_parts)
        return sg_fail(err, SG_EUSAGE, "--head names %zu heads for %zu labels; name one, or one for each",
                       n_heads, objective->n_parts);
    if (!list && objective->n_parts > 1)
        return sg_fail(
            err, SG_EUSAGE,
            "with several labels, name the head: give --head regression or --head multilabel, or one "
            "for each label, as in --head regression,binary");
    sg_part next = {n_classes > 2 ? &sg_head_multiclass : n_classes ? &sg_head_binary : &sg_head_regression};
    for (size_t p = 0; p < objective->n_parts; p++) {
        sg_part *part = &objective->parts[p];
        if (list)
            SG_TRY(read_head(&list, &next, err));
        *part = (sg_part){next.head, objective->n_parts > 1 ? schema->labels[p] : schema->label,
                          objective->n_outputs, next.n_outputs, .loss_weight = 1};
        SG_TRY(objective->n_parts > 1 ? suit_one_of_several(part, err)
                                      : suit_sole_label(part, n_classes, err));
        if (part->head == &sg_head_quantile && objective->params->quantiles)
            SG_TRY(read_quantiles(objective, part, err));
        part->n_outputs = SG_MAX(part->n_outputs, 1);
        objective->n_outputs += part->n_outputs;
    }
    if (objective->n_outputs > SG_MAX_OUTPUTS)
        return sg_fail(err, SG_ELIMIT, "the heads have %zu outputs; the limit is %d", objective->n_outputs,
                       SG_MAX_OUTPUTS);
    return SG_OK;
}

static sg_status read_loss_weights(sg_objective *objective, sg_error *err)
{
    const char *list = objective->params->loss_weight;
    if (!list)
        return SG_OK;
    if (count_items(list) != objective->n_parts)
        return sg_fail(err, SG_EUSAGE, "--loss-weight has %zu numbers for %zu labels", count_items(list),
                       objective->n_parts);
    for (sg_part *part = objective->parts; part < objective->parts + objective->n_parts; part++) {
        size_t length = strcspn(list, ",");
        if (!sg_parse_double(list, list + length, &part->loss_weight) ||
            !(part->loss_weight >= 1e-9 && part->loss_weight <= 1e9))
            return sg_fail(err, SG_EUSAGE, "--loss-weight takes numbers from 1e-9 to 1e9, not '%.*s'",
                           (int)length, list);
        list += length + 1;
    }
    return SG_OK;
}

bool sg_objective_is_uniform(const sg_objective *objective)
{
    const sg_part *first = objective->parts;
    for (const sg_part *part = first; part < first + objective->n_parts; part++)
        if (part->head != first->head || part->n_outputs != first->n_outputs)
            return false;
    return true;
}

static const char *full_name(sg_objective *objective)
{
    SG_SCOPED(sg_buf) name = {0};
    for (size_t p = 0, n = sg_objective_is_uniform(objective) ? 1 : objective->n_parts; p < n; p++) {
        const sg_part *part = &objective->parts[p];
        sg_buf_printf(&name, "%s%s", p ? "," : "", part->head->name);
        if (part->n_outputs > 1 && !part->quantiles &&
            (objective->n_parts > 1 || part->head == &sg_head_custom))
            sg_buf_printf(&name, ":%zu", part->n_outputs);
    }
    return name.failed ? NULL : sg_pool_text(&objective->pool, (const char *)name.data);
}

sg_status sg_objective_init(sg_objective *objective, sg_params *params, const sg_schema *schema,
                            sg_error *err)
{
    *objective = (sg_objective){.n_parts = SG_MAX(schema->n_labels, 1), .params = params};
    if (!SG_POOL_NEW(&objective->pool, objective->parts, objective->n_parts))
        return sg_fail_memory(err);
    SG_TRY(choose_heads(objective, schema, err));
    SG_TRY(read_loss_weights(objective, err));
    SG_TRY(sg_objective_read_class_weights(objective, schema, err));
    if (params->max_step == 0 && sg_objective_is_uniform(objective))
        params->max_step = objective->parts->head->default_max_step;
    objective->name = full_name(objective);
    SG_POOL_NEW(&objective->pool, objective->base_scores, objective->n_outputs);
    return objective->name && objective->base_scores ? SG_OK : sg_fail_memory(err);
}
