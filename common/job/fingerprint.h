/* A job's identity: the contents of its data, its settings and the algorithm's version. Paths, the split into
 * shards and the numbers of workers and threads are no part of it, so a job may resume in another form.
 *
 *   {"algorithm": 1, "settings": {"rounds": 100, "label": "y", ...}, "initial_model": "HASH",
 *    "sets": [{"name": "train", "parts": [{"name": "a.csv", "hash": "HASH"}]}]}
 *
 * The names of parts serve messages alone. */
#ifndef SG_JOB_FINGERPRINT_H
#define SG_JOB_FINGERPRINT_H

#include "common/job/spec.h"

enum { SG_JOB_ID_TEXT_SIZE = 17 };

/* Sets spec->fingerprint from the settings and the sets' names, with no part yet. */
SG_NODISCARD sg_status sg_fingerprint_start(sg_job_spec *spec, sg_error *err);
/* Adds a file or an array, in row order. */
SG_NODISCARD sg_status sg_fingerprint_add_part(json_t *fingerprint, size_t set, const char *name,
                                               uint64_t hash, sg_error *err);
/* Appends a sentence such as "--rounds was 100 and is now 200; train.csv has changed". */
void sg_fingerprint_describe_change(json_t *before, json_t *now, sg_buf *out);

/* Equal for jobs that give the same model from the same records. Never 0. */
uint64_t sg_job_id(const sg_job_spec *spec);
const char *sg_job_id_format(uint64_t id, char out[SG_JOB_ID_TEXT_SIZE]); /* 16 hex digits. Returns `out`. */

#endif
