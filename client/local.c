/* The coordinator's own service, with no store, shared by the threads of one process. */
#include "client/channel.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <utlist.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/base/thread.h"
#include "coordinator/stats/service.h"
#include "stats.pb.h"

enum { RESEND_MS = 10 };

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t delivered;
    sg_service service;
    sg_reply_gate gate;
    struct local *channels;
    sg_peer last_peer;
    sg_outbox outbox;
    uint64_t wake_at_ms;
} hub;

typedef struct local {
    sg_channel channel;
    struct local *prev, *next;
    hub *hub;
    sg_peer peer;
    bool is_connected;
    bool must_reconnect; /* Memory was short for a request or its reply, so the client must send it again. */
    sg_outbox inbox;
    size_t n_read;
} local;

/* Under the lock. */
static void take_turn(hub *shared)
{
    shared->wake_at_ms = shared->service.tick(shared->service.self, sg_now_ms());
    sg_gate_seal(&shared->gate, shared->service.take_changes(shared->service.self, &(sg_changes){0}));
    sg_gate_send(&shared->gate, NULL, &shared->outbox);
    for (local *to = shared->channels; shared->outbox.failed && to; to = to->next)
        to->must_reconnect = true;
    for (size_t i = 0; i < shared->outbox.count; i++) {
        const sg_letter *letter = &shared->outbox.letters[i];
        local *to = shared->channels;
        while (to && to->peer != letter->peer)
            to = to->next;
        if (!to)
            continue;
        sg_outbox_add(&to->inbox, to->peer, &letter->message);
        to->must_reconnect |= to->inbox.failed || (letter->message.type == sg_StatsType_STATS_REFUSED &&
                                                   letter->message.status == SG_ENOMEM);
    }
    if (shared->outbox.count || shared->outbox.failed)
        pthread_cond_broadcast(&shared->delivered);
    sg_outbox_clear(&shared->outbox);
}

static sg_status send_message(sg_channel *channel, const sg_message *message, sg_error *err)
{
    (void)err;
    local *self = (local *)channel;
    hub *shared = self->hub;
    pthread_mutex_lock(&shared->lock);
    shared->service.receive(shared->service.self, self->peer, message, sg_now_ms());
    take_turn(shared);
    pthread_mutex_unlock(&shared->lock);
    return SG_OK;
}

static sg_status receive(sg_channel *channel, sg_net_event *event, sg_error *err)
{
    (void)err;
    local *self = (local *)channel;
    event->kind = self->is_connected ? SG_NET_NOTHING : SG_NET_CONNECTED;
    self->is_connected = true;
    pthread_mutex_lock(&self->hub->lock);
    if (self->n_read < self->inbox.count) {
        event->kind = SG_NET_MESSAGE;
        sg_message_copy(&event->message, &self->inbox.letters[self->n_read++].message);
    }
    if (self->n_read == self->inbox.count) {
        sg_outbox_clear(&self->inbox);
        self->n_read = 0;
    }
    pthread_mutex_unlock(&self->hub->lock);
    return SG_OK;
}

static sg_status wait_for_event(sg_channel *channel, int timeout_ms, sg_error *err)
{
    (void)err;
    local *self = (local *)channel;
    hub *shared = self->hub;
    pthread_mutex_lock(&shared->lock);
    if (self->must_reconnect)
        timeout_ms = SG_MIN(timeout_ms, RESEND_MS);
    uint64_t until_ms = SG_MIN(sg_now_ms() + (uint64_t)timeout_ms, shared->wake_at_ms);
    struct timespec until = {(time_t)(until_ms / 1000), (long)(until_ms % 1000 * 1000000)};
    if (!self->inbox.count)
        pthread_cond_timedwait(&shared->delivered, &shared->lock, &until);
    if (self->must_reconnect) {
        shared->service.disconnected(shared->service.self, self->peer);
        self->must_reconnect = self->is_connected = false;
    }
    take_turn(shared);
    pthread_mutex_unlock(&shared->lock);
    return SG_OK;
}

static void free_hub(hub *shared)
{
    sg_stats_service_free(&shared->service);
    sg_gate_release(&shared->gate);
    sg_outbox_release(&shared->outbox);
    free(shared);
}

static void close_channel(sg_channel *channel)
{
    local *self = (local *)channel;
    hub *shared = self->hub;
    pthread_mutex_lock(&shared->lock);
    shared->service.disconnected(shared->service.self, self->peer);
    DL_DELETE(shared->channels, self);
    take_turn(shared); /* Another may be waiting for its leases. */
    bool was_last = !shared->channels;
    pthread_mutex_unlock(&shared->lock);
    sg_outbox_release(&self->inbox);
    free(self);
    if (was_last)
        free_hub(shared);
}

static sg_status share(const sg_channel *channel, sg_channel **out, sg_error *err);

static sg_status join(hub *shared, sg_channel **out, sg_error *err)
{
    local *self = malloc(sizeof *self);
    if (!self)
        return sg_fail_memory(err);
    *self = (local){{"this process", send_message, receive, wait_for_event, NULL, share, close_channel},
                    .hub = shared};
    pthread_mutex_lock(&shared->lock);
    self->peer = ++shared->last_peer;
    DL_APPEND(shared->channels, self);
    pthread_mutex_unlock(&shared->lock);
    *out = &self->channel;
    return SG_OK;
}

static sg_status share(const sg_channel *channel, sg_channel **out, sg_error *err)
{
    return join(((const local *)channel)->hub, out, err);
}

sg_status sg_channel_open_local(sg_channel **out, sg_error *err)
{
    sg_stats_settings settings = {
        .machine_bytes = sg_memory_limit_bytes(), .seed = sg_random_id(), .is_volatile = true};
    SG_TRY(sg_options_init((sg_options){sg_stats_options, &settings}, err));
    hub *shared = malloc(sizeof *shared);
    if (!shared)
        return sg_fail_memory(err);
    *shared = (hub){PTHREAD_MUTEX_INITIALIZER, .wake_at_ms = UINT64_MAX};
    sg_condition_init(&shared->delivered);
    SG_TRY(SG_ON_FAILURE(sg_stats_service_new(&settings, &shared->service, err), free_hub(shared)));
    shared->service.attach(shared->service.self, &(sg_service_host){&shared->gate});
    return SG_ON_FAILURE(join(shared, out, err), free_hub(shared));
}
