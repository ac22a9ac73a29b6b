/* Hands out the shards that have not counted yet, each to one worker at a time. A lease only saves work: a
 * shard counts once whoever adds it. So leases are not stored, and they go with their generation. */
#include <inttypes.h>

#include "coordinator/stats/operations.h"

/* Ends the leases of the connections that have closed since the last look. */
static void end_lost_leases(sg_leases *leases, const sg_connections *connections)
{
    if (leases->n_closed == connections->n_closed)
        return;
    leases->n_closed = connections->n_closed;
    for (sg_shard_lease *lease = leases->by_shard; lease < leases->by_shard + leases->count; lease++)
        if (lease->holder && !connections->is_open(connections->context, lease->holder))
            *lease = (sg_shard_lease){0};
}

static sg_status open_leases(sg_stats_request *request, sg_entry *entry, size_t n_shards, sg_error *err)
{
    sg_leases *leases = &entry->generation.leases;
    end_lost_leases(leases, request->connections);
    if (n_shards <= leases->count)
        return SG_OK;
    size_t added_bytes = (n_shards - leases->count) * sizeof *leases->by_shard;
    SG_TRY(sg_budget_check(sg_registry_budget(request->registry, entry), added_bytes, err));
    sg_shard_lease *grown = reallocarray(leases->by_shard, n_shards, sizeof *grown);
    SG_TRY(sg_memory_status(grown, err));
    memset(grown + leases->count, 0, added_bytes);
    leases->by_shard = grown;
    leases->count = n_shards;
    sg_registry_recount(request->registry, entry);
    return SG_OK;
}

static void grant(sg_stats_request *request, sg_shard_lease *lease, uint32_t shard)
{
    *lease = (sg_shard_lease){request->body.outlives_connection ? 0 : request->peer,
                              request->now_ms + request->body.lease_ms};
    sg_buf_put(&request->result, &shard, sizeof shard);
}

static sg_status find_accumulator(sg_stats_request *request, sg_entry **out, sg_error *err)
{
    if (request->n_items != 1 || !request->items->name.size)
        return sg_fail(err, SG_EINVAL, "a lease is for one accumulator");
    if (request->items->kind == SG_KIND_PARAM || sg_is_job_container(request->items->container, NULL))
        return sg_fail(err, SG_ETYPE, "a parameter has no shards to lease");
    return sg_registry_resolve(request->registry, request->items, SG_SELECT_NO_PARAMS, out, err);
}

/* SG_ETIMEOUT, with no message, if it must wait for the shards of others. */
static sg_status lease_free_shards(sg_stats_request *request, sg_entry *entry, sg_error *err)
{
    const sg_accumulator *accumulator = &entry->generation.accumulator;
    size_t n_shards = request->body.count, n_wanted = request->body.max_shards;
    SG_TRY(open_leases(request, entry, n_shards, err));
    request->retry_at_ms = 0;
    for (size_t shard = 0;
         n_wanted && (shard = sg_accumulator_next_missing(accumulator, shard, n_shards)) < n_shards;
         shard++) {
        sg_shard_lease *lease = &entry->generation.leases.by_shard[shard];
        if (lease->until_ms <= request->now_ms) {
            grant(request, lease, (uint32_t)shard);
            n_wanted--;
        } else if (!request->retry_at_ms || lease->until_ms < request->retry_at_ms) {
            request->retry_at_ms = lease->until_ms;
        }
    }
    return n_wanted == request->body.max_shards && request->retry_at_ms ? SG_ETIMEOUT : SG_OK;
}

static sg_status try_lease(sg_stats_request *request, sg_entry **entry, sg_error *err)
{
    const sg_StatsRequest *body = &request->body;
    if (!body->count || body->count > SG_MAX_SHARDS)
        return sg_fail(err, SG_ERANGE, "a lease is among 1 to %d shards", SG_MAX_SHARDS);
    if (!body->max_shards || !body->lease_ms)
        return sg_fail(err, SG_ERANGE, "a lease is for at least one shard, and some time");
    SG_TRY(find_accumulator(request, entry, err));
    if (*entry && (*entry)->generation.accumulator.stamp == request->items->stamp)
        return lease_free_shards(request, *entry, err);
    return *entry && sg_entry_is_past(*entry, request->items->stamp) ? SG_OK : SG_ETIMEOUT;
}

/* The result is the shards. There are none once all have counted, or the stamp is past. */
bool sg_lease_ends(sg_stats_request *request, bool is_overdue, sg_error *outcome)
{
    sg_entry *entry = NULL;
    char label[SG_LABEL_SIZE];
    outcome->status = try_lease(request, &entry, outcome);
    if (outcome->status == SG_ETIMEOUT && !is_overdue)
        return false;
    if (outcome->status == SG_ETIMEOUT)
        sg_wait_explain_timeout(
            entry, request->items->stamp,
            &(sg_StatsRequest){.condition = sg_StatsCondition_STATS_SHARDS, .count = request->body.count},
            outcome);
    if (outcome->status != SG_OK && request->n_items)
        sg_error_prefix(outcome, outcome->status, "%s", sg_item_label(request->items, label));
    return true;
}

/* The result is those of the shards that the caller still has: they have not counted, nor gone to another. */
sg_status sg_serve_renew(sg_stats_request *request, sg_error *err)
{
    sg_entry *entry;
    sg_update update;
    SG_TRY(find_accumulator(request, &entry, err));
    if (!entry)
        return sg_registry_fail_not_found(request->registry, request->items, err);
    const sg_accumulator *accumulator = &entry->generation.accumulator;
    SG_TRY(sg_update_of(request->items, &request->pool, &update, err));
    size_t n_shards = 0;
    for (size_t i = 0; i < update.n_shards; i++)
        n_shards = SG_MAX(n_shards, (size_t)update.shards[i] + 1);
    if (n_shards > SG_MAX_SHARDS || update.n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_ERANGE, "shard numbers must stay below %d", SG_MAX_SHARDS);
    if (update.stamp != accumulator->stamp)
        return SG_OK;
    SG_TRY(sg_entry_blame(entry, open_leases(request, entry, n_shards, err), err));
    for (size_t i = 0; i < update.n_shards; i++) {
        uint32_t shard = update.shards[i];
        sg_shard_lease *lease = &entry->generation.leases.by_shard[shard];
        bool is_own = lease->holder == (request->body.outlives_connection ? 0 : request->peer);
        if ((is_own || lease->until_ms <= request->now_ms) &&
            sg_accumulator_next_missing(accumulator, shard, shard + 1) == shard)
            grant(request, lease, shard);
    }
    return SG_OK;
}

void sg_end_leases_of_add(const sg_stats_request *request, sg_entry *entry, const sg_update *update)
{
    sg_leases *leases = &entry->generation.leases;
    for (size_t i = 0; i < update->n_shards; i++)
        if (update->shards[i] < leases->count && leases->by_shard[update->shards[i]].holder == request->peer)
            leases->by_shard[update->shards[i]] = (sg_shard_lease){0};
}
