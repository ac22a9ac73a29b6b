/* A client that cuts a large table into shards has idle workers read its ranges, so that it need not read
 * them all itself.
 *
 * Nothing here has to succeed: the client measures whatever comes back unanswered. So nothing is sent again
 * or stored, and a job that starts ends it at once. */
#include <stdlib.h>

#include "coordinator/core/state.h"

enum {
    SECOND_ASKING_MS = 2000, /* A range that takes longer is given to an idle worker too. */
    MOST_RANGES = 1 << 16,
};

typedef struct sg_measured_range {
    sg_bytes request;
    sg_blob *answer;
    bool is_answered;
    uint64_t ask_at_ms;
} measured_range;

void sg_measuring_release(sg_measuring *measuring)
{
    for (size_t i = 0; i < measuring->n_ranges; i++)
        sg_blob_unref(measuring->ranges[i].answer);
    free(measuring->ranges);
    sg_blob_unref(measuring->requests);
    sg_message_release(&measuring->reply);
    *measuring = (sg_measuring){0};
}

/* For each range: whether a worker has answered, and then that answer, sized. */
static void send_reply(sg_coordinator *core, sg_measuring *measuring)
{
    SG_SCOPED(sg_buf) answers = {0};
    for (const measured_range *range = measuring->ranges; range < measuring->ranges + measuring->n_ranges;
         range++) {
        sg_buf_uint(&answers, range->is_answered);
        if (range->is_answered)
            sg_buf_sized(&answers, sg_blob_bytes(range->answer));
    }
    if (sg_blob_adopt(&answers, &measuring->reply.bulk, NULL) != SG_OK)
        sg_core_out_of_memory(core);
    measuring->reply.epoch = core->config.epoch;
    sg_outbox_add(&core->effects->send, measuring->peer, &measuring->reply);
    sg_measuring_release(measuring);
}

/* Rows that only a worker has are none of a client's business. */
static bool may_measure(const sg_worker_state *worker)
{
    return !worker->run && !worker->hello.holds_data && !worker->hello.in_process && !worker->hello.once &&
           !worker->is_overdue;
}

static void ask(sg_coordinator *core, sg_worker_state *worker, measured_range *range)
{
    sg_blob *request;
    if (sg_blob_copy(range->request, &request, NULL) != SG_OK)
        sg_core_out_of_memory(core);
    range->ask_at_ms = core->now_ms + SECOND_ASKING_MS;
    worker->measuring = (sg_worker_measuring){sg_next_stamp(core), (size_t)(range - core->measuring.ranges)};
    sg_send_to_worker(core, worker, sg_ClusterType_MSG_MEASURE_RANGE, sg_Step_fields,
                      &(sg_Step){worker->measuring.stamp}, request);
    sg_blob_unref(request);
}

void sg_measuring_tick(sg_coordinator *core)
{
    sg_measuring *measuring = &core->measuring;
    if (!measuring->requests)
        return;
    measured_range *end = measuring->ranges + measuring->n_ranges,
                   *range = measuring->ranges + measuring->first_open;
    for (; range < end && range->is_answered; range++)
        measuring->first_open++;
    bool may_go_on = range < end && core->now_ms < measuring->deadline_ms,
         has_workers = may_go_on && measuring->read;
    for (size_t i = 0; may_go_on && !measuring->read && i < core->n_workers; i++) {
        sg_worker_state *worker = core->workers[i];
        if (!may_measure(worker) || worker->measuring.has_failed)
            continue;
        has_workers = true;
        while (range < end && (range->is_answered || range->ask_at_ms > core->now_ms))
            range++;
        if (range < end && !worker->measuring.stamp)
            ask(core, worker, range);
    }
    if (has_workers)
        sg_wake_by(core, SG_MIN(measuring->deadline_ms, core->now_ms + SECOND_ASKING_MS));
    else
        send_reply(core, measuring);
}

/* Workers read only where a job may. False if a request is malformed. */
static bool check_paths(sg_coordinator *core, sg_measuring *measuring)
{
    SG_SCOPED(sg_buf) paths = {0};
    if (!core->config.checks_paths)
        return true;
    for (size_t i = 0; i < measuring->n_ranges; i++)
        if (sg_measure_request_path(measuring->ranges[i].request, &paths, NULL) != SG_OK)
            return false;
    measuring->read = sg_reads_start(core, (sg_read){.kind = SG_READ_PATHS}, &paths);
    return true;
}

/* The client hears of a refusal when it submits its job. */
void sg_measuring_read_ended(sg_coordinator *core, const sg_error *error)
{
    core->measuring.read = 0;
    if (error)
        send_reply(core, &core->measuring);
    else
        sg_measuring_tick(core);
}

void sg_measuring_start(sg_coordinator *core, sg_peer peer, const sg_message *message, uint64_t wait_ms)
{
    sg_measuring measuring = {peer, .requests = sg_blob_ref(message->bulk),
                              .deadline_ms = core->now_ms + wait_ms};
    sg_message_reply(&measuring.reply, message, message->type);
    sg_cursor in = sg_cursor_of(sg_blob_bytes(message->bulk));
    for (size_t capacity = 0; in.left && measuring.n_ranges < MOST_RANGES &&
                              SG_GROW(measuring.ranges, capacity, measuring.n_ranges + 1);)
        measuring.ranges[measuring.n_ranges++] = (measured_range){sg_cursor_sized(&in)};
    if (in.failed || !measuring.n_ranges || core->measuring.requests || !check_paths(core, &measuring)) {
        send_reply(core, &measuring);
        return;
    }
    core->measuring = measuring;
    for (size_t i = 0; i < core->n_workers; i++)
        core->workers[i]->measuring = (sg_worker_measuring){0};
    sg_measuring_tick(core);
}

void sg_measuring_answer(sg_coordinator *core, sg_worker_state *worker, const sg_Result *result,
                         sg_blob *answer)
{
    if (!core->measuring.requests || !worker->measuring.stamp || result->stamp != worker->measuring.stamp)
        return;
    measured_range *range = &core->measuring.ranges[worker->measuring.range];
    worker->measuring = (sg_worker_measuring){.has_failed = result->status != SG_OK};
    if (result->status != SG_OK) {
        range->ask_at_ms = 0;
    } else if (!range->is_answered) {
        range->is_answered = true;
        range->answer = sg_blob_ref(answer);
    }
    sg_measuring_tick(core);
}

void sg_measuring_disconnected(sg_coordinator *core, sg_peer peer)
{
    if (core->measuring.requests && core->measuring.peer == peer)
        sg_measuring_release(&core->measuring);
}
