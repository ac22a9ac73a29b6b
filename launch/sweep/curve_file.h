/* The curves of a local sweep's past jobs, so that the store need keep only the best model. A line is a
 * checksum, a job's id and its curve as JSON. One that is lost or damaged only has its job trained again, so
 * nothing waits for the disk. */
#ifndef SG_LAUNCH_SWEEP_CURVE_FILE_H
#define SG_LAUNCH_SWEEP_CURVE_FILE_H

#include <stdio.h>

#include "launch/sweep/curve.h"

/* Starts as {0}, and then holds nothing and keeps nothing. */
typedef struct {
    FILE *stream;
    json_t *places; /* Of each job's latest line, by its id. */
} sg_curve_file;

/* Release it afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_curve_file_open(sg_curve_file *file, const char *path, sg_error *err);
void sg_curve_file_release(sg_curve_file *file);
/* Leaves *out as it is if the job is not there. */
SG_NODISCARD sg_status sg_curve_file_get(sg_curve_file *file, uint64_t id, sg_curve *out, sg_error *err);
SG_NODISCARD sg_status sg_curve_file_put(sg_curve_file *file, uint64_t id, const sg_curve *curve,
                                         sg_error *err);

#endif
