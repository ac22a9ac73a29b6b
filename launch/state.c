#include "launch/state.h"

#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/job/fingerprint.h"

/* Describes the first job that is in the way of `spec`, if there is one. */
static sg_status describe_obstacle(const sg_coordinator *core, const sg_job_spec *spec, bool even_if_over,
                                   sg_buf *out, sg_error *err)
{
    for (size_t i = 0; i < sg_coordinator_n_jobs(core); i++) {
        sg_job_status other;
        SG_TRY(sg_coordinator_job_summary(core, sg_coordinator_job_id(core, i), &other, err));
        if (other.id == sg_job_id(spec) || (sg_job_is_over(other.state) && !even_if_over))
            continue;
        const sg_job_spec *before = sg_coordinator_job_spec(core, other.id);
        if (before)
            sg_job_describe_change(before, spec, out);
        else
            sg_buf_printf(out, "it was made by another version of statgrove");
        break;
    }
    return sg_buf_status(out, err);
}

static sg_status set_aside(const char *folder, const char *difference, sg_error *err)
{
    char aside[PATH_MAX];
    unsigned number = 0;
    do
        SG_TRY(sg_path_format(aside, err, "%s.old-%u", folder, ++number));
    while (access(aside, F_OK) == 0);
    if (rename(folder, aside))
        return sg_fail_errno(err, "cannot rename %s to %s", folder, aside);
    sg_log(SG_LOG_WARNING, "starting afresh, as %s is from another job (%s); it is now %s", folder,
           difference, aside);
    return SG_OK;
}

sg_status sg_state_open(const sg_server_config *config, bool is_default, const sg_job_spec *spec,
                        sg_server **out, sg_error *err)
{
    SG_TRY(sg_server_open(config, out, err));
    sg_buf obstacle = {0};
    sg_status rc = describe_obstacle(sg_server_core(*out), spec, is_default, &obstacle, err);
    const char *difference = (const char *)obstacle.data;
    if (rc == SG_OK && difference && !is_default)
        rc = sg_fail(
            err, SG_EINVAL,
            "%s holds another, unfinished job (%s): finish that one, remove the folder or name another",
            config->state_folder, difference);
    if (rc == SG_OK && difference) {
        sg_server_close(*out);
        *out = NULL;
        rc = set_aside(config->state_folder, difference, err);
        if (rc == SG_OK)
            rc = sg_server_open(config, out, err);
    }
    sg_buf_release(&obstacle);
    return rc;
}
