/* The event loop, and the shells around the simulated processes' cores. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "tests/sim/world.h"

/* So small that most partials travel in pieces. */
enum { PIECE_BYTES = 150 };
enum { MAX_COMPUTATION_MS = 2000 };
#include "boost/job.h"
#include "worker/core/task.h"

#define MUST(cluster, call)                                                                                  \
    ((call) == SG_OK ? (void)0 : sim_violate(cluster, "%s: %s", #call, test_error.message))

event *sim_schedule(sim *cluster, uint64_t at_ms, event_kind kind, int node_index, uint64_t life)
{
    event *added = malloc(sizeof *added), **place = &cluster->events;
    while (*place && (*place)->at_ms <= at_ms)
        place = &(*place)->next;
    *added = (event){*place, at_ms, kind, node_index, life};
    cluster->n_events++;
    return *place = added;
}

/* It runs at some time between its start and its end, while other events go on. */
static void start_computation(sim *cluster)
{
    uint64_t duration_ms = cluster->computation_ms ? cluster->computation_ms : sim_chance(cluster, 0.1);
    if (cluster->faults.message_budget && sim_chance(cluster, cluster->faults.slow_computation)) {
        cluster->faults.message_budget--;
        duration_ms = random_below(&cluster->random, 1 + random_below(&cluster->random, MAX_COMPUTATION_MS));
    }
    cluster->computation = cluster->effects.computation;
    cluster->effects.computation.run = NULL;
    sim_schedule(cluster, cluster->now_ms + random_below(&cluster->random, duration_ms + 1), EVENT_COMPUTE, 0,
                 cluster->epoch);
    sim_schedule(cluster, cluster->now_ms + duration_ms, EVENT_COMPUTED, 0, cluster->epoch);
}

void sim_step_coordinator(sim *cluster, sg_coordinator_event what)
{
    sg_coordinator_effects *effects = &cluster->effects;
    MUST(cluster, sg_coordinator_step(cluster->core, &what, cluster->now_ms, effects, &test_error));
    sim_start_reads(cluster);
    if (effects->computation.run)
        start_computation(cluster);
    if (what.kind != SG_COORDINATOR_TICK)
        effects->wake_at_ms = cluster->now_ms;
    for (size_t i = 0; i < effects->send.count; i++) {
        sim_check_fencing(cluster, &effects->send.letters[i].message);
        sim_check_order(cluster, &effects->send.letters[i].message);
        sim_send_down(cluster, effects->send.letters[i].peer, &effects->send.letters[i].message);
    }
    sg_outbox_clear(&effects->send);
    cluster->must_tell_loss = false;
    if (effects->hangs_up)
        sim_break_all_links(cluster);
    effects->hangs_up = false;
    if (effects->commit_ticket)
        sim_start_commit(cluster);
}

static void start_coordinator(sim *cluster)
{
    const store *from = cluster->store;
    cluster->epoch++;
    cluster->must_stop = false;
    sg_coordinator_config config = {
        .job_type = cluster->options.job_type,
        .settings = cluster->options.settings,
        .epoch = cluster->epoch,
        .history = {from->last.cluster, from->last.restored_ms, cluster->epoch, cluster->now_ms},
        .closed = cluster->options.closed,
        .checks_paths = true,
        .unloads_jobs = true};
    MUST(cluster, sg_coordinator_new(&config, cluster->now_ms, &cluster->core, &test_error));
    for (const record *stored = from->records; stored < from->records + from->n_records; stored++)
        MUST(cluster, sg_coordinator_restore(cluster->core, sg_blob_bytes(stored->key),
                                             sg_blob_bytes(stored->value), &test_error));
    MUST(cluster, sg_coordinator_restored(cluster->core, &test_error));
    cluster->effects.wake_at_ms = cluster->now_ms;
    if (sim_owes_promises(cluster))
        sim_check_promises(cluster);
}

void sim_end_coordinator(sim *cluster)
{
    sg_coordinator_free(cluster->core);
    sg_coordinator_effects_release(&cluster->effects);
    cluster->effects = (sg_coordinator_effects){0};
    cluster->core = NULL;
    cluster->frozen_until_ms = 0;
}

static void task_shards(const sg_task *task, sg_indices *shards)
{
    sg_cursor list = sg_cursor_of(sg_blob_bytes(task->shard_list));
    if (task->kind == SG_TASK_INVENTORY || task->kind >= SG_TASK_REDUCE ||
        sg_indices_read(&list, shards, NULL) != SG_OK)
        shards->count = 0;
}

static void start_task(sim *cluster, node *worker)
{
    worker->task = worker->effects.task;
    worker->effects.task = NULL;
    sg_indices shards = {0};
    task_shards(worker->task, &shards);
    uint64_t duration_ms = shards.count * worker->options.shard_ms + random_below(&cluster->random, 2);
    worker->task_ms = duration_ms;
    sim_schedule(cluster, cluster->now_ms + duration_ms, EVENT_TASK, (int)(worker - cluster->nodes),
                 worker->life);
    free(shards.items);
}

static void finish_task(sim *cluster, node *worker)
{
    if (worker->hung_until_ms > cluster->now_ms) {
        sim_schedule(cluster, worker->hung_until_ms, EVENT_TASK, (int)(worker - cluster->nodes),
                     worker->life);
        return;
    }
    sg_indices shards = {0};
    task_shards(worker->task, &shards);
    bool dies = sg_indices_contain(&shards, (uint32_t)worker->options.deadly_shard - 1);
    free(shards.items);
    if (dies) {
        sim_end_worker(cluster, worker);
        return;
    }
    /* A cancel may come too late to be noticed. */
    atomic_bool cancel = worker->effects.cancel_task && sim_chance(cluster, 0.5);
    cluster->running = worker;
    sg_task_run(worker->task, &cancel);
    sim_step_worker(cluster, worker,
                    (sg_worker_event){SG_WORKER_TASK_DONE, .compute_us = 1000 * worker->task_ms});
}

static void offer_output(void *context, sg_bytes so_far)
{
    sim *cluster = context;
    sim_step_worker(cluster, cluster->running, (sg_worker_event){SG_WORKER_TASK_OUTPUT, .output = so_far});
}

void sim_step_worker(sim *cluster, node *worker, sg_worker_event what)
{
    sg_worker_effects *effects = &worker->effects;
    cluster->stepping = worker;
    MUST(cluster, sg_worker_core_step(worker->core, &what, cluster->now_ms, effects, &test_error));
    if (effects->reconnect)
        sim_redial(cluster, worker);
    effects->reconnect = false;
    for (size_t i = 0; i < effects->send.count; i++)
        sim_send_up(cluster, worker, &effects->send.letters[i].message);
    sg_outbox_clear(&effects->send);
    sim_carry_out_links(cluster, worker);
    if (effects->finished)
        sim_end_worker(cluster, worker);
    else if (effects->task)
        start_task(cluster, worker);
}

static void start_worker(sim *cluster, node *worker)
{
    worker->life = ++cluster->n_lives;
    worker->frozen_until_ms = worker->hung_until_ms = worker->cluster = worker->incarnation = 0;
    memset(worker->seen, 0, sizeof worker->seen);
    sg_worker_config config = {.job_type = cluster->options.job_type,
                               .id = worker->life,
                               .name = worker->name,
                               .n_threads = 1,
                               .memory_bytes = worker->options.memory_bytes,
                               .memory_pool =
                                   worker->options.memory_pool ? worker->options.memory_pool : ~worker->life,
                               .once = worker->options.once,
                               .keep_ms = worker->options.once ? 0 : SIM_KEEP_MS,
                               .tables = (const sg_table *const *)&worker->table,
                               .n_tables = worker->table != NULL,
                               .part = worker->part,
                               .outlet = {offer_output, cluster, PIECE_BYTES}};
    MUST(cluster, sg_worker_core_new(&config, cluster->now_ms, &worker->core, &test_error));
    worker->effects = (sg_worker_effects){.wake_at_ms = cluster->now_ms};
    sim_redial(cluster, worker);
}

void sim_end_worker(sim *cluster, node *worker)
{
    if (!worker->core)
        return;
    sim_hang_up(cluster, worker);
    sim_end_links(cluster, worker);
    sg_worker_core_free(worker->core);
    sg_outbox_release(&worker->effects.send);
    worker->core = NULL;
    worker->life = 0;
    if (worker->options.restart_ms)
        sim_schedule(cluster, cluster->now_ms + worker->options.restart_ms, EVENT_START_WORKER,
                     (int)(worker - cluster->nodes), 0);
}

int sim_add_worker(sim *cluster, sim_worker_options options)
{
    ck_assert_int_lt(cluster->n_workers, SIM_MAX_WORKERS);
    node *worker = &cluster->nodes[cluster->n_workers];
    worker->options = options;
    worker->options.shard_ms = options.shard_ms ? options.shard_ms : 2;
    snprintf(worker->name, sizeof worker->name, "w%d", cluster->n_workers);
    snprintf(worker->address, sizeof worker->address, "tcp://w%d:1",
             options.advertises ? options.advertises - 1 : cluster->n_workers);
    snprintf(worker->part, sizeof worker->part, "part%d", options.part);
    if (options.part) {
        const char *paths[] = {sim_file(2 * options.part - 2), sim_file(2 * options.part - 1)};
        MUST(cluster, sg_table_from_files(paths, SG_COUNT(paths), &worker->table, &test_error));
    }
    start_worker(cluster, worker);
    return cluster->n_workers++;
}

void sim_add_workers(sim *cluster, int count, sim_worker_options options)
{
    while (count--)
        sim_add_worker(cluster, options);
}

static void run_computation(sim *cluster)
{
    if (cluster->computation.run)
        cluster->computation.run(cluster->computation.context);
    cluster->computation.run = NULL;
}

static void handle_at_coordinator(sim *cluster, const event *due)
{
    if (due->kind == EVENT_COMMIT) {
        sim_finish_commit(cluster);
    } else if (due->kind == EVENT_COMPUTE) {
        run_computation(cluster);
    } else if (due->kind == EVENT_COMPUTED) {
        /* A freeze that ends at this very time has put off the computation's own event until after this one.
         */
        run_computation(cluster);
        sim_step_coordinator(cluster, (sg_coordinator_event){SG_COORDINATOR_COMPUTED});
    } else if (due->kind == EVENT_READ) {
        sim_finish_read(cluster, &due->read);
    } else if (due->kind == EVENT_HANG_UP) {
        cluster->open_peers.data[due->peer] = false;
        sim_step_coordinator(cluster, (sg_coordinator_event){SG_COORDINATOR_DISCONNECTED, due->peer});
    } else if (!due->life || cluster->open_peers.data[due->peer]) {
        cluster->delivered = &due->message;
        sim_note_delivery(cluster, due->view);
        sim_step_coordinator(cluster,
                             (sg_coordinator_event){SG_COORDINATOR_MESSAGE, due->peer, &due->message});
        if (due->message.type == sg_ClusterType_MSG_PARTIAL)
            sim_maybe_fault(cluster);
    }
}

static void handle_at_node(sim *cluster, const event *due)
{
    node *to = &cluster->nodes[due->node];
    if (due->kind == EVENT_DIAL) {
        sim_dial(cluster, to);
    } else if (due->kind == EVENT_TASK) {
        finish_task(cluster, to);
    } else if (due->kind >= EVENT_LINK_DIAL) {
        sim_handle_link_event(cluster, to, due);
    } else if (due->peer && due->peer != to->peer) {
        return;
    } else if (due->kind == EVENT_BROKEN) {
        sim_redial(cluster, to);
        if (to->core)
            sim_step_worker(cluster, to, (sg_worker_event){SG_WORKER_DISCONNECTED});
    } else if (to->core) {
        if (due->message.incarnation == to->incarnation) {
            sim_note_heard(to, due);
            /* It joins anew then, which shows in no message while it has no connection. */
            to->incarnation +=
                due->message.type == sg_ClusterType_MSG_DISMISS || due->message.status == SG_ELOST;
        }
        sim_step_worker(cluster, to, (sg_worker_event){SG_WORKER_MESSAGE, &due->message});
    } else if (due->message.sequence == cluster->n_calls && !cluster->is_answered) {
        sim_note_heard(to, due);
        sg_message_copy(&cluster->answer, &due->message);
        cluster->is_answered = true;
    }
}

static void handle(sim *cluster, const event *due)
{
    bool is_for_coordinator = due->kind <= EVENT_COMMIT;
    node *to = &cluster->nodes[due->node];
    uint64_t life = is_for_coordinator ? (cluster->core ? cluster->epoch : 0) : to->life;
    uint64_t thaw_ms = is_for_coordinator ? cluster->frozen_until_ms : to->frozen_until_ms;
    if (due->kind == EVENT_START_COORDINATOR) {
        start_coordinator(cluster);
    } else if (due->kind == EVENT_START_WORKER) {
        start_worker(cluster, to);
    } else if (due->kind == EVENT_PUT_RIGHT) {
        sim_put_right(cluster);
    } else if (!life || (due->life && due->life != life)) {
        return;
    } else if (thaw_ms > cluster->now_ms) {
        event *later = sim_schedule(cluster, thaw_ms, due->kind, due->node, due->life);
        later->peer = due->peer;
        later->view = due->view;
        later->read = due->read;
        sg_blob_ref(due->read.subject);
        sg_message_copy(&later->message, &due->message);
    } else {
        (is_for_coordinator ? handle_at_coordinator : handle_at_node)(cluster, due);
    }
}

static event *pop(sim *cluster)
{
    event *due = cluster->events;
    cluster->events = due->next;
    cluster->n_events--;
    return due;
}

static void free_event(event *done)
{
    sg_message_release(&done->message);
    sg_blob_unref(done->read.subject);
    free(done);
}

bool sim_next(sim *cluster, uint64_t until_ms)
{
    uint64_t tick_ms =
        cluster->core ? SG_MAX(cluster->effects.wake_at_ms, cluster->frozen_until_ms) : SG_NEVER;
    node *ticker = NULL;
    for (node *worker = cluster->nodes; worker < cluster->nodes + cluster->n_workers; worker++) {
        uint64_t at_ms =
            worker->core ? SG_MAX(worker->effects.wake_at_ms, worker->frozen_until_ms) : SG_NEVER;
        ticker = at_ms < tick_ms ? worker : ticker;
        tick_ms = SG_MIN(at_ms, tick_ms);
    }
    uint64_t event_ms = cluster->events ? cluster->events->at_ms : SG_NEVER;
    bool is_due = SG_MIN(event_ms, tick_ms) <= until_ms && !cluster->violation[0];
    cluster->now_ms = SG_MAX(cluster->now_ms, is_due ? SG_MIN(event_ms, tick_ms) : until_ms);
    if (!is_due)
        return false;
    if (cluster->events && event_ms <= tick_ms) {
        event *due = pop(cluster);
        cluster->trace = sg_draw(cluster->trace ^ due->at_ms, (uint64_t)due->kind << 8 | (uint64_t)due->node);
        cluster->trace = sg_hash(cluster->trace, (sg_bytes){due->message.body, due->message.body_size});
        cluster->trace = sg_hash(cluster->trace, sg_blob_bytes(due->message.bulk));
        handle(cluster, due);
        free_event(due);
    } else if (ticker) {
        sim_step_worker(cluster, ticker, (sg_worker_event){SG_WORKER_TICK});
    } else {
        sim_step_coordinator(cluster, (sg_coordinator_event){SG_COORDINATOR_TICK});
    }
    sim_check_memory(cluster);
    return true;
}

void sim_run_for(sim *cluster, uint64_t ms)
{
    for (uint64_t until_ms = cluster->now_ms + ms; sim_next(cluster, until_ms);)
        continue;
}

static void keep_line(void *context, const char *line)
{
    (void)context;
    sim *cluster = sim_current;
    sg_buf_printf(&cluster->log, "%7" PRIu64 " ms%s", cluster->now_ms, strchr(line, ' '));
}

sim *sim_new(sim_options options)
{
    sim *cluster = sim_current = calloc(1, sizeof *cluster);
    cluster->options = options;
    cluster->options.job_type = options.job_type ? options.job_type : &sg_boost_job;
    cluster->random.seed = options.seed;
    cluster->now_ms = 1;
    sg_buf_printf(&cluster->log, "%s", "");
    sg_buf_put(&cluster->open_peers, &(bool){false}, 1);
    sg_log_set_level(SG_LOG_INFO);
    sg_log_set_hook(keep_line, NULL);
    for (size_t i = 0; i < SIM_N_STORES; i++)
        cluster->stores[i].last.cluster = 1 + (i == SIM_UNRELATED);
    cluster->store = &cluster->stores[SIM_LATEST];
    start_coordinator(cluster);
    cluster->nodes[SIM_CLIENT].life = ++cluster->n_lives;
    sim_dial(cluster, &cluster->nodes[SIM_CLIENT]);
    return cluster;
}

void sim_free(sim *cluster)
{
    for (node *worker = cluster->nodes; worker < cluster->nodes + cluster->n_workers; worker++) {
        sim_end_worker(cluster, worker);
        sg_table_free(worker->table);
    }
    sim_end_coordinator(cluster);
    while (cluster->events)
        free_event(pop(cluster));
    sim_release_disk(cluster);
    sg_message_release(&cluster->answer);
    sg_buf_release(&cluster->open_peers);
    sg_buf_release(&cluster->links);
    sg_buf_release(&cluster->keys);
    free(cluster->jobs);
    sg_buf_release(&cluster->log);
    free(cluster);
}

uint64_t sim_now(const sim *cluster)
{
    return cluster->now_ms;
}

const char *sim_violation(const sim *cluster)
{
    return cluster->violation[0] ? cluster->violation : NULL;
}

uint64_t sim_trace(const sim *cluster)
{
    return cluster->trace;
}

const char *sim_log(const sim *cluster)
{
    return (const char *)cluster->log.data;
}

bool sim_log_has(const sim *cluster, const char *words)
{
    return strstr(sim_log(cluster), words);
}

uint64_t sim_n_loads(const sim *cluster)
{
    return cluster->n_loads;
}

sg_coordinator *sim_core(sim *cluster)
{
    return cluster->core;
}
