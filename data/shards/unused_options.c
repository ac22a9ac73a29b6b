/* Refuses options that no file's format takes, and warns of ignored partition folders. */
#include "data/shards/unused_options.h"

#include "common/base/log.h"
#include "data/formats/format.h"
#include "data/shards/shard_internal.h"

static bool has_files_of(const sg_format *format, sg_shard *const *shards, size_t n_shards)
{
    for (size_t i = 0; i < n_shards; i++)
        if (shards[i]->source->format == format)
            return true;
    return false;
}

sg_status sg_refuse_unused_options(const sg_data_options *options, sg_shard *const *shards, size_t n_shards,
                                   sg_error *err)
{
    const struct {
        const char *name;
        bool is_set;
        const sg_format *format;
    } rows[] = {
        {"delimiter", options->delimiter, &sg_format_csv},
        {"header", options->header, &sg_format_csv},
        {"skip-lines", options->skip_lines, &sg_format_csv},
        {"index-base", options->index_base, &sg_format_libsvm},
        {"dtype", options->dtype, &sg_format_raw},
        {"columns", options->columns, &sg_format_raw},
    };
    const sg_source *first = shards[0]->source;
    for (size_t i = 0; first->name && i < SG_COUNT(rows); i++)
        if (rows[i].is_set && !has_files_of(rows[i].format, shards, n_shards))
            return sg_fail(err, SG_EUSAGE, "--%s is for the format %s, and %s is read as %s; leave it out",
                           rows[i].name, rows[i].format->name, first->name, first->format->name);
    return SG_OK;
}

/* Empty if the file has a column for each of its folders' keys. */
static sg_string unused_key(const sg_source *source)
{
    for (const char *at = source->name + source->above_size, *slash; (slash = strchr(at, '/'));
         at = slash + 1) {
        const char *equals = memchr(at, '=', (size_t)(slash - at));
        if (equals && equals > at && sg_names_find(&source->names, sg_string_between(at, equals)) < 0)
            return sg_string_between(at, equals);
    }
    return sg_string_of("");
}

void sg_warn_of_unused_partition(sg_shard *const *shards, size_t n_shards)
{
    for (size_t i = 0; i < n_shards; i++) {
        const sg_source *source = shards[i]->source;
        sg_string key = source->path && !source->format->read ? unused_key(source) : sg_string_of("");
        if (key.size) {
            sg_log(SG_LOG_WARNING,
                   "only Parquet gets columns from its folders, so '%s' in %s is no feature; to learn from "
                   "it, write it into the files",
                   SG_SHOW(key), source->name);
            return;
        }
    }
}
