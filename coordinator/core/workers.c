/* Who the workers are: joining, leases and leaving. */
#include <stdlib.h>
#include <string.h>

#include "coordinator/core/state.h"

/* The last place if it has none. */
static size_t find_kept(const sg_worker_state *worker, uint64_t data_key)
{
    size_t at = 0;
    while (at + 1 < SG_COUNT(worker->kept) && worker->kept[at].data_key != data_key)
        at++;
    return at;
}

const sg_indices *sg_worker_kept_shards(const sg_worker_state *worker, uint64_t data_key)
{
    size_t at = find_kept(worker, data_key);
    return data_key && worker->kept[at].data_key == data_key ? &worker->kept[at].shards : NULL;
}

void sg_worker_keep_shards(sg_worker_state *worker)
{
    const sg_run *run = worker->run;
    if (!worker->shards.count || worker->job_key != run->key || !run->data_key)
        return;
    size_t at = find_kept(worker, run->data_key);
    sg_indices reused = worker->kept[at].shards;
    memmove(worker->kept + 1, worker->kept, at * sizeof *worker->kept);
    worker->kept[0].data_key = run->data_key;
    worker->kept[0].shards = worker->shards;
    worker->shards = (sg_indices){reused.items, 0, reused.capacity};
}

uint64_t sg_worker_work(const sg_worker_state *worker)
{
    uint64_t work = 0;
    for (size_t i = 0; i < worker->shards.count; i++)
        work += worker->run->shards[worker->shards.items[i]].size + 1;
    return work;
}

void sg_worker_forget_job(sg_worker_state *worker)
{
    sg_worker_keep_shards(worker);
    worker->timing = (sg_worker_timing){0};
    free(worker->inventory.shards);
    worker->inventory = (sg_inventory){0};
    worker->has_inventory = worker->needs_copies = worker->is_settled = false;
    sg_buf_release(&worker->pieces);
    worker->speed = 0;
    worker->links.idle_ms = 0;
    worker->awaited_stamp = 0;
    worker->shards.count = worker->overdue.shards.count = 0;
    worker->overdue.patience_ms = worker->shipment.read = 0;
    worker->job_key |= 1; /* Even one that was never given shards is told of the end. */
}

void sg_worker_state_free(sg_worker_state *worker)
{
    if (!worker)
        return;
    free(worker->inventory.shards);
    free(worker->shards.items);
    free(worker->overdue.shards.items);
    for (size_t i = 0; i < SG_COUNT(worker->kept); i++)
        free(worker->kept[i].shards.items);
    sg_buf_release(&worker->pieces);
    free(worker);
}

void sg_send_to_worker(sg_coordinator *core, sg_worker_state *worker, sg_ClusterType type,
                       const pb_msgdesc_t *fields, const void *body, sg_blob *bulk)
{
    sg_message message = {.type = type,
                          .epoch = core->config.epoch,
                          .sender = worker->id,
                          .incarnation = worker->incarnation,
                          .sequence = ++core->last_sequence,
                          .bulk = bulk};
    worker->totals.bytes_sent += sg_blob_bytes(bulk).size;
    sg_cluster_post(&core->effects->send, worker->peer, &message, fields, body);
}

static void ping(sg_coordinator *core, sg_worker_state *worker)
{
    sg_Ping body = {.interval_ms = (uint32_t)core->ping_interval_ms,
                    .patience_ms = (uint32_t)(2 * core->lease_ms)};
    sg_send_to_worker(core, worker, sg_ClusterType_MSG_PING, sg_Ping_fields, &body, NULL);
}

/* n_workers if there is none. */
static size_t find(const sg_coordinator *core, uint64_t id)
{
    size_t at = 0;
    while (at < core->n_workers && core->workers[at]->id != id)
        at++;
    return at;
}

static void remove_worker(sg_coordinator *core, size_t at, bool has_died)
{
    sg_worker_state *worker = core->workers[at];
    memmove(core->workers + at, core->workers + at + 1, (--core->n_workers - at) * sizeof *core->workers);
    sg_run *run = worker->run;
    if (run) {
        sg_shares_remove_worker(worker);
        sg_run_farewell(run, worker, has_died);
    }
    sg_reducers_withdraw(core, worker);
    sg_worker_state_free(worker);
}

static void forget_loss(sg_coordinator *core, size_t at)
{
    memmove(core->losses + at, core->losses + at + 1, (--core->n_losses - at) * sizeof *core->losses);
}

static void lose(sg_coordinator *core, size_t at, bool has_died, const char *reason)
{
    const sg_worker_state *worker = core->workers[at];
    size_t n_shards = worker->run ? worker->shards.count : 0;
    core->totals.n_workers_lost++;
    sg_core_fault(core, "lost worker %s, with %zu shards: %s", worker->hello.name, n_shards, reason);
    if (core->n_losses == SG_COUNT(core->losses))
        forget_loss(core, 0);
    sg_loss *loss = &core->losses[core->n_losses++];
    *loss = (sg_loss){worker->hello, core->now_ms, n_shards};
    snprintf(loss->reason, sizeof loss->reason, "%s", reason);
    remove_worker(core, at, has_died);
}

static sg_status read_hello(const sg_coordinator *core, const sg_message *message, sg_worker_state *worker,
                            sg_error *err)
{
    sg_Hello *hello = &worker->hello;
    sg_cursor loaded = sg_cursor_of(sg_blob_bytes(message->bulk));
    SG_TRY(sg_message_get_body(message, sg_Hello_fields, hello, err));
    SG_TRY(sg_indices_read(&loaded, &worker->shards, err));
    sg_copy_printable(hello->name, sizeof hello->name, sg_bytes_of_text(hello->name));
    sg_copy_printable(hello->address, sizeof hello->address, sg_bytes_of_text(hello->address));
    hello->n_threads = SG_MAX(hello->n_threads, 1);
    hello->in_process = hello->in_process && core->config.closed;
    worker->job_key = hello->job_key;
    return sg_cursor_finish(&loaded, "hello", err);
}

static sg_status join(sg_coordinator *core, sg_peer peer, const sg_message *message, sg_error *err)
{
    if (core->n_workers == SG_MAX_WORKERS)
        return sg_fail(err, SG_ELIMIT, "there are %d workers already", SG_MAX_WORKERS);
    sg_worker_state *worker = calloc(1, sizeof *worker);
    bool is_grown = worker && SG_GROW(core->workers, core->workers_capacity, core->n_workers + 1);
    sg_status rc = is_grown ? read_hello(core, message, worker, err) : sg_fail_memory(err);
    if (rc != SG_OK) {
        sg_worker_state_free(worker);
        return rc;
    }
    worker->id = message->sender;
    worker->incarnation = message->incarnation;
    worker->peer = peer;
    worker->joined_ms = worker->heard_ms = core->last_join_ms = core->reducers.review_at_ms = core->now_ms;
    core->n_joins++;
    core->workers[core->n_workers++] = worker;
    for (size_t i = core->n_losses; i-- > 0;)
        if (strcmp(core->losses[i].hello.name, worker->hello.name) == 0)
            forget_loss(core, i);
    if (!worker->hello.in_process)
        sg_log(SG_LOG_INFO, "worker %s joined, with %u threads, %.0f MB and %zu shards loaded",
               worker->hello.name, worker->hello.n_threads, SG_MEGABYTES(worker->hello.memory_bytes),
               worker->shards.count);
    ping(core, worker);
    sg_scheduler_review_soon(core);
    /* It may share a host's memory with another job's workers. */
    for (size_t i = 0; core->n_runs > 1 && i < core->n_runs; i++)
        core->runs[i]->place_at_ms = core->now_ms;
    return SG_OK;
}

static sg_status receive_hello(sg_coordinator *core, sg_peer peer, const sg_message *message, sg_error *err)
{
    size_t at = find(core, message->sender);
    if (at < core->n_workers) {
        if (message->incarnation <= core->workers[at]->incarnation)
            return SG_OK;
        lose(core, at, false, "it has dialled again");
    }
    return join(core, peer, message, err);
}

/* After a gap it takes nothing. The worker's next report then shows that an answer is missing, which comes
 * again whole. */
static bool take_piece(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result, sg_bytes piece)
{
    if (!worker->awaited_stamp || result->stamp != worker->awaited_stamp ||
        result->offset != worker->pieces.size)
        return false;
    sg_buf_put(&worker->pieces, piece.data, piece.size);
    if (worker->pieces.failed)
        sg_core_out_of_memory(core);
    return !worker->pieces.failed;
}

static void renew_lease(const sg_coordinator *core, sg_worker_state *worker)
{
    worker->heard_ms = core->now_ms;
    worker->n_silent_pings = 0;
}

static void receive_partial(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result,
                            sg_blob *rest)
{
    sg_blob *joined = NULL;
    if (!result->offset)
        sg_run_partial(core, worker, result, rest);
    else if (take_piece(core, worker, result, sg_blob_bytes(rest)) &&
             sg_blob_adopt(&worker->pieces, &joined, &core->fatal) == SG_OK)
        sg_run_partial(core, worker, result, joined);
    sg_blob_unref(joined);
}

static sg_status receive_from_worker(sg_coordinator *core, size_t at, const sg_message *message,
                                     sg_error *err)
{
    sg_worker_state *worker = core->workers[at];
    sg_bytes bulk = sg_blob_bytes(message->bulk);
    sg_Report report;
    sg_Result result;
    renew_lease(core, worker);
    worker->totals.bytes_received += bulk.size;
    switch (message->type) {
    case sg_ClusterType_MSG_REPORT:
        SG_TRY(sg_message_get_body(message, sg_Report_fields, &report, err));
        sg_reducers_report(core, worker, &report);
        sg_overdue_report(core, worker, report.task_ms);
        sg_resend_what_was_lost(core, worker, &report);
        return SG_OK;
    case sg_ClusterType_MSG_PIECE:
        SG_TRY(sg_message_get_body(message, sg_Result_fields, &result, err));
        take_piece(core, worker, &result, bulk);
        return SG_OK;
    case sg_ClusterType_MSG_PARTIAL:
    case sg_ClusterType_MSG_INVENTORY:
    case sg_ClusterType_MSG_MEASURED:
        SG_TRY(sg_message_get_body(message, sg_Result_fields, &result, err));
        sg_overdue_end(core, worker);
        if (result.status > SG_ECANCELLED)
            result.status = SG_EINVAL;
        if (message->type == sg_ClusterType_MSG_PARTIAL)
            receive_partial(core, worker, &result, message->bulk);
        else if (message->type == sg_ClusterType_MSG_MEASURED)
            sg_measuring_answer(core, worker, &result, message->bulk);
        else
            sg_holders_inventory(core, worker, &result, bulk);
        return SG_OK;
    case sg_ClusterType_MSG_LEAVE:
        sg_log(SG_LOG_INFO, "worker %s left", worker->hello.name);
        remove_worker(core, at, false);
        return SG_OK;
    default:
        return sg_fail(err, SG_EINVAL, "unknown type %u", message->type);
    }
}

void sg_workers_receive(sg_coordinator *core, sg_peer peer, const sg_message *message)
{
    sg_error err;
    sg_status rc = SG_OK;
    size_t at = find(core, message->sender);
    if (message->type == sg_ClusterType_MSG_HELLO) {
        rc = receive_hello(core, peer, message, &err);
        if (rc == SG_ENOMEM)
            sg_core_out_of_memory(core);
    } else if (at < core->n_workers && core->workers[at]->incarnation == message->incarnation) {
        rc = receive_from_worker(core, at, message, &err);
    } else {
        sg_message dismissal;
        sg_message_reply(&dismissal, message, sg_ClusterType_MSG_DISMISS);
        sg_outbox_add(&core->effects->send, peer, &dismissal);
        core->totals.n_stale += message->type == sg_ClusterType_MSG_PARTIAL;
    }
    /* Only at powers of two, so that a confused peer cannot flood the log. */
    if (rc != SG_OK && __builtin_popcountll(++core->totals.n_bad_messages) == 1)
        sg_core_fault(core, "ignored a worker's message: %s", err.message);
}

void sg_workers_heard(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = 0; i < core->n_workers; i++)
        if (core->workers[i]->peer == peer)
            renew_lease(core, core->workers[i]);
}

void sg_workers_disconnected(sg_coordinator *core, sg_peer peer)
{
    for (size_t i = core->n_workers; i-- > 0;)
        if (core->workers[i]->peer == peer)
            lose(core, i, true, "its connection closed");
}

void sg_workers_tick(sg_coordinator *core)
{
    if (core->now_ms >= core->ping_at_ms) {
        core->ping_at_ms = core->now_ms + core->ping_interval_ms;
        for (size_t i = core->n_workers; i-- > 0;) {
            sg_worker_state *worker = core->workers[i];
            if (worker->hello.in_process)
                continue;
            /* A lease is counted in pings too, so it does not run out while this process is suspended. */
            uint64_t pinged_ms = ++worker->n_silent_pings * core->ping_interval_ms;
            if (SG_MIN(pinged_ms, core->now_ms - worker->heard_ms) < core->lease_ms) {
                ping(core, worker);
                continue;
            }
            char reason[64];
            snprintf(reason, sizeof reason, "silent for %.1f s",
                     (double)(core->now_ms - worker->heard_ms) / 1000);
            lose(core, i, false, reason);
        }
    }
    if (core->n_workers)
        sg_wake_by(core, core->ping_at_ms);
}
