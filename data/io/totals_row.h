/* Spreadsheets often end with a row of sums, which says so in its first cell. */
#ifndef SG_DATA_IO_TOTALS_ROW_H
#define SG_DATA_IO_TOTALS_ROW_H

#include "data/io/source.h"

/* Takes the cell, and how an option names its column. */
#define SG_TOTALS_ROW "'%s' marks a row of totals; remove it or, if it is data, give --categorical %s"

static inline bool sg_text_means_total(sg_string text)
{
    return text.size >= 5 && sg_text_among(text, "total|total:|totals|grand total");
}

/* Whether the first column is declared to hold categories, so that it may hold any word. */
bool sg_source_allows_totals(const sg_source *source);

/* Starts as {0}. */
typedef struct {
    uint64_t line; /* 0 unless the latest row is one of totals. */
    sg_shown word;
} sg_totals_row;

/* Notes the last row among CSV records that start at `first_line`, if they have any. */
void sg_totals_note(sg_totals_row *last, const sg_source *source, sg_string records, uint64_t first_line);
/* At the end of the file. */
SG_NODISCARD sg_status sg_totals_check(const sg_totals_row *last, const sg_source *source, sg_error *err);
sg_phrase sg_totals_remark(const sg_source *source, const char *word); /* SG_TOTALS_ROW, filled in. */

#endif
