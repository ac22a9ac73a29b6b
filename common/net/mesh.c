/* Waits for many transports at once. zmq_poll asks each socket in turn, at a system call apiece, so their
 * descriptors go into an epoll set instead. Such a descriptor only signals news that no call on its socket
 * has taken in yet. So a transport is looked at after each send too, until it has nothing more. */
#include "common/net/mesh.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/descriptors.h"
#include "common/net/link.h"

enum { SERVER = SG_MAX_DIALED, N_MEMBERS };
enum { REFUSED_PAUSE_MS = 1000 }; /* By then a server has read its key file again. */

typedef struct {
    sg_transport *transport;
    bool is_due;
    unsigned n_refusals; /* Of its key, in a row. */
    sg_socket watched;   /* Whose descriptors are in the epoll set. */
} member;

struct sg_mesh {
    bool insecure, has_warned_of_dialing;
    char *key_file;
    int epoll_fd;
    size_t turn; /* The member to look at first. */
    member members[N_MEMBERS];
};

sg_status sg_mesh_new(const sg_net_settings *settings, sg_mesh **out, sg_error *err)
{
    sg_mesh *mesh = calloc(1, sizeof *mesh);
    *out = NULL;
    if (!mesh)
        return sg_fail_memory(err);
    mesh->insecure = settings->insecure;
    mesh->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sg_status rc = mesh->epoll_fd < 0 ? sg_fail_errno(err, "cannot wait for other workers") : SG_OK;
    if (rc == SG_OK && settings->key_file && !(mesh->key_file = strdup(settings->key_file)))
        rc = sg_fail_memory(err);
    if (rc == SG_OK)
        *out = mesh;
    else
        sg_mesh_free(mesh);
    return rc;
}

/* A transport replaces its socket whenever it dials again. */
static void watch(sg_mesh *mesh, size_t index)
{
    member *own = &mesh->members[index];
    sg_socket socket = own->transport ? own->transport->socket : (sg_socket){0};
    if (socket.number == own->watched.number)
        return;
    for (size_t i = 0; own->watched.number && i < SG_COUNT(socket.fds); i++)
        epoll_ctl(mesh->epoll_fd, EPOLL_CTL_DEL, own->watched.fds[i], NULL);
    for (size_t i = 0; socket.number && i < SG_COUNT(socket.fds); i++)
        epoll_ctl(mesh->epoll_fd, EPOLL_CTL_ADD, socket.fds[i],
                  &(struct epoll_event){EPOLLIN, {.u64 = index}});
    own->watched = socket;
    own->is_due = socket.number;
}

static void replace(sg_mesh *mesh, size_t index, sg_transport *transport)
{
    sg_transport *old = mesh->members[index].transport;
    mesh->members[index].transport = transport;
    mesh->members[index].n_refusals = 0;
    watch(mesh, index);
    sg_transport_close(old);
}

void sg_mesh_free(sg_mesh *mesh)
{
    if (!mesh)
        return;
    for (size_t i = 0; i < N_MEMBERS; i++)
        replace(mesh, i, NULL);
    if (mesh->epoll_fd >= 0)
        close(mesh->epoll_fd);
    free(mesh->key_file);
    free(mesh);
}

static sg_net_settings settings_for(const sg_mesh *mesh, const char *endpoint)
{
    return (sg_net_settings){(char *)endpoint, mesh->insecure, .key_file = mesh->key_file};
}

sg_status sg_mesh_listen(sg_mesh *mesh, const char *endpoint, sg_error *err)
{
    sg_net_settings settings = settings_for(mesh, endpoint);
    sg_transport *server;
    replace(mesh, SERVER, NULL);
    SG_TRY(sg_transport_listen(&settings, &server, err));
    replace(mesh, SERVER, server);
    return SG_OK;
}

const char *sg_mesh_endpoint(const sg_mesh *mesh)
{
    return mesh->members[SERVER].transport ? mesh->members[SERVER].transport->endpoint : NULL;
}

/* A job can do without links, but not without the descriptors that its threads need to read the data. */
static sg_status check_room(int n_more, sg_error *err)
{
    enum { MOST_FOR_THREADS = 128 };
    return sg_descriptors_check(n_more + SG_SPARE_DESCRIPTORS + SG_MIN(getdtablesize() / 8, MOST_FOR_THREADS),
                                err);
}

/* A transport opens its connection later, on another thread, so those of the others are counted too. */
static sg_status dial(const sg_mesh *mesh, const char *endpoint, sg_transport **out, sg_error *err)
{
    sg_net_settings settings = settings_for(mesh, endpoint);
    int n_unconnected = 0;
    for (const member *other = mesh->members; other < mesh->members + SG_MAX_DIALED; other++)
        n_unconnected += other->transport && !other->transport->counters.n_connections;
    sg_descriptors_raise_limit();
    SG_TRY(check_room(n_unconnected + SG_TRANSPORT_DESCRIPTORS, err));
    return sg_client_dial(&settings, false, out, err);
}

void sg_mesh_dial(sg_mesh *mesh, size_t index, const char *endpoint)
{
    sg_transport *client = NULL;
    sg_error failure;
    if (*endpoint && dial(mesh, endpoint, &client, &failure) != SG_OK) {
        sg_log(mesh->has_warned_of_dialing ? SG_LOG_DEBUG : SG_LOG_WARNING,
               "cannot dial the worker at %s: %s", endpoint, failure.message);
        mesh->has_warned_of_dialing = true;
    }
    replace(mesh, index, client);
}

int sg_mesh_fd(const sg_mesh *mesh)
{
    return mesh->epoll_fd;
}

int sg_mesh_shorten_timeout(sg_mesh *mesh, int timeout_ms)
{
    uint64_t now_ms = sg_now_ms();
    for (member *own = mesh->members; own < mesh->members + N_MEMBERS; own++) {
        if (!own->transport)
            continue;
        bool has_backlog = own->transport->backlog;
        if (has_backlog || own->transport->wake_at_ms != UINT64_MAX)
            timeout_ms = sg_transport_shorten_timeout(own->transport, timeout_ms);
        timeout_ms = own->is_due ? 0 : timeout_ms;
        own->is_due |= has_backlog || own->transport->wake_at_ms <= now_ms;
    }
    return timeout_ms;
}

void sg_mesh_wake(sg_mesh *mesh)
{
    struct epoll_event ready[2 * N_MEMBERS];
    for (int i = epoll_wait(mesh->epoll_fd, ready, SG_COUNT(ready), 0); i-- > 0;)
        mesh->members[ready[i].data.u64].is_due = true;
}

/* A reducer that cannot take every worker's link is of no use, and those that it turned away would keep
 * taking its last descriptors. */
static sg_status receive_as_server(sg_transport *server, sg_net_event *event, sg_error *err)
{
    uint64_t n_refused = server->counters.n_refused;
    SG_TRY(sg_transport_receive(server, event, err));
    sg_status rc = event->kind == SG_NET_CONNECTED || server->counters.n_refused > n_refused
                       ? check_room(0, err)
                       : SG_OK;
    if (rc != SG_OK)
        sg_message_release(&event->message);
    return rc;
}

/* Workers take up a new key at different times. So a refusal is not final, and the first is not news. */
static sg_status receive_as_client(member *own, sg_net_event *event, sg_error *err)
{
    sg_status rc = sg_transport_receive(own->transport, event, err);
    if (event->kind == SG_NET_CONNECTED)
        own->n_refusals = 0;
    if (rc != SG_EAUTH)
        return rc;
    if (++own->n_refusals == 2)
        sg_log(SG_LOG_WARNING, "the worker at %s takes no link from this one: its key is another",
               own->transport->endpoint);
    sg_transport_reset(own->transport, SG_SERVER_PEER);
    own->transport->wake_at_ms = sg_now_ms() + REFUSED_PAUSE_MS;
    return SG_OK;
}

static void receive_from(sg_mesh *mesh, size_t index, sg_net_event *event)
{
    member *own = &mesh->members[index];
    sg_error failure;
    sg_status rc = index == SERVER ? receive_as_server(own->transport, event, &failure)
                                   : receive_as_client(own, event, &failure);
    if (rc != SG_OK) {
        if (index == SERVER)
            sg_log(SG_LOG_WARNING, "stopped listening for other workers: %s", failure.message);
        else
            sg_log(SG_LOG_WARNING, "the worker at %s takes no link from this one: %s",
                   own->transport->endpoint, sg_status_name(failure.status));
        replace(mesh, index, NULL);
        event->kind = index == SERVER ? SG_NET_NOTHING : SG_NET_DISCONNECTED;
    }
    own->is_due = own->transport && event->kind != SG_NET_NOTHING;
    watch(mesh, index);
    event->peer = index == SERVER ? SG_FIRST_ACCEPTED_PEER + event->peer : SG_FIRST_DIALED_PEER + index;
}

void sg_mesh_receive(sg_mesh *mesh, sg_net_event *event)
{
    event->kind = SG_NET_NOTHING;
    event->peer = 0;
    for (size_t n_left = N_MEMBERS; n_left && event->kind == SG_NET_NOTHING; n_left--) {
        size_t index = mesh->turn;
        mesh->turn = (index + 1) % N_MEMBERS;
        if (mesh->members[index].is_due)
            receive_from(mesh, index, event);
    }
}

void sg_mesh_send_all(sg_mesh *mesh, sg_outbox *outbox)
{
    for (const sg_letter *letter = outbox->letters; letter < outbox->letters + outbox->count; letter++) {
        bool is_accepted = letter->peer >= SG_FIRST_ACCEPTED_PEER;
        member *own = &mesh->members[is_accepted ? SERVER : letter->peer - SG_FIRST_DIALED_PEER];
        sg_peer peer = is_accepted ? letter->peer - SG_FIRST_ACCEPTED_PEER : SG_SERVER_PEER;
        sg_error failure;
        if (own->transport && sg_transport_send(own->transport, peer, &letter->message, &failure) != SG_OK)
            sg_log(SG_LOG_WARNING, "cannot send to another worker: %s", failure.message);
        own->is_due = own->transport;
    }
    sg_outbox_clear(outbox);
}
