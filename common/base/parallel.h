/* One OpenMP loop for all work that comes in tasks and may fail. */
#ifndef SG_BASE_PARALLEL_H
#define SG_BASE_PARALLEL_H

#include <stdatomic.h>
#include <stddef.h>

#include "common/base/error.h"

typedef struct {
    int n_threads;             /* From sg_thread_count. */
    const atomic_bool *cancel; /* May be NULL. */
} sg_team;

/* `thread` is below n_threads; no two tasks run with the same one at once. */
typedef sg_status sg_parallel_task(void *context, size_t index, int thread, sg_error *err);

/* Starts the tasks in order. Of several failures it reports the earliest task's, whatever the threads. */
SG_NODISCARD sg_status sg_parallel_for(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context,
                                       sg_error *err);
/* The same, but each thread starts on a range of its own, and only then helps with the others'. So from one
 * loop to the next a thread mostly keeps its data in its caches and on its NUMA node. */
SG_NODISCARD sg_status sg_parallel_ranges(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context,
                                          sg_error *err);

/* Runs work of many parallel loops on a thread that can start them at no extra cost. That is the caller's
 * own, except in a process that was forked before it loaded the library. */
typedef sg_status sg_team_work(void *context, sg_error *err);
SG_NODISCARD sg_status sg_team_run(sg_team team, sg_team_work *work, void *context, sg_error *err);

#endif
