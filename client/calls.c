/* The client's operations: each builds a request, and reads the reply. */
#include <inttypes.h>

#include "client/encode_and_decode.h"
#include "common/reduce/accumulator.h"
#include "common/stats/key_filter.h"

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

/* `n_updates` may be NULL. */
static sg_status write_flush(sg_request *request, const sg_flush *flush, const uint64_t *n_updates,
                             sg_error *err)
{
    for (size_t i = 0; i < flush->n_handles; i++) {
        if (flush->handles[i].kind == SG_KIND_PARAM)
            return sg_fail(err, SG_ETYPE, "a parameter cannot be flushed");
        sg_item item = {.flags = n_updates ? SG_ITEM_IF_UPDATES : 0,
                        .stamp = flush->stamp,
                        .next_stamp = flush->next_stamp,
                        .n_updates = n_updates ? n_updates[i] : 0};
        SG_TRY(sg_request_name(request, &flush->handles[i], item, err));
    }
    for (size_t i = 0; i < flush->n_params; i++) {
        SG_TRY(check_one(&flush->params[i].handle, SG_KIND_PARAM, err));
        SG_TRY(sg_request_contents(request, &flush->params[i], (sg_item){.stamp = flush->next_stamp}, err));
    }
    return SG_OK;
}

static sg_status send_flush(sg_client *client, const sg_flush *flush, bool may_rewind,
                            const uint64_t *n_updates, sg_summaries *out, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_FLUSH,
                          {.may_repeat = flush->may_repeat,
                           .keeps_boundaries = flush->keeps_boundaries,
                           .may_rewind = may_rewind}};
    sg_status rc = write_flush(&request, flush, n_updates, err);
    if (rc == SG_OK)
        rc = sg_session_check_pushes(client, flush->stamp, err);
    return call_for_summaries(client, &request, rc, out, err);
}

sg_status sg_client_flush(sg_client *client, const sg_flush *flush, sg_summaries *out, sg_error *err)
{
    return send_flush(client, flush, false, NULL, out, err);
}

sg_status sg_client_flush_and_rewind(sg_client *client, const sg_flush *flush, sg_summaries *out,
                                     sg_error *err)
{
    return send_flush(client, flush, true, NULL, out, err);
}

sg_status sg_client_flush_if(sg_client *client, const sg_flush *flush, const uint64_t *n_updates,
                             sg_summaries *out, sg_error *err)
{
    return send_flush(client, flush, false, n_updates, out, err);
}

/* `keys` may be NULL. */
static sg_status read_keys(sg_client *client, sg_StatsType type, const sg_handle *handles, size_t n_handles,
                           int64_t stamp, const sg_key_selection *keys, sg_summaries *out, sg_error *err)
{
    sg_request request = {type};
    SG_SCOPED(sg_buf) filter = {0};
    bool is_filtered = keys && (keys->partition_ids || keys->feature_ids);
    sg_status rc =
        is_filtered ? sg_key_filter_write(keys->partition_ids, keys->feature_ids, &filter, err) : SG_OK;
    if (rc == SG_OK)
        rc = name_all(&request, handles, n_handles, (sg_item){.stamp = stamp, .data = sg_buf_bytes(&filter)},
                      err);
    return call_for_summaries(client, &request, rc, out, err);
}

sg_status sg_client_serialize(sg_client *client, const sg_handle *handles, size_t n_handles,
                              sg_summaries *out, sg_error *err)
{
    return read_keys(client, sg_StatsType_STATS_READ, handles, n_handles, 0, NULL, out, err);
}

sg_status sg_client_serialize_keys(sg_client *client, const sg_handle *handles, size_t n_handles,
                                   const sg_key_selection *keys, sg_summaries *out, sg_error *err)
{
    return read_keys(client, sg_StatsType_STATS_READ, handles, n_handles, 0, keys, out, err);
}

sg_status sg_client_history(sg_client *client, const sg_handle *handles, size_t n_handles, int64_t stamp,
                            sg_summaries *out, sg_error *err)
{
    return read_keys(client, sg_StatsType_STATS_HISTORY, handles, n_handles, stamp, NULL, out, err);
}

sg_status sg_client_history_keys(sg_client *client, const sg_handle *handles, size_t n_handles, int64_t stamp,
                                 const sg_key_selection *keys, sg_summaries *out, sg_error *err)
{
    return read_keys(client, sg_StatsType_STATS_HISTORY, handles, n_handles, stamp, keys, out, err);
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

sg_status sg_client_limit_memory(sg_client *client, const char *container, uint64_t limit_bytes,
                                 sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_LIMIT, {.limit_bytes = limit_bytes}};
    sg_status rc = sg_request_name(&request, &(sg_handle){SG_KIND_ANY, container}, (sg_item){0}, err);
    return call_for_number(client, &request, rc, NULL, err);
}

sg_status sg_client_usage(sg_client *client, const char *container, sg_container_usage *out, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_USAGE};
    SG_SCOPED(sg_message) reply = {0};
    sg_StatsUsage usage;
    *out = (sg_container_usage){0};
    sg_status rc = sg_request_name(&request, &(sg_handle){SG_KIND_ANY, container}, (sg_item){0}, err);
    SG_TRY(sg_session_call(client, &request, rc, &reply, err));
    SG_TRY(sg_message_get_body(&reply, sg_StatsUsage_fields, &usage, err));
    *out = (sg_container_usage){usage.n_entries, usage.memory_bytes, usage.limit_bytes};
    return SG_OK;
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
    SG_TRY(check_one(handle, SG_KIND_QUANTILE, err));
    /* A list has the boundaries without merging the sketches. If it is empty, a read says why. */
    SG_TRY(sg_client_list(client, handle, &found, err));
    if (!found.count)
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

static sg_status put_if(sg_client *client, const sg_handle *handle, sg_item condition, const sg_tensor *value,
                        bool *was_put, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_RESTORE};
    sg_status rc = check_one(handle, SG_KIND_PARAM, err);
    if (rc == SG_OK)
        rc = sg_request_contents(&request, &(sg_contents){*handle, .value = value}, condition, err);
    rc = call_for_number(client, &request, rc, NULL, err);
    if (was_put)
        *was_put = rc == SG_OK;
    return rc == SG_ESTALE && was_put ? SG_OK : rc;
}

sg_status sg_client_compare_and_set(sg_client *client, const sg_handle *handle, int64_t expected_stamp,
                                    int64_t stamp, const sg_tensor *value, bool *was_put, sg_error *err)
{
    if (was_put)
        *was_put = false;
    if (stamp <= expected_stamp)
        return sg_fail(err, SG_EINVAL,
                       "the new stamp must be above the expected %" PRId64 ", or two could both set it",
                       expected_stamp);
    sg_item condition = {.flags = SG_ITEM_IF_STAMP, .stamp = stamp, .expected_stamp = expected_stamp};
    return put_if(client, handle, condition, value, was_put, err);
}

sg_status sg_client_put_if_absent(sg_client *client, const sg_handle *handle, int64_t stamp,
                                  const sg_tensor *value, bool *was_put, sg_error *err)
{
    return put_if(client, handle, (sg_item){.flags = SG_ITEM_IF_ABSENT, .stamp = stamp}, value, was_put, err);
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
