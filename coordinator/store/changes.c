/* Builds batches of puts and deletes, and the keys that they use. */
#include "coordinator/store/changes.h"

#include <endian.h>
#include <stdlib.h>

#include "common/base/memory.h"

/* Takes over the caller's reference to `value`. */
static void add(sg_changes *changes, sg_change_kind kind, sg_bytes key, sg_blob *value)
{
    sg_change change = {.kind = kind, .value = value};
    if (SG_GROW(changes->items, changes->capacity, changes->count + 1) &&
        sg_blob_copy(key, &change.key, NULL) == SG_OK) {
        changes->items[changes->count++] = change;
        return;
    }
    sg_blob_unref(value);
    changes->failed = true;
}

void sg_changes_put(sg_changes *changes, sg_bytes key, sg_bytes value)
{
    sg_buf copy = {0};
    sg_buf_put(&copy, value.data, value.size);
    sg_changes_put_buf(changes, key, &copy);
}

void sg_changes_put_buf(sg_changes *changes, sg_bytes key, sg_buf *value)
{
    sg_blob *blob;
    if (sg_blob_adopt(value, &blob, NULL) == SG_OK)
        add(changes, SG_CHANGE_PUT, key, blob);
    else
        changes->failed = true;
}

void sg_changes_put_blob(sg_changes *changes, sg_bytes key, sg_blob *value)
{
    add(changes, SG_CHANGE_PUT, key, sg_blob_ref(value));
}

void sg_changes_delete(sg_changes *changes, sg_bytes key)
{
    add(changes, SG_CHANGE_DELETE, key, NULL);
}

void sg_changes_delete_prefix(sg_changes *changes, sg_bytes prefix)
{
    add(changes, SG_CHANGE_DELETE_PREFIX, prefix, NULL);
}

void sg_changes_move(sg_changes *to, sg_changes *from)
{
    if (from->failed || (from->count && !SG_GROW(to->items, to->capacity, to->count + from->count))) {
        to->failed = true;
    } else {
        for (size_t i = 0; i < from->count; i++)
            to->items[to->count++] = from->items[i];
        from->count = 0;
    }
    sg_changes_release(from);
}

sg_status sg_changes_check(const sg_changes *changes, sg_error *err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const sg_change *change = &changes->items[i];
        size_t key_size = sg_blob_bytes(change->key).size;
        if (key_size > SG_MAX_KEY_SIZE || (!key_size && change->kind != SG_CHANGE_DELETE_PREFIX))
            return sg_fail(err, SG_ELIMIT, "a key in the store must have 1 to %d bytes", SG_MAX_KEY_SIZE);
        if (sg_blob_bytes(change->value).size > SG_MAX_VALUE_SIZE)
            return sg_fail(err, SG_ELIMIT, "a value in the store can have at most %d bytes",
                           SG_MAX_VALUE_SIZE);
    }
    return changes->failed ? sg_fail_memory(err) : SG_OK;
}

void sg_changes_release(sg_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        sg_blob_unref(changes->items[i].key);
        sg_blob_unref(changes->items[i].value);
    }
    free(changes->items);
    *changes = (sg_changes){0};
}

void sg_changes_write(const sg_changes *changes, sg_buf *out)
{
    out->failed |= changes->failed;
    for (const sg_change *change = changes->items; change < changes->items + changes->count; change++) {
        sg_buf_uint(out, change->kind);
        sg_buf_sized(out, sg_blob_bytes(change->key));
        if (change->kind == SG_CHANGE_PUT)
            sg_buf_sized(out, sg_blob_bytes(change->value));
    }
}

sg_status sg_changes_read(sg_bytes bytes, sg_changes *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    while (in.left) {
        sg_change_kind kind = (sg_change_kind)sg_cursor_below(&in, SG_CHANGE_DELETE_PREFIX + 1);
        sg_bytes key = sg_cursor_sized(&in);
        if (kind == SG_CHANGE_PUT)
            sg_changes_put(out, key, sg_cursor_sized(&in));
        else
            add(out, kind, key, NULL);
    }
    SG_TRY(sg_cursor_finish(&in, "batch", err));
    return sg_changes_check(out, err);
}

void sg_key_put_number(sg_buf *key, uint64_t number)
{
    uint64_t big_endian = htobe64(number);
    sg_buf_put(key, &big_endian, sizeof big_endian);
}

uint64_t sg_key_get_number(sg_cursor *key)
{
    uint64_t big_endian;
    sg_cursor_get(key, &big_endian, sizeof big_endian);
    return be64toh(big_endian);
}
