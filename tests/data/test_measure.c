/* A table that other processes or threads help to read has the shards of one that is read in one pass. */
#include <stdio.h>
#include <zlib.h>

#include "tests/data/sample.h"

typedef struct {
    size_t answers_one_in, n_asked, n_answered;
    const char *to_rewrite; /* A file that changes before the others look. */
} readers;

static sg_status measure(void *context, const sg_buf *requests, size_t n, sg_buf *answers, sg_error *err)
{
    readers *self = context;
    FILE *file = self->to_rewrite ? fopen(self->to_rewrite, "a") : NULL;
    if (file)
        ck_assert(fputs("1,2,3\n", file) >= 0 && fclose(file) == 0);
    for (size_t i = 0; i < n; i++, self->n_asked++)
        if (i % self->answers_one_in == 0 &&
            sg_answer_measure_request(sg_buf_bytes(&requests[i]), &answers[i], err) == SG_OK)
            self->n_answered += answers[i].size > 0;
    return SG_OK;
}

static void assert_same_shards(sg_table *table, readers *others)
{
    SG_SCOPED(sg_shard_list) alone = {0};
    SG_SCOPED(sg_shard_list) helped = {0};
    assert_ok(sg_table_split_with(table, NULL, 2, others ? &(sg_file_readers){measure, others} : NULL,
                                  &helped, &test_error));
    assert_ok(sg_table_split(table, NULL, 1, &alone, &test_error));
    ck_assert_uint_eq(helped.count, alone.count);
    for (size_t i = 0; i < alone.count; i++) {
        SG_SCOPED(sg_buf) expected = {0};
        SG_SCOPED(sg_buf) found = {0};
        sg_shard_encode(alone.items[i], &expected);
        sg_shard_encode(helped.items[i], &found);
        ck_assert_msg(sg_bytes_compare(sg_buf_bytes(&found), sg_buf_bytes(&expected)) == 0,
                      "shard %zu differs", i);
    }
}

typedef enum { PLAIN, CRLF, QUOTED_LINES, LONG_RECORDS, LIBSVM, NPY, GZIP, N_FORMS } form;

static void write_rows(form kind, uint64_t seed, size_t n_bytes, sg_buf *text)
{
    test_random random = {seed};
    sg_buf_printf(text, "%s", kind == LIBSVM ? "" : "y,x,note\n");
    while (text->size < n_bytes) {
        unsigned y = (unsigned)random_below(&random, 10), x = (unsigned)random_below(&random, 1000000);
        int n_blanks =
            kind == LONG_RECORDS && random_below(&random, 9000) == 0 ? (int)random_below(&random, 700000) : 0;
        if (kind == LIBSVM)
            sg_buf_printf(text, "%u 1:%u 7:0.5\n", y, x);
        else
            sg_buf_printf(text, "%u,%u,\"a%*s%sb\"%s", y, x, n_blanks, "",
                          kind == QUOTED_LINES && y < 5 ? "\n" : "", kind == CRLF ? "\r\n" : "\n");
    }
}

static const char *write_file(form kind, uint64_t seed, size_t n_bytes)
{
    SG_SCOPED(sg_buf) bytes = {0};
    char name[32];
    snprintf(name, sizeof name, "%d.%s", (int)seed,
             kind == NPY      ? "npy"
             : kind == LIBSVM ? "svm"
             : kind == GZIP   ? "csv.gz"
                              : "csv");
    if (kind == NPY) {
        sg_buf_put(&bytes, "\x93NUMPY\1\0\x76\0", 10);
        sg_buf_printf(&bytes, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, 7), }", n_bytes / 28);
        sg_buf_printf(&bytes, "%*s\n", (int)(127 - bytes.size), "");
        for (size_t i = 0; i < n_bytes / 28 * 7; i++)
            sg_buf_put(&bytes, &(float){(float)(sg_draw(seed, i) % 100)}, sizeof(float));
    } else {
        write_rows(kind, seed, n_bytes, &bytes);
    }
    gzFile file = gzopen(test_path(name), kind == GZIP ? "wb1" : "wbT");
    ck_assert(gzwrite(file, bytes.data, (unsigned)bytes.size) == (int)bytes.size && gzclose(file) == Z_OK);
    return test_path(name);
}

START_TEST(others_find_the_same_shards)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        /* A packed file is left to others only as one among several. */
        size_t n_bytes = _i == GZIP ? 1100000 : 1500000 + 499999 * seed;
        const char *path = write_file(_i, seed, n_bytes);
        sg_table *table = table_at(_i == GZIP ? test_path("") : path, "label=0");
        readers others = {1 + seed % 2};
        assert_same_shards(table, &others);
        ck_assert_uint_gt(others.n_answered, 0);
        if (_i != QUOTED_LINES && _i != LONG_RECORDS && others.answers_one_in == 1)
            ck_assert_uint_eq(others.n_answered, others.n_asked);
        sg_table_free(table);
    }
}
END_TEST

START_TEST(threads_find_the_same_shards)
{
    sg_table *table = table_at(write_file(_i, 5, 9000000), "label=0");
    assert_same_shards(table, NULL);
    sg_table_free(table);
}
END_TEST

START_TEST(a_file_that_changes_is_not_taken_for_the_same)
{
    const char *path = write_file(PLAIN, 1, 600000);
    sg_table *table = table_at(path, "label=0");
    SG_SCOPED(sg_shard_list) shards = {0};
    readers others = {1, .to_rewrite = path};
    assert_ok(
        sg_table_split_with(table, NULL, 1, &(sg_file_readers){measure, &others}, &shards, &test_error));
    ck_assert(others.n_asked > 0 && others.n_answered == 0);
    for (size_t i = 0; i < shards.count; i++)
        assert_ok(sg_shard_check(shards.items[i], &test_error));
    sg_table_free(table);
}
END_TEST

START_TEST(a_row_of_totals_is_refused_with_its_line)
{
    SG_SCOPED(sg_buf) text = {0};
    sg_buf_printf(&text, "name,y\n");
    for (size_t row = 0; row < 60000; row++)
        sg_buf_printf(&text, "a,%zu\n", row);
    sg_buf_printf(&text, "Total,5\n");
    sg_table *table = table_of((const char *)text.data, "label=y");
    SG_SCOPED(sg_shard_list) shards = {0};
    readers others = {1};
    assert_fails(
        sg_table_split_with(table, NULL, 1, &(sg_file_readers){measure, &others}, &shards, &test_error),
        SG_EINVAL, "line 60002");
    ck_assert_uint_gt(others.n_answered, 0);
    sg_table_free(table);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, others_find_the_same_shards, 0, N_FORMS);
    tcase_add_loop_test(tests, threads_find_the_same_shards, 0, GZIP);
    tcase_add_test(tests, a_file_that_changes_is_not_taken_for_the_same);
    tcase_add_test(tests, a_row_of_totals_is_refused_with_its_line);
}
