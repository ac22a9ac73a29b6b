/* What the status leaves out, for a viewer who asks: any job with its curves, and searches. */
#include <stdlib.h>

#include "common/base/search.h"
#include "coordinator/core/state.h"

json_t *sg_coordinator_look_up_job(sg_coordinator *core, const char *id)
{
    char *end;
    sg_job *job = sg_job_find(core, strtoull(id, &end, 16));
    if (!job || *end)
        return json_null();
    return sg_curves_fetch(core, job) ? sg_status_of_job(core, job, true) : NULL;
}

static bool matches(const sg_job *job, const char *search)
{
    char id[SG_JOB_ID_TEXT_SIZE];
    for (const sg_submission *each = job->submissions; each < job->submissions + job->n_submissions; each++) {
        const char *texts[] = {each->name, each->submitter, sg_job_id_format(job->id, id),
                               sg_job_state_name(job->state)};
        if (sg_search_matches(search, texts, SG_COUNT(texts)))
            return true;
    }
    return false;
}

json_t *sg_coordinator_search_jobs(const sg_coordinator *core, const char *search)
{
    json_t *shown = json_array();
    json_int_t count = 0;
    for (size_t i = core->n_jobs; i-- > 0;) {
        sg_job *job = core->jobs[i];
        if (matches(job, search) && ++count <= SG_MAX_SEARCH_RESULTS)
            json_array_append_new(shown, sg_status_of_job(core, job, false));
    }
    return json_pack("{so sI}", "jobs", shown, "count", count);
}

json_t *sg_coordinator_search_service(const sg_coordinator *core, const char *search)
{
    const sg_service *service = core->config.service;
    return service ? service->search(service->self, search) : json_null();
}
