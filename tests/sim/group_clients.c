/* Those who call a simulated group: clients that record a history, an operator with a job, and a worker. */
#include "boost/job.h"
#include "common/stats/item.h"
#include "stats.pb.h"
#include "tests/sim/group.h"

enum { LOOK_INTERVAL_MS = 40 };

/* Moves to the leader of the greatest epoch that it can reach, as common/net/follow_leader.c does. */
static void look_for_leader(group_sim *world, host *self)
{
    self->look_at_ms = group_now(world) + LOOK_INTERVAL_MS;
    host *best = NULL;
    for (host *member = world->hosts; member < world->hosts + GROUP_MAX_MEMBERS; member++)
        if (group_can_reach(world, self, member) && member->told_epoch > (best         ? best->told_epoch
                                                                          : self->link ? self->link_epoch
                                                                                       : 0))
            best = member;
    if (!best || (self->link && self->is_loyal))
        return;
    if (self->link) {
        group_close(world, self, SG_LEADER_PEER, false);
        self->receive(world, self, &(sg_net_event){SG_NET_DISCONNECTED});
    }
    self->link_epoch = best->told_epoch;
    group_connect(world, self, best);
}

static void send_request(group_sim *world, host *self)
{
    if (self->sends_position)
        self->request.position = sg_seen_position(&self->seen);
    if (self->request.type)
        group_send(world, self, SG_LEADER_PEER, &self->request);
}

/* Releases the bulk. */
static void start_request(group_sim *world, host *self, uint32_t type, const pb_msgdesc_t *fields,
                          const void *body, sg_buf bulk)
{
    bool is_write = type >= sg_StatsType_STATS_CREATE && type <= sg_StatsType_STATS_DELETE;
    self->request = (sg_message){type, .sender = self->id,
                                 .sequence = is_write ? ++self->n_writes : UINT32_MAX + ++self->n_requests};
    GROUP_MUST(world, sg_message_set_body(&self->request, fields, body, &test_error));
    GROUP_MUST(world, sg_blob_adopt(&bulk, &self->request.bulk, &test_error));
    send_request(world, self);
}

/* True if the message is the outcome of the request, which is then over. */
static bool take_reply(group_sim *world, host *self, const sg_net_event *net)
{
    self->wake_at_ms = group_now(world);
    if (net->kind == SG_NET_CONNECTED)
        send_request(world, self);
    const sg_message *reply = &net->message;
    if (net->kind != SG_NET_MESSAGE || !self->request.type || reply->sequence != self->request.sequence)
        return false;
    /* Before its first request the group is empty, and may pass from one empty store to another. */
    if (self->sends_position && self->id)
        GROUP_MUST(world, sg_seen_note(&self->seen, reply, &test_error));
    if (reply->type == sg_StatsType_STATS_REFUSED && reply->status == SG_EIO)
        return false;
    if (reply->type != self->request.type)
        GROUP_MUST(world, sg_message_get_error(reply, &test_error));
    sg_message_release(&self->request);
    self->request.type = 0;
    self->call_at_ms = group_now(world) + group_random(world, self->max_pause_ms);
    return true;
}

/* An add has one key, so that the accumulator is one sum. See docs/internals/stats-protocol.md. */
static void write_item(const call *made, sg_buf *out)
{
    static const uint8_t one_key[10] = {1}, one_integer[] = {SG_INT64, 0};
    bool is_parameter = made->kind == CALL_PUT || made->kind == CALL_GET;
    sg_item item = {is_parameter ? SG_KIND_PARAM : SG_KIND_SCALAR, .name = sg_bytes_of_text("x")};
    if (made->kind == CALL_ADD || made->kind == CALL_FLUSH)
        item.stamp = made->stamp;
    if (made->kind == CALL_FLUSH)
        item.next_stamp = made->stamp + 1;
    size_t start = sg_item_begin(&item, out);
    if (made->kind == CALL_ADD) {
        sg_buf_put(out, one_key, sizeof one_key);
        sg_buf_put(out, (double[]){(double)made->value, 1}, 2 * sizeof(double));
    } else if (made->kind == CALL_PUT) {
        sg_buf_put(out, one_integer, sizeof one_integer);
        sg_buf_put(out, &made->value, sizeof made->value);
    }
    sg_item_end(start, out);
}

static void start_call(group_sim *world, host *self)
{
    static const uint32_t types[] = {sg_StatsType_STATS_ADD, sg_StatsType_STATS_FLUSH,
                                     sg_StatsType_STATS_READ, sg_StatsType_STATS_RESTORE,
                                     sg_StatsType_STATS_READ};
    sg_StatsRequest body = {.acknowledged = self->n_writes};
    sg_buf bulk = {0};
    uint32_t type = self->id ? sg_StatsType_STATS_CREATE : sg_StatsType_STATS_HELLO;
    if (self->has_created) {
        call *made = &self->history->calls[self->history->count++];
        call_kind kind = self->only_reads         ? (group_random(world, 2) ? CALL_READ : CALL_GET)
                         : group_random(world, 3) ? (call_kind)group_random(world, N_CALL_KINDS)
                                                  : CALL_ADD;
        *made =
            (call){kind, self->stamp, 1 + (int64_t)group_random(world, 1 << 30), .start = ++world->n_moments};
        write_item(made, &bulk);
        type = types[kind];
    } else if (self->id) {
        /* A flush that is sent again is answered from the history, however many have followed it. */
        sg_item_write(&(sg_item){SG_KIND_SCALAR, .history = SG_MAX_HISTORY, .name = sg_bytes_of_text("x"),
                                 .config = {(uint8_t[3]){0}, 3}},
                      &bulk);
    }
    start_request(world, self, type, sg_StatsRequest_fields, &body, bulk);
}

static void end_call(group_sim *world, host *self, const sg_message *reply)
{
    call *made = &self->history->calls[self->history->count - 1];
    sg_cursor bulk = sg_cursor_of(sg_blob_bytes(reply->bulk));
    sg_item item = {0};
    made->end = ++world->n_moments;
    world->last_end_ms = group_now(world);
    made->is_stale = made->kind == CALL_ADD ? bulk.left : reply->status == SG_ESTALE;
    if (!made->is_stale && !(made->kind == CALL_GET && reply->status == SG_ENOTFOUND))
        GROUP_MUST(world, sg_message_get_error(reply, &test_error));
    if (made->kind == CALL_ADD && sg_cursor_uint(&bulk))
        self->stamp = sg_cursor_int(&bulk);
    if (made->kind == CALL_ADD || made->kind == CALL_PUT)
        return;
    double sum = 0;
    made->value = 0;
    if (sg_item_read(&bulk, &item) && made->kind == CALL_GET)
        memcpy(&made->value, item.data.data + item.data.size - sizeof made->value, sizeof made->value);
    else if (item.data.size && item.data.data[0])
        memcpy(&sum, item.data.data + item.data.size - 2 * sizeof sum, sizeof sum);
    made->value += (int64_t)sum;
    if (made->kind == CALL_READ)
        self->stamp = made->stamp = item.stamp;
    self->stamp += made->kind == CALL_FLUSH && !made->is_stale;
}

static void client_receive(group_sim *world, host *self, const sg_net_event *net)
{
    if (!take_reply(world, self, net))
        return;
    if (self->has_created)
        end_call(world, self, &net->message);
    else if (self->id)
        self->has_created = true;
    else
        self->id = net->message.sender;
}

static void start_operators_request(group_sim *world, host *self)
{
    sg_buf bulk = {0};
    if (world->wants_hand_over) {
        sg_HandOver request = {group_membership(world).epoch};
        start_request(world, self, sg_GroupType_GROUP_HAND_OVER, sg_HandOver_fields, &request, bulk);
        return;
    }
    if (!world->job) {
        sg_job_spec *spec = sim_spec((sim_job){0});
        GROUP_MUST(world, sg_job_spec_write(spec, &bulk, &test_error));
        self->id = spec->id;
        sg_job_spec_free(spec);
    }
    start_request(world, self, world->job ? sg_ClusterType_MSG_JOB_RESULT : sg_ClusterType_MSG_JOB_SUBMIT,
                  sg_JobRequest_fields, &(sg_JobRequest){world->job}, bulk);
}

static void operator_receive(group_sim *world, host *self, const sg_net_event *net)
{
    const sg_message *reply = &net->message;
    if (!take_reply(world, self, net))
        return;
    if (reply->type == sg_GroupType_GROUP_HAND_OVER) {
        world->wants_hand_over = false;
        world->hand_over_failure.status = sg_message_get_error(reply, &world->hand_over_failure);
    } else if (reply->status != SG_EBUSY && reply->status != SG_EIO) {
        GROUP_MUST(world, sg_message_get_error(reply, &test_error));
        if (world->job)
            sg_buf_put(&world->model, sg_blob_bytes(reply->bulk).data, sg_blob_bytes(reply->bulk).size);
        world->job = self->id;
    }
}

static bool has_more_to_ask(const group_sim *world, const host *self)
{
    if (self->history)
        return !world->is_quiet && self->history->count < SIM_MAX_CALLS - 1;
    return world->wants_hand_over || (world->options.has_job && !world->model.size);
}

static void client_tick(group_sim *world, host *self)
{
    if (group_now(world) >= self->look_at_ms)
        look_for_leader(world, self);
    if (!self->request.type && has_more_to_ask(world, self) && group_now(world) >= self->call_at_ms)
        (self->history ? start_call : start_operators_request)(world, self);
    self->wake_at_ms =
        self->call_at_ms > group_now(world) ? SG_MIN(self->call_at_ms, self->look_at_ms) : self->look_at_ms;
}

static void step_worker(group_sim *world, host *self, sg_worker_event what);

static void run_task(group_sim *world, host *self, group_event *due)
{
    (void)due;
    atomic_bool cancel = false;
    sg_task_run(self->task, &cancel);
    step_worker(world, self, (sg_worker_event){SG_WORKER_TASK_DONE});
}

static void step_worker(group_sim *world, host *self, sg_worker_event what)
{
    sg_worker_effects *effects = &self->worker_effects;
    GROUP_MUST(world, sg_worker_core_step(self->worker, &what, group_now(world), effects, &test_error));
    if (effects->reconnect)
        group_close(world, self, SG_LEADER_PEER, false);
    for (size_t i = 0; i < effects->send.count; i++)
        group_send(world, self, SG_LEADER_PEER, &effects->send.letters[i].message);
    sg_outbox_clear(&effects->send);
    if (effects->task) {
        self->task = effects->task;
        group_schedule(world, group_random(world, 60), self, run_task);
    }
    effects->task = NULL;
    effects->reconnect = false;
    self->wake_at_ms = SG_MIN(effects->wake_at_ms, self->look_at_ms);
}

static void worker_receive(group_sim *world, host *self, const sg_net_event *net)
{
    sg_worker_event_kind kind = net->kind == SG_NET_MESSAGE     ? SG_WORKER_MESSAGE
                                : net->kind == SG_NET_CONNECTED ? SG_WORKER_CONNECTED
                                                                : SG_WORKER_DISCONNECTED;
    step_worker(world, self, (sg_worker_event){kind, &net->message});
}

static void worker_tick(group_sim *world, host *self)
{
    if (group_now(world) >= self->look_at_ms)
        look_for_leader(world, self);
    step_worker(world, self, (sg_worker_event){SG_WORKER_TICK});
}

void group_start_clients(group_sim *world)
{
    bool has_positions = group_random(world, 3);
    for (int i = HOST_CLIENTS; i <= HOST_OPERATOR; i++) {
        host *self = &world->hosts[i];
        *self = (host){.life = 1,
                       .tick = client_tick,
                       .receive = i == HOST_OPERATOR ? operator_receive : client_receive};
        self->history = i == HOST_OPERATOR ? NULL : &world->histories[i - HOST_CLIENTS];
        self->only_reads = self->is_loyal = i == HOST_CLIENTS;
        self->sends_position = has_positions && group_random(world, 4);
        self->max_pause_ms = 20 + group_random(world, self->is_loyal && group_random(world, 2) ? 2000 : 150);
    }
    if (!world->options.has_job)
        return;
    host *worker = &world->hosts[HOST_WORKER];
    *worker = (host){.life = 1, .tick = worker_tick, .receive = worker_receive};
    sg_worker_config config = {.job_type = &sg_boost_job, .id = 1, .name = "w", .n_threads = 1};
    GROUP_MUST(world, sg_worker_core_new(&config, group_now(world), &worker->worker, &test_error));
}

void group_release_clients(group_sim *world)
{
    for (int i = HOST_CLIENTS; i <= HOST_OPERATOR; i++)
        sg_message_release(&world->hosts[i].request);
    sg_worker_core_free(world->hosts[HOST_WORKER].worker);
    sg_outbox_release(&world->hosts[HOST_WORKER].worker_effects.send);
    sg_buf_release(&world->model);
}

bool group_are_clients_done(group_sim *world)
{
    for (int i = HOST_CLIENTS; i <= HOST_OPERATOR; i++)
        if (world->hosts[i].request.type ||
            (world->hosts[i].life && has_more_to_ask(world, &world->hosts[i])))
            return false;
    return true;
}
