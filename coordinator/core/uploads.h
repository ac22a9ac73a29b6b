/* Data that only a client had, such as a frame in its memory. The client uploads it to the store before it
 * submits the job, so the job needs nothing more of the client, and outlives restarts like any other. */
#ifndef SG_CORE_UPLOADS_H
#define SG_CORE_UPLOADS_H

#include "coordinator/core/coordinator.h"

#define SG_UPLOAD_KEY_PREFIX "upload/"

typedef struct {
    struct sg_upload *by_key;
    uint64_t review_at_ms;
} sg_uploads;

void sg_uploads_receive(sg_coordinator *core, sg_peer peer, const sg_message *message);
SG_NODISCARD sg_status sg_uploads_restore(sg_coordinator *core, sg_bytes key, sg_bytes value, sg_error *err);
/* Before a submission: SG_ENOTFOUND if the job needs an upload that is not whole. */
SG_NODISCARD sg_status sg_uploads_claim(sg_coordinator *core, const sg_job_spec *spec, sg_error *err);
/* Starts to read the piece of a shard at that offset, and returns the read's number; or 0 if the job's data
 * is no upload. */
uint64_t sg_uploads_read(sg_coordinator *core, const sg_job_spec *spec, uint32_t shard, uint64_t offset);
/* Deletes those that are of no more use. */
void sg_uploads_tick(sg_coordinator *core);
json_t *sg_uploads_status(const sg_coordinator *core);
void sg_uploads_release(sg_uploads *uploads);

#endif
