/* Whole messages over ZeroMQ: a server that many clients dial, and the client. One thread at a time.
 *
 * Within a connection, messages arrive in order, once and without gaps. When it breaks, the tail is lost,
 * and so is whatever is sent while there is none. A client redials by itself, and must (re)send what is
 * unanswered each time that it sees SG_NET_CONNECTED. A client of a group moves from leader to leader with
 * the same two events. A shell's loop is:
 *
 *     sg_transport_wait(...);  then sg_transport_receive(...) until SG_NET_NOTHING, or a turn's worth.
 */
#ifndef SG_NET_TRANSPORT_H
#define SG_NET_TRANSPORT_H

#include <poll.h>

#include "common/base/options.h"
#include "common/net/message.h"

#define SG_DEFAULT_ENDPOINT "tcp://127.0.0.1:7447"
#define SG_MAX_BULK_SIZE ((uint64_t)4 << 30)

enum { SG_MAX_COORDINATORS = 8 };

typedef struct {
    /* HOST:PORT, tcp://HOST:PORT or ipc://PATH; to dial a group, several with commas between. NULL is
     * SG_DEFAULT_ENDPOINT. */
    char *endpoint;
    bool insecure;      /* TCP without the cluster key. */
    double timeout_s;   /* Bounds sg_transport_call; 0 is no limit. */
    char *key_file;     /* NULL is $SG_KEY_FILE, or else the file in the user's config folder. */
    bool takes_standby; /* A lone endpoint is used even while it is a standby, which can give its status. */
} sg_net_settings;

extern const sg_option sg_listen_options[]; /* --listen, --insecure, --key-file */
extern const sg_option sg_dial_options[];   /* --coordinator, --insecure, --key-file, --timeout */

typedef struct sg_transport sg_transport;

/* Writes the cluster key if TCP needs one and there is none. The port `*` takes a free one. */
SG_NODISCARD sg_status sg_transport_listen(const sg_net_settings *settings, sg_transport **out,
                                           sg_error *err);
typedef enum { SG_NET_ALONE, SG_NET_STANDBY, SG_NET_LEADER } sg_net_role;
/* What a server tells its clients; at first, that it is in no group. They send nothing to a standby, and of
 * a cluster's leaders use that of the greatest epoch. This ends every connection, so that all hear the news.
 */
void sg_transport_set_role(sg_transport *transport, sg_net_role role, uint64_t epoch, uint64_t cluster);
/* SG_ELIMIT while a server in this process would refuse another client, for lack of file descriptors. */
SG_NODISCARD sg_status sg_transport_check_room(sg_error *err);
/* Returns at once, whether or not anyone listens yet, and whether or not the key file exists yet. */
SG_NODISCARD sg_status sg_transport_dial(const sg_net_settings *settings, sg_transport **out, sg_error *err);
/* Drops what is unsent: wait for an answer, or call sg_transport_drain, first. Accepts NULL. */
void sg_transport_close(sg_transport *transport);
/* In full form; a server's has its real port. */
const char *sg_transport_endpoint(const sg_transport *transport);
/* The address at a client's end of its connection, as it stands in an endpoint. Empty for ipc. */
const char *sg_transport_own_host(const sg_transport *transport);
/* Why a client is not connected, for the end of a message. False if it knows of no reason but silence. */
bool sg_transport_explain(const sg_transport *transport, sg_error *out);

typedef enum {
    SG_NET_NOTHING,
    SG_NET_MESSAGE,
    SG_NET_PROGRESS,     /* Part of a large message came: a sign of life. */
    SG_NET_CONNECTED,    /* Comes before the peer's first message. */
    SG_NET_DISCONNECTED, /* Prompt when a process dies; a frozen or cut-off one takes a lease to notice. */
} sg_net_event_kind;

typedef struct {
    sg_net_event_kind kind;
    sg_peer peer;
    sg_message message; /* For SG_NET_MESSAGE; the caller releases it. */
} sg_net_event;

enum { SG_SERVER_PEER = 1, SG_MAX_WAIT_FDS = 16 }; /* A client's events name SG_SERVER_PEER. */

/* Sleeps until there may be something to receive, one of `fds` is ready (see its revents) or the time is up
 * (-1 is no limit). Keeps queued messages moving. May return early. */
SG_NODISCARD sg_status sg_transport_wait(sg_transport *transport, struct pollfd *fds, size_t n_fds,
                                         int timeout_ms, sg_error *err);
/* Straight after a wait: true if it has shown that there is nothing to receive. */
bool sg_transport_is_quiet(const sg_transport *transport);
/* Never blocks. A server logs and drops a bad peer; it fails only if its own socket does. A client fails
 * with SG_EAUTH or SG_EVERSION when it is refused, which no retry will mend. */
SG_NODISCARD sg_status sg_transport_receive(sg_transport *transport, sg_net_event *event, sg_error *err);
/* Never blocks, and never copies a large bulk; the caller keeps its reference. A client ignores `peer`.
 * With no such connection the message is dropped, which is not an error. SG_ELIMIT past SG_MAX_BULK_SIZE. */
SG_NODISCARD sg_status sg_transport_send(sg_transport *transport, sg_peer peer, const sg_message *message,
                                         sg_error *err);
/* Sends each letter and clears the outbox. SG_ENOMEM if it had failed. */
SG_NODISCARD sg_status sg_transport_send_all(sg_transport *transport, sg_outbox *outbox, sg_error *err);
/* Before a close: gives unsent messages up to timeout_ms to leave. */
void sg_transport_drain(sg_transport *transport, int timeout_ms);
/* Ends a connection, say after a silence, with no SG_NET_DISCONNECTED. The client then dials afresh.
 * A server may end those of SG_EVERY_PEER; that does give each its event. */
enum { SG_EVERY_PEER = 0 };
void sg_transport_reset(sg_transport *transport, sg_peer peer);

/* For a client with one request at a time: sends it, again after each reconnection, and waits for the message
 * with its sequence, dropping others. Returns an error reply's error, or SG_ETIMEOUT. The caller releases
 * *reply, whatever the result. */
SG_NODISCARD sg_status sg_transport_call(sg_transport *transport, const sg_message *request,
                                         sg_message *reply, sg_error *err);

enum { SG_IDLE_INTERVAL_MS = 100 };
typedef struct {
    double timeout_s; /* Of silence; 0 is no limit. */
    /* May be NULL. Called at least every SG_IDLE_INTERVAL_MS while nothing comes. A failure ends the call. */
    sg_status (*idle)(void *context, uint64_t silence_ms, sg_error *err);
    void *context;
} sg_patience;
SG_NODISCARD sg_status sg_transport_call_with(sg_transport *transport, const sg_message *request,
                                              const sg_patience *patience, sg_message *reply, sg_error *err);

/* Bytes count envelopes and bulk, before encryption. */
typedef struct {
    uint64_t bytes_sent, bytes_received, messages_sent, messages_received;
    uint64_t n_connections, n_refused;
} sg_net_counters;
sg_net_counters sg_transport_counters(const sg_transport *transport);

#endif
