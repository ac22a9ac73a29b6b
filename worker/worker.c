/* The shell around the worker's core.
 *
 * The caller's thread both talks and computes, so a step passes between no threads of ours. It holds the lock
 * except while it computes. The heartbeat thread wakes now and then; when it gets the lock a task
 * is running, and it talks in the first one's place, so that pings, a cancel or a stop never wait for a task.
 */
#include "worker/worker.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/periodic_thread.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "common/net/transport.h"
#include "worker/core/task.h"
#include "worker/listener.h"
#include "worker/resident_memory.h"

enum { HEARTBEAT_INTERVAL_MS = 20, FAREWELL_MS = 500, MAX_EVENTS_A_TURN = 256, PIECE_BYTES = 64 << 10 };

/* The next step usually comes soon, and waking a processor that went idle can take longer than that. So after
 * a task the worker polls for a while, and gives way to any other thread. If one then keeps the processor for
 * long, the machine is busy: polling only takes time from others, and a sleeper gets its turn sooner. */
enum { POLLING_US = 3000, LONG_YIELD_US = 2000, BUSY_US = 50000 };

/* A task is given up at a margin below the limit, since it goes on a little, and the heartbeat thread looks
 * again before the task could have crossed the rest. */
enum { MOST_BYTES_PER_THREAD_MS = 4 << 20 };

struct sg_worker {
    sg_host_name name;
    int stop_fd;
    atomic_bool must_stop, cancel;
    uint64_t alarm_bytes, most_bytes_per_ms; /* The first is 0 if the process's memory is not watched. */

    pthread_mutex_t lock; /* Guards all that follows. */
    sg_transport *transport;
    sg_mesh *mesh;
    sg_listener listener;
    sg_worker_core *core;
    sg_worker_effects effects;
    sg_error failure;
    uint64_t memory_check_at_ms;
    bool is_out_of_memory; /* In the running task. */
};

static sg_status check_tables(const sg_worker_options *options, sg_error *err)
{
    if (options->n_tables > SG_MAX_SETS)
        return sg_fail(err, SG_ELIMIT, "a worker holds %d tables at most", SG_MAX_SETS);
    for (size_t i = 0; i < options->n_tables; i++) {
        const sg_text_list *paths = sg_table_paths(options->tables[i]);
        for (size_t k = 0; k < paths->count; k++)
            if (strcmp(paths->items[k], "-") == 0)
                return sg_fail(err, SG_EUSAGE,
                               "a worker reads its data for each job, so it cannot be a stream");
    }
    return SG_OK;
}

static const char *part_name(const sg_worker_options *options)
{
    if (options->part || !options->n_tables || !sg_table_paths(options->tables[0])->count)
        return options->part;
    return basename(sg_table_paths(options->tables[0])->items[0]);
}

static sg_status step(sg_worker *worker, sg_worker_event event)
{
    sg_worker_effects *effects = &worker->effects;
    SG_TRY(sg_worker_core_step(worker->core, &event, sg_now_ms(), effects, &worker->failure));
    atomic_store(&worker->cancel, effects->cancel_task || worker->is_out_of_memory);
    if (effects->reconnect)
        sg_transport_reset(worker->transport, SG_SERVER_PEER);
    effects->reconnect = false;
    for (size_t index = 0; effects->redial; index++, effects->redial >>= 1)
        if (effects->redial & 1)
            sg_mesh_dial(worker->mesh, index, sg_worker_core_link_address(worker->core, index));
    sg_mesh_send_all(worker->mesh, &effects->send_to_workers);
    return sg_transport_send_all(worker->transport, &effects->send, &worker->failure);
}

static bool is_running(const sg_worker *worker)
{
    return !worker->effects.finished && worker->failure.status == SG_OK;
}

/* Called by any of the task's threads. */
static void offer_output(void *context, sg_bytes so_far)
{
    sg_worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    if (is_running(worker))
        step(worker, (sg_worker_event){SG_WORKER_TASK_OUTPUT, .output = so_far});
    pthread_mutex_unlock(&worker->lock);
}

/* A share of a machine's or a cgroup's memory has its margin taken off already. */
static void watch_memory(sg_worker *worker, bool is_own_limit, sg_worker_config *config)
{
    uint64_t margin_bytes = is_own_limit ? sg_margin_bytes(config->memory_bytes) : 0;
    config->program_bytes = sg_program_bytes() + margin_bytes;
    worker->alarm_bytes = config->memory_bytes - SG_MIN(margin_bytes, config->memory_bytes - 1);
    worker->most_bytes_per_ms =
        (uint64_t)SG_MIN(config->n_threads, sg_processor_count()) * MOST_BYTES_PER_THREAD_MS;
}

static sg_status start(sg_worker *worker, const sg_worker_options *options, const sg_job_type *job_type,
                       bool is_alone, uint64_t keep_ms, sg_worker_host host, sg_error *err)
{
    if (worker->stop_fd < 0)
        return sg_fail_errno(err, "cannot make an event descriptor");
    SG_TRY(check_tables(options, err));
    SG_TRY(sg_listener_init(&worker->listener, host.listen, host.advertise, err));
    SG_TRY(sg_scratch_choose_folder(&host.scratch, err));
    worker->name = sg_this_process();
    uint64_t limit_bytes = sg_memory_limit_bytes(), id = sg_random_id();
    sg_worker_config config = {
        .job_type = job_type,
        .id = id,
        .name = options->name ? options->name : worker->name.text,
        .pid = (uint32_t)getpid(),
        .n_threads = sg_thread_count_within(options->n_threads, options->memory_bytes),
        .memory_bytes =
            options->memory_bytes ? SG_MIN(options->memory_bytes, limit_bytes) : sg_usable_bytes(limit_bytes),
        .memory_pool = options->memory_bytes ? id : sg_memory_pool_id(),
        .scratch_folder = host.scratch,
        .once = options->once,
        .keep_ms = options->once ? 0 : keep_ms,
        .tables = options->tables,
        .n_tables = options->n_tables,
        .part = part_name(options),
        .outlet = {offer_output, worker, PIECE_BYTES},
    };
    if (is_alone)
        watch_memory(worker, options->memory_bytes > 0, &config);
    SG_TRY(sg_worker_core_new(&config, sg_now_ms(), &worker->core, err));
    sg_net_settings net = {.endpoint = (char *)options->coordinator,
                           .insecure = options->insecure,
                           .key_file = (char *)options->key_file};
    SG_TRY(sg_mesh_new(&net, &worker->mesh, err));
    return sg_transport_dial(&net, &worker->transport, err);
}

sg_status sg_worker_new(const sg_worker_options *options, const sg_job_type *job_type, bool is_alone,
                        uint64_t keep_ms, sg_worker_host host, sg_worker **out, sg_error *err)
{
    sg_worker *worker = calloc(1, sizeof *worker);
    *out = NULL;
    if (!worker)
        return sg_fail_memory(err);
    pthread_mutex_init(&worker->lock, NULL);
    worker->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sg_status rc = start(worker, options, job_type, is_alone, keep_ms, host, err);
    if (rc == SG_OK)
        *out = worker;
    else
        sg_worker_close(worker);
    return rc;
}

void sg_worker_close(sg_worker *worker)
{
    if (!worker)
        return;
    sg_transport_close(worker->transport);
    sg_mesh_free(worker->mesh);
    sg_outbox_release(&worker->effects.send);
    sg_outbox_release(&worker->effects.send_to_workers);
    sg_worker_core_free(worker->core);
    if (worker->stop_fd >= 0)
        close(worker->stop_fd);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

void sg_worker_stop(sg_worker *worker)
{
    atomic_store(&worker->must_stop, true);
    eventfd_write(worker->stop_fd, 1);
}

static sg_status take_event(sg_worker *worker, sg_net_event *event, sg_peer peer)
{
    static const sg_worker_event_kind kinds[] = {[SG_NET_MESSAGE] = SG_WORKER_MESSAGE,
                                                 [SG_NET_PROGRESS] = SG_WORKER_PROGRESS,
                                                 [SG_NET_CONNECTED] = SG_WORKER_CONNECTED,
                                                 [SG_NET_DISCONNECTED] = SG_WORKER_DISCONNECTED};
    if (event->kind == SG_NET_CONNECTED && !peer)
        SG_TRY(sg_listener_update(&worker->listener, worker->mesh, sg_transport_own_host(worker->transport),
                                  &worker->failure));
    sg_status rc = step(worker, (sg_worker_event){kinds[event->kind], &event->message, .peer = peer,
                                                  .address = worker->listener.address});
    if (event->kind == SG_NET_MESSAGE)
        sg_message_release(&event->message);
    return rc;
}

/* A task does not wait for the look that finds nothing more. */
static sg_status hear_from_workers(sg_worker *worker)
{
    for (int i = 0; i < MAX_EVENTS_A_TURN && !worker->effects.task; i++) {
        sg_net_event event;
        sg_mesh_receive(worker->mesh, &event);
        if (event.kind == SG_NET_NOTHING)
            break;
        SG_TRY(take_event(worker, &event, event.peer));
    }
    return SG_OK;
}

static sg_status talk(sg_worker *worker, int max_wait_ms)
{
    SG_TRY(hear_from_workers(worker));
    if (!worker->effects.task) {
        int timeout_ms = sg_timeout_ms(sg_now_ms(), worker->effects.wake_at_ms, max_wait_ms);
        struct pollfd fds[] = {{sg_mesh_fd(worker->mesh), POLLIN}, {worker->stop_fd, POLLIN}};
        SG_TRY(sg_transport_wait(worker->transport, fds, SG_COUNT(fds),
                                 sg_mesh_shorten_timeout(worker->mesh, timeout_ms), &worker->failure));
        if (fds[0].revents)
            sg_mesh_wake(worker->mesh);
        SG_TRY(hear_from_workers(worker));
    }
    if (atomic_load(&worker->must_stop))
        return step(worker, (sg_worker_event){SG_WORKER_DRAIN});
    for (int i = 0;
         i < MAX_EVENTS_A_TURN && !worker->effects.task && !sg_transport_is_quiet(worker->transport); i++) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(worker->transport, &event, &worker->failure));
        if (event.kind == SG_NET_NOTHING)
            break;
        SG_TRY(take_event(worker, &event, 0));
    }
    return sg_now_ms() >= worker->effects.wake_at_ms ? step(worker, (sg_worker_event){SG_WORKER_TICK})
                                                     : SG_OK;
}

/* Returns how soon to look again. */
static int check_memory(sg_worker *worker)
{
    uint64_t now_ms = sg_now_ms();
    if (!worker->alarm_bytes)
        return HEARTBEAT_INTERVAL_MS;
    if (now_ms >= worker->memory_check_at_ms) {
        uint64_t room_bytes = worker->alarm_bytes - SG_MIN(sg_resident_bytes(), worker->alarm_bytes);
        worker->memory_check_at_ms = now_ms + 1 + room_bytes / worker->most_bytes_per_ms;
        if (!room_bytes && !sg_worker_core_drop_kept(worker->core)) {
            worker->is_out_of_memory = true;
            atomic_store(&worker->cancel, true);
        }
    }
    return (int)SG_MIN(worker->memory_check_at_ms - now_ms, HEARTBEAT_INTERVAL_MS);
}

static uint64_t beat(void *context)
{
    sg_worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    int pause_ms = check_memory(worker);
    if (is_running(worker) && talk(worker, 0) != SG_OK)
        atomic_store(&worker->cancel, true);
    pthread_mutex_unlock(&worker->lock);
    return (uint64_t)pause_ms;
}

static void compute(sg_worker *worker)
{
    sg_task *task = worker->effects.task;
    worker->effects.task = NULL;
    pthread_mutex_unlock(&worker->lock);
    uint64_t started_us = sg_now_us();
    sg_task_run(task, &worker->cancel);
    uint64_t compute_us = sg_now_us() - started_us;
    pthread_mutex_lock(&worker->lock);
    if (worker->is_out_of_memory)
        sg_task_give_up(task);
    worker->is_out_of_memory = false;
    if (is_running(worker))
        step(worker, (sg_worker_event){SG_WORKER_TASK_DONE, .compute_us = compute_us});
}

sg_status sg_worker_run(sg_worker *worker, sg_error *err)
{
    sg_periodic_thread heartbeat;
    SG_TRY(sg_periodic_thread_start(&heartbeat, 1, beat, worker, err));
    pthread_mutex_lock(&worker->lock);
    for (uint64_t poll_until_us = 0, busy_until_us = 0; is_running(worker);) {
        if (worker->effects.task) {
            compute(worker);
            poll_until_us = sg_now_us() + POLLING_US;
            continue;
        }
        uint64_t now_us = sg_now_us();
        bool polls = now_us < poll_until_us && now_us >= busy_until_us;
        if (polls && sched_yield() == 0 && sg_now_us() > now_us + LONG_YIELD_US)
            busy_until_us = now_us + BUSY_US;
        talk(worker, polls ? 0 : -1);
    }
    pthread_mutex_unlock(&worker->lock);
    sg_periodic_thread_stop(&heartbeat);
    if (worker->failure.status != SG_OK)
        return sg_fail(err, worker->failure.status, "%s", worker->failure.message);
    sg_transport_drain(worker->transport, FAREWELL_MS);
    return SG_OK;
}
