/* Turns a source's ranges into downloads, and keeps one that was started early. */
#include "data/io/object_input.h"

#include <stdlib.h>

#include "common/base/memory.h"

enum { MAX_PREFETCH_BYTES = SG_DOWNLOAD_MAX_BYTES / SG_PREFETCH_DISTANCE };

typedef struct sg_prefetch {
    uint64_t begin, end;
    sg_download *download;
} prefetch;

static const sg_object_version *version_of(const sg_source *source)
{
    return source->object ? &source->object->version : NULL;
}

static sg_status start(const sg_source *source, const sg_range *range, sg_download **out, sg_error *err)
{
    sg_object_range ranges[2] = {{range->begin, range->end}};
    size_t n_ranges = 1;
    bool is_open = range->end == UINT64_MAX;
    if (!is_open && source->layout.footer_size) {
        uint64_t footer = source->layout.footer_start, size = source->layout.footer_size,
                 body_end = range->end - size;
        ranges[0] = (sg_object_range){SG_MIN(range->begin, body_end), body_end};
        ranges[n_ranges++] =
            (sg_object_range){footer + (SG_MAX(range->begin, body_end) - body_end), footer + size};
    }
    uint64_t n_likely = range->n_likely || is_open ? range->n_likely : range->end - range->begin;
    return sg_download_open(source->path, version_of(source), ranges, n_ranges, n_likely, out, err);
}

static void free_prefetch(prefetch *early)
{
    if (early)
        sg_download_close(early->download);
    free(early);
}

static prefetch *exchange(const sg_source *source, prefetch *early)
{
    return atomic_exchange(&((sg_source *)source)->prefetch, early);
}

sg_status sg_object_input_open(const sg_source *source, const sg_range *range, sg_download **out,
                               sg_error *err)
{
    prefetch *early = exchange(source, NULL);
    *out = NULL;
    if (early && early->begin == range->begin && early->end == range->end) {
        *out = early->download;
        early->download = NULL;
    }
    free_prefetch(early);
    return *out ? SG_OK : start(source, range, out, err);
}

sg_status sg_object_input_fetch(const sg_source *source, const sg_object_range *ranges, size_t n_ranges,
                                void *to, sg_error *err)
{
    size_t size = 0, n_read;
    for (size_t i = 0; i < n_ranges; i++)
        size += ranges[i].end - ranges[i].begin;
    sg_download *download;
    SG_TRY(sg_download_open(source->path, version_of(source), ranges, n_ranges, size, &download, err));
    sg_status rc = sg_download_read(download, to, size, &n_read, err);
    sg_download_close(download);
    return rc == SG_OK && n_read < size ? sg_fail(err, SG_ECORRUPT, "%s is cut short", source->name) : rc;
}

void sg_prefetch_start(const sg_source *source, const sg_range *range)
{
    bool is_small =
        SG_MIN(range->end, source->object ? source->size : UINT64_MAX) <= range->begin + MAX_PREFETCH_BYTES;
    if (!sg_is_object_url(source->path) || !is_small || range->copy || range->packed_file)
        return;
    prefetch *early = malloc(sizeof *early);
    if (early)
        *early = (prefetch){range->begin, range->end};
    if (early && start(source, range, &early->download, NULL) == SG_OK)
        early = exchange(source, early);
    free_prefetch(early);
}

void sg_prefetch_drop(const sg_source *source)
{
    free_prefetch(exchange(source, NULL));
}
