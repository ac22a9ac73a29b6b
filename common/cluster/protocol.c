/* Posting a message, copying a peer's text, and lists of shards' numbers. */
#include "common/cluster/protocol.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/reduce/accumulator.h"

void sg_cluster_post(sg_outbox *outbox, sg_peer peer, sg_message *message, const pb_msgdesc_t *fields,
                     const void *body)
{
    if (fields && sg_message_set_body(message, fields, body, NULL) != SG_OK)
        outbox->failed = true;
    else
        sg_outbox_add(outbox, peer, message);
}

void sg_copy_printable(char *out, size_t size, sg_bytes text)
{
    SG_SCOPED(sg_buf) safe = {0};
    sg_buf_printable(&safe, (sg_bytes){text.data, SG_MIN(text.size, 2 * size)});
    size_t length = safe.failed ? 0 : SG_MIN(safe.size, size - 1);
    while (length && length < safe.size && (safe.data[length] & 0xc0) == 0x80)
        length--;
    if (length)
        memcpy(out, safe.data, length);
    out[length] = '\0';
}

int sg_timeout_ms(uint64_t now_ms, uint64_t wake_at_ms, int max_wait_ms)
{
    uint64_t limit = max_wait_ms < 0 ? INT_MAX : (uint64_t)max_wait_ms;
    return wake_at_ms <= now_ms ? 0 : (int)SG_MIN(wake_at_ms - now_ms, limit);
}

sg_status sg_indices_add(sg_indices *indices, uint32_t index, sg_error *err)
{
    if (!SG_GROW(indices->items, indices->capacity, indices->count + 1))
        return sg_fail_memory(err);
    indices->items[indices->count++] = index;
    return SG_OK;
}

void sg_indices_move(sg_indices *to, sg_indices *from)
{
    free(to->items);
    *to = *from;
    *from = (sg_indices){0};
}

static int compare_indices(const void *a, const void *b)
{
    return SG_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool sg_indices_contain(const sg_indices *indices, uint32_t index)
{
    return indices->count && bsearch(&index, indices->items, indices->count, sizeof index, compare_indices);
}

void sg_indices_write(const sg_indices *indices, sg_buf *out)
{
    sg_buf_uint(out, indices->count);
    for (size_t i = 0; i < indices->count; i++)
        sg_buf_uint(out, indices->items[i]);
}

sg_status sg_indices_read(sg_cursor *from, sg_indices *indices, sg_error *err)
{
    indices->count = 0;
    for (size_t n_left = sg_cursor_count(from); n_left && !from->failed; n_left--) {
        uint32_t index = (uint32_t)sg_cursor_below(from, SG_MAX_SHARDS);
        if (indices->count && index <= indices->items[indices->count - 1])
            sg_cursor_fail(from);
        SG_TRY(sg_indices_add(indices, index, err));
    }
    return from->failed ? sg_fail(err, SG_ECORRUPT, "malformed list of shards") : SG_OK;
}
