/* Reads a range of a file, decompressing it and converting it to UTF-8. */
#include "data/io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "common/base/hash.h"
#include "common/base/memory.h"
#include "data/io/compressed_input_pool.h"
#include "data/io/object_input.h"
#include "data/limits.h"

enum { WINDOW_SIZE = 1 << 16 };
#define GZIP_MAGIC "\x1f\x8b\x08"

/* Bytes that one stage has made and the next has not taken yet. */
typedef struct {
    size_t at, size;
    char bytes[WINDOW_SIZE];
} window;

typedef struct {
    char *at;
    size_t left;
} room;

struct sg_input {
    const sg_source *source;
    sg_range range;
    int fd;
    sg_download *download;
    /* Of a transposed file: its header, then these rows of each column. They are all rows of a mapped file,
     * and of an object some at a time, in `range_bytes`. */
    const char *map;
    uint64_t first_mapped_row, n_mapped_rows;
    size_t map_size;
    uint64_t at, n_unpacked;
    uint32_t crc;
    bool inside_frame;
    struct inflate_state *gzip;
    ZSTD_DStream *zstd;
    iconv_t decoder;    /* NULL for UTF-8. */
    sg_buf range_bytes; /* Of a range of a packed file. */
    window stored, unpacked, decoded;
};

static void advance(room *to, size_t size)
{
    to->at += size;
    to->left -= size;
}

static sg_status fail_changed(const sg_input *input, sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "%s does not hold what it held when the job began", input->source->name);
}

static uint64_t row_bytes_of(const sg_file_layout *layout)
{
    return layout->n_columns * sg_dtype_size((sg_dtype)layout->dtype);
}

static uint64_t mapped_end(const sg_input *input)
{
    const sg_file_layout *layout = &input->source->layout;
    return layout->data_start + (input->first_mapped_row + input->n_mapped_rows) * row_bytes_of(layout);
}

static sg_status download_next_rows(sg_input *input, sg_error *err)
{
    const sg_file_layout *layout = &input->source->layout;
    uint64_t start = layout->data_start, row_bytes = row_bytes_of(layout),
             width = row_bytes / layout->n_columns;
    uint64_t first = (SG_MAX(input->at, start) - start) / row_bytes,
             end = SG_MIN(layout->transposed_rows,
                          (SG_MAX(input->range.end, start + 1) - start - 1) / row_bytes + 1);
    if (first >= end)
        return SG_OK;
    end = SG_MIN(end, first + SG_CEIL_DIV(SG_DOWNLOAD_MAX_BYTES / 2, row_bytes));
    sg_object_range *ranges = calloc(layout->n_columns + 1, sizeof *ranges);
    input->range_bytes.size = 0;
    char *to = ranges ? sg_buf_extend(&input->range_bytes, start + (end - first) * row_bytes) : NULL;
    for (size_t i = 0; to && i <= layout->n_columns; i++) {
        uint64_t column = start + (i - 1) * layout->transposed_rows * width;
        ranges[i] =
            i ? (sg_object_range){column + first * width, column + end * width} : (sg_object_range){0, start};
    }
    sg_status rc = to ? sg_object_input_fetch(input->source, ranges, layout->n_columns + 1, to, err)
                      : sg_fail_memory(err);
    free(ranges);
    input->map = to;
    input->first_mapped_row = first;
    input->n_mapped_rows = end - first;
    return rc;
}

/* Gives a file that holds column after column as if it held row after row. */
static size_t gather(const sg_input *input, char *to, size_t size)
{
    const sg_file_layout *layout = &input->source->layout;
    size_t width = sg_dtype_size((sg_dtype)layout->dtype), done = 0;
    size = SG_MIN(size, mapped_end(input) - SG_MIN(input->at, mapped_end(input)));
    for (; done < size && input->at + done < layout->data_start; done++)
        to[done] = input->map[input->at + done];
    uint64_t offset = input->at + done - layout->data_start;
    uint64_t row = offset / width / layout->n_columns, column = offset / width % layout->n_columns;
    for (size_t skip = offset % width; done < size; skip = 0) {
        const char *from = input->map + layout->data_start +
                           (column * input->n_mapped_rows + row - input->first_mapped_row) * width;
        for (size_t i = skip; i < width && done < size; i++)
            to[done++] = from[i];
        if (++column == layout->n_columns)
            column = 0, row++;
    }
    return size;
}

static ssize_t fetch(const sg_input *input, char *to, size_t size)
{
    if (input->range.copy) {
        memcpy(to, input->range.copy->data + (input->at - input->range.begin), size);
        return (ssize_t)size;
    }
    if (input->map)
        return (ssize_t)gather(input, to, size);
    const sg_file_layout *layout = &input->source->layout;
    uint64_t at = input->at, body_end = input->range.end - layout->footer_size;
    if (at < body_end)
        size = SG_MIN(size, body_end - at);
    else
        at = layout->footer_start + (at - body_end);
    return TEMP_FAILURE_RETRY(input->source->stream ? read(input->fd, to, size)
                                                    : pread(input->fd, to, size, (off_t)at));
}

/* Gives 0 only at the end. */
static sg_status read_some(sg_input *input, char *to, size_t size, size_t *n_read, sg_error *err)
{
    if (input->download)
        return sg_download_read(input->download, to, size, n_read, err);
    if (!input->range.copy && sg_is_object_url(input->source->path) &&
        (!input->map || input->at >= mapped_end(input))) {
        SG_TRY(download_next_rows(input, err));
        size = input->map ? size : 0;
    }
    ssize_t got = size ? fetch(input, to, size) : 0;
    *n_read = (size_t)got;
    return got < 0 ? sg_fail_errno(err, "cannot read %s", input->source->name) : SG_OK;
}

static sg_status read_stored(sg_input *input, room *to, sg_error *err)
{
    while (to->left && input->at < input->range.end) {
        size_t got;
        SG_TRY(read_some(input, to->at, SG_MIN(to->left, input->range.end - input->at), &got, err));
        if (!got && input->range.end != UINT64_MAX)
            return fail_changed(input, err);
        if (!got)
            input->range.end = input->at;
        input->crc = sg_crc32c(input->crc, (sg_bytes){(const uint8_t *)to->at, got});
        input->at += got;
        advance(to, got);
    }
    bool differs = input->range.checked && input->at == input->range.end && input->crc != input->range.crc;
    return differs ? fail_changed(input, err) : SG_OK;
}

typedef sg_status stage(sg_input *input, room *to, sg_error *err);

static sg_status refill(sg_input *input, window *buffer, stage *fill, sg_error *err)
{
    size_t kept = buffer->size - buffer->at;
    memmove(buffer->bytes, buffer->bytes + buffer->at, kept);
    room to = {buffer->bytes + kept, WINDOW_SIZE - kept};
    sg_status rc = fill(input, &to, err);
    buffer->at = 0;
    buffer->size = WINDOW_SIZE - to.left;
    return rc;
}

static void drain(window *buffer, room *to)
{
    size_t size = SG_MIN(buffer->size - buffer->at, to->left);
    memcpy(to->at, buffer->bytes + buffer->at, size);
    buffer->at += size;
    advance(to, size);
}

/* These two return what is wrong with the data, or NULL. */
static const char *step_gzip(sg_input *input, room *to)
{
    struct inflate_state *z = input->gzip;
    const char *next = input->stored.bytes + input->stored.at;
    size_t n_stored = input->stored.size - input->stored.at, size = SG_MIN(to->left, (size_t)1 << 30);
    if (!input->inside_frame) { /* A file may have many members. */
        if (memcmp(next, GZIP_MAGIC, SG_MIN(n_stored, strlen(GZIP_MAGIC))) != 0)
            return "its header is damaged";
        isal_inflate_init(z);
        z->crc_flag = ISAL_GZIP;
    }
    z->next_in = (uint8_t *)next;
    z->avail_in = (uint32_t)n_stored;
    z->next_out = (uint8_t *)to->at;
    z->avail_out = (uint32_t)size;
    int result = isal_inflate(z);
    input->stored.at = input->stored.size - z->avail_in;
    advance(to, size - z->avail_out);
    input->inside_frame = z->block_state != ISAL_BLOCK_FINISH;
    return result == ISAL_INCORRECT_CHECKSUM ? "its checksum does not match"
           : result < 0                      ? "it is damaged"
                                             : NULL;
}

static const char *step_zstd(sg_input *input, room *to)
{
    ZSTD_inBuffer in = {input->stored.bytes, input->stored.size, input->stored.at};
    ZSTD_outBuffer out = {to->at, to->left, 0};
    size_t result = ZSTD_decompressStream(input->zstd, &out, &in);
    input->stored.at = in.pos;
    advance(to, out.pos);
    input->inside_frame = result;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static sg_status read_unpacked(sg_input *input, room *to, sg_error *err)
{
    const char *name = input->source->name;
    if (!input->gzip && !input->zstd) {
        drain(&input->stored, to);
        return read_stored(input, to, err);
    }
    while (to->left) {
        /* ISA-L loses its place in a member's header that comes in two pieces. */
        if (input->stored.at == input->stored.size ||
            (input->gzip && !input->inside_frame && input->stored.at > WINDOW_SIZE / 2))
            SG_TRY(refill(input, &input->stored, read_stored, err));
        if (!input->stored.size && !input->inside_frame)
            break;
        size_t before = to->left;
        bool after_frame = !input->inside_frame && input->n_unpacked;
        const char *problem = input->gzip ? step_gzip(input, to) : step_zstd(input, to);
        if (!problem && !input->stored.size && input->inside_frame && to->left == before)
            problem = "it is cut short";
        if (problem && after_frame && to->left == before)
            problem = "other bytes follow the compressed data";
        if (problem)
            return sg_fail(err, SG_ECORRUPT, "cannot unpack %s: %s", name, problem);
        input->n_unpacked += before - to->left;
        if (input->n_unpacked > SG_FREE_UNPACKED_BYTES + SG_MAX_UNPACK_RATIO * input->at)
            return sg_fail(err, SG_ELIMIT,
                           "%s unpacks to over %d times its size; if that is right, unpack it first", name,
                           SG_MAX_UNPACK_RATIO);
    }
    return SG_OK;
}

/* May leave a few bytes of room, since it writes whole characters. */
static sg_status decode(sg_input *input, room *to, sg_error *err)
{
    window *from = &input->unpacked;
    SG_TRY(refill(input, from, read_unpacked, err));
    char *at = from->bytes;
    size_t left = from->size;
    bool bad = iconv(input->decoder, &at, &left, &to->at, &to->left) == (size_t)-1 &&
               (errno == EILSEQ || (errno == EINVAL && from->size < WINDOW_SIZE));
    from->at = from->size - left;
    return bad ? sg_fail(err, SG_EPARSE, "%s is not %s text; check --encoding", input->source->name,
                         SG_SHOW_NAME(input->source->options.encoding))
               : SG_OK;
}

static sg_status read_decoded(sg_input *input, room *to, sg_error *err)
{
    for (drain(&input->decoded, to); to->left; drain(&input->decoded, to)) {
        SG_TRY(refill(input, &input->decoded, decode, err));
        if (!input->decoded.size && !input->unpacked.size)
            break;
    }
    return SG_OK;
}

sg_status sg_input_read(sg_input *input, size_t size, sg_buf *out, sg_error *err)
{
    room to = {sg_buf_extend(out, size), size};
    if (!to.at)
        return sg_fail_memory(err);
    sg_status rc = input->decoder ? read_decoded(input, &to, err) : read_unpacked(input, &to, err);
    out->size -= to.left;
    return rc;
}

sg_status sg_input_read_exactly(sg_input *input, void *to, size_t size, sg_error *err)
{
    room rest = {to, size};
    SG_TRY(read_stored(input, &rest, err));
    return rest.left ? fail_changed(input, err) : SG_OK;
}

static sg_status fail_length(const sg_source *source, sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "%s is not as long as its header says", source->name);
}

static sg_status open_stored(sg_input *input, sg_error *err)
{
    const sg_source *source = input->source;
    const sg_file_layout *layout = &source->layout;
    struct stat info;
    if (input->range.copy)
        return SG_OK;
    if (input->range.packed_file) {
        input->range.copy = &input->range_bytes;
        SG_TRY(sg_unpack_range(source, &input->range, &input->range_bytes, err));
        return input->range_bytes.size == input->range.end - input->range.begin ? SG_OK
                                                                                : fail_changed(input, err);
    }
    if (!source->path && source->fd < 0)
        return sg_fail(err, SG_ENOTFOUND, "%s was read by another process", source->name);
    size_t size;
    bool is_sane = !__builtin_mul_overflow(layout->transposed_rows, row_bytes_of(layout), &size) && size &&
                   size < INT64_MAX;
    if (sg_is_object_url(source->path)) {
        if (!layout->transposed_rows)
            return sg_object_input_open(source, &input->range, &input->download, err);
        sg_prefetch_drop(source);
        return is_sane ? SG_OK : fail_length(source, err);
    }
    /* Non-blocking, in case the path has become a pipe. */
    input->fd = source->path ? open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : source->fd;
    if (input->fd < 0 || fstat(input->fd, &info))
        return sg_fail_errno(err, "cannot open %s", source->path ? source->path : source->name);
    if (!layout->transposed_rows)
        return SG_OK;
    if (!is_sane || size + layout->data_start != (uint64_t)info.st_size)
        return fail_length(source, err);
    void *map = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (map == MAP_FAILED)
        return sg_fail_errno(err, "cannot read %s", source->name);
    input->map = map;
    input->map_size = (size_t)info.st_size;
    input->n_mapped_rows = layout->transposed_rows;
    return SG_OK;
}

/* pzstd starts with a skippable frame, which has one of sixteen magic numbers. */
static bool is_zstd(sg_string head)
{
    uint32_t magic = 0;
    memcpy(&magic, head.data, SG_MIN(head.size, sizeof magic));
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static sg_status open_filters(sg_input *input, sg_error *err)
{
    const sg_data_options *options = &input->source->options;
    SG_TRY(refill(input, &input->stored, read_stored, err));
    sg_string head = {input->stored.bytes, input->stored.size};
    if (sg_string_starts(head, sg_string_of(GZIP_MAGIC)) && !(input->gzip = malloc(sizeof *input->gzip)))
        return sg_fail_memory(err);
    if (is_zstd(head) && !(input->zstd = ZSTD_createDStream()))
        return sg_fail_memory(err);
    if (input->zstd) /* zstd --long declares a window past the default limit. Only the part in use takes
                        memory. */
        ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    if (!sg_data_is_transcoded(options))
        return SG_OK;
    iconv_t decoder = iconv_open("UTF-8", options->encoding);
    if ((intptr_t)decoder == -1)
        return sg_fail(err, SG_EUSAGE, "unknown --encoding '%s'; `iconv --list` shows the known ones",
                       SG_SHOW_NAME(options->encoding));
    input->decoder = decoder;
    return SG_OK;
}

sg_status sg_input_open(const sg_source *source, const sg_range *range, bool unpack, sg_input **out,
                        sg_error *err)
{
    sg_input *input = *out = malloc(sizeof *input);
    if (!input)
        return sg_fail_memory(err);
    memset(input, 0,
           offsetof(sg_input, stored)); /* Clearing the windows would take longer than a small file. */
    input->stored.at = input->stored.size = input->unpacked.at = input->unpacked.size = 0;
    input->decoded.at = input->decoded.size = 0;
    input->source = source;
    input->range = *range;
    input->at = range->begin;
    input->fd = -1;
    sg_status rc = open_stored(input, err);
    if (rc == SG_OK && unpack)
        rc = open_filters(input, err);
    return SG_KEEP_IF_OK(rc, out, sg_input_close);
}

void sg_input_close(sg_input *input)
{
    if (!input)
        return;
    free(input->gzip);
    sg_buf_release(&input->range_bytes);
    ZSTD_freeDStream(input->zstd);
    if (input->decoder)
        iconv_close(input->decoder);
    sg_download_close(input->download);
    if (input->map_size)
        munmap((void *)input->map, input->map_size);
    if (input->fd >= 0 && input->source->path)
        close(input->fd);
    free(input);
}

bool sg_input_is_packed(const sg_input *input)
{
    return input->gzip || input->zstd || input->decoder;
}

uint32_t sg_input_crc(const sg_input *input)
{
    return input->crc;
}

size_t sg_input_memory_bytes(const sg_input *input)
{
    return sizeof *input + (input->gzip ? sizeof *input->gzip : 0) + ZSTD_sizeof_DStream(input->zstd) +
           (input->download ? SG_DOWNLOAD_MAX_BYTES : 0);
}

sg_status sg_input_checksum(const sg_source *source, const sg_range *range, uint32_t *crc, sg_error *err)
{
    sg_input *input;
    SG_TRY(sg_input_open(source, range, false, &input, err));
    sg_status rc;
    do {
        input->stored.at = input->stored.size;
        rc = refill(input, &input->stored, read_stored, err);
    } while (rc == SG_OK && input->stored.size);
    *crc = input->crc;
    sg_input_close(input);
    return rc;
}

sg_status sg_input_read_file(const char *path, size_t max_bytes, sg_buf *out, sg_error *err)
{
    sg_source *source;
    sg_input *input;
    size_t start = out->size;
    SG_TRY(sg_source_of_file(path, NULL, 0, &(sg_data_options){0}, &source, err));
    sg_status rc = sg_input_open(source, SG_WHOLE_FILE, true, &input, err);
    for (size_t wanted = start; rc == SG_OK && out->size == wanted; wanted += WINDOW_SIZE) {
        rc = sg_input_read(input, WINDOW_SIZE, out, err);
        if (rc == SG_OK && out->size - start > max_bytes)
            rc = sg_fail(err, SG_ELIMIT, "%s is larger than the limit of %zu bytes", path, max_bytes);
    }
    sg_input_close(input);
    sg_source_release(source);
    return rc;
}
