/* Rank 0's server for the other ranks: it tracks which are connected, and tells them when to work and when to
 * exit. It runs on a thread of its own. */
#ifndef SG_RANKS_RENDEZVOUS_SERVER_H
#define SG_RANKS_RENDEZVOUS_SERVER_H

#include "launch/ranks/rank.h"
#include "ranks.pb.h"

typedef struct sg_rendezvous_server sg_rendezvous_server;

/* Takes over the transport, which listens. */
SG_NODISCARD sg_status sg_rendezvous_server_new(const sg_rank *rank, uint64_t file_id,
                                                sg_transport *transport, sg_rendezvous_server **out,
                                                sg_error *err);
void sg_rendezvous_server_free(sg_rendezvous_server *server); /* Accepts NULL. */
/* Sends the notice to every rank now, and again in answer to each heartbeat. */
void sg_rendezvous_server_broadcast(sg_rendezvous_server *server, sg_Notice notice);

/* The counts leave out rank 0. */
typedef struct {
    uint32_t n_seen, n_present, n_working;
    uint32_t stopping_rank; /* One that has asked to stop, or 0. */
} sg_rank_counts;

/* Fails if the server's socket has failed. */
SG_NODISCARD sg_status sg_rendezvous_server_count(sg_rendezvous_server *server, sg_rank_counts *out,
                                                  sg_error *err);
/* Names the ranks that have never connected, as in "ranks 2, 5 and 7 more". */
void sg_rendezvous_server_name_absent(sg_rendezvous_server *server, char *out, size_t size);

#endif
