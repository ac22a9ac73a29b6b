#include "common/base/parallel.h"

#include <omp.h>
#include <stdint.h>

sg_status sg_parallel_for(sg_team team, size_t n_tasks, sg_parallel_task *task, void *context, sg_error *err)
{
    atomic_size_t next = 0;
    size_t earliest_failure = SIZE_MAX;
    sg_status status = SG_OK;
#pragma omp parallel num_threads(team.n_threads) if (n_tasks > 1)
    {
        sg_error own;
        own.message[0] = '\0';
        for (size_t index; (index = atomic_fetch_add(&next, 1)) < n_tasks;) {
            sg_status rc = team.cancel && atomic_load(team.cancel)
                               ? sg_fail(&own, SG_ECANCELLED, "cancelled")
                               : task(context, index, omp_get_thread_num(), &own);
            if (rc == SG_OK)
                continue;
            atomic_store(&next, n_tasks);
#pragma omp critical(sg_parallel_failure)
            if (index < earliest_failure) {
                earliest_failure = index;
                status = sg_fail(err, rc, "%s", own.message);
            }
        }
    }
    return status;
}
