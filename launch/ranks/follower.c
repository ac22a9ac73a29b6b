/* A rank other than 0: it keeps in touch with the desk, and works when it is told to. */
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "launch/ranks/hand.h"
#include "launch/ranks/search.h"

enum {
    TURN_MS = 50,
    REDIAL_MS = 2000, /* A connection that closed is soon back, if rank 0 is alive. */
    SILENCE_WORD_MS = 5000,
};

typedef struct {
    const sg_rank *rank;
    sg_desk_line line;
    sg_hand *hand;
    sg_Notice notice;
    sg_Presence told;
    bool is_cut_off;
    uint64_t now_ms, beat_at_ms, silent_ms;
} follower;

static sg_status hear(follower *self, sg_error *err)
{
    while (!self->notice.is_over) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(self->line.transport, &event, err));
        if (event.kind == SG_NET_NOTHING)
            break;
        if (event.kind == SG_NET_CONNECTED)
            self->beat_at_ms = 0;
        sg_Notice notice;
        bool is_notice = sg_notice_take(&event, &self->line.card, &notice);
        if (is_notice)
            self->notice = notice;
        if (is_notice || event.kind == SG_NET_DISCONNECTED) {
            self->is_cut_off = !is_notice;
            self->silent_ms = 0;
        }
    }
    return SG_OK;
}

static sg_status obey(follower *self, sg_error *err)
{
    int port = (int)self->notice.work_port;
    if (port && !self->hand)
        return sg_hand_start(self->rank, sg_card_access_at(&self->line.access, self->line.address, port),
                             &self->hand, err);
    if (!port) {
        sg_hand_free(self->hand);
        self->hand = NULL;
    }
    return sg_hand_check(self->hand, err);
}

static sg_status speak(follower *self, bool wants_stop, sg_error *err)
{
    sg_Presence presence = {self->rank->place.rank, self->hand != NULL, wants_stop};
    if (self->now_ms < self->beat_at_ms && presence.is_working == self->told.is_working &&
        presence.wants_stop == self->told.wants_stop)
        return SG_OK;
    if (wants_stop && !self->told.wants_stop)
        sg_log(SG_LOG_INFO, "rank %u got a signal, and waits for rank 0 to save the run", presence.rank);
    self->told = presence;
    self->beat_at_ms = self->now_ms + SG_RANK_BEAT_MS;
    return sg_presence_send(self->line.transport, &self->line.card, presence, err);
}

/* A long gap means that this rank was suspended, most likely along with rank 0, so it counts as a short one.
 */
static sg_status bear_silence(follower *self, sg_error *err)
{
    uint64_t now_ms = sg_now_ms(), before_ms = self->silent_ms;
    self->silent_ms += SG_MIN(now_ms - self->now_ms, 2 * TURN_MS);
    self->now_ms = now_ms;
    uint32_t rank = self->rank->place.rank;
    const char *host = self->line.card.host;
    double timeout_s = self->rank->net->timeout_s;
    if (self->is_cut_off && self->silent_ms >= REDIAL_MS)
        return sg_fail(err, SG_EIO, "rank %u: rank 0, on %s, has died", rank, host);
    if (timeout_s > 0 && (double)self->silent_ms >= timeout_s * 1000 + SG_RANK_BEAT_MS)
        return sg_fail(err, SG_ETIMEOUT, "rank %u: rank 0, on %s, has been silent for %g s (--timeout)", rank,
                       host, timeout_s);
    if (before_ms < SILENCE_WORD_MS && self->silent_ms >= SILENCE_WORD_MS)
        sg_log(SG_LOG_WARNING, "rank %u is waiting for rank 0, on %s, which is silent", rank, host);
    return SG_OK;
}

/* After a signal it stays until rank 0 has saved the run: a launcher may kill all ranks once one has failed.
 */
static sg_status follow(follower *self, const atomic_bool *stop, sg_error *err)
{
    for (self->now_ms = sg_now_ms(); !self->notice.is_over;) {
        SG_TRY(bear_silence(self, err));
        SG_TRY(speak(self, *stop, err));
        SG_TRY(sg_transport_wait(self->line.transport, NULL, 0, TURN_MS, err));
        SG_TRY(hear(self, err));
        SG_TRY(obey(self, err));
    }
    sg_status outcome = self->notice.outcome > SG_ECANCELLED ? SG_EINVAL : (sg_status)self->notice.outcome;
    return sg_fail(err, outcome, "%s", "");
}

sg_status sg_rank_follow(const sg_rank *rank, const atomic_bool *stop, sg_error *err)
{
    follower self = {.rank = rank};
    sg_status rc = sg_desk_line_open(&self.line, rank, stop, err);
    if (rc == SG_OK)
        rc = follow(&self, stop, err);
    sg_hand_free(self.hand);
    sg_desk_line_release(&self.line);
    return rc;
}
