/* When a wait ends, and what its timeout says. An entry that does not exist yet is waited for too. */
#include <inttypes.h>

#include "coordinator/stats/operations.h"

sg_status sg_wait_check(const sg_stats_request *request, sg_error *err)
{
    if (request->n_bytes > SG_MAX_BODY_SIZE && !(request->n_items && request->items->flags & SG_ITEM_VALUES))
        return sg_fail(err, SG_ELIMIT, "a wait carries no data");
    if (request->n_items != 1 || !request->items->name.size)
        return sg_fail(err, SG_EINVAL, "a wait is for one name");
    if ((unsigned)request->body.condition > _sg_StatsCondition_MAX)
        return sg_fail(err, SG_EINVAL, "unknown condition of a wait");
    if (request->body.condition == sg_StatsCondition_STATS_SHARDS && request->body.count > SG_MAX_SHARDS)
        return sg_fail(err, SG_ELIMIT, "there are at most %d shards", SG_MAX_SHARDS);
    return SG_OK;
}

static bool is_met(const sg_accumulator *accumulator, int64_t stamp, const sg_StatsRequest *body)
{
    switch (body->condition) {
    case sg_StatsCondition_STATS_STAMP_AT_LEAST:
        return accumulator->stamp >= stamp;
    case sg_StatsCondition_STATS_STAMP_OTHER_THAN:
        return accumulator->stamp != stamp;
    case sg_StatsCondition_STATS_UPDATES:
        return accumulator->stamp == stamp && accumulator->n_updates >= body->count;
    default:
        return accumulator->stamp == stamp && sg_accumulator_covers(accumulator, body->count);
    }
}

void sg_wait_explain_timeout(const sg_entry *entry, int64_t stamp, const sg_StatsRequest *body,
                             sg_error *outcome)
{
    const sg_accumulator *accumulator = entry ? &entry->generation.accumulator : NULL;
    SG_SCOPED(sg_buf) names = {0};
    size_t n_missing = entry && body->condition == sg_StatsCondition_STATS_SHARDS
                           ? sg_accumulator_name_missing(accumulator, body->count, &names)
                           : 0;
    if (!entry)
        sg_error_set(outcome, SG_ETIMEOUT, "timed out; it does not exist");
    else if (body->condition < sg_StatsCondition_STATS_UPDATES || accumulator->stamp != stamp)
        sg_error_set(outcome, SG_ETIMEOUT, "timed out; the stamp is still %" PRId64, accumulator->stamp);
    else if (body->condition == sg_StatsCondition_STATS_UPDATES)
        sg_error_set(outcome, SG_ETIMEOUT, "timed out with %" PRIu64 " of %" PRIu64 " updates",
                     accumulator->n_updates, body->count);
    else
        sg_error_set(outcome, SG_ETIMEOUT, "timed out with %zu of %" PRIu64 " shards missing: %s", n_missing,
                     body->count, names.failed ? "" : (const char *)names.data);
}

/* A wait for an embedding's values does not wait for one to be created beside an accumulator of its name. */
static const sg_entry *find_namesake(sg_registry *registry, const sg_item *item)
{
    sg_item any = {SG_KIND_ANY, .container = item->container, .name = item->name};
    sg_entry *found = NULL;
    /* Of several accumulators, the first is left in `found`. */
    bool may_have = item->flags & SG_ITEM_VALUES &&
                    sg_registry_resolve(registry, &any, SG_SELECT_NO_PARAMS, &found, NULL) != SG_ENOMEM;
    return may_have ? found : NULL;
}

static bool judge(sg_stats_request *request, bool is_overdue, const sg_job_view *job, sg_error *outcome)
{
    const sg_item *item = request->items;
    const sg_StatsRequest *body = &request->body;
    sg_entry *entry;
    const sg_entry *namesake;
    char label[SG_LABEL_SIZE];
    unsigned flags = body->condition >= sg_StatsCondition_STATS_UPDATES ? SG_SELECT_NO_PARAMS : 0;
    if (sg_registry_resolve(request->registry, item, flags, &entry, outcome) != SG_OK)
        entry = NULL;
    else if (entry && is_met(&entry->generation.accumulator, item->stamp, body))
        outcome->status = SG_OK;
    else if (entry && body->condition >= sg_StatsCondition_STATS_UPDATES &&
             sg_entry_is_past(entry, item->stamp))
        sg_error_set(outcome, SG_ESTALE, "the stamp is %" PRId64 ", past %" PRId64,
                     entry->generation.accumulator.stamp, item->stamp);
    else if (!entry && (namesake = find_namesake(request->registry, item)))
        sg_error_set(outcome, SG_ENOTFOUND, "it does not exist; that name has a %s", namesake->type->noun);
    else if (job->end)
        sg_error_set(outcome, SG_ESTALE, "%sthe job is over (%s), after %" PRIu64 " rounds",
                     entry ? "" : "it does not exist, and ", job->end, job->round);
    else if (is_overdue)
        sg_wait_explain_timeout(entry, item->stamp, body, outcome);
    else
        return false;
    sg_error_prefix(outcome, outcome->status, "%s", sg_item_label(item, label));
    if (entry && entry->kind == SG_KIND_PARAM && outcome->status == SG_OK)
        outcome->status = sg_stats_report(request, entry, &(sg_key_filter){0}, outcome);
    else if (entry && entry->embedding && item->flags & SG_ITEM_VALUES && outcome->status == SG_OK)
        outcome->status = sg_embedding_report(request, entry, item, outcome);
    else if (entry)
        sg_entry_report(entry, &request->result);
    return true;
}

bool sg_wait_ends(sg_stats_request *request, bool is_overdue, sg_error *outcome)
{
    const sg_service_host *host = request->host;
    sg_job_view job = {0};
    uint64_t id;
    if (!host->view_job || !sg_is_job_container(request->items->container, &id))
        return judge(request, is_overdue, &job, outcome);
    if (host->view_job(host->context, id, SG_VIEW_ROUND, &job, outcome) != SG_OK)
        return true;
    /* Until the round has come, the job's entries are not worth making. */
    sg_accumulator round = {(int64_t)job.round};
    bool has_come = is_met(&round, request->items->stamp, &request->body);
    if (!has_come && !job.end && !is_overdue)
        return false;
    sg_status rc =
        sg_job_container_open(&request->job, request->registry, host, request->items, 1, has_come, outcome);
    bool ends = rc == SG_OK ? judge(request, is_overdue, &job, outcome) : !request->job.must_wait;
    sg_job_container_close(&request->job, request->registry);
    return ends;
}
