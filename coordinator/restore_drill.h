/* A restore drill: all that a recovery does with a backup, in a scratch folder and with no socket. */
#ifndef SG_COORDINATOR_RESTORE_DRILL_H
#define SG_COORDINATOR_RESTORE_DRILL_H

#include "coordinator/store/store.h"
#include "job/type.h"

typedef struct {
    size_t n_jobs, n_unfinished, n_results;
    size_t n_outdated; /* Stored by a version whose results this one cannot rebuild. */
} sg_drill_report;

/* Restores the backup under $TMPDIR or /var/tmp, loads its jobs and statistics as a coordinator would, and
 * rebuilds each job's result. */
SG_NODISCARD sg_status sg_drill(const sg_job_type *job_type, const char *file, sg_store_info *info,
                                sg_drill_report *report, sg_error *err);

#endif
