/* How a pool comes to own something other than a plain allocation. */
#ifndef SG_BASE_POOL_ITEM_H
#define SG_BASE_POOL_ITEM_H

#include "common/base/memory.h"

enum { SG_POOL_ALIGNMENT = 64 };

/* A pool is a list of these. */
struct sg_pool_item {
    struct sg_pool_item *next;
    size_t bytes;
    void (*release)(struct sg_pool_item *item);
};

/* Of its plain allocations. */
size_t sg_pool_bytes(const sg_pool *pool);

#endif
