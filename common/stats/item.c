#include "common/stats/item.h"

#include <string.h>

size_t sg_item_begin(const sg_item *item, sg_buf *out)
{
    sg_buf_uint(out, item->kind);
    sg_buf_uint(out, item->flags);
    sg_buf_int(out, item->stamp);
    sg_buf_int(out, item->next_stamp);
    sg_buf_uint(out, item->n_updates);
    sg_buf_uint(out, item->history);
    sg_buf_uint(out, item->n_slots);
    sg_buf_uint(out, item->memory_bytes);
    sg_buf_sized(out, item->container);
    sg_buf_sized(out, item->name);
    sg_buf_sized(out, item->config);
    sg_buf_sized(out, item->shards);
    sg_buf_sized(out, item->boundaries);
    sg_buf_extend(out, sizeof(uint64_t));
    return out->size;
}

void sg_item_end(size_t data_start, sg_buf *out)
{
    uint64_t size = out->size - data_start;
    if (!out->failed)
        memcpy(out->data + data_start - sizeof size, &size, sizeof size);
}

void sg_item_write(const sg_item *item, sg_buf *out)
{
    size_t data_start = sg_item_begin(item, out);
    sg_buf_put(out, item->data.data, item->data.size);
    sg_item_end(data_start, out);
}

bool sg_item_read(sg_cursor *in, sg_item *item)
{
    if (!in->left)
        return false;
    item->kind = (sg_kind)sg_cursor_below(in, SG_KIND_ANY + 1);
    item->flags = (unsigned)sg_cursor_below(in, SG_ITEM_FLAG_END);
    item->stamp = sg_cursor_int(in);
    item->next_stamp = sg_cursor_int(in);
    item->n_updates = sg_cursor_uint(in);
    item->history = sg_cursor_uint(in);
    item->n_slots = sg_cursor_uint(in);
    item->memory_bytes = sg_cursor_uint(in);
    item->container = sg_cursor_sized(in);
    item->name = sg_cursor_sized(in);
    item->config = sg_cursor_sized(in);
    item->shards = sg_cursor_sized(in);
    item->boundaries = sg_cursor_sized(in);
    uint64_t size;
    sg_cursor_get(in, &size, sizeof size);
    item->data = sg_cursor_take(in, size);
    if (item->shards.size % sizeof(uint32_t) || item->boundaries.size % sizeof(double))
        sg_cursor_fail(in);
    return !in->failed;
}

void sg_outcome_write(const sg_outcome *outcome, sg_buf *out)
{
    sg_buf_uint(out, outcome->sequence);
    sg_buf_uint(out, outcome->status);
    sg_buf_sized(out, outcome->result);
}

bool sg_outcome_read(sg_cursor *in, sg_outcome *outcome)
{
    if (!in->left)
        return false;
    outcome->sequence = sg_cursor_uint(in);
    outcome->status = (sg_status)sg_cursor_below(in, INT32_MAX);
    outcome->result = sg_cursor_sized(in);
    return !in->failed;
}

sg_status sg_outcome_status(const sg_outcome *outcome, sg_error *err)
{
    if (outcome->status == SG_OK)
        return SG_OK;
    return sg_fail(err, outcome->status, "%.*s", (int)outcome->result.size,
                   outcome->result.size ? (const char *)outcome->result.data : "");
}
