/* The client's operations: each builds a request, and reads the reply. */
#include "client/encode_and_decode.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/reduce/accumulator.h"

_Static_assert((int)SG_ADD_STALE == (int)SG_UPDATE_STALE && (int)SG_ADD_REPEATED == (int)SG_UPDATE_REPEATED &&
                   (int)SG_WAIT_SHARDS == (int)sg_StatsCondition_STATS_SHARDS,
               "the public enums are the wire's");

/* For a write whose result is a number, or nothing for 0. */
static sg_status call_for_number(sg_client *client, sg_request *request, sg_status status, size_t *out,
                                 sg_error *err)
{
    SG_SCOPED(sg_message) reply = {0};
    sg_status rc = sg_session_call(client, request, status, &reply, err);
    sg_cursor result = sg_cursor_of(sg_blob_bytes(reply.bulk));
    if (out)
        *out = sg_cursor_uint(&result);
    return rc;
}

static sg_status call_for_summaries(sg_client *client, sg_request *request, sg_status status,
                                    sg_summaries *out, sg_error *err)
{
    SG_SCOPED(sg_message) reply = {0};
    sg_StatsFlushed flushed;
    if (out)
        *out = (sg_summaries){0};
    SG_TRY(sg_session_call(client, request, status, &reply, err));
    SG_TRY(sg_message_get_body(&reply, sg_StatsFlushed_fields, &flushed, err));
    if (!out)
        return SG_OK;
    SG_TRY(sg_summaries_read(&reply, out, err));
    out->repeated = flushed.repeated;
    return SG_OK;
}

static sg_status name_all(sg_request *request, const sg_handle *handles, size_t n_handles, sg_item item,
                          sg_error *err)
{
    for (size_t i = 0; i < n_handles; i++)
        SG_TRY(sg_request_name(request, &handles[i], item, err));
    return SG_OK;
}

static sg_status check_one(const sg_handle *handle, sg_kind kind, sg_error *err)
{
    if (handle->kind != kind || kind == SG_KIND_ANY || !handle->name)
        return sg_fail(err, SG_EINVAL, "the handle needs a name and the kind '%s'", sg_kind_name(kind));
    return SG_OK;
}

sg_status sg_client_create(sg_client *client, const sg_handle *handle,
                           const sg_accumulator_settings *settings, bool *created, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_CREATE};
    size_t n_existing;
    sg_status rc =
        sg_request_settings(&request, handle, settings ? settings : &(sg_accumulator_settings){0}, err);
    rc = call_for_number(client, &request, rc, &n_existing, err);
    if (created)
        *created = rc == SG_OK && !n_existing;
    return rc;
}

sg_status sg_client_list(sg_client *client, const sg_handle *pattern, sg_summaries *out, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_LIST};
    sg_status rc = sg_request_name(&request, pattern ? pattern : &(sg_handle){SG_KIND_ANY},
                                   (sg_item){.flags = pattern ? 0 : SG_ITEM_ANY_CONTAINER}, err);
    return call_for_summaries(client, &request, rc, out, err);
}

sg_status sg_client_is_initialized(sg_client *client, const sg_handle *handle, bool *out, sg_error *err)
{
    sg_summaries found;
    sg_status rc = sg_client_list(client, handle, &found, err);
    *out = found.count > 0;
    sg_summaries_release(&found);
    return rc;
}

static sg_status write_add(sg_request *request, const sg_add *add, sg_error *err)
{
    if (add->n_shards > SG_MAX_SHARDS)
        return sg_fail(err, SG_ELIMIT, "there are at most %d shards", SG_MAX_SHARDS);
    request->stamp = add->stamp;
    sg_item item = {.stamp = add->stamp,
                    .shards = {(const uint8_t *)add->shards, add->n_shards * sizeof *add->shards}};
    for (size_t i = 0; i < add->n_contents; i++)
        SG_TRY(sg_request_contents(request, &add->contents[i], item, err));
    return SG_OK;
}

sg_status sg_client_add(sg_client *client, const sg_add *add, sg_add_result *results, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_ADD};
    SG_SCOPED(sg_message) reply = {0};
    SG_TRY(sg_session_call(client, &request, write_add(&request, add, err), &reply, err));
    sg_cursor in = sg_cursor_of(sg_blob_bytes(reply.bulk));
    for (size_t i = 0; results && i < add->n_contents; i++)
        results[i] = sg_add_result_read(&in, add->stamp);
    return SG_OK;
}

sg_status sg_client_push(sg_client *client, const sg_add *add, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_PUSH};
    return sg_session_push(client, &request, write_add(&request, add, err), err);
}

static sg_status write_flush(sg_request *request, const sg_flush *flush, sg_error *err)
{
    for (size_t i = 0; i < flush->n_handles; i++)
        if (flush->handles[i].kind == SG_KIND_PARAM)
            return sg_fail(err, SG_ETYPE, "a parameter cannot be flushed");
    SG_TRY(name_all(request, flush->handles, flush->n_handles,
                    (sg_item){.stamp = flush->stamp, .next_stamp = flush->next_stamp}, err));
    for (size_t i = 0; i < flush->n_params; i++) {
        SG_TRY(check_one(&flush->params[i].handle, SG_KIND_PARAM, err));
        SG_TRY(sg_request_contents(request, &flush->params[i], (sg_item){.stamp = flush->next_stamp}, err));
    }
    return SG_OK;
}

static sg_status send_flush(sg_client *client, const sg_flush *flush, bool may_rewind, sg_summaries *out,
                            sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_FLUSH,
                          {.may_repeat = flush->may_repeat,
                           .keeps_boundaries = flush->keeps_boundaries,
                           .may_rewind = may_rewind}};
    sg_status rc = write_flush(&request, flush, err);
    if (rc == SG_OK)
        rc = sg_session_check_pushes(client, flush->stamp, err);
    return call_for_summaries(client, &request, rc, out, err);
}

sg_status sg_client_flush(sg_client *client, const sg_flush *flush, sg_summaries *out, sg_error *err)
{
    return send_flush(client, flush, false, out, err);
}

sg_status sg_client_flush_and_rewind(sg_client *client, const sg_flush *flush, sg_summaries *out,
                                     sg_error *err)
{
    return send_flush(client, flush, true, out, err);
}

sg_status sg_client_serialize(sg_client *client, const sg_handle *handles, size_t n_handles,
                              sg_summaries *out, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_READ};
    return call_for_summaries(client, &request, name_all(&request, handles, n_handles, (sg_item){0}, err),
                              out, err);
}

sg_status sg_client_history(sg_client *client, const sg_handle *handles, size_t n_handles, int64_t stamp,
                            sg_summaries *out, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_HISTORY};
    return call_for_summaries(
        client, &request, name_all(&request, handles, n_handles, (sg_item){.stamp = stamp}, err), out, err);
}

static sg_status restore(sg_client *client, const sg_summary *summaries, size_t n_summaries, bool may_rewind,
                         sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_RESTORE, {.may_rewind = may_rewind}};
    sg_status rc = SG_OK;
    for (size_t i = 0; i < n_summaries && rc == SG_OK; i++)
        rc = sg_request_summary(&request, &summaries[i], err);
    return call_for_number(client, &request, rc, NULL, err);
}

sg_status sg_client_deserialize(sg_client *client, const sg_summary *summaries, size_t n_summaries,
                                sg_error *err)
{
    return restore(client, summaries, n_summaries, true, err);
}

sg_status sg_client_reset(sg_client *client, const sg_handle *handles, size_t n_handles, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_RESET};
    return call_for_number(client, &request, name_all(&request, handles, n_handles, (sg_item){0}, err), NULL,
                           err);
}

sg_status sg_client_delete(sg_client *client, const sg_handle *handle, size_t *n_deleted, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_DELETE};
    return call_for_number(client, &request, sg_request_name(&request, handle, (sg_item){0}, err), n_deleted,
                           err);
}

static sg_status read_one(sg_client *client, const sg_handle *handle, sg_kind kind, sg_summaries *out,
                          sg_error *err)
{
    SG_TRY(check_one(handle, kind, err));
    SG_TRY(sg_client_serialize(client, handle, 1, out, err));
    if (out->count == 1)
        return SG_OK;
    sg_summaries_release(out);
    return sg_fail(err, SG_ECORRUPT, "malformed reply");
}

static sg_tensor take_tensor(sg_tensor *tensor)
{
    sg_tensor taken = *tensor;
    *tensor = (sg_tensor){0};
    return taken;
}

sg_status sg_client_get_buckets(sg_client *client, const sg_handle *handle, int64_t stamp, bool *ready,
                                sg_tensor *boundaries, sg_error *err)
{
    sg_summaries found;
    *ready = false;
    *boundaries = (sg_tensor){SG_FLOAT64, {1, {0}}};
    SG_TRY(read_one(client, handle, SG_KIND_QUANTILE, &found, err));
    *ready = found.items->has_boundaries && found.items->stamp == stamp;
    if (*ready)
        *boundaries = take_tensor(&found.items->boundaries);
    sg_summaries_release(&found);
    return SG_OK;
}

sg_status sg_client_put(sg_client *client, const sg_handle *handle, int64_t stamp, const sg_tensor *value,
                        sg_error *err)
{
    SG_TRY(check_one(handle, SG_KIND_PARAM, err));
    return restore(client, &(sg_summary){*handle, .stamp = stamp, .value = *value}, 1, false, err);
}

sg_status sg_client_rewind(sg_client *client, const sg_handle *handle, int64_t stamp, const sg_tensor *value,
                           sg_error *err)
{
    SG_TRY(check_one(handle, SG_KIND_PARAM, err));
    return restore(client, &(sg_summary){*handle, .stamp = stamp, .value = *value}, 1, true, err);
}

sg_status sg_client_get(sg_client *client, const sg_handle *handle, int64_t *stamp, sg_tensor *value,
                        sg_error *err)
{
    sg_summaries found;
    *value = (sg_tensor){0};
    SG_TRY(read_one(client, handle, SG_KIND_PARAM, &found, err));
    if (stamp)
        *stamp = found.items->stamp;
    *value = take_tensor(&found.items->value);
    sg_summaries_release(&found);
    return SG_OK;
}

/* A long wait is a series of short ones, whose replies show that the coordinator is alive. */
sg_status sg_client_wait(sg_client *client, const sg_wait *wait, sg_summaries *out, sg_error *err)
{
    enum { SLICE_MS = 5000 };
    if (out)
        *out = (sg_summaries){0};
    for (uint64_t deadline_ms = sg_deadline_after(wait->timeout_s);;) {
        uint64_t now_ms = sg_now_ms(), left_ms = SG_MAX(deadline_ms, now_ms) - now_ms;
        sg_request request = {
            sg_StatsType_STATS_WAIT,
            {.condition = (sg_StatsCondition)wait->condition,
             .count = wait->count,
             .timeout_ms = (uint32_t)SG_MAX(SG_MIN(left_ms, SLICE_MS), wait->timeout_s != 0)}};
        sg_message reply;
        sg_status rc = sg_request_name(&request, &wait->handle, (sg_item){.stamp = wait->stamp}, err);
        rc = sg_session_call(client, &request, rc, &reply, err);
        bool goes_on = rc == SG_ETIMEOUT && sg_now_ms() < deadline_ms &&
                       !(deadline_ms == UINT64_MAX && sg_client_has_timed_out(client));
        if (!goes_on && out) {
            sg_status read_status = sg_summaries_read(&reply, out, err);
            rc = read_status == SG_OK ? rc : read_status;
        }
        sg_message_release(&reply);
        if (!goes_on)
            return rc;
    }
}
