/* The calls that wait for other clients: for a stamp or a count, and for shards to lease. */
#include <math.h>
#include <string.h>

#include "client/encode_and_decode.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/reduce/accumulator.h"

/* A long wait is a series of short ones, whose replies show that the coordinator is alive. Release *reply
 * whatever the result. */
static sg_status call_in_slices(sg_client *client, sg_request wanted, const sg_handle *handle, sg_item item,
                                double timeout_s, sg_message *reply, sg_error *err)
{
    enum { SLICE_MS = 5000 };
    /* A worker that pushes and then waits for the next stamp or shard calls no sync in between. */
    bool needs_pushes = wanted.type == sg_StatsType_STATS_LEASE || item.flags & SG_ITEM_VALUES;
    for (uint64_t deadline_ms = sg_deadline_after(timeout_s);; sg_message_release(reply)) {
        uint64_t now_ms = sg_now_ms(), left_ms = SG_MAX(deadline_ms, now_ms) - now_ms;
        sg_request request = wanted;
        request.body.timeout_ms = (uint32_t)SG_MAX(SG_MIN(left_ms, SLICE_MS), timeout_s != 0);
        sg_status rc = sg_request_name(&request, handle, item, err);
        rc = sg_session_call(client, &request, rc, reply, err);
        if (needs_pushes && (rc == SG_OK || rc == SG_ETIMEOUT))
            SG_TRY(sg_session_check_failures(client, "a push has failed", err));
        if (rc != SG_ETIMEOUT || sg_now_ms() >= deadline_ms ||
            (deadline_ms == UINT64_MAX && sg_client_has_timed_out(client)))
            return rc;
    }
}

sg_status sg_session_wait(sg_client *client, const sg_wait *wait, sg_item item, sg_message *reply,
                          sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_WAIT,
                          {.condition = (sg_StatsCondition)wait->condition, .count = wait->count}};
    item.stamp = wait->stamp;
    return call_in_slices(client, request, &wait->handle, item, wait->timeout_s, reply, err);
}

sg_status sg_client_wait(sg_client *client, const sg_wait *wait, sg_summaries *out, sg_error *err)
{
    SG_SCOPED(sg_message) reply = {0};
    sg_status rc = sg_session_wait(client, wait, (sg_item){0}, &reply, err);
    if (out)
        SG_TRY(sg_summaries_read(&reply, out, err));
    return rc;
}

static sg_status set_duration(const sg_lease *lease, sg_StatsRequest *body, sg_error *err)
{
    enum { MAX_LEASE_S = 30 * 24 * 3600 };
    if (!(lease->duration_s >= 0 && lease->duration_s <= MAX_LEASE_S))
        return sg_fail(err, SG_ERANGE, "a lease lasts up to %d s, not %g", MAX_LEASE_S, lease->duration_s);
    body->lease_ms = (uint32_t)ceil(1000 * (lease->duration_s != 0 ? lease->duration_s : SG_DEFAULT_LEASE_S));
    body->outlives_connection = lease->outlives_client;
    return SG_OK;
}

static sg_status read_shards(const sg_message *reply, uint32_t *shards, size_t max_count, size_t *count,
                             sg_error *err)
{
    sg_bytes leased = sg_blob_bytes(reply->bulk);
    if (leased.size % sizeof *shards || leased.size / sizeof *shards > max_count)
        return sg_fail(err, SG_ECORRUPT, "malformed reply");
    if ((*count = leased.size / sizeof *shards))
        memcpy(shards, leased.data, leased.size);
    return SG_OK;
}

sg_status sg_client_lease(sg_client *client, const sg_lease *lease, uint32_t *shards, size_t max_count,
                          size_t *count, sg_error *err)
{
    SG_SCOPED(sg_message) reply = {0};
    sg_request request = {
        sg_StatsType_STATS_LEASE,
        {.count = lease->n_shards, .max_shards = (uint32_t)SG_MIN(max_count, SG_MAX_SHARDS)}};
    *count = 0;
    SG_TRY(set_duration(lease, &request.body, err));
    SG_TRY(call_in_slices(client, request, &lease->handle, (sg_item){.stamp = lease->stamp}, lease->timeout_s,
                          &reply, err));
    return read_shards(&reply, shards, max_count, count, err);
}

static sg_status renew(sg_client *client, sg_StatsRequest body, const sg_lease *lease, const uint32_t *shards,
                       size_t count, sg_message *reply, sg_error *err)
{
    if (count > SG_MAX_SHARDS)
        return sg_fail(err, SG_ELIMIT, "there are at most %d shards", SG_MAX_SHARDS);
    sg_request request = {sg_StatsType_STATS_RENEW, body};
    sg_item item = {.stamp = lease->stamp, .shards = {(const uint8_t *)shards, count * sizeof *shards}};
    return sg_session_call(client, &request, sg_request_name(&request, &lease->handle, item, err), reply,
                           err);
}

sg_status sg_client_renew(sg_client *client, const sg_lease *lease, uint32_t *shards, size_t *count,
                          sg_error *err)
{
    SG_SCOPED(sg_message) reply = {0};
    sg_StatsRequest body = {0};
    SG_TRY(set_duration(lease, &body, err));
    SG_TRY(renew(client, body, lease, shards, *count, &reply, err));
    return read_shards(&reply, shards, *count, count, err);
}

sg_status sg_client_end_lease(sg_client *client, const sg_lease *lease, const uint32_t *shards, size_t count,
                              sg_error *err)
{
    SG_SCOPED(sg_message) reply = {0};
    return renew(client, (sg_StatsRequest){.outlives_connection = lease->outlives_client}, lease, shards,
                 count, &reply, err);
}
