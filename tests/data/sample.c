#include "tests/data/sample.h"

#include <stdlib.h>

sg_table *with_options(sg_table *table, const char *options)
{
    char *copy = strdup(options), *rest = copy;
    for (char *pair; (pair = strsep(&rest, " ")) && *pair;) {
        const char *name = strsep(&pair, "=");
        assert_ok(sg_table_set_option(table, name, pair, &test_error));
    }
    free(copy);
    return table;
}

sg_table *table_at(const char *path, const char *options)
{
    sg_table *table;
    assert_ok(sg_table_from_files(&path, 1, &table, &test_error));
    return with_options(table, options);
}

sg_table *table_of(const char *text, const char *options)
{
    return table_at(test_file("data", text), options);
}

static void assert_text(const char *road, const sg_buf *got, const char *want)
{
    const char *text = (const char *)got->data;
    size_t same = 0;
    while (text[same] && text[same] == want[same])
        same++;
    size_t from = same - SG_MIN(same, 80U);
    ck_assert_msg(text[same] == want[same], "%s: got '%.200s', want '%.200s'", road, text + from,
                  want + from);
}

reading assert_reads(sg_table *table, sg_label_use use, const char *rows)
{
    reading read;
    sg_buf scanned = {0};
    assert_ok(read_table(table, use, &read, &test_error));
    rows = rows ? rows : (const char *)read.loaded.data;
    assert_text("conformed", &read.conformed, rows);
    assert_text("loaded", &read.loaded, rows);
    assert_ok(scan_table(table, read.schema, true, 2, &scanned, &test_error));
    assert_text("scanned", &scanned, rows);
    sg_buf_release(&scanned);
    sg_table_free(table);
    return read;
}

void assert_rows(sg_table *table, const char *rows)
{
    reading read = assert_reads(table, SG_LABEL_NUMBER, rows);
    reading_release(&read);
}

void assert_refused(sg_table *table, sg_label_use use, sg_status status, const char *words)
{
    reading read;
    sg_status got = read_table(table, use, &read, &test_error);
    ck_assert_msg(got == status && strstr(test_error.message, words), "want '%s', got %s: %s", words,
                  sg_status_name(got), got ? test_error.message : (const char *)read.loaded.data);
    reading_release(&read);
    sg_table_free(table);
}

void assert_scans(sg_table *table, const sg_schema *schema, const char *rows)
{
    sg_buf scanned = {0};
    assert_ok(scan_table(table, schema, false, 1, &scanned, &test_error));
    assert_text("scanned", &scanned, rows);
    sg_buf_release(&scanned);
    sg_table_free(table);
}

void assert_scan_refused(sg_table *table, const sg_schema *schema, sg_status status, const char *words)
{
    sg_buf scanned = {0};
    sg_status got = scan_table(table, schema, false, 1, &scanned, &test_error);
    assert_fails(got, status, words);
    sg_buf_release(&scanned);
    sg_table_free(table);
}
