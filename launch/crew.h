/* Worker processes on this machine. They cannot outlive the thread that started them, and nothing of theirs
 * stays on disk, however it ends. */
#ifndef SG_LAUNCH_CREW_H
#define SG_LAUNCH_CREW_H

#include "common/base/error.h"
#include "launch/settings.h"

typedef struct sg_crew sg_crew;

/* Makes a private folder for the coordinator's socket. Free *out afterwards, whatever it returned. */
SG_NODISCARD sg_status sg_crew_new(const sg_run_options *options, sg_crew **out, sg_error *err);
const sg_net_settings *sg_crew_address(const sg_crew *crew);
/* Once the coordinator listens at that address: starts the workers and removes the folder. */
SG_NODISCARD sg_status sg_crew_start(sg_crew *crew, sg_error *err);
/* Replaces those that have died. Fails if they keep dying while `progress` stays the same. */
SG_NODISCARD sg_status sg_crew_tend(sg_crew *crew, uint64_t progress, sg_error *err);
/* Both kill the workers, and accept NULL. The address stays the crew's own until the crew is freed, so close
 * the coordinator before that. */
void sg_crew_stop(sg_crew *crew);
void sg_crew_free(sg_crew *crew);

#endif
