/* A client of a group of coordinators. It keeps a connection to each, and uses that of the leader with the
 * greatest epoch.
 *
 * A coordinator tells its role in its greeting, and ends every connection when the role changes. So the
 * client hears of a new leader from that leader, and needs no sign from the old one, which may be frozen. Nor
 * does it ever leave a leader for being slow. */
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/link.h"

/* While there is a leader, the others are looked at only now and then, so that they cost a call nothing. */
enum { LOOK_INTERVAL_MS = 50, REFUSED_PAUSE_MS = 2000 };
/* A connection that is not in use can die unnoticed. So when the leader is quiet the others are asked for a
 * sign of life, and dialled afresh if none comes. Patience doubles, in case they are only busy. */
enum { QUIET_MS = 1000, FIRST_PATIENCE_MS = 2000, MOST_PATIENCE_MS = 8000 };

typedef struct {
    uint64_t bytes_received, heard_ms;
    uint64_t asked_ms, patience_ms; /* The first is 0 while no answer is due. */
    sg_error refusal;               /* Until it greets. */
} member_state;

typedef struct {
    sg_transport transport;
    member_state states[SG_MAX_COORDINATORS];
    uint64_t leader_heard_ms, look_at_ms;
    uint64_t first_greeted_ms; /* By a leader. */
    sg_error conflict;         /* While the list has the leaders of two groups. */
} follower;

static sg_link *link_of(sg_transport *member)
{
    return member->ops->find(member, SG_SERVER_PEER);
}

/* The others may still serve, as during an upgrade or a change of keys, so only all together fail a call. */
static sg_status take_refusal(follower *self, size_t index, const sg_error *refusal, sg_error *err)
{
    sg_transport *member = self->transport.members[index];
    bool is_news = self->states[index].refusal.status == SG_OK, have_all = true;
    self->states[index].refusal = *refusal;
    member->ops->reset(member, SG_SERVER_PEER);
    member->wake_at_ms = sg_now_ms() + REFUSED_PAUSE_MS;
    for (size_t i = 0; i < self->transport.n_members; i++)
        have_all &= self->states[i].refusal.status != SG_OK;
    if (have_all)
        return sg_fail(err, refusal->status, "%s", refusal->message);
    if (is_news)
        sg_log(SG_LOG_WARNING, "%s", refusal->message);
    return SG_OK;
}

static void check_life(follower *self, size_t index, uint64_t now_ms)
{
    sg_transport *member = self->transport.members[index];
    member_state *state = &self->states[index];
    if (member->counters.bytes_received != state->bytes_received) {
        state->bytes_received = member->counters.bytes_received;
        state->heard_ms = now_ms;
        state->asked_ms = 0;
        state->patience_ms = FIRST_PATIENCE_MS;
    } else if (state->asked_ms && now_ms >= state->asked_ms + state->patience_ms) {
        member->ops->reset(member, SG_SERVER_PEER);
        state->asked_ms = 0;
        state->patience_ms = SG_MIN(2 * state->patience_ms, MOST_PATIENCE_MS);
    } else if (!state->asked_ms && now_ms >= SG_MAX(state->heard_ms, self->leader_heard_ms) + QUIET_MS) {
        sg_client_greet_again(member);
        state->asked_ms = now_ms;
    }
}

/* For one that is not in use. */
static sg_status look_at(follower *self, size_t index, uint64_t now_ms, sg_error *err)
{
    sg_transport *member = self->transport.members[index];
    sg_net_event event;
    sg_error failure;
    do {
        if (sg_transport_receive(member, &event, &failure) != SG_OK)
            return take_refusal(self, index, &failure, err);
        sg_message_release(&event.message);
    } while (event.kind != SG_NET_NOTHING);
    if (member->counters.n_connections)
        self->states[index].refusal.status = SG_OK;
    check_life(self, index, now_ms);
    return SG_OK;
}

/* Clients that chose between two groups would each count their writes in another store. So one that has a
 * leader keeps it, and one that has none waits. */
static void note_conflict(follower *self, const sg_transport *leader, const sg_transport *rival)
{
    bool is_news = self->conflict.status == SG_OK;
    self->conflict.status = SG_OK;
    if (!rival)
        return;
    sg_error_set(&self->conflict, SG_ETIMEOUT,
                 "%s and %s lead different groups; all in a list need the same --etcd and --group",
                 leader->endpoint, rival->endpoint);
    if (is_news)
        sg_log(SG_LOG_WARNING, "%s", self->conflict.message);
}

static sg_status find_leader(follower *self, uint64_t now_ms, sg_transport **leader, sg_error *err)
{
    sg_transport *transport = &self->transport;
    const sg_transport *rival = NULL;
    bool have_all_greeted = true;
    *leader = transport->carrier;
    for (size_t i = 0; i < transport->n_members; i++) {
        sg_transport *member = transport->members[i];
        if (transport->carrier && member == transport->carrier)
            continue;
        SG_TRY(look_at(self, i, now_ms, err));
        have_all_greeted &= member->counters.n_connections != 0;
        if (link_of(member) && *leader && member->cluster != (*leader)->cluster)
            rival = member;
        else if (link_of(member) && (!*leader || member->epoch > (*leader)->epoch))
            *leader = member;
    }
    note_conflict(self, *leader, rival);
    if (*leader && !self->first_greeted_ms)
        self->first_greeted_ms = now_ms;
    bool may_have_rival = !have_all_greeted && now_ms < self->first_greeted_ms + LOOK_INTERVAL_MS;
    if (!transport->carrier && (rival || may_have_rival))
        *leader = NULL;
    return SG_OK;
}

static void reset(sg_transport *transport, sg_peer peer)
{
    if (transport->carrier)
        transport->carrier->ops->reset(transport->carrier, peer);
    transport->carrier = NULL;
    transport->wake_at_ms = ((follower *)transport)->look_at_ms = 0;
}

static sg_status receive(sg_transport *transport, sg_net_event *event, sg_error *err)
{
    follower *self = (follower *)transport;
    uint64_t now_ms = sg_now_ms();
    event->peer = SG_SERVER_PEER;
    /* If the leader refuses us, it will do so again when it is dialled as one of the others. */
    if (transport->carrier && sg_transport_receive(transport->carrier, event, NULL) != SG_OK)
        event->kind = SG_NET_DISCONNECTED;
    if (event->kind == SG_NET_DISCONNECTED)
        reset(transport, SG_SERVER_PEER);
    if (event->kind != SG_NET_NOTHING)
        self->leader_heard_ms = now_ms;
    if (event->kind != SG_NET_NOTHING || (transport->carrier && now_ms < self->look_at_ms))
        return SG_OK;

    transport->wake_at_ms = self->look_at_ms = now_ms + LOOK_INTERVAL_MS;
    sg_transport *leader;
    SG_TRY(find_leader(self, now_ms, &leader, err));
    if (leader != transport->carrier && transport->carrier) {
        reset(transport, SG_SERVER_PEER);
        event->kind = SG_NET_DISCONNECTED;
    } else if (leader != transport->carrier) {
        transport->carrier = leader;
        self->leader_heard_ms = now_ms;
        event->kind = SG_NET_CONNECTED;
    }
    return SG_OK;
}

static sg_link *find(sg_transport *transport, sg_peer peer)
{
    (void)peer;
    return transport->carrier ? link_of(transport->carrier) : NULL;
}

static void explain(const sg_transport *transport, sg_error *out)
{
    *out = ((const follower *)transport)->conflict;
    if (out->status != SG_OK)
        return;
    sg_error_set(out, SG_ETIMEOUT, "none of them leads");
    for (size_t i = 0; i < transport->n_members; i++) {
        const sg_transport *member = transport->members[i];
        const sg_error *refusal = &((const follower *)transport)->states[i].refusal;
        if (refusal->status != SG_OK)
            sg_error_set(out, SG_ETIMEOUT, "%s; %s", out->message, refusal->message);
        else
            sg_error_set(out, SG_ETIMEOUT, "%s; %s %s", out->message, member->endpoint,
                         !member->counters.n_connections  ? "does not answer"
                         : member->role == SG_NET_STANDBY ? "is a standby"
                                                          : "has only just answered");
    }
}

static void release(sg_transport *transport)
{
    for (size_t i = 0; i < transport->n_members; i++)
        sg_transport_close(transport->members[i]);
}

static sg_status add_member(follower *self, sg_net_settings settings, const char *text, size_t size,
                            sg_error *err)
{
    sg_transport *transport = &self->transport;
    if (transport->n_members == SG_MAX_COORDINATORS)
        return sg_fail(err, SG_EUSAGE, "a group has %d coordinators at most", SG_MAX_COORDINATORS);
    if (!(settings.endpoint = strndup(text, size)))
        return sg_fail_memory(err);
    sg_transport *member;
    sg_status rc = sg_client_dial(&settings, true, &member, err);
    free(settings.endpoint);
    SG_TRY(rc);
    self->states[transport->n_members].patience_ms = FIRST_PATIENCE_MS;
    transport->members[transport->n_members++] = member;
    size_t used = strlen(transport->endpoint);
    snprintf(transport->endpoint + used, sizeof transport->endpoint - used, "%s%.*s", used ? "," : "",
             SG_ENDPOINT_SIZE - 2, member->endpoint);
    return SG_OK;
}

sg_status sg_transport_dial(const sg_net_settings *settings, sg_transport **out, sg_error *err)
{
    static const sg_transport_ops ops = {receive, find, reset, release, explain};
    const char *list = settings->endpoint;
    if (!list || !list[sg_endpoint_length(list)])
        return sg_client_dial(settings, false, out, err);
    *out = NULL;
    follower *self = calloc(1, sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    self->transport.ops = &ops;
    self->transport.timeout_s = settings->timeout_s;
    self->leader_heard_ms = sg_now_ms();
    for (const char *at = list;; at++) {
        size_t size = sg_endpoint_length(at);
        sg_status rc = add_member(self, *settings, at, size, err);
        if (rc != SG_OK) {
            sg_transport_close(&self->transport);
            return sg_error_wrap(err, rc, "in the list '%s'", list);
        }
        if (!*(at += size))
            break;
    }
    *out = &self->transport;
    return SG_OK;
}
