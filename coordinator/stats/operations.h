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
    uint64_t n_closed;
    bool (*is_open)(const void *context, sg_peer peer);
    const void *context;
} sg_connections;

typedef struct {
    sg_registry *registry;
    sg_stats_journal *journal;
    sg_stats_counters *counters;
    const sg_service_host *host;
    const sg_connections *connections;
    sg_peer peer;
    uint64_t now_ms;
    sg_StatsRequest body;
    uint64_t id; /* The same when a write is resent. */
    sg_item *items;
    size_t n_items, item_capacity, n_bytes;
    sg_job_container job;
    sg_selection selection; /* For the operation's use. */
    sg_pool pool;           /* Likewise. */
    size_t inline_bytes;    /* Of the summaries that it has written in the loop. */
    size_t n_settled;       /* Of the selection. */
    sg_staged_item *staged; /* NULL, or one for each item. */

    /* When one that is parked wants its next turn, at the latest: at once, or else at that time, if not 0. */
    bool is_runnable;
    uint64_t retry_at_ms;

    sg_buf result;      /* A write's is small, and is kept in case the write is resent. */
    sg_reports reports; /* If there are any, they are sent instead. */
} sg_stats_request;

typedef sg_status sg_stats_operation(sg_stats_request *request, sg_error *err);

sg_stats_operation sg_serve_create, sg_serve_add, sg_serve_flush, sg_serve_restore, sg_serve_reset,
    sg_serve_delete, sg_serve_limit;
sg_stats_operation sg_serve_read, sg_serve_history, sg_serve_list, sg_serve_renew;

/* Replies to a flush that has happened, from the history. */
sg_stats_operation sg_serve_reply_flushed;
/* The flush that the choice asks for, if the history has it. */
const sg_flushed *sg_stats_find_flush(const sg_stats_request *request, const struct sg_choice *choice);
SG_NODISCARD sg_status sg_stats_select(sg_stats_request *request, unsigned flags, sg_error *err);
/* Whether the entry's summary must be left for another thread, as the request has written enough in the loop.
 */
bool sg_stats_defers(sg_stats_request *request, const sg_entry *entry);

/* Each does some of its work, and returns whether that is done. The first merges the sketches that the
 * request will read, and the second stores the large parameters that it will put. */
bool sg_settle_ahead(sg_stats_request *request);
bool sg_stage_ahead(sg_stats_request *request);
void sg_discard_staged(sg_stats_request *request);

/* A wait's item, and its condition in `body`. */
SG_NODISCARD sg_status sg_wait_check(const sg_stats_request *request, sg_error *err);
/* Whether the wait has ended. If so, *outcome says how, and the result has the entry as it stands. */
bool sg_wait_ends(sg_stats_request *request, bool is_overdue, sg_error *outcome);
/* `entry` may be NULL. */
void sg_wait_explain_timeout(const sg_entry *entry, int64_t stamp, const sg_StatsRequest *body,
                             sg_error *outcome);
/* Like sg_wait_ends. */
bool sg_lease_ends(sg_stats_request *request, bool is_overdue, sg_error *outcome);
/* For an add that was dropped because one of its shards had counted: the sender's other shards are free
 * again. */
void sg_end_leases_of_add(const sg_stats_request *request, sg_entry *entry, const sg_update *update);
/* Adds a report of the entry as it stands, with its contents. */
SG_NODISCARD sg_status sg_stats_report(sg_stats_request *request, const sg_entry *entry,
                                       const sg_key_filter *filter, sg_error *err);
/* Appends an item for the entry as it stands, without them. */
void sg_entry_report(const sg_entry *entry, sg_buf *out);
/* The same, up to its data. */
size_t sg_entry_begin_report(const sg_entry *entry, sg_buf *out);

/* These are for an entry that has an embedding. The first is for an add that would be applied. */
SG_NODISCARD sg_status sg_embedding_check_add(const sg_entry *entry, const sg_update *update, sg_error *err);
/* Flushes it to the next stamp if it does that by itself, and all its shards are in. */
SG_NODISCARD sg_status sg_embedding_flush_if_due(sg_stats_request *request, sg_entry *entry, sg_error *err);
/* Adds a report of the values that the item asks for, or else of all that it has. */
SG_NODISCARD sg_status sg_embedding_report(sg_stats_request *request, const sg_entry *entry,
                                           const sg_item *item, sg_error *err);

/* The rows in a request that replaces an embedding's. */
typedef struct {
    sg_saved_rows saved;
    sg_bytes bytes; /* Theirs, in `owner`. */
    sg_blob *owner;
    size_t added_bytes; /* Of memory. */
} sg_embedding_put;

/* Takes the rows off the front of the contents' data, which leaves any gradients, and off the budget. */
SG_NODISCARD sg_status sg_embedding_prepare_put(const sg_entry *entry, sg_item *contents, sg_budget *budget,
                                                sg_embedding_put *out, sg_error *err);
/* Applies a flush that has been prepared. */
void sg_stats_flush(sg_stats_request *request, sg_entry *entry, sg_flushed *flushed, sg_generation *next);

#endif
