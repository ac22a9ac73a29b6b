#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#include "common/base/file.h"
#include "data/formats/arrow.h"
#include "tests/data/sample.h"

static const double labels[] = {1, 2, 3};

static sg_table *dense(const void *values, sg_dtype dtype, size_t n_rows, size_t n_columns,
                       ptrdiff_t row_stride, ptrdiff_t column_stride)
{
    sg_table *table;
    assert_ok(sg_table_from_dense(values, dtype, n_rows, n_columns, row_stride, column_stride, &table,
                                  &test_error));
    assert_ok(sg_table_set_labels(table, labels, SG_FLOAT64, &test_error));
    return table;
}

static sg_table *csr(const int32_t *starts, const int32_t *columns, const float *values, size_t n_rows,
                     size_t n_columns)
{
    sg_table *table;
    assert_ok(sg_table_from_csr(starts, SG_INT32, columns, SG_INT32, values, SG_FLOAT32, n_rows, n_columns,
                                &table, &test_error));
    assert_ok(sg_table_set_labels(table, labels, SG_FLOAT64, &test_error));
    return table;
}

START_TEST(arrays_of_any_type_and_strides_agree)
{
    static const char rows[] = "1 4 -> 1;2 5 -> 2;3 6 -> 3;";
    static const float by_row[] = {1, 4, 2, 5, 3, 6};
    static const double by_column[] = {1, 2, 3, 4, 5, 6};
    static const int16_t backwards[] = {6, 3, 5, 2, 4, 1};
    assert_rows(dense(by_row, SG_FLOAT32, 3, 2, 8, 4), rows);
    assert_rows(dense(by_column, SG_FLOAT64, 3, 2, 8, 24), rows);
    assert_rows(dense(backwards + 5, SG_INT16, 3, 2, -4, -2), rows);
}
END_TEST

START_TEST(float32_is_viewed_and_codes_match_by_value)
{
    static const float values[] = {1, 70, 2, NAN, 3, 5}, later[] = {9, 5, 9, 6};
    sg_table *table = dense(values, SG_FLOAT32, 3, 2, 8, 4);
    sg_shard_list shards = {0};
    sg_rows *rows;
    assert_ok(sg_table_set_categorical(table, 1, &test_error));
    assert_ok(sg_table_split(table, NULL, 1, &shards, &test_error));
    assert_ok(sg_rows_load(shards.items[0], NULL, NULL, &rows, &test_error));
    ck_assert_ptr_eq(sg_rows_chunk(rows, 0)->columns[0].values, values);
    sg_rows_free(rows);
    sg_shard_list_release(&shards);
    reading read = assert_reads(table, SG_LABEL_NUMBER, "1 1 -> 1;2 nan -> 2;3 0 -> 3;");
    assert_scans(dense(later, SG_FLOAT32, 2, 2, 8, 4), read.schema, "9 0;9 nan;");
    assert_scans(table_of("9,70.0\n", ""), read.schema, "9 1;");
    assert_scan_refused(dense(later, SG_FLOAT32, 1, 3, 12, 4), read.schema, SG_ESHAPE, "the model has 2");
    reading_release(&read);
}
END_TEST

START_TEST(several_labels_weights_and_offsets)
{
    static const char rows[] = "7 -> 1 2 w1 o-1;8 -> 3 4 w2 o0;";

    const int8_t values[] = {7, 8}, matrix[] = {1, 2, 3, 4}, offsets[] = {-1, 0};
    sg_table *table = dense(values, SG_INT8, 2, 1, 1, 1);
    assert_ok(sg_table_set_label_matrix(table, matrix, SG_INT8, 2, &test_error));
    assert_ok(sg_table_set_weights(table, labels, SG_FLOAT64, &test_error));
    assert_ok(sg_table_set_offsets(table, offsets, SG_INT8, &test_error));
    assert_rows(table, rows);
    reading read =
        assert_reads(table_of("b,x,a,w,o\n2,7,1,1,-1\n\n4,8,3,2,0\n", "label=a label=b weight=w offset=o"),
                     SG_LABEL_AUTO, rows);
    assert_scans(table_of("o,x\n5,6\n", ""), read.schema, "6 o5;");
    assert_scan_refused(table_of("x\n6\n", ""), read.schema, SG_EMISSING, "no offset column 'o'");
    reading_release(&read);
}
END_TEST

START_TEST(sparse_rows_agree_and_stay_sparse)
{
    static const char rows[] = "2:5 0:0.5 -> 1; -> 2;999999:-1 -> 3;";
    static const int32_t starts[] = {0, 2, 2, 3}, columns[] = {2, 0, 999999}, twice[] = {2, 2, 0};
    static const float values[] = {5, 0.5F, -1};
    assert_rows(csr(starts, columns, values, 3, 1000000), rows);
    assert_rows(table_of("# made by hand\n+1 3:5 1:.5 # note\r\n\n2\n3\t1000000:-1e0", ""), rows);
    assert_refused(csr(starts, twice, values, 3, 3), SG_LABEL_NUMBER, SG_EINVAL,
                   "row 0: index 2 is there twice");
    assert_refused(csr(starts, columns, values, 3, 3), SG_LABEL_NUMBER, SG_ERANGE, "row 2: column 999999");
    assert_refused(table_of("1 1:1\n2 2000000:1\n", ""), SG_LABEL_NUMBER, SG_ELIMIT, "line 2: index 2000000");
    assert_refused(table_of("1 1:1\n2 2:x\n", "format=libsvm"), SG_LABEL_NUMBER, SG_EPARSE, "line 2: '2:x'");
}
END_TEST

START_TEST(the_index_base_is_kept_or_shown_or_asked_for)
{
    reading read = assert_reads(table_of("1 0:1\n2 2:1\n", ""), SG_LABEL_NUMBER, NULL);
    assert_scans(table_of("0 1:5 3:9\n", ""), read.schema, "1:5;");
    reading_release(&read);
    read = assert_reads(table_of("a,b,y\n16777216,1,1\n16777217,2,2\n", "label=y"), SG_LABEL_NUMBER, NULL);
    read.schema->features[0].offset = 16777216; /* As a model of format 1 has it. */
    assert_scans(table_of("0 2:5\n", ""), read.schema, "1:5 0:-16777216;");
    assert_scans(table_of("0 0:16777217\n", ""), read.schema, "0:1;");
    assert_scan_refused(table_of("0 1:5\n", ""), read.schema, SG_EINVAL, "--index-base");
    reading_release(&read);
}
END_TEST

/* As CSV, as LibSVM with qid, with a .query file, and as arrays. */
START_TEST(no_cut_falls_inside_a_query)
{
    enum { N_ROWS = 70000 };
    static float values[N_ROWS];
    static int64_t ids[N_ROWS];
    test_random random = {7};
    sg_buf text = {0}, sizes = {0}, rows = {0};
    sg_buf_printf(&text, _i == 0 ? "y,q,x\n" : "\n");
    for (int i = 0, query = 0; i < N_ROWS; query++) {
        int size = 1 + (int)random_below(&random, query % 50 ? 40 : 9000);
        size = SG_MIN(size, N_ROWS - i);
        sg_buf_printf(&sizes, "%d\n", size);
        sg_buf_printf(&rows, "|");
        for (; size--; i++) {
            values[i] = (float)i, ids[i] = INT64_MAX - query;
            sg_buf_printf(&text,
                          _i == 0   ? "%d,q%d,%d\n"
                          : _i == 1 ? "%d qid:%d 1:%d\n"
                                    : "%d %.0d1:%d\n",
                          i, _i == 2 ? 0 : query, i);
            sg_buf_printf(&rows, _i % 3 ? "0:%d -> %d;" : "%d -> %d;", i, i);
        }
    }
    sg_table *table = _i == 3 ? dense(values, SG_FLOAT32, N_ROWS, 1, 4, 4)
                              : table_of((char *)text.data, _i ? "" : "label=y query=q");
    if (_i == 2)
        test_file("data.query", (char *)sizes.data);
    if (_i == 3) {
        assert_ok(sg_table_set_labels(table, values, SG_FLOAT32, &test_error));
        assert_ok(sg_table_set_queries(table, ids, SG_INT64, &test_error));
    }
    reading read = assert_reads(table, SG_LABEL_NUMBER, (char *)rows.data);
    ck_assert_uint_ge(read.n_shards, 4);
    reading_release(&read);
    sg_buf_release(&text);
    sg_buf_release(&sizes);
    sg_buf_release(&rows);
}
END_TEST

START_TEST(queries_must_be_counted_right)
{
    test_file("data.query", "1\n2\n");
    assert_refused(table_of("1 1:1\n2 1:2\n", ""), SG_LABEL_NUMBER, SG_ESHAPE, "fewer rows than the 3");
}
END_TEST

static const char *compressed(const sg_buf *text, size_t n_copies, size_t cut)
{
    sg_buf packed = {0};
    uint8_t frame[1 << 16];
    size_t size = ZSTD_compress(frame, sizeof frame, text->data, text->size, 1);
    ck_assert(!ZSTD_isError(size));
    while (n_copies--)
        sg_buf_put(&packed, frame, size);
    assert_ok(
        sg_file_write(test_path("data.zst"), (sg_bytes){packed.data, packed.size - cut}, 0600, &test_error));
    sg_buf_release(&packed);
    return test_path("data.zst");
}

/* Its length is not known, so its chunks grow, and queries move from one to the next. */
START_TEST(a_compressed_file_is_read_whole_or_refused)
{
    sg_buf text = {0}, rows = {0};
    for (int i = 0; i < 6000; i++) {
        sg_buf_printf(&text, "%d qid:%d 1:%d\n", i % 5, i / 1500, i % 3);
        sg_buf_printf(&rows, "%s0:%d -> %d;", i % 1500 ? "" : "|", i % 3, i % 5);
    }
    assert_rows(table_at(compressed(&text, 1, 0), ""), (char *)rows.data);
    assert_refused(table_at(compressed(&text, 1, 3), ""), SG_LABEL_NUMBER, SG_ECORRUPT, "cut short");
    text.size = 0;
    sg_buf_printf(&text, "1 1:1 #%*s\n", 1 << 20, "");
    assert_refused(table_at(compressed(&text, 400, 0), ""), SG_LABEL_NUMBER, SG_ELIMIT, "unpacks to over");
    sg_buf_release(&text);
    sg_buf_release(&rows);
}
END_TEST

START_TEST(other_contents_are_noticed)
{
    sg_shard_list shards = {0};
    const char *texts[] = {"x,y\n1,a\n2,b\n", "x,y\n1,a\n2,b\n", "x,y\n1,a\n3,b\n"};
    for (size_t i = 0; i < SG_COUNT(texts); i++) {
        sg_table *table = table_at(test_file(i == 1 ? "copy" : "data", texts[i]), "label=y");
        assert_ok(sg_table_split(table, NULL, 1, &shards, &test_error));
        sg_table_free(table);
    }
    sg_shard *old = shards.items[0];
    sg_rows *rows;
    sg_buf bytes = {0};
    ck_assert_uint_eq(sg_shard_fingerprint(old), sg_shard_fingerprint(shards.items[1]));
    ck_assert_uint_ne(sg_shard_fingerprint(old), sg_shard_fingerprint(shards.items[2]));
    assert_fails(sg_shard_check(old, &test_error), SG_ECORRUPT, "does not hold");
    assert_fails(sg_rows_load(old, NULL, NULL, &rows, &test_error), SG_ECORRUPT, "does not hold");
    assert_ok(sg_shard_read(shards.items[2], 0, 100, &bytes, &test_error));
    sg_status status = sg_shard_attach(old, &bytes, &test_error);
    assert_fails(status, SG_ECORRUPT, "does not hold");
    sg_shard_list_release(&shards);
}
END_TEST

/* A stream of the same batch twice. It is a slice, and its arrays have offsets of their own. */
static int n_batches_given, n_released;

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL, n_released++;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL, n_released++;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL, n_released++;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    static struct ArrowSchema words = {"u"}, fields[] = {{"g", "y"},
                                                         {"i", "n"},
                                                         {"c", "c", .dictionary = &words},
                                                         {"tsm:UTC", "t"},
                                                         {"+l", "list"}};
    static struct ArrowSchema *children[] = {fields, fields + 1, fields + 2, fields + 3, fields + 4};
    (void)stream;
    *out = (struct ArrowSchema){"+s", .n_children = 5, .children = children, .release = release_schema};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    static const int32_t numbers[] = {0, 0, 7, 8}, starts[] = {0, 3, 4};
    static const int64_t times[] = {0, 1500, 60000};
    static const int8_t codes[] = {0, 0, 1}, valid[] = {1 << 2};
    static const void *buffers[][3] = {
        {NULL, labels}, {valid, numbers}, {NULL, codes}, {NULL, times}, {NULL, starts, "teab"}};
    static struct ArrowArray words = {2, 0, 0, 3, 0, buffers[4]};
    static struct ArrowArray fields[] = {{3, 0, 0, 2, 0, buffers[0]},
                                         {3, -1, 1, 2, 0, buffers[1]},
                                         {3, 0, 0, 2, 0, buffers[2], NULL, &words},
                                         {3, 0, 0, 2, 0, buffers[3]},
                                         {3}};
    static struct ArrowArray *children[] = {fields, fields + 1, fields + 2, fields + 3, fields + 4};
    (void)stream;
    *out = (struct ArrowArray){
        2, 0, 1, 1, 5, buffers[0], children, .release = n_batches_given++ < 2 ? release_array : NULL};
    return 0;
}

START_TEST(arrow_streams_are_read_and_released)
{
    struct ArrowArrayStream stream = {get_schema, get_next, NULL, release_stream};
    sg_table *table;
    assert_ok(sg_table_from_arrow(&stream, &table, &test_error));
    if (_i)
        assert_rows(with_options(table, "label=y ignore=list"),
                    "7 1 1.5 -> 2;nan 0 60 -> 3;7 1 1.5 -> 2;nan 0 60 -> 3;");
    else
        assert_refused(with_options(table, "label=y"), SG_LABEL_NUMBER, SG_ETYPE, "column 'list'");
    ck_assert_int_eq(n_released, 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, arrays_of_any_type_and_strides_agree);
    tcase_add_test(tests, float32_is_viewed_and_codes_match_by_value);
    tcase_add_test(tests, several_labels_weights_and_offsets);
    tcase_add_test(tests, sparse_rows_agree_and_stay_sparse);
    tcase_add_test(tests, the_index_base_is_kept_or_shown_or_asked_for);
    tcase_add_loop_test(tests, no_cut_falls_inside_a_query, 0, 4);
    tcase_add_test(tests, queries_must_be_counted_right);
    tcase_add_test(tests, a_compressed_file_is_read_whole_or_refused);
    tcase_add_test(tests, other_contents_are_noticed);
    tcase_add_loop_test(tests, arrow_streams_are_read_and_released, 0, 2);
}
