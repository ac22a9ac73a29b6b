/* Where a worker listens for other workers, and the address that it gives them. */
#ifndef SG_WORKER_LISTENER_H
#define SG_WORKER_LISTENER_H

#include "common/net/endpoint.h"
#include "common/net/mesh.h"

typedef struct {
    char host[SG_ENDPOINT_SIZE], port[8]; /* Each is empty if it is left to the worker. */
} sg_host_and_port;

typedef struct {
    bool is_off;
    sg_host_and_port listen, advertise;
    char bound_host[SG_ENDPOINT_SIZE];
    char address[SG_ENDPOINT_SIZE]; /* For the others to dial, or empty. */
} sg_listener;

/* `listen` is "none", PORT, HOST or HOST:PORT, and `advertise` any of the last three. Either may be NULL. */
SG_NODISCARD sg_status sg_listener_init(sg_listener *listener, const char *listen, const char *advertise,
                                        sg_error *err);
/* For each connection to a coordinator. `own_host` is this end of it, or empty for ipc. Fails only if it
 * cannot listen where the user said. */
SG_NODISCARD sg_status sg_listener_update(sg_listener *listener, sg_mesh *mesh, const char *own_host,
                                          sg_error *err);

#endif
