/* A batch of changes to the store, applied in order, all or none. Pure data: a core emits it, and the store
 * or a simulator applies it. */
#ifndef SG_STORE_CHANGES_H
#define SG_STORE_CHANGES_H

#include "common/base/blob.h"

/* Keys are 1 to this many bytes, and sort as bytes. */
enum { SG_MAX_KEY_SIZE = 500, SG_MAX_VALUE_SIZE = 1 << 30 };

#define SG_HISTORY_KEY_PREFIX "history/"
/* The position that has stopped this store's coordinator, if one has. A restore or a promotion drops it. */
#define SG_SUPERSEDED_KEY SG_HISTORY_KEY_PREFIX "superseded"

typedef enum { SG_CHANGE_PUT, SG_CHANGE_DELETE, SG_CHANGE_DELETE_PREFIX } sg_change_kind;

typedef struct {
    sg_change_kind kind;
    sg_blob *key, *value;
} sg_change;

/* Starts as {0} and remembers a failed allocation. */
typedef struct {
    sg_change *items;
    size_t count, capacity;
    bool failed;
} sg_changes;

void sg_changes_put(sg_changes *changes, sg_bytes key, sg_bytes value);
/* Takes the buffer's memory without a copy, and leaves it {0}. */
void sg_changes_put_buf(sg_changes *changes, sg_bytes key, sg_buf *value);
void sg_changes_put_blob(sg_changes *changes, sg_bytes key, sg_blob *value); /* Adds a reference. */
void sg_changes_delete(sg_changes *changes, sg_bytes key);                   /* It need not exist. */
void sg_changes_delete_prefix(sg_changes *changes, sg_bytes prefix);
/* Appends `from`, and leaves it {0}. */
void sg_changes_move(sg_changes *to, sg_changes *from);
/* SG_ENOMEM if it had failed, SG_ELIMIT for a key or a value of a size that cannot be stored. */
SG_NODISCARD sg_status sg_changes_check(const sg_changes *changes, sg_error *err);
void sg_changes_release(sg_changes *changes);
/* For the wire: each change's kind, then its key and any value, sized. Both append. */
void sg_changes_write(const sg_changes *changes, sg_buf *out);
SG_NODISCARD sg_status sg_changes_read(sg_bytes bytes, sg_changes *out, sg_error *err);

/* Makes a batch part of a copy of another store. The copy grows beside the store's data, and takes its place,
 * under a new id, with the last part. */
typedef struct {
    bool is_first, is_last;
    bool keeps_old; /* The data file that it replaces stays, under another name. */
    uint64_t cluster, restored_ms;
} sg_copy_part;

/* A number in a key, as 8 big-endian bytes, so that keys sort as the numbers do. */
void sg_key_put_number(sg_buf *key, uint64_t number);
uint64_t sg_key_get_number(sg_cursor *key);

/* Is given stored records, in key order. The bytes last for the call. A failure ends the scan. */
typedef sg_status sg_record_visitor(void *context, sg_bytes key, sg_bytes value, sg_error *err);

#endif
