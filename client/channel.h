/* How a client's messages reach the service: over the network, or by a call in this process. */
#ifndef SG_CLIENT_CHANNEL_H
#define SG_CLIENT_CHANNEL_H

#include "common/net/transport.h"

typedef struct sg_channel sg_channel;

/* The calls behave as the transport's do. */
struct sg_channel {
    const char *name; /* For messages. */
    sg_status (*send)(sg_channel *channel, const sg_message *message, sg_error *err);
    sg_status (*receive)(sg_channel *channel, sg_net_event *event, sg_error *err);
    sg_status (*wait)(sg_channel *channel, int timeout_ms, sg_error *err);
    void (*reset)(sg_channel *channel); /* NULL if no connection can go silent. */
    sg_status (*share)(const sg_channel *channel, sg_channel **out, sg_error *err);
    void (*close)(sg_channel *channel);
    bool (*explain)(const sg_channel *channel, sg_error *out); /* NULL if it is always connected. */
};

SG_NODISCARD sg_status sg_channel_dial(const sg_net_settings *settings, sg_channel **out, sg_error *err);
SG_NODISCARD sg_status sg_channel_open_local(sg_channel **out, sg_error *err);

#endif
