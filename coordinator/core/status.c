/* The coordinator explains itself: named counters in sections. docs/cluster.md says what they mean. */
#include "coordinator/core/state.h"

static json_int_t count(uint64_t value)
{
    return (json_int_t)SG_MIN(value, INT64_MAX);
}

static double seconds(uint64_t milliseconds)
{
    return (double)milliseconds / 1000;
}

/* Releases both and returns NULL if either is NULL. */
static json_t *append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *sg_status_of_jobs(const sg_coordinator *core, bool with_old)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < core->n_jobs; i++) {
        if (!with_old && sg_job_is_over(core->jobs[i]->state))
            continue;
        sg_job_status status;
        sg_job_summarize(core, core->jobs[i], &status);
        jobs = append(jobs, sg_job_status_to_json(&status));
    }
    return jobs;
}

static json_t *describe_member(const sg_coordinator *core, const sg_member *member)
{
    json_t *shards = json_array();
    for (size_t i = 0; core->run.job && member->job_key == core->run.key && i < member->shards.count; i++)
        shards = append(shards, json_integer(member->shards.items[i]));
    char id[SG_JOB_ID_TEXT_SIZE];
    return json_pack("{ss ss sI sI sI sb so sb sf sf sI sf sf sI sI}", "id", sg_job_id_format(member->id, id),
                     "name", member->hello.name, "pid", count(member->hello.pid), "threads",
                     count(member->hello.n_threads), "memory_bytes", count(member->hello.memory_bytes),
                     "holds_data", member->hello.holds_data, "shards", shards, "busy", member->question != 0,
                     "age_s", seconds(core->now_ms - member->joined_ms), "silent_s",
                     seconds(core->now_ms - member->heard_ms), "steps", count(member->totals.n_steps),
                     "compute_s", seconds(member->totals.compute_us / 1000), "response_s",
                     seconds(member->totals.response_ms), "bytes_sent", count(member->totals.bytes_sent),
                     "bytes_received", count(member->totals.bytes_received));
}

static json_t *describe_training(const sg_coordinator *core)
{
    return json_pack("{sI sf sf sI sI sI sI sI sI sI sI}", "steps", count(core->totals.n_steps), "step_s",
                     seconds(core->totals.step_ms), "compute_s", seconds(core->totals.compute_us / 1000),
                     "placements", count(core->totals.n_placements), "rebalances",
                     count(core->totals.n_rebalances), "workers_lost", count(core->totals.n_workers_lost),
                     "resends", count(core->totals.n_resends), "dropped_stale", count(core->totals.n_stale),
                     "dropped_repeated", count(core->totals.n_repeated), "bad_messages",
                     count(core->totals.n_bad_messages), "shipped_bytes", count(core->totals.shipped_bytes));
}

static json_t *describe_checkpoints(const sg_coordinator *core)
{
    const sg_journal *journal = &core->journal;
    json_t *age =
        journal->n_commits ? json_real(seconds(core->now_ms - journal->last_commit_ms)) : json_null();
    return json_pack("{sI so ss?}", "commits", count(journal->n_commits), "last_age_s", age, "failure",
                     journal->failure.status != SG_OK ? journal->failure.message : NULL);
}

static json_t *describe_faults(const sg_coordinator *core)
{
    json_t *faults = json_array();
    for (uint64_t i = core->n_faults - SG_MIN(core->n_faults, SG_N_RECENT_FAULTS); i < core->n_faults; i++) {
        size_t at = i % SG_N_RECENT_FAULTS;
        faults = append(faults, json_pack("{sf ss}", "age_s", seconds(core->now_ms - core->faults[at].at_ms),
                                          "text", core->faults[at].text));
    }
    return faults;
}

json_t *sg_coordinator_status(const sg_coordinator *core)
{
    const sg_run *run = &core->run;
    json_t *workers = json_array();
    for (size_t i = 0; i < core->n_members; i++)
        workers = append(workers, describe_member(core, core->members[i]));
    bool is_stalled = run->job && !run->is_placed && run->has_said_why;
    json_t *status =
        json_pack("{sb ss sI sf so so so so so}", "healthy",
                  !is_stalled && core->journal.failure.status == SG_OK, "version", sg_version(), "epoch",
                  count(core->config.epoch), "uptime_s", seconds(core->now_ms - core->started_ms), "workers",
                  workers, "jobs", sg_status_of_jobs(core, false), "training", describe_training(core),
                  "checkpoints", describe_checkpoints(core), "faults", describe_faults(core));
    const sg_service *service = core->config.service;
    if (status && service)
        json_object_set_new(status, service->name, service->status(service->self));
    if (status && core->config.extend_status)
        core->config.extend_status(core->config.context, status);
    return status;
}
