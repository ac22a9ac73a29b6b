/* A worker's links to other workers: one server, and a client for each worker that it dials, behind one
 * descriptor. A link that fails is never an error, only SG_NET_DISCONNECTED. One thread at a time. */
#ifndef SG_NET_MESH_H
#define SG_NET_MESH_H

#include "common/net/transport.h"

/* The link of each index has a peer of its own. Connections that the server took have the numbers after
 * those. */
enum {
    SG_MAX_DIALED = 64,
    SG_FIRST_DIALED_PEER = SG_SERVER_PEER + 1,
    SG_FIRST_ACCEPTED_PEER = SG_FIRST_DIALED_PEER + SG_MAX_DIALED,
};

typedef struct sg_mesh sg_mesh;

/* Takes the key from the settings, and not the endpoint. */
SG_NODISCARD sg_status sg_mesh_new(const sg_net_settings *settings, sg_mesh **out, sg_error *err);
void sg_mesh_free(sg_mesh *mesh); /* Accepts NULL. */

/* Replaces the server, if there was one. */
SG_NODISCARD sg_status sg_mesh_listen(sg_mesh *mesh, const char *endpoint, sg_error *err);
const char *sg_mesh_endpoint(const sg_mesh *mesh); /* NULL while it does not listen. */
/* Replaces that link, with no event for the old one. An empty endpoint only hangs up. */
void sg_mesh_dial(sg_mesh *mesh, size_t index, const char *endpoint);

/* To sleep, wait until the descriptor is readable, but no longer than the second call allows. */
int sg_mesh_fd(const sg_mesh *mesh);
int sg_mesh_shorten_timeout(sg_mesh *mesh, int timeout_ms);
/* Call when the descriptor is readable. */
void sg_mesh_wake(sg_mesh *mesh);
void sg_mesh_receive(sg_mesh *mesh, sg_net_event *event);
/* Clears the outbox. */
void sg_mesh_send_all(sg_mesh *mesh, sg_outbox *outbox);

#endif
