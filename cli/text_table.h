/* Text in aligned columns, for a terminal. Cells are made printable, so they may hold anyone's text. */
#ifndef SG_CLI_TEXT_TABLE_H
#define SG_CLI_TEXT_TABLE_H

#include "common/base/bytes.h"

enum { SG_TABLE_MAX_COLUMNS = 20 };

/* Starts with its alignment, and the rest zero. */
typedef struct {
    const char *alignment; /* 'l' or 'r' for each column. */
    sg_buf cells;          /* Each ends with a NUL. */
    size_t n_cells, widths[SG_TABLE_MAX_COLUMNS];
} sg_text_table;

/* Cells fill the rows from left to right. */
void sg_text_table_cell(sg_text_table *table, const char *format, ...) SG_PRINTF(2);
/* A cell for each of the texts between '|'. */
void sg_text_table_cells(sg_text_table *table, const char *texts);
/* Appends the rows, indented, and releases the table. */
void sg_text_table_finish(sg_text_table *table, sg_buf *out);

#endif
