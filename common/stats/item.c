/* Items and outcomes as bytes. */
#include "common/stats/item.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/protobuf.h"
#include "stats.pb.h"

size_t sg_item_begin(const sg_item *item, sg_buf *out)
{
    sg_StatsItem header = {.kind = item->kind,
                           .flags = item->flags,
                           .stamp = item->stamp,
                           .next_stamp = item->next_stamp,
                           .expected_stamp = item->expected_stamp,
                           .n_updates = item->n_updates,
                           .history = item->history,
                           .n_slots = item->n_slots,
                           .memory_bytes = item->memory_bytes,
                           .container_size = item->container.size,
                           .name_size = item->name.size,
                           .config_size = item->config.size,
                           .shards_size = item->shards.size,
                           .boundaries_size = item->boundaries.size};
    sg_buf_uint(out, SG_ITEM_MARK);
    sg_buf_proto(out, sg_StatsItem_fields, &header);
    const sg_bytes parts[] = {item->container, item->name, item->config, item->shards, item->boundaries};
    for (size_t i = 0; i < SG_COUNT(parts); i++)
        if (parts[i].size)
            sg_buf_put(out, parts[i].data, parts[i].size);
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
    const uint8_t *start = in->at;
    sg_StatsItem header = {0};
    bool is_marked = sg_cursor_uint(in) == SG_ITEM_MARK;
    sg_cursor_proto(in, sg_StatsItem_fields, &header);
    if (!is_marked || header.kind >= SG_KIND_END || header.flags >= SG_ITEM_FLAG_END) {
        sg_cursor_fail(in);
        return false;
    }
    *item = (sg_item){.kind = (sg_kind)header.kind,
                      .flags = header.flags,
                      .stamp = header.stamp,
                      .next_stamp = header.next_stamp,
                      .expected_stamp = header.expected_stamp,
                      .n_updates = header.n_updates,
                      .history = header.history,
                      .n_slots = header.n_slots,
                      .memory_bytes = header.memory_bytes};
    item->container = sg_cursor_take(in, header.container_size);
    item->name = sg_cursor_take(in, header.name_size);
    item->config = sg_cursor_take(in, header.config_size);
    item->shards = sg_cursor_take(in, header.shards_size);
    item->boundaries = sg_cursor_take(in, header.boundaries_size);
    if (!sg_item_read_data(in, item))
        return false;
    item->encoded = (sg_bytes){start, (size_t)(in->at - start)};
    return true;
}

bool sg_item_read_data(sg_cursor *in, sg_item *item)
{
    uint64_t size;
    sg_cursor_get(in, &size, sizeof size);
    item->data = sg_cursor_take(in, size);
    if (item->shards.size % sizeof(uint32_t) || item->boundaries.size % sizeof(double))
        sg_cursor_fail(in);
    return !in->failed;
}

void sg_outcome_write(const sg_outcome *outcome, sg_buf *out)
{
    sg_buf_proto(out, sg_StatsOutcome_fields,
                 &(sg_StatsOutcome){outcome->sequence, outcome->status, outcome->result.size});
    sg_buf_put(out, outcome->result.data, outcome->result.size);
}

bool sg_outcome_read(sg_cursor *in, sg_outcome *outcome)
{
    if (!in->left)
        return false;
    sg_StatsOutcome header = {0};
    sg_cursor_proto(in, sg_StatsOutcome_fields, &header);
    *outcome =
        (sg_outcome){header.sequence, (sg_status)header.status, sg_cursor_take(in, header.result_size)};
    return !in->failed;
}

sg_status sg_outcome_status(const sg_outcome *outcome, sg_error *err)
{
    if (outcome->status == SG_OK)
        return SG_OK;
    return sg_fail(err, outcome->status, "%.*s", (int)outcome->result.size,
                   outcome->result.size ? (const char *)outcome->result.data : "");
}
