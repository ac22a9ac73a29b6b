/* A shard of a Parquet file is a run of row groups and then the file's footer, which is all that a worker
 * without the file needs to be sent. The provider always sees them at their places in the file. */
#include <statgrove/parquet.h>

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/formats/arrow.h"
#include "data/formats/format.h"
#include "data/io/object_input.h"
#include "data/rows/rows.h"

#define MAGIC "PAR1"
enum { MAGIC_SIZE = 4, TAIL_SIZE = 8 }; /* The tail is the metadata's size, then the magic. */

static const sg_parquet_provider *_Atomic registered;

void sg_parquet_set_provider(const sg_parquet_provider *provider)
{
    registered = provider;
}

typedef struct {
    const sg_parquet_provider *provider;
    sg_parquet_file file;
    sg_source *decoded;
} image;

static sg_status map_file(const sg_source *source, sg_parquet_file *file, sg_error *err)
{
    int fd = source->path ? open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : source->fd;
    struct stat info;
    void *map = fd < 0 || fstat(fd, &info) ? MAP_FAILED
                                           : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    sg_status rc = map == MAP_FAILED ? sg_fail_errno(err, "cannot read %s", source->name) : SG_OK;
    if (rc == SG_OK)
        file->bytes = map, file->size = (size_t)info.st_size;
    if (source->path && fd >= 0)
        close(fd);
    return rc;
}

/* Only the pages that are written take memory. */
static char *map_blank(size_t size, sg_parquet_file *file)
{
    char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (map == MAP_FAILED)
        return NULL;
    file->bytes = map, file->size = size;
    return map;
}

/* Of bytes that were shipped, or that are downloaded now. */
static sg_status map_range(const sg_source *source, const sg_range *range, sg_parquet_file *file,
                           sg_error *err)
{
    const sg_file_layout *layout = &source->layout;
    char *map = map_blank(layout->footer_start + layout->footer_size, file);
    SG_TRY(sg_memory_status(map, err));
    sg_input *input;
    SG_TRY(sg_input_open(source, range, false, &input, err));
    sg_status rc = sg_input_read_exactly(input, map + range->begin,
                                         range->end - range->begin - layout->footer_size, err);
    if (rc == SG_OK)
        rc = sg_input_read_exactly(input, map + layout->footer_start, layout->footer_size, err);
    sg_input_close(input);
    return rc;
}

/* The size of the metadata and the tail. Larger than the file if that does not end as it should. */
static uint64_t footer_size_of(const sg_parquet_file *file)
{
    const char *end = (const char *)file->bytes + file->size;
    uint32_t metadata_size;
    if (file->size < MAGIC_SIZE + TAIL_SIZE || memcmp(end - MAGIC_SIZE, MAGIC, MAGIC_SIZE) != 0)
        return file->size + 1;
    memcpy(&metadata_size, end - TAIL_SIZE, sizeof metadata_size);
    return (uint64_t)metadata_size + TAIL_SIZE;
}

static sg_status map_footer(const sg_source *source, sg_parquet_file *file, sg_error *err)
{
    enum { USUAL_FOOTER_BYTES = 64 << 10 };
    uint64_t size = source->size,
             first = size - SG_MIN(size, SG_MAX(source->layout.footer_size, USUAL_FOOTER_BYTES));
    char *map = map_blank(size, file);
    SG_TRY(sg_memory_status(map, err));
    SG_TRY(sg_object_input_fetch(source, &(sg_object_range){first, size}, 1, map + first, err));
    uint64_t start = size - footer_size_of(file);
    return start < first
               ? sg_object_input_fetch(source, &(sg_object_range){start, first}, 1, map + start, err)
               : SG_OK;
}

/* Close the image whatever this returns. */
static sg_status open_image(image *view, const sg_source *source, const sg_range *range, sg_error *err)
{
    *view = (image){registered};
    if (!view->provider)
        return sg_fail(err, SG_EINVAL,
                       "%s is Parquet, which the statgrove command of the Python package reads: install that "
                       "with 'pip install .' in a checkout of statgrove, or from its wheel",
                       source->name);
    sg_string partitions = sg_source_partitions(source);
    if (!(view->file.partitions = strndup(partitions.data, partitions.size)))
        return sg_fail_memory(err);
    if (!range->copy && !sg_is_object_url(source->path))
        return map_file(source, &view->file, err);
    return range->end == UINT64_MAX ? map_footer(source, &view->file, err)
                                    : map_range(source, range, &view->file, err);
}

static void drop_decoded(image *view)
{
    if (view->decoded)
        sg_arrow_free(view->decoded->arrays.arrow);
    sg_source_release(view->decoded);
}

static void close_image(image *view)
{
    drop_decoded(view);
    if (view->file.bytes)
        munmap((void *)view->file.bytes, view->file.size);
    free((char *)view->file.partitions);
}

static sg_status fail_provider(const sg_source *source, sg_status status, const sg_error *why, sg_error *err)
{
    return sg_fail(err, status, "cannot read %s as Parquet: %s", source->name, why->message);
}

static sg_status decode(image *view, const sg_source *source, uint64_t begin, uint64_t end,
                        const bool *wanted, sg_error *err)
{
    struct ArrowArrayStream stream = {0};
    sg_error why = {0};
    SG_TRY(sg_source_new(&view->decoded, err));
    sg_status rc = view->provider->read(&view->file, begin, end, wanted, &stream, &why);
    if (rc == SG_OK)
        rc = sg_arrow_import(&stream, view->decoded, &why);
    if (stream.release)
        stream.release(&stream);
    return rc == SG_OK ? SG_OK : fail_provider(source, rc, &why, err);
}

static sg_status find_footer(const sg_parquet_file *file, sg_source *source, sg_error *err)
{
    if (footer_size_of(file) + MAGIC_SIZE > file->size)
        return sg_fail(err, SG_ECORRUPT, "%s does not end as Parquet does; is it cut short, or encrypted?",
                       source->name);
    source->layout.footer_size = footer_size_of(file);
    source->layout.footer_start = file->size - source->layout.footer_size;
    return SG_OK;
}

static sg_status copy_columns(const sg_source *from, sg_source *to, sg_error *err)
{
    to->layout.n_columns = from->layout.n_columns;
    for (size_t i = 0; i < from->names.count; i++)
        SG_TRY(sg_names_add(&to->names, sg_string_of(sg_names_at(&from->names, i)), err));
    sg_buf_put(&to->categorical, from->categorical.data, from->categorical.size);
    sg_buf_put(&to->optional, from->optional.data, from->optional.size);
    return to->categorical.failed || to->optional.failed ? sg_fail_memory(err) : SG_OK;
}

/* Folders above the given paths say where the data is kept, so their columns serve only a model that has
 * them. Those are the columns that the provider does not give without these folders. */
static sg_status mark_folders_above(image view, sg_source *source, sg_error *err)
{
    const char *start = sg_source_partitions(source).data, *given = source->name + source->above_size;
    if (start >= given)
        return SG_OK;
    view.file.partitions += SG_MIN((size_t)(given - start), strlen(view.file.partitions));
    sg_status rc = decode(&view, source, 0, 0, NULL, err);
    for (size_t i = 0; rc == SG_OK && i < source->names.count; i++)
        if (!sg_dictionary_find(&view.decoded->names.exact, sg_string_of(sg_names_at(&source->names, i))))
            rc = sg_source_set_optional(source, i, err);
    drop_decoded(&view);
    return rc;
}

static sg_status open_file(sg_probe *probe, sg_error *err)
{
    sg_source *source = probe->source;
    if (source->stream || source->layout.packed)
        return sg_fail(err, SG_EINVAL, "%s is Parquet, which is read from its end: give it as a plain file",
                       source->name);
    if (!probe->head.size) /* Failed jobs leave empty files. */
        return SG_OK;
    image view;
    sg_status rc;
    SG_TRY_DONE(open_image(&view, source, SG_WHOLE_FILE, err));
    SG_TRY_DONE(find_footer(&view.file, source, err));
    SG_TRY_DONE(decode(&view, source, 0, 0, NULL, err));
    SG_TRY_DONE(copy_columns(view.decoded, source, err));
    rc = mark_folders_above(view, source, err);
done:
    close_image(&view);
    return rc;
}

typedef struct {
    sg_range_list *ranges;
    uint64_t run_bytes, footer_start, n_rows;
    bool out_of_memory, disordered;
} cutter;

static void take_group(void *context, uint64_t start, uint64_t n_rows)
{
    cutter *c = context;
    sg_range_list *ranges = c->ranges;
    sg_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    c->disordered |= start >= c->footer_start || (last && start <= last->begin);
    if (last && start - last->begin < c->run_bytes)
        last->max_rows += n_rows;
    else if (SG_GROW(ranges->items, ranges->capacity, ranges->count + 1))
        ranges->items[ranges->count++] = (sg_range){start, 0, c->n_rows + 1, c->n_rows, n_rows};
    else
        c->out_of_memory = true;
    c->n_rows += n_rows;
}

static sg_status cut(const sg_source *source, uint64_t run_bytes, sg_range_list *ranges, sg_error *err)
{
    const sg_file_layout *layout = &source->layout;
    if (!layout->n_columns)
        return SG_OK;
    cutter c = {ranges, run_bytes, layout->footer_start};
    image view;
    sg_error why = {0};
    sg_status rc = open_image(&view, source, SG_WHOLE_FILE, err);
    if (rc == SG_OK && (rc = view.provider->list(&view.file, take_group, &c, &why)) != SG_OK)
        rc = fail_provider(source, rc, &why, err);
    close_image(&view);
    SG_TRY(rc);
    if (c.disordered)
        return sg_fail(err, SG_ECORRUPT, "the row groups of %s are not where its footer says", source->name);
    if (!ranges->count) /* Its columns still count. */
        take_group(&c, layout->footer_start, 0);
    for (size_t i = 0; i < ranges->count; i++)
        ranges->items[i].end =
            (i + 1 < ranges->count ? ranges->items[i + 1].begin : layout->footer_start) + layout->footer_size;
    return c.out_of_memory ? sg_fail_memory(err) : SG_OK;
}

static void ignore_group(void *context, uint64_t start, uint64_t n_rows)
{
    (void)context, (void)start, (void)n_rows;
}

/* In listing the row groups, the provider also checks what lies between them and the footer. Of an object,
 * only the last range has that. */
static sg_status check_last_range(const image *view, const sg_source *source, const sg_range *range,
                                  sg_error *err)
{
    if (!sg_is_object_url(source->path) || range->end < view->file.size)
        return SG_OK;
    sg_error why = {0};
    sg_status rc = view->provider->list(&view->file, ignore_group, NULL, &why);
    return rc == SG_OK ? SG_OK : fail_provider(source, rc, &why, err);
}

static sg_status read_range(sg_rows *rows, const sg_range *range, sg_error *err)
{
    const sg_source *source = rows->source;
    size_t n_columns = source->layout.n_columns;
    bool *wanted = calloc(SG_MAX_COLUMNS, sizeof *wanted); /* The file may have gained some since. */
    if (!wanted)
        return sg_fail_memory(err);
    for (size_t i = 0; i < n_columns; i++)
        wanted[i] = sg_rows_wants(rows, (ptrdiff_t)i);
    image view;
    sg_status rc;
    SG_TRY_DONE(open_image(&view, source, range, err));
    SG_TRY_DONE(check_last_range(&view, source, range, err));
    SG_TRY_DONE(decode(&view, source, range->begin, range->end - source->layout.footer_size, wanted, err));
    if (view.decoded->layout.n_columns != n_columns || view.decoded->arrays.n_rows != range->max_rows)
        SG_DONE(
            sg_fail(err, SG_ECORRUPT, "%s does not hold the rows that its footer promised", source->name));
    sg_arrow_put(rows, view.decoded->arrays.arrow, 0, range->max_rows);
done:
    close_image(&view);
    free(wanted);
    return rc;
}

static bool recognize(sg_string head)
{
    return sg_string_starts(head, sg_string_of(MAGIC "\x15"));
}

const sg_format sg_format_parquet = {
    "parquet",         "row",      "Parquet",         .extensions = "parquet|parq|pq", .recognize = recognize,
    .open = open_file, .cut = cut, .read = read_range};
