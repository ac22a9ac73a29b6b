/* A client that sends each request again until it is answered, and remembers what it was promised. */
#include "tests/sim/world.h"

enum { RESEND_MS = 250, FOLLOW_MS = 50, GIVE_UP_MS = 300 * 1000 };

static sg_status gave_up(sim *cluster, sg_error *err)
{
    sim_violate(cluster, "no progress in %d s", GIVE_UP_MS / 1000);
    return sg_fail(err, SG_ETIMEOUT, "%s", cluster->violation);
}

sg_status sim_call(sim *cluster, sg_ClusterType type, sg_JobRequest request, sg_bytes bulk, sg_buf *reply,
                   sg_error *err)
{
    node *client = &cluster->nodes[SIM_CLIENT];
    sg_message message = {.type = type,
                          .sender = client->life,
                          .sequence = ++cluster->n_calls,
                          .position = sg_seen_position(&cluster->client_seen)};
    SG_TRY(sg_message_set_body(&message, sg_JobRequest_fields, &request, err));
    SG_TRY(sg_blob_copy(bulk, &message.bulk, err));
    sg_message_release(&cluster->answer);
    cluster->is_answered = false;
    if (type == sg_ClusterType_MSG_JOB_REMOVE)
        cluster->n_promises = 0;
    for (uint64_t end_ms = cluster->now_ms + GIVE_UP_MS; !cluster->is_answered && cluster->now_ms < end_ms;) {
        sim_send_up(cluster, client, &message);
        for (uint64_t until_ms = cluster->now_ms + RESEND_MS;
             !cluster->is_answered && sim_next(cluster, until_ms);)
            continue;
    }
    sg_message_release(&message);
    if (!cluster->is_answered)
        return gave_up(cluster, err);
    if (cluster->answer.status == SG_ELOST)
        cluster->n_promises = 0;
    SG_TRY(sg_seen_note(&cluster->client_seen, &cluster->answer, err));
    sg_bytes answer = sg_blob_bytes(cluster->answer.bulk);
    if (reply)
        sg_buf_put(reply, answer.data, answer.size);
    return sg_message_get_error(&cluster->answer, err);
}

static void remember(sim *cluster, const sg_job_status *status)
{
    size_t at = 0;
    while (at < cluster->n_promises && cluster->promises[at].id != status->id)
        at++;
    ck_assert_uint_lt(at, SG_COUNT(cluster->promises));
    cluster->n_promises = SG_MAX(cluster->n_promises, at + 1);
    /* While commits fail, an end is told without being durable. */
    bool is_durable = status->state == SG_JOB_SUCCEEDED && !cluster->disk_full_until_ms;
    cluster->promises[at] = (promise){status->id, status->n_rounds_durable, is_durable};
    if (cluster->core && sim_owes_promises(cluster))
        sim_check_promises(cluster);
}

static sg_status ask_status(sim *cluster, sg_ClusterType type, sg_JobRequest request, sg_bytes bulk,
                            sg_job_status *status, sg_error *err)
{
    SG_TRY(sim_call(cluster, type, request, bulk, NULL, err));
    sg_bytes text = sg_blob_bytes(cluster->answer.bulk);
    json_t *json = json_loadb((const char *)text.data, text.size, 0, NULL);
    sg_job_status read = {0};
    sg_status rc = sg_job_status_from_json(cluster->options.job_type, json, &read, err);
    *status = read;
    status->metrics = status->data_report = status->submissions = NULL;
    sg_job_status_release(&read);
    json_decref(json);
    if (rc == SG_OK)
        remember(cluster, status);
    return rc;
}

sg_status sim_try_submit(sim *cluster, sim_job job, uint64_t *id, sg_error *err)
{
    sg_job_spec *spec = sim_spec(job);
    sg_buf encoded = {0};
    sg_job_status status = {0};
    sg_JobRequest request = {.submission = job.submission};
    snprintf(request.who, sizeof request.who, "%s", job.who ? job.who : "");
    sg_status rc = sg_job_spec_write(spec, &encoded, err);
    if (rc == SG_OK)
        rc =
            ask_status(cluster, sg_ClusterType_MSG_JOB_SUBMIT, request, sg_buf_bytes(&encoded), &status, err);
    *id = status.id;
    sg_buf_release(&encoded);
    sg_job_spec_free(spec);
    return rc;
}

uint64_t sim_submit(sim *cluster, sim_job job)
{
    uint64_t id;
    assert_ok(sim_try_submit(cluster, job, &id, &test_error));
    return id;
}

sg_status sim_finish(sim *cluster, uint64_t id, sg_buf *model, sg_error *err)
{
    sg_JobRequest request = {.job = id, .from_round = UINT32_MAX, .wait_ms = FOLLOW_MS};
    for (uint64_t end_ms = cluster->now_ms + GIVE_UP_MS; cluster->now_ms < end_ms;) {
        sg_job_status status;
        sg_status rc = ask_status(cluster, sg_ClusterType_MSG_JOB_SHOW, request, (sg_bytes){0}, &status, err);
        if (rc == SG_EIO || (rc == SG_OK && !sg_job_is_over(status.state)))
            continue;
        SG_TRY(rc);
        if (status.state == SG_JOB_CANCELLED)
            return sg_fail(err, SG_ECANCELLED, "the job was cancelled");
        if (status.state == SG_JOB_FAILED)
            return sg_fail(err, status.failure.status, "%s", status.failure.message);
        rc = sim_call(cluster, sg_ClusterType_MSG_JOB_RESULT, request, (sg_bytes){0}, model, err);
        if (rc != SG_EBUSY)
            return cluster->violation[0] ? gave_up(cluster, err) : rc;
    }
    return gave_up(cluster, err);
}

void sim_assert_fault_free_end(sim *cluster, uint64_t id, sim_job job)
{
    sg_buf model = {0};
    assert_ok(sim_finish(cluster, id, &model, &test_error));
    sg_buf wanted = sim_fault_free_model(job);
    ck_assert_msg(sg_bytes_compare(sg_buf_bytes(&model), sg_buf_bytes(&wanted)) == 0, "another model");
    sg_buf_release(&wanted);
    sg_buf_release(&model);
}

sg_job_status sim_summary(sim *cluster, uint64_t id)
{
    sg_job_status status = {0};
    return cluster->core && sg_coordinator_job_summary(cluster->core, id, &status, NULL) == SG_OK
               ? status
               : (sg_job_status){0};
}

void sim_run_to_round(sim *cluster, uint64_t id, uint64_t round)
{
    uint64_t end_ms = cluster->now_ms + GIVE_UP_MS;
    while (sim_summary(cluster, id).n_rounds_done < round)
        if (!sim_next(cluster, end_ms))
            ck_abort_msg("no round %d: %s\n%.3000s", (int)round, cluster->violation, sim_log(cluster));
    ck_assert_msg(!sg_job_is_over(sim_summary(cluster, id).state), "the job is too short for its story");
}

int64_t sim_counter(sim *cluster, const char *name)
{
    json_t *status = sg_coordinator_status(cluster->core);
    json_t *counter = json_object_get(json_object_get(status, "training"), name);
    ck_assert_msg(json_is_integer(counter), "no counter %s", name);
    int64_t value = json_integer_value(counter);
    json_decref(status);
    return value;
}

bool sim_has_problem(sim *cluster, const char *words)
{
    json_t *status = sg_coordinator_status(cluster->core), *problem;
    size_t i;
    bool is_found = false;
    json_array_foreach (json_object_get(status, "problems"), i, problem)
        is_found |= strstr(json_string_value(problem), words) != NULL;
    ck_assert(!is_found || json_is_false(json_object_get(status, "healthy")));
    json_decref(status);
    return is_found;
}

size_t sim_n_shards(sim *cluster, int worker)
{
    json_t *status = sg_coordinator_status(cluster->core), *member;
    size_t i, n_shards = 0;
    json_array_foreach (json_object_get(status, "workers"), i, member)
        if (strcmp(json_string_value(json_object_get(member, "name")), cluster->nodes[worker].name) == 0)
            n_shards += json_array_size(json_object_get(member, "shards"));
    json_decref(status);
    return n_shards;
}
