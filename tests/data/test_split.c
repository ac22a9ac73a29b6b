/* Bundles of small files, and shards of one compressed file. */
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#include "common/base/parallel.h"
#include "tests/data/sample.h"

enum { N_FILES = 300, N_LONG_ROWS = 1500, NOISE_BYTES = 1600 };

static void write_bytes(const char *name, const void *data, size_t size)
{
    FILE *file = fopen(test_path(name), "wb");
    ck_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

/* The fingerprints that count in a job's, which earlier releases took of the shards by file. */
static size_t assert_same_job(const sg_table *table)
{
    sg_buf prints[2] = {{0}};
    size_t n_shards = 0;
    for (int by_file = 0; by_file < 2; by_file++) {
        SG_SCOPED(sg_shard_list) shards = {0};
        assert_ok((by_file ? sg_table_split_by_file : sg_table_split)(table, NULL, 2, &shards, &test_error));
        n_shards = by_file ? n_shards : shards.count;
        const sg_shard *part;
        for (size_t i = 0; i < shards.count; i++)
            for (size_t k = 0; (part = sg_shard_part(shards.items[i], k)) && sg_shard_starts_contents(part);
                 k++)
                sg_buf_uint(&prints[by_file], sg_shard_fingerprint(part));
    }
    ck_assert(!sg_bytes_compare(sg_buf_bytes(&prints[0]), sg_buf_bytes(&prints[1])));
    sg_buf_release(&prints[0]);
    sg_buf_release(&prints[1]);
    return n_shards;
}

/* Some files have another order of columns, a title, no last line end, or no rows. */
static sg_table *small_files(int odd_one, const char *odd_row, sg_buf *rows)
{
    for (int i = 0; i < N_FILES; i++) {
        char name[32], text[128];
        snprintf(name, sizeof name, "part-%03d.csv", i);
        if (i % 97 == 50)
            snprintf(text, sizeof text, "y,x\n%d,%d.5\n", i % 2, i);
        else if (i % 89 == 7)
            snprintf(text, sizeof text, "x,y\n");
        else
            snprintf(text, sizeof text, "%sx,y\n%d.5,%d%s", i % 31 == 3 ? "Sales\n" : "", i, i % 2,
                     i == odd_one ? odd_row
                     : i % 5      ? "\n"
                                  : "");
        write_bytes(name, text, strlen(text));
        if (rows && i % 89 != 7)
            sg_buf_printf(rows, "%d.5 -> %d;", i, i % 2);
    }
    return table_at(test_path("part-*.csv"), "label=y");
}

START_TEST(small_files_of_one_layout_share_shards)
{
    SG_SCOPED(sg_buf) rows = {0};
    sg_table *table = small_files(-1, NULL, &rows);
    ck_assert_uint_lt(assert_same_job(table), N_FILES / 10);
    assert_rows(table, (char *)rows.data);
}
END_TEST

/* The parser finds the first, and only the profile of all files the second. */
START_TEST(a_fault_in_a_bundle_is_given_its_own_file_and_line)
{
    assert_refused(small_files(201, "\n\n1,2,3\n", NULL), SG_LABEL_NUMBER, SG_EPARSE,
                   "part-201.csv, line 4: 3 fields");
    assert_refused(small_files(201, "\n\n1..5,1\n", NULL), SG_LABEL_NUMBER, SG_ETYPE, "part-201.csv, line 4");
}
END_TEST

START_TEST(a_change_to_any_file_of_a_bundle_is_noticed)
{
    SG_SCOPED(sg_shard_list) shards = {0};
    sg_table *table = small_files(-1, NULL, NULL);
    assert_ok(sg_table_split(table, NULL, 1, &shards, &test_error));
    sg_table_free(table);
    sg_rows *rows;
    test_file("part-002.csv", "x,y\n2.6,0\n");
    assert_fails(sg_shard_check(shards.items[0], &test_error), SG_ECORRUPT, "part-002.csv does not hold");
    assert_fails(sg_rows_load(shards.items[0], NULL, NULL, &rows, &test_error), SG_ECORRUPT,
                 "part-002.csv does not hold");
}
END_TEST

/* Over a megabyte once it is packed. Each row has a line end between quotes, and the gzip file many members.
 */
static sg_table *large_packed_file(int kind, uint64_t seed, sg_buf *rows)
{
    SG_SCOPED(sg_buf) text = {0}, packed = {0};
    test_random random = {seed};
    sg_buf_printf(&text, "x,note,y\n");
    for (int i = 0; i < N_LONG_ROWS; i++) {
        char noise[NOISE_BYTES + 1] = "";
        for (size_t k = 0; k < NOISE_BYTES; k++)
            noise[k] = (char)('A' + random_below(&random, 26));
        sg_buf_printf(&text, "%d.5,\"a\n%s\",%d\n", i, noise, i % 2);
        sg_buf_printf(rows, "%d.5 -> %d;", i, i % 2);
    }
    if (kind == 0) {
        size_t room = ZSTD_compressBound(text.size);
        void *to = sg_buf_extend(&packed, room);
        write_bytes("large", to, ZSTD_compress(to, room, text.data, text.size, 1));
    }
    for (size_t at = 0, size = 1; kind == 1 && at < text.size; at += size, size = size * 3 % 50021) {
        gzFile member = gzopen(test_path("large"), at ? "ab1" : "wb1");
        if (!member || !gzwrite(member, text.data + at, (unsigned)SG_MIN(size, text.size - at)) ||
            gzclose(member))
            ck_abort_msg("cannot write");
    }
    return table_at(test_path("large"), "label=y ignore=note");
}

static sg_status check_backwards(void *context, size_t index, int thread, sg_error *err)
{
    (void)thread;
    const sg_shard_list *shards = context;
    return sg_shard_check(shards->items[shards->count - 1 - index % shards->count], err);
}

START_TEST(a_large_compressed_file_is_cut_and_read_in_any_order)
{
    SG_SCOPED(sg_buf) rows = {0};
    SG_SCOPED(sg_shard_list) shards = {0};
    sg_table *table = large_packed_file(_i, 1, &rows);
    ck_assert_uint_ge(assert_same_job(table), 4);
    assert_ok(sg_table_split(table, NULL, 1, &shards, &test_error));
    assert_ok(sg_parallel_for((sg_team){4}, 2 * shards.count, check_backwards, &shards, &test_error));
    assert_rows(table, (char *)rows.data);
    sg_table_free(large_packed_file(_i, 2, &rows));
    assert_fails(sg_shard_check(shards.items[0], &test_error), SG_ECORRUPT, "does not hold");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, small_files_of_one_layout_share_shards);
    tcase_add_test(tests, a_fault_in_a_bundle_is_given_its_own_file_and_line);
    tcase_add_test(tests, a_change_to_any_file_of_a_bundle_is_noticed);
    tcase_add_loop_test(tests, a_large_compressed_file_is_cut_and_read_in_any_order, 0, 2);
}
