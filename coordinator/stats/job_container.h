/* A job's container, "statgrove/job/ID": read-only parameters whose stamp is the job's last finished round.
 *
 *     model         the model file, as bytes
 *     metrics       that round's metrics, as the bytes of a JSON object
 *     SET/METRIC    one of them, as a float64
 *
 * Nothing of this is kept or stored. The entries are made from the job for one request, and then removed. */
#ifndef SG_COORDINATOR_STATS_JOB_CONTAINER_H
#define SG_COORDINATOR_STATS_JOB_CONTAINER_H

#include "coordinator/core/service.h"
#include "coordinator/stats/registry.h"

/* Whether it is a job's container. `id` may be NULL. */
bool sg_is_job_container(sg_bytes container, uint64_t *id);

/* Starts as {0}. */
typedef struct {
    sg_bytes name;    /* Empty unless the request names a job's container. */
    size_t n_entries; /* The registry's newest. */
    bool must_wait;   /* The job cannot be read yet: try again at a later tick. */
} sg_job_container;

/* Adds the entries of the job that the items name, if they name one. The model is left empty unless
 * `with_values` is set and an item asks for it. Close the container even after a failure. */
SG_NODISCARD sg_status sg_job_container_open(sg_job_container *container, sg_registry *registry,
                                             const sg_service_host *host, const sg_item *items,
                                             size_t n_items, bool with_values, sg_error *err);
void sg_job_container_close(sg_job_container *container, sg_registry *registry);

#endif
