/* The public worker, which runs boosting jobs. */
#include "worker/worker.h"

#include "boost/job.h"

enum { KEEP_MS = 600 * 1000 }; /* As `statgrove worker` does by default. */

sg_status sg_worker_open(const sg_worker_options *options, sg_worker **out, sg_error *err)
{
    return sg_worker_open_on(options, &(sg_worker_host){0}, out, err);
}

sg_status sg_worker_open_on(const sg_worker_options *options, const sg_worker_host *host, sg_worker **out,
                            sg_error *err)
{
    return sg_worker_new(options, &sg_boost_job, false, KEEP_MS, *host, out, err);
}
