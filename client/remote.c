/* The channel to a coordinator over the network. */
#include "client/channel.h"

#include "common/base/memory.h"

enum { GOODBYE_MS = 200 };

typedef struct {
    sg_channel channel;
    sg_transport *transport;
    sg_net_settings settings;
    sg_pool pool;
} remote;

static sg_status send_message(sg_channel *channel, const sg_message *message, sg_error *err)
{
    return sg_transport_send(((remote *)channel)->transport, SG_SERVER_PEER, message, err);
}

static sg_status receive(sg_channel *channel, sg_net_event *event, sg_error *err)
{
    return sg_transport_receive(((remote *)channel)->transport, event, err);
}

static sg_status wait_for_event(sg_channel *channel, int timeout_ms, sg_error *err)
{
    return sg_transport_wait(((remote *)channel)->transport, NULL, 0, timeout_ms, err);
}

static void reset(sg_channel *channel)
{
    sg_transport_reset(((remote *)channel)->transport, SG_SERVER_PEER);
}

static sg_status share(const sg_channel *channel, sg_channel **out, sg_error *err)
{
    return sg_channel_dial(&((const remote *)channel)->settings, out, err);
}

static void close_channel(sg_channel *channel)
{
    remote *self = (remote *)channel;
    sg_transport_drain(self->transport, GOODBYE_MS);
    sg_transport_close(self->transport);
    sg_pool_release(&self->pool);
}

static bool explain(const sg_channel *channel, sg_error *out)
{
    return sg_transport_explain(((const remote *)channel)->transport, out);
}

sg_status sg_channel_dial(const sg_net_settings *settings, sg_channel **out, sg_error *err)
{
    sg_pool pool = {0};
    remote *self = sg_pool_alloc(&pool, 1, sizeof *self);
    sg_net_settings copy = *settings;
    copy.endpoint = settings->endpoint ? sg_pool_text(&pool, settings->endpoint) : NULL;
    copy.key_file = settings->key_file ? sg_pool_text(&pool, settings->key_file) : NULL;
    sg_transport *transport;
    sg_status rc = pool.failed ? sg_fail_memory(err) : sg_transport_dial(&copy, &transport, err);
    if (rc != SG_OK) {
        sg_pool_release(&pool);
        return rc;
    }
    *self = (remote){{sg_transport_endpoint(transport), send_message, receive, wait_for_event, reset, share,
                      close_channel, explain},
                     transport,
                     copy,
                     pool};
    *out = &self->channel;
    return SG_OK;
}
