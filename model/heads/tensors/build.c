/* Making heads and their scopes. */
#include <stdlib.h>

#include "model/heads/tensors/tensor_head.h"

static const char *keep_text(sg_pool *pool, const char *text)
{
    return text && *text ? sg_pool_text(pool, text) : NULL;
}

static sg_status check_size(const sg_head *row, const char *type, size_t *size, sg_error *err)
{
    bool is_multi_label = row == &sg_head_binary && strncmp(type, "multi", strlen("multi")) == 0;
    size_t least = row->target == SG_TARGET_CLASSES ? 3 : is_multi_label ? 2 : 1;
    size_t most = row->by_query || row == &sg_head_svm ? 1 : SG_MAX_OUTPUTS;
    if (*size == 0 && (most == 1 || (row == &sg_head_binary && !is_multi_label)))
        *size = 1; /* The type says so. */
    if (*size >= least && *size <= most)
        return SG_OK;
    return sg_fail(err, SG_EINVAL, "the head %s takes a size from %zu to %zu, not %zu%s", type, least, most,
                   *size, *size < least && least > 1 ? "; two classes are binary_logistic" : "");
}

static sg_status set_up(sg_tensor_head *member, const sg_head_settings *settings, sg_pool *pool,
                        sg_error *err)
{
    const sg_head *row;
    SG_TRY(sg_head_find(settings->type ? settings->type : "", &row, err));
    if (!row->gradients)
        return sg_fail(err, SG_EINVAL, "the head %s is for sg_train only", row->name);
    size_t size = settings->size;
    SG_TRY(check_size(row, settings->type, &size, err));
    member->part = (sg_part){row, .n_outputs = size, .loss_weight = 1};
    member->n_row_terms = row->target == SG_TARGET_CLASSES ? 1 : size;
    member->name = keep_text(pool, settings->name);
    member->label_name = settings->label_name ? keep_text(pool, settings->label_name) : member->name;
    member->part.label = member->label_name ? member->label_name : "labels";
    member->weight_column = keep_text(pool, settings->weight_column);
    member->query_column = keep_text(pool, settings->query_column);
    if (row->by_query != (settings->query_column != NULL))
        return sg_fail(err, SG_EINVAL, "the head %s %s query_column", row->name,
                       row->by_query ? "needs a" : "takes no");
    SG_TRY(sg_options_init(sg_params_group(&member->params), err));
    SG_TRY(sg_options_apply_words(sg_params_group(&member->params), settings->parameters, err));
    if (member->params.huber_delta == 0) /* There are no training labels to take it from. */
        member->params.huber_delta = 1;
    return sg_tensor_head_list_probes(member, settings, pool, err);
}

static sg_status add_members(sg_model_head *head, const sg_head_settings *members, size_t n_members,
                             const double *loss_weights, sg_error *err)
{
    SG_TRY(sg_cpu_choose(&head->cpu, err));
    if (!SG_POOL_NEW(&head->pool, head->members, n_members))
        return sg_fail_memory(err);
    for (size_t i = 0; i < n_members; i++) {
        sg_tensor_head *member = &head->members[head->n_members++];
        SG_TRY(set_up(member, &members[i], &head->pool, err));
        if (head->pool.failed)
            return sg_fail_memory(err);
        if (head->is_multi && !member->name)
            return sg_fail(err, SG_EINVAL, "every member of a multi-head needs a name");
        for (const sg_tensor_head *earlier = head->members; earlier < member; earlier++)
            if (strcmp(earlier->name, member->name) == 0)
                return sg_fail(err, SG_EINVAL, "two members are named '%s'", member->name);
        if (loss_weights && !(isfinite(loss_weights[i]) && loss_weights[i] >= 0))
            return sg_fail(err, SG_EINVAL, "a loss weight must be finite and 0 or more, not %g",
                           loss_weights[i]);
        member->part.loss_weight = loss_weights ? loss_weights[i] : 1;
        member->part.first_output = head->n_logits;
        head->n_logits += member->part.n_outputs;
    }
    return SG_OK;
}

static sg_status make_head(const sg_head_settings *members, size_t n_members, const double *loss_weights,
                           bool is_multi, sg_model_head **out, sg_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return sg_fail_memory(err);
    (*out)->is_multi = is_multi;
    return SG_KEEP_IF_OK(add_members(*out, members, n_members, loss_weights, err), out, sg_head_free);
}

sg_status sg_head_new(const sg_head_settings *settings, sg_model_head **out, sg_error *err)
{
    return make_head(settings, 1, NULL, false, out, err);
}

sg_status sg_multi_head_new(const sg_head_settings *members, size_t n_members, const double *loss_weights,
                            size_t n_loss_weights, sg_model_head **out, sg_error *err)
{
    *out = NULL;
    if (!n_members || n_members > SG_MAX_LABELS)
        return sg_fail(err, SG_EINVAL, "a multi-head has 1 to %d members, not %zu", SG_MAX_LABELS, n_members);
    if (n_loss_weights && n_loss_weights != n_members)
        return sg_fail(err, SG_EINVAL, "there are %zu loss weights for %zu heads", n_loss_weights, n_members);
    return make_head(members, n_members, n_loss_weights ? loss_weights : NULL, true, out, err);
}

void sg_head_free(sg_model_head *head)
{
    if (!head)
        return;
    for (sg_head_scope *scope = head->scopes, *next; scope; scope = next) {
        next = scope->next;
        sg_head_scope_free(scope);
    }
    for (size_t i = 0; i < head->n_members; i++) {
        sg_options_release(sg_params_group(&head->members[i].params));
        free(head->members[i].probes);
    }
    sg_pool_release(&head->pool);
    free(head);
}

size_t sg_head_logits_dimension(const sg_model_head *head)
{
    return head->n_logits;
}

static sg_status add_metric(sg_head_scope *scope, const sg_tensor_head *member, const sg_probe_row *probe,
                            sg_error *err)
{
    sg_metric *metric;
    SG_SCOPED(sg_buf) name = {0};
    sg_buf_printf(&name, "%s%s%s%s%s", scope->name ? scope->name : "", scope->name ? "/" : "", probe->name,
                  member->name ? "/" : "", member->name ? member->name : "");
    SG_TRY(sg_buf_status(&name, err));
    SG_TRY(sg_metric_new(probe->type, probe->settings, &metric, err));
    return sg_metric_set_add(scope->metrics, (const char *)name.data, metric, NULL, err);
}

sg_status sg_head_scope_new(const sg_model_head *head, const char *name, sg_head_scope **out, sg_error *err)
{
    sg_head_scope *scope = *out = calloc(1, sizeof *scope);
    sg_status rc;
    if (!scope || (name && *name && !(scope->name = strdup(name))))
        SG_DONE(sg_fail_memory(err));
    SG_TRY_DONE(sg_metric_set_new(&scope->metrics, err));
    for (const sg_tensor_head *member = head->members; member < head->members + head->n_members; member++)
        for (size_t i = 0; i < member->n_probes; i++)
            SG_TRY_DONE(add_metric(scope, member, &member->probes[i], err));
done:
    return SG_KEEP_IF_OK(rc, out, sg_head_scope_free);
}

void sg_head_scope_free(sg_head_scope *scope)
{
    if (!scope)
        return;
    sg_metric_set_free(scope->metrics);
    sg_named_tensors_release(&scope->variables);
    free(scope->name);
    free(scope);
}

sg_head_scope *sg_head_find_scope(const sg_model_head *head, const char *name)
{
    sg_head_scope *scope = head->scopes;
    while (scope && strcmp(scope->name ? scope->name : "", name ? name : "") != 0)
        scope = scope->next;
    return scope;
}

sg_named_tensors *sg_head_variables(sg_model_head *head, const char *scope)
{
    sg_head_scope *found = sg_head_find_scope(head, scope);
    return found ? &found->variables : NULL;
}

sg_metric_set *sg_head_metrics(sg_model_head *head, const char *scope)
{
    const sg_head_scope *found = sg_head_find_scope(head, scope);
    return found ? found->metrics : NULL;
}
