/* Creates sources, spools pipes to disk, and names places in them for messages. */
#include "data/io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/hash.h"
#include "data/io/format_interface.h"
#include "data/io/object_input.h"

sg_status sg_source_new(sg_source **out, sg_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return sg_fail_memory(err);
    **out = (sg_source){.n_users = 1, .fd = -1, .layout.index_base = SG_BASE_UNKNOWN};
    return SG_OK;
}

void sg_source_release(sg_source *source)
{
    if (!source || atomic_fetch_sub(&source->n_users, 1) > 1)
        return;
    if (source->fd >= 0)
        close(source->fd);
    sg_options_release(sg_data_options_group(&source->options));
    if (source->names_owner)
        sg_source_release(source->names_owner);
    else
        sg_names_release(&source->names);
    sg_buf_release(&source->header);
    sg_buf_release(&source->categorical);
    sg_buf_release(&source->optional);
    free(source->groups.ends);
    free(source->weights.items);
    free(source->offsets.items);
    sg_prefetch_drop(source);
    free(source->object);
    free(source->name);
    free(source->path);
    free(source);
}

void sg_source_take_names(sg_source *source, sg_source *other)
{
    sg_source *owner = other->names_owner ? other->names_owner : other;
    sg_names_release(&source->names);
    sg_buf_release(&source->header);
    source->names = owner->names;
    source->names_owner = owner;
    atomic_fetch_add(&owner->n_users, 1);
}

void sg_source_share_names(sg_source *source, sg_source *other)
{
    if (source != other && source != other->names_owner && !source->names_owner && source->names.count &&
        sg_names_equal(&source->names, &other->names))
        sg_source_take_names(source, other);
}

static uint64_t object_identity(const sg_object_version *version)
{
    return *version->etag ? sg_hash(version->size, sg_bytes_of_text(version->etag)) | 1 : 0;
}

static uint64_t file_identity(const struct stat *info)
{
    /* The device's number differs from host to host. */
    int64_t facts[] = {(int64_t)info->st_ino, info->st_size,        info->st_mtim.tv_sec,
                       info->st_mtim.tv_nsec, info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    return sg_hash(0, (sg_bytes){(const uint8_t *)facts, sizeof facts}) | 1;
}

bool sg_source_is_unchanged(const sg_source *source)
{
    if (!source->identity || !source->path)
        return false;
    sg_object_version version;
    if (sg_is_object_url(source->path))
        return sg_object_stat(source->path, &version, NULL) == SG_OK &&
               object_identity(&version) == source->identity;
    struct stat info;
    return stat(source->path, &info) == 0 && file_identity(&info) == source->identity;
}

static sg_status locate_object(sg_source *source, const char *url, const sg_known_object *known,
                               sg_error *err)
{
    if (!(source->name = strdup(url)) || !(source->path = strdup(url)) ||
        !(source->object = calloc(1, sizeof *source->object)))
        return sg_fail_memory(err);
    if (known)
        *source->object = *known;
    else
        SG_TRY(sg_object_stat(url, &source->object->version, err));
    source->size = source->object->version.size;
    source->identity = object_identity(&source->object->version);
    return SG_OK;
}

static sg_status locate(sg_source *source, const char *path, sg_error *err)
{
    bool standard_input = strcmp(path, "-") == 0;
    struct stat info;
    SG_TRY(sg_path_check(path, err));
    if (!(source->name = strdup(standard_input ? "the standard input" : path)))
        return sg_fail_memory(err);
    if (!standard_input && stat(path, &info))
        return sg_fail_errno(err, "cannot open %s", path);
    if (!standard_input && S_ISREG(info.st_mode) && (source->path = realpath(path, NULL))) {
        source->size = (uint64_t)info.st_size;
        source->identity = file_identity(&info);
        return SG_OK;
    }
    source->stream = true;
    source->fd = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    return source->fd < 0 ? sg_fail_errno(err, "cannot open %s", source->name) : SG_OK;
}

sg_status sg_source_of_file(const char *path, const sg_known_object *known, size_t file_index,
                            const sg_data_options *options, sg_source **out, sg_error *err)
{
    SG_TRY(sg_source_new(out, err));
    (*out)->groups.first_id = (uint64_t)file_index << 32;
    sg_status rc = sg_data_options_copy(&(*out)->options, options, err);
    if (rc == SG_OK)
        rc = sg_is_object_url(path) ? locate_object(*out, path, known, err) : locate(*out, path, err);
    return SG_KEEP_IF_OK(rc, out, sg_source_release);
}

static bool copy_stream(int from, int to, uint64_t *size)
{
    char block[1 << 16];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(from, block, sizeof block))); *size += (uint64_t)got) {
        if (got < 0)
            return false;
        for (ssize_t done = 0, put; done < got; done += put)
            if ((put = TEMP_FAILURE_RETRY(write(to, block + done, (size_t)(got - done)))) < 0)
                return false;
    }
    return true;
}

sg_status sg_source_spool(sg_source *source, sg_error *err)
{
    char path[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    SG_TRY(sg_path_format(path, err, "%s/statgrove-XXXXXX", folder));
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) || !copy_stream(source->fd, fd, &source->size)) {
        sg_error_set_errno(err, "cannot copy %s to a temporary file in %s", source->name, folder);
        if (fd >= 0)
            close(fd);
        return SG_EIO;
    }
    close(source->fd);
    source->fd = fd;
    source->stream = false;
    return SG_OK;
}

static sg_status set_flag(sg_buf *flags, size_t n_columns, size_t column, sg_error *err)
{
    if (column >= n_columns)
        return sg_fail(err, SG_ERANGE, "the table has no column %zu", column);
    if (!flags->size) {
        if (!sg_buf_extend(flags, n_columns))
            return sg_fail_memory(err);
        memset(flags->data, 0, n_columns);
    }
    flags->data[column] = 1;
    return SG_OK;
}

sg_status sg_source_set_categorical(sg_source *source, size_t column, sg_error *err)
{
    return set_flag(&source->categorical, source->layout.n_columns, column, err);
}

sg_status sg_source_set_optional(sg_source *source, size_t column, sg_error *err)
{
    return set_flag(&source->optional, source->layout.n_columns, column, err);
}

sg_string sg_source_partitions(const sg_source *source)
{
    const char *name = source->format->read ? source->name : "", *end = basename(name), *start = end;
    while (start > name) {
        const char *slash = memrchr(name, '/', (size_t)(start - 1 - name)),
                   *folder = slash ? slash + 1 : name;
        if (folder[0] != '/' && !memchr(folder + 1, '=', (size_t)(start - 1 - folder)))
            break;
        start = folder;
    }
    return sg_string_between(start, end);
}

sg_notation sg_source_notation(const sg_source *source)
{
    const char *format = source->options.date_format;
    sg_notation notation = {(char)source->layout.decimal, sg_data_date_order(&source->options),
                            format && strchr(format, '%') ? format : NULL, source->options.na};
    if (!format)
        notation.date_order = (sg_date_order)source->layout.date_order;
    if (!source->layout.delimiter)
        notation.decimal = '.';
    return notation;
}

size_t sg_groups_find(const sg_groups *groups, uint64_t row)
{
    size_t low = 0, high = groups->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (groups->ends[middle] > row)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

sg_phrase sg_source_place(const sg_source *source)
{
    sg_phrase place;
    const char *name = source->name ? source->name : "";
    size_t surplus = strlen(name) > 300 ? strlen(name) - 300 : 0;
    snprintf(place.text, sizeof place.text, "%s%.300s%s%s", surplus ? "..." : "", name + surplus,
             *name ? ", " : "", source->format->unit);
    return place;
}

sg_phrase sg_source_column(const sg_source *source, ptrdiff_t column)
{
    static const char *const sides[] = {"the label", "the weight", "the query id", "the offset"};
    sg_phrase phrase;
    if (column < 0)
        snprintf(phrase.text, sizeof phrase.text, "%s", sides[-column - 1]);
    else if (source->names.count)
        snprintf(phrase.text, sizeof phrase.text, "column '%s'",
                 SG_SHOW_NAME(sg_names_at(&source->names, (size_t)column)));
    else
        snprintf(phrase.text, sizeof phrase.text, "column %td", column);
    return phrase;
}

/* Takes the last extension off the name. */
static sg_string take_extension(sg_string *name)
{
    const char *end = name->data + name->size, *dot = memrchr(name->data, '.', name->size);
    *name = sg_string_between(name->data, dot ? dot : end);
    return sg_string_between(dot ? dot + 1 : end, end);
}

sg_string sg_path_extension(const char *path, sg_string *packing)
{
    sg_string name = sg_string_of(basename(path)), last = take_extension(&name);
    bool packed = sg_text_among(last, SG_GZIP_EXTENSIONS "|" SG_ZSTD_EXTENSIONS);
    if (packing)
        *packing = packed ? last : sg_string_of("");
    return packed ? take_extension(&name) : last;
}
