/* What each request does to the entries. One that fails changes nothing. */
#ifndef SG_COORDINATOR_STATS_OPERATIONS_H
#define SG_COORDINATOR_STATS_OPERATIONS_H

#include "coordinator/stats/job_container.h"
#include "coordinator/stats/journal.h"
#include "stats.pb.h"

typedef struct {
    uint64_t n_adds[SG_UPDATE_OUTCOMES], n_flushes, n_resent, n_failed;
    uint64_t n_commits; /* With the one under way. */
} sg_stats_counters;

typedef struct {
    sg_registry *registry;
    sg_stats_journal *journal;
    sg_stats_counters *counters;
    const sg_service_host *host;
    sg_StatsRequest body;
    uint64_t id; /* The same when a write is resent. */
    sg_item *items;
    size_t n_items, item_capacity, n_bytes;
    sg_job_container job;
    sg_selection selection; /* For the operation's use. */
    sg_pool pool;           /* Likewise. */

    sg_buf result;      /* A write's is small, and is kept in case the write is resent. */
    sg_reports reports; /* If there are any, they are sent instead. */
} sg_stats_request;

typedef sg_status sg_stats_operation(sg_stats_request *request, sg_error *err);

sg_stats_operation sg_serve_create, sg_serve_add, sg_serve_flush, sg_serve_restore, sg_serve_reset,
    sg_serve_delete;
sg_stats_operation sg_serve_read, sg_serve_history, sg_serve_list;

/* Replies to a flush that has happened, from the history. */
sg_stats_operation sg_serve_reply_flushed;
/* The flush that the choice asks for, if the history has it. */
const sg_flushed *sg_stats_find_flush(const sg_stats_request *request, const struct sg_choice *choice);
SG_NODISCARD sg_status sg_stats_select(sg_stats_request *request, unsigned flags, sg_error *err);

/* A wait's item, and its condition in `body`. */
SG_NODISCARD sg_status sg_wait_check(const sg_stats_request *request, sg_error *err);
/* Whether the wait has ended. If so, *outcome says how, and the result has the entry as it stands. */
bool sg_wait_ends(sg_stats_request *request, bool is_overdue, sg_error *outcome);
/* Appends an item for the entry as it stands. */
void sg_entry_report(const sg_entry *entry, bool with_data, sg_buf *out);

#endif
