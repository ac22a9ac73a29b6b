/* A job's identity: a hash of the contents of its data, its settings and the algorithm's version. Paths and
 * the numbers of workers and threads are no part of it, so a job may resume in another form. */
#ifndef SG_JOB_FINGERPRINT_H
#define SG_JOB_FINGERPRINT_H

#include "job/spec.h"

enum { SG_JOB_ID_TEXT_SIZE = 17 };

/* Sets spec->id. Reads the shards that are arrays. */
SG_NODISCARD sg_status sg_job_identify(sg_job_spec *spec, sg_error *err);

/* Never 0. A job that is neither stored nor sent needs no identity, and is not hashed. */
static inline uint64_t sg_job_id(const sg_job_spec *spec)
{
    return spec->id ? spec->id : 1;
}

/* The same for jobs that can share what workers have loaded: those with the same shards of the same files,
 * and the same settings as far as these bear on the data. `parts` stands for any shards that workers hold. 0
 * if the job shares nothing, or is not identified. */
uint64_t sg_job_data_key(const sg_job_spec *spec, sg_bytes parts);

const char *sg_job_id_format(uint64_t id, char out[SG_JOB_ID_TEXT_SIZE]); /* 16 hex digits. Returns `out`. */

#endif
