/* What a large request does ahead of its turn, a little at each tick, so that it then takes no time. None of
 * this changes what any client sees. */
#include "coordinator/stats/operations.h"

enum { MIN_STAGED_REQUEST = 4 << 20, MIN_STAGED_ITEM = 64 << 10 };

bool sg_settle_ahead(sg_stats_request *request)
{
    if (!request->host->compute || !request->registry->counts[SG_KIND_QUANTILE] ||
        sg_stats_select(request, SG_SELECT_NO_PARAMS | SG_SELECT_MAY_BE_NONE, NULL) != SG_OK)
        return true;
    for (size_t n_bytes = 0; request->n_settled < request->selection.count; request->n_settled++) {
        const sg_entry *entry = request->selection.choices[request->n_settled].entry;
        if ((request->is_runnable = n_bytes > SG_COPY_ALLOWANCE))
            return false;
        n_bytes += entry->type->settle ? entry->type->settle(entry->generation.sum) : 0;
    }
    return true;
}

/* One that is too large to be put is left to be refused. */
static bool is_worth_staging(const sg_stats_request *request, const sg_item *item)
{
    return item->kind == SG_KIND_PARAM && item->data.size >= MIN_STAGED_ITEM &&
           item->data.size <= request->registry->max_bytes / 2;
}

bool sg_stage_ahead(sg_stats_request *request)
{
    if (request->journal->is_off || request->n_bytes < MIN_STAGED_REQUEST ||
        (!request->staged && !SG_POOL_NEW(&request->pool, request->staged, request->n_items)))
        return true;
    for (size_t i = 0; i < request->n_items; i++)
        if (is_worth_staging(request, &request->items[i]) &&
            !sg_stats_journal_stage(request->journal, &request->items[i], &request->staged[i]))
            return false;
    return true;
}

void sg_discard_staged(sg_stats_request *request)
{
    for (size_t i = 0; request->staged && i < request->n_items; i++)
        sg_stats_journal_unstage(request->journal, &request->staged[i]);
}
