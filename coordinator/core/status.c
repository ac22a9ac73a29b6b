/* The coordinator explains itself: named counters in sections. docs/reference/status.md says what they mean.
 */
#include <inttypes.h>
#include <string.h>

#include "coordinator/core/state.h"

enum { MAX_QUEUED_SHOWN = 100 };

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

/* Adds the fields of `more`, and releases it. NULL if either is. */
static json_t *extend(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *sg_status_of_job(const sg_coordinator *core, sg_job *job, bool with_curves)
{
    sg_job_status status;
    sg_job_summarize(core, job, &status);
    status.submissions = sg_submissions_to_json(job);
    json_t *json = sg_job_status_to_json(job->type, &status);
    json_decref(status.submissions);
    const sg_run *run = job->run;
    double left_s = run && run->is_placed ? sg_job_left_s(&status, sg_timing_round_s(&run->timing)) : 0;
    if (left_s > 0)
        json = extend(json, json_pack("{sf}", "left_s", left_s));
    if (run)
        json = extend(json, json_pack("{so}", "round_s", sg_round_parts_to_json(run->timing.parts)));
    if (with_curves)
        sg_curves_update(job);
    return with_curves && job->curves ? extend(json, json_pack("{sO}", "curves", job->curves)) : json;
}

json_t *sg_status_of_jobs(const sg_coordinator *core)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < core->n_jobs; i++)
        jobs = append(jobs, sg_status_of_job(core, core->jobs[i], false));
    return jobs;
}

/* The last job to end before this one, or with NULL the last of all. NULL if there is none. */
static sg_job *ended_before(const sg_coordinator *core, const sg_job *later)
{
    sg_job *found = NULL;
    for (size_t i = 0; i < core->n_jobs; i++) {
        sg_job *job = core->jobs[i];
        if (sg_job_is_over(job->state) && (!later || job->end_order < later->end_order) &&
            (!found || job->end_order > found->end_order))
            found = job;
    }
    return found;
}

static json_t *describe_jobs(const sg_coordinator *core)
{
    json_t *present = json_array(), *past = json_array(), *counts = json_object();
    json_int_t n_in_state[SG_N_JOB_STATES] = {0};
    for (size_t i = 0; i < core->n_jobs; i++) {
        sg_job *job = core->jobs[i];
        n_in_state[job->state]++;
        if (job->state == SG_JOB_RUNNING ||
            (!sg_job_is_over(job->state) && n_in_state[job->state] <= MAX_QUEUED_SHOWN))
            present = append(present, sg_status_of_job(core, job, true));
    }
    for (sg_job *job = NULL; json_array_size(past) < SG_N_PAST_JOBS && (job = ended_before(core, job));)
        past = append(past, sg_status_of_job(core, job, true));
    for (size_t state = 0; state < SG_COUNT(n_in_state); state++)
        json_object_set_new(counts, sg_job_state_name((sg_job_state)state), json_integer(n_in_state[state]));
    return json_pack("{so so so}", "jobs", present, "past_jobs", past, "job_counts", counts);
}

static json_t *describe_worker(const sg_coordinator *core, const sg_worker_state *worker)
{
    json_t *shards = json_array();
    const sg_run *run = worker->run;
    for (size_t i = 0; run && worker->job_key == run->key && i < worker->shards.count; i++)
        shards = append(shards, json_integer(worker->shards.items[i]));
    char id[SG_JOB_ID_TEXT_SIZE];
    return json_pack(
        "{ss ss sI sI sI sb so sb sf sf sI sf sf sI sI}", "id", sg_job_id_format(worker->id, id), "name",
        worker->hello.name, "pid", count(worker->hello.pid), "threads", count(worker->hello.n_threads),
        "memory_bytes", count(worker->hello.memory_bytes), "holds_data", worker->hello.holds_data, "shards",
        shards, "busy", worker->awaited_stamp != 0, "age_s", seconds(core->now_ms - worker->joined_ms),
        "silent_s", seconds(worker->hello.in_process ? 0 : core->now_ms - worker->heard_ms), "steps",
        count(worker->totals.n_steps), "compute_s", seconds(worker->totals.compute_us / 1000), "response_s",
        seconds(worker->totals.response_ms), "bytes_sent", count(worker->totals.bytes_sent), "bytes_received",
        count(worker->totals.bytes_received));
}

static bool is_timed(const sg_worker_state *worker)
{
    return worker->run && worker->shards.count && worker->timing.response.weight > 0;
}

/* The one whose answers have taken longest in recent rounds, or SIZE_MAX. Even among equals one answers last,
 * so it must lag behind the others' mean by a quarter, and by more than a scheduler's jitter. */
static const sg_worker_state *find_slowest(const sg_run *run)
{
    static const double least_ratio = 1.25, least_lag_s = 0.005;
    double longest_s = 0, total_s = 0;
    const sg_worker_state *slowest = NULL;
    size_t n_timed = 0;
    for (size_t i = 0; i < run->n_workers; i++) {
        if (!is_timed(run->workers[i]))
            continue;
        const sg_round_mean *response = &run->workers[i]->timing.response;
        n_timed++;
        total_s += response->sum / response->weight;
        if (response->sum / response->weight > longest_s) {
            longest_s = response->sum / response->weight;
            slowest = run->workers[i];
        }
    }
    double others_s = n_timed > 1 ? (total_s - longest_s) / (double)(n_timed - 1) : longest_s;
    return longest_s > SG_MAX(least_ratio * others_s, others_s + least_lag_s) ? slowest : NULL;
}

static json_t *describe_workers(const sg_coordinator *core)
{
    uint64_t ready = sg_reducers_ready(core, NULL);
    json_t *workers = json_array();
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_state *worker = core->workers[i];
        sg_worker_timing timing = is_timed(worker) ? worker->timing : (sg_worker_timing){0};
        json_t *pace =
            json_pack("{so so sb sb}", "round_compute_s", sg_round_mean_to_json(&timing.compute),
                      "round_response_s", sg_round_mean_to_json(&timing.response), "slowest",
                      is_timed(worker) && worker == find_slowest(worker->run), "overdue", worker->is_overdue);
        json_t *links = json_pack(
            "{ss? sb sI sI sI}", "address", *worker->hello.address ? worker->hello.address : NULL, "reducer",
            (worker->links.slot & ready) != 0, "bytes_to_workers", count(worker->links.bytes_sent),
            "bytes_from_workers", count(worker->links.bytes_received), "messages_to_workers",
            count(worker->links.messages_sent));
        char id[SG_JOB_ID_TEXT_SIZE];
        bool has_job = worker->run && worker->shards.count && worker->job_key == worker->run->key;
        pace = extend(pace,
                      json_pack("{ss?}", "job", has_job ? sg_job_id_format(worker->run->job->id, id) : NULL));
        workers = append(workers, extend(extend(describe_worker(core, worker), pace), links));
    }
    return workers;
}

/* Whoever has received most since its running or last job began. */
static json_t *describe_busiest_link(const sg_coordinator *core)
{
    const char *name = NULL;
    uint64_t most = 0, to_workers = 0, to_coordinator = 0;
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_state *worker = core->workers[i];
        sg_traffic now = sg_worker_traffic(worker), before = worker->links.before_job;
        uint64_t received = now.to_worker - SG_MIN(before.to_worker, now.to_worker);
        to_workers += received;
        to_coordinator += now.to_coordinator - before.to_coordinator;
        name = received > most ? worker->hello.name : name;
        most = SG_MAX(received, most);
    }
    return json_pack("{ss? sI sI sI}", "worker", most > to_coordinator ? name : NULL, "bytes",
                     count(SG_MAX(most, to_coordinator)), "coordinator_bytes", count(to_coordinator),
                     "all_bytes", count(to_workers + to_coordinator));
}

static json_t *describe_reducers(const sg_coordinator *core)
{
    enum { MOST_SHOWN = 8 };
    const sg_reducers *reducers = &core->reducers;
    json_t *failures = json_array();
    size_t n_unreachable = 0, n_ready = sg_count_slots(sg_reducers_ready(core, NULL));
    const char *last = "";
    for (size_t i = 0; i < core->n_workers; i++) {
        const sg_worker_links *links = &core->workers[i]->links;
        if (!links->failure[0])
            continue;
        n_unreachable++;
        if (json_array_size(failures) < MOST_SHOWN && strcmp(links->failure, last) != 0)
            failures = append(failures, json_string(last = links->failure));
    }
    return json_pack("{sI sI sI so sb sI so}", "ready", count(n_ready), "steps", count(reducers->n_steps),
                     "unreachable", count(n_unreachable), "failures", failures, "through_coordinator",
                     n_unreachable && !n_ready, "message_bytes",
                     (json_int_t)sg_reducers_message_bytes(core, core->n_workers), "busiest_link",
                     describe_busiest_link(core));
}

static json_t *describe_losses(const sg_coordinator *core)
{
    json_t *losses = json_array();
    for (const sg_loss *loss = core->losses; loss < core->losses + core->n_losses; loss++)
        losses =
            append(losses, json_pack("{ss sI sI sf ss}", "name", loss->hello.name, "pid",
                                     count(loss->hello.pid), "had_shards", count(loss->n_shards), "age_s",
                                     seconds(core->now_ms - loss->at_ms), "reason", loss->reason));
    return losses;
}

static json_t *describe_time(const sg_coordinator *core)
{
    const sg_round_mean *round = core->last_round;
    for (size_t i = core->n_runs; i-- > 0;)
        round = core->runs[i]->job ? core->runs[i]->timing.parts : round;
    return json_pack("{so so}", "round_s", sg_round_parts_to_json(round), "total_s",
                     sg_total_times_to_json(core->time_s));
}

static json_t *describe_training(const sg_coordinator *core)
{
    int64_t stamp = 0;
    size_t n_shards = 0;
    for (size_t i = 0; i < core->n_runs; i++) {
        stamp = SG_MAX(stamp, core->runs[i]->accumulator.stamp);
        n_shards += core->runs[i]->n_shards;
    }
    return json_pack(
        "{sI sI sI sI sf sf sI sI sI sI sI sI sI sI}", "stamp", (json_int_t)stamp, "shards", count(n_shards),
        "partials", count(core->totals.n_partials), "steps", count(core->totals.n_steps), "step_s",
        seconds(core->totals.step_ms), "compute_s", seconds(core->totals.compute_us / 1000), "placements",
        count(core->totals.n_placements), "rebalances", count(core->totals.n_rebalances), "workers_lost",
        count(core->totals.n_workers_lost), "resends", count(core->totals.n_resends), "dropped_stale",
        count(core->totals.n_stale), "dropped_repeated", count(core->totals.n_repeated), "bad_messages",
        count(core->totals.n_bad_messages), "shipped_bytes", count(core->totals.shipped_bytes));
}

static json_t *describe_checkpoints(const sg_coordinator *core)
{
    const sg_journal *journal = &core->journal;
    json_t *age =
        journal->n_commits ? json_real(seconds(core->now_ms - journal->last_commit_ms)) : json_null();
    return json_pack("{sI so sb ss?}", "commits", count(journal->n_commits), "last_age_s", age, "failing",
                     journal->failure.status != SG_OK, "failure",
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

static json_t *describe_problems(const sg_coordinator *core)
{
    json_t *problems = json_array();
    if (sg_is_superseded(core))
        problems = append(problems, json_string(core->history.refusal.message));
    for (size_t i = 0; i < core->n_runs; i++) {
        const sg_run *run = core->runs[i];
        if (!run->job || !sg_run_is_waiting(run) || !run->has_logged_wait || run->share.is_awaited)
            continue;
        problems = append(problems, core->n_runs == 1
                                        ? json_sprintf("the running job is waiting for %s", run->waiting_for)
                                        : json_sprintf("job %016" PRIx64 " is waiting for %s", run->job->id,
                                                       run->waiting_for));
    }
    for (size_t i = 0; i < core->n_jobs && json_array_size(problems) < MAX_QUEUED_SHOWN; i++) {
        const sg_job *job = core->jobs[i];
        if (job->state == SG_JOB_QUEUED && sg_job_is_held_up(core, job))
            problems = append(problems, json_sprintf("job %016" PRIx64 " is waiting for %s", job->id,
                                                     job->aside.waiting_for));
    }
    if (core->journal.failure.status != SG_OK)
        problems = append(problems, json_sprintf("commits are failing: %s", core->journal.failure.message));
    if (core->config.service)
        core->config.service->add_problems(core->config.service->self, problems);
    return problems;
}

json_t *sg_coordinator_status(const sg_coordinator *core)
{
    json_t *problems = describe_problems(core);
    json_t *status =
        json_pack("{sb so ss sb sI sf so so}", "healthy", !json_array_size(problems), "problems", problems,
                  "version", sg_version(), "single_run", core->config.closed, "epoch",
                  count(core->config.epoch), "uptime_s", seconds(core->now_ms - core->started_ms), "workers",
                  describe_workers(core), "lost_workers", describe_losses(core));
    status = extend(status, describe_jobs(core));
    status = extend(status, json_pack("{so so so so so so}", "history", sg_fencing_status(core), "reducers",
                                      describe_reducers(core), "time", describe_time(core), "training",
                                      describe_training(core), "checkpoints", describe_checkpoints(core),
                                      "faults", describe_faults(core)));
    status = extend(status, json_pack("{so}", "uploads", sg_uploads_status(core)));
    const sg_service *service = core->config.service;
    if (status && service)
        json_object_set_new(status, service->name, service->status(service->self));
    if (status && core->config.extend_status)
        core->config.extend_status(core->config.context, status);
    return status;
}
