/* Sends job requests to a coordinator, and follows a job through the coordinator's restarts. */
#include "client/job_client.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "boost/job.h"
#include "client/upload.h"
#include "common/base/hash.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "job/fingerprint.h"

/* A connection can be dead with no sign of it, hence the redial. */
enum { REPORT_SILENCE_MS = 2000, REDIAL_SILENCE_MS = 10000 };

/* A container's user may have only a number. */
static void name_user(char out[SG_WHO_SIZE])
{
    struct passwd entry, *found = NULL;
    char strings[4096], number[16], who[2 * SG_WHO_SIZE];
    const char *user = getenv("SG_USER");
    snprintf(number, sizeof number, "%u", geteuid());
    if (!user || !*user) {
        getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
        user = found ? found->pw_name : number;
    }
    snprintf(who, sizeof who, "%.60s@%s", user, sg_this_host().text);
    sg_copy_printable(out, SG_WHO_SIZE, sg_bytes_of_text(who));
}

sg_status sg_job_client_init(sg_job_client *client, const sg_net_settings *settings,
                             const sg_progress_listener *listener, sg_error *err)
{
    static const atomic_bool never;
    *client = (sg_job_client){.listener = listener ? *listener : (sg_progress_listener){.stop = &never},
                              .timeout_s = settings->timeout_s,
                              .sender = sg_random_id()};
    name_user(client->who);
    return sg_transport_dial(settings, &client->transport, err);
}

void sg_job_client_release(sg_job_client *client)
{
    sg_transport_close(client->transport);
    client->transport = NULL;
}

static sg_status check_silence(void *context, uint64_t silence_ms, sg_error *err)
{
    sg_job_client *client = context;
    const char *endpoint = sg_transport_endpoint(client->transport);
    if (*client->listener.stop)
        return sg_fail(err, SG_ECANCELLED, "stopped while waiting for the coordinator at %s", endpoint);
    if (client->listener.report && silence_ms >= REPORT_SILENCE_MS) {
        sg_job_status status = client->followed ? *client->followed : (sg_job_status){0};
        snprintf(status.waiting_for, sizeof status.waiting_for, "the coordinator at %s", endpoint);
        client->listener.report(client->listener.context, &status);
    }
    if (client->followed && silence_ms / REDIAL_SILENCE_MS > client->silence_ms / REDIAL_SILENCE_MS)
        sg_transport_reset(client->transport, SG_SERVER_PEER);
    client->silence_ms = silence_ms;
    return SG_OK;
}

sg_status sg_job_client_call(sg_job_client *client, sg_message *request, sg_message *reply, sg_error *err)
{
    request->sender = client->sender;
    request->sequence = ++client->sequence;
    request->position = sg_seen_position(&client->seen);
    sg_patience patience = {client->followed ? 0 : client->timeout_s, check_silence, client};
    sg_status rc = sg_transport_call_with(client->transport, request, &patience, reply, err);
    sg_message_release(request);
    SG_TRY(sg_seen_note(&client->seen, reply, err));
    return rc;
}

/* Sends *bulk, which may be NULL, and puts the reply's in its place. */
static sg_status call(sg_job_client *client, sg_ClusterType type, sg_JobRequest body, sg_blob **bulk,
                      sg_error *err)
{
    sg_message request = {.type = type, .bulk = *bulk}, reply = {0};
    memcpy(body.who, client->who, sizeof body.who);
    SG_TRY(sg_message_set_body(&request, sg_JobRequest_fields, &body, err));
    sg_status rc = sg_job_client_call(client, &request, &reply, err);
    *bulk = reply.bulk;
    return rc;
}

sg_status sg_job_client_bytes(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                              sg_blob **out, sg_error *err)
{
    *out = NULL;
    return call(client, type, request, out, err);
}

/* Takes over `bulk`. */
static sg_status call_for_json(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                               sg_blob *bulk, json_t **out, sg_error *err)
{
    sg_status rc = call(client, type, request, &bulk, err);
    sg_bytes text = sg_blob_bytes(bulk);
    *out = rc == SG_OK ? json_loadb((const char *)text.data, text.size, 0, NULL) : NULL;
    sg_blob_unref(bulk);
    return rc == SG_OK && !*out ? sg_fail(err, SG_ECORRUPT, "malformed answer from the coordinator") : rc;
}

sg_status sg_job_client_json(sg_job_client *client, sg_ClusterType type, sg_JobRequest request, json_t **out,
                             sg_error *err)
{
    return call_for_json(client, type, request, NULL, out, err);
}

/* The data report is large and never changes, so *out keeps it when the answer has none. */
static sg_status call_for_status(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                                 sg_blob *bulk, sg_job_status *out, sg_error *err)
{
    json_t *json;
    SG_TRY(call_for_json(client, type, request, bulk, &json, err));
    SG_SCOPED(sg_job_status) before = *out;
    sg_status rc = sg_job_status_from_json(&sg_boost_job, json, out, err);
    out->submission = request.submission;
    if (!out->data_report)
        out->data_report = json_incref(before.data_report);
    json_decref(json);
    return rc;
}

sg_status sg_job_client_status(sg_job_client *client, sg_ClusterType type, sg_JobRequest request,
                               sg_job_status *out, sg_error *err)
{
    return call_for_status(client, type, request, NULL, out, err);
}

/* Held data cannot be hashed here, so a job on it that is over says nothing about the data of today. Takes
 * the first salt that names no such job: a new one, or one still under way, to attach to. */
static sg_status choose_salt(sg_job_client *client, sg_job_spec *spec, sg_error *err)
{
    for (;; spec->salt++) {
        SG_TRY(sg_job_identify(spec, err));
        SG_SCOPED(sg_job_status) known = {0};
        sg_status rc =
            sg_job_client_status(client, sg_ClusterType_MSG_JOB_SHOW,
                                 (sg_JobRequest){.job = spec->id, .from_round = UINT64_MAX}, &known, err);
        bool taken = rc == SG_OK && sg_job_is_over(known.state);
        if (!taken)
            return rc == SG_ENOTFOUND ? SG_OK : rc;
    }
}

/* Asks for the first of the ranges that are listed in `open`, and takes those off the list that a worker
 * answers. */
static sg_status measure_some(sg_job_client *client, const sg_buf *requests, sg_buf *answers, size_t *open,
                              size_t *n_open, sg_error *err)
{
    enum { MOST_BYTES = 16 << 20, MOST_WAIT_MS = 10000 };
    SG_SCOPED(sg_buf) asked = {0};
    size_t n_asked = 0;
    while (n_asked < *n_open && asked.size < MOST_BYTES && !asked.failed) {
        const sg_buf *request = &requests[open[n_asked++]];
        sg_buf_sized(&asked, sg_buf_bytes(request));
        asked.failed |= request->failed;
    }
    sg_blob *bulk;
    SG_TRY(sg_blob_adopt(&asked, &bulk, err));
    /* The reply must come before the client loses patience. */
    double wait_ms = client->timeout_s > 0 ? SG_MIN(500 * client->timeout_s, MOST_WAIT_MS) : MOST_WAIT_MS;
    sg_status rc =
        call(client, sg_ClusterType_MSG_MEASURE, (sg_JobRequest){.wait_ms = (uint32_t)wait_ms}, &bulk, err);
    sg_cursor in = sg_cursor_of(sg_blob_bytes(bulk));
    size_t n_left = 0;
    for (size_t i = 0; i < *n_open && rc == SG_OK; i++) {
        bool is_answered = i < n_asked && in.left && sg_cursor_uint(&in);
        sg_bytes answer = is_answered ? sg_cursor_sized(&in) : (sg_bytes){0};
        sg_buf_put(&answers[open[i]], answer.data, answer.size);
        if (!is_answered)
            open[n_left++] = open[i];
    }
    *n_open = n_left;
    sg_blob_unref(bulk);
    return rc;
}

/* Goes on for as long as the workers get anything done. */
static sg_status measure_on_workers(void *settings, const sg_buf *requests, size_t n, sg_buf *answers,
                                    sg_error *err)
{
    size_t *open = calloc(n, sizeof *open);
    if (!open)
        return sg_fail_memory(err);
    for (size_t i = 0; i < n; i++)
        open[i] = i;
    sg_job_client client;
    sg_status rc = sg_job_client_init(&client, settings, NULL, err);
    for (size_t n_before = SIZE_MAX; rc == SG_OK && n && n < n_before;) {
        n_before = n;
        rc = measure_some(&client, requests, answers, open, &n, err);
    }
    sg_job_client_release(&client);
    free(open);
    return rc;
}

sg_file_readers sg_cluster_file_readers(const sg_net_settings *settings)
{
    enum { LEAST_BYTES = 32 << 20 }; /* Reading fewer takes no longer than dialling. */
    return (sg_file_readers){measure_on_workers, (void *)settings, LEAST_BYTES};
}

/* So that the same command, run again, attaches to its own submission. */
uint64_t sg_job_client_submission_id(const sg_job_client *client, const char *name)
{
    char folder[PATH_MAX];
    if (!name || !*name || !getcwd(folder, sizeof folder))
        return sg_random_id();
    uint64_t place = sg_hash(sg_hash(0, sg_bytes_of_text(client->who)), sg_bytes_of_text(folder));
    return sg_hash(place, sg_bytes_of_text(name)) | 1;
}

static sg_status send_spec(sg_job_client *client, const sg_job_spec *spec, sg_job_status *out, sg_error *err)
{
    SG_SCOPED(sg_buf) encoded = {0};
    sg_blob *bulk;
    SG_TRY(sg_job_spec_write(spec, &encoded, err));
    SG_TRY(sg_blob_adopt(&encoded, &bulk, err));
    sg_JobRequest request = {.job = spec->id,
                             .from_round = UINT64_MAX,
                             .submission = sg_job_client_submission_id(client, spec->name)};
    return call_for_status(client, sg_ClusterType_MSG_JOB_SUBMIT, request, bulk, out, err);
}

sg_status sg_job_client_submit(sg_job_client *client, sg_job_spec *spec, sg_job_status *out, sg_error *err)
{
    enum { MAX_UPLOADS = 3 }; /* One that waits long for its submission may be deleted. */
    SG_TRY(spec->n_holders ? choose_salt(client, spec, err) : sg_job_identify(spec, err));
    sg_status rc = send_spec(client, spec, out, err);
    for (int i = 0; rc == SG_ENOTFOUND && spec->upload_key && i < MAX_UPLOADS; i++) {
        SG_TRY(sg_upload_data(client, spec, err));
        rc = send_spec(client, spec, out, err);
    }
    return rc;
}

sg_status sg_job_client_follow(sg_job_client *client, sg_job_status *status, sg_error *err)
{
    const sg_progress_listener *listener = &client->listener;
    sg_JobRequest request = {.job = status->id,
                             .from_round = sg_listener_first_round(listener, 0),
                             .submission = status->submission};
    client->followed = status;
    do {
        request.with_report = listener->report && !status->data_report;
        sg_status rc = sg_job_client_status(client, sg_ClusterType_MSG_JOB_SHOW, request, status, err);
        if (rc == SG_OK && listener->report)
            listener->report(listener->context, status);
        char id[SG_JOB_ID_TEXT_SIZE];
        if (*listener->stop)
            return sg_fail(err, SG_ECANCELLED,
                           "detached; job %s goes on, and the same command attaches to it again",
                           sg_job_id_format(request.job, id));
        if (rc == SG_ELOST && err)
            sg_error_set(err, rc, "%s; submit job %s again to go on from the rounds that are left",
                         err->message, sg_job_id_format(request.job, id));
        SG_TRY(rc);
        request.from_round = sg_listener_first_round(listener, status->n_rounds_done);
        request.wait_ms = SG_PROGRESS_INTERVAL_MS;
    } while (!sg_job_is_over(status->state));
    return sg_job_outcome(status, err);
}
