#include "common/data/table.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/data/format.h"
#include "common/data/formats/arrow.h"

struct sg_table {
    sg_source *source; /* The arrays; for files, only the options. */
    sg_text_list paths;
    size_t paths_capacity;
};

sg_status sg_table_new(const sg_format *format, size_t n_rows, size_t n_columns, sg_table **out,
                       sg_error *err)
{
    *out = NULL;
    if (n_columns > SG_MAX_COLUMNS)
        return sg_fail(err, SG_ELIMIT, "the table has more than the limit of %d columns", SG_MAX_COLUMNS);
    sg_table *table = calloc(1, sizeof *table);
    if (!table || !(table->source = sg_source_new())) {
        free(table);
        return sg_fail_memory(err);
    }
    table->source->format = format;
    table->source->arrays.n_rows = n_rows;
    table->source->layout.n_columns = n_columns;
    *out = table;
    return SG_OK;
}

void sg_table_free(sg_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->paths.count; i++)
        free(table->paths.items[i]);
    free(table->paths.items);
    sg_arrow_free(table->source->arrays.arrow);
    sg_source_release(table->source);
    free(table);
}

static sg_status keep_if_ok(sg_status status, sg_table **table)
{
    if (status != SG_OK) {
        sg_table_free(*table);
        *table = NULL;
    }
    return status;
}

static sg_status add_file(sg_table *table, const char *path, sg_error *err)
{
    sg_text_list *paths = &table->paths;
    if (!SG_GROW(paths->items, table->paths_capacity, paths->count + 1) ||
        !(paths->items[paths->count] = strdup(path)))
        return sg_fail_memory(err);
    paths->count++;
    return SG_OK;
}

/* Hidden files, markers such as _SUCCESS, and the group sizes that go with another file. */
static bool is_data(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return name[0] != '.' && name[0] != '_' && (!dot || strcmp(dot, ".query") != 0);
}

static sg_status add_folder(sg_table *table, const char *path, sg_error *err)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    sg_status rc = walk ? SG_OK : sg_fail_errno(err, "cannot list %s", path);
    for (FTSENT *entry; rc == SG_OK && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level && !is_data(entry->fts_name)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (kind == FTS_F) {
            rc = add_file(table, entry->fts_path, err);
        } else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS || kind == FTS_SLNONE) {
            errno = kind == FTS_SLNONE ? ENOENT : entry->fts_errno;
            rc = sg_fail_errno(err, "cannot read %s", entry->fts_path);
        }
    }
    if (walk)
        fts_close(walk);
    return rc;
}

static sg_status add_path(sg_table *table, const char *path, bool may_be_glob, sg_error *err)
{
    struct stat info;
    if (strcmp(path, "-") == 0)
        return add_file(table, path, err);
    SG_TRY(sg_path_check(path, err));
    if (stat(path, &info) == 0)
        return S_ISDIR(info.st_mode) ? add_folder(table, path, err) : add_file(table, path, err);
    if (!may_be_glob || !strpbrk(path, "*?[{"))
        return sg_fail_errno(err, "cannot open %s", path);
    glob_t found = {0};
    int result = glob(path, GLOB_BRACE, NULL, &found);
    sg_status rc = result && result != GLOB_NOMATCH ? sg_fail(err, SG_EIO, "cannot expand %s", path) : SG_OK;
    for (size_t i = 0; rc == SG_OK && i < found.gl_pathc; i++)
        if (is_data(found.gl_pathv[i]))
            rc = add_path(table, found.gl_pathv[i], false, err);
    globfree(&found);
    return rc;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static sg_status add_paths(sg_table *table, const char *const *paths, size_t n_paths, sg_error *err)
{
    if (!n_paths)
        return sg_fail(err, SG_EUSAGE, "name the data: files, folders, or - for the standard input");
    for (size_t i = 0; i < n_paths; i++) {
        size_t before = table->paths.count;
        SG_TRY(add_path(table, paths[i], true, err));
        if (table->paths.count == before)
            return sg_fail(err, SG_ENOTFOUND, "no data files in %s", paths[i]);
    }
    qsort(table->paths.items, table->paths.count, sizeof *table->paths.items, compare_paths);
    return SG_OK;
}

sg_status sg_table_from_files(const char *const *paths, size_t n_paths, sg_table **out, sg_error *err)
{
    SG_TRY(sg_table_new(NULL, 0, 0, out, err));
    return keep_if_ok(add_paths(*out, paths, n_paths, err), out);
}

sg_status sg_table_open(char *const *paths, size_t n_paths, const sg_data_options *options, sg_table **out,
                        sg_error *err)
{
    *out = NULL;
    SG_TRY(sg_data_options_check(options, err));
    SG_TRY(sg_table_from_files((const char *const *)paths, n_paths, out, err));
    return keep_if_ok(sg_data_options_copy(&(*out)->source->options, options, err), out);
}

static sg_status check_vector(const char *what, sg_vector vector, bool empty, sg_error *err)
{
    if ((unsigned)vector.dtype >= SG_COMPLEX64)
        return sg_fail(err, SG_ETYPE, "%s must be real numbers, not %s", what, sg_dtype_name(vector.dtype));
    return vector.data || empty ? SG_OK : sg_fail(err, SG_EINVAL, "%s are NULL", what);
}

sg_status sg_table_from_dense(const void *values, sg_dtype dtype, size_t n_rows, size_t n_columns,
                              ptrdiff_t row_stride, ptrdiff_t column_stride, sg_table **out, sg_error *err)
{
    *out = NULL;
    SG_TRY(check_vector("the values", (sg_vector){values, dtype}, !n_rows || !n_columns, err));
    SG_TRY(sg_table_new(&sg_format_dense, n_rows, n_columns, out, err));
    (*out)->source->arrays.dense = (sg_matrix){values ? values : "", dtype, row_stride, column_stride};
    return SG_OK;
}

sg_status sg_table_from_csr(const void *row_starts, sg_dtype row_start_dtype, const void *columns,
                            sg_dtype column_dtype, const void *values, sg_dtype value_dtype, size_t n_rows,
                            size_t n_columns, sg_table **out, sg_error *err)
{
    SG_TRY(sg_table_new(&sg_format_csr, n_rows, n_columns, out, err));
    sg_arrays *arrays = &(*out)->source->arrays;
    arrays->row_starts = (sg_vector){row_starts, row_start_dtype};
    arrays->columns = (sg_vector){columns, column_dtype};
    arrays->values = (sg_vector){values, value_dtype};
    return keep_if_ok(sg_csr_check((*out)->source, UINT64_MAX, err), out);
}

sg_status sg_table_from_arrow(struct ArrowArrayStream *stream, sg_table **out, sg_error *err)
{
    sg_status rc = sg_table_new(&sg_format_arrow, 0, 0, out, err);
    if (rc == SG_OK)
        rc = keep_if_ok(sg_arrow_import(stream, (*out)->source, err), out);
    if (stream->release)
        stream->release(stream);
    return rc;
}

sg_status sg_table_set_option(sg_table *table, const char *name, const char *value, sg_error *err)
{
    sg_options group = sg_data_options_group(&table->source->options);
    SG_TRY(sg_options_set(&group, 1, name, value, err));
    return sg_data_options_check(&table->source->options, err);
}

static sg_status set_side(sg_table *table, int side, const char *what, sg_vector vector, sg_error *err)
{
    sg_source *source = table->source;
    if (!source->format)
        return sg_fail(err, SG_EINVAL, "%s of files are a column: name it with sg_table_set_option", what);
    SG_TRY(check_vector(what, vector, !source->arrays.n_rows, err));
    source->arrays.sides[-side - 1] = vector;
    source->layout.sides |= SG_SIDE_BIT(side);
    return SG_OK;
}

sg_status sg_table_set_labels(sg_table *table, const void *labels, sg_dtype dtype, sg_error *err)
{
    return sg_table_set_label_matrix(table, labels, dtype, 1, err);
}

sg_status sg_table_set_label_matrix(sg_table *table, const void *labels, sg_dtype dtype, size_t n_labels,
                                    sg_error *err)
{
    if (n_labels < 1 || n_labels > SG_MAX_LABELS)
        return sg_fail(err, SG_ELIMIT, "a row has 1 to %d labels, not %zu", SG_MAX_LABELS, n_labels);
    SG_TRY(set_side(table, SG_SIDE_LABEL, "the labels", (sg_vector){labels, dtype}, err));
    table->source->layout.more_labels = n_labels - 1;
    return SG_OK;
}

sg_status sg_table_set_offsets(sg_table *table, const void *offsets, sg_dtype dtype, sg_error *err)
{
    return set_side(table, SG_SIDE_OFFSET, "the offsets", (sg_vector){offsets, dtype}, err);
}

sg_status sg_table_set_weights(sg_table *table, const void *weights, sg_dtype dtype, sg_error *err)
{
    return set_side(table, SG_SIDE_WEIGHT, "the weights", (sg_vector){weights, dtype}, err);
}

sg_status sg_table_set_queries(sg_table *table, const void *query_ids, sg_dtype dtype, sg_error *err)
{
    return set_side(table, SG_SIDE_QUERY, "the query ids", (sg_vector){query_ids, dtype}, err);
}

sg_status sg_table_set_names(sg_table *table, const char *const *names, sg_error *err)
{
    sg_source *source = table->source;
    if (!names && source->format) {
        sg_names_release(&source->names);
        return SG_OK;
    }
    if (source->format != &sg_format_dense)
        return sg_fail(err, SG_EINVAL, "only the columns of a dense array can be given names");
    sg_status rc = SG_OK;
    sg_names_release(&source->names);
    for (size_t i = 0; i < source->layout.n_columns && rc == SG_OK; i++)
        rc = names[i] && *names[i] ? sg_names_add(&source->names, sg_string_of(names[i]), err)
                                   : sg_fail(err, SG_EINVAL, "the name of column %zu is empty", i);
    if (rc != SG_OK)
        sg_names_release(&source->names);
    return rc;
}

sg_status sg_table_set_categorical(sg_table *table, size_t column, sg_error *err)
{
    if (!table->source->format)
        return sg_fail(err, SG_EINVAL, "for files, name categorical columns with sg_table_set_option");
    return sg_source_set_categorical(table->source, column, err);
}

const sg_data_options *sg_table_options(const sg_table *table)
{
    return &table->source->options;
}

const sg_text_list *sg_table_paths(const sg_table *table)
{
    return &table->paths;
}

sg_source *sg_table_arrays(const sg_table *table)
{
    return table->source->format ? table->source : NULL;
}
