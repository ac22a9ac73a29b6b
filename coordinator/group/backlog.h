/* A member's latest batches, as they are sent. A standby that lacks only these needs no copy of the store. */
#ifndef SG_GROUP_BACKLOG_H
#define SG_GROUP_BACKLOG_H

#include "common/base/blob.h"
#include "group.pb.h"

typedef struct {
    sg_Batch batch;
    sg_blob *changes;
    uint64_t end_bytes; /* What this batch and all before it take in memory. */
    uint64_t added_ms;
    uint64_t digest; /* The store's after it, if a commit has ended there. */
    bool has_digest;
} sg_backlog_entry;

/* Starts as {0}, then is reset. Its first entry has no changes: it is the state that the others build on. */
typedef struct {
    sg_backlog_entry *entries;
    size_t start, end, capacity;
} sg_backlog;

void sg_backlog_release(sg_backlog *backlog);
/* These two return false if memory is short. */
bool sg_backlog_reset(sg_backlog *backlog, sg_Batch last, uint64_t digest);
bool sg_backlog_add(sg_backlog *backlog, sg_Batch batch, sg_blob *changes,
                    uint64_t now_ms); /* Adds a reference. */
/* NULL if it has none of that number. */
sg_backlog_entry *sg_backlog_find(const sg_backlog *backlog, uint64_t number);
/* What the batches after that one take. It must have that one. */
uint64_t sg_backlog_bytes_after(const sg_backlog *backlog, uint64_t number);
/* Forgets the oldest batches, up to that number at most, while it holds more than kept_bytes. */
void sg_backlog_trim(sg_backlog *backlog, uint64_t number, uint64_t kept_bytes);

static inline sg_Batch sg_backlog_last(const sg_backlog *backlog)
{
    return backlog->entries[backlog->end - 1].batch;
}

#endif
