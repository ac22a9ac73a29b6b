/* A rank's worker, on a thread of its own. */
#ifndef SG_RANKS_HAND_H
#define SG_RANKS_HAND_H

#include "launch/ranks/rank.h"

typedef struct sg_hand sg_hand;

/* Free *out afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_hand_start(const sg_rank *rank, const sg_net_settings *coordinator, sg_hand **out,
                                     sg_error *err);
/* The failure that has ended the worker, if one has. Both accept NULL. */
SG_NODISCARD sg_status sg_hand_check(const sg_hand *hand, sg_error *err);
void sg_hand_free(sg_hand *hand);

#endif
