/* The table of clients, the numbering of their writes, and their stored records. */
#include "coordinator/stats/sessions.h"

#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/protobuf.h"

enum { MAX_OUTCOME_BYTES = 4 << 20, MAX_TOTAL_OUTCOME_BYTES = 256 << 20 };

void sg_sessions_release(sg_sessions *sessions)
{
    HASH_CLEAR(hh, sessions->by_id);
    for (sg_session *session = sessions->by_use, *next; session; session = next) {
        next = session->next;
        sg_buf_release(&session->outcomes);
        free(session);
    }
    sg_changes_release(&sessions->changes);
}

sg_session *sg_sessions_find(const sg_sessions *sessions, uint64_t id)
{
    sg_session *session;
    HASH_FIND(hh, sessions->by_id, &id, sizeof id, session);
    return session;
}

static sg_status insert(sg_sessions *sessions, uint64_t id, sg_session **out, sg_error *err)
{
    sg_session *session = calloc(1, sizeof *session);
    if (!session)
        return sg_fail_memory(err);
    session->id = id;
    HASH_ADD(hh, sessions->by_id, id, sizeof id, session);
    SG_TRY(SG_ON_FAILURE(sg_memory_status(session->hh.tbl, err), free(session)));
    DL_APPEND(sessions->by_use, session);
    *out = session;
    return SG_OK;
}

static void mark_dirty(sg_sessions *sessions, sg_session *session)
{
    if (!session->dirty_prev && !sessions->is_volatile)
        DL_APPEND2(sessions->dirty, session, dirty_prev, dirty_next);
}

static void mark_clean(sg_sessions *sessions, sg_session *session)
{
    if (session->dirty_prev)
        DL_DELETE2(sessions->dirty, session, dirty_prev, dirty_next);
    session->dirty_prev = NULL;
}

/* With no record, deletes it. */
static void store(sg_sessions *sessions, uint64_t id, sg_buf *record)
{
    SG_SCOPED(sg_buf) key = {0};
    sg_buf_printf(&key, SG_SESSION_KEY_PREFIX);
    sg_key_put_number(&key, id);
    sessions->changes.failed |= key.failed;
    if (record)
        sg_changes_put_buf(&sessions->changes, sg_buf_bytes(&key), record);
    else
        sg_changes_delete(&sessions->changes, sg_buf_bytes(&key));
}

void sg_sessions_forget(sg_sessions *sessions, uint64_t id)
{
    sg_session *session = sg_sessions_find(sessions, id);
    if (!session)
        return;
    if (!sessions->is_volatile)
        store(sessions, id, NULL);
    sessions->outcome_bytes -= session->outcomes.size;
    mark_clean(sessions, session);
    DL_DELETE(sessions->by_use, session);
    HASH_DELETE(hh, sessions->by_id, session);
    sg_buf_release(&session->outcomes);
    free(session);
}

/* Spares the session that was used last. */
static void enforce_limits(sg_sessions *sessions)
{
    while (sessions->by_use->next && (HASH_COUNT(sessions->by_id) > sessions->max_count ||
                                      sessions->outcome_bytes > MAX_TOTAL_OUTCOME_BYTES)) {
        sg_sessions_forget(sessions, sessions->by_use->id);
        sessions->n_forgotten++;
    }
}

sg_status sg_sessions_issue(sg_sessions *sessions, uint64_t *id, sg_error *err)
{
    sg_session *session;
    do /* Hashed, so that an id does not give the seed away. */
        *id = sg_hash(sessions->seed,
                      (sg_bytes){(const uint8_t *)&(uint64_t){sessions->n_issued++}, sizeof *id});
    while (!*id || sg_sessions_find(sessions, *id));
    SG_TRY(insert(sessions, *id, &session, err));
    mark_dirty(sessions, session);
    enforce_limits(sessions);
    return SG_OK;
}

static void acknowledge(sg_sessions *sessions, sg_session *session, uint64_t sequence)
{
    session->acknowledged = sequence;
    sg_cursor rest = sg_cursor_of(sg_buf_bytes(&session->outcomes)), in = rest;
    for (sg_outcome outcome; sg_outcome_read(&in, &outcome) && outcome.sequence <= sequence;)
        rest = in;
    sessions->outcome_bytes -= session->outcomes.size - rest.left;
    session->outcomes.size = rest.left;
    if (rest.left)
        memmove(session->outcomes.data, rest.at, rest.left);
    else
        sg_buf_release(&session->outcomes);
}

sg_status sg_sessions_admit(sg_sessions *sessions, uint64_t id, uint64_t sequence, uint64_t acknowledged,
                            sg_session **out, bool *is_new, sg_error *err)
{
    sg_session *session = *out = sg_sessions_find(sessions, id);
    if (session && acknowledged > session->last_sequence && sequence > acknowledged) {
        /* The store was put back from a backup, which knows less than the client. */
        sg_sessions_forget(sessions, id);
        session = NULL;
    }
    if (!session)
        return sg_fail(err, SG_ENOTFOUND, "the coordinator does not know client %016" PRIx64, id);
    DL_DELETE(sessions->by_use, session);
    DL_APPEND(sessions->by_use, session);
    if (sequence > session->last_sequence + 1)
        return sg_fail(err, SG_EBUSY, "write %" PRIu64 " came before write %" PRIu64, sequence,
                       session->last_sequence + 1);
    if (sequence <= SG_MAX(acknowledged, session->acknowledged))
        return sg_fail(err, SG_EINVAL, "write %" PRIu64 " was acknowledged, and its outcome forgotten",
                       sequence);
    if (acknowledged > session->acknowledged)
        acknowledge(sessions, session, acknowledged);
    *is_new = sequence > session->last_sequence;
    if (*is_new && (sequence - session->acknowledged > SG_MAX_UNACKNOWLEDGED ||
                    session->outcomes.size > MAX_OUTCOME_BYTES))
        return sg_fail(err, SG_EBUSY, "too many writes are unacknowledged");
    return SG_OK;
}

void sg_sessions_record(sg_sessions *sessions, sg_session *session, sg_status status, sg_bytes result)
{
    session->last_sequence++;
    mark_dirty(sessions, session);
    if (status == SG_OK && !result.size)
        return;
    sessions->outcome_bytes -= session->outcomes.size;
    sg_outcome_write(&(sg_outcome){session->last_sequence, status, result}, &session->outcomes);
    sessions->outcome_bytes += session->outcomes.size;
    sessions->changes.failed |= session->outcomes.failed;
    enforce_limits(sessions);
}

sg_status sg_session_recall(const sg_session *session, uint64_t sequence, sg_buf *result, sg_error *err)
{
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&session->outcomes));
    for (sg_outcome outcome; sg_outcome_read(&in, &outcome);) {
        if (outcome.sequence != sequence)
            continue;
        SG_TRY(sg_outcome_status(&outcome, err));
        sg_buf_put(result, outcome.result.data, outcome.result.size);
    }
    return SG_OK;
}

bool sg_sessions_are_dirty(const sg_sessions *sessions)
{
    return sessions->dirty || sessions->changes.count || sessions->changes.failed;
}

void sg_sessions_take(sg_sessions *sessions, sg_changes *out)
{
    for (sg_session *session; (session = sessions->dirty);) {
        sg_buf record = {0};
        sg_buf_uint(&record, SG_STATS_FORMAT);
        sg_buf_proto(&record, sg_StatsClientRecord_fields,
                     &(sg_StatsClientRecord){session->last_sequence, session->acknowledged});
        sg_buf_sized(&record, sg_buf_bytes(&session->outcomes));
        store(sessions, session->id, &record);
        mark_clean(sessions, session);
    }
    sg_changes_move(out, &sessions->changes);
}

sg_status sg_sessions_load(sg_sessions *sessions, sg_cursor key, sg_bytes value, sg_error *err)
{
    sg_cursor in = sg_cursor_of(value);
    sg_session *session;
    uint64_t id = sg_key_get_number(&key);
    SG_TRY(sg_cursor_finish(&key, "key of a client's record", err));
    uint64_t version;
    SG_TRY(sg_stats_format_read(&in, &version, err));
    SG_TRY(insert(sessions, id, &session, err));
    sg_StatsClientRecord record = {0};
    if (version == 1) {
        sg_format1_read_client(&in, &record, &session->outcomes);
    } else {
        sg_cursor_proto(&in, sg_StatsClientRecord_fields, &record);
        sg_bytes outcomes = sg_cursor_sized(&in);
        if (outcomes.size)
            sg_buf_put(&session->outcomes, outcomes.data, outcomes.size);
    }
    session->last_sequence = record.last_sequence;
    session->acknowledged = record.acknowledged;
    sessions->outcome_bytes += session->outcomes.size;
    SG_TRY(sg_buf_status(&session->outcomes, err));
    return sg_cursor_finish(&in, "record of a client", err);
}
