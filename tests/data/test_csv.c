#include <math.h>

#include "common/base/number.h"
#include "common/data/cell.h"
#include "common/data/csv.h"
#include "tests/data/sample.h"

/* One table, as people save it. */
static const char clean_rows[] = "1.5 0 0 -> 1;nan 1 86400 -> 2;-3 0 1036800 -> 3;";
static const struct {
    const char *text, *options;
} forms[] = {
    {"x,c,d,y\n1.5,caf\u00e9,1970-01-01,1\n,tea,1970-01-02,2\n-3,caf\u00e9,1970-01-13,3\n", ""},
    {"x;c;d;y\n1,5;caf\u00e9;01.01.1970;1\n;tea;02.01.1970;2\n-3;caf\u00e9;13.01.1970;3\n", ""},
    {"x\tc\td\ty\n1.5\ta\t1/1/1970\t1\nNA\tb\t1/2/1970\t2\n-3\ta\t1/13/1970\t3", ""},
    {"x|c|d|y\r1.5|a|1 Jan 1970|1\r#N/A|b|02-Jan-70|2\r-3|a|January 13, 1970|3\r", ""},
    {"\ufeffx,c,d,y\r\n1.5,a,1970/01/01,1\nnull,b,1970/01/02,2\r\n-3,a,1970/01/13,3\r\n", ""},
    {"\"x\",\"c\",\"d\",\"y\"\n\"1,5\",\"a,\"\"\r\n\",\"1970-01-01\",\"1\"\n\"\",\"b\",\"1970-01-02\",\"2\"\n"
     "\"-3\",\"a,\"\"\n\",\"1970-01-13\",\"3\"\n",
     ""},
    {"x , c , d , Y \n 1.5 , \"a\" , 1970-01-01 , 1\n ? , b , 1970-01-02 , 2 \n-3 ,a ,1970-01-13 ,3\n", ""},
    {"\nx,c,d,y\n\n1.5,a,1970-01-01,1\n  \n,,,\nNone,b,1970-01-02,2\n-3,a,1970-01-13,3\n,,,\n\n", ""},
    {"x,c,d,y,\n15e-1,a,1970-01-01,1.0,\n-,b,1970-01-02,+2,\n\u22123,a,1970-01-13,3,\n", ""},
    {"Sales; "
     "1970,,,\nExported,1970-02-01\n\nx,c,d,y\n1.5,a,1970-01-01,1\nnan,b,1970-01-02,2\n-3,a,1970-01-13,3\n",
     ""},
    {"sep=;\nx;c;d;y\n1.5;a;1970-01-01;1\n;b;1970-01-02;2\n-3;a;1970-01-13;3\n", ""},
    {",x,c,d,y\n0,1.5,caf\u00e9,1970-01-01,1\n1,,tea,1970-01-02,2\n2,-3,cafe\u0301,1970-01-13,3\n", ""},
    {"x,c,d,y\n1.5,a,1970-01-01T01:00:00+01:00,1\n,b,1970-01-02 12:00 "
     "AM,2\n-3,a,1970-01-13T00:00:00.000Z,3\n",
     ""},
    {"x,c,d,y\n1.5,5\" disk,1970-01-01,1\n,\"Weird\" Al,1970-01-02,2\n-3,5\" disk,1970-01-13,3\n", ""},
    {"x,c,d,y\n1.5,caf\xe9,1970-01-01,1\n,tea,1970-01-02,2\n-3,caf\xe9,1970-01-13,3\n",
     "encoding=windows-1252"},
    {"x,c,d,y,id\n1.5,07,70/01/01,1,a\n-999.0,7,70/01/02,2,b\n-3,07,70/01/13,3,c\n",
     "na=-999 categorical=c ignore=id date-format=ymd"},
    {"a \"title\nx:c:d:y\n1.5:a:1970_001:1\ngone:b:1970_002:2\n-3:a:1970_013:3\n",
     "skip-lines=1 delimiter=: date-format=%Y_%j na=gone"},
};

START_TEST(every_form_gives_the_clean_rows)
{
    assert_rows(with_options(table_of(forms[_i].text, "label=y"), forms[_i].options), clean_rows);
}
END_TEST

static const struct {
    const char *text, *options;
    sg_status status;
    const char *words;
} refusals[] = {
    {"x,y\n1,a\n12 kg,b\n3,a\n", "", SG_ETYPE, "data, line 3, column 'x': '12 kg' is not a plain number"},
    {"x,y\n1,a\n\"1,234.5\",b\n", "", SG_ETYPE, "'1,234.5'"},
    {"x,y\n1,a\n#DIV/0!,b\n#DIV/0!,a\n", "", SG_ETYPE, "--categorical 'x' or --ignore 'x'"},
    {"x,y\nkg,a\n1,a\n2,b\n", "", SG_ETYPE, "line 2, column 'x': 'kg' is not a number"},
    {"x,y\n$1,a\n$2,b\n", "", SG_ETYPE, "'$1'"},
    {"x,y\nlow,a\nlow,a\nlow,b\n1,b\n2,b\n", "", SG_ETYPE, "'low'"},
    {"x;y\n1,234;a\n2,345;b\n", "", SG_ETYPE, "--decimal comma"},
    {"x;y\n800;a\n1.200;b\n", "", SG_ETYPE, "--decimal point"},
    {"shop,x,y\na,1,0.5\nb,2,1\nTotal,3,1.5\n", "", SG_EINVAL, "line 4: 'Total' marks a row of totals"},
    {"x,y\n1,good\n2,good\n3,good.\n", "", SG_ETYPE, "'good.' differs"},
    {"x,y\n01/02/2024,a\n03/02/2024,b\n", "", SG_EPARSE,
     "'01/02/2024' could be more than one date; give --date-format"},
    {"x,y\n13/02/2024,a\n02/13/2024,b\n", "date-format=dmy", SG_ETYPE, "'02/13/2024' is not a date"},
    {"x,y\n2024-01-01,a\n2024-01-02,a\n45000,b\n", "", SG_ETYPE, "line 4, column 'x': '45000' is not a date"},
    {"x,y\ncaf\xe9,a\ntea,b\n", "", SG_EPARSE, "--encoding"},
    {"\xff\xfe", "", SG_EPARSE, "--encoding utf-16"},
    {"x,y\n1,a\n2\n3,b\n", "", SG_EPARSE, "line 3: 1 field where the table has 2"},
    {"x,y\n1,a\n2,5,b\n3,b\n", "", SG_EPARSE, "line 3: 3 fields"},
    {"x,y\n1,\"a\nb\"\n2,\"b\n3,b\n", "", SG_EPARSE, "line 4: a quote is never closed"},
    {"x,x,y\n1,2,a\n", "", SG_EINVAL, "several columns called 'x'"},
    {"size,yy\n1,a\n", "", SG_ENOTFOUND, "did you mean 'yy'?"},
    {"x,y\n1,a\n2,NaN\n", "", SG_EMISSING, "line 3, column 'y': the label is missing"},
    {"x,y\n1,0.5\n2,?\n3,2\n", "", SG_ETYPE, "line 3, label 'y': '?' stands for a missing label"},
    {"x,y,w\n1,a,1\n2,b,-1\n", "weight=w", SG_ERANGE, "line 3, column 'w': the weight -1 is negative"},
    {"x,y,w\n1,a,nan\n2,b,1\n", "weight=w", SG_EMISSING, "line 2, column 'w'"},
    {"x,y\n1,good\n2,good\n3,Good\n4,bad\n", "", SG_ETYPE, "line 4, label 'y': 'Good' differs"},
    {"x,y\n1,1\n2,2\n3,3\n", "", SG_EINVAL, "--head"},
    {"x,y\n", "", SG_EINVAL, "no rows"},
    {"", "", SG_EINVAL, "no rows"},
    {"x,z,y\n1,,a\n1,,b\n", "", SG_EINVAL, "no usable column"},
    {"x,y\n1,a\n2,a\n", "", SG_EINVAL, "a single class"},
};

START_TEST(what_is_unclear_is_refused_with_its_place)
{
    assert_refused(with_options(table_of(refusals[_i].text, "label=y"), refusals[_i].options), SG_LABEL_AUTO,
                   refusals[_i].status, refusals[_i].words);
}
END_TEST

START_TEST(headers_are_told_from_data)
{
    assert_rows(table_of("1,0.5,a\n2,7,b\n", "label=0"), "0.5 0 -> 1;7 1 -> 2;");
    assert_rows(table_of("1  0.5 3\n2 7  4\n", "label=0"), "0.5 3 -> 1;7 4 -> 2;");
    assert_rows(table_of("y,2019,2020\n1,5,6\n2,7,8\n", "label=y"), "5 6 -> 1;7 8 -> 2;");
    assert_rows(table_of("0,1,2,3\n1,5,6,7\n2,7,8,9\n", "label=0"), "5 6 7 -> 1;7 8 9 -> 2;");
    assert_rows(table_of("0,1,2,3\n1,5,6,7\n", "label=0 header=no"), "1 2 3 -> 0;5 6 7 -> 1;");
    reading read = assert_reads(table_of("e,x,s\np,x,y\ne,b,s\n", "label=0"), SG_LABEL_AUTO,
                                "0 0 -> 0;0 1 -> 1;1 0 -> 0;");
    reading_release(&read);
}
END_TEST

START_TEST(classes_are_ordered_by_value)
{
    reading read = assert_reads(table_of("x,y\n1,10\n2,9.0\n3,-1\n4,9\n", "label=y"), SG_LABEL_CLASS,
                                "1 -> 2;2 -> 1;3 -> 0;4 -> 1;");
    ck_assert_str_eq(read.schema->classes[1], "9");
    reading_release(&read);
    read = assert_reads(table_of("x,y\n1,None\n2,Minor\n", "label=y"), SG_LABEL_AUTO, "1 -> 1;2 -> 0;");
    reading_release(&read);
}
END_TEST

START_TEST(types_are_decided_over_all_files)
{
    test_file("a.csv", "plane,y\n737,1\n");
    test_file("b.csv", "Y,PLANE\n2,A320\n3,MD-80\n4,A320\n");
    test_file("c.csv", "");
    assert_rows(table_at(test_path("*.csv"), "label=y"), "1 -> 1;0 -> 2;2 -> 3;0 -> 4;");
    test_file("d.csv", "y,plane,seats\n5,A320,180\n");
    assert_refused(table_at(test_path("*.csv"), "label=y"), SG_LABEL_NUMBER, SG_ESHAPE,
                   "d.csv has the column 'seats'");
}
END_TEST

START_TEST(small_numbers_among_words_are_categories_too)
{
    assert_rows(table_of("grade,y\n7,1\nA,2\nA,3\nA,4\nB,5\n07,6\nC,7\n7,8\n", "label=y"),
                "1 -> 1;0 -> 2;0 -> 3;0 -> 4;3 -> 5;2 -> 6;4 -> 7;1 -> 8;");
}
END_TEST

START_TEST(text_late_in_a_column_of_numbers_is_found)
{
    sg_buf text = {0};
    sg_buf_printf(&text, "x,y\n");
    for (int i = 0; i < 40000; i++)
        sg_buf_printf(&text, i == 39000 ? "about %d,%d\n" : "%d.5,%d\n", i, i);
    assert_refused(table_of((char *)text.data, "label=y"), SG_LABEL_AUTO, SG_ETYPE,
                   "line 39002, column 'x': 'about 39000'");
    sg_buf_release(&text);
}
END_TEST

START_TEST(line_breaks_in_quotes_survive_every_cut)
{
    test_random random = {(uint64_t)_i};
    sg_buf text = {0}, rows = {0};
    sg_buf_printf(&text, "note,size,y\r\n");
    for (int i = 0; i < (_i ? 150 * _i : 30000); i++) {
        sg_buf_printf(&text, "\"");
        for (uint64_t left = random_below(&random, 6); left; left--)
            sg_buf_printf(&text, "%s",
                          (const char *[]){"\r\n", "\n", "\"\"", "x,1,2\n"}[random_below(&random, 4)]);
        sg_buf_printf(&text, "\",%d,%d\r\n", i % 7, i);
        sg_buf_printf(&rows, "%d -> %d;", i % 7, i);
    }
    reading read =
        assert_reads(table_of((char *)text.data, "label=y ignore=note"), SG_LABEL_NUMBER, (char *)rows.data);
    ck_assert_uint_ge(read.n_shards, 5);
    reading_release(&read);
    sg_buf_release(&text);
    sg_buf_release(&rows);
}
END_TEST

START_TEST(the_order_of_dates_may_show_late)
{
    sg_buf text = {0}, rows = {0};
    sg_buf_printf(&text, "d,y\n");
    for (int i = 0; i <= 20000; i++) {
        sg_buf_printf(&text, "%02d/01/1970,%d\n", i < 20000 ? 2 : 13, i);
        sg_buf_printf(&rows, "%d -> %d;", i < 20000 ? 86400 : 1036800, i);
    }
    assert_rows(table_of((char *)text.data, "label=y"), (char *)rows.data);
    sg_buf_release(&text);
    sg_buf_release(&rows);
}
END_TEST

START_TEST(scans_match_by_name_and_value)
{
    reading read =
        assert_reads(table_of("x,caf\u00e9,y\n1,b,1\n2,a,2\n3,b,3\n", "label=y"), SG_LABEL_NUMBER, NULL);
    assert_scans(table_of("id,CAFE\u0301,X\n1,a,5\n2,new,\n3,b,7\n", ""), read.schema, "5 1;nan nan;7 0;");
    assert_scans(table_of("x,caf\u00e9\n,\n\n5,a\n", ""), read.schema, "nan nan;5 1;");
    assert_scans(table_of("5,a\n", ""), read.schema, "5 1;");
    assert_scan_refused(table_of("x,z\n5,1\n", ""), read.schema, SG_EMISSING, "needs: 'caf\u00e9'");
    assert_scan_refused(table_of("x,caf\u00e9\n5,a\n6 kg,a\n", ""), read.schema, SG_ETYPE,
                        "line 3, column 'x': '6 kg'");
    reading_release(&read);
}
END_TEST

START_TEST(truth_values_match_in_any_spelling)
{
    reading read =
        assert_reads(table_of("word,digit,y\nTrue,1,1\nTrue,0,2\nFalse,0,3\n", "label=y categorical=word"),
                     SG_LABEL_NUMBER, NULL);
    assert_scans(table_of("word,digit\nFALSE,true\n1.0,False\n0,1\n2,0\n", ""), read.schema,
                 "1 1;0 0;1 1;nan 0;");
    reading_release(&read);
}
END_TEST

START_TEST(input_past_a_limit_is_refused)
{
    sg_buf text = {0};
    sg_buf_printf(&text, "x,y\n%0*dz,1\n", SG_MAX_FIELD_BYTES, 0);
    assert_refused(table_of((char *)text.data, "label=y"), SG_LABEL_AUTO, SG_ELIMIT, "line 2, column 'x'");
    text.size = 0;
    sg_buf_printf(&text, "x,y\n1,2\n\"%*s", SG_MAX_RECORD_BYTES + 9, "");
    assert_refused(table_of((char *)text.data, "label=y"), SG_LABEL_AUTO, SG_ELIMIT, "line 3 is longer");
    sg_buf_release(&text);
}
END_TEST

START_TEST(quick_decimals_round_as_the_library_does)
{
    test_random random = {5};
    for (int i = 0; i < 100000; i++) {
        char text[40];
        double quick, exact;
        int size = snprintf(text, sizeof text, "%.*f", (int)random_below(&random, 9),
                            ldexp(random_unit(&random) - 0.5, i % 22));
        if (sg_scan_decimal(text, '.', &quick) != text + size ||
            !sg_parse_double(text, text + size, &exact) || quick != exact)
            ck_abort_msg("%s", text);
    }
}
END_TEST

START_TEST(written_text_is_never_a_formula)
{
    const char *const cells[] = {"-1", "+", "=1+2", "-2+3", " @a", "a,\"b\"", "x;=1"};
    sg_buf out = {0};
    for (size_t i = 0; i < SG_COUNT(cells); i++) {
        sg_csv_write(sg_string_of(cells[i]), &out);
        sg_buf_printf(&out, "|");
    }
    ck_assert_str_eq((char *)out.data, "-1|+|'=1+2|'-2+3|' @a|\"a,\"\"b\"\"\"|\"x;=1\"|");
    sg_buf_release(&out);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_form_gives_the_clean_rows, 0, SG_COUNT(forms));
    tcase_add_loop_test(tests, what_is_unclear_is_refused_with_its_place, 0, SG_COUNT(refusals));
    tcase_add_loop_test(tests, line_breaks_in_quotes_survive_every_cut, 0, 8);
    tcase_add_test(tests, headers_are_told_from_data);
    tcase_add_test(tests, classes_are_ordered_by_value);
    tcase_add_test(tests, types_are_decided_over_all_files);
    tcase_add_test(tests, small_numbers_among_words_are_categories_too);
    tcase_add_test(tests, text_late_in_a_column_of_numbers_is_found);
    tcase_add_test(tests, the_order_of_dates_may_show_late);
    tcase_add_test(tests, scans_match_by_name_and_value);
    tcase_add_test(tests, truth_values_match_in_any_spelling);
    tcase_add_test(tests, input_past_a_limit_is_refused);
    tcase_add_test(tests, quick_decimals_round_as_the_library_does);
    tcase_add_test(tests, written_text_is_never_a_formula);
}
