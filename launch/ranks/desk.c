#include "launch/ranks/desk.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/base/thread.h"
#include "common/cluster/protocol.h"

enum { MAX_EVENTS_A_TURN = 256, MAX_NAMED = 8, LAST_WORDS_MS = 500 };

typedef struct {
    sg_peer peer; /* 0 while it is not there. */
    bool was_seen, is_working;
    uint64_t heard_ms;
} seat;

struct sg_desk {
    uint64_t card_id, timeout_ms;
    uint32_t n_ranks;
    int wake_fd;
    pthread_t thread;
    bool has_thread;
    sg_transport *transport; /* The thread's, as is the outbox. */
    sg_outbox outbox;

    pthread_mutex_t lock; /* Guards all that follows. */
    sg_Notice notice;
    bool has_news, is_closing;
    sg_roll roll;
    sg_error failure;
    seat seats[];
};

static void tell(sg_desk *desk, sg_peer peer)
{
    sg_message message = {.type = sg_RankType_RANK_NOTICE, .epoch = desk->card_id};
    sg_cluster_post(&desk->outbox, peer, &message, sg_Notice_fields, &desk->notice);
}

static void hear(sg_desk *desk, sg_peer peer, const sg_message *message)
{
    sg_Presence presence;
    if (message->type != sg_RankType_RANK_PRESENCE || message->epoch != desk->card_id ||
        sg_message_get_body(message, sg_Presence_fields, &presence, NULL) != SG_OK ||
        presence.rank >= desk->n_ranks)
        return;
    /* A rank that tries the addresses says 0, and takes its seat only over the one that it chooses. */
    if (presence.rank)
        desk->seats[presence.rank] = (seat){peer, true, presence.is_working, sg_now_ms()};
    if (presence.wants_stop && !desk->roll.stopping_rank)
        desk->roll.stopping_rank = presence.rank;
    tell(desk, peer);
}

static sg_status receive(sg_desk *desk, sg_error *err)
{
    for (int i = 0; i < MAX_EVENTS_A_TURN; i++) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(desk->transport, &event, err));
        if (event.kind == SG_NET_NOTHING)
            break;
        if (event.kind == SG_NET_MESSAGE)
            hear(desk, event.peer, &event.message);
        for (uint32_t rank = 1; event.kind == SG_NET_DISCONNECTED && rank < desk->n_ranks; rank++)
            if (desk->seats[rank].peer == event.peer)
                desk->seats[rank].peer = 0;
        sg_message_release(&event.message);
    }
    return SG_OK;
}

static void call_roll(sg_desk *desk)
{
    sg_roll roll = {.stopping_rank = desk->roll.stopping_rank};
    uint64_t now_ms = sg_now_ms();
    for (const seat *at = desk->seats + 1; at < desk->seats + desk->n_ranks; at++) {
        bool is_present = at->peer && (!desk->timeout_ms || now_ms - at->heard_ms < desk->timeout_ms);
        roll.n_seen += at->was_seen;
        roll.n_present += is_present;
        roll.n_working += is_present && at->is_working;
        if (at->peer && desk->has_news)
            tell(desk, at->peer);
    }
    desk->roll = roll;
    desk->has_news = false;
}

static void *serve(void *context)
{
    sg_desk *desk = context;
    sg_error err;
    for (bool goes_on = true; goes_on;) {
        struct pollfd wake = {desk->wake_fd, POLLIN};
        sg_status rc = sg_transport_wait(desk->transport, &wake, 1, SG_RANK_BEAT_MS, &err);
        eventfd_read(desk->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&desk->lock);
        if (rc == SG_OK)
            rc = receive(desk, &err);
        call_roll(desk);
        if (rc == SG_OK)
            rc = sg_transport_send_all(desk->transport, &desk->outbox, &err);
        if (rc != SG_OK)
            desk->failure = err;
        goes_on = rc == SG_OK && !desk->is_closing;
        pthread_mutex_unlock(&desk->lock);
    }
    sg_transport_drain(desk->transport, LAST_WORDS_MS);
    return NULL;
}

sg_status sg_desk_open(const sg_rank *rank, uint64_t card_id, sg_transport *transport, sg_desk **out,
                       sg_error *err)
{
    sg_desk *desk = *out = calloc(1, sizeof *desk + rank->place.n_ranks * sizeof(seat));
    if (!desk) {
        sg_transport_close(transport);
        return sg_fail_memory(err);
    }
    pthread_mutex_init(&desk->lock, NULL);
    desk->transport = transport;
    desk->card_id = card_id;
    desk->timeout_ms = (uint64_t)(rank->net->timeout_s * 1000);
    desk->n_ranks = rank->place.n_ranks;
    desk->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (desk->wake_fd < 0)
        return sg_fail_errno(err, "cannot make an event descriptor");
    SG_TRY(sg_thread_start(&desk->thread, serve, desk, err));
    desk->has_thread = true;
    return SG_OK;
}

void sg_desk_free(sg_desk *desk)
{
    if (!desk)
        return;
    if (desk->has_thread) {
        pthread_mutex_lock(&desk->lock);
        desk->is_closing = true;
        pthread_mutex_unlock(&desk->lock);
        eventfd_write(desk->wake_fd, 1);
        pthread_join(desk->thread, NULL);
    }
    sg_transport_close(desk->transport);
    sg_outbox_release(&desk->outbox);
    if (desk->wake_fd >= 0)
        close(desk->wake_fd);
    pthread_mutex_destroy(&desk->lock);
    free(desk);
}

void sg_desk_post(sg_desk *desk, sg_Notice notice)
{
    pthread_mutex_lock(&desk->lock);
    desk->notice = notice;
    desk->has_news = true;
    pthread_mutex_unlock(&desk->lock);
    eventfd_write(desk->wake_fd, 1);
}

sg_status sg_desk_roll(sg_desk *desk, sg_roll *out, sg_error *err)
{
    pthread_mutex_lock(&desk->lock);
    *out = desk->roll;
    sg_status rc = desk->failure.status;
    if (rc != SG_OK)
        sg_error_set(err, rc, "%s", desk->failure.message);
    pthread_mutex_unlock(&desk->lock);
    return rc;
}

void sg_desk_name_absent(sg_desk *desk, char *out, size_t size)
{
    sg_buf names = {0};
    uint32_t count = 0;
    pthread_mutex_lock(&desk->lock);
    for (uint32_t rank = 1; rank < desk->n_ranks; rank++)
        if (!desk->seats[rank].was_seen && ++count <= MAX_NAMED)
            sg_buf_printf(&names, "%s%u", count > 1 ? ", " : "", rank);
    pthread_mutex_unlock(&desk->lock);
    if (count > MAX_NAMED)
        sg_buf_printf(&names, " and %u more", count - MAX_NAMED);
    snprintf(out, size, "rank%s %s", count > 1 ? "s" : "", names.data ? (const char *)names.data : "?");
    sg_buf_release(&names);
}
