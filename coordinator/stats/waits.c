/* When a wait ends, and what its timeout says. An entry that does not exist yet is waited for too. */
#include <inttypes.h>

#include "coordinator/stats/operations.h"

sg_status sg_wait_check(const sg_stats_request *request, sg_error *err)
{
    if (request->n_items != 1 || request->items->kind == SG_KIND_ANY || !request->items->name.size)
        return sg_fail(err, SG_EINVAL, "a wait is for one kind and name");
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

static void name_missing_shards(const sg_accumulator *accumulator, size_t count, sg_error *outcome)
{
    sg_buf text = {0};
    size_t n_missing = sg_accumulator_name_missing(accumulator, count, &text);
    sg_error_set(outcome, SG_ETIMEOUT, "timed out with %zu of %zu shards missing: %s", n_missing, count,
                 text.failed ? "" : (const char *)text.data);
    sg_buf_release(&text);
}

static void explain_timeout(const sg_entry *entry, int64_t stamp, const sg_StatsRequest *body,
                            sg_error *outcome)
{
    const sg_accumulator *accumulator = entry ? &entry->generation.accumulator : NULL;
    if (!entry)
        sg_error_set(outcome, SG_ETIMEOUT, "timed out; it does not exist");
    else if (body->condition < sg_StatsCondition_STATS_UPDATES || accumulator->stamp != stamp)
        sg_error_set(outcome, SG_ETIMEOUT, "timed out; the stamp is still %" PRId64, accumulator->stamp);
    else if (body->condition == sg_StatsCondition_STATS_UPDATES)
        sg_error_set(outcome, SG_ETIMEOUT, "timed out with %" PRIu64 " of %" PRIu64 " updates",
                     accumulator->n_updates, body->count);
    else
        name_missing_shards(accumulator, body->count, outcome);
}

static bool is_past(const sg_entry *entry, int64_t stamp)
{
    int64_t current = entry->generation.accumulator.stamp;
    return current > stamp || (current != stamp && sg_entry_find_flushed(entry, stamp));
}

bool sg_wait_ends(sg_registry *registry, const sg_item *item, const sg_StatsRequest *body, bool is_overdue,
                  sg_buf *reply, sg_error *outcome)
{
    sg_entry *entry;
    char label[SG_LABEL_SIZE];
    if (sg_registry_look_up(registry, item, &entry, outcome) != SG_OK)
        return true;
    if (entry && is_met(&entry->generation.accumulator, item->stamp, body))
        outcome->status = SG_OK;
    else if (entry && body->condition >= sg_StatsCondition_STATS_UPDATES && is_past(entry, item->stamp))
        sg_error_set(outcome, SG_ESTALE, "the stamp is %" PRId64 ", past %" PRId64,
                     entry->generation.accumulator.stamp, item->stamp);
    else if (is_overdue)
        explain_timeout(entry, item->stamp, body, outcome);
    else
        return false;
    sg_error_prefix(outcome, outcome->status, "%s", sg_item_label(item, label));
    if (entry)
        sg_entry_report(entry, entry->kind == SG_KIND_PARAM && outcome->status == SG_OK, reply);
    return true;
}
