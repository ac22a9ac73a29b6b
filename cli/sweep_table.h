/* Shows a sweep: a line on stderr for each trial as it is decided, and a table on stdout at the end. */
#ifndef SG_CLI_SWEEP_TABLE_H
#define SG_CLI_SWEEP_TABLE_H

#include "launch/sweep/plan.h"

sg_trial_callback sg_sweep_say_trial; /* Its context is the sg_sweep_plan. */
SG_NODISCARD sg_status sg_sweep_print_table(json_t *results, sg_error *err);

#endif
