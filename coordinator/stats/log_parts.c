#include "coordinator/stats/log_parts.h"

#include <stdlib.h>

#include "common/base/memory.h"
#include "coordinator/store/table.h"

enum { PART_BYTES = 1 << 20 };
/* LMDB reads a part's first page to delete it, often from the disk, and every reply waits for that commit. */
enum { MAX_DELETED_AT_ONCE = 8, DELETED_EACH_COMMIT = 8 };

typedef struct sg_dead_parts {
    struct sg_dead_parts *prev, *next;
    sg_log_parts left;
    bool is_whole_log;
} dead_parts;

static sg_buf make_key(const char *prefix, const uint64_t *path, size_t depth)
{
    sg_buf key = {0};
    sg_buf_put(&key, prefix, strlen(prefix));
    for (size_t i = 0; i < depth; i++)
        sg_key_put_number(&key, path[i]);
    return key;
}

void sg_stats_change(sg_changes *changes, const char *prefix, const uint64_t *path, size_t depth,
                     sg_buf *value)
{
    SG_SCOPED(sg_buf) key = make_key(prefix, path, depth);
    changes->failed |= key.failed;
    if (value)
        sg_changes_put_buf(changes, sg_buf_bytes(&key), value);
    else
        sg_changes_delete_prefix(changes, sg_buf_bytes(&key));
}

void sg_log_parts_append(sg_log_parts *parts, sg_blob *owner, sg_bytes bytes, sg_changes *changes)
{
    for (sg_cursor rest = sg_cursor_of(bytes); rest.left;) {
        SG_SCOPED(sg_buf)
        key = make_key(SG_ENTRY_KEY_PREFIX, (uint64_t[]){parts->id, parts->generation, parts->end++}, 3);
        sg_blob *part;
        sg_status rc =
            sg_blob_slice(owner, sg_cursor_take(&rest, SG_MIN(rest.left, PART_BYTES)), &part, NULL);
        changes->failed |= key.failed || rc != SG_OK;
        sg_changes_put_blob(changes, sg_buf_bytes(&key), part);
        sg_blob_unref(part);
    }
}

static void declare_dead(const sg_log_parts *parts, bool is_whole_log, sg_changes *changes)
{
    sg_buf value = {0};
    sg_buf_uint(&value, parts->end);
    sg_buf_uint(&value, is_whole_log);
    sg_stats_change(changes, SG_DEAD_KEY_PREFIX, (uint64_t[]){parts->id, parts->generation}, 2, &value);
}

void sg_log_parts_set_dead(const sg_log_parts *parts, bool is_dead, sg_changes *changes)
{
    if (is_dead)
        declare_dead(parts, true, changes);
    else
        sg_stats_change(changes, SG_DEAD_KEY_PREFIX, (uint64_t[]){parts->id, parts->generation}, 2, NULL);
}

static bool remember(sg_garbage *garbage, const sg_log_parts *parts, bool is_whole_log)
{
    dead_parts *added = malloc(sizeof *added);
    if (!added)
        return false;
    *added = (dead_parts){.left = *parts, .is_whole_log = is_whole_log};
    DL_APPEND(garbage->dead, added);
    return true;
}

static void forget_first(sg_garbage *garbage)
{
    dead_parts *first = garbage->dead;
    DL_DELETE(garbage->dead, first);
    free(first);
}

void sg_garbage_release(sg_garbage *garbage)
{
    while (garbage->dead)
        forget_first(garbage);
}

/* Such a log has no record of dead parts, so nothing is left of it once they are deleted. */
static bool is_short(const sg_log_parts *parts)
{
    return !parts->first && parts->end <= MAX_DELETED_AT_ONCE;
}

static void delete_first_part(sg_log_parts *parts, sg_changes *changes)
{
    sg_stats_change(changes, SG_ENTRY_KEY_PREFIX, (uint64_t[]){parts->id, parts->generation, parts->first++},
                    3, NULL);
}

static void delete_log(const sg_log_parts *parts, sg_changes *changes)
{
    sg_stats_change(changes, SG_ENTRY_KEY_PREFIX, (uint64_t[]){parts->id, parts->generation}, 2, NULL);
}

void sg_garbage_add(sg_garbage *garbage, const sg_log_parts *parts, sg_changes *changes)
{
    if (is_short(parts)) {
        delete_log(parts, changes);
        return;
    }
    declare_dead(parts, true, changes);
    changes->failed |= !remember(garbage, parts, true);
}

void sg_garbage_trim(sg_garbage *garbage, sg_log_parts *parts, uint64_t first, sg_changes *changes)
{
    sg_log_parts dead = {parts->id, parts->generation, parts->first, first};
    if (first == parts->end && is_short(parts)) {
        while (dead.first < dead.end)
            delete_first_part(&dead, changes);
        parts->end = 0;
    } else if (first > parts->first) {
        declare_dead(&dead, false, changes);
        changes->failed |= !remember(garbage, &dead, false);
        parts->first = first;
    }
}

void sg_garbage_collect(sg_garbage *garbage, size_t n_added, sg_changes *changes)
{
    for (size_t n_left = DELETED_EACH_COMMIT + 2 * n_added; n_left && garbage->dead; n_left--) {
        sg_log_parts *left = &garbage->dead->left;
        if (left->first < left->end) {
            delete_first_part(left, changes);
            continue;
        }
        if (garbage->dead->is_whole_log) {
            delete_log(left, changes);
            sg_log_parts_set_dead(left, false, changes);
        }
        forget_first(garbage);
    }
}

sg_status sg_garbage_load(sg_garbage *garbage, sg_cursor key, sg_bytes value, uint64_t *last_id,
                          sg_error *err)
{
    sg_log_parts parts = {.id = sg_key_get_number(&key)};
    parts.generation = sg_key_get_number(&key);
    sg_cursor in = sg_cursor_of(value);
    parts.first = parts.end = sg_cursor_uint(&in); /* Those that are met will lower the first. */
    bool is_whole_log = sg_cursor_below(&in, 2);
    SG_TRY(sg_cursor_finish(&key, "key of a dead log", err));
    SG_TRY(sg_cursor_finish(&in, "record of a dead log", err));
    SG_TRY(sg_memory_status(remember(garbage, &parts, is_whole_log), err));
    garbage->loading = garbage->dead;
    *last_id = SG_MAX(*last_id, parts.id);
    return SG_OK;
}

uint64_t sg_garbage_meet(sg_garbage *garbage, uint64_t id, uint64_t generation, uint64_t part)
{
    dead_parts *at = garbage->loading;
    while (at && (at->left.id != id ? at->left.id < id : at->left.generation < generation))
        at = at->next;
    garbage->loading = at;
    if (!at || at->left.id != id || at->left.generation != generation)
        return 0;
    at->left.first = SG_MIN(at->left.first, part);
    return at->is_whole_log || part < at->left.end ? UINT64_MAX : at->left.end;
}
