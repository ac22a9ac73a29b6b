/* What the rest of the library may ask of a table. */
#ifndef SG_DATA_TABLE_H
#define SG_DATA_TABLE_H

#include <statgrove/data.h>

#include "data/options.h"

struct sg_format;
struct sg_source;

/* A table in memory, whose arrays the caller fills in; or, with no format, one of no files yet. */
SG_NODISCARD sg_status sg_table_new(const struct sg_format *format, size_t n_rows, size_t n_columns,
                                    sg_table **out, sg_error *err);
/* sg_table_from_files, with a copy of the options. */
SG_NODISCARD sg_status sg_table_open(char *const *paths, size_t n_paths, const sg_data_options *options,
                                     sg_table **out, sg_error *err);
/* The same files as `table` has, with a copy of other options. */
SG_NODISCARD sg_status sg_table_reopen(const sg_table *table, const sg_data_options *options, sg_table **out,
                                       sg_error *err);
const sg_data_options *sg_table_options(const sg_table *table);
/* Its files, with folders and globs expanded, sorted; "-" is the standard input. None for one in memory. */
const sg_text_list *sg_table_paths(const sg_table *table);
/* A source for one of those files, which is looked up and not read. The caller releases it. */
SG_NODISCARD sg_status sg_table_locate_file(const sg_table *table, size_t index, struct sg_source **out,
                                            sg_error *err);
struct sg_source *sg_table_arrays(const sg_table *table); /* NULL for files. */

#endif
