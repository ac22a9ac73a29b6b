/* The calls that servers and clients share: send, wait, receive, and request with a reply. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/context.h"
#include "common/net/link.h"

/* A ROUTER cannot be asked to wake us when one particular peer has room, so a backlog is polled. */
enum { MOVING_BACKLOG_MS = 1, STUCK_BACKLOG_MS = 5 };

sg_status sg_transport_init(sg_transport *transport, const sg_transport_ops *ops,
                            const sg_net_settings *settings, bool to_listen, sg_error *err)
{
    transport->ops = ops;
    transport->carrier = transport->members[transport->n_members++] = transport;
    transport->timeout_s = settings->timeout_s;
    uint64_t memory = sg_memory_limit_bytes();
    transport->budget.limit = SG_MIN(SG_MAX_BULK_SIZE, memory / 2);
    SG_TRY(sg_endpoint_parse(settings->endpoint ? settings->endpoint : SG_DEFAULT_ENDPOINT, to_listen,
                             transport->endpoint, err));
    transport->secure = !settings->insecure && !sg_endpoint_ipc_path(transport->endpoint);
    if (transport->secure)
        SG_TRY(sg_keyring_path(settings->key_file, transport->key_path, err));
    return sg_context_acquire(&transport->context, err);
}

void sg_transport_close(sg_transport *transport)
{
    if (!transport)
        return;
    transport->ops->release(transport);
    sg_socket_close(&transport->socket);
    sg_context_release(transport->context);
    free(transport);
}

const char *sg_transport_endpoint(const sg_transport *transport)
{
    return transport->endpoint;
}

const char *sg_transport_own_host(const sg_transport *transport)
{
    return transport->carrier ? transport->carrier->own_host : "";
}

sg_net_counters sg_transport_counters(const sg_transport *transport)
{
    return (transport->carrier ? transport->carrier : transport)->counters;
}

bool sg_transport_explain(const sg_transport *transport, sg_error *out)
{
    out->status = SG_OK;
    if (!transport->ops->find((sg_transport *)transport, SG_SERVER_PEER))
        transport->ops->explain(transport, out);
    return out->status != SG_OK;
}

int sg_transport_shorten_timeout(sg_transport *transport, int timeout_ms)
{
    bool moved = sg_links_flush(transport);
    uint64_t now_ms = sg_now_ms(), longest = timeout_ms < 0 ? INT_MAX : (uint64_t)timeout_ms;
    if (transport->backlog)
        longest = SG_MIN(longest, moved ? MOVING_BACKLOG_MS : STUCK_BACKLOG_MS);
    return transport->wake_at_ms <= now_ms ? 0 : (int)SG_MIN(longest, transport->wake_at_ms - now_ms);
}

/* One system call, where zmq_poll makes ten. */
static sg_status wait_drained(sg_transport *client, struct pollfd *fds, size_t n_fds, int timeout_ms,
                              sg_error *err)
{
    struct pollfd all[SG_MAX_WAIT_FDS + 2] = {{client->socket.fds[0], POLLIN},
                                              {client->socket.fds[1], POLLIN}};
    for (size_t i = 0; i < n_fds; i++)
        all[2 + i] = (struct pollfd){fds[i].fd, fds[i].events};
    if (poll(all, 2 + n_fds, sg_transport_shorten_timeout(client, timeout_ms)) < 0 && errno != EINTR)
        return sg_fail_errno(err, "cannot wait for messages");
    for (size_t i = 0; i < n_fds; i++)
        fds[i].revents = all[2 + i].revents;
    client->is_drained = !all[0].revents && !all[1].revents;
    return SG_OK;
}

bool sg_transport_is_quiet(const sg_transport *transport)
{
    const sg_transport *client = transport->carrier;
    return client && client->is_drained && sg_now_ms() < SG_MIN(transport->wake_at_ms, client->wake_at_ms);
}

sg_status sg_transport_wait(sg_transport *transport, struct pollfd *fds, size_t n_fds, int timeout_ms,
                            sg_error *err)
{
    if (n_fds > SG_MAX_WAIT_FDS)
        return sg_fail(err, SG_ELIMIT, "cannot wait for more than %d descriptors", SG_MAX_WAIT_FDS);
    zmq_pollitem_t items[SG_MAX_WAIT_FDS + 2 * SG_MAX_COORDINATORS];
    for (size_t i = 0; i < n_fds; i++)
        items[i] = (zmq_pollitem_t){.fd = fds[i].fd,
                                    .events = (fds[i].events & POLLIN ? ZMQ_POLLIN : 0) |
                                              (fds[i].events & POLLOUT ? ZMQ_POLLOUT : 0)};
    size_t n_items = n_fds;
    if (transport->carrier != transport)
        timeout_ms = sg_transport_shorten_timeout(transport, timeout_ms);
    if (transport->carrier && transport->carrier->is_drained && !transport->carrier->backlog)
        return wait_drained(transport->carrier, fds, n_fds, timeout_ms, err);
    for (size_t i = 0; i < transport->n_members; i++) {
        sg_transport *member = transport->members[i];
        if (transport->carrier && member != transport->carrier)
            continue;
        items[n_items++] = (zmq_pollitem_t){member->socket.handle, -1, ZMQ_POLLIN};
        items[n_items++] = (zmq_pollitem_t){member->socket.monitor, -1, ZMQ_POLLIN};
        timeout_ms = sg_transport_shorten_timeout(member, timeout_ms);
    }
    if (zmq_poll(items, (int)n_items, timeout_ms) < 0 && errno != EINTR)
        return sg_fail_errno(err, "cannot wait for messages");
    /* ZeroMQ reports a hang-up as an error. */
    for (size_t i = 0; i < n_fds; i++)
        fds[i].revents = (short)((items[i].revents & ZMQ_POLLIN ? POLLIN : 0) |
                                 (items[i].revents & ZMQ_POLLOUT ? POLLOUT : 0) |
                                 (items[i].revents & ZMQ_POLLERR ? POLLERR | POLLHUP : 0));
    return SG_OK;
}

sg_status sg_transport_receive(sg_transport *transport, sg_net_event *event, sg_error *err)
{
    event->kind = SG_NET_NOTHING;
    event->message.bulk = NULL;
    return transport->ops->receive(transport, event, err);
}

sg_status sg_transport_send(sg_transport *transport, sg_peer peer, const sg_message *message, sg_error *err)
{
    if (message->type < SG_TYPE_FIRST_CLUSTER || message->type >= SG_TYPE_END)
        return sg_fail(err, SG_EINVAL, "%u is not a service's message type", message->type);
    sg_link *link = transport->ops->find(transport, peer);
    uint64_t size = sg_blob_bytes(message->bulk).size, limit = link ? link->max_bulk_size : SG_MAX_BULK_SIZE;
    if (size > limit)
        return sg_fail(err, SG_ELIMIT,
                       "a message of %" PRIu64 " bytes is over the receiver's limit of %" PRIu64, size,
                       limit);
    if (link)
        sg_link_send(transport->carrier, link, message);
    return SG_OK;
}

sg_status sg_transport_send_all(sg_transport *transport, sg_outbox *outbox, sg_error *err)
{
    sg_status rc = outbox->failed ? sg_fail_memory(err) : SG_OK;
    for (size_t i = 0; i < outbox->count && !outbox->failed; i++) {
        /* One peer's refusal must not cost the others their letters. */
        sg_status sent = sg_transport_send(transport, outbox->letters[i].peer, &outbox->letters[i].message,
                                           rc == SG_OK ? err : NULL);
        rc = rc == SG_OK ? sent : rc;
    }
    sg_outbox_clear(outbox);
    return rc;
}

void sg_transport_drain(sg_transport *transport, int timeout_ms)
{
    if (!(transport = transport->carrier))
        return;
    uint64_t now_ms = sg_now_ms(), deadline_ms = now_ms + (uint64_t)SG_MAX(timeout_ms, 0);
    for (; transport->backlog && now_ms < deadline_ms; now_ms = sg_now_ms())
        if (!sg_links_flush(transport))
            poll(NULL, 0, MOVING_BACKLOG_MS);
    sg_socket_linger(&transport->socket, now_ms < deadline_ms ? (int)(deadline_ms - now_ms) : 0);
}

void sg_transport_reset(sg_transport *transport, sg_peer peer)
{
    transport->ops->reset(transport, peer);
}

static sg_status time_out(sg_transport *transport, double timeout_s, sg_error *err)
{
    if (transport->ops->find(transport, SG_SERVER_PEER))
        return sg_fail(err, SG_ETIMEOUT, "the coordinator at %s did not answer within %g s",
                       transport->endpoint, timeout_s);
    sg_error reason;
    if (sg_transport_explain(transport, &reason))
        return sg_fail(err, SG_ETIMEOUT, "no answer from %s within %g s: %s", transport->endpoint, timeout_s,
                       reason.message);
    return sg_fail(err, SG_ETIMEOUT, "cannot reach a coordinator at %s within %g s; is one running there?",
                   transport->endpoint, timeout_s);
}

sg_status sg_transport_call(sg_transport *transport, const sg_message *request, sg_message *reply,
                            sg_error *err)
{
    return sg_transport_call_with(transport, request, &(sg_patience){transport->timeout_s}, reply, err);
}

sg_status sg_transport_call_with(sg_transport *transport, const sg_message *request,
                                 const sg_patience *patience, sg_message *reply, sg_error *err)
{
    *reply = (sg_message){0};
    uint64_t timeout_ms = (uint64_t)(patience->timeout_s * 1000), heard_ms = sg_now_ms();
    SG_TRY(sg_transport_send(transport, SG_SERVER_PEER, request, err));
    for (;;) {
        sg_net_event event;
        SG_TRY(sg_transport_receive(transport, &event, err));
        if (event.kind == SG_NET_MESSAGE && event.message.sequence == request->sequence) {
            *reply = event.message;
            return sg_message_get_error(reply, err);
        }
        sg_message_release(&event.message);
        uint64_t now_ms = sg_now_ms();
        if (event.kind == SG_NET_PROGRESS)
            heard_ms = now_ms;
        if (patience->timeout_s > 0 && now_ms - heard_ms > timeout_ms)
            return time_out(transport, patience->timeout_s, err);
        if (event.kind == SG_NET_CONNECTED)
            SG_TRY(sg_transport_send(transport, SG_SERVER_PEER, request, err));
        if (event.kind == SG_NET_NOTHING && patience->idle)
            SG_TRY(patience->idle(patience->context, now_ms - heard_ms, err));
        if (event.kind == SG_NET_NOTHING)
            SG_TRY(sg_transport_wait(transport, NULL, 0, SG_IDLE_INTERVAL_MS, err));
    }
}
