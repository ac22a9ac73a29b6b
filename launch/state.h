/* The state folder of a local run, which may hold the checkpoints of another job. */
#ifndef SG_LAUNCH_STATE_H
#define SG_LAUNCH_STATE_H

#include "coordinator/server.h"

/* Opens the server so that it runs no job but `spec`. Another job in a folder that the user named is left
 * alone if it is over, and refused if not; a default folder with another job is renamed. Both say what
 * differs. Close *out afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_state_open(const sg_server_config *config, bool is_default, const sg_job_spec *spec,
                                     sg_server **out, sg_error *err);

#endif
