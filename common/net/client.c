/* The DEALER end. Each connection gets a socket of its own, so nothing of an old one can leak into it.
 *
 *   PAUSED -> DIALING -> GREETING -> READY, or STANDING_BY if the server is a standby
 *                \-> PROBING, when every key has failed
 *
 * A server that cannot decrypt a handshake just hangs up, and so does a dying one, or a port forwarder with
 * nothing behind it. The probe tells them apart: it reads the plain ZMTP greeting of whatever listens. */
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/system.h"
#include "common/net/link.h"

enum { PAUSE_MS = 100, SERVER_FULL_PAUSE_MS = 1000, REFUSALS_TO_BELIEVE = 3 };
/* The greeting of ZeroMQ's RFC 23: a signature and a major version, then the minor one and the mechanism. */
enum { ZMTP_OPENING_SIZE = 11, ZMTP_MECHANISM_AT = 12, ZMTP_GREETING_SIZE = 64 };

#define STANDBY_ADVICE "it is a standby; to reach the leader, list all the group's coordinators, as A,B,C"

typedef enum { PAUSED, DIALING, GREETING, READY, STANDING_BY, PROBING, REFUSED } phase;

typedef struct {
    sg_transport transport;
    sg_link link;
    phase phase;
    sg_keyring ring;
    size_t key_index, n_keys_tried;
    int n_refusals; /* Times in a row that a live server took none of the keys. */
    sg_buf greeting;
    sg_error refusal;
    bool is_listed, takes_standby;
} client;

static void hang_up(client *self, int pause_ms)
{
    sg_link_clear(&self->transport, &self->link);
    sg_socket_close(&self->transport.socket);
    sg_buf_release(&self->greeting);
    self->phase = PAUSED;
    self->transport.is_drained = false;
    self->transport.counters.n_connections = 0;
    self->transport.wake_at_ms = sg_now_ms() + (uint64_t)pause_ms;
}

static sg_status connect_socket(client *self, int type, const sg_cluster_key *key, sg_error *err)
{
    sg_transport *transport = &self->transport;
    SG_TRY(sg_socket_open(&transport->socket, transport->context, type, transport->endpoint, key, err));
    if (zmq_connect(transport->socket.handle, transport->endpoint)) {
        sg_error_set_errno(err, "cannot dial %s", transport->endpoint);
        sg_socket_close(&transport->socket);
        return SG_EIO;
    }
    self->phase = type == ZMQ_STREAM ? PROBING : DIALING;
    transport->wake_at_ms = UINT64_MAX;
    return SG_OK;
}

/* The key file is read each time: it may have been rotated, or not yet written by a coordinator's first
 * start. */
static sg_status dial(client *self, sg_error *err)
{
    if (!self->transport.secure)
        return connect_socket(self, self->n_keys_tried ? ZMQ_STREAM : ZMQ_DEALER, NULL, err);
    sg_status rc = sg_keyring_load(self->transport.key_path, &self->ring, err);
    if (rc != SG_OK && rc != SG_ENOTFOUND)
        return rc;
    if (self->n_keys_tried < self->ring.count)
        return connect_socket(self, ZMQ_DEALER, &self->ring.keys[self->key_index % self->ring.count], err);
    if (self->n_keys_tried || !self->n_refusals)
        return connect_socket(self, ZMQ_STREAM, NULL, err);
    sg_cluster_key made_up; /* So that the coordinator's log shows the refusal too. */
    SG_TRY(sg_cluster_key_generate(&made_up, err));
    return connect_socket(self, ZMQ_DEALER, &made_up, err);
}

static void give_up(client *self, sg_status status, const char *reason)
{
    sg_error_set(&self->refusal, status, "refused by the coordinator at %s: %s", self->transport.endpoint,
                 reason);
    self->transport.counters.n_refused++;
    hang_up(self, 0);
    self->phase = REFUSED;
}

static void give_up_keys(client *self)
{
    sg_error reason;
    sg_error_set(&reason, SG_EAUTH,
                 "%s %s; copy the coordinator's key file there, or name a copy in SG_KEY_FILE",
                 self->ring.count ? "its cluster key is not the one in" : "there is no cluster key at",
                 self->transport.key_path);
    give_up(self, SG_EAUTH, self->transport.secure ? reason.message : "it is not a statgrove coordinator");
}

static void take_probe(client *self, sg_frames *frames)
{
    uint8_t ours[ZMTP_GREETING_SIZE] = {0xff, [8] = 1, 0x7f, 3};
    const char *mechanism = self->transport.secure ? "CURVE" : "NULL";
    memcpy(ours + ZMTP_MECHANISM_AT, mechanism, strlen(mechanism) + 1);
    sg_socket *socket = &self->transport.socket;
    sg_bytes route = sg_frames_get(frames, 0), heard = sg_frames_get(frames, 1), none = {0};
    if (!heard.size) /* A STREAM socket's notice of a connection. */
        sg_socket_send(socket, route, (sg_bytes){ours, ZMTP_OPENING_SIZE}, none, NULL);
    sg_buf_put(&self->greeting, heard.data, heard.size);
    if (self->greeting.size < ZMTP_GREETING_SIZE)
        return;
    self->n_keys_tried = 0;
    if (self->greeting.data[0] != ours[0]) {
        give_up(self, SG_EVERSION, "it is not a statgrove coordinator");
    } else if (memcmp(self->greeting.data + ZMTP_MECHANISM_AT, mechanism, strlen(mechanism)) != 0) {
        /* The rest of our greeting lets the server see the mismatch too. */
        sg_socket_send(socket, route, (sg_bytes){ours + ZMTP_OPENING_SIZE, sizeof ours - ZMTP_OPENING_SIZE},
                       none, NULL);
        sg_socket_linger(socket, PAUSE_MS);
        give_up(self, SG_EAUTH,
                self->transport.secure ? "it runs with --insecure, and this end does not"
                                       : "it needs the cluster key, and this end runs with --insecure");
    } else if (++self->n_refusals >= REFUSALS_TO_BELIEVE) {
        give_up_keys(self);
    } else {
        hang_up(self, 0);
    }
}

static void lose_connection(client *self, int pause_ms, sg_net_event *event)
{
    if (self->phase == READY)
        event->kind = SG_NET_DISCONNECTED;
    hang_up(self, pause_ms);
}

static sg_status take_welcome(client *self, const sg_Envelope *envelope, sg_net_event *event, sg_error *err)
{
    sg_transport *transport = &self->transport;
    sg_Greeting greeting;
    SG_TRY(sg_link_take_greeting(&self->link, envelope, &greeting, err));
    /* Clients that chose among unrelated coordinators would each count their writes in another store. */
    if (self->is_listed && greeting.role == SG_NET_ALONE) {
        give_up(self, SG_EINVAL, "it runs without --etcd, so it cannot be listed with others");
        return SG_OK;
    }
    bool is_standby = greeting.role == SG_NET_STANDBY && !self->takes_standby;
    if (is_standby && !self->is_listed && transport->role != SG_NET_STANDBY)
        sg_log(SG_LOG_WARNING, "waiting for the coordinator at %s: " STANDBY_ADVICE, transport->endpoint);
    transport->role = (sg_net_role)greeting.role;
    transport->epoch = greeting.epoch;
    transport->cluster = greeting.cluster;
    transport->counters.n_connections = 1;
    self->phase = is_standby ? STANDING_BY : READY;
    event->kind = is_standby ? SG_NET_NOTHING : SG_NET_CONNECTED;
    return SG_OK;
}

static sg_status take_envelope(client *self, const sg_Envelope *envelope, sg_bytes chunk, sg_net_event *event,
                               sg_error *err)
{
    if (envelope->type == SG_TYPE_RESET) {
        sg_wire_open(envelope, &event->message);
        SG_TRY(sg_message_get_error(&event->message, err));
        lose_connection(self, 0, event);
        return SG_OK;
    }
    if (envelope->type == SG_TYPE_WELCOME) /* Any but the first is only a sign of life. */
        return self->transport.counters.n_connections ? SG_OK : take_welcome(self, envelope, event, err);
    if (self->phase != READY)
        return sg_fail(err, SG_ECORRUPT, "a message came before the greeting");
    return sg_link_take_chunk(&self->transport, &self->link, envelope, chunk, event, err);
}

static void take_frames(client *self, sg_frames *frames, sg_net_event *event)
{
    sg_Envelope envelope;
    sg_error err;
    if (self->phase == GREETING)
        sg_host_of_socket(zmq_msg_get(&frames->frames[0], ZMQ_SRCFD), self->transport.own_host);
    sg_status rc = sg_link_unwrap(&self->transport, frames, 0, &envelope, &err);
    if (rc == SG_OK)
        rc = take_envelope(self, &envelope, sg_frames_get(frames, 1), event, &err);
    if (rc == SG_EVERSION) {
        give_up(self, rc, err.message);
    } else if (rc != SG_OK) {
        sg_log(SG_LOG_WARNING, "dropped the connection to %s: %s", self->transport.endpoint, err.message);
        lose_connection(self, rc == SG_ELIMIT ? SERVER_FULL_PAUSE_MS : PAUSE_MS, event);
    }
}

static void take_socket_event(client *self, int what)
{
    if (self->phase == PROBING) {
        self->n_keys_tried = 0;
        self->n_refusals = 0;
        hang_up(self, PAUSE_MS);
    } else if (self->phase != DIALING) {
        self->link.broken = true;
    } else if (what == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        self->phase = GREETING;
        self->n_keys_tried = 0;
        self->n_refusals = 0;
        sg_link_greet(&self->transport, &self->link, SG_TYPE_HELLO);
    } else {
        self->n_keys_tried++;
        self->key_index++;
        hang_up(self, 0);
    }
}

/* Messages come before events, so that a connection's last ones are read before its end is. */
static bool step(client *self, sg_net_event *event)
{
    sg_frames frames;
    int what, value;
    if (sg_socket_receive(&self->transport.socket, &frames)) {
        if (self->phase == PROBING)
            take_probe(self, &frames);
        else
            take_frames(self, &frames, event);
        sg_frames_release(&frames);
    } else if (self->link.broken) {
        lose_connection(self, self->phase == READY ? 0 : PAUSE_MS, event);
    } else if ((what = sg_socket_event(&self->transport.socket, &value))) {
        take_socket_event(self, what);
    } else {
        return false;
    }
    return true;
}

static sg_status receive(sg_transport *transport, sg_net_event *event, sg_error *err)
{
    client *self = (client *)transport;
    event->peer = SG_SERVER_PEER;
    do {
        if (self->phase == REFUSED) {
            if (err)
                *err = self->refusal;
            return self->refusal.status;
        }
        if (self->phase == PAUSED && sg_now_ms() >= transport->wake_at_ms)
            SG_TRY(dial(self, err));
    } while (step(self, event) && event->kind == SG_NET_NOTHING);
    transport->is_drained = event->kind == SG_NET_NOTHING && transport->socket.handle;
    return SG_OK;
}

static sg_link *find(sg_transport *transport, sg_peer peer)
{
    (void)peer;
    client *self = (client *)transport;
    return self->phase == READY ? &self->link : NULL;
}

static void reset(sg_transport *transport, sg_peer peer)
{
    (void)peer;
    ((client *)transport)->n_refusals = 0;
    hang_up((client *)transport, 0);
}

static void release(sg_transport *transport)
{
    hang_up((client *)transport, 0);
}

static void explain(const sg_transport *transport, sg_error *out)
{
    if (((const client *)transport)->phase == STANDING_BY)
        sg_error_set(out, SG_ETIMEOUT, STANDBY_ADVICE);
}

void sg_client_greet_again(sg_transport *transport)
{
    if (transport->counters.n_connections)
        sg_link_greet(transport, &((client *)transport)->link, SG_TYPE_HELLO);
}

sg_status sg_client_dial(const sg_net_settings *settings, bool is_listed, sg_transport **out, sg_error *err)
{
    static const sg_transport_ops ops = {receive, find, reset, release, explain};
    *out = NULL;
    client *self = calloc(1, sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    self->is_listed = is_listed;
    self->takes_standby = settings->takes_standby && !is_listed;
    sg_status rc = sg_transport_init(&self->transport, &ops, settings, false, err);
    if (rc == SG_OK)
        rc = dial(self, err);
    if (rc == SG_OK)
        *out = &self->transport;
    else
        sg_transport_close(&self->transport);
    return rc;
}
