/* Rank 0's line to the other ranks: who is there, and what they are to do. It has a thread of its own. */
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
/* Tells every rank, now and whenever it asks. */
void sg_rendezvous_server_broadcast(sg_rendezvous_server *server, sg_Notice notice);

/* The counts leave out rank 0. */
typedef struct {
    uint32_t n_seen, n_present, n_working;
    uint32_t stopping_rank; /* One that has asked to stop, or 0. */
} sg_rank_counts;

/* Fails if the desk's socket has. */
SG_NODISCARD sg_status sg_rendezvous_server_count(sg_rendezvous_server *server, sg_rank_counts *out,
                                                  sg_error *err);
/* Names the ranks that have never come, as in "ranks 2, 5 and 7 more". */
void sg_rendezvous_server_name_absent(sg_rendezvous_server *server, char *out, size_t size);

#endif
