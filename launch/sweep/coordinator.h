/* The coordinator that runs a sweep's jobs: one in this process, or a cluster's. */
#ifndef SG_LAUNCH_SWEEP_COORDINATOR_H
#define SG_LAUNCH_SWEEP_COORDINATOR_H

#include "launch/launch.h"
#include "launch/sweep/curve_file.h"

typedef struct sg_sweep_coordinator sg_sweep_coordinator;

/* Each kind's own struct starts with this. */
struct sg_sweep_coordinator {
    /* The spec is identified, and outlives the coordinator. */
    sg_status (*submit)(sg_sweep_coordinator *self, sg_job_spec *spec, sg_error *err);
    /* With the metrics from a round on. With `waits` it first lets the job go on, for a moment at most.
     * SG_ENOTFOUND for an unknown job. Release *out afterwards, whatever it returned. */
    sg_status (*show)(sg_sweep_coordinator *self, uint64_t id, uint64_t from_round, bool waits,
                      sg_job_status *out, sg_error *err);
    /* Only the sweep's own submission. */
    sg_status (*cancel)(sg_sweep_coordinator *self, const sg_job_spec *spec, sg_error *err);
    /* Optional. The job is over, and its model will not be wanted. */
    void (*discard)(sg_sweep_coordinator *self, uint64_t id);
    /* See docs/reference/status.md. */
    sg_status (*status)(sg_sweep_coordinator *self, json_t **out, sg_error *err);
    /* Puts the job's model where the launch says. */
    sg_status (*deliver)(sg_sweep_coordinator *self, uint64_t id, sg_error *err);
    /* Frees it. Returns where the same sweep would resume from, or NULL. */
    const char *(*close)(sg_sweep_coordinator *self, bool has_delivered);
    sg_curve_file curves;
};

/* Close *out afterwards, whatever they returned, unless it is NULL. */
SG_NODISCARD sg_status sg_sweep_open_local(const sg_launch *launch, sg_sweep_coordinator **out,
                                           sg_error *err);
SG_NODISCARD sg_status sg_sweep_open_remote(const sg_launch *launch, sg_sweep_coordinator **out,
                                            sg_error *err);

#endif
