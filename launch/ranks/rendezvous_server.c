/* Answers the ranks' heartbeats with the latest notice, and counts who is there. */
#include "launch/ranks/rendezvous_server.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/system.h"
#include "common/base/thread.h"
#include "common/cluster/protocol.h"

enum { MAX_EVENTS_A_TURN = 256, MAX_NAMED = 8, DRAIN_MS = 500 };

typedef struct {
    sg_peer peer; /* 0 while it is not there. */
    bool was_seen, is_working;
    uint64_t heard_ms;
} rank_state;

struct sg_rendezvous_server {
    uint64_t file_id, timeout_ms;
    uint32_t n_ranks;
    int wake_fd;
    pthread_t thread;
    bool has_thread;
    sg_transport *transport; /* The thread's, as is the outbox. */
    sg_outbox outbox;

    pthread_mutex_t lock; /* Guards all that follows. */
    sg_Notice notice;
    bool has_news, is_closing;
    sg_rank_counts counts;
    sg_error failure;
    rank_state ranks[];
};

static void send_notice(sg_rendezvous_server *server, sg_peer peer)
{
    sg_message message = {.type = sg_RankType_RANK_NOTICE, .epoch = server->file_id};
    sg_cluster_post(&server->outbox, peer, &message, sg_Notice_fields, &server->notice);
}

static void on_message(sg_rendezvous_server *server, sg_peer peer, const sg_message *message)
{
    sg_Presence presence;
    if (message->type != sg_RankType_RANK_PRESENCE || message->epoch != server->file_id ||
        sg_message_get_body(message, sg_Presence_fields, &presence, NULL) != SG_OK ||
        presence.rank >= server->n_ranks)
        return;
    /* While a rank tries the addresses it calls itself 0, so only its chosen connection is recorded. */
    if (presence.rank)
        server->ranks[presence.rank] = (rank_state){peer, true, presence.is_working, sg_now_ms()};
    if (presence.wants_stop && !server->counts.stopping_rank)
        server->counts.stopping_rank = presence.rank;
    send_notice(server, peer);
}

static sg_status receive(sg_rendezvous_server *server, sg_error *err)
{
    for (int i = 0; i < MAX_EVENTS_A_TURN; i++) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(server->transport, &event, err));
        if (event.kind == SG_NET_NOTHING)
            break;
        if (event.kind == SG_NET_MESSAGE)
            on_message(server, event.peer, &event.message);
        for (uint32_t rank = 1; event.kind == SG_NET_DISCONNECTED && rank < server->n_ranks; rank++)
            if (server->ranks[rank].peer == event.peer)
                server->ranks[rank].peer = 0;
        sg_message_release(&event.message);
    }
    return SG_OK;
}

static void count_ranks(sg_rendezvous_server *server)
{
    sg_rank_counts counts = {.stopping_rank = server->counts.stopping_rank};
    uint64_t now_ms = sg_now_ms();
    for (const rank_state *at = server->ranks + 1; at < server->ranks + server->n_ranks; at++) {
        bool is_present = at->peer && (!server->timeout_ms || now_ms - at->heard_ms < server->timeout_ms);
        counts.n_seen += at->was_seen;
        counts.n_present += is_present;
        counts.n_working += is_present && at->is_working;
        if (at->peer && server->has_news)
            send_notice(server, at->peer);
    }
    server->counts = counts;
    server->has_news = false;
}

static void *serve(void *context)
{
    sg_rendezvous_server *server = context;
    sg_error err;
    for (bool goes_on = true; goes_on;) {
        struct pollfd wake = {server->wake_fd, POLLIN};
        sg_status rc = sg_transport_wait(server->transport, &wake, 1, SG_RANK_HEARTBEAT_MS, &err);
        eventfd_read(server->wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&server->lock);
        if (rc == SG_OK)
            rc = receive(server, &err);
        count_ranks(server);
        if (rc == SG_OK)
            rc = sg_transport_send_all(server->transport, &server->outbox, &err);
        if (rc != SG_OK)
            server->failure = err;
        goes_on = rc == SG_OK && !server->is_closing;
        pthread_mutex_unlock(&server->lock);
    }
    sg_transport_drain(server->transport, DRAIN_MS);
    return NULL;
}

sg_status sg_rendezvous_server_new(const sg_rank *rank, uint64_t file_id, sg_transport *transport,
                                   sg_rendezvous_server **out, sg_error *err)
{
    sg_rendezvous_server *server = *out =
        calloc(1, sizeof *server + rank->place.n_ranks * sizeof(rank_state));
    SG_TRY(SG_ON_FAILURE(sg_memory_status(server, err), sg_transport_close(transport)));
    pthread_mutex_init(&server->lock, NULL);
    server->transport = transport;
    server->file_id = file_id;
    server->timeout_ms = (uint64_t)(rank->net->timeout_s * 1000);
    server->n_ranks = rank->place.n_ranks;
    server->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sg_status rc = server->wake_fd < 0 ? sg_fail_errno(err, "cannot make an event descriptor")
                                       : sg_thread_start(&server->thread, serve, server, err);
    server->has_thread = rc == SG_OK;
    return SG_KEEP_IF_OK(rc, out, sg_rendezvous_server_free);
}

void sg_rendezvous_server_free(sg_rendezvous_server *server)
{
    if (!server)
        return;
    if (server->has_thread) {
        pthread_mutex_lock(&server->lock);
        server->is_closing = true;
        pthread_mutex_unlock(&server->lock);
        eventfd_write(server->wake_fd, 1);
        pthread_join(server->thread, NULL);
    }
    sg_transport_close(server->transport);
    sg_outbox_release(&server->outbox);
    if (server->wake_fd >= 0)
        close(server->wake_fd);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

void sg_rendezvous_server_broadcast(sg_rendezvous_server *server, sg_Notice notice)
{
    pthread_mutex_lock(&server->lock);
    server->notice = notice;
    server->has_news = true;
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->wake_fd, 1);
}

sg_status sg_rendezvous_server_count(sg_rendezvous_server *server, sg_rank_counts *out, sg_error *err)
{
    pthread_mutex_lock(&server->lock);
    *out = server->counts;
    sg_status rc = server->failure.status;
    if (rc != SG_OK)
        sg_error_set(err, rc, "%s", server->failure.message);
    pthread_mutex_unlock(&server->lock);
    return rc;
}

void sg_rendezvous_server_name_absent(sg_rendezvous_server *server, char *out, size_t size)
{
    SG_SCOPED(sg_buf) names = {0};
    uint32_t count = 0;
    pthread_mutex_lock(&server->lock);
    for (uint32_t rank = 1; rank < server->n_ranks; rank++)
        if (!server->ranks[rank].was_seen && ++count <= MAX_NAMED)
            sg_buf_printf(&names, "%s%u", count > 1 ? ", " : "", rank);
    pthread_mutex_unlock(&server->lock);
    if (count > MAX_NAMED)
        sg_buf_printf(&names, " and %u more", count - MAX_NAMED);
    snprintf(out, size, "rank%s %s", count > 1 ? "s" : "", names.data ? (const char *)names.data : "?");
}
