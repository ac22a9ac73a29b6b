/* The public structs as items, and back. */
#ifndef SG_CLIENT_ENCODE_AND_DECODE_H
#define SG_CLIENT_ENCODE_AND_DECODE_H

#include "client/session.h"
#include "common/stats/item.h"

/* Each appends an item to the request: `item`, with the handle's kind and names, and perhaps more. */
SG_NODISCARD sg_status sg_request_name(sg_request *request, const sg_handle *handle, sg_item item,
                                       sg_error *err);
SG_NODISCARD sg_status sg_request_contents(sg_request *request, const sg_contents *contents, sg_item item,
                                           sg_error *err);
SG_NODISCARD sg_status sg_request_settings(sg_request *request, const sg_handle *handle,
                                           const sg_accumulator_settings *settings, sg_error *err);
SG_NODISCARD sg_status sg_request_summary(sg_request *request, const sg_summary *summary, sg_error *err);

/* A wait whose item has these flags and data. Release *reply whatever the result. */
SG_NODISCARD sg_status sg_session_wait(sg_client *client, const sg_wait *wait, sg_item item,
                                       sg_message *reply, sg_error *err);

SG_NODISCARD sg_status sg_summaries_read(const sg_message *reply, sg_summaries *out, sg_error *err);

#endif
