/* Sends a coordinator those of a job's shards that are in no file: rows in memory, and pipes. */
#ifndef SG_CLIENT_UPLOAD_H
#define SG_CLIENT_UPLOAD_H

#include "client/job_client.h"

/* The spec is identified. Sends only what the coordinator lacks, and returns once all of it is durable. */
SG_NODISCARD sg_status sg_upload_data(sg_job_client *client, const sg_job_spec *spec, sg_error *err);

#endif
