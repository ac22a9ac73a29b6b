/* Keeps a coordinator from serving a history that has been superseded, and tells peers of a restore.
 *
 * Copies of a store share their cluster and their past, and part ways at their first commits, since each
 * start of a coordinator is a term with a random id. Only a restore supersedes other copies: of two, the
 * later wins. So the position that a peer has seen is one of these:
 *
 *   in this history                          it is served
 *   of another cluster, or before a restore  it is told what it lost, once
 *   anything else                            this coordinator is superseded, and stops for good
 *
 * The stored records are positions:
 *
 *   history/t N           the last of the term whose first commit was number N; each commit rewrites it
 *   history/superseded    the one that stopped this store's coordinator
 */
#include <inttypes.h>
#include <time.h>

#include "common/cluster/position.h"
#include "coordinator/core/state.h"

typedef struct {
    char text[32];
} time_text;

static time_text format_time(uint64_t unix_ms)
{
    time_text out = {"an unknown time"};
    struct tm utc;
    if (gmtime_r(&(time_t){(time_t)(unix_ms / 1000)}, &utc))
        strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S UTC", &utc);
    return out;
}

static void add_term(sg_coordinator *core, const sg_position *position)
{
    sg_history *history = &core->history;
    if (SG_GROW(history->terms, history->terms_capacity, history->n_terms + 1))
        history->terms[history->n_terms++] = *position;
    else
        sg_core_out_of_memory(core);
}

sg_status sg_fencing_restore(sg_coordinator *core, sg_bytes key, sg_bytes value, sg_error *err)
{
    sg_history *history = &core->history;
    sg_position stored;
    SG_TRY(sg_position_read(value, &stored, err));
    if (!history->position.cluster)
        return SG_OK;
    if (sg_bytes_compare(key, sg_bytes_of_text(SG_SUPERSEDED_KEY)) == 0) {
        history->superseded_by = stored;
        return SG_OK;
    }
    add_term(core, &stored);
    history->position.term = stored.term;
    history->position.commit = history->n_earlier_commits = stored.commit;
    history->position.committed_ms = stored.committed_ms;
    return SG_OK;
}

static void announce(sg_coordinator *core)
{
    const sg_position *later = &core->history.superseded_by;
    char why[256];
    if (later->restored_ms > core->history.position.restored_ms)
        snprintf(why, sizeof why, "its store was restored elsewhere at %s, and it lacks what followed there",
                 format_time(later->restored_ms).text);
    else
        snprintf(why, sizeof why,
                 "its store is an outdated copy, which lacks changes that were acknowledged as late as %s",
                 format_time(later->committed_ms).text);
    sg_error_set(&core->history.refusal, SG_ESUPERSEDED,
                 "the coordinator is superseded, and serves nothing: %s. Stop it and use the other store. To "
                 "keep this one and lose those changes, stop both and run 'statgrove store promote' on it",
                 why);
    sg_core_fault(core, "%s", core->history.refusal.message);
}

void sg_fencing_restored(sg_coordinator *core)
{
    if (sg_is_superseded(core))
        announce(core);
}

static sg_position position_of(const sg_coordinator *core, uint64_t ticket)
{
    sg_position position = core->history.position;
    position.term = core->config.history.term;
    position.commit = core->history.n_earlier_commits + ticket;
    position.committed_ms = core->config.history.started_unix_ms + core->now_ms - core->started_ms;
    return position;
}

static void put_position(sg_coordinator *core, sg_bytes key, const sg_position *position)
{
    sg_buf value = {0};
    sg_position_write(position, &value);
    sg_changes_put_buf(&core->effects->commit, key, &value);
}

void sg_fencing_record(sg_coordinator *core, uint64_t ticket)
{
    if (!core->history.position.cluster)
        return;
    sg_position position = position_of(core, ticket);
    SG_SCOPED(sg_buf) key = {0};
    sg_buf_printf(&key, SG_HISTORY_KEY_PREFIX "t");
    sg_key_put_number(&key, core->history.n_earlier_commits + 1);
    core->effects->commit.failed |= key.failed;
    put_position(core, sg_buf_bytes(&key), &position);
}

void sg_fencing_committed(sg_coordinator *core, uint64_t ticket, const sg_error *error)
{
    sg_history *history = &core->history;
    /* Whoever waits for an answer then asks again, and is refused. */
    if (history->stop_ticket && (error || ticket >= history->stop_ticket)) {
        history->stop_ticket = 0;
        core->effects->hangs_up = true;
    }
    if (error || !history->position.cluster)
        return;
    history->n_terms -= history->position.term == core->config.history.term;
    history->position = position_of(core, ticket);
    add_term(core, &history->position);
}

static const sg_position *find_term(const sg_history *history, uint64_t id)
{
    for (size_t i = history->n_terms; i-- > 0;)
        if (history->terms[i].term == id)
            return &history->terms[i];
    return NULL;
}

static bool contains(const sg_history *history, const sg_position *position)
{
    const sg_position *last = position->commit ? find_term(history, position->term) : position;
    return last && position->commit <= last->commit;
}

static void stop(sg_coordinator *core, const sg_position *later)
{
    core->history.superseded_by = *later;
    announce(core);
    put_position(core, sg_bytes_of_text(SG_SUPERSEDED_KEY), later);
    core->history.stop_ticket = sg_journal_take_ticket(core);
    for (size_t i = 0; i < core->n_runs; i++)
        if (core->runs[i]->job)
            sg_job_set_aside(core, core->runs[i]->job, SG_JOB_QUEUED);
    while (core->n_workers)
        sg_worker_state_free(core->workers[--core->n_workers]);
}

/* The last position of this history that the peer's shares, as far as can be told. A promoted copy may have
 * made commits of its own since they parted. NULL for a backup from before histories were kept. */
static const sg_position *find_last_kept(const sg_history *history, const sg_position *seen)
{
    bool has_all = contains(history, seen);
    const sg_position *last = has_all ? NULL : find_term(history, seen->term);
    for (size_t i = history->n_terms; !last && i-- > 0;) {
        const sg_position *term = &history->terms[i];
        if (term->restored_ms < history->position.restored_ms &&
            (has_all || term->committed_ms < seen->committed_ms))
            last = term;
    }
    return last;
}

static void describe_loss(const sg_coordinator *core, const sg_message *message, sg_error *out)
{
    const sg_history *history = &core->history;
    const sg_service *service = sg_service_for(core, message);
    uint64_t n_writes = service ? service->count_lost_writes(service->self, message) : 0;
    char own[80] = "";
    if (n_writes)
        snprintf(own, sizeof own, ", including %" PRIu64 " of this client's writes", n_writes);
    const sg_position *kept = find_last_kept(history, &message->position);
    if (message->position.cluster != history->position.cluster)
        sg_error_set(out, SG_ELOST,
                     "the coordinator has another store now: all that the one before acknowledged is lost%s",
                     own);
    else
        sg_error_set(
            out, SG_ELOST,
            "the coordinator's store was restored at %s: all that was acknowledged after %s is lost%s",
            format_time(history->position.restored_ms).text,
            kept ? format_time(kept->committed_ms).text : "its backup", own);
}

static void refuse(sg_coordinator *core, sg_peer peer, const sg_message *message, const sg_error *reason)
{
    sg_message refusal;
    sg_message_reply(&refusal, message, sg_ClusterType_MSG_REFUSED);
    sg_message_set_error(&refusal, reason);
    sg_outbox_add(&core->effects->send, peer, &refusal);
}

bool sg_fencing_admit(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    sg_history *history = &core->history;
    const sg_position *seen = &message->position, *own = &history->position;
    bool is_judged = seen->cluster && own->cluster && !sg_is_superseded(core);
    if (is_judged && (seen->cluster != own->cluster || seen->restored_ms < own->restored_ms)) {
        sg_error loss;
        describe_loss(core, message, &loss);
        refuse(core, peer, message, &loss);
        return false;
    }
    if (is_judged && (seen->restored_ms > own->restored_ms || !contains(history, seen)))
        stop(core, seen);
    if (!sg_is_superseded(core))
        return true;
    /* Nobody is told before a restart would say the same. */
    if (history->stop_ticket)
        return false;
    if (message->type == sg_ClusterType_MSG_STATUS && !seen->cluster)
        return true;
    refuse(core, peer, message, &history->refusal);
    return false;
}

json_t *sg_fencing_status(const sg_coordinator *core)
{
    const sg_position *position = &core->history.position;
    if (!position->cluster)
        return json_null();
    return json_pack("{so sI ss? sb}", "cluster", json_sprintf("%016" PRIx64, position->cluster), "commit",
                     (json_int_t)position->commit, "restored",
                     position->restored_ms ? format_time(position->restored_ms).text : NULL, "superseded",
                     sg_is_superseded(core));
}
