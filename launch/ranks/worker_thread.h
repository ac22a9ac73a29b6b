/* A rank's worker, on a thread of its own. */
#ifndef SG_RANKS_WORKER_THREAD_H
#define SG_RANKS_WORKER_THREAD_H

#include "launch/ranks/rank.h"

typedef struct sg_worker_thread sg_worker_thread;

SG_NODISCARD sg_status sg_worker_thread_new(const sg_rank *rank, const sg_net_settings *coordinator,
                                            sg_worker_thread **out, sg_error *err);
/* The failure that has ended the worker, if one has. Both accept NULL. */
SG_NODISCARD sg_status sg_worker_thread_check(const sg_worker_thread *self, sg_error *err);
void sg_worker_thread_free(sg_worker_thread *self);

#endif
