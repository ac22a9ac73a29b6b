/* Boosting as a type of job, for the coordinator and its workers to run. */
#ifndef SG_BOOST_JOB_H
#define SG_BOOST_JOB_H

#include "job/type.h"
#include "model/params.h"

extern const sg_job_type sg_boost_job;

static inline sg_params *sg_boost_params(const sg_job_spec *spec)
{
    return spec->params;
}

#endif
