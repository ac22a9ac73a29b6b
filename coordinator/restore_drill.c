/* Restores a backup into a scratch folder, and loads all that is in it. */
#include "coordinator/restore_drill.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/mounts.h"
#include "common/base/system.h"
#include "coordinator/server.h"
#include "coordinator/store/verify_and_restore.h"

static sg_status rebuild_result(sg_coordinator *core, uint64_t id, sg_drill_report *report, sg_error *err)
{
    sg_job_status job;
    SG_TRY(sg_coordinator_job_summary(core, id, &job, err));
    report->n_unfinished += !sg_job_is_over(job.state);
    if (!sg_coordinator_job_spec(core, id)) {
        report->n_outdated++;
        return SG_OK;
    }
    if (!job.n_rounds_done)
        return SG_OK;
    sg_buf result = {0};
    sg_status rc = sg_coordinator_job_result(core, id, &result, err);
    sg_buf_release(&result);
    report->n_results++;
    return sg_error_wrap(err, rc, "job %016" PRIx64, id);
}

static sg_status load(const sg_job_type *job_type, const char *folder, sg_drill_report *report, sg_error *err)
{
    sg_stats_settings settings = {.machine_bytes = sg_memory_limit_bytes()};
    sg_options options = {sg_stats_options, &settings};
    sg_server *server = NULL;
    sg_status rc = sg_options_init(options, err);
    if (rc == SG_OK)
        rc = sg_server_open(
            &(sg_server_config){.job_type = job_type, .state_folder = folder, .stats = &settings}, &server,
            err);
    report->n_jobs = rc == SG_OK ? sg_coordinator_n_jobs(sg_server_core(server)) : 0;
    for (size_t i = 0; rc == SG_OK && i < report->n_jobs; i++)
        rc = rebuild_result(sg_server_core(server), sg_coordinator_job_id(sg_server_core(server), i), report,
                            err);
    sg_server_close(server);
    sg_options_release(options);
    return rc;
}

sg_status sg_drill(const sg_job_type *job_type, const char *file, sg_store_info *info,
                   sg_drill_report *report, sg_error *err)
{
    char folder[PATH_MAX];
    SG_TRY(sg_large_temporary_folder_make("drill", folder, err));
    *report = (sg_drill_report){0};
    sg_status rc = sg_store_restore(folder, file, false, info, err);
    if (rc == SG_OK)
        rc = load(job_type, folder, report, err);
    sg_status removed = sg_folder_remove(folder, rc == SG_OK ? err : NULL);
    return rc == SG_OK ? removed : sg_error_wrap(err, rc, "the drill failed");
}
