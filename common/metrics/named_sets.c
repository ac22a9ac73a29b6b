/* Sets of named metrics and their collections, and the lists of named tensors that they give. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/metrics/streaming.h"

static const char standard_collections[] = "metric_values metric_updates metric_resets metric_variables";

typedef struct {
    const char *name, *collections;
    sg_metric *metric;
} member;

struct sg_metric_set {
    member *members;
    size_t count, capacity;
    sg_pool texts;
};

sg_status sg_named_tensors_append(sg_named_tensors *list, const char *prefix, const char *name,
                                  sg_tensor *tensor, sg_error *err)
{
    char **names = reallocarray(list->names, list->count + 1, sizeof *names);
    if (names)
        list->names = names;
    sg_tensor *tensors = reallocarray(list->tensors, list->count + 1, sizeof *tensors);
    if (tensors)
        list->tensors = tensors;
    if (!names || !tensors ||
        asprintf(&names[list->count], "%s%s%s", prefix ? prefix : "", prefix ? "/" : "", name) < 0) {
        sg_tensor_release(tensor);
        return sg_fail_memory(err);
    }
    tensors[list->count++] = *tensor;
    return SG_OK;
}

const sg_tensor *sg_named_tensors_find(const sg_named_tensors *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return &list->tensors[i];
    return NULL;
}

void sg_named_tensors_release(sg_named_tensors *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->names[i]);
        sg_tensor_release(&list->tensors[i]);
    }
    free(list->names);
    free(list->tensors);
    *list = (sg_named_tensors){0};
}

sg_status sg_metric_set_new(sg_metric_set **out, sg_error *err)
{
    return (*out = calloc(1, sizeof **out)) ? SG_OK : sg_fail_memory(err);
}

void sg_metric_set_free(sg_metric_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->count; i++)
        sg_metric_free(set->members[i].metric);
    sg_pool_release(&set->texts);
    free(set->members);
    free(set);
}

static sg_status add_member(sg_metric_set *set, const char *name, sg_metric *metric, const char *collections,
                            sg_error *err)
{
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->members[i].name, name) == 0)
            return sg_fail(err, SG_EINVAL, "the set has a metric named '%s' already", name);
    member added = {sg_pool_text(&set->texts, name),
                    sg_pool_text(&set->texts, collections ? collections : ""), metric};
    if (!added.name || !added.collections || !SG_GROW(set->members, set->capacity, set->count + 1))
        return sg_fail_memory(err);
    set->members[set->count++] = added;
    return SG_OK;
}

sg_status sg_metric_set_add(sg_metric_set *set, const char *name, sg_metric *metric, const char *collections,
                            sg_error *err)
{
    return SG_ON_FAILURE(add_member(set, name, metric, collections, err), sg_metric_free(metric));
}

sg_metric *sg_metric_set_at(const sg_metric_set *set, size_t index, const char **name)
{
    if (name)
        *name = index < set->count ? set->members[index].name : NULL;
    return index < set->count ? set->members[index].metric : NULL;
}

static bool belongs(const member *candidate, const char *collection)
{
    return !collection || sg_words_contain(standard_collections, collection) ||
           sg_words_contain(candidate->collections, collection);
}

sg_status sg_metric_set_update(sg_metric_set *set, const char *collection, const sg_metric_batch *batch,
                               sg_error *err)
{
    for (size_t i = 0; i < set->count; i++) {
        const member *each = &set->members[i];
        sg_status rc = belongs(each, collection) ? sg_metric_stage(each->metric, batch, err) : SG_OK;
        SG_TRY(sg_error_wrap(err, rc, "%s", each->name));
    }
    for (size_t i = 0; i < set->count; i++)
        if (belongs(&set->members[i], collection))
            SG_TRY(sg_metric_apply(set->members[i].metric, batch, err));
    return SG_OK;
}

void sg_metric_set_reset(sg_metric_set *set, const char *collection)
{
    for (size_t i = 0; i < set->count; i++)
        if (belongs(&set->members[i], collection))
            sg_metric_reset(set->members[i].metric);
}

static sg_status append_value(const member *each, const char *collection, sg_named_tensors *out,
                              sg_error *err)
{
    sg_tensor value;
    if (!belongs(each, collection))
        return SG_OK;
    SG_TRY(sg_metric_get_value(each->metric, &value, err));
    return sg_named_tensors_append(out, NULL, each->name, &value, err);
}

static sg_status append_variables(const member *each, const char *collection, sg_named_tensors *out,
                                  sg_error *err)
{
    for (size_t i = 0; i < each->metric->n_variables; i++) {
        const sg_variable *variable = &each->metric->variables[i];
        sg_tensor elements;
        if (!belongs(each, collection) && !sg_words_contain(variable->collections, collection))
            continue;
        SG_TRY(sg_metric_read_variable(each->metric, i, &elements, err));
        SG_TRY(sg_named_tensors_append(out, each->name, variable->name, &elements, err));
    }
    return SG_OK;
}

static sg_status gather(const sg_metric_set *set, const char *collection,
                        sg_status (*append)(const member *, const char *, sg_named_tensors *, sg_error *),
                        sg_named_tensors *out, sg_error *err)
{
    *out = (sg_named_tensors){0};
    for (size_t i = 0; i < set->count; i++)
        SG_TRY(SG_ON_FAILURE(append(&set->members[i], collection, out, err), sg_named_tensors_release(out)));
    return SG_OK;
}

sg_status sg_metric_set_values(const sg_metric_set *set, const char *collection, sg_named_tensors *out,
                               sg_error *err)
{
    return gather(set, collection, append_value, out, err);
}

sg_status sg_metric_set_variables(const sg_metric_set *set, const char *collection, sg_named_tensors *out,
                                  sg_error *err)
{
    return gather(set, collection, append_variables, out, err);
}
