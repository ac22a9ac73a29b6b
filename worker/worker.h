/* What the command needs beyond <statgrove/worker.h>. */
#ifndef SG_WORKER_WORKER_H
#define SG_WORKER_WORKER_H

#include <statgrove/worker.h>

/* For a worker that has its process to itself. The limit on memory is then one on the whole process, and a
 * task that is about to pass it is given up. */
SG_NODISCARD sg_status sg_worker_open_alone(const sg_worker_options *options, sg_worker **out, sg_error *err);

#endif
