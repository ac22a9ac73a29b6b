/* Reads records of format 1, which had varints in a fixed order. tests/stats/format1.records is a sample. */
#include "coordinator/stats/journal.h"

bool sg_stored_item_read(sg_cursor *in, sg_item *item)
{
    if (!in->left || *in->at == SG_ITEM_MARK) /* An item of format 1 starts with its kind, which is less. */
        return sg_item_read(in, item);
    *item = (sg_item){.kind = (sg_kind)sg_cursor_below(in, SG_KIND_ANY + 1)};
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
    return sg_item_read_data(in, item);
}

void sg_format1_read_client(sg_cursor *in, sg_StatsClientRecord *record, sg_buf *outcomes)
{
    record->last_sequence = sg_cursor_uint(in);
    record->acknowledged = sg_cursor_uint(in);
    sg_cursor list = sg_cursor_of(sg_cursor_sized(in));
    while (list.left) {
        sg_outcome outcome = {.sequence = sg_cursor_uint(&list)};
        outcome.status = (sg_status)sg_cursor_below(&list, INT32_MAX);
        outcome.result = sg_cursor_sized(&list);
        sg_outcome_write(&outcome, outcomes);
    }
    if (list.failed)
        sg_cursor_fail(in);
}
