#include "tests/stats/world.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/base/system.h"

typedef struct sim_channel {
    sg_channel channel;
    struct sim_channel *prev, *next;
    world *world;
    sg_peer peer; /* 0 while it is not connected. */
    sg_outbox to_server, to_client;
    size_t n_received;
} sim_channel;

static size_t lower_bound(const world *self, sg_bytes key)
{
    size_t at = 0;
    while (at < self->n_records && sg_bytes_compare(sg_blob_bytes(self->records[at].key), key) < 0)
        at++;
    return at;
}

static bool starts_with(sg_bytes bytes, sg_bytes prefix)
{
    return bytes.size >= prefix.size && sg_bytes_compare((sg_bytes){bytes.data, prefix.size}, prefix) == 0;
}

static void erase(world *self, sg_bytes key, bool is_prefix)
{
    for (size_t at = lower_bound(self, key); at < self->n_records;) {
        sg_bytes found = sg_blob_bytes(self->records[at].key);
        if (!starts_with(found, key) || (!is_prefix && found.size != key.size))
            return;
        sg_blob_unref(self->records[at].key);
        sg_blob_unref(self->records[at].value);
        memmove(self->records + at, self->records + at + 1, (--self->n_records - at) * sizeof *self->records);
    }
}

void world_store(world *self, sg_bytes key, sg_bytes value)
{
    stored_record record;
    if (sg_blob_copy(key, &record.key, NULL) || sg_blob_copy(value, &record.value, NULL) ||
        !SG_GROW(self->records, self->record_capacity, self->n_records + 1))
        abort();
    erase(self, sg_blob_bytes(record.key), false);
    size_t at = lower_bound(self, sg_blob_bytes(record.key));
    memmove(self->records + at + 1, self->records + at, (self->n_records++ - at) * sizeof *self->records);
    self->records[at] = record;
    self->bytes_committed += key.size + value.size;
}

static void write_to_disk(world *self)
{
    size_t bytes_before = self->bytes_committed, n_before = self->n_records;
    for (size_t i = 0; i < self->committing.count; i++) {
        const sg_change *change = &self->committing.items[i];
        sg_bytes key = sg_blob_bytes(change->key);
        if (change->kind != SG_CHANGE_PUT)
            erase(self, key, change->kind == SG_CHANGE_DELETE_PREFIX);
        else if (!self->forgets_outcomes || !starts_with(key, sg_bytes_of_text("stats/c")) ||
                 sg_blob_bytes(change->value).data[1] == 0)
            world_store(self, key, sg_blob_bytes(change->value));
    }
    sg_changes_release(&self->committing);
    self->most_bytes_committed = SG_MAX(self->most_bytes_committed, self->bytes_committed - bytes_before);
    self->most_records_deleted =
        SG_MAX(self->most_records_deleted, n_before - SG_MIN(n_before, self->n_records));
}

size_t world_stored_bytes(const world *self)
{
    size_t bytes = 0;
    for (size_t i = 0; i < self->n_records; i++)
        bytes += sg_blob_bytes(self->records[i].value).size;
    return bytes;
}

static void break_connection(sim_channel *channel)
{
    if (channel->peer)
        channel->world->service.disconnected(channel->world->service.self, channel->peer);
    channel->peer = 0;
    channel->n_received = 0;
    sg_outbox_release(&channel->to_server);
    sg_outbox_release(&channel->to_client);
}

static void compute(void *context, sg_computation computation)
{
    world *self = context;
    ck_assert_uint_lt(self->n_computations, SG_COUNT(self->computations));
    self->computations[self->n_computations++] = computation;
}

void world_compute(world *self)
{
    while (self->n_computations) {
        sg_computation next = self->computations[--self->n_computations];
        next.run(next.context);
        next.end(next.context);
    }
}

sg_status world_try_crash(world *self)
{
    for (sim_channel *channel = self->channels; channel; channel = channel->next)
        break_connection(channel);
    sg_stats_service_free(&self->service);
    sg_changes_release(&self->committing);
    sg_gate_release(&self->gate);
    self->n_computations = 0;
    self->settings.seed = random_bits(&self->random);
    SG_TRY(sg_stats_service_new(&self->settings, &self->service, &test_error));
    self->service.attach(self->service.self, &(sg_service_host){&self->gate, self, .compute = compute});
    for (size_t i = 0; i < self->n_records; i++)
        SG_TRY(self->service.restore(self->service.self, sg_blob_bytes(self->records[i].key),
                                     sg_blob_bytes(self->records[i].value), &test_error));
    return self->service.restored(self->service.self, &test_error);
}

void world_crash(world *self)
{
    self->n_crashes++;
    assert_ok(world_try_crash(self));
}

void world_start(world *self)
{
    sg_stats_settings *settings = &self->settings;
    settings->machine_bytes = (uint64_t)4 << 30;
    settings->max_slots = settings->max_slots ? settings->max_slots : 1 << 24;
    settings->max_entries = settings->max_entries ? settings->max_entries : 1 << 16;
    settings->max_clients = settings->max_clients ? settings->max_clients : 1 << 16;
    assert_ok(world_try_crash(self));
}

void world_release(world *self)
{
    sg_stats_service_free(&self->service);
    sg_changes_release(&self->committing);
    sg_gate_release(&self->gate);
    erase(self, (sg_bytes){0}, true);
    free(self->records);
}

int64_t world_counter(const world *self, const char *name)
{
    json_t *status = self->service.status(self->service.self);
    ck_assert_ptr_nonnull(json_object_get(status, name));
    int64_t value = json_integer_value(json_object_get(status, name));
    json_decref(status);
    return value;
}

static void tick(world *self, sg_outbox *replies)
{
    static const sg_error full = {SG_EIO, "the disk is full"};
    self->service.tick(self->service.self, sg_now_ms());
    if (!sg_gate_is_committing(&self->gate))
        sg_gate_seal(&self->gate, self->service.take_changes(self->service.self, &self->committing));
    sg_gate_send(&self->gate, self->is_disk_full ? &full : NULL, replies);
    if (self->committing.failed || replies->failed)
        abort();
}

static bool strikes(world *self)
{
    return random_unit(&self->random) < self->fault_rate;
}

/* A crash may come before the commit, or between it and its replies. */
static void finish_commit(world *self)
{
    if (!sg_gate_is_committing(&self->gate) || self->is_disk_full)
        return;
    bool crashes = strikes(self);
    if (!crashes || random_below(&self->random, 2))
        write_to_disk(self);
    if (crashes)
        world_crash(self);
    else
        sg_gate_committed(&self->gate);
}

void world_settle(world *self)
{
    SG_SCOPED(sg_outbox) replies = {0};
    for (tick(self, &replies); sg_gate_is_committing(&self->gate); tick(self, &replies))
        finish_commit(self);
}

void world_exchange(world *self, sg_peer peer, const sg_message *message, sg_outbox *replies)
{
    self->service.receive(self->service.self, peer, message, sg_now_ms());
    tick(self, replies);
    finish_commit(self);
    tick(self, replies);
}

static void deliver_some(sim_channel *channel)
{
    world *self = channel->world;
    sg_outbox *queue = &channel->to_server;
    size_t count = random_below(&self->random, queue->count + 1);
    for (size_t i = 0; i < count; i++) {
        self->service.receive(self->service.self, channel->peer, &queue->letters[i].message, sg_now_ms());
        sg_message_release(&queue->letters[i].message);
    }
    if (count)
        memmove(queue->letters, queue->letters + count, (queue->count -= count) * sizeof *queue->letters);
}

static sg_status take_turn(sg_channel *waiting, int timeout_ms, sg_error *err)
{
    (void)timeout_ms;
    (void)err;
    world *self = ((sim_channel *)waiting)->world;
    sg_outbox replies = {0};
    for (sim_channel *channel = self->channels; channel; channel = channel->next)
        deliver_some(channel);
    if (random_below(&self->random, 2))
        finish_commit(self);
    if (!self->holds_computations)
        world_compute(self);
    tick(self, &replies);
    for (sim_channel *channel = self->channels; channel; channel = channel->next) {
        for (size_t i = 0; i < replies.count; i++)
            if (replies.letters[i].peer == channel->peer)
                sg_outbox_add(&channel->to_client, channel->peer, &replies.letters[i].message);
        if (strikes(self))
            break_connection(channel);
    }
    sg_outbox_release(&replies);
    return SG_OK;
}

static sg_status send_message(sg_channel *base, const sg_message *message, sg_error *err)
{
    (void)err;
    sim_channel *channel = (sim_channel *)base;
    if (channel->peer)
        sg_outbox_add(&channel->to_server, channel->peer, message);
    return SG_OK;
}

static sg_status receive(sg_channel *base, sg_net_event *event, sg_error *err)
{
    (void)err;
    sim_channel *channel = (sim_channel *)base;
    event->kind = !channel->peer                                   ? SG_NET_CONNECTED
                  : channel->n_received < channel->to_client.count ? SG_NET_MESSAGE
                                                                   : SG_NET_NOTHING;
    if (event->kind == SG_NET_CONNECTED) {
        channel->peer = ++channel->world->last_peer;
    } else if (event->kind == SG_NET_MESSAGE) {
        sg_message_copy(&event->message, &channel->to_client.letters[channel->n_received++].message);
    } else {
        sg_outbox_clear(&channel->to_client);
        channel->n_received = 0;
    }
    return SG_OK;
}

static void close_channel(sg_channel *base)
{
    sim_channel *channel = (sim_channel *)base;
    while (channel->to_server.count)
        deliver_some(channel);
    break_connection(channel);
    DL_DELETE(channel->world->channels, channel);
    free(channel);
}

sg_client *world_client(world *self, const sg_client_options *options)
{
    sim_channel *channel = malloc(sizeof *channel);
    sg_client *client;
    ck_assert_ptr_nonnull(channel);
    *channel = (sim_channel){{"the simulator", send_message, receive, take_turn, .close = close_channel},
                             .world = self};
    DL_APPEND(self->channels, channel);
    assert_ok(
        sg_client_over(&channel->channel, options ? options : &(sg_client_options){0}, &client, &test_error));
    return client;
}
