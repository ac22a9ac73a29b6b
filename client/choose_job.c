/* Works out which job or submission a user means, and cancels or removes it. The coordinator is then sent
 * exact ids, so a request that comes twice does no more than one. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/job_client.h"
#include "common/base/json.h"
#include "job/fingerprint.h"

enum { LEAST_SURE_DIGITS = 4 };

static uint64_t id_of(const json_t *object)
{
    return strtoull(sg_json_text(object, "id"), NULL, 16);
}

static bool is_live(const json_t *submission)
{
    return !json_object_get(submission, "cancelled_by");
}

/* Of those with this name, unless it is NULL: the user's latest that is live, or else the only one that is.
 * Sets *n_live. */
static const json_t *choose(const sg_job_client *client, json_t *submissions, const char *name,
                            size_t *n_live)
{
    const json_t *own = NULL, *any = NULL;
    json_t *each;
    size_t i;
    *n_live = 0;
    json_array_foreach (submissions, i, each) {
        if (!is_live(each) || (name && strcmp(sg_json_text(each, "name"), name) != 0))
            continue;
        ++*n_live;
        any = each;
        if (sg_bytes_compare(sg_user_of(sg_json_text(each, "submitter")), sg_user_of(client->who)) == 0)
            own = each;
    }
    return own || *n_live != 1 ? own : any;
}

static const json_t *find_named(json_t *submissions, const char *name)
{
    for (size_t i = json_array_size(submissions); i-- > 0;)
        if (strcmp(sg_json_text(json_array_get(submissions, i), "name"), name) == 0)
            return json_array_get(submissions, i);
    return NULL;
}

/* NULL unless the text starts with a whole id. */
static const char *skip_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return length == SG_JOB_ID_TEXT_SIZE - 1 ? text + length : NULL;
}

sg_status sg_job_client_find(sg_job_client *client, const char *word, sg_job_ref *out, sg_error *err)
{
    size_t length = strlen(word), n_matches = 0, n_live, i;
    *out = (sg_job_ref){strtoull(word, NULL, 16)};
    const char *rest = skip_id(word);
    if (rest && *rest == '/') {
        out->submission = strtoull(rest + 1, NULL, 16);
        rest = skip_id(rest + 1);
    }
    if (rest && !*rest)
        return SG_OK;
    json_auto_t *jobs = NULL;
    json_t *job;
    SG_TRY(sg_job_client_json(client, sg_ClusterType_MSG_JOB_LIST, (sg_JobRequest){0}, &jobs, err));
    /* A name such as "a" or "42" is also the start of some ids. */
    for (int by_id = 0; length && !n_matches && by_id < 2; by_id++) {
        json_array_foreach (jobs, i, job) {
            json_t *submissions = json_object_get(job, "submissions");
            const json_t *named = find_named(submissions, word),
                         *live = choose(client, submissions, word, &n_live);
            if (by_id ? strncmp(sg_json_text(job, "id"), word, length) != 0
                      : !named && strcmp(sg_json_text(job, "name"), word) != 0)
                continue;
            *out =
                (sg_job_ref){id_of(job), id_of(n_live ? live : named), by_id && length < LEAST_SURE_DIGITS};
            n_matches++;
        }
    }
    if (n_matches == 0)
        return sg_fail(err, SG_ENOTFOUND, "there is no job '%s'; 'statgrove job list' shows them", word);
    if (n_matches > 1)
        return sg_fail(err, SG_EINVAL, "'%s' could be any of %zu jobs: give the id", word, n_matches);
    return SG_OK;
}

sg_status sg_job_client_cancel(sg_job_client *client, sg_job_ref ref, bool all, sg_job_status *out,
                               sg_error *err)
{
    sg_JobRequest request = {
        .job = ref.job, .from_round = UINT64_MAX, .submission = all ? 0 : ref.submission};
    if (!all && !ref.submission) {
        size_t n_live;
        SG_TRY(sg_job_client_status(client, sg_ClusterType_MSG_JOB_SHOW, request, out, err));
        request.submission = id_of(choose(client, out->submissions, NULL, &n_live));
        if (n_live && !request.submission && !sg_job_is_over(out->state))
            return sg_fail(err, SG_EINVAL,
                           "job %016" PRIx64 " has %zu submissions, all from others: give the name of one, "
                           "or cancel them all with --all",
                           ref.job, n_live);
    }
    return sg_job_client_status(client, sg_ClusterType_MSG_JOB_CANCEL, request, out, err);
}

sg_status sg_job_client_remove(sg_job_client *client, sg_job_ref ref, sg_error *err)
{
    uint64_t job = ref.job;
    if (ref.is_guess)
        return sg_fail(err, SG_ENOTFOUND,
                       "no job has that name; to remove %016" PRIx64 ", give at least %d digits of its id",
                       job, LEAST_SURE_DIGITS);
    json_auto_t *jobs = NULL;
    SG_TRY(sg_job_client_json(client, sg_ClusterType_MSG_JOB_LIST, (sg_JobRequest){0}, &jobs, err));
    sg_blob *nothing;
    sg_status rc = sg_job_client_bytes(client, sg_ClusterType_MSG_JOB_REMOVE, (sg_JobRequest){.job = job},
                                       &nothing, err);
    sg_blob_unref(nothing);
    /* A request that is sent again after a restart or a takeover finds the job gone. */
    for (size_t i = 0; rc == SG_ENOTFOUND && i < json_array_size(jobs); i++)
        rc = id_of(json_array_get(jobs, i)) == job ? SG_OK : rc;
    return rc;
}
