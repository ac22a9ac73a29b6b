#include "common/base/pages.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAPPED_FROM = 32 << 20 }; /* malloc gives a block of this size a mapping of its own. */

void sg_prefer_huge_pages(void *block)
{
    size_t size = malloc_usable_size(block);
    if (size < MAPPED_FROM)
        return;
    /* Advice for only a part would split the mapping, and realloc could then no longer move it. */
    size_t offset = (uintptr_t)block % (uintptr_t)getpagesize();
    madvise((char *)block - offset, offset + size, MADV_HUGEPAGE);
}
