/* The coordinator's loop.
 *
 * A computation runs on the thread that was running the loop when it came up, because most take microseconds,
 * which is less than waking another thread would. If it lasts, the *relief thread* takes the loop over until
 * it ends, so that pings, commits and requests never wait for it. A server with no socket has no such thread.
 *
 * In a group, the member's core stands between the coordinator's and its peers and store. Each epoch that it
 * leads gets a fresh core, loaded from the store. At other times an empty core gives the status.
 */
#include "coordinator/server.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/periodic_thread.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "coordinator/access.h"
#include "coordinator/load_core.h"
#include "coordinator/reader_threads.h"

/* A turn takes only so many events, for so long, so that commits and pings keep flowing under any load. */
enum { MAX_EVENTS_A_TURN = 256, MAX_TURN_MS = 10, MAX_CALLER_FDS = 8 };
/* A report that takes long to make is made less often, so that reports cost a hundredth of the time at most.
 */
enum { REPORT_INTERVAL_MS = 500, REPORT_COST_FACTOR = 100 };
enum { LOOKUP_INTERVAL_MS = 100, LOOKUP_COST_FACTOR = 20 }; /* Likewise, a twentieth. */
enum { RELIEF_INTERVAL_MS = 5, RELIEF_AFTER_US = 1000 };

struct sg_server {
    sg_server_config config;
    sg_instance *instance, *next; /* The second is being loaded. */
    sg_coordinator *core;         /* The instance's. */
    sg_group_shell *group;
    const sg_group_effects *role;
    sg_async *loading;
    bool has_more_held; /* The last turn left requests that the group had released. */
    sg_coordinator_effects effects;
    sg_transport *transport;
    sg_store *store;
    sg_reader reader;
    char *state_folder;
    sg_blob *data_roots; /* From sg_data_roots_new. */
    uint64_t submitted_ticket, durable_ticket;
    uint64_t busy_us;
    uint64_t report_at_ms, lookups_at_ms;
    json_t *access; /* NULL in a closed cluster. */

    bool is_computing;                   /* Until the core has been told of the end. */
    _Atomic uint64_t computing_since_us; /* 0 unless a computation runs. */
    struct {
        sg_periodic_thread thread;
        pthread_mutex_t lock; /* It holds this while it has the loop. */
        int wake_fd;          /* Asks for the loop back. */
        sg_error failure;
    } relief;
};

static void describe_disk(const char *folder, json_t *store)
{
    struct statvfs disk;
    if (statvfs(folder, &disk))
        return;
    uint64_t bytes = disk.f_blocks * disk.f_frsize, free_bytes = disk.f_bavail * disk.f_frsize;
    json_object_set_new(store, "disk_bytes", json_integer((json_int_t)bytes));
    json_object_set_new(store, "disk_free_bytes", json_integer((json_int_t)free_bytes));
}

static void extend_status(void *context, json_t *status)
{
    sg_server *server = context;
    json_object_set_new(status, "busy_s", json_real((double)server->busy_us / 1e6));
    if (server->access)
        json_object_set(status, "access", server->access);
    if (server->transport) {
        sg_net_counters net = sg_transport_counters(server->transport);
        json_object_set_new(status, "network",
                            json_pack("{sI sI sI sI}", "bytes_sent", (json_int_t)net.bytes_sent,
                                      "bytes_received", (json_int_t)net.bytes_received, "connections",
                                      (json_int_t)net.n_connections, "refused", (json_int_t)net.n_refused));
        sg_error shortage;
        if (sg_transport_check_room(&shortage) != SG_OK) {
            json_object_set_new(status, "healthy", json_false());
            json_array_append_new(json_object_get(status, "problems"), json_string(shortage.message));
        }
    }
    if (server->store) {
        sg_store_info store = sg_store_describe(server->store);
        json_object_set_new(status, "store",
                            json_pack("{sI sI sI}", "records", (json_int_t)store.n_records, "record_bytes",
                                      (json_int_t)store.record_bytes, "file_bytes",
                                      (json_int_t)store.file_bytes));
        describe_disk(server->state_folder, json_object_get(status, "store"));
    }
    if (server->group)
        sg_group_extend_status(sg_group_shell_core(server->group), status);
}

static uint64_t relieve(void *context)
{
    sg_server *server = context;
    pthread_mutex_lock(&server->relief.lock);
    for (uint64_t since_us; (since_us = server->computing_since_us) &&
                            sg_now_us() > since_us + RELIEF_AFTER_US &&
                            server->relief.failure.status == SG_OK;) {
        struct pollfd wake = {server->relief.wake_fd, POLLIN};
        server->relief.failure.status = sg_server_turn(server, &wake, 1, -1, &server->relief.failure);
        if (wake.revents)
            eventfd_read(wake.fd, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&server->relief.lock);
    return RELIEF_INTERVAL_MS;
}

/* With the epoch 0 it has nothing from the store. */
static sg_status new_instance(sg_server *server, uint64_t epoch, uint64_t term, sg_instance **out,
                              sg_error *err)
{
    const sg_server_config *config = &server->config;
    sg_store_info store = epoch ? sg_store_describe(server->store) : (sg_store_info){0};
    /* The workers of a closed cluster end with it, so they can meet no other copy of its store. */
    uint64_t cluster = config->closed ? 0 : store.cluster;
    sg_coordinator_config core_config = {.job_type = config->job_type,
                                         .settings = config->settings,
                                         .epoch = epoch,
                                         .history = {cluster, store.restored_ms, term, sg_unix_ms()},
                                         .closed = config->closed,
                                         .checks_paths = server->data_roots != NULL,
                                         .unloads_jobs = epoch && config->listen && !config->closed,
                                         .extend_status = extend_status,
                                         .context = server};
    return sg_instance_new(&core_config, epoch ? config->stats : NULL, epoch ? server->store : NULL, out,
                           err);
}

/* With all that it wanted done. */
static void drop_instance(sg_server *server)
{
    sg_reader_release(&server->reader);
    sg_instance_free(server->instance);
    sg_coordinator_effects_release(&server->effects);
    server->effects = (sg_coordinator_effects){0};
}

/* Takes the instance over, also if its loading has failed. */
static sg_status use_instance(sg_server *server, sg_instance *loaded, sg_error *err)
{
    drop_instance(server);
    server->instance = loaded;
    server->core = loaded->core;
    sg_status rc = loaded->failure.status;
    return rc == SG_OK ? SG_OK : sg_fail(err, rc, "%s", loaded->failure.message);
}

static sg_status load_now(sg_server *server, uint64_t epoch, sg_error *err)
{
    sg_instance *fresh;
    SG_TRY(new_instance(server, epoch, sg_random_id(), &fresh, err));
    sg_instance_load(fresh);
    return use_instance(server, fresh, err);
}

static sg_status start(sg_server *server, const sg_server_config *config, sg_error *err)
{
    SG_TRY(sg_data_roots_new(&config->data_roots, &server->data_roots, err));
    if (config->observer)
        SG_TRY(config->observer->start(config->observer->context, err));
    if (config->state_folder && !(server->state_folder = strdup(config->state_folder)))
        return sg_fail_memory(err);
    if (config->group) {
        SG_TRY(sg_group_shell_new(config->group, &server->group, err));
        SG_TRY(sg_store_open_to_replace(config->state_folder, &server->store, err));
    } else if (config->state_folder) {
        SG_TRY(sg_store_open(config->state_folder, &server->store, err));
        SG_TRY(sg_group_refuse_member(server->store, config->state_folder, err));
    }
    server->reader = (sg_reader){server->data_roots, server->store};
    SG_TRY(
        load_now(server, server->store && !server->group ? sg_store_describe(server->store).epoch : 0, err));
    if (!config->listen)
        return SG_OK;
    SG_TRY(sg_transport_listen(config->listen, &server->transport, err));
    if (!config->closed)
        server->access =
            sg_describe_access(config->listen, sg_server_endpoint(server),
                               sg_data_roots_first_folder(server->data_roots, (char[PATH_MAX]){0}));
    if (server->group) {
        SG_TRY(sg_group_shell_start(server->group, server->store, config->listen, server->transport, err));
        server->role = sg_group_effects_of(sg_group_shell_core(server->group));
    }
    if ((server->relief.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return sg_fail_errno(err, "cannot make an event descriptor");
    return sg_periodic_thread_start(&server->relief.thread, RELIEF_INTERVAL_MS, relieve, server, err);
}

sg_status sg_server_open(const sg_server_config *config, sg_server **out, sg_error *err)
{
    sg_server *server = calloc(1, sizeof *server);
    *out = NULL;
    if (!server)
        return sg_fail_memory(err);
    server->config = *config;
    server->relief.wake_fd = -1;
    pthread_mutex_init(&server->relief.lock, NULL);
    sg_status rc = start(server, config, err);
    if (rc == SG_OK)
        *out = server;
    else
        sg_server_close(server);
    return rc;
}

void sg_server_close(sg_server *server)
{
    if (!server)
        return;
    sg_periodic_thread_stop(&server->relief.thread);
    pthread_mutex_destroy(&server->relief.lock);
    if (server->relief.wake_fd >= 0)
        close(server->relief.wake_fd);
    sg_transport_close(server->transport);
    if (server->loading)
        sg_async_join(server->loading);
    sg_instance_free(server->next);
    sg_group_shell_free(server->group);
    drop_instance(server);
    sg_store_close(server->store);
    json_decref(server->access);
    free(server->state_folder);
    sg_blob_unref(server->data_roots);
    free(server);
}

sg_status sg_server_destroy(sg_server *server, sg_error *err)
{
    sg_reader_release(&server->reader);
    sg_status rc = server->store ? sg_store_destroy(server->store, err) : SG_OK;
    server->store = NULL;
    sg_server_close(server);
    return rc;
}

sg_coordinator *sg_server_core(sg_server *server)
{
    return server->core;
}

sg_store *sg_server_store(sg_server *server)
{
    return server->store;
}

const char *sg_server_endpoint(const sg_server *server)
{
    return sg_transport_endpoint(server->transport);
}

sg_outbox *sg_server_outbox(sg_server *server)
{
    return &server->effects.send;
}

/* A message that is too large for its peer is that peer's loss alone. */
static sg_status send_messages(sg_server *server, sg_error *err)
{
    sg_error failure;
    sg_status rc = sg_transport_send_all(server->transport, &server->effects.send, &failure);
    if (rc == SG_ELIMIT)
        sg_log(SG_LOG_WARNING, "cannot send: %s", failure.message);
    return rc == SG_OK || rc == SG_ELIMIT ? SG_OK : sg_fail(err, rc, "%s", failure.message);
}

/* A read that cannot start fails at once. */
static sg_status start_reads(sg_server *server, sg_error *err)
{
    sg_coordinator_effects *effects = &server->effects;
    while (effects->n_reads) {
        sg_read read = effects->reads[--effects->n_reads];
        sg_error failure;
        sg_status rc = sg_reader_start(&server->reader, &read, &failure);
        sg_blob_unref(read.subject);
        sg_coordinator_event event = {SG_COORDINATOR_READ, .ticket = read.id, .error = &failure};
        if (rc != SG_OK)
            SG_TRY(sg_coordinator_step(server->core, &event, sg_now_ms(), effects, err));
    }
    return SG_OK;
}

/* Such a core is never stepped again, and is dropped once its computation has ended. */
static bool is_deposed(const sg_server *server)
{
    return server->group && server->instance->config.epoch &&
           server->instance->config.epoch != server->role->serving_epoch;
}

/* `started_us` is when work on the event began. */
static sg_status step_core(sg_server *server, const sg_coordinator_event *event, uint64_t started_us,
                           sg_error *err)
{
    sg_coordinator_effects *effects = &server->effects;
    if (is_deposed(server))
        return SG_OK;
    SG_TRY(sg_coordinator_step(server->core, event, sg_now_ms(), effects, err));
    uint64_t ended_us = sg_now_us();
    server->busy_us += ended_us - started_us;
    sg_coordinator_note_time(server->core, started_us, ended_us);
    SG_TRY(start_reads(server, err));
    if (server->transport)
        SG_TRY(send_messages(server, err));
    if (server->transport && effects->hangs_up)
        sg_transport_reset(server->transport, SG_EVERY_PEER);
    if (effects->has_unloaded) /* The allocator would keep the pages of a job's many small parts. */
        malloc_trim(0);
    effects->hangs_up = effects->has_unloaded = false;
    if (!effects->commit_ticket)
        return SG_OK;
    uint64_t ticket = effects->commit_ticket;
    effects->commit_ticket = 0;
    if (server->group)
        return sg_group_shell_step(
            server->group, &(sg_group_event){SG_GROUP_SUBMIT, .changes = &effects->commit, .ticket = ticket},
            err);
    server->submitted_ticket = ticket;
    return sg_store_submit(server->store, &effects->commit, ticket, err);
}

static sg_status compute(sg_server *server, sg_error *err)
{
    sg_computation computation = server->effects.computation;
    server->effects.computation.run = NULL;
    uint64_t started_us = sg_now_us();
    server->is_computing = true;
    server->computing_since_us = started_us;
    computation.run(computation.context);
    server->computing_since_us = 0;
    if (pthread_mutex_trylock(&server->relief.lock)) {
        eventfd_write(server->relief.wake_fd, 1);
        pthread_mutex_lock(&server->relief.lock);
    }
    pthread_mutex_unlock(&server->relief.lock);
    server->is_computing = false;
    if (server->relief.failure.status != SG_OK)
        return sg_fail(err, server->relief.failure.status, "%s", server->relief.failure.message);
    return step_core(server, &(sg_coordinator_event){SG_COORDINATOR_COMPUTED}, started_us, err);
}

/* The relief thread is never given a computation, since the core starts one at a time. */
static sg_status step(sg_server *server, const sg_coordinator_event *event, sg_error *err)
{
    uint64_t started_us = sg_now_us();
    SG_TRY(step_core(server, event, started_us, err));
    while (server->effects.computation.run && sg_now_us() < started_us + 1000 * (uint64_t)MAX_TURN_MS)
        SG_TRY(compute(server, err));
    return SG_OK;
}

static sg_status tick(sg_server *server, sg_error *err)
{
    return step(server, &(sg_coordinator_event){SG_COORDINATOR_TICK}, err);
}

sg_status sg_server_deliver(sg_server *server, sg_peer peer, const sg_message *message, sg_error *err)
{
    return step(server, &(sg_coordinator_event){SG_COORDINATOR_MESSAGE, peer, message}, err);
}

static sg_status poll_store(sg_server *server, sg_error *err)
{
    sg_error failure;
    uint64_t durable = 0;
    sg_status rc = sg_store_poll(server->store, &durable, &failure);
    if (durable > server->durable_ticket) {
        server->durable_ticket = durable;
        SG_TRY(step(server, &(sg_coordinator_event){SG_COORDINATOR_COMMITTED, .ticket = durable}, err));
    }
    if (rc == SG_OK)
        return SG_OK;
    if (server->config.closed)
        return sg_fail(err, rc, "%s", failure.message);
    return step(server, &(sg_coordinator_event){SG_COORDINATOR_COMMITTED, .error = &failure}, err);
}

static sg_status poll_reads(sg_server *server, sg_error *err)
{
    sg_status rc = SG_OK;
    sg_coordinator_event event = {SG_COORDINATOR_READ};
    for (sg_error failure;
         rc == SG_OK && sg_reader_take(&server->reader, &event.ticket, &event.bytes, &failure);) {
        event.error = failure.status == SG_OK ? NULL : &failure;
        rc = step(server, &event, err);
        sg_blob_unref(event.bytes);
    }
    return rc;
}

static sg_status take_event(sg_server *server, const sg_net_event *event, sg_error *err)
{
    bool passes = true;
    if (server->group)
        SG_TRY(sg_group_shell_receive(server->group, event, &passes, err));
    if (!passes || event->kind == SG_NET_CONNECTED)
        return SG_OK;
    if (event->kind == SG_NET_MESSAGE)
        return sg_server_deliver(server, event->peer, &event->message, err);
    bool has_ended = event->kind == SG_NET_DISCONNECTED;
    return step(server,
                &(sg_coordinator_event){has_ended ? SG_COORDINATOR_DISCONNECTED : SG_COORDINATOR_PROGRESS,
                                        event->peer},
                err);
}

static sg_status receive(sg_server *server, sg_error *err)
{
    sg_status rc = SG_OK;
    uint64_t until_ms = sg_now_ms() + MAX_TURN_MS;
    for (int i = 0; i < MAX_EVENTS_A_TURN && rc == SG_OK && sg_now_ms() < until_ms; i++) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(server->transport, &event, err));
        if (event.kind == SG_NET_NOTHING)
            break;
        rc = take_event(server, &event, err);
        sg_message_release(&event.message);
    }
    return rc;
}

static sg_status end_loading(sg_server *server, sg_error *err)
{
    sg_instance *loaded = server->next;
    sg_async_join(server->loading);
    server->loading = NULL;
    server->next = NULL;
    if (loaded->config.epoch != server->role->serving_epoch) {
        sg_instance_free(loaded);
        return SG_OK;
    }
    SG_TRY(use_instance(server, loaded, err));
    sg_log(SG_LOG_INFO, "serving, with %zu stored jobs", sg_coordinator_n_jobs(server->core));
    return sg_group_shell_step(server->group, &(sg_group_event){SG_GROUP_LOADED}, err);
}

/* A large store takes longer to load than the standbys would wait, so that is done on another thread. */
static sg_status follow_role(sg_server *server, sg_error *err)
{
    if (server->is_computing)
        return SG_OK;
    if (is_deposed(server)) {
        SG_TRY(load_now(server, 0, err));
        malloc_trim(0);
    }
    if (server->loading && sg_async_result(server->loading))
        SG_TRY(end_loading(server, err));
    if (server->loading || server->instance->config.epoch == server->role->serving_epoch)
        return SG_OK;
    SG_TRY(new_instance(server, server->role->serving_epoch, server->role->term, &server->next, err));
    return sg_async_start(sg_instance_load, NULL, server->next, sg_group_shell_wake_fd(server->group),
                          &server->loading, err);
}

static sg_status tick_group(sg_server *server, sg_error *err)
{
    SG_TRY(sg_group_shell_step(server->group, &(sg_group_event){SG_GROUP_TICK}, err));
    SG_TRY(follow_role(server, err));
    for (uint64_t until_ms = sg_now_ms() + MAX_TURN_MS; !(server->has_more_held = sg_now_ms() > until_ms);) {
        sg_coordinator_event event;
        sg_message message;
        SG_TRY(sg_group_shell_next(server->group, &event, &message, err));
        if (event.kind == SG_COORDINATOR_TICK)
            break;
        sg_status rc = step(server, &event, err);
        sg_message_release(&message);
        SG_TRY(rc);
    }
    return SG_OK;
}

/* When to do again what began at that CPU time, so that it takes no more than its share. */
static uint64_t next_time_ms(uint64_t started_us, uint64_t interval_ms, uint64_t cost_factor)
{
    uint64_t pause_ms = (sg_thread_cpu_us() - started_us) * cost_factor / 1000;
    return sg_now_ms() + SG_MIN(SG_MAX(pause_ms, interval_ms), SG_MAX_REPORT_INTERVAL_MS);
}

void sg_server_report(sg_server *server)
{
    if (!server->config.observer)
        return;
    uint64_t started_us = sg_thread_cpu_us();
    json_t *report = sg_coordinator_status(server->core);
    if (report)
        server->config.observer->take(server->config.observer->context, report);
    server->report_at_ms = next_time_ms(started_us, REPORT_INTERVAL_MS, REPORT_COST_FACTOR);
}

static json_t *look_up(void *context, sg_lookup_kind kind, const char *text)
{
    sg_coordinator *core = ((sg_server *)context)->core;
    return kind == SG_LOOKUP_JOB    ? sg_coordinator_look_up_job(core, text)
           : kind == SG_LOOKUP_JOBS ? sg_coordinator_search_jobs(core, text)
                                    : sg_coordinator_search_service(core, text);
}

static void serve_observer(sg_server *server, const sg_observer *observer)
{
    if (sg_now_ms() >= server->report_at_ms)
        sg_server_report(server);
    if (sg_now_ms() < server->lookups_at_ms)
        return;
    uint64_t started_us = sg_thread_cpu_us();
    if (observer->ask)
        observer->ask(observer->context, look_up, server);
    server->lookups_at_ms = next_time_ms(started_us, LOOKUP_INTERVAL_MS, LOOKUP_COST_FACTOR);
}

sg_status sg_server_turn(sg_server *server, struct pollfd *fds, size_t n_fds, int max_wait_ms, sg_error *err)
{
    if (n_fds > MAX_CALLER_FDS)
        return sg_fail(err, SG_ELIMIT, "a turn waits for %d descriptors at most", MAX_CALLER_FDS);
    struct pollfd watched[MAX_CALLER_FDS + 4];
    for (size_t i = 0; i < n_fds; i++)
        watched[i] = (struct pollfd){fds[i].fd, fds[i].events};
    size_t n_watched = n_fds;
    bool is_committing = server->durable_ticket < server->submitted_ticket;
    if (is_committing)
        watched[n_watched++] = (struct pollfd){sg_store_fd(server->store), POLLIN};
    sg_long_work *long_work = &server->instance->long_work;
    if (long_work->pending)
        watched[n_watched++] = (struct pollfd){long_work->fd, POLLIN};
    if (server->reader.pending)
        watched[n_watched++] = (struct pollfd){server->reader.fd, POLLIN};

    bool is_due = sg_coordinator_is_due(server->core) || server->effects.computation.run;
    uint64_t wake_at_ms = is_deposed(server)                ? UINT64_MAX
                          : is_due || server->has_more_held ? 0
                                                            : server->effects.wake_at_ms;
    if (server->config.observer)
        wake_at_ms = SG_MIN(wake_at_ms, SG_MIN(server->report_at_ms, server->lookups_at_ms));
    int timeout_ms = sg_timeout_ms(sg_now_ms(), wake_at_ms, max_wait_ms);
    if (server->group)
        SG_TRY(sg_group_shell_wait(server->group, watched, n_watched, timeout_ms, err));
    else if (server->transport)
        SG_TRY(sg_transport_wait(server->transport, watched, n_watched, timeout_ms, err));
    else if (n_watched || timeout_ms)
        poll(watched, n_watched, timeout_ms); /* An interruption is only an early return. */
    for (size_t i = 0; i < n_fds; i++)
        fds[i].revents = watched[i].revents;

    if (long_work->pending)
        sg_long_work_poll(long_work);
    if (server->reader.pending && watched[n_watched - 1].revents)
        SG_TRY(poll_reads(server, err));
    if (is_committing && watched[n_fds].revents)
        SG_TRY(poll_store(server, err));
    if (server->transport)
        SG_TRY(receive(server, err));
    if (server->group)
        SG_TRY(tick_group(server, err));
    SG_TRY(tick(server, err));
    if (server->config.observer)
        serve_observer(server, server->config.observer);
    return SG_OK;
}

static sg_status await_commits(sg_server *server, sg_error *err)
{
    SG_TRY(sg_store_sync(server->store, err));
    return poll_store(server, err);
}

sg_status sg_server_checkpoint(sg_server *server, sg_error *err)
{
    if (!server->store)
        return SG_OK;
    SG_TRY(await_commits(server, err));
    SG_TRY(step(server, &(sg_coordinator_event){SG_COORDINATOR_CHECKPOINT}, err));
    return await_commits(server, err);
}

sg_status sg_server_finish(sg_server *server, sg_error *err)
{
    enum { LAST_REPLIES_MS = 1000 };
    if (server->group) {
        SG_TRY(sg_group_shell_step(server->group, &(sg_group_event){SG_GROUP_STOP}, err));
        while (!server->role->has_stopped)
            SG_TRY(sg_server_turn(server, NULL, 0, -1, err));
    } else {
        SG_TRY(sg_server_checkpoint(server, err));
        /* This one has nothing to commit, and releases the replies that waited for the last commit. */
        SG_TRY(sg_server_checkpoint(server, err));
    }
    sg_transport_drain(server->transport, LAST_REPLIES_MS);
    return SG_OK;
}
