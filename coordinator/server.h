/* The shell around the coordinator's core: its socket, store, clock and file reads. It installs no signal
 * handler, and the loop is the caller's:
 *
 *     while (!stop && sg_server_turn(server, fds, n_fds, 100, err) == SG_OK)
 *         ... look at the job, at fds[i].revents, at child processes ...
 */
#ifndef SG_COORDINATOR_SERVER_H
#define SG_COORDINATOR_SERVER_H

#include "common/net/transport.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/group/shell.h"
#include "coordinator/observer.h"
#include "coordinator/stats/service.h"
#include "coordinator/store/store.h"

typedef struct sg_server sg_server;

typedef struct {
    const sg_job_type *job_type;
    sg_coordinator_settings settings;
    const sg_net_settings *listen;  /* NULL for no socket: see sg_server_deliver. */
    const char *state_folder;       /* NULL for no store. */
    sg_text_list data_roots;        /* Jobs read only under these. None allows any path. */
    const sg_stats_settings *stats; /* NULL for no statistics service. The seed is the server's to choose. */
    const sg_group_settings *group; /* NULL for no group. A member needs a socket and a store. */
    const sg_observer *observer;    /* May be NULL. */
    /* It serves one caller's job on that caller's workers. A job that does not fit in their memory fails, and
     * a commit that fails is a failure of the turn; otherwise both are waited out. */
    bool closed;
} sg_server_config;

/* All that the config points to is borrowed. Restores the stored jobs, except in a group. None starts before
 * the first turn. */
SG_NODISCARD sg_status sg_server_open(const sg_server_config *config, sg_server **out, sg_error *err);
/* Before a listening server is closed: a checkpoint, and then the replies that waited for it. The leader of a
 * group then hands over. */
SG_NODISCARD sg_status sg_server_finish(sg_server *server, sg_error *err);
/* Rounds since the last commit are lost, unless sg_server_checkpoint came first. Accepts NULL. */
void sg_server_close(sg_server *server);
/* Closes it and deletes its store, without waiting for commits. */
SG_NODISCARD sg_status sg_server_destroy(sg_server *server, sg_error *err);
/* For the core's job API, between turns. */
sg_coordinator *sg_server_core(sg_server *server);
sg_store *sg_server_store(sg_server *server); /* NULL if it has none. */
const char *sg_server_endpoint(const sg_server *server);

/* Waits for work, for one of at most 8 `fds` or for max_wait_ms (-1 is no limit), then does what is due. */
SG_NODISCARD sg_status sg_server_turn(sg_server *server, struct pollfd *fds, size_t n_fds, int max_wait_ms,
                                      sg_error *err);
/* Hands the observer, if there is one, a report now. */
void sg_server_report(sg_server *server);
/* Not in a group. Returns when all that has happened so far is durable. */
SG_NODISCARD sg_status sg_server_checkpoint(sg_server *server, sg_error *err);

/* With no socket, the caller carries the messages: it delivers those of its worker, takes a turn with no
 * wait, and hands on and clears the messages in the outbox. Bulk bytes are shared, not copied. */
SG_NODISCARD sg_status sg_server_deliver(sg_server *server, sg_peer peer, const sg_message *message,
                                         sg_error *err);
sg_outbox *sg_server_outbox(sg_server *server);

#endif
