/* What workers are told: assignments, requests and pieces of shards; and all of those again, when lost. */
#include <stdlib.h>

#include "common/base/json.h"
#include "coordinator/core/state.h"

static void send_buffer(sg_coordinator *core, sg_worker_state *worker, sg_ClusterType type,
                        const pb_msgdesc_t *fields, const void *body, sg_buf *bulk)
{
    sg_blob *blob;
    if (sg_blob_adopt(bulk, &blob, NULL) != SG_OK)
        sg_core_out_of_memory(core);
    sg_send_to_worker(core, worker, type, fields, body, blob);
    sg_blob_unref(blob);
}

/* The shards' numbers; then for each its set, and its place in the inventory or its description. */
static void write_shards(const sg_run *run, const sg_worker_state *worker, sg_buf *out)
{
    SG_SCOPED(sg_buf) encoded = {0};
    sg_indices_write(&worker->shards, out);
    for (size_t i = 0; i < worker->shards.count; i++) {
        uint32_t index = worker->shards.items[i];
        const sg_job_shard *shard = &run->shards[index];
        encoded.size = 0;
        if (shard->holder)
            sg_buf_uint(&encoded, shard->position);
        else if (!worker->hello.in_process)
            sg_shard_encode(run->job->spec->shards[index], &encoded);
        sg_buf_uint(out, shard->set);
        sg_buf_sized(out, sg_buf_bytes(&encoded));
    }
    out->failed |= encoded.failed;
}

static void send_assignment(sg_coordinator *core, sg_worker_state *worker)
{
    bool has_shards = worker->shards.count;
    sg_Assign body = {.stamp = worker->assignment,
                      .job_key = worker->job_key,
                      .cache_bytes = worker->budget.cache_bytes,
                      .row_bytes = worker->budget.row_bytes,
                      .window_bytes = worker->budget.window_bytes,
                      .data_key = has_shards ? worker->run->data_key : 0,
                      .keep_bytes = has_shards ? worker->budget.keep_bytes
                                               : worker->budget.row_bytes + worker->budget.window_bytes,
                      .held = has_shards && worker->run->job->spec->n_holders};
    sg_buf bulk = {0};
    write_shards(worker->run, worker, &bulk);
    send_buffer(core, worker, sg_ClusterType_MSG_ASSIGN, sg_Assign_fields, &body, &bulk);
    worker->sent_sequence = core->last_sequence;
}

static void send_inventory_request(sg_coordinator *core, sg_worker_state *worker)
{
    const sg_job *job = worker->run->job;
    sg_TakeInventory body = {.stamp = worker->awaited_stamp, .job = job->id};
    sg_buf bulk = {0};
    sg_json_write_sized(job->spec->data_options, &bulk);
    /* An earlier release's holders cut their files without its schema, and its jobs must find those shards.
     */
    if (job->algorithm == job->type->version)
        sg_buf_put(&bulk, job->spec->initial_result.data, job->spec->initial_result.size);
    send_buffer(core, worker, sg_ClusterType_MSG_TAKE_INVENTORY, sg_TakeInventory_fields, &body, &bulk);
}

static sg_Step step_for(const sg_run *run, const sg_worker_state *worker)
{
    return (sg_Step){.stamp = worker->awaited_stamp,
                     .assignment = worker->assignment,
                     .reducers = run->reducers,
                     .by_key = run->reduction.way == SG_REDUCE_BY_KEY,
                     .rank = worker->rank,
                     .n_ranks = (uint32_t)run->n_owners};
}

static void send_step(sg_coordinator *core, sg_worker_state *worker, const sg_Step *step)
{
    sg_send_to_worker(core, worker, sg_ClusterType_MSG_STEP, sg_Step_fields, step, worker->run->request);
    worker->sent_sequence = core->last_sequence;
}

static void send_request(sg_coordinator *core, sg_worker_state *worker)
{
    assert(worker->run);
    if (worker->run->job->spec->n_holders && !worker->has_inventory) {
        send_inventory_request(core, worker);
        worker->sent_sequence = core->last_sequence;
        return;
    }
    sg_Step step = step_for(worker->run, worker);
    send_step(core, worker, &step);
}

void sg_send_assignment(sg_coordinator *core, sg_worker_state *worker, uint64_t job_key, int64_t stamp)
{
    worker->job_key = job_key;
    worker->assignment = stamp;
    worker->shipment.sequence = 0;
    send_assignment(core, worker);
}

static void await_answer(const sg_coordinator *core, sg_worker_state *worker, int64_t stamp)
{
    worker->awaited_stamp = stamp;
    worker->pieces.size = 0;
    worker->asked_ms = core->now_ms;
    worker->links.has_counted = false;
    worker->links.idle_ms = 0;
}

void sg_send_request(sg_coordinator *core, sg_worker_state *worker, int64_t stamp)
{
    await_answer(core, worker, stamp);
    send_request(core, worker);
}

void sg_send_step(sg_run *run, uint64_t relays)
{
    sg_coordinator *core = run->core;
    size_t n_left = run->n_owners - sg_count_slots(relays), rank = 0;
    for (size_t i = 0; i < run->n_owners; i++) {
        await_answer(core, run->owners[i], run->accumulator.stamp);
        /* A relayed step counts as lost once the worker has seen any later message without it. */
        run->owners[i]->sent_sequence = core->last_sequence + 1;
        if (!relays)
            send_request(core, run->owners[i]);
    }
    for (uint64_t slots = relays; slots; slots &= slots - 1) {
        sg_worker_state *relay = core->reducers.slots[__builtin_ctzll(slots)].worker;
        sg_Step step = step_for(run, relay);
        for (size_t share = SG_CEIL_DIV(n_left, sg_count_slots(slots)); step.relay_to_count < share; rank++) {
            const sg_worker_state *to = run->owners[rank];
            if (!(to->links.slot & relays))
                step.relay_to[step.relay_to_count++] = (sg_Recipient){to->id, to->incarnation, to->rank};
        }
        n_left -= step.relay_to_count;
        send_step(core, relay, &step);
    }
}

static void read_piece(sg_coordinator *core, sg_worker_state *worker, const sg_Report *report)
{
    sg_run *run = worker->run;
    uint32_t index = report->wanted_shard - 1;
    bool is_on_its_way = worker->shipment.shard == index &&
                         worker->shipment.offset == report->wanted_offset &&
                         (worker->shipment.read || report->echo < worker->shipment.sequence);
    if (!run || !run->is_placed || !sg_indices_contain(&worker->shards, index) || run->shards[index].holder ||
        is_on_its_way)
        return;
    if (!worker->needs_copies) {
        sg_log(SG_LOG_INFO, "worker %s cannot read the data itself, and is sent its shards",
               worker->hello.name);
        worker->needs_copies = true;
        run->place_at_ms = core->now_ms;
    }
    worker->shipment.shard = index;
    worker->shipment.offset = report->wanted_offset;
    const sg_shard *shard = run->job->spec->shards[index];
    SG_SCOPED(sg_buf) bytes = {0};
    if (sg_shard_path(shard)) {
        sg_shard_encode(shard, &bytes);
        sg_read read = {
            .kind = SG_READ_SHARD, .offset = report->wanted_offset, .limit = SG_SHARD_PIECE_BYTES};
        worker->shipment.read = sg_reads_start(core, read, &bytes);
    } else {
        worker->shipment.read = sg_uploads_read(core, run->job->spec, index, report->wanted_offset);
    }
    worker->shipment.read_started_ms = core->now_ms;
    if (worker->shipment.read)
        return;
    /* Its rows are in this process's memory. */
    sg_blob *piece = NULL;
    sg_error err;
    bool is_read = sg_shard_read(shard, report->wanted_offset, SG_SHARD_PIECE_BYTES, &bytes, &err) == SG_OK &&
                   sg_blob_adopt(&bytes, &piece, &err) == SG_OK;
    sg_send_shard_piece(core, worker, piece, is_read ? NULL : &err);
    sg_blob_unref(piece);
}

void sg_send_shard_piece(sg_coordinator *core, sg_worker_state *worker, sg_blob *piece, const sg_error *error)
{
    worker->shipment.read = 0;
    if (!sg_indices_contain(&worker->shards, worker->shipment.shard))
        return;
    if (error) {
        sg_run_fail(worker->run, error->status, "neither worker %s nor the coordinator can read the data: %s",
                    worker->hello.name, error->message);
        return;
    }
    sg_Shipment body = {.job_key = worker->job_key,
                        .shard = worker->shipment.shard,
                        .offset = worker->shipment.offset,
                        .last = sg_blob_bytes(piece).size < SG_SHARD_PIECE_BYTES};
    sg_send_to_worker(core, worker, sg_ClusterType_MSG_SHARD, sg_Shipment_fields, &body, piece);
    worker->shipment.sequence = core->last_sequence;
    core->totals.shipped_bytes += sg_blob_bytes(piece).size;
}

/* A connection keeps messages in order. So a message is lost if the report echoes it, or a later message, and
 * does not show it; and an answer is lost if a report that speaks of it comes first. No timeout is involved,
 * so nothing is sent twice for being large or slow. */
void sg_resend_what_was_lost(sg_coordinator *core, sg_worker_state *worker, const sg_Report *report)
{
    if (report->echo < worker->sent_sequence)
        return;
    const sg_run *run = worker->run;
    bool is_current = !worker->shards.count || (run && run->is_placed && worker->job_key == run->key);
    bool lacks_assignment = worker->assignment && is_current && report->assignment != worker->assignment;
    bool lacks_answer = worker->awaited_stamp && (report->stamp != worker->awaited_stamp ||
                                                  (report->answered && !worker->links.has_counted));
    if (lacks_assignment)
        send_assignment(core, worker);
    if (lacks_answer)
        send_request(core, worker);
    if (lacks_assignment || lacks_answer)
        core->totals.n_resends++;
    else if (report->wanted_shard)
        read_piece(core, worker, report);
}
