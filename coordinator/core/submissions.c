/* Who wants a job. Identical submissions share one, which goes on until the last of them is cancelled. A
 * cancelled submission stays listed, so that whoever follows it learns who did that. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "coordinator/core/state.h"
#include "job/nanopb_streams.h"

enum { MAX_SUBMISSIONS = 64 };

#define COPY_TEXT(array, bytes) sg_copy_printable(array, sizeof(array), bytes)

static bool is_live(const sg_submission *submission)
{
    return !submission->cancelled_by[0];
}

sg_submission *sg_submission_find(const sg_job *job, uint64_t id)
{
    for (size_t i = 0; i < job->n_submissions; i++)
        if (job->submissions[i].id == id)
            return &job->submissions[i];
    return NULL;
}

const sg_submission *sg_submission_leading(const sg_job *job)
{
    const sg_submission *leading = job->submissions, *end = job->submissions + job->n_submissions;
    for (const sg_submission *each = leading + 1; each < end; each++)
        if (!is_live(leading) || (is_live(each) && each->priority > leading->priority))
            leading = each;
    return leading;
}

static void drop(sg_job *job, size_t at)
{
    memmove(job->submissions + at, job->submissions + at + 1,
            (--job->n_submissions - at) * sizeof *job->submissions);
}

/* Nobody loses a job by it. */
static bool drop_spare(sg_job *job, const char *submitter)
{
    for (size_t i = 0; i < job->n_submissions; i++) {
        const sg_submission *each = &job->submissions[i];
        if (sg_job_is_over(job->state) || !is_live(each) || strcmp(each->submitter, submitter) == 0) {
            drop(job, i);
            return true;
        }
    }
    return false;
}

/* Most jobs have one, so the array has no room to spare. */
static sg_status append(sg_job *job, const sg_submission *submission, sg_error *err)
{
    sg_submission *grown = reallocarray(job->submissions, job->n_submissions + 1, sizeof *grown);
    SG_TRY(sg_memory_status(grown, err));
    job->submissions = grown;
    grown[job->n_submissions++] = *submission;
    return SG_OK;
}

sg_status sg_submission_add(sg_job *job, const sg_submission *submission, sg_error *err)
{
    if (job->state == SG_JOB_FAILED) /* Those who saw it fail do not keep it going for the next. */
        job->n_submissions = 0;
    sg_submission *known = sg_submission_find(job, submission->id);
    if (known) {
        *known = *submission;
        return SG_OK;
    }
    if (job->n_submissions >= MAX_SUBMISSIONS && !drop_spare(job, submission->submitter))
        return sg_fail(err, SG_ELIMIT,
                       "job %016" PRIx64 " has %d submissions already; follow it with 'job wait'", job->id,
                       MAX_SUBMISSIONS);
    return append(job, submission, err);
}

bool sg_submissions_cancel(const sg_coordinator *core, sg_job *job, uint64_t id, const char *who)
{
    bool is_any_left = false;
    for (sg_submission *each = job->submissions; each < job->submissions + job->n_submissions; each++) {
        if (is_live(each) && (!id || each->id == id)) {
            COPY_TEXT(each->cancelled_by, sg_bytes_of_text(who));
            if (!core->config.closed)
                sg_log(SG_LOG_INFO, "%s cancelled job %016" PRIx64 ", which %s submitted as '%s'", who,
                       job->id, sg_who_or_someone(each->submitter), each->name);
        }
        is_any_left |= is_live(each);
    }
    return is_any_left;
}

json_t *sg_submissions_to_json(const sg_job *job)
{
    json_t *all = json_array();
    for (const sg_submission *each = job->submissions; each < job->submissions + job->n_submissions; each++) {
        char id[SG_JOB_ID_TEXT_SIZE];
        json_array_append_new(all, json_pack("{ss ss ss sI ss*}", "id", sg_job_id_format(each->id, id),
                                             "name", each->name, "submitter", each->submitter, "priority",
                                             (json_int_t)each->priority, "cancelled_by",
                                             is_live(each) ? NULL : each->cancelled_by));
    }
    return all;
}

void sg_submissions_write(const sg_job *job, sg_buf *out)
{
    for (const sg_submission *each = job->submissions; each < job->submissions + job->n_submissions; each++) {
        sg_bytes name = sg_bytes_of_text(each->name), submitter = sg_bytes_of_text(each->submitter),
                 cancelled_by = sg_bytes_of_text(each->cancelled_by);
        sg_buf_message(out, sg_JobSubmission_fields,
                       &(sg_JobSubmission){.id = each->id,
                                           .token = each->token,
                                           .priority = each->priority,
                                           .name = sg_field_from(&name),
                                           .submitter = sg_field_from(&submitter),
                                           .cancelled_by = sg_field_from(&cancelled_by)});
    }
}

sg_status sg_submissions_read(sg_job *job, sg_cursor *in, sg_submission only, sg_error *err)
{
    while (in->left && !in->failed) {
        sg_bytes name, submitter, cancelled_by;
        sg_JobSubmission stored = {.name = sg_field_into(&name),
                                   .submitter = sg_field_into(&submitter),
                                   .cancelled_by = sg_field_into(&cancelled_by)};
        sg_cursor_message(in, sg_JobSubmission_fields, &stored);
        if (!stored.priority || stored.priority > SG_MAX_PRIORITY)
            sg_cursor_fail(in);
        sg_submission read = {stored.id, stored.token, (uint32_t)stored.priority};
        COPY_TEXT(read.name, name);
        COPY_TEXT(read.submitter, submitter);
        COPY_TEXT(read.cancelled_by, cancelled_by);
        SG_TRY(append(job, &read, err));
    }
    return job->n_submissions ? SG_OK : append(job, &only, err);
}
