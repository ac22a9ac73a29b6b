/* What the server remembers of each client, so that a resent write counts once and gets its first outcome.
 * Most outcomes are a plain success, which the last sequence implies. The others are kept until the client
 * has acknowledged them. A session's record, "stats/c" id, is committed with the changes that it describes.
 */
#ifndef SG_COORDINATOR_STATS_SESSIONS_H
#define SG_COORDINATOR_STATS_SESSIONS_H

#include "coordinator/stats/journal.h"

#define SG_SESSION_KEY_PREFIX SG_STATS_KEY_PREFIX "c"

typedef struct sg_session {
    UT_hash_handle hh;
    uint64_t id, last_sequence, acknowledged;
    sg_buf outcomes;                /* Each an sg_outcome. */
    struct sg_session *prev, *next; /* In order of last use. */
    struct sg_session *dirty_prev, *dirty_next;
    uint64_t ack_peer, ack_batch; /* The last acknowledgement that was promised. */
} sg_session;

/* Starts with its first three members, and the rest zero. */
typedef struct {
    size_t max_count;
    uint64_t seed;
    bool is_volatile;
    sg_session *by_id, *by_use, *dirty;
    uint64_t n_issued, n_forgotten;
    size_t outcome_bytes;
    sg_changes changes; /* Remembers a failed allocation. */
} sg_sessions;

void sg_sessions_release(sg_sessions *sessions);
/* Makes room by forgetting the clients that have been quiet longest. */
SG_NODISCARD sg_status sg_sessions_issue(sg_sessions *sessions, uint64_t *id, sg_error *err);
sg_session *sg_sessions_find(const sg_sessions *sessions, uint64_t id);
void sg_sessions_forget(sg_sessions *sessions, uint64_t id);

/* Decides on a write: new, seen before, or refused. */
SG_NODISCARD sg_status sg_sessions_admit(sg_sessions *sessions, uint64_t id, uint64_t sequence,
                                         uint64_t acknowledged, sg_session **out, bool *is_new,
                                         sg_error *err);
/* Records the outcome of the session's next write. */
void sg_sessions_record(sg_sessions *sessions, sg_session *session, sg_status status, sg_bytes result);
/* The outcome of a write that it has seen. */
SG_NODISCARD sg_status sg_session_recall(const sg_session *session, uint64_t sequence, sg_buf *result,
                                         sg_error *err);

bool sg_sessions_are_dirty(const sg_sessions *sessions);
void sg_sessions_take(sg_sessions *sessions, sg_changes *out);
/* The key comes without SG_SESSION_KEY_PREFIX. */
SG_NODISCARD sg_status sg_sessions_load(sg_sessions *sessions, sg_cursor key, sg_bytes value, sg_error *err);

#endif
