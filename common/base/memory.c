/* Memory pools and growable arrays. */
#include "common/base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/pool_item.h"

enum { HUGE_PAGE = 2 << 20 };

/* Sanitizers only watch what malloc hands out. */
#ifdef SG_SANITIZED
#define MAP_FROM SIZE_MAX
#else
#define MAP_FROM ((size_t)1 << 20)
#endif

static void release(struct sg_pool_item *item)
{
    if (item->bytes < MAP_FROM)
        free(item);
    else
        munmap(item, item->bytes);
}

static struct sg_pool_item *allocate(size_t bytes)
{
    if (bytes < MAP_FROM)
        return calloc(1, bytes);
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(mapped, bytes, MADV_HUGEPAGE); /* Scattered rows would otherwise miss the TLB each time. */
    return mapped;
}

/* 0 if it is too large. */
static size_t item_bytes(size_t count, size_t size)
{
    size_t bytes = 0;
    bool fits = !__builtin_mul_overflow(count, size, &bytes) && bytes < SIZE_MAX / 2;
    return fits ? bytes + sizeof(struct sg_pool_item) + (size_t)2 * SG_POOL_ALIGNMENT : 0;
}

static void *array_of(struct sg_pool_item *item)
{
    char *start = (char *)(item + 1);
    return start + (-(uintptr_t)start & (SG_POOL_ALIGNMENT - 1));
}

void *sg_pool_alloc(sg_pool *pool, size_t count, size_t size)
{
    size_t bytes = item_bytes(count, size);
    struct sg_pool_item *item = bytes ? allocate(bytes) : NULL;
    if (!item) {
        pool->failed = true;
        return NULL;
    }
    *item = (struct sg_pool_item){pool->items, bytes, release};
    pool->items = item;
    return array_of(item);
}

void *sg_pool_enlarge(sg_pool *pool, size_t n_kept, size_t count, size_t size)
{
    struct sg_pool_item *old = pool->items;
    if (old && old->bytes >= MAP_FROM && old->bytes >= HUGE_PAGE) {
        size_t bytes = SG_ROUND_UP(item_bytes(count, size), HUGE_PAGE); /* So that huge pages move whole. */
        struct sg_pool_item *moved = mremap(old, old->bytes, bytes, MREMAP_MAYMOVE);
        if (moved == MAP_FAILED)
            return NULL;
        moved->bytes = bytes;
        return array_of(pool->items = moved);
    }
    sg_pool larger = {0};
    void *array = sg_pool_alloc(&larger, count, size);
    if (!array)
        return NULL;
    if (old)
        memcpy(array, array_of(old), n_kept * size);
    sg_pool_release(pool);
    *pool = larger;
    return array;
}

void *sg_pool_copy(sg_pool *pool, const void *from, size_t count, size_t size)
{
    void *copy = sg_pool_alloc(pool, count, size);
    return copy && count ? memcpy(copy, from, count * size) : copy;
}

char *sg_pool_text(sg_pool *pool, const char *text)
{
    return sg_pool_copy(pool, text, strlen(text) + 1, 1);
}

void sg_pool_release(sg_pool *pool)
{
    struct sg_pool_item *item = pool->items;
    *pool = (sg_pool){0}; /* First, since a pool may live in one of its own items. */
    while (item) {
        struct sg_pool_item *next = item->next;
        item->release(item);
        item = next;
    }
}

size_t sg_pool_bytes(const sg_pool *pool)
{
    size_t n_bytes = 0;
    for (const struct sg_pool_item *item = pool->items; item; item = item->next)
        n_bytes += item->release == release ? item->bytes : 0;
    return n_bytes;
}

bool sg_grow(void *array_address, size_t *capacity, size_t count, size_t size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = SG_MAX(SG_MAX(count, 8), *capacity * 2);
    void *array;
    memcpy(&array, array_address, sizeof array);
    array = reallocarray(array, wanted, size);
    if (!array)
        return false;
    memcpy(array_address, &array, sizeof array);
    *capacity = wanted;
    return true;
}
