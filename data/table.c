/* The public table API: files, arrays or Arrow streams, with their options. */
#include "data/table.h"

#include <stdlib.h>

#include "data/formats/arrow.h"
#include "data/formats/format.h"
#include "data/formats/list_files.h"

struct sg_table {
    sg_source *source; /* The arrays; for files, only the options. */
    sg_files files;
};

sg_status sg_table_new(const sg_format *format, size_t n_rows, size_t n_columns, sg_table **out,
                       sg_error *err)
{
    *out = NULL;
    if (n_columns > SG_MAX_COLUMNS)
        return sg_fail(err, SG_ELIMIT, "the table has more than the limit of %d columns", SG_MAX_COLUMNS);
    if (!(*out = calloc(1, sizeof **out)))
        return sg_fail_memory(err);
    SG_TRY(SG_KEEP_IF_OK(sg_source_new(&(*out)->source, err), out, free));
    (*out)->source->format = format;
    (*out)->source->arrays.n_rows = n_rows;
    (*out)->source->layout.n_columns = n_columns;
    return SG_OK;
}

void sg_table_free(sg_table *table)
{
    if (!table)
        return;
    sg_files_release(&table->files);
    sg_arrow_free(table->source->arrays.arrow);
    sg_source_release(table->source);
    free(table);
}

sg_status sg_table_from_files(const char *const *paths, size_t n_paths, sg_table **out, sg_error *err)
{
    SG_TRY(sg_table_new(NULL, 0, 0, out, err));
    return SG_KEEP_IF_OK(sg_files_find(&(*out)->files, paths, n_paths, err), out, sg_table_free);
}

sg_status sg_table_open(char *const *paths, size_t n_paths, const sg_data_options *options, sg_table **out,
                        sg_error *err)
{
    *out = NULL;
    SG_TRY(sg_data_options_check(options, err));
    SG_TRY(sg_table_from_files((const char *const *)paths, n_paths, out, err));
    return SG_KEEP_IF_OK(sg_data_options_copy(&(*out)->source->options, options, err), out, sg_table_free);
}

sg_status sg_table_reopen(const sg_table *table, const sg_data_options *options, sg_table **out,
                          sg_error *err)
{
    SG_TRY(sg_table_new(NULL, 0, 0, out, err));
    SG_TRY(SG_KEEP_IF_OK(sg_files_copy(&(*out)->files, &table->files, err), out, sg_table_free));
    return SG_KEEP_IF_OK(sg_data_options_copy(&(*out)->source->options, options, err), out, sg_table_free);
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
    (*out)->source->arrays.dense =
        (sg_strided_matrix){values ? values : "", dtype, row_stride, column_stride};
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
    return SG_KEEP_IF_OK(sg_csr_check((*out)->source, UINT64_MAX, err), out, sg_table_free);
}

sg_status sg_table_from_arrow(struct ArrowArrayStream *stream, sg_table **out, sg_error *err)
{
    sg_status rc = sg_table_new(&sg_format_arrow, 0, 0, out, err);
    if (rc == SG_OK)
        rc = SG_KEEP_IF_OK(sg_arrow_import(stream, (*out)->source, err), out, sg_table_free);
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
    return SG_ON_FAILURE(rc, sg_names_release(&source->names));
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
    return &table->files.paths;
}

sg_status sg_table_locate_file(const sg_table *table, size_t index, sg_source **out, sg_error *err)
{
    const char *path = table->files.paths.items[index];
    const sg_object *listed = sg_object_list_find(&table->files.objects, path);
    sg_known_object known = {listed ? listed->version : (sg_object_version){0},
                             !table->files.may_have_sidecars};
    SG_TRY(sg_source_of_file(path, listed ? &known : NULL, index, &table->source->options, out, err));
    (*out)->above_size = table->files.above_size;
    return SG_OK;
}

sg_source *sg_table_arrays(const sg_table *table)
{
    return table->source->format ? table->source : NULL;
}
