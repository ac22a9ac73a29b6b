/* Splits CSV text into fields. It copies nothing, and knows nothing of types. */
#ifndef SG_DATA_TEXT_CSV_H
#define SG_DATA_TEXT_CSV_H

#include "data/text/text.h"

typedef struct {
    const char *at, *end;
    char delimiter;
    uint64_t line; /* Of `at`. */
    /* Strict, the text is one record by RFC 4180. Otherwise LF, CRLF or CR ends a record, spaces may surround
     * a quoted field, and a quote inside a field is an ordinary byte. */
    bool strict;
    bool no_quotes;
    const char *problem; /* Set at the first malformed field, after which the text counts as ended. */
} sg_csv;

typedef struct {
    sg_string text; /* Without the quotes around it. */
    bool escaped;   /* It still has "" for each quote: see sg_csv_unescape. */
    bool last;      /* Of its record. */
    bool quoted;
} sg_csv_field;

/* Starts as {0}; free `fields`. */
typedef struct {
    sg_csv_field *fields;
    size_t count, capacity;
    uint64_t line;
} sg_csv_record;

static inline sg_csv sg_csv_of(sg_string text, char delimiter)
{
    return (sg_csv){text.data, text.data + text.size, delimiter, 1};
}

sg_csv_field sg_csv_next_field(sg_csv *csv);
/* The field's text, in *scratch if it has to change. */
sg_string sg_csv_unescape(const sg_csv_field *field, sg_buf *scratch);
/* Reads the next record that is more than a blank line; the count is 0 at the end of the text. */
SG_NODISCARD sg_status sg_csv_next_record(sg_csv *csv, sg_csv_record *record, sg_error *err);
/* The size of the whole records at the start of text that may go on. */
size_t sg_csv_frame(sg_string text, char delimiter);
size_t sg_frame_lines(sg_string text); /* The same for text without quotes. */
/* Appends a cell, quoted if need be. What a spreadsheet would run as a formula gets an apostrophe first. */
void sg_csv_write(sg_string text, sg_buf *out);

#endif
