/* The ROUTER end: greets clients, notices when they go, and follows the key file. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "common/base/async.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/context.h"
#include "common/net/descriptors.h"
#include "common/net/link.h"

enum {
    CHORES_MS = 500,      /* Between looks at the key file. */
    KEY_READING_MS = 50,  /* Until the outcome of a look is taken. */
    LAST_WORDS_MS = 1000, /* How long a closed connection's messages may wait behind others'. */
    REPEAT_WARNING_MS = 5000,
    REBIND_MS = 5000,
    MAX_SKIPPED = 256, /* Messages that one receive may drop before it lets the caller's loop run. */
};

typedef struct {
    sg_link link;
    sg_peer id;
    int fd;
    uint64_t closed_at_ms; /* 0 while it is open. */
    UT_hash_handle by_id, by_route;
} connection;

typedef struct {
    sg_transport transport;
    connection *by_id, *by_route;
    sg_peer last_id;
    bool bound, any_closed;
    sg_cluster_key key;
    sg_async *key_reading;
    uint64_t chores_at_ms, warned_at_ms;
    sg_error last_warning;
} server;

/* Strangers can knock as often as they like, and must not fill the log. */
static void warn(server *self, const char *text)
{
    uint64_t now_ms = sg_now_ms();
    if (strcmp(text, self->last_warning.message) == 0 && now_ms < self->warned_at_ms + REPEAT_WARNING_MS)
        return;
    sg_log(SG_LOG_WARNING, "%s", text);
    sg_error_set(&self->last_warning, SG_OK, "%s", text);
    self->warned_at_ms = now_ms;
}

static connection *find_by_id(server *self, sg_peer id)
{
    connection *found;
    HASH_FIND(by_id, self->by_id, &id, sizeof id, found);
    return found;
}

static void forget(server *self, connection *gone)
{
    HASH_DELETE(by_id, self->by_id, gone);
    if (gone->by_route.tbl)
        HASH_DELETE(by_route, self->by_route, gone);
    sg_link_clear(&self->transport, &gone->link);
    free(gone);
    self->transport.counters.n_connections--;
}

static void mark_closed(server *self, connection *closed)
{
    if (!closed->closed_at_ms)
        closed->closed_at_ms = sg_now_ms();
    self->any_closed = true;
}

static void close_all(server *self)
{
    for (connection *client = self->by_id; client; client = client->by_id.next)
        mark_closed(self, client);
    self->transport.wake_at_ms = 0;
}

/* If the client has no room for it now, its next message draws another. */
static void send_reset(server *self, sg_bytes route, const sg_error *reason)
{
    sg_message message = {.type = SG_TYPE_RESET};
    if (reason)
        sg_message_set_error(&message, reason);
    uint8_t envelope[sg_Envelope_size];
    sg_bytes none;
    size_t size = sg_wire_encode(&message, 0, envelope, &none);
    sg_socket_send(&self->transport.socket, route, (sg_bytes){envelope, size}, none, NULL);
}

static void cut_off(server *self, connection *client)
{
    send_reset(self, (sg_bytes){client->link.route, client->link.route_size}, NULL);
    forget(self, client);
}

static const char *refusal_for(const server *self, int event, int reason)
{
    if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH || reason == ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC)
        return "refused a client whose cluster key is missing or wrong";
    if (reason != ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH)
        return "refused a client that does not speak this protocol";
    return self->transport.secure
               ? "refused a client that offers no cluster key; does it run with --insecure?"
               : "refused a client that offers a cluster key, as this end runs with --insecure";
}

static void read_monitor(server *self)
{
    for (int event, value; (event = sg_socket_event(&self->transport.socket, &value));) {
        if (event == ZMQ_EVENT_DISCONNECTED) {
            for (connection *client = self->by_id; client; client = client->by_id.next)
                if (client->fd == value)
                    mark_closed(self, client);
        } else if (event != ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
            self->transport.counters.n_refused++;
            warn(self, refusal_for(self, event, value));
        }
    }
}

sg_status sg_transport_check_room(sg_error *err)
{
    sg_status rc = sg_descriptors_check(SG_SPARE_DESCRIPTORS + 1, err);
    return sg_error_wrap(err, rc, "the coordinator takes no more connections");
}

static sg_status welcome(server *self, sg_frames *frames, const sg_Envelope *hello, sg_net_event *event,
                         sg_error *err)
{
    sg_link link = {.route_size = sg_frames_get(frames, 0).size};
    memcpy(link.route, sg_frames_get(frames, 0).data, link.route_size);
    SG_TRY(sg_link_take_greeting(&link, hello, &(sg_Greeting){0}, err));
    SG_TRY(sg_error_wrap(err, sg_descriptors_check(SG_SPARE_DESCRIPTORS, err), "the server is full"));
    read_monitor(self); /* The end of the descriptor's last user must not be taken for this one's. */
    connection *client = malloc(sizeof *client);
    if (!client)
        return sg_fail_memory(err);
    *client = (connection){link, ++self->last_id, zmq_msg_get(&frames->frames[1], ZMQ_SRCFD)};
    HASH_ADD(by_id, self->by_id, id, sizeof client->id, client);
    if (!client->by_id.tbl) {
        free(client);
        return sg_fail_memory(err);
    }
    self->transport.counters.n_connections++;
    HASH_ADD(by_route, self->by_route, link.route, link.route_size, client);
    if (!client->by_route.tbl) {
        forget(self, client);
        return sg_fail_memory(err);
    }
    sg_link_greet(&self->transport, &client->link, SG_TYPE_WELCOME);
    event->kind = SG_NET_CONNECTED;
    event->peer = client->id;
    return SG_OK;
}

static void refuse(server *self, sg_frames *frames, sg_error *reason)
{
    send_reset(self, sg_frames_get(frames, 0), reason);
    self->transport.counters.n_refused++;
    const char *address = zmq_msg_gets(&frames->frames[1], "Peer-Address");
    sg_error_prefix(reason, reason->status, "refused a client at %s", address ? address : "this host");
    warn(self, reason->message);
}

static void take_frames(server *self, sg_frames *frames, sg_net_event *event)
{
    sg_bytes route = sg_frames_get(frames, 0);
    if (frames->count < 2 || !route.size || route.size > SG_MAX_ROUTE_SIZE)
        return;
    connection *client;
    HASH_FIND(by_route, self->by_route, route.data, route.size, client);
    sg_Envelope envelope;
    sg_error err;
    sg_status rc = sg_link_unwrap(&self->transport, frames, 1, &envelope, &err);
    if (rc == SG_OK && client && envelope.type == SG_TYPE_HELLO)
        sg_link_greet(&self->transport, &client->link, SG_TYPE_WELCOME);
    else if (rc == SG_OK && client)
        rc = sg_link_take_chunk(&self->transport, &client->link, &envelope, sg_frames_get(frames, 2), event,
                                &err);
    else if (rc == SG_OK && envelope.type == SG_TYPE_HELLO)
        rc = welcome(self, frames, &envelope, event, &err);
    else if (rc == SG_OK)
        send_reset(self, route, NULL);
    if (rc != SG_OK)
        refuse(self, frames, &err);
    if (client)
        event->peer = client->id;
    if (client && rc != SG_OK) {
        event->kind = SG_NET_DISCONNECTED;
        forget(self, client);
    }
}

/* Reports one connection that closed at or before the given time. */
static bool reap(server *self, uint64_t closed_by_ms, sg_net_event *event)
{
    self->any_closed = false;
    for (connection *client = self->by_id; client; client = client->by_id.next) {
        if (client->link.broken)
            mark_closed(self, client);
        self->any_closed |= client->closed_at_ms != 0;
        if (client->closed_at_ms && client->closed_at_ms <= closed_by_ms) {
            event->kind = SG_NET_DISCONNECTED;
            event->peer = client->id;
            cut_off(self, client);
            return true;
        }
    }
    return false;
}

/* A second bind to an ipc path would succeed, and silently take it over. */
static bool ipc_in_use(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool in_use = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    if (fd >= 0)
        close(fd);
    return in_use;
}

static sg_status check_ipc_path(const char *path, sg_error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISSOCK(info.st_mode)) /* ZeroMQ would delete it. */
        return sg_fail(err, SG_EINVAL, "cannot listen at ipc://%s: a file has that name", path);
    return ipc_in_use(path) ? sg_fail(err, SG_EBUSY, "another process listens at ipc://%s", path) : SG_OK;
}

/* A socket that was just closed gives its port back a little later, hence the patience. */
static sg_status bind_socket(server *self, uint64_t patience_ms, sg_error *err)
{
    sg_transport *transport = &self->transport;
    SG_TRY(sg_socket_open(&transport->socket, transport->context, ZMQ_ROUTER, transport->endpoint,
                          transport->secure ? &self->key : NULL, err));
    for (uint64_t deadline_ms = sg_now_ms() + patience_ms;
         zmq_bind(transport->socket.handle, transport->endpoint);) {
        if (errno != EADDRINUSE && errno != EINTR)
            return sg_fail_errno(err, "cannot listen at %s", transport->endpoint);
        if (errno == EADDRINUSE && sg_now_ms() >= deadline_ms)
            return sg_fail(err, SG_EBUSY, "another process listens at %s; choose another port with --listen",
                           transport->endpoint);
        poll(NULL, 0, 2);
    }
    self->bound = true;
    zmq_getsockopt(transport->socket.handle, ZMQ_LAST_ENDPOINT, transport->endpoint,
                   &(size_t){sizeof transport->endpoint});
    return SG_OK;
}

typedef struct {
    char path[PATH_MAX];
    sg_keyring ring;
    sg_error failure;
} key_file;

static void read_key_file(void *context)
{
    key_file *file = context;
    file->failure.status = sg_keyring_load(file->path, &file->ring, &file->failure);
}

/* On another thread, since the key is often in a home folder on a network file system. */
static sg_status start_reading_key(server *self, sg_error *err)
{
    key_file *file = calloc(1, sizeof *file);
    if (!file)
        return sg_fail_memory(err);
    memcpy(file->path, self->transport.key_path, sizeof file->path);
    return sg_async_start(read_key_file, free, file, -1, &self->key_reading, err);
}

/* A socket has one key for life, and closing it is also what ends the old key's connections. */
static sg_status follow_key_file(server *self, uint64_t now_ms, sg_error *err)
{
    sg_error failure;
    self->chores_at_ms = now_ms + KEY_READING_MS;
    if (!self->key_reading && start_reading_key(self, &failure) != SG_OK)
        warn(self, failure.message);
    const key_file *file = self->key_reading ? sg_async_result(self->key_reading) : NULL;
    if (!file)
        return SG_OK;
    bool is_new =
        file->failure.status == SG_OK && memcmp(&file->ring.keys[0], &self->key, sizeof self->key) != 0;
    if (file->failure.status != SG_OK)
        warn(self, file->failure.message);
    if (is_new)
        self->key = file->ring.keys[0];
    sg_async_join(self->key_reading);
    self->key_reading = NULL;
    self->chores_at_ms = now_ms + CHORES_MS - KEY_READING_MS;
    if (!is_new)
        return SG_OK;
    sg_log(SG_LOG_INFO, "the cluster key is now %08x; clients will reconnect", sg_cluster_key_id(&self->key));
    close_all(self);
    sg_socket_close(&self->transport.socket);
    return bind_socket(self, REBIND_MS, err);
}

static sg_status receive(sg_transport *transport, sg_net_event *event, sg_error *err)
{
    server *self = (server *)transport;
    uint64_t now_ms = sg_now_ms();
    if (now_ms >= transport->wake_at_ms) {
        read_monitor(self);
        if (reap(self, now_ms - LAST_WORDS_MS, event))
            return SG_OK;
        if (transport->secure && now_ms >= self->chores_at_ms)
            SG_TRY(follow_key_file(self, now_ms, err));
        transport->wake_at_ms = transport->secure ? self->chores_at_ms : now_ms + CHORES_MS;
    }
    for (int i = 0; i < MAX_SKIPPED && event->kind == SG_NET_NOTHING; i++) {
        sg_frames frames;
        if (sg_socket_receive(&transport->socket, &frames)) {
            take_frames(self, &frames, event);
            sg_frames_release(&frames);
        } else if (!self->any_closed || !reap(self, UINT64_MAX, event)) {
            /* Look at the socket once more after a close, for the connection's last messages. */
            read_monitor(self);
            if (!self->any_closed)
                break;
        }
    }
    if (self->any_closed)
        transport->wake_at_ms = 0;
    return SG_OK;
}

static sg_link *find(sg_transport *transport, sg_peer peer)
{
    connection *client = find_by_id((server *)transport, peer);
    return client ? &client->link : NULL;
}

static void reset(sg_transport *transport, sg_peer peer)
{
    connection *client = find_by_id((server *)transport, peer);
    if (client)
        cut_off((server *)transport, client);
    if (peer == SG_EVERY_PEER)
        close_all((server *)transport);
}

void sg_transport_set_role(sg_transport *transport, sg_net_role role, uint64_t epoch, uint64_t cluster)
{
    transport->role = role;
    transport->epoch = epoch;
    transport->cluster = cluster;
    close_all((server *)transport);
}

static void release(sg_transport *transport)
{
    server *self = (server *)transport;
    while (self->by_id)
        forget(self, self->by_id);
    sg_async_abandon(self->key_reading);
    if (self->bound && sg_endpoint_ipc_path(transport->endpoint))
        unlink(sg_endpoint_ipc_path(transport->endpoint));
}

static sg_status start(server *self, const sg_net_settings *settings, sg_error *err)
{
    static const sg_transport_ops ops = {receive, find, reset, release};
    sg_transport *transport = &self->transport;
    sg_descriptors_raise_limit();
    SG_TRY(sg_transport_init(transport, &ops, settings, true, err));
    if (sg_endpoint_ipc_path(transport->endpoint))
        SG_TRY(check_ipc_path(sg_endpoint_ipc_path(transport->endpoint), err));
    if (transport->secure) {
        sg_keyring ring;
        bool created;
        SG_TRY(sg_keyring_ensure(transport->key_path, &ring, &created, err));
        if (created)
            sg_log(SG_LOG_INFO, "wrote a cluster key to %s; other hosts need a copy", transport->key_path);
        self->key = ring.keys[0];
        SG_TRY(sg_context_guard(err));
    }
    SG_TRY(bind_socket(self, CHORES_MS, err));
    SG_TRY(sg_descriptors_check(SG_SPARE_DESCRIPTORS + 1, err));
    if (!transport->secure && !sg_endpoint_ipc_path(transport->endpoint))
        sg_log(SG_LOG_WARNING, "--insecure: anyone who can reach %s has full access", transport->endpoint);
    return SG_OK;
}

sg_status sg_transport_listen(const sg_net_settings *settings, sg_transport **out, sg_error *err)
{
    server *self = calloc(1, sizeof *self);
    sg_status rc = self ? start(self, settings, err) : sg_fail_memory(err);
    *out = rc == SG_OK ? &self->transport : NULL;
    if (self && rc != SG_OK)
        sg_transport_close(&self->transport);
    return rc;
}
