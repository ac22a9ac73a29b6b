/* Rank 0's line to the other ranks: who is there, and what they are to do. It has a thread of its own. */
#ifndef SG_RANKS_DESK_H
#define SG_RANKS_DESK_H

#include "launch/ranks/rank.h"
#include "ranks.pb.h"

typedef struct sg_desk sg_desk;

/* Takes over the transport, which listens. Free *out afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_desk_open(const sg_rank *rank, uint64_t card_id, sg_transport *transport,
                                    sg_desk **out, sg_error *err);
void sg_desk_free(sg_desk *desk); /* Accepts NULL. */
/* Tells every rank, now and whenever it asks. */
void sg_desk_post(sg_desk *desk, sg_Notice notice);

/* The counts leave out rank 0. */
typedef struct {
    uint32_t n_seen, n_present, n_working;
    uint32_t stopping_rank; /* One that has asked to stop, or 0. */
} sg_roll;

/* Fails if the desk's socket has. */
SG_NODISCARD sg_status sg_desk_roll(sg_desk *desk, sg_roll *out, sg_error *err);
/* Names the ranks that have never come, as in "ranks 2, 5 and 7 more". */
void sg_desk_name_absent(sg_desk *desk, char *out, size_t size);

#endif
