/* Allocation helpers: pools that free many arrays at once, and growable arrays. */
#ifndef SG_BASE_MEMORY_H
#define SG_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#define SG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SG_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SG_CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define SG_ROUND_UP(a, b) (SG_CEIL_DIV(a, b) * (b))
/* -1, 0 or 1, for qsort. */
#define SG_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Owns allocations that die together. Starts as {0}. Allocate several, then look at `failed` once. */
typedef struct {
    struct sg_pool_item *items;
    bool failed;
} sg_pool;

/* Zeroed, aligned to 64 bytes, and followed by 64 readable bytes, so vector loads may overrun.
 * Large arrays are mapped on their own and go back to the system on release. */
void *sg_pool_alloc(sg_pool *pool, size_t count, size_t size);
void *sg_pool_copy(sg_pool *pool, const void *from, size_t count, size_t size);
/* Enlarges the one array of a pool, or makes it. The first `n_kept` items stay, and all after them must be
 * zero. A large array is not copied. NULL, and no change, if memory is short. */
void *sg_pool_enlarge(sg_pool *pool, size_t n_kept, size_t count, size_t size);
char *sg_pool_text(sg_pool *pool, const char *text);
void sg_pool_release(sg_pool *pool);
#define SG_POOL_NEW(pool, pointer, count) ((pointer) = sg_pool_alloc(pool, count, sizeof *(pointer)))

/* Starts to fetch a short array. The processor would only notice the pattern once most of it had been read.
 */
static inline void sg_prefetch(const void *start, size_t size)
{
    for (size_t at = 0; at < size; at += 64)
        __builtin_prefetch((const char *)start + at, 0, 2);
}

/* Makes room for `count` items in a malloc'ed array, doubling. False, and no change, if memory is short. */
bool sg_grow(void *array_address, size_t *capacity, size_t count, size_t size);
#define SG_GROW(array, capacity, count) sg_grow(&(array), &(capacity), count, sizeof *(array))

#endif
