#include "coordinator/stats/off_loop.h"

#include <stdlib.h>

#include "common/base/memory.h"

enum { LONG_FROM_BYTES = 4 << 20 };

struct sg_trash_item {
    void (*destroy)(void *);
    void *object;
};

void sg_compute(const sg_service_host *host, size_t n_bytes, sg_computation computation)
{
    if (n_bytes >= LONG_FROM_BYTES && host->compute_long)
        host->compute_long(host->long_context, computation);
    else
        host->compute(host->context, computation);
}

void sg_trash_add(sg_trash *trash, void (*destroy)(void *), void *object, size_t n_bytes)
{
    if (!trash || !SG_GROW(trash->items, trash->capacity, trash->count + 1)) {
        destroy(object);
        return;
    }
    trash->items[trash->count++] = (struct sg_trash_item){destroy, object};
    trash->n_bytes += n_bytes;
}

void sg_trash_release(sg_trash *trash)
{
    for (size_t i = 0; i < trash->count; i++)
        trash->items[i].destroy(trash->items[i].object);
    free(trash->items);
    *trash = (sg_trash){0};
}

static void free_trash(void *trash)
{
    sg_trash_release(trash);
    free(trash);
}

void sg_trash_empty(sg_trash *trash, const sg_service_host *host)
{
    sg_trash *moved = trash->n_bytes >= LONG_FROM_BYTES && host->compute_long ? malloc(sizeof *moved) : NULL;
    if (!moved) {
        sg_trash_release(trash);
        return;
    }
    *moved = *trash;
    *trash = (sg_trash){0};
    host->compute_long(host->long_context, (sg_computation){free_trash, NULL, moved});
}
