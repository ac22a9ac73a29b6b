/* The input is a series of one client's requests to the statistics service: [type] [sized body] [sized bulk].
 * Type 1 is a create, and so on. Type 0 stands for a stored record: its key, without the prefix, and its
 * value. Those come first. */
#include <string.h>

#include "common/base/memory.h"
#include "coordinator/stats/service.h"
#include "stats.pb.h"
#include "tests/fuzz/fuzz.h"

enum { PEER = 1 };

static sg_reply_gate gate;

/* Commits at once, lets every wait run out, and returns the one reply's envelope. */
static sg_message exchange(sg_service *service, const sg_message *request)
{
    sg_outbox replies = {0};
    service->receive(service->self, PEER, request, 0);
    service->tick(service->self, UINT32_MAX);
    sg_changes changes = {0};
    service->take_changes(service->self, &changes);
    sg_changes_release(&changes);
    sg_gate_seal(&gate, false);
    sg_gate_send(&gate, NULL, &replies);
    assert(replies.count == 1);
    sg_message reply = {replies.letters->message.type, .sender = replies.letters->message.sender};
    sg_outbox_release(&replies);
    return reply;
}

static bool restore(sg_service *service, sg_cursor *input)
{
    sg_error err;
    sg_status rc = SG_OK;
    while (rc == SG_OK && input->left && *input->at == 0) {
        sg_buf key = {0};
        sg_cursor_uint(input);
        sg_bytes rest = sg_cursor_sized(input);
        sg_buf_printf(&key, "%s", service->key_prefix);
        sg_buf_put(&key, rest.data, rest.size);
        rc = service->restore(service->self, sg_buf_bytes(&key), sg_cursor_sized(input), &err);
        sg_buf_release(&key);
    }
    return rc == SG_OK && service->restored(service->self, &err) == SG_OK;
}

static void serve(sg_service *service, sg_cursor *input)
{
    uint64_t id = exchange(service, &(sg_message){sg_StatsType_STATS_HELLO}).sender, sequence = 1;
    while (input->left) {
        sg_message request = {sg_StatsType_STATS_CREATE + (sg_cursor_uint(input) - 1) % 32, .sender = id,
                              .sequence = sequence};
        sg_bytes body = sg_cursor_sized(input);
        if ((request.body_size = SG_MIN(body.size, sizeof request.body)))
            memcpy(request.body, body.data, request.body_size);
        assert(sg_blob_copy(sg_cursor_sized(input), &request.bulk, NULL) == SG_OK);
        bool is_refused = exchange(service, &request).type == sg_StatsType_STATS_REFUSED;
        sequence += request.type < sg_StatsType_STATS_READ && !is_refused;
        sg_message_release(&request);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_service service;
    sg_cursor input = sg_cursor_of((sg_bytes){data, size});
    assert(sg_stats_service_new(&(sg_stats_settings){8, 1000, 20, 20}, &service, NULL) == SG_OK);
    service.attach(service.self, &(sg_service_host){&gate});
    if (restore(&service, &input))
        serve(&service, &input);
    sg_stats_service_free(&service);
    sg_gate_release(&gate);
    return 0;
}
