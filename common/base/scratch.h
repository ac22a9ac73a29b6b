/* Arrays that stay in memory as far as a budget allows, and beyond that lie in mapped scratch files.
 *
 * An array keeps its address either way, so its users need not know where it is. They only call
 * sg_scratch_trim as they go, which keeps the mapped pages that count as resident within a window. The files
 * have no names, and their space is reserved before it is mapped. Safe from any thread. */
#ifndef SG_BASE_SCRATCH_H
#define SG_BASE_SCRATCH_H

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/memory.h"

typedef struct sg_scratch sg_scratch;

/* Each use has files of its own, since its arrays are released together. */
typedef enum {
    SG_ARRAY_BRIEF,   /* Read a few times, and then released. */
    SG_ARRAY_READ,    /* Filled once, and read again and again. */
    SG_ARRAY_WRITTEN, /* Changed again and again, which costs most in a file. */
    SG_N_ARRAY_USES,
} sg_array_use;

typedef struct {
    const char *folder;    /* Borrowed. If NULL, all stays in memory whatever the limits. */
    uint64_t memory_bytes; /* For the arrays that are in memory. */
    uint64_t window_bytes; /* For the resident pages of the others. */
} sg_scratch_limits;

/* A folder that is named must take a file, and draws a warning if it is in memory. NULL becomes the first of
 * $TMPDIR, /var/tmp and /tmp that is on a local disk and can be written, if any is. */
SG_NODISCARD sg_status sg_scratch_choose_folder(const char **folder, sg_error *err);

/* It starts with no folder, and must outlive the pools that it serves. */
SG_NODISCARD sg_status sg_scratch_new(sg_scratch **out, sg_error *err);
void sg_scratch_free(sg_scratch *scratch); /* Accepts NULL. */
/* These two bear on later allocations only, and must not run beside any other call. */
void sg_scratch_set_limits(sg_scratch *scratch, sg_scratch_limits limits);
/* Beyond so many bytes in memory, arrays of this use go to a file, unless the disk is full. */
void sg_scratch_prefer(sg_scratch *scratch, sg_array_use use, uint64_t memory_bytes);

/* As sg_pool_alloc and sg_pool_copy, which is all that they are if `scratch` is NULL. */
void *sg_scratch_alloc(sg_scratch *scratch, sg_array_use use, sg_pool *pool, size_t count, size_t size);
void *sg_scratch_copy(sg_scratch *scratch, sg_array_use use, sg_pool *pool, const void *from, size_t count,
                      size_t size);
#define SG_SCRATCH_NEW(scratch, use, pool, pointer, count)                                                   \
    ((pointer) = sg_scratch_alloc(scratch, use, pool, count, sizeof *(pointer)))
/* A pool that fails says only that memory is short. If a file was the cause, this puts that in its place. */
SG_NODISCARD sg_status sg_scratch_explain(sg_scratch *scratch, sg_status status, sg_error *err);

/* Call it for every few megabytes that a thread reads or writes. Once the window is half full, it hands all
 * mapped pages back to the page cache, which changes no array's contents. Accepts NULL. */
void sg_scratch_trim(sg_scratch *scratch);

uint64_t sg_scratch_memory_bytes(const sg_scratch *scratch);
uint64_t sg_scratch_file_bytes(const sg_scratch *scratch);
/* Work that goes over these bytes many times, or that cannot trim as it goes, takes them in so many parts,
 * one after another. Each is then read from its file once, and fits the window. 1 if `scratch` is NULL. */
size_t sg_scratch_n_windows(const sg_scratch *scratch, uint64_t n_bytes);

#endif
