/* A shard on the wire: its description, its fingerprint and its bytes. */
#include "data/shards/shard_internal.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "data/formats/format.h"
#include "data/io/compressed_input_pool.h"
#include "data/rows/sidecar.h"

enum {
    /* What a description starts with. All but the first go on to descriptions of the first kind. */
    SHARD_VERSION = 1,
    BUNDLE = 2,
    PACKED_RANGE = 3,
    FILE_IDENTITY = 4,
    TYPICAL_UNPACK_RATIO = 2, /* Of loaded rows to compressed text. */
    MAX_ARRAY_ROWS = 4 * SG_CHUNK_MAX_ROWS
};
#define MAX_COUNT ((uint64_t)1 << 56)

sg_status sg_shard_list_add(sg_shard_list *shards, sg_source *source, const sg_range *range, sg_error *err)
{
    sg_shard *shard;
    if (!SG_GROW(shards->items, shards->capacity, shards->count + 1) || !(shard = calloc(1, sizeof *shard)))
        return sg_fail_memory(err);
    atomic_fetch_add(&source->n_users, 1);
    shard->source = source;
    shard->range = *range;
    if (range->packed_file)
        sg_unpackers_hold();
    if (source->format->load)
        shard->packed_size = source->format->size(source, range->begin, range->end);
    shards->items[shards->count++] = shard;
    return SG_OK;
}

void sg_shard_free(sg_shard *shard)
{
    if (!shard)
        return;
    if (shard->range.packed_file)
        sg_unpackers_let_go();
    sg_shard_list_release(&shard->parts);
    free((void *)shard->part_sources);
    sg_source_release(shard->source);
    sg_buf_release(&shard->shipped);
    free(shard);
}

void sg_shard_list_release(sg_shard_list *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        sg_shard_free(shards->items[i]);
    free(shards->items);
    *shards = (sg_shard_list){0};
}

static void pack(const sg_shard *shard, sg_packer *packer)
{
    const sg_source *source = shard->source;
    const sg_range *range = &shard->range;
    for (size_t i = 0; i < SG_N_SIDES; i++)
        if (source->layout.sides >> i & 1)
            sg_packer_put_array(packer, source->arrays.sides[i], range->begin * sg_side_width(source, i),
                                (range->end - range->begin) * sg_side_width(source, i));
    source->format->pack(source, range->begin, range->end, packer);
}

static uint32_t content_crc(const sg_shard *shard)
{
    if (!shard->source->format->load || shard->remote)
        return shard->range.crc;
    if (!atomic_load(&shard->known_crc)) {
        sg_packer packer = {0};
        pack(shard, &packer);
        atomic_store(&((sg_shard *)shard)->shipped_size, packer.at);
        atomic_store(&((sg_shard *)shard)->known_crc, (uint64_t)1 << 32 | packer.crc);
    }
    return (uint32_t)atomic_load(&shard->known_crc);
}

static const struct {
    size_t offset;
    uint64_t limit;
} layout_fields[] = {
    {offsetof(sg_file_layout, n_columns), SG_MAX_COLUMNS + 1},
    {offsetof(sg_file_layout, sides), 1 << SG_N_SIDES},
    {offsetof(sg_file_layout, more_labels), SG_MAX_LABELS},
    {offsetof(sg_file_layout, data_start), (uint64_t)4 * SG_MAX_RECORD_BYTES},
    {offsetof(sg_file_layout, first_line), MAX_COUNT},
    {offsetof(sg_file_layout, packed), 2},
    {offsetof(sg_file_layout, delimiter), 128},
    {offsetof(sg_file_layout, decimal), 128},
    {offsetof(sg_file_layout, date_order), SG_ORDER_COUNT},
    {offsetof(sg_file_layout, index_base), SG_BASE_UNKNOWN + 1},
    {offsetof(sg_file_layout, dtype), SG_COMPLEX64},
    {offsetof(sg_file_layout, big_endian), 2},
    {offsetof(sg_file_layout, transposed_rows), MAX_COUNT},
    {offsetof(sg_file_layout, footer_start), MAX_COUNT},
    {offsetof(sg_file_layout, footer_size), MAX_COUNT},
};
_Static_assert(SG_COUNT(layout_fields) == sizeof(sg_file_layout) / sizeof(uint64_t), "each member has a row");

/* Only the groups that the shard's rows can be in. */
static void write_groups(const sg_shard *shard, sg_buf *out)
{
    const sg_groups *groups = &shard->source->groups;
    const sg_range *range = &shard->range;
    size_t first = sg_groups_find(groups, range->first_row);
    size_t end =
        range->max_rows ? sg_groups_find(groups, range->first_row + range->max_rows) + 1 : groups->count;
    end = SG_MIN(end, groups->count);
    sg_buf_uint(out, end > first ? groups->first_id + first : 0);
    sg_buf_uint(out, end - first);
    for (size_t i = first; i < end; i++)
        sg_buf_uint(out, groups->ends[i] - (i > first ? groups->ends[i - 1] : 0));
}

/* Only those that the shard's rows can have. */
static void write_row_values(const sg_row_values *values, const sg_range *range, sg_buf *out)
{
    size_t first = SG_MIN(range->first_row - values->first_row, values->count), count = values->count - first;
    count = range->max_rows ? SG_MIN(count, range->max_rows) : count;
    sg_buf_uint(out, count);
    if (count)
        sg_buf_put(out, values->items + first, count * sizeof *values->items);
}

/* These come last and only if they are used, so that other shards keep the fingerprints that jobs stored. */
static void write_extras(const sg_shard *shard, sg_buf *out)
{
    const sg_source *source = shard->source;
    bool has_values = source->format->count_rows &&
                      source->layout.sides & (SG_SIDE_BIT(SG_SIDE_WEIGHT) | SG_SIDE_BIT(SG_SIDE_OFFSET));
    if (!source->optional.size && !has_values)
        return;
    sg_buf_sized(out, sg_buf_bytes(&source->optional));
    write_row_values(&source->weights, &shard->range, out);
    write_row_values(&source->offsets, &shard->range, out);
}

sg_data_options sg_shard_options(const sg_shard *shard)
{
    const sg_source *source = shard->source;
    sg_data_options options = source->options;
    uint64_t arrays = source->format->load ? source->layout.sides : 0;
    options.weight = arrays & SG_SIDE_BIT(SG_SIDE_WEIGHT) ? NULL : options.weight;
    options.query = arrays & SG_SIDE_BIT(SG_SIDE_QUERY) ? NULL : options.query;
    options.offset = arrays & SG_SIDE_BIT(SG_SIDE_OFFSET) ? NULL : options.offset;
    return options;
}

/* All but where the bytes are, and the extras. */
static void write_contents(const sg_shard *shard, const sg_data_options *options, sg_buf *out)
{
    const sg_source *source = shard->source;
    const sg_range *range = &shard->range;
    uint64_t numbers[] = {range->begin,    range->end - range->begin, range->first_line, range->first_row,
                          range->max_rows, shard->packed_size,        content_crc(shard)};
    sg_buf_uint(out, SHARD_VERSION);
    sg_buf_sized(out, sg_bytes_of_text(source->format->name));
    for (size_t i = 0; i < SG_COUNT(numbers); i++)
        sg_buf_uint(out, numbers[i]);
    for (size_t i = 0; i < SG_COUNT(layout_fields); i++)
        sg_buf_uint(out, *(const uint64_t *)((const char *)&source->layout + layout_fields[i].offset));
    sg_data_options_write(options, out);
    sg_names_write(&source->names, out);
    sg_buf_sized(out, sg_buf_bytes(&source->categorical));
    write_groups(shard, out);
}

void sg_shard_encode(const sg_shard *shard, sg_buf *out)
{
    const sg_source *source = shard->source;
    if (shard->parts.count) {
        SG_SCOPED(sg_buf) part = {0};
        sg_buf_uint(out, BUNDLE);
        for (size_t i = 0; i < shard->parts.count; i++, part.size = 0) {
            sg_shard_encode(shard->parts.items[i], &part);
            sg_buf_sized(out, sg_buf_bytes(&part));
        }
        out->failed |= part.failed;
        return;
    }
    if (source->identity) {
        sg_buf_uint(out, FILE_IDENTITY);
        sg_buf_uint(out, source->identity);
    }
    if (shard->range.packed_file) {
        sg_buf_uint(out, PACKED_RANGE);
        sg_buf_uint(out, shard->range.packed_file);
    }
    write_contents(shard, &source->options, out);
    sg_buf_sized(out, sg_bytes_of_text(source->name ? source->name : ""));
    sg_buf_sized(out, sg_bytes_of_text(source->path ? source->path : ""));
    write_extras(shard, out);
}

const sg_shard *sg_shard_part(const sg_shard *shard, size_t index)
{
    return index < shard->parts.count ? shard->parts.items[index] : index ? NULL : shard;
}

bool sg_shard_starts_contents(const sg_shard *shard)
{
    return !shard->range.packed_file || shard->range.begin == shard->source->layout.data_start;
}

uint64_t sg_shard_fingerprint(const sg_shard *shard)
{
    assert(!shard->parts.count);
    if (shard->range.packed_file)
        return shard->range.packed_file;
    SG_SCOPED(sg_buf) contents = {0};
    sg_data_options options = sg_shard_options(shard);
    write_contents(shard, &options, &contents);
    sg_string partitions = sg_source_partitions(shard->source);
    sg_buf_put(&contents, partitions.data, partitions.size);
    write_extras(shard, &contents);
    return sg_hash(0, sg_buf_bytes(&contents));
}

static sg_status read_groups(sg_groups *groups, sg_cursor *in, sg_error *err)
{
    groups->first_id = sg_cursor_below(in, MAX_COUNT);
    size_t count = sg_cursor_count(in);
    if (!SG_GROW(groups->ends, groups->capacity, count))
        return sg_fail_memory(err);
    for (uint64_t end = 0; groups->count < count; groups->ends[groups->count++] = end)
        end += sg_cursor_below(in, MAX_COUNT - end);
    return SG_OK;
}

static sg_status read_row_values(sg_row_values *values, const sg_range *range, sg_cursor *in, sg_error *err)
{
    values->first_row = range->first_row;
    size_t count = sg_cursor_count(in);
    if (!SG_GROW(values->items, values->capacity, count))
        return sg_fail_memory(err);
    while (values->count < count)
        values->items[values->count++] = sg_cursor_double(in);
    return SG_OK;
}

static sg_status read_flags(sg_buf *flags, sg_cursor *in, sg_error *err)
{
    sg_bytes bytes = sg_cursor_sized(in);
    sg_buf_put(flags, bytes.data, bytes.size);
    return sg_buf_status(flags, err);
}

static sg_status read_extras(sg_shard *shard, sg_cursor *in, sg_error *err)
{
    SG_TRY(read_flags(&shard->source->optional, in, err));
    SG_TRY(read_row_values(&shard->source->weights, &shard->range, in, err));
    return read_row_values(&shard->source->offsets, &shard->range, in, err);
}

static sg_status read_path(char **out, sg_cursor *in, sg_error *err)
{
    sg_string text = sg_string_of_bytes(sg_cursor_sized(in));
    if (text.size && memchr(text.data, 0, text.size))
        sg_cursor_fail(in);
    return !text.size || (*out = strndup(text.data, text.size)) ? SG_OK : sg_fail_memory(err);
}

/* What the parsers take for granted. */
static bool is_coherent(const sg_shard *shard)
{
    const sg_source *source = shard->source;
    const sg_file_layout *layout = &source->layout;
    const sg_format *format = source->format;
    bool names_fit = source->names.count == layout->n_columns ? !format->sparse || !layout->n_columns
                                                              : !source->names.count && !format->keyed;
    if (!names_fit || (source->categorical.size && source->categorical.size != layout->n_columns) ||
        (source->optional.size && source->optional.size != layout->n_columns) ||
        (sg_source_has_sidecars(source) && !format->count_rows))
        return false;
    bool footer_fits = format->read ? layout->footer_size && sg_shard_size(shard) >= layout->footer_size &&
                                          shard->range.end <= layout->footer_start + layout->footer_size
                                    : !layout->footer_size;
    if (!footer_fits || (shard->range.packed_file && (!layout->packed || !format->parse)))
        return false;
    if (format->load)
        return !source->path && shard->range.end - shard->range.begin <= MAX_ARRAY_ROWS;
    return source->name && (!source->path || source->path[0] == '/' || sg_is_object_url(source->path)) &&
           (format->count_rows || !layout->sides) && (format != &sg_format_csv || layout->delimiter) &&
           (format->text || format->keyed || layout->n_columns) && !layout->more_labels;
}

static sg_status read_shard(sg_shard *shard, sg_cursor *in, sg_error *err)
{
    sg_source *source = shard->source;
    sg_range *range = &shard->range;
    uint64_t kind = sg_cursor_uint(in);
    if (kind == FILE_IDENTITY) {
        source->identity = sg_cursor_uint(in);
        kind = sg_cursor_uint(in);
    }
    if (kind == PACKED_RANGE) {
        if ((range->packed_file = sg_cursor_uint(in)))
            sg_unpackers_hold();
        kind = sg_cursor_uint(in);
    }
    if (kind != SHARD_VERSION)
        return sg_fail(err, in->failed ? SG_ECORRUPT : SG_EVERSION,
                       "a shard was described by another version");
    if (!(source->format = sg_format_find(sg_string_of_bytes(sg_cursor_sized(in)))))
        return sg_fail(err, SG_ECORRUPT, "a shard has an unknown format");
    uint64_t *numbers[] = {&range->begin,     &range->end,      &range->first_line,
                           &range->first_row, &range->max_rows, &shard->packed_size};
    for (size_t i = 0; i < SG_COUNT(numbers); i++)
        *numbers[i] = sg_cursor_below(in, MAX_COUNT);
    range->end += range->begin;
    range->crc = (uint32_t)sg_cursor_below(in, (uint64_t)1 << 32);
    range->checked = true;
    shard->remote = source->format->load;
    for (size_t i = 0; i < SG_COUNT(layout_fields); i++)
        *(uint64_t *)((char *)&source->layout + layout_fields[i].offset) =
            sg_cursor_below(in, layout_fields[i].limit);
    SG_TRY(sg_data_options_read(&source->options, in, err));
    SG_TRY(sg_names_read(&source->names, in, err));
    SG_TRY(read_flags(&source->categorical, in, err));
    SG_TRY(read_groups(&source->groups, in, err));
    SG_TRY(read_path(&source->name, in, err));
    SG_TRY(read_path(&source->path, in, err));
    if (in->left)
        SG_TRY(read_extras(shard, in, err));
    if (!is_coherent(shard))
        sg_cursor_fail(in);
    return sg_cursor_finish(in, "shard description", err);
}

static sg_status decode_part(sg_bytes encoded, sg_shard **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(encoded);
    if (!(*out = calloc(1, sizeof **out)))
        return sg_fail_memory(err);
    sg_status rc = sg_source_new(&(*out)->source, err);
    return SG_KEEP_IF_OK(rc == SG_OK ? read_shard(*out, &in, err) : rc, out, sg_shard_free);
}

sg_status sg_shard_decode(sg_bytes encoded, sg_shard **out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(encoded);
    if (sg_cursor_uint(&in) != BUNDLE)
        return decode_part(encoded, out, err);
    SG_SCOPED(sg_shard_list) parts = {0};
    *out = NULL;
    do {
        if (!sg_grow((void *)&parts.items, &parts.capacity, parts.count + 1, sizeof(void *)))
            return sg_fail_memory(err);
        SG_TRY(decode_part(sg_cursor_sized(&in), &parts.items[parts.count], err));
        sg_shard *part = parts.items[parts.count++];
        sg_shard_share_names(part, parts.items[0]);
        if (parts.count > SG_MAX_BUNDLED_FILES || !sg_shards_bundle(parts.items[0], part))
            sg_cursor_fail(&in);
    } while (in.left);
    SG_TRY(sg_cursor_finish(&in, "shard description", err));
    return sg_bundle_new(parts.items, parts.count, out, err);
}

const char *sg_shard_path(const sg_shard *shard)
{
    return shard->source->path;
}

uint64_t sg_shard_size(const sg_shard *shard)
{
    return shard->source->format->load ? shard->packed_size : shard->range.end - shard->range.begin;
}

uint64_t sg_shard_most_rows(const sg_shard *shard)
{
    return shard->range.max_rows;
}

uint64_t sg_shard_memory_bytes(const sg_shard *shard)
{
    const sg_source *source = shard->source;
    uint64_t size = sg_shard_size(shard) *
                    (source->layout.packed && !shard->range.packed_file ? TYPICAL_UNPACK_RATIO : 1);
    if (source->format->sparse || !shard->range.max_rows)
        return size + shard->range.max_rows * 2 * sizeof(double);
    return shard->range.max_rows * (source->layout.n_columns * sizeof(float) + sizeof(double));
}

uint64_t sg_shard_description_bytes(const sg_shard *shard)
{
    /* Measured. The names are in the message that assigns it, and the path also in what is said of it. */
    enum { FIXED_BYTES = 1400, N_PATH_COPIES = 4 };
    const sg_source *source = shard->source;
    return SG_MAX(shard->parts.count, 1) * (FIXED_BYTES + source->names.exact.text.size +
                                            (source->path ? N_PATH_COPIES * strlen(source->path) : 0));
}

size_t sg_shard_n_columns(const sg_shard *shard)
{
    return shard->source->layout.n_columns;
}

void sg_shard_share_names(sg_shard *shard, const sg_shard *other)
{
    if (!shard->parts.count) /* Its parts share theirs already. */
        sg_source_share_names(shard->source, other->source);
}

bool sg_shard_needs_decoder(const sg_shard *shard)
{
    return shard->source->format->read != NULL;
}

bool sg_shard_is_sparse(const sg_shard *shard)
{
    return shard->source->format->sparse;
}

sg_status sg_shard_check(const sg_shard *shard, sg_error *err)
{
    uint32_t crc;
    for (size_t i = 0; i < shard->parts.count; i++)
        SG_TRY(sg_shard_check(shard->parts.items[i], err));
    if (shard->range.copy || shard->parts.count)
        return SG_OK;
    if (shard->source->format->load)
        return shard->remote ? sg_fail(err, SG_ENOTFOUND, "the rows are in the memory of another process")
                             : SG_OK;
    return sg_input_checksum(shard->source, &shard->range, &crc, err);
}

sg_status sg_shard_probe(const sg_shard *shard, sg_error *err)
{
    const sg_shard *part;
    SG_SCOPED(sg_buf) bytes = {0};
    for (size_t i = 0; (part = sg_shard_part(shard, i)); i++) {
        const char *path = part->source->path;
        if (sg_is_object_url(path))
            SG_TRY(i ? SG_OK : sg_object_stat(path, &(sg_object_version){0}, err));
        else if (sg_source_is_unchanged(part->source))
            SG_TRY(sg_shard_read(part, 0, 1, &bytes, err)); /* To see a file is not to be able to read it. */
        else
            SG_TRY(sg_shard_check(part, err));
    }
    return SG_OK;
}

static sg_status read_parts(const sg_shard_list *parts, uint64_t offset, size_t limit, sg_buf *out,
                            sg_error *err)
{
    for (size_t i = 0, start = out->size; i < parts->count && out->size - start < limit; i++) {
        uint64_t size = sg_shard_size(parts->items[i]);
        if (offset < size)
            SG_TRY(sg_shard_read(parts->items[i], offset, limit - (out->size - start), out, err));
        offset -= SG_MIN(offset, size);
    }
    return SG_OK;
}

sg_status sg_shard_read(const sg_shard *shard, uint64_t offset, size_t limit, sg_buf *out, sg_error *err)
{
    if (shard->parts.count)
        return read_parts(&shard->parts, offset, limit, out, err);
    sg_packer packer = {out, 0, offset, offset + SG_MIN((uint64_t)limit, UINT64_MAX - offset)};
    if (shard->range.copy) {
        sg_packer_put(&packer, shard->shipped.data, shard->shipped.size);
    } else if (shard->source->format->load) {
        SG_TRY(sg_shard_check(shard, err));
        pack(shard, &packer);
    } else {
        sg_range piece = {shard->range.begin + SG_MIN(offset, sg_shard_size(shard)),
                          .packed_file = shard->range.packed_file};
        piece.n_likely = SG_MIN(limit, shard->range.end - piece.begin);
        /* A footer stands for the last bytes of the shard, not of each piece. */
        piece.end = shard->source->layout.footer_size ? shard->range.end : piece.begin + piece.n_likely;
        sg_input *input;
        SG_TRY(sg_input_open(shard->source, &piece, false, &input, err));
        sg_status rc = sg_input_read(input, piece.n_likely, out, err);
        sg_input_close(input);
        return rc;
    }
    return sg_buf_status(out, err);
}

uint64_t sg_shard_shipped_size(const sg_shard *shard)
{
    content_crc(shard);
    return shard->source->format->load ? atomic_load(&shard->shipped_size) : sg_shard_size(shard);
}

sg_status sg_shard_read_checked(const sg_shard *shard, sg_buf *out, sg_error *err)
{
    SG_TRY(sg_shard_read(shard, 0, SIZE_MAX, out, err));
    if (out->size != sg_shard_shipped_size(shard) || sg_crc32c(0, sg_buf_bytes(out)) != content_crc(shard))
        return sg_fail(err, SG_ECORRUPT, "the table was changed while it was being sent");
    return SG_OK;
}

static sg_status unpack(sg_shard *shard, sg_error *err)
{
    sg_source *source = shard->source;
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&shard->shipped));
    source->arrays = (sg_arrays){.n_rows = shard->range.end - shard->range.begin};
    for (size_t i = 0; i < SG_N_SIDES; i++)
        if (source->layout.sides >> i & 1)
            source->arrays.sides[i] = sg_unpack_array(&in, source->arrays.n_rows * sg_side_width(source, i));
    source->format->unpack(source, &in);
    return sg_cursor_finish(&in, "shipped shard", err);
}

static sg_status attach_parts(sg_shard_list *parts, sg_buf *bytes, sg_error *err)
{
    SG_SCOPED(sg_buf) all = *bytes;
    sg_cursor in = sg_cursor_of(sg_buf_bytes(&all));
    *bytes = (sg_buf){0};
    for (size_t i = 0; i < parts->count; i++) {
        SG_SCOPED(sg_buf) own = {0};
        sg_bytes taken = sg_cursor_take(&in, i + 1 < parts->count ? sg_shard_size(parts->items[i]) : in.left);
        sg_buf_put(&own, taken.data, taken.size);
        SG_TRY(sg_buf_status(&own, err));
        SG_TRY(sg_shard_attach(parts->items[i], &own, err));
    }
    return SG_OK;
}

sg_status sg_shard_attach(sg_shard *shard, sg_buf *bytes, sg_error *err)
{
    if (shard->parts.count)
        return attach_parts(&shard->parts, bytes, err);
    bool arrays = shard->source->format->load;
    if ((arrays && !shard->remote) || shard->range.copy) { /* It has them already. */
        sg_buf_release(bytes);
        return SG_OK;
    }
    shard->shipped = *bytes;
    *bytes = (sg_buf){0};
    sg_status rc = SG_OK;
    if ((!arrays && shard->shipped.size != sg_shard_size(shard)) ||
        sg_crc32c(0, sg_buf_bytes(&shard->shipped)) != shard->range.crc)
        rc = sg_fail(err, SG_ECORRUPT, "%s does not hold what it held when the job began",
                     shard->source->name ? shard->source->name : "the table");
    else if (arrays)
        rc = unpack(shard, err);
    if (rc == SG_OK)
        shard->range.copy = &shard->shipped;
    else
        sg_buf_release(&shard->shipped);
    return rc;
}
