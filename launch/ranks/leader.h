/* What rank 0 does besides being the coordinator: it gathers the ranks, and starts and stops their workers.
 */
#ifndef SG_RANKS_LEADER_H
#define SG_RANKS_LEADER_H

#include "launch/ranks/rank.h"

typedef struct sg_leader sg_leader;

/* The rank is borrowed. */
SG_NODISCARD sg_status sg_leader_new(const sg_rank *rank, sg_leader **out, sg_error *err);
/* Returns once every rank has connected. */
SG_NODISCARD sg_status sg_leader_gather(sg_leader *leader, sg_error *err);
const sg_rank *sg_leader_rank(const sg_leader *leader);
/* Where the coordinator is to listen. */
const sg_net_settings *sg_leader_address(sg_leader *leader);
/* Sets every rank to work for the coordinator that listens at `endpoint`. */
SG_NODISCARD sg_status sg_leader_start_work(sg_leader *leader, const char *endpoint, sg_error *err);
/* Counts the ranks that are left, and says whether one has asked to stop. */
SG_NODISCARD sg_status sg_leader_poll(sg_leader *leader, uint32_t *n_ranks, bool *must_stop, sg_error *err);
/* Stops the workers, and gives them a moment to leave the coordinator. */
void sg_leader_end_work(sg_leader *leader);
/* The other ranks exit with this outcome. A launcher may kill rank 0 as soon as one of them fails, so save
 * and say all there is before this. Accepts NULL. */
void sg_leader_finish(sg_leader *leader, sg_status outcome);

#endif
