/* An add may name several entries. Each is judged by its own stamp, but an error in one refuses them all. */
#include "coordinator/stats/operations.h"

/* However small a sketch is, merging it costs the size of the one that it joins. */
enum { MAX_MENTIONS = 64 };

typedef struct {
    sg_entry *entry;
    sg_update update;
    sg_update_outcome outcome;
} judged_add;

static sg_status prepare(sg_stats_request *request, const sg_item *item, judged_add *add, sg_error *err)
{
    sg_registry *registry = request->registry;
    sg_entry *entry = add->entry;
    if (entry->kind == SG_KIND_PARAM)
        return sg_fail(err, SG_ETYPE, "a parameter is put, not added to");
    SG_TRY(sg_update_of(item, &request->pool, &add->update, err));
    if (add->update.n_shards && entry->mark == registry->last_mark)
        return sg_fail(err, SG_EINVAL, "an add with shards may name it only once");
    entry->n_mentions = entry->mark == registry->last_mark ? entry->n_mentions + 1 : 1;
    entry->mark = registry->last_mark;
    if (entry->n_mentions > MAX_MENTIONS)
        return sg_fail(err, SG_ELIMIT, "an add may name it at most %d times", MAX_MENTIONS);
    SG_TRY(sg_accumulator_judge(&entry->generation.accumulator, &add->update, &add->outcome, err));
    if (add->outcome == SG_UPDATE_APPLIED && entry->embedding)
        SG_TRY(sg_embedding_check_add(entry, &add->update, err));
    if (add->outcome != SG_UPDATE_APPLIED || !item->data.size)
        return SG_OK;
    sg_budget budget = sg_registry_budget(registry, entry);
    budget.owner = item->owner;
    sg_status rc = entry->type->prepare(entry->generation.sum, item->data, budget, err);
    sg_registry_recount(registry, entry);
    return rc;
}

/* Unless all were applied: for each, its outcome and the entry's stamp. */
static sg_status write_result(sg_stats_request *request, const judged_add *adds, sg_error *err)
{
    bool are_all_applied = true;
    for (size_t i = 0; i < request->n_items; i++)
        are_all_applied &= adds[i].outcome == SG_UPDATE_APPLIED;
    for (size_t i = 0; !are_all_applied && i < request->n_items; i++) {
        sg_buf_uint(&request->result, adds[i].outcome);
        sg_buf_int(&request->result, adds[i].entry->generation.accumulator.stamp);
    }
    return sg_buf_status(&request->result, err);
}

static void apply(sg_stats_request *request, const sg_item *item, const judged_add *add)
{
    sg_registry_count_add(request->registry, add->entry, add->outcome);
    request->counters->n_adds[add->outcome]++;
    if (add->outcome == SG_UPDATE_REPEATED)
        sg_end_leases_of_add(request, add->entry, &add->update);
    if (add->outcome != SG_UPDATE_APPLIED)
        return;
    /* A prepared merge cannot fail. If one did, stopping is better than acknowledging it. */
    request->journal->changes.failed |= sg_entry_merge(add->entry, &add->update, NULL) != SG_OK;
    sg_stats_journal_added(request->journal, add->entry, item);
}

/* Gives up independence from the order of adds, rather than take much memory or refuse the next one. */
static void compact_if_due(sg_stats_request *request, sg_entry *entry)
{
    void *sum = entry->generation.sum;
    if (!entry->type->compact ||
        !(entry->type->size(sum).wants_compaction || sg_registry_is_tight(request->registry, entry)) ||
        !entry->type->compact(sum))
        return;
    sg_stats_journal_replaced(request->journal, entry);
    sg_registry_recount(request->registry, entry);
}

sg_status sg_serve_add(sg_stats_request *request, sg_error *err)
{
    if (request->n_bytes > SG_MAX_ADD_BYTES)
        return sg_fail(err, SG_ELIMIT, "an add has at most %d MiB; send it in batches",
                       SG_MAX_ADD_BYTES >> 20);
    judged_add *adds = sg_pool_alloc(&request->pool, request->n_items, sizeof *adds);
    if (!adds)
        return sg_fail_memory(err);
    sg_status rc;
    request->registry->last_mark++;
    for (size_t i = 0; i < request->n_items; i++) {
        SG_TRY_DONE(sg_registry_get(request->registry, &request->items[i], &adds[i].entry, err));
        SG_TRY_DONE(sg_entry_blame(adds[i].entry, prepare(request, &request->items[i], &adds[i], err), err));
    }
    rc = write_result(request, adds, err);
done:
    for (size_t i = 0; i < request->n_items && adds[i].entry; i++) {
        if (rc == SG_OK)
            apply(request, &request->items[i], &adds[i]);
        else
            adds[i].entry->type->abandon(adds[i].entry->generation.sum);
        sg_registry_recount(request->registry, adds[i].entry);
    }
    for (size_t i = 0; rc == SG_OK && i < request->n_items; i++)
        if (adds[i].outcome == SG_UPDATE_APPLIED)
            compact_if_due(request, adds[i].entry);
    for (size_t i = 0; rc == SG_OK && i < request->n_items; i++)
        if (adds[i].outcome == SG_UPDATE_APPLIED && adds[i].entry->embedding)
            rc = sg_embedding_flush_if_due(request, adds[i].entry, err);
    return rc;
}
