/* Bundles small files of one layout into shards. Loading a shard costs as much as a few hundred of its rows,
 * and the coordinator keeps track of each. */
#include <stdlib.h>

#include "data/formats/format.h"
#include "data/rows/sidecar.h"
#include "data/shards/shard_internal.h"

enum { SMALL_FILE_BYTES = 256 << 10, MAX_LOOSE_FILES = 64, MAX_BUNDLE_BYTES = 4 << 20 };

static bool may_be_bundled(const sg_shard *shard)
{
    const sg_source *source = shard->source;
    return source->path && source->format->parse && !shard->parts.count && !shard->range.packed_file &&
           sg_shard_size(shard) < SMALL_FILE_BYTES && !sg_source_has_sidecars(source);
}

static bool same_flags(const sg_buf *a, const sg_buf *b)
{
    return sg_bytes_compare(sg_buf_bytes(a), sg_buf_bytes(b)) == 0;
}

bool sg_shards_bundle(const sg_shard *first, const sg_shard *other)
{
    const sg_source *a = first->source, *b = other->source;
    sg_file_layout layout = b->layout; /* These three only say where the records are. */
    layout.data_start = a->layout.data_start;
    layout.first_line = a->layout.first_line;
    layout.packed = a->layout.packed;
    return may_be_bundled(first) && may_be_bundled(other) && a->format == b->format &&
           memcmp(&layout, &a->layout, sizeof layout) == 0 && sg_names_equal(&a->names, &b->names) &&
           same_flags(&a->categorical, &b->categorical) && same_flags(&a->optional, &b->optional);
}

sg_status sg_bundle_new(sg_shard **parts, size_t n_parts, sg_shard **out, sg_error *err)
{
    sg_shard *bundle = calloc(1, sizeof *bundle);
    if (bundle && (bundle->part_sources = (const sg_source **)calloc(n_parts, sizeof(void *))))
        bundle->parts.items = (sg_shard **)calloc(n_parts, sizeof(void *));
    if (!bundle || !bundle->parts.items) {
        sg_shard_free(bundle);
        return sg_fail_memory(err);
    }
    bundle->source = parts[0]->source;
    atomic_fetch_add(&bundle->source->n_users, 1);
    bool are_rows_known = true;
    for (; bundle->parts.count < n_parts; *parts++ = NULL) {
        bundle->part_sources[bundle->parts.count] = (*parts)->source;
        bundle->parts.items[bundle->parts.count++] = *parts;
        bundle->range.end += sg_shard_size(*parts);
        bundle->range.max_rows += (*parts)->range.max_rows;
        are_rows_known &= !(*parts)->source->layout.packed;
    }
    bundle->range.max_rows *= are_rows_known;
    *out = bundle;
    return SG_OK;
}

sg_status sg_bundle_small_files(sg_shard_list *shards, size_t first, uint64_t shard_bytes, sg_error *err)
{
    size_t n_small = 0, n_kept = first;
    sg_shard **items = shards->items;
    for (size_t i = first; i < shards->count; i++)
        n_small += may_be_bundled(items[i]) && (i == first || items[i]->source != items[i - 1]->source);
    if (n_small <= MAX_LOOSE_FILES)
        return SG_OK;
    for (size_t begin = first, end; begin < shards->count; begin = end) {
        /* The sizes of whole files, since each brings its header along. */
        uint64_t n_bytes = items[begin]->source->size;
        for (end = begin + 1; end < SG_MIN(shards->count, begin + SG_MAX_BUNDLED_FILES) &&
                              sg_shards_bundle(items[begin], items[end]) &&
                              (n_bytes += items[end]->source->size) <= SG_MIN(shard_bytes, MAX_BUNDLE_BYTES);)
            end++;
        sg_shard *kept = items[begin];
        if (end - begin > 1)
            SG_TRY(sg_bundle_new(items + begin, end - begin, &kept, err));
        items[begin] = NULL;
        items[n_kept++] = kept;
    }
    shards->count = n_kept;
    return SG_OK;
}
