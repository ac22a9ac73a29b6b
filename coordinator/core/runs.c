/* The list of running jobs: how a turn starts and ends. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

void sg_run_start(sg_coordinator *core, sg_job *job)
{
    sg_run *run = SG_GROW(core->runs, core->runs_capacity, core->n_runs + 1) ? malloc(sizeof *run) : NULL;
    if (!run) {
        sg_core_out_of_memory(core);
        return;
    }
    *run = (sg_run){.core = core,
                    .job = job,
                    .is_recovering = job->was_running,
                    .data_key = sg_job_data_key(job->spec, sg_buf_bytes(&job->parts)),
                    .place_at_ms = core->now_ms,
                    .waiting_since_ms = core->now_ms};
    core->runs[core->n_runs++] = job->run = run;
    job->state = SG_JOB_RUNNING;
    job->was_running = false;
    job->aside.waiting_for[0] = '\0';
    sg_journal_touch(core, job, core->checkpoint_ms);
    if (!core->config.closed)
        sg_log(job->has_had_turn ? SG_LOG_DEBUG : SG_LOG_INFO,
               "job %016" PRIx64 " %s, with %" PRIu64 " of %" PRIu64 " rounds done", job->id,
               job->n_records ? "resumes" : "starts", job->n_rounds_done, job->n_rounds);
    if (!job->has_had_turn)
        job->n_rounds_resumed = job->n_rounds_done;
    job->has_had_turn = true;
    run->read = sg_reads_check_paths(core, job->spec);
    if (!run->read)
        sg_run_prepare(run, NULL);
}

static void release(sg_run *run)
{
    free(run->workers);
    free(run->shards);
    free(run->owners);
    sg_accumulator_release(&run->accumulator);
    sg_blob_unref(run->request);
    *run = (sg_run){run->core};
}

/* Or a shard that kills its workers would get a fresh count with every turn. */
static void keep_what_workers_found(sg_run *run)
{
    bool has_any = false;
    for (size_t i = 0; i < run->n_shards; i++)
        has_any |= run->shards[i].n_kills || run->shards[i].unforeseen_bytes;
    if (run->shards) {
        free(run->job->known_shards);
        run->job->known_shards = has_any ? run->shards : NULL;
        run->shards = has_any ? NULL : run->shards;
    }
}

sg_job *sg_run_vacate(sg_run *run)
{
    sg_job *job = run->job;
    sg_run_count_time(run);
    while (run->n_workers)
        sg_shares_free_worker(run->workers[run->n_workers - 1]);
    keep_what_workers_found(run);
    memcpy(run->core->last_round, run->timing.parts, sizeof run->timing.parts);
    sg_scheduler_review_soon(run->core);
    release(run);
    job->run = NULL;
    job->had_workers = false;
    return job;
}

void sg_runs_drop_ended(sg_coordinator *core)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < core->n_runs; i++) {
        if (core->runs[i]->job)
            core->runs[n_kept++] = core->runs[i];
        else
            free(core->runs[i]);
    }
    core->n_runs = n_kept;
}

/* Not before a job's end is durable: until then a crash would have it need their shards again. But the next
 * job may be waiting for an overdue worker to drop its step. */
static void release_workers(sg_coordinator *core)
{
    bool is_durable = core->journal.due_ms == SG_NEVER && !core->journal.is_committing_jobs;
    for (size_t i = 0; i < core->n_workers; i++) {
        sg_worker_state *worker = core->workers[i];
        const sg_run *run = worker->run;
        if (worker->job_key && !(run && worker->job_key == run->key) &&
            ((!run && is_durable) || worker->is_overdue)) {
            worker->shards.count = 0;
            sg_send_assignment(core, worker, 0, sg_next_stamp(core));
        }
    }
}

void sg_runs_tick(sg_coordinator *core)
{
    do {
        sg_scheduler_tick(core);
        for (size_t i = 0; i < core->n_runs; i++)
            if (core->runs[i]->job)
                sg_run_tick(core->runs[i]);
    } while (!core->scheduler.review_at_ms && core->fatal.status == SG_OK);
    sg_wake_by(core, core->scheduler.review_at_ms);
    release_workers(core);
}

void sg_runs_release(sg_coordinator *core)
{
    for (size_t i = 0; i < core->n_runs; i++) {
        release(core->runs[i]);
        free(core->runs[i]);
    }
    free(core->runs);
    free(core->scheduler.contenders);
}
