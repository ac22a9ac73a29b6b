/* The backlog is an array whose start moves on. Batches' numbers have no gaps, so they index it. */
#include "coordinator/group/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

void sg_backlog_release(sg_backlog *backlog)
{
    for (size_t i = backlog->start; i < backlog->end; i++)
        sg_blob_unref(backlog->entries[i].changes);
    free(backlog->entries);
    *backlog = (sg_backlog){0};
}

bool sg_backlog_reset(sg_backlog *backlog, sg_Batch last, uint64_t digest)
{
    if (!SG_GROW(backlog->entries, backlog->capacity, 1))
        return false;
    while (backlog->end > backlog->start)
        sg_blob_unref(backlog->entries[--backlog->end].changes);
    backlog->entries[0] = (sg_backlog_entry){last, .digest = digest, .has_digest = true};
    backlog->start = 0;
    backlog->end = 1;
    return true;
}

bool sg_backlog_add(sg_backlog *backlog, sg_Batch batch, sg_blob *changes, uint64_t now_ms)
{
    if (backlog->start > backlog->end / 2) {
        backlog->end -= backlog->start;
        memmove(backlog->entries, backlog->entries + backlog->start, backlog->end * sizeof *backlog->entries);
        backlog->start = 0;
    }
    if (!SG_GROW(backlog->entries, backlog->capacity, backlog->end + 1))
        return false;
    sg_backlog_entry *entry = &backlog->entries[backlog->end++];
    uint64_t n_bytes = sizeof *entry + sg_blob_bytes(changes).size;
    *entry = (sg_backlog_entry){batch, sg_blob_ref(changes), entry[-1].end_bytes + n_bytes, now_ms};
    return true;
}

sg_backlog_entry *sg_backlog_find(const sg_backlog *backlog, uint64_t number)
{
    uint64_t offset = number - backlog->entries[backlog->start].batch.number;
    return offset < backlog->end - backlog->start ? &backlog->entries[backlog->start + offset] : NULL;
}

uint64_t sg_backlog_bytes_after(const sg_backlog *backlog, uint64_t number)
{
    return backlog->entries[backlog->end - 1].end_bytes - sg_backlog_find(backlog, number)->end_bytes;
}

void sg_backlog_trim(sg_backlog *backlog, uint64_t number, uint64_t kept_bytes)
{
    for (sg_backlog_entry *first = &backlog->entries[backlog->start];
         first->batch.number < number && sg_backlog_bytes_after(backlog, first->batch.number) > kept_bytes;) {
        first = &backlog->entries[++backlog->start];
        sg_blob_unref(first->changes);
        first->changes = NULL;
    }
}
