/* The public worker, which runs boosting jobs. */
#include "worker/worker.h"

#include "boost/job.h"

sg_status sg_worker_open(const sg_worker_options *options, sg_worker **out, sg_error *err)
{
    return sg_worker_open_with_scratch(options, NULL, out, err);
}

sg_status sg_worker_open_with_scratch(const sg_worker_options *options, const char *folder, sg_worker **out,
                                      sg_error *err)
{
    return sg_worker_new(options, &sg_boost_job, false, folder, out, err);
}
