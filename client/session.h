/* A client's conversation with the service: its id, the window of writes that are not yet durable, and their
 * replay after each reconnection. */
#ifndef SG_CLIENT_SESSION_H
#define SG_CLIENT_SESSION_H

#include <statgrove/client.h>

#include "client/channel.h"
#include "stats.pb.h"

typedef struct {
    sg_StatsType type;
    sg_StatsRequest body;
    sg_buf items;
    size_t n_items;
    int64_t stamp; /* Of an add. */
} sg_request;

/* Takes the channel, even on failure. */
SG_NODISCARD sg_status sg_client_over(sg_channel *channel, const sg_client_options *options, sg_client **out,
                                      sg_error *err);
/* These two take the request's items, and do no more if `status` is a failure. */
SG_NODISCARD sg_status sg_session_push(sg_client *client, sg_request *request, sg_status status,
                                       sg_error *err);
/* Release *reply whatever the result. */
SG_NODISCARD sg_status sg_session_call(sg_client *client, sg_request *request, sg_status status,
                                       sg_message *reply, sg_error *err);
/* Waits for the outcomes of the client's writes, and fails if the sums of that stamp may lack one. */
SG_NODISCARD sg_status sg_session_check_pushes(sg_client *client, int64_t stamp, sg_error *err);
/* Fails if a push is known to have failed, and no sync has reported it. The message starts with `effect`. */
SG_NODISCARD sg_status sg_session_check_failures(const sg_client *client, const char *effect, sg_error *err);
/* Reads the next of an add's results; an empty list means that all were applied. */
sg_add_result sg_add_result_read(sg_cursor *results, int64_t stamp);
/* UINT64_MAX for a negative timeout. */
uint64_t sg_deadline_after(double timeout_s);

#endif
