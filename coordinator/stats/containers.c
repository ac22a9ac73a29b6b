#include "coordinator/stats/containers.h"

#include "common/base/hash.h"
#include "common/stats/item.h"

enum { MAX_SHOWN = 100 };

void sg_containers_release(sg_containers *containers)
{
    SG_TABLE_FREE(containers->by_name, free);
}

sg_container *sg_containers_find(const sg_containers *containers, sg_bytes name)
{
    sg_container *found;
    unsigned hash = (unsigned)sg_hash(containers->seed, name);
    HASH_FIND_BYHASHVALUE(hh, containers->by_name, name.size ? (const char *)name.data : "", name.size, hash,
                          found);
    return found;
}

sg_container *sg_containers_enter(sg_containers *containers, sg_bytes name)
{
    sg_container *container = sg_containers_find(containers, name);
    if (!container) {
        if (!(container = calloc(1, sizeof *container + name.size + 1)))
            return NULL;
        if (name.size)
            memcpy(container->name, name.data, name.size);
        unsigned hash = (unsigned)sg_hash(containers->seed, name);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, containers->by_name, container->name, name.size, hash, container);
    }
    if (!container->hh.tbl) {
        free(container);
        return NULL;
    }
    container->n_entries++;
    return container;
}

void sg_containers_leave(sg_containers *containers, sg_container *container)
{
    if (--container->n_entries || container->limit_bytes)
        return;
    HASH_DELETE(hh, containers->by_name, container);
    free(container);
}

static void store_limit(sg_bytes name, size_t limit_bytes, sg_changes *changes)
{
    SG_SCOPED(sg_buf) key = {0}, value = {0};
    sg_buf_printf(&key, SG_LIMIT_KEY_PREFIX);
    sg_buf_put(&key, name.data, name.size);
    sg_buf_uint(&value, limit_bytes);
    changes->failed |= key.failed;
    if (limit_bytes)
        sg_changes_put_buf(changes, sg_buf_bytes(&key), &value);
    else
        sg_changes_delete(changes, sg_buf_bytes(&key));
}

sg_status sg_containers_limit(sg_containers *containers, sg_bytes name, size_t limit_bytes,
                              sg_changes *changes, sg_error *err)
{
    if (limit_bytes > INT64_MAX)
        return sg_fail(err, SG_ERANGE, "a memory limit must be under 2^63 bytes");
    sg_container *container = sg_containers_enter(containers, name);
    SG_TRY(sg_memory_status(container, err));
    if (container->limit_bytes) {
        DL_DELETE(containers->limited, container);
        containers->n_limited--;
    }
    if ((container->limit_bytes = limit_bytes)) {
        DL_APPEND(containers->limited, container);
        containers->n_limited++;
    }
    sg_containers_leave(containers, container);
    if (changes)
        store_limit(name, limit_bytes, changes);
    return SG_OK;
}

sg_status sg_containers_load(sg_containers *containers, sg_cursor key, sg_bytes value, sg_error *err)
{
    sg_bytes name = sg_cursor_take(&key, key.left);
    sg_cursor in = sg_cursor_of(value);
    uint64_t limit_bytes = sg_cursor_uint(&in);
    SG_TRY(sg_cursor_finish(&in, "record of a memory limit", err));
    SG_TRY(sg_name_check(name, "container's name", err));
    return sg_containers_limit(containers, name, limit_bytes, NULL, err);
}

json_t *sg_containers_status(const sg_containers *containers)
{
    json_t *shown = json_array();
    for (const sg_container *each = containers->limited; each && json_array_size(shown) < MAX_SHOWN;
         each = each->next)
        json_array_append_new(shown, json_pack("{ss sI sI}", "container", each->name, "memory_bytes",
                                               (json_int_t)each->used_bytes, "memory_limit_bytes",
                                               (json_int_t)each->limit_bytes));
    return shown;
}
