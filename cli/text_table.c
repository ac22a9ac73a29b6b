/* Measures cells in terminal columns, and pads them to align. */
#include "cli/text_table.h"

#include <stdarg.h>
#include <string.h>
#include <utf8proc.h>

#include "common/base/log.h"
#include "common/base/memory.h"

/* Of valid UTF-8, on a terminal. */
static size_t width_of(const char *text)
{
    size_t width = 0;
    utf8proc_int32_t code;
    for (utf8proc_ssize_t size; *text && (size = utf8proc_iterate((const uint8_t *)text, -1, &code)) > 0;
         text += size)
        width += (size_t)utf8proc_charwidth(code);
    return width;
}

void sg_text_table_cell(sg_text_table *table, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    size_t start = table->cells.size, *width = &table->widths[table->n_cells++ % strlen(table->alignment)];
    sg_buf_printable(&table->cells, sg_bytes_of_text(text));
    sg_buf_put(&table->cells, "", 1);
    if (!table->cells.failed)
        *width = SG_MAX(*width, width_of((const char *)table->cells.data + start));
}

void sg_text_table_cells(sg_text_table *table, const char *texts)
{
    do {
        size_t size = strcspn(texts, "|");
        sg_text_table_cell(table, "%.*s", (int)size, texts);
        texts += size;
    } while (*texts++);
}

void sg_text_table_finish(sg_text_table *table, sg_buf *out)
{
    size_t n_columns = strlen(table->alignment), gap = 0;
    const char *cell = (const char *)table->cells.data;
    out->failed |= table->cells.failed;
    for (size_t i = 0; i < table->n_cells && !out->failed; i++, cell += strlen(cell) + 1) {
        size_t column = i % n_columns, spare = table->widths[column] - width_of(cell);
        size_t before = table->alignment[column] == 'r' ? spare : 0;
        gap += 2 + before;
        if (cell[0]) { /* Blanks wait for text, so that no line ends with them. */
            sg_buf_printf(out, "%*s%s", (int)gap, "", cell);
            gap = 0;
        }
        gap += spare - before;
        if (column + 1 == n_columns) {
            sg_buf_printf(out, "\n");
            gap = 0;
        }
    }
    sg_buf_release(&table->cells);
}
