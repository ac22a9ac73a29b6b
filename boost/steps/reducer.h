/* A worker that merges other workers' partials of one step. job/type.h says what each call does. */
#ifndef SG_BOOST_STEPS_REDUCER_H
#define SG_BOOST_STEPS_REDUCER_H

#include "job/type.h"

extern const sg_reducer_calls sg_boost_reducer;

/* Whether reducers can take the trainer's present step, and how. The sink is left unset. */
sg_step_reduction sg_reduction_of_step(const sg_trainer *trainer);

#endif
