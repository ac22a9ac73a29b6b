/* What the server and the client share: the transport's common part, and one connection's queues. */
#ifndef SG_NET_LINK_H
#define SG_NET_LINK_H

#include "common/net/endpoint.h"
#include "common/net/socket.h"
#include "common/net/transport.h"
#include "common/net/wire.h"

enum { SG_MAX_ROUTE_SIZE = 255 };

/* Starts as {0}. */
typedef struct sg_link {
    uint8_t route[SG_MAX_ROUTE_SIZE]; /* A server's name for the connection; empty in a client. */
    size_t route_size;
    uint64_t max_bulk_size; /* The other end's limit. */
    sg_assembler incoming;
    struct sg_queued_message *queue; /* What ZeroMQ had no room for. */
    uint64_t queued_bytes, moved_at_ms;
    bool broken;                 /* Nothing more can be sent; the owner ends the connection. */
    struct sg_link *prev, *next; /* In the transport's backlog, while the queue is not empty. */
} sg_link;

/* What a server and a client each do in their own way. */
typedef struct {
    sg_status (*receive)(sg_transport *transport, sg_net_event *event, sg_error *err);
    sg_link *(*find)(sg_transport *transport, sg_peer peer); /* NULL if it is not connected. */
    void (*reset)(sg_transport *transport, sg_peer peer);
    void (*release)(sg_transport *transport);
    void (*explain)(const sg_transport *transport, sg_error *out); /* Clients only. May leave *out alone. */
} sg_transport_ops;

/* The first member of a server, a client or a client of a group. */
struct sg_transport {
    const sg_transport_ops *ops;
    void *context;
    sg_socket socket;
    char endpoint[SG_ENDPOINT_SIZE], key_path[PATH_MAX];
    char own_host[SG_HOST_SIZE];
    bool secure;
    bool
        is_drained; /* A client's last call on its open socket found nothing, so its descriptors will tell. */
    double timeout_s;
    sg_wire_budget budget;
    sg_link *backlog;
    uint64_t wake_at_ms; /* When this end next needs a receive, even if nothing comes. */
    sg_net_counters counters;
    sg_net_role role; /* The server's. A client has it, and these two, from the last greeting. */
    uint64_t epoch, cluster;
    /* The transports that have the sockets, and the one that carries the messages. Both are this one itself,
     * but for a group, which has a client for each coordinator and no carrier until one of them leads. */
    sg_transport *members[SG_MAX_COORDINATORS], *carrier;
    size_t n_members;
};

SG_NODISCARD sg_status sg_transport_init(sg_transport *transport, const sg_transport_ops *ops,
                                         const sg_net_settings *settings, bool to_listen, sg_error *err);

/* Sends what it can of the backlog, and returns how long a wait may last. -1 is no limit. */
int sg_transport_shorten_timeout(sg_transport *transport, int timeout_ms);

/* A client of one server. One that is listed with others refuses a server that is in no group. */
SG_NODISCARD sg_status sg_client_dial(const sg_net_settings *settings, bool is_listed, sg_transport **out,
                                      sg_error *err);
/* If it is connected, draws an answer from the server's transport. */
void sg_client_greet_again(sg_transport *transport);

void sg_link_send(sg_transport *transport, sg_link *link, const sg_message *message);
/* Sends HELLO or WELCOME. */
void sg_link_greet(sg_transport *transport, sg_link *link, uint32_t type);
SG_NODISCARD sg_status sg_link_take_greeting(sg_link *link, const sg_Envelope *envelope, sg_Greeting *out,
                                             sg_error *err);
/* Decodes the envelope of the frames, which is number `first` among them. */
SG_NODISCARD sg_status sg_link_unwrap(sg_transport *transport, sg_frames *frames, size_t first,
                                      sg_Envelope *envelope, sg_error *err);
/* Adds a chunk of a service's message, and sets the event's kind and message. */
SG_NODISCARD sg_status sg_link_take_chunk(sg_transport *transport, sg_link *link, const sg_Envelope *envelope,
                                          sg_bytes chunk, sg_net_event *event, sg_error *err);
/* Sends what it can of every link's queue. True if anything moved. */
bool sg_links_flush(sg_transport *transport);
/* Drops what is queued and what is half received. */
void sg_link_clear(sg_transport *transport, sg_link *link);

#endif
