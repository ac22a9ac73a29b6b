/* Every file reader, from the first look at a file to its chunks. The first byte picks a format and options.
 * Rows must come out the same whether the schema was known before they were loaded or after. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "tests/data/pipeline.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_OPTIONS = 8, MAX_FEATURES_SCANNED = 10000 };

static const char *const settings[][MAX_OPTIONS] = {
    {"format", "csv", "label", "0"},
    {"label", "y"},
    {"label", "y", "weight", "w", "query", "q", "na", "-1"},
    {"label", "y", "categorical", "a", "date-format", "%d/%m/%Y", "decimal", "comma"},
    {"label", "y", "label", "a", "offset", "w", "encoding", "utf-16"},
    {"format", "libsvm"},
    {"format", "libsvm", "absent", "missing", "index-base", "0"},
    {"format", "npy", "label", "0", "categorical", "1"},
    {"format", "raw", "label", "0", "columns", "3", "dtype", "int16"},
    {"format", "tfrecord", "label",
     "y"}, /* Last: its records are given checksums, which no fuzzer would find. */
};

static char path[] = "/tmp/statgrove-fuzz-XXXXXX";

static void remove_file(void)
{
    unlink(path);
}

static void put_checked(sg_bytes bytes, sg_buf *out)
{
    uint32_t crc = sg_crc32c(0, bytes), masked = (crc >> 15 | crc << 17) + 0xa282ead8U;
    sg_buf_put(out, bytes.data, bytes.size);
    sg_buf_put(out, &masked, sizeof masked);
}

static void write_file(sg_bytes contents, bool as_records)
{
    static int fd = -1;
    if (fd < 0) {
        fd = mkstemp(path);
        atexit(remove_file);
    }
    sg_buf records = {0};
    for (sg_cursor in = sg_cursor_of(contents); as_records && in.left;) {
        sg_bytes record = sg_cursor_sized(&in);
        uint64_t size = record.size;
        put_checked((sg_bytes){(const uint8_t *)&size, sizeof size}, &records);
        put_checked(record, &records);
    }
    contents = as_records ? sg_buf_bytes(&records) : contents;
    bool written =
        (!contents.size || pwrite(fd, contents.data, contents.size, 0) == (ssize_t)contents.size) &&
        ftruncate(fd, (off_t)contents.size) == 0;
    assert(written);
    sg_buf_release(&records);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    size_t choice = data[0] % SG_COUNT(settings);
    write_file((sg_bytes){data + 1, size - 1}, choice + 1 == SG_COUNT(settings));
    sg_table *table;
    sg_error err;
    sg_status rc = sg_table_from_files((const char *[]){path}, 1, &table, &err);
    for (size_t i = 0; rc == SG_OK && i < MAX_OPTIONS && settings[choice][i]; i += 2)
        rc = sg_table_set_option(table, settings[choice][i], settings[choice][i + 1], &err);
    assert(rc == SG_OK);
    reading read;
    sg_buf scanned = {0};
    if (read_table(table, data[0] & 128 ? SG_LABEL_NUMBER : SG_LABEL_CLASS, &read, &err) == SG_OK) {
        assert(strcmp((const char *)read.conformed.data, (const char *)read.loaded.data) == 0);
        if (read.schema->n_features < MAX_FEATURES_SCANNED)
            scan_table(table, read.schema, size & 1, 1, &scanned, &err);
    }
    sg_buf_release(&scanned);
    reading_release(&read);
    sg_table_free(table);
    return 0;
}
