/* Follows the coordinator's list of reducers, greets on each new connection, and relays steps. */
#include "worker/core/links.h"

#include "common/base/protobuf.h"

sg_status sg_links_take_list(sg_reducer_links *links, const sg_message *message, uint64_t *redial,
                             sg_error *err)
{
    sg_Reducers list;
    SG_TRY(sg_message_get_body(message, sg_Reducers_fields, &list, err));
    if (list.version <= links->version)
        return SG_OK;
    sg_cursor in = sg_cursor_of(sg_blob_bytes(message->bulk));
    links->version = list.version;
    links->listed = list.slots;
    for (size_t slot = 0; slot < SG_MAX_REDUCERS; slot++) {
        sg_Reducer listed = {0}, *known = &links->reducers[slot];
        uint64_t bit = 1ULL << slot;
        if (list.slots & bit)
            sg_cursor_proto(&in, sg_Reducer_fields, &listed);
        if (listed.id == links->own_id)
            listed.address[0] = '\0';
        if (listed.id != known->id || listed.version != known->version) {
            links->linked = listed.id == links->own_id ? links->linked | bit : links->linked & ~bit;
            *redial |= bit;
        }
        *known = listed;
    }
    return sg_cursor_finish(&in, "list of reducers", err);
}

void sg_links_post(sg_reducer_links *links, sg_peer peer, sg_message *message, const pb_msgdesc_t *fields,
                   const void *body, sg_outbox *send)
{
    links->messages_sent++;
    links->bytes_sent += sg_blob_bytes(message->bulk).size;
    sg_cluster_post(send, peer, message, fields, body);
}

static void greet(sg_reducer_links *links, sg_peer peer, uint64_t reducer, sg_outbox *send)
{
    sg_links_post(links, peer, &(sg_message){sg_ClusterType_MSG_LINK, .sender = links->own_id},
                  sg_Link_fields, &(sg_Link){reducer}, send);
}

/* Behind NAT, an address may lead to another worker than the one that gave it. So a link counts only once the
 * reducer has answered to its id. */
static bool is_greeting(const sg_worker_event *event, uint64_t reducer)
{
    sg_Link link;
    return event->kind == SG_WORKER_MESSAGE && event->message->type == sg_ClusterType_MSG_LINK &&
           sg_message_get_body(event->message, sg_Link_fields, &link, NULL) == SG_OK &&
           link.reducer == reducer;
}

static void hear_reducer(sg_reducer_links *links, size_t slot, const sg_worker_event *event, sg_outbox *send)
{
    if (event->kind == SG_WORKER_CONNECTED)
        greet(links, event->peer, links->reducers[slot].id, send);
    else if (event->kind == SG_WORKER_DISCONNECTED)
        links->linked &= ~(1ULL << slot);
    else if (is_greeting(event, links->reducers[slot].id))
        links->linked |= links->listed & 1ULL << slot;
}

static void hear_caller(sg_reducer_links *links, const sg_worker_event *event, sg_outbox *send)
{
    bool greets = is_greeting(event, links->own_id);
    for (size_t i = greets || event->kind == SG_WORKER_DISCONNECTED ? links->n_callers : 0; i-- > 0;)
        if (links->callers[i].peer == event->peer ||
            (greets && links->callers[i].id == event->message->sender))
            links->callers[i] = links->callers[--links->n_callers];
    if (!greets)
        return;
    if (!SG_GROW(links->callers, links->callers_capacity, links->n_callers + 1)) {
        send->failed = true;
        return;
    }
    links->callers[links->n_callers].id = event->message->sender;
    links->callers[links->n_callers++].peer = event->peer;
    greet(links, event->peer, links->own_id, send);
}

void sg_links_hear(sg_reducer_links *links, const sg_worker_event *event, sg_outbox *send)
{
    if (event->kind == SG_WORKER_MESSAGE)
        links->bytes_received += sg_blob_bytes(event->message->bulk).size;
    if (event->peer < SG_FIRST_ACCEPTED_PEER)
        hear_reducer(links, event->peer - SG_FIRST_DIALED_PEER, event, send);
    else
        hear_caller(links, event, send);
}

/* One that has no link just now is left out. Its next report has the coordinator send the step itself. */
void sg_links_relay(sg_reducer_links *links, const sg_Step *step, sg_blob *request, sg_outbox *send)
{
    sg_Step passed = *step;
    passed.relay_to_count = 0;
    for (const sg_Recipient *to = step->relay_to; to < step->relay_to + step->relay_to_count; to++) {
        sg_message message = {sg_ClusterType_MSG_STEP, .sender = to->id, .incarnation = to->incarnation,
                              .bulk = request};
        passed.rank = to->rank;
        for (size_t i = 0; i < links->n_callers; i++)
            if (links->callers[i].id == to->id)
                sg_links_post(links, links->callers[i].peer, &message, sg_Step_fields, &passed, send);
    }
}
