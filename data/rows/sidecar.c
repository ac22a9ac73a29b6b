/* Reads the weights, offsets and group sizes in files beside the data. */
#include "data/rows/sidecar.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/number.h"
#include "data/io/format_interface.h"
#include "data/text/csv.h"

#define MAX_SIDECAR_BYTES ((size_t)1 << 30)

/* Groups come first, since XGBoost's weights may be those of groups. */
static const struct {
    const char *extension;
    int side;
} kinds[] = {
    {"query", SG_SIDE_QUERY}, {"group", SG_SIDE_QUERY},        {"weight", SG_SIDE_WEIGHT},
    {"init", SG_SIDE_OFFSET}, {"base_margin", SG_SIDE_OFFSET},
};

bool sg_is_sidecar(const char *path)
{
    sg_string extension = sg_path_extension(path, NULL);
    for (size_t i = 0; i < SG_COUNT(kinds); i++)
        if (sg_string_equal(extension, sg_string_of(kinds[i].extension)))
            return true;
    return false;
}

bool sg_source_has_sidecars(const sg_source *source)
{
    return source->groups.count || source->weights.count || source->offsets.count;
}

/* A store denies that a key is missing to those who may not list it. */
static sg_status look_for(const char *path, bool *exists, sg_error *err)
{
    sg_status rc = sg_file_exists(path, exists, err);
    return sg_is_object_url(path) && rc != SG_EAUTH ? rc : SG_OK;
}

/* For a.libsvm.gz: a.libsvm.gz.weight, a.libsvm.weight or a.weight, each perhaps compressed in the same way.
 */
static sg_status find(const char *data, const char *extension, char path[PATH_MAX], bool *is_found,
                      sg_error *err)
{
    *is_found = false;
    sg_string packing;
    sg_path_extension(data, &packing);
    const char *file_name = basename(data), *end = data + strlen(data);
    for (int i = 0; i < 3 && end && !*is_found; i++) {
        for (int packed = 0; packed <= (packing.size > 0) && !*is_found; packed++)
            if (sg_path_format(path, NULL, "%.*s.%s%s%s", (int)(end - data), data, extension,
                               packed ? "." : "", packed ? packing.data : "") == SG_OK &&
                strcmp(path, data) != 0)
                SG_TRY(look_for(path, is_found, err));
        const char *dot = memrchr(file_name, '.', (size_t)(end - file_name));
        end = dot && sg_text_among(sg_string_between(dot + 1, end), "gz|zst|libsvm|svm|svmlight|txt") ? dot
                                                                                                      : NULL;
    }
    return SG_OK;
}

static bool append(sg_row_values *values, double value)
{
    if (!SG_GROW(values->items, values->capacity, values->count + 1))
        return false;
    values->items[values->count++] = value;
    return true;
}

static sg_status add_group(sg_groups *groups, sg_string word, sg_error *err)
{
    double size; /* numpy.savetxt writes 12 as 1.2e+01. */
    if (!sg_parse_double(word.data, word.data + word.size, &size) || !(size >= 0 && size < 1e9) ||
        size != floor(size))
        return sg_fail(err, SG_EPARSE, "'%s' is not the size of a group", SG_SHOW(word));
    if (!SG_GROW(groups->ends, groups->capacity, groups->count + 1))
        return sg_fail_memory(err);
    groups->ends[groups->count] = (groups->count ? groups->ends[groups->count - 1] : 0) + (uint64_t)size;
    groups->count++;
    return SG_OK;
}

static sg_status add_line(sg_source *source, int side, sg_string line, sg_error *err)
{
    const char *comment = memchr(line.data, '#', line.size);
    line = sg_trim(comment ? sg_string_between(line.data, comment) : line);
    while (side == SG_SIDE_QUERY && line.size) {
        sg_string word = {line.data};
        while (word.size < line.size && !sg_is_blank(line.data[word.size]))
            word.size++;
        SG_TRY(add_group(&source->groups, word, err));
        line = sg_trim(sg_string_between(word.data + word.size, line.data + line.size));
    }
    double value;
    if (!line.size)
        return SG_OK;
    if (!sg_parse_double(line.data, line.data + line.size, &value) || !isfinite(value) ||
        (side == SG_SIDE_WEIGHT && value < 0))
        return sg_fail(err, SG_EPARSE, "'%s' is not one %s", SG_SHOW(line),
                       side == SG_SIDE_WEIGHT ? "weight of 0 or more" : "offset");
    return append(side == SG_SIDE_WEIGHT ? &source->weights : &source->offsets, value) ? SG_OK
                                                                                       : sg_fail_memory(err);
}

static sg_status read_file(sg_source *source, int side, const char *path, sg_error *err)
{
    SG_SCOPED(sg_buf) text = {0};
    SG_TRY(sg_input_read_file(path, MAX_SIDECAR_BYTES, &text, err));
    sg_csv lines = sg_csv_of(sg_text_without_mark(sg_string_of_bytes(sg_buf_bytes(&text))), '\0');
    lines.no_quotes = true;
    while (lines.at < lines.end) {
        uint64_t line = lines.line;
        sg_string text_of_line = sg_csv_next_field(&lines).text;
        SG_TRY(
            sg_error_wrap(err, add_line(source, side, text_of_line, err), "%s, line %" PRIu64, path, line));
    }
    return SG_OK;
}

static sg_status spread_group_weights(sg_source *source, sg_error *err)
{
    const sg_groups *groups = &source->groups;
    sg_row_values of_groups = source->weights;
    if (!groups->count || of_groups.count != groups->count ||
        groups->ends[groups->count - 1] <= groups->count)
        return SG_OK;
    bool ok = true;
    source->weights = (sg_row_values){0};
    for (size_t i = 0; i < groups->count; i++)
        while (ok && source->weights.count < groups->ends[i])
            ok = append(&source->weights, of_groups.items[i]);
    free(of_groups.items);
    return ok ? SG_OK : sg_fail_memory(err);
}

sg_status sg_sidecars_read(sg_source *source, sg_error *err)
{
    const sg_data_options *options = &source->options;
    for (size_t i = 0; source->path && source->layout.n_columns && i < SG_COUNT(kinds); i++) {
        int side = kinds[i].side;
        const char *column = side == SG_SIDE_QUERY    ? options->query
                             : side == SG_SIDE_WEIGHT ? options->weight
                                                      : options->offset;
        char path[PATH_MAX];
        if (source->layout.sides & SG_SIDE_BIT(side) || (column && !source->format->sparse) ||
            (source->object && source->object->lacks_sidecars))
            continue;
        bool is_found;
        SG_TRY(find(source->name, kinds[i].extension, path, &is_found, err));
        if (!is_found)
            continue;
        SG_TRY(read_file(source, side, path, err));
        if (side == SG_SIDE_QUERY    ? source->groups.count
            : side == SG_SIDE_WEIGHT ? source->weights.count
                                     : source->offsets.count)
            source->layout.sides |= SG_SIDE_BIT(side);
    }
    return spread_group_weights(source, err);
}

sg_status sg_sidecars_check(const sg_source *source, uint64_t n_rows, bool all, sg_error *err)
{
    const sg_groups *groups = &source->groups;
    const struct {
        int side;
        uint64_t n_rows;
        const char *file;
    } sidecars[] = {
        {SG_SIDE_QUERY, groups->count ? groups->ends[groups->count - 1] : n_rows, ".query or .group"},
        {SG_SIDE_WEIGHT, source->weights.first_row + source->weights.count, ".weight"},
        {SG_SIDE_OFFSET, source->offsets.first_row + source->offsets.count, ".init or .base_margin"},
    };
    for (size_t i = 0; i < SG_COUNT(sidecars); i++)
        if (source->layout.sides & SG_SIDE_BIT(sidecars[i].side) &&
            (n_rows > sidecars[i].n_rows || (all && n_rows < sidecars[i].n_rows)))
            return sg_fail(err, SG_ESHAPE, "%s has %s rows than the %" PRIu64 " in its %s file", source->name,
                           n_rows > sidecars[i].n_rows ? "more" : "fewer", sidecars[i].n_rows,
                           sidecars[i].file);
    return SG_OK;
}

static void put_value(sg_rows *rows, int side, const sg_row_values *values, uint64_t row_in_file)
{
    uint64_t index = row_in_file - values->first_row;
    if (values->count)
        sg_rows_put_numbers(rows, 0, side, index < values->count ? &values->items[index] : &(double){NAN}, 1);
}

void sg_sidecars_put(sg_rows *rows, uint64_t row_in_file)
{
    const sg_source *source = rows->source;
    if (source->groups.count)
        sg_rows_put_integer(
            rows, 0, SG_SIDE_QUERY,
            (int64_t)(source->groups.first_id + sg_groups_find(&source->groups, row_in_file)));
    put_value(rows, SG_SIDE_WEIGHT, &source->weights, row_in_file);
    put_value(rows, SG_SIDE_OFFSET, &source->offsets, row_in_file);
}
