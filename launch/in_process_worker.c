/* Passes messages between a worker's core and the coordinator, on one thread. */
#include "launch/in_process_worker.h"

#include <unistd.h>

#include "boost/job.h"
#include "client/progress_listener.h"
#include "common/base/system.h"

enum { WORKER_PEER = 1 };

static sg_status step(sg_in_process_worker *worker, sg_worker_event event, sg_error *err)
{
    return sg_worker_core_step(worker->core, &event, sg_now_ms(), &worker->effects, err);
}

sg_status sg_in_process_worker_start(sg_in_process_worker *worker, const sg_launch *launch, sg_error *err)
{
    const sg_run_options *options = &launch->settings->run;
    uint64_t limit_bytes = sg_memory_limit_bytes();
    worker->config = (sg_worker_config){.job_type = &sg_boost_job,
                                        .id = 1,
                                        .name = "this process",
                                        .pid = (uint32_t)getpid(),
                                        .n_threads = sg_run_thread_count(options),
                                        .memory_bytes = sg_usable_bytes(limit_bytes),
                                        .scratch_folder = options->scratch,
                                        .keep_ms = launch->has_many_jobs ? UINT64_MAX : 0,
                                        .local_job = launch->spec};
    worker->config.program_bytes = launch->owns_process ? sg_program_bytes() : 0;
    if (options->memory_mb) {
        worker->config.memory_bytes = SG_MIN(sg_run_memory_bytes(options), limit_bytes);
        worker->config.program_bytes += sg_margin_bytes(worker->config.memory_bytes);
    }
    SG_TRY(sg_scratch_choose_folder(&worker->config.scratch_folder, err));
    SG_TRY(sg_worker_core_new(&worker->config, sg_now_ms(), &worker->core, err));
    return step(worker, (sg_worker_event){SG_WORKER_CONNECTED}, err);
}

sg_status sg_in_process_worker_turn(sg_in_process_worker *worker, sg_server *server, const atomic_bool *stop,
                                    sg_error *err)
{
    sg_task *task = worker->effects.task;
    if (task) {
        worker->effects.task = NULL;
        uint64_t started_us = sg_now_us();
        sg_task_run(task, stop);
        if (*stop) /* The coordinator would take a task that was cut short for a failure of the job. */
            return SG_OK;
        SG_TRY(step(worker, (sg_worker_event){SG_WORKER_TASK_DONE, .compute_us = sg_now_us() - started_us},
                    err));
    }
    sg_outbox *sent = &worker->effects.send, *received = sg_server_outbox(server);
    if (sent->failed)
        return sg_fail_memory(err);
    bool busy = sent->count || worker->effects.task;
    for (size_t i = 0; i < sent->count; i++)
        SG_TRY(sg_server_deliver(server, WORKER_PEER, &sent->letters[i].message, err));
    sg_outbox_clear(sent);
    SG_TRY(sg_server_turn(server, NULL, 0, busy ? 0 : SG_PROGRESS_INTERVAL_MS, err));
    if (received->failed)
        return sg_fail_memory(err);
    for (size_t i = 0; i < received->count; i++)
        SG_TRY(step(worker, (sg_worker_event){SG_WORKER_MESSAGE, &received->letters[i].message}, err));
    sg_outbox_clear(received);
    return SG_OK;
}

void sg_in_process_worker_release(sg_in_process_worker *worker)
{
    sg_outbox_release(&worker->effects.send);
    sg_worker_core_free(worker->core);
    *worker = (sg_in_process_worker){0};
}
