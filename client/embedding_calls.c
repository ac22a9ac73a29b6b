/* The client's operations that only embeddings and dense parameters have. */
#include "client/embedding_rows.h"
#include "client/encode_and_decode.h"
#include "common/stats/embedding_config.h"
#include "common/tensor/codec.h"

static sg_status check_handle(const sg_handle *handle, sg_error *err)
{
    if (!sg_kind_has_rows(handle->kind) || !handle->name)
        return sg_fail(err, SG_EINVAL, "the handle needs a name and the kind 'embedding' or 'dense'");
    return SG_OK;
}

/* With no values, the item's data is the keys. */
static sg_status write_item(sg_request *request, const sg_handle *handle, sg_item item, const sg_tensor *keys,
                            const sg_tensor *values, sg_error *err)
{
    SG_TRY(check_handle(handle, err));
    SG_TRY(sg_request_name(request, handle, item, err));
    size_t data_start = request->items.size;
    SG_TRY(values ? sg_values_write(handle->kind, keys, values, &request->items, err)
                  : sg_keys_write(handle->kind, keys, &request->items, err));
    sg_item_end(data_start, &request->items);
    return SG_OK;
}

static sg_status write_create(sg_request *request, const sg_handle *handle,
                              const sg_embedding_settings *settings, sg_error *err)
{
    sg_embedding_config config;
    SG_SCOPED(sg_buf) encoded = {0};
    SG_TRY(check_handle(handle, err));
    SG_TRY(sg_embedding_config_parse(handle->kind, &settings->shape, settings->options, &config, err));
    sg_embedding_config_write(&config, &encoded);
    SG_TRY(sg_buf_status(&encoded, err));
    sg_item item = {.stamp = settings->stamp, .history = settings->history, .config = sg_buf_bytes(&encoded)};
    if (settings->values)
        return write_item(request, handle, item, settings->keys, settings->values, err);
    return settings->keys ? sg_fail(err, SG_EMISSING, "the keys have no values")
                          : sg_request_name(request, handle, item, err);
}

sg_status sg_client_create_embedding(sg_client *client, const sg_handle *handle,
                                     const sg_embedding_settings *settings, bool *created, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_CREATE};
    SG_SCOPED(sg_message) reply = {0};
    sg_status rc =
        sg_session_call(client, &request, write_create(&request, handle, settings, err), &reply, err);
    if (created)
        *created = rc == SG_OK && !reply.bulk;
    return rc;
}

sg_status sg_client_put_rows(sg_client *client, const sg_handle *handle, int64_t stamp, const sg_tensor *keys,
                             const sg_tensor *values, bool may_rewind, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_RESTORE, {.may_rewind = may_rewind}};
    SG_SCOPED(sg_message) reply = {0};
    sg_status rc = values ? write_item(&request, handle, (sg_item){.stamp = stamp}, keys, values, err)
                          : sg_fail(err, SG_EMISSING, "there are no values");
    return sg_session_call(client, &request, rc, &reply, err);
}

/* A dense parameter's last row runs past its end. */
static sg_status read_values(const sg_message *reply, const sg_tensor *keys, int64_t *stamp,
                             sg_tensor *values, sg_error *err)
{
    sg_cursor in = sg_cursor_of(sg_blob_bytes(reply->bulk));
    sg_item item = {0};
    sg_item_read(&in, &item);
    sg_cursor config = sg_cursor_of(item.config);
    sg_tensor found = {SG_FLOAT32, sg_shape_read(&config), (void *)item.data.data};
    if (keys) {
        int64_t width = found.shape.dims[0];
        found.shape = keys->shape;
        found.shape.dims[found.shape.rank++] = width;
    }
    if (in.failed || config.failed || sg_shape_check(&found.shape, NULL) != SG_OK ||
        item.data.size < sg_shape_count(&found.shape) * sizeof(float))
        return sg_fail(err, SG_ECORRUPT, "malformed reply");
    if (stamp)
        *stamp = item.stamp;
    return sg_tensor_copy(&found, values, err);
}

sg_status sg_client_get_rows(sg_client *client, const sg_handle *handle, const sg_tensor *keys,
                             int64_t *stamp, sg_tensor *values, sg_error *err)
{
    sg_request request = {sg_StatsType_STATS_READ};
    SG_SCOPED(sg_message) reply = {0};
    *values = (sg_tensor){0};
    sg_status rc = write_item(&request, handle, (sg_item){.flags = SG_ITEM_VALUES}, keys, NULL, err);
    SG_TRY(sg_session_call(client, &request, rc, &reply, err));
    return read_values(&reply, keys, stamp, values, err);
}

sg_status sg_client_wait_for_rows(sg_client *client, const sg_wait *wait, const sg_tensor *keys,
                                  int64_t *stamp, sg_tensor *values, sg_error *err)
{
    SG_SCOPED(sg_buf) encoded = {0};
    SG_SCOPED(sg_message) reply = {0};
    *values = (sg_tensor){0};
    SG_TRY(check_handle(&wait->handle, err));
    SG_TRY(sg_keys_write(wait->handle.kind, keys, &encoded, err));
    sg_item item = {.flags = SG_ITEM_VALUES, .data = sg_buf_bytes(&encoded)};
    SG_TRY(sg_session_wait(client, wait, item, &reply, err));
    return read_values(&reply, keys, stamp, values, err);
}
