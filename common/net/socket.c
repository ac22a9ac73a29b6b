/* Opens and monitors a ZeroMQ socket, and moves frames over it. */
#include "common/net/socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/net/endpoint.h"
#include "common/net/wire.h"

/* zmq.h names this option only in its draft API. */
enum { ZAP_ENFORCE_DOMAIN = 93 };
enum { CURVE_OVERHEAD = 64 };

/* ZeroMQ's own heartbeats stay off: with a full queue they abort the process. ZMQ_IMMEDIATE stays off too:
 * with it the end of a connection discards the messages that came over it and are not yet read. */
static const struct {
    int name, value;
} common_options[] = {
    {ZMQ_LINGER, 0},
    {ZMQ_RCVHWM, 32},   /* Chunks, so MiB, that one peer can park here. */
    {ZMQ_SNDHWM, 1024}, /* Costs little, since chunks are not copied. */
    {ZMQ_BACKLOG, 1024},
    {ZMQ_RECONNECT_IVL, 20},
    {ZMQ_RECONNECT_IVL_MAX, 320},
    {ZMQ_CONNECT_TIMEOUT, 3000}, /* After a partition the kernel's own retries are a minute apart. */
    {ZMQ_TCP_KEEPALIVE, 1},
    {ZMQ_TCP_KEEPALIVE_IDLE, 15},
    {ZMQ_TCP_KEEPALIVE_INTVL, 5},
    {ZMQ_TCP_KEEPALIVE_CNT, 4},
};

static bool set_number(void *handle, int name, int value)
{
    return zmq_setsockopt(handle, name, &value, sizeof value) == 0;
}

static bool set_key(void *handle, int name, const char *key)
{
    return zmq_setsockopt(handle, name, key, SG_KEY_TEXT_SIZE - 1) == 0;
}

static bool secure(void *handle, int type, const sg_cluster_key *key)
{
    if (type == ZMQ_ROUTER)
        return set_number(handle, ZMQ_CURVE_SERVER, 1) &&
               set_key(handle, ZMQ_CURVE_SECRETKEY, key->server_secret) &&
               set_key(handle, ZMQ_ZAP_DOMAIN, key->client_public) &&
               set_number(handle, ZAP_ENFORCE_DOMAIN, 1);
    return set_key(handle, ZMQ_CURVE_SERVERKEY, key->server_public) &&
           set_key(handle, ZMQ_CURVE_PUBLICKEY, key->client_public) &&
           set_key(handle, ZMQ_CURVE_SECRETKEY, key->client_secret);
}

/* ipc has no key, so it admits only this user and root. */
static bool set_server_options(void *handle)
{
    uid_t user = geteuid(), root = 0;
    return set_number(handle, ZMQ_ROUTER_MANDATORY, 1) &&
           zmq_setsockopt(handle, ZMQ_IPC_FILTER_UID, &user, sizeof user) == 0 &&
           zmq_setsockopt(handle, ZMQ_IPC_FILTER_UID, &root, sizeof root) == 0;
}

static bool configure(void *handle, int type, const char *endpoint, const sg_cluster_key *key)
{
    for (size_t i = 0; i < SG_COUNT(common_options); i++)
        if (!set_number(handle, common_options[i].name, common_options[i].value))
            return false;
    int64_t max_frame = SG_CHUNK_SIZE + CURVE_OVERHEAD;
    return zmq_setsockopt(handle, ZMQ_MAXMSGSIZE, &max_frame, sizeof max_frame) == 0 &&
           set_number(handle, ZMQ_IPV6, sg_endpoint_is_ipv6(endpoint)) &&
           (type != ZMQ_ROUTER || set_server_options(handle)) && (!key || secure(handle, type, key));
}

static bool watch(sg_socket *socket, void *context)
{
    static _Atomic uint64_t n_sockets;
    char name[64];
    socket->number = ++n_sockets;
    snprintf(name, sizeof name, "inproc://monitor-%" PRIu64, socket->number);
    int events = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;
    socket->monitor = zmq_socket(context, ZMQ_PAIR);
    /* No limit on its queue, since a full one would block the I/O thread. */
    return socket->monitor && set_number(socket->monitor, ZMQ_LINGER, 0) &&
           set_number(socket->monitor, ZMQ_RCVHWM, 0) &&
           zmq_getsockopt(socket->handle, ZMQ_FD, &socket->fds[0], &(size_t){sizeof(int)}) == 0 &&
           zmq_getsockopt(socket->monitor, ZMQ_FD, &socket->fds[1], &(size_t){sizeof(int)}) == 0 &&
           zmq_socket_monitor(socket->handle, name, events) == 0 && zmq_connect(socket->monitor, name) == 0;
}

sg_status sg_socket_open(sg_socket *socket, void *context, int type, const char *endpoint,
                         const sg_cluster_key *key, sg_error *err)
{
    *socket = (sg_socket){.handle = zmq_socket(context, type)};
    if (socket->handle && configure(socket->handle, type, endpoint, key) && watch(socket, context))
        return SG_OK;
    sg_error_set_errno(err, "cannot open a socket for %s", endpoint);
    sg_socket_close(socket);
    return SG_EIO;
}

void sg_socket_linger(sg_socket *socket, int timeout_ms)
{
    if (socket->handle)
        set_number(socket->handle, ZMQ_LINGER, timeout_ms);
}

void sg_socket_close(sg_socket *socket)
{
    if (socket->handle) {
        zmq_socket_monitor(socket->handle, NULL,
                           0); /* First, or an event could wait for a reader for ever. */
        zmq_close(socket->handle);
    }
    if (socket->monitor)
        zmq_close(socket->monitor);
    *socket = (sg_socket){0};
}

static bool receive_frames(void *handle, sg_frames *frames)
{
    frames->count = 0;
    for (bool more = handle != NULL; more; frames->count++) {
        zmq_msg_t surplus, *frame = frames->count < SG_MAX_FRAMES ? &frames->frames[frames->count] : &surplus;
        zmq_msg_init(frame);
        while (zmq_msg_recv(frame, handle, ZMQ_DONTWAIT) < 0)
            if (errno != EINTR)
                return frames->count > 0;
        more = zmq_msg_more(frame);
        if (frame == &surplus)
            zmq_msg_close(frame);
    }
    return frames->count > 0;
}

bool sg_socket_receive(sg_socket *socket, sg_frames *frames)
{
    return receive_frames(socket->handle, frames);
}

sg_bytes sg_frames_get(sg_frames *frames, size_t index)
{
    if (index >= SG_MIN(frames->count, SG_MAX_FRAMES))
        return (sg_bytes){0};
    return (sg_bytes){zmq_msg_data(&frames->frames[index]), zmq_msg_size(&frames->frames[index])};
}

void sg_frames_release(sg_frames *frames)
{
    for (size_t i = 0; i < SG_MIN(frames->count, SG_MAX_FRAMES); i++)
        zmq_msg_close(&frames->frames[i]);
}

/* Repeats the order that ZeroMQ's queue gives a chunk's sender and releaser, where ThreadSanitizer sees it.
 */
static atomic_uint n_chunks_lent;

static void release_chunk(void *data, void *owner)
{
    (void)data;
    (void)atomic_load_explicit(&n_chunks_lent, memory_order_acquire);
    sg_blob_unref(owner);
}

static bool send_copy(void *handle, sg_bytes bytes, bool more)
{
    while (zmq_send(handle, bytes.data, bytes.size, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

static sg_send_result send_frames(void *handle, sg_bytes route, sg_bytes envelope, zmq_msg_t *chunk)
{
    /* Only the first frame can meet a full queue. */
    if (!send_copy(handle, route.size ? route : envelope, route.size || chunk))
        return errno == EAGAIN ? SG_SEND_LATER : SG_SEND_BROKEN;
    if (route.size && !send_copy(handle, envelope, chunk))
        return SG_SEND_BROKEN;
    while (chunk && zmq_msg_send(chunk, handle, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return SG_SEND_BROKEN;
    return SG_SENT;
}

sg_send_result sg_socket_send(sg_socket *socket, sg_bytes route, sg_bytes envelope, sg_bytes chunk,
                              sg_blob *owner)
{
    if (!chunk.size)
        return send_frames(socket->handle, route, envelope, NULL);
    zmq_msg_t frame;
    if (zmq_msg_init_data(&frame, (void *)chunk.data, chunk.size, release_chunk, owner))
        return SG_SEND_LATER;
    sg_blob_ref(owner);
    atomic_fetch_add_explicit(&n_chunks_lent, 1, memory_order_release);
    sg_send_result result = send_frames(socket->handle, route, envelope, &frame);
    zmq_msg_close(&frame);
    return result;
}

int sg_socket_event(sg_socket *socket, int *value)
{
    sg_frames frames;
    if (!receive_frames(socket->monitor, &frames))
        return 0;
    uint16_t event;
    sg_cursor cursor = sg_cursor_of(sg_frames_get(&frames, 0));
    sg_cursor_get(&cursor, &event, sizeof event);
    sg_cursor_get(&cursor, value, sizeof *value);
    sg_frames_release(&frames);
    return event;
}
