/* Writes handles, settings and contents into a request, and reads summaries from a reply. */
#include "client/encode_and_decode.h"

#include <stdlib.h>

#include "client/embedding_rows.h"
#include "common/metrics/streaming.h"
#include "common/stats/rows.h"
#include "common/stats/sketch.h"
#include "common/tensor/codec.h"

static sg_status set_names(sg_item *item, const sg_handle *handle, sg_error *err)
{
    if ((unsigned)handle->kind >= SG_KIND_END)
        return sg_fail(err, SG_EINVAL, "%u is not a kind", (unsigned)handle->kind);
    /* On the wire an empty name is any name, which an unset variable must not come to mean. */
    if (handle->name && !*handle->name)
        return sg_fail(err, SG_EINVAL, "a name must not be empty");
    item->kind = handle->kind;
    item->container = sg_bytes_of_text(handle->container ? handle->container : "");
    item->name = sg_bytes_of_text(handle->name ? handle->name : "");
    return SG_OK;
}

sg_status sg_request_name(sg_request *request, const sg_handle *handle, sg_item item, sg_error *err)
{
    SG_TRY(set_names(&item, handle, err));
    sg_item_write(&item, &request->items);
    request->n_items++;
    return sg_buf_status(&request->items, err);
}

static sg_status write_partial(const sg_contents *contents, sg_buf *out, sg_error *err)
{
    sg_kind kind = contents->handle.kind;
    if ((kind == SG_KIND_SCALAR || kind == SG_KIND_TENSOR) && contents->stats)
        return sg_stats_write(contents->stats, out, err);
    if (sg_kind_has_rows(kind) && contents->stats)
        return sg_gradients_write(kind, contents->stats, out, err);
    if (kind == SG_KIND_QUANTILE && contents->sketch) {
        sg_sketch_write(contents->sketch, out);
    } else if (kind == SG_KIND_METRIC && contents->metric) {
        sg_metric_write(contents->metric, out);
    } else if (kind == SG_KIND_PARAM && contents->value) {
        SG_TRY(sg_tensor_check(contents->value, err));
        sg_tensor_write(contents->value, out);
    } else {
        return sg_fail(err, SG_ETYPE, "the contents have nothing for the kind '%s'", sg_kind_name(kind));
    }
    return SG_OK;
}

sg_status sg_request_contents(sg_request *request, const sg_contents *contents, sg_item item, sg_error *err)
{
    SG_TRY(set_names(&item, &contents->handle, err));
    size_t data_start = sg_item_begin(&item, &request->items);
    SG_TRY(write_partial(contents, &request->items, err));
    sg_item_end(data_start, &request->items);
    request->n_items++;
    return sg_buf_status(&request->items, err);
}

sg_status sg_request_settings(sg_request *request, const sg_handle *handle,
                              const sg_accumulator_settings *settings, sg_error *err)
{
    SG_SCOPED(sg_buf) config = {0};
    sg_kind kind = handle->kind;
    if (kind == SG_KIND_SCALAR || kind == SG_KIND_TENSOR) {
        SG_TRY(sg_shape_check(&settings->gradient_shape, err));
        SG_TRY(sg_shape_check(&settings->hessian_shape, err));
        bool has_hessians = kind == SG_KIND_SCALAR || settings->hessian_shape.rank;
        sg_row_layout layout = {
            {settings->gradient_shape, has_hessians ? settings->hessian_shape : SG_NO_HESSIAN}};
        sg_keyed_config_write(&(sg_keyed_config){layout, settings->fraction_bits}, &config);
    } else if (kind == SG_KIND_QUANTILE) {
        sg_quantile_config_write(
            &(sg_quantile_config){settings->epsilon, settings->num_quantiles, settings->generate_quantiles},
            &config);
    } else if (kind == SG_KIND_METRIC && settings->metric) {
        sg_buf_put(&config, settings->metric->definition.data, settings->metric->definition.size);
    } else if (sg_kind_has_rows(kind)) {
        return sg_fail(err, SG_EINVAL, "sg_client_create_embedding creates that kind");
    } else {
        return sg_fail(err, SG_EINVAL,
                       kind == SG_KIND_METRIC
                           ? "the settings lack the metric"
                           : "only accumulators and metrics are created; a parameter is put");
    }
    SG_TRY(sg_buf_status(&config, err));
    sg_item item = {.stamp = settings->stamp, .history = settings->history, .config = sg_buf_bytes(&config)};
    return sg_request_name(request, handle, item, err);
}

/* A tensor that was left {0} is empty. */
static sg_status view_array(const sg_tensor *tensor, sg_dtype dtype, const char *what, sg_bytes *out,
                            sg_error *err)
{
    if (!tensor->data)
        return SG_OK;
    SG_TRY(sg_tensor_check(tensor, err));
    if (tensor->dtype != dtype)
        return sg_fail(err, SG_ETYPE, "%s must be %s", what, sg_dtype_name(dtype));
    *out = (sg_bytes){tensor->data, sg_shape_count(&tensor->shape) * sg_dtype_size(dtype)};
    return SG_OK;
}

sg_status sg_request_summary(sg_request *request, const sg_summary *summary, sg_error *err)
{
    sg_item item = {.flags = summary->has_boundaries ? SG_ITEM_HAS_BOUNDARIES : 0,
                    .stamp = summary->stamp,
                    .n_updates = summary->n_updates};
    SG_TRY(view_array(&summary->shards, SG_UINT32, "shards", &item.shards, err));
    SG_TRY(view_array(&summary->boundaries, SG_FLOAT64, "boundaries", &item.boundaries, err));
    if (sg_kind_has_rows(summary->handle.kind)) {
        SG_TRY(sg_embedding_packed_data(summary, &item.data, err));
        return sg_request_name(request, &summary->handle, item, err);
    }
    sg_contents contents = {summary->handle, &summary->stats, summary->sketch, summary->metric,
                            &summary->value};
    return sg_request_contents(request, &contents, item, err);
}

static sg_status read_array(sg_bytes bytes, sg_dtype dtype, sg_tensor *out, sg_error *err)
{
    size_t count = bytes.size / sg_dtype_size(dtype);
    return sg_tensor_copy(&(sg_tensor){dtype, {1, {(int64_t)count}}, (void *)bytes.data}, out, err);
}

static sg_status read_keyed(const sg_item *item, sg_summary *out, sg_error *err)
{
    sg_keyed_config config;
    SG_TRY(sg_keyed_config_read(item->config, &config, err));
    out->settings.gradient_shape = config.layout.shapes[SG_GRADIENTS];
    if (!sg_shape_equal(&config.layout.shapes[SG_HESSIANS], &SG_NO_HESSIAN))
        out->settings.hessian_shape = config.layout.shapes[SG_HESSIANS];
    out->settings.fraction_bits = (unsigned)config.fraction_bits;
    return item->data.size ? sg_stats_read(item->data, &out->stats, err) : SG_OK;
}

static sg_status read_quantiles(const sg_item *item, sg_summary *out, sg_error *err)
{
    sg_quantile_config config;
    SG_TRY(sg_quantile_config_read(item->config, &config, err));
    out->settings.epsilon = config.epsilon;
    out->settings.num_quantiles = config.num_quantiles;
    out->settings.generate_quantiles = config.generate_quantiles;
    out->has_boundaries = item->flags & SG_ITEM_HAS_BOUNDARIES;
    out->merged_early = item->flags & SG_ITEM_MERGED_EARLY;
    SG_TRY(read_array(item->boundaries, SG_FLOAT64, &out->boundaries, err));
    SG_TRY(sg_sketch_new(config.epsilon, &out->sketch, err));
    return sg_sketch_read(item->data, out->sketch, err);
}

static sg_status read_metric(const sg_item *item, sg_summary *out, sg_error *err)
{
    SG_TRY(item->data.size ? sg_metric_read(item->data, &out->metric, err)
                           : sg_metric_from_definition(item->config, &out->metric, err));
    out->settings.metric = out->metric;
    return SG_OK;
}

static char *copy_text(sg_bytes text)
{
    return strndup(text.size ? (const char *)text.data : "", text.size);
}

static sg_status read_summary(sg_item item, bool is_listed, sg_summary *out, sg_error *err)
{
    *out = (sg_summary){{item.kind, copy_text(item.container), copy_text(item.name)},
                        {item.stamp, item.history},
                        item.stamp,
                        item.next_stamp,
                        item.n_updates,
                        item.n_slots,
                        item.memory_bytes};
    if (!out->handle.container || !out->handle.name)
        return sg_fail_memory(err);
    out->is_flushed = item.flags & SG_ITEM_IS_FLUSHED;
    SG_TRY(read_array(item.shards, SG_UINT32, &out->shards, err));
    if (is_listed) {
        SG_TRY(read_array(item.data, SG_INT64, &out->kept_stamps, err));
        item.data.size = 0;
    }
    if (item.kind == SG_KIND_PARAM)
        return item.data.size ? sg_tensor_read(item.data, &out->value, err) : SG_OK;
    if (sg_kind_has_rows(item.kind))
        return sg_embedding_pack(&item, &out->value, err);
    if (item.kind == SG_KIND_METRIC)
        return read_metric(&item, out, err);
    return item.kind == SG_KIND_QUANTILE ? read_quantiles(&item, out, err) : read_keyed(&item, out, err);
}

sg_status sg_summaries_read(const sg_message *reply, sg_summaries *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(sg_blob_bytes(reply->bulk));
    sg_status rc = SG_OK;
    size_t capacity = 0;
    *out = (sg_summaries){0};
    for (sg_item item; rc == SG_OK && sg_item_read(&in, &item);)
        rc = SG_GROW(out->items, capacity, out->count + 1)
                 ? read_summary(item, reply->type == sg_StatsType_STATS_LIST, &out->items[out->count++], err)
                 : sg_fail_memory(err);
    return SG_ON_FAILURE(rc == SG_OK ? sg_cursor_finish(&in, "reply", err) : rc, sg_summaries_release(out));
}

void sg_summaries_release(sg_summaries *summaries)
{
    for (size_t i = 0; i < summaries->count; i++) {
        sg_summary *summary = &summaries->items[i];
        free((char *)summary->handle.container);
        free((char *)summary->handle.name);
        sg_stats_release(&summary->stats);
        sg_sketch_free(summary->sketch);
        sg_metric_free(summary->metric);
        sg_tensor_release(&summary->shards);
        sg_tensor_release(&summary->value);
        sg_tensor_release(&summary->boundaries);
        sg_tensor_release(&summary->kept_stamps);
    }
    free(summaries->items);
    *summaries = (sg_summaries){0};
}
