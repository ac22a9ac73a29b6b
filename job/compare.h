/* Compares a stored job, which may be an earlier release's, with one that is submitted now. */
#ifndef SG_JOB_COMPARE_H
#define SG_JOB_COMPARE_H

#include "job/spec.h"

/* Whether both have the same data, result to continue and settings. Unlike equal ids, this holds across
 * releases. */
bool sg_job_asks_the_same(const sg_job_spec *before, const sg_job_spec *now);
/* Appends a sentence such as "--rounds was 100 and is now 200; the train data has changed". */
void sg_job_describe_change(const sg_job_spec *before, const sg_job_spec *now, sg_buf *out);

#endif
