/* A rank other than 0: it sends heartbeats to rank 0, and runs a worker while rank 0 tells it to. */
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "launch/ranks/rendezvous_client.h"
#include "launch/ranks/worker_thread.h"

enum {
    TURN_MS = 50,
    REDIAL_MS = 2000, /* A connection that closed is soon back, if rank 0 is alive. */
    SILENCE_WARNING_MS = 5000,
};

typedef struct {
    const sg_rank *rank;
    sg_rendezvous_client client;
    sg_worker_thread *worker_thread;
    sg_Notice notice;
    sg_Presence sent;
    bool is_cut_off;
    uint64_t now_ms, beat_at_ms, silent_ms;
} follower;

static sg_status receive(follower *self, sg_error *err)
{
    while (!self->notice.is_over) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(self->client.transport, &event, err));
        if (event.kind == SG_NET_NOTHING)
            break;
        if (event.kind == SG_NET_CONNECTED)
            self->beat_at_ms = 0;
        sg_Notice notice;
        bool is_notice = sg_notice_take(&event, &self->client.file, &notice);
        if (is_notice)
            self->notice = notice;
        if (is_notice || event.kind == SG_NET_DISCONNECTED) {
            self->is_cut_off = !is_notice;
            self->silent_ms = 0;
        }
    }
    return SG_OK;
}

static sg_status apply_notice(follower *self, sg_error *err)
{
    int port = (int)self->notice.work_port;
    if (port && !self->worker_thread)
        return sg_worker_thread_new(self->rank,
                                    sg_rank_endpoint_at(&self->client.access, self->client.address, port),
                                    &self->worker_thread, err);
    if (!port) {
        sg_worker_thread_free(self->worker_thread);
        self->worker_thread = NULL;
    }
    return sg_worker_thread_check(self->worker_thread, err);
}

static sg_status send_presence(follower *self, bool wants_stop, sg_error *err)
{
    sg_Presence presence = {self->rank->place.rank, self->worker_thread != NULL, wants_stop};
    if (self->now_ms < self->beat_at_ms && presence.is_working == self->sent.is_working &&
        presence.wants_stop == self->sent.wants_stop)
        return SG_OK;
    if (wants_stop && !self->sent.wants_stop)
        sg_log(SG_LOG_INFO, "rank %u got a signal, and waits for rank 0 to save the run", presence.rank);
    self->sent = presence;
    self->beat_at_ms = self->now_ms + SG_RANK_HEARTBEAT_MS;
    return sg_presence_send(self->client.transport, &self->client.file, presence, err);
}

/* A long gap means that this rank was suspended, most likely along with rank 0, so it counts as a short one.
 */
static sg_status check_silence(follower *self, sg_error *err)
{
    uint64_t now_ms = sg_now_ms(), before_ms = self->silent_ms;
    self->silent_ms += SG_MIN(now_ms - self->now_ms, 2 * TURN_MS);
    self->now_ms = now_ms;
    uint32_t rank = self->rank->place.rank;
    const char *host = self->client.file.host;
    double timeout_s = self->rank->net->timeout_s;
    if (self->is_cut_off && self->silent_ms >= REDIAL_MS)
        return sg_fail(err, SG_EIO, "rank %u: rank 0, on %s, has died", rank, host);
    if (timeout_s > 0 && (double)self->silent_ms >= timeout_s * 1000 + SG_RANK_HEARTBEAT_MS)
        return sg_fail(err, SG_ETIMEOUT, "rank %u: rank 0, on %s, has been silent for %g s (--timeout)", rank,
                       host, timeout_s);
    if (before_ms < SILENCE_WARNING_MS && self->silent_ms >= SILENCE_WARNING_MS)
        sg_log(SG_LOG_WARNING, "rank %u is waiting for rank 0, on %s, which is silent", rank, host);
    return SG_OK;
}

sg_status sg_rank_follow(const sg_rank *rank, const atomic_bool *stop, sg_error *err)
{
    follower self = {.rank = rank};
    sg_status rc;
    SG_TRY_DONE(sg_rendezvous_client_init(&self.client, rank, stop, err));
    /* After a signal it stays until rank 0 has saved the run: a launcher may kill all ranks once one has
     * failed. */
    for (self.now_ms = sg_now_ms(); !self.notice.is_over;) {
        SG_TRY_DONE(check_silence(&self, err));
        SG_TRY_DONE(send_presence(&self, *stop, err));
        SG_TRY_DONE(sg_transport_wait(self.client.transport, NULL, 0, TURN_MS, err));
        SG_TRY_DONE(receive(&self, err));
        SG_TRY_DONE(apply_notice(&self, err));
    }
    sg_status outcome = self.notice.outcome > SG_ECANCELLED ? SG_EINVAL : (sg_status)self.notice.outcome;
    rc = sg_fail(err, outcome, "%s", "");
done:
    sg_worker_thread_free(self.worker_thread);
    sg_rendezvous_client_release(&self.client);
    return rc;
}
