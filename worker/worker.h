/* A worker for any type of job. <statgrove/worker.h> has the calls that run and close it. */
#ifndef SG_WORKER_WORKER_H
#define SG_WORKER_WORKER_H

#include <statgrove/worker.h>

#include "job/type.h"

/* `is_alone`: it has its process to itself. The limit on memory is then one on the whole process, and a
 * task that is about to pass it is given up. `keep_ms`: for how long it keeps a job's data for others. */
SG_NODISCARD sg_status sg_worker_new(const sg_worker_options *options, const sg_job_type *job_type,
                                     bool is_alone, uint64_t keep_ms, sg_worker_host host, sg_worker **out,
                                     sg_error *err);

#endif
