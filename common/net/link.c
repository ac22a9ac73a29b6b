/* Queues, sends and receives the chunks of one connection. */
#include "common/net/link.h"

#include <stdlib.h>
#include <utlist.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"

/* A peer that falls this far behind is cut off, once it has also read nothing for this long. */
enum { SLOW_PEER_BYTES = 64 << 20, SLOW_PEER_MS = 30000 };

/* Each chunk's checksum takes a moment, so the rest of a longer message waits for the owner's next turn. */
enum { MAX_SENT_AT_ONCE = 32 << 20 };

struct sg_queued_message {
    struct sg_queued_message *prev, *next;
    size_t offset; /* Of the next chunk. */
    sg_message message;
};

static uint64_t weight_of(const sg_message *message)
{
    return sizeof(struct sg_queued_message) + sg_blob_bytes(message->bulk).size;
}

static sg_send_result send_chunks(sg_transport *transport, sg_link *link, const sg_message *message,
                                  size_t *offset)
{
    transport->is_drained = false;
    size_t pause_at = *offset + MAX_SENT_AT_ONCE;
    do {
        if (*offset >= pause_at)
            return SG_SEND_LATER;
        uint8_t envelope[sg_Envelope_size];
        sg_bytes chunk;
        size_t size = sg_wire_encode(message, *offset, envelope, &chunk);
        sg_send_result result = sg_socket_send(&transport->socket, (sg_bytes){link->route, link->route_size},
                                               (sg_bytes){envelope, size}, chunk, message->bulk);
        if (result != SG_SENT)
            return result;
        transport->counters.bytes_sent += size + chunk.size;
        *offset += chunk.size;
    } while (*offset < sg_blob_bytes(message->bulk).size);
    transport->counters.messages_sent += message->type >= SG_TYPE_FIRST_CLUSTER;
    return SG_SENT;
}

static void dequeue(sg_transport *transport, sg_link *link)
{
    struct sg_queued_message *queued = link->queue;
    DL_DELETE(link->queue, queued);
    link->queued_bytes -= weight_of(&queued->message);
    sg_message_release(&queued->message);
    free(queued);
    if (!link->queue)
        DL_DELETE(transport->backlog, link);
}

static void drop_queue(sg_transport *transport, sg_link *link)
{
    while (link->queue)
        dequeue(transport, link);
}

static void break_link(sg_transport *transport, sg_link *link, const char *reason)
{
    if (reason)
        sg_log(SG_LOG_WARNING, "dropped a connection at %s: %s", transport->endpoint, reason);
    drop_queue(transport, link);
    link->broken = true;
    transport->wake_at_ms = 0;
}

static void enqueue(sg_transport *transport, sg_link *link, const sg_message *message, size_t offset)
{
    if (link->queued_bytes > transport->budget.limit) {
        break_link(transport, link, "it reads too slowly for what it is sent");
        return;
    }
    struct sg_queued_message *queued = malloc(sizeof *queued);
    if (!queued) {
        break_link(transport, link, "out of memory");
        return;
    }
    queued->offset = offset;
    sg_message_copy(&queued->message, message);
    if (!link->queue) {
        DL_APPEND(transport->backlog, link);
        link->moved_at_ms = sg_now_ms();
    }
    DL_APPEND(link->queue, queued);
    link->queued_bytes += weight_of(message);
}

void sg_link_send(sg_transport *transport, sg_link *link, const sg_message *message)
{
    if (link->broken)
        return;
    size_t offset = 0;
    sg_send_result result = link->queue ? SG_SEND_LATER : send_chunks(transport, link, message, &offset);
    if (result == SG_SEND_LATER)
        enqueue(transport, link, message, offset);
    else if (result == SG_SEND_BROKEN)
        break_link(transport, link, NULL);
}

static void flush_link(sg_transport *transport, sg_link *link, uint64_t now_ms)
{
    uint64_t sent_before = transport->counters.bytes_sent;
    sg_send_result result = SG_SENT;
    while (link->queue &&
           (result = send_chunks(transport, link, &link->queue->message, &link->queue->offset)) == SG_SENT)
        dequeue(transport, link);
    if (transport->counters.bytes_sent != sent_before)
        link->moved_at_ms = now_ms;
    if (result == SG_SEND_BROKEN)
        break_link(transport, link, NULL);
    else if (link->queued_bytes > SLOW_PEER_BYTES && now_ms > link->moved_at_ms + SLOW_PEER_MS)
        break_link(transport, link, "it has stopped reading");
}

bool sg_links_flush(sg_transport *transport)
{
    uint64_t sent_before = transport->counters.bytes_sent;
    sg_link *link, *next;
    DL_FOREACH_SAFE (transport->backlog, link, next)
        flush_link(transport, link, sg_now_ms());
    return transport->counters.bytes_sent != sent_before;
}

void sg_link_clear(sg_transport *transport, sg_link *link)
{
    drop_queue(transport, link);
    sg_assembler_release(&link->incoming, &transport->budget);
    link->broken = false;
}

void sg_link_greet(sg_transport *transport, sg_link *link, uint32_t type)
{
    sg_message message = {.type = type};
    sg_Greeting greeting = {transport->budget.limit, transport->role, transport->epoch, transport->cluster};
    if (sg_message_set_body(&message, sg_Greeting_fields, &greeting, NULL) == SG_OK)
        sg_link_send(transport, link, &message);
}

sg_status sg_link_take_greeting(sg_link *link, const sg_Envelope *envelope, sg_Greeting *out, sg_error *err)
{
    sg_message message;
    sg_wire_open(envelope, &message);
    SG_TRY(sg_message_get_body(&message, sg_Greeting_fields, out, err));
    link->max_bulk_size = out->max_bulk_size ? out->max_bulk_size : SG_MAX_BULK_SIZE;
    return SG_OK;
}

sg_status sg_link_unwrap(sg_transport *transport, sg_frames *frames, size_t first, sg_Envelope *envelope,
                         sg_error *err)
{
    sg_bytes encoded = sg_frames_get(frames, first);
    transport->counters.bytes_received += encoded.size + sg_frames_get(frames, first + 1).size;
    SG_TRY(sg_wire_decode(encoded, envelope, err));
    return frames->count > first + 2 ? sg_fail(err, SG_ECORRUPT, "a message has too many frames") : SG_OK;
}

sg_status sg_link_take_chunk(sg_transport *transport, sg_link *link, const sg_Envelope *envelope,
                             sg_bytes chunk, sg_net_event *event, sg_error *err)
{
    if (envelope->type < SG_TYPE_FIRST_CLUSTER)
        return sg_fail(err, SG_ECORRUPT, "unexpected message of type %u", envelope->type);
    bool whole;
    SG_TRY(
        sg_assembler_add(&link->incoming, &transport->budget, envelope, chunk, &event->message, &whole, err));
    event->kind = whole ? SG_NET_MESSAGE : SG_NET_PROGRESS;
    transport->counters.messages_received += whole;
    return SG_OK;
}
