/* Output files appear whole or not at all. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "tests/support/test.h"

static void assert_holds(const char *path, const char *text)
{
    sg_buf bytes = {0};
    assert_ok(sg_file_read(path, 100, &bytes, &test_error));
    ck_assert_int_eq(sg_bytes_compare(sg_buf_bytes(&bytes), sg_bytes_of_text(text)), 0);
    sg_buf_release(&bytes);
}

static size_t count_files(void)
{
    glob_t found;
    size_t n = glob(test_path("*"), 0, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return n;
}

START_TEST(the_old_file_stays_until_the_new_one_is_whole)
{
    const char *path = test_file("model", "old");
    sg_status outcome = _i ? SG_OK : SG_ECANCELLED;
    sg_output output;
    assert_ok(sg_output_open(&output, path, 0666, &test_error));
    fputs("new", output.stream);
    fflush(output.stream);
    assert_holds(path, "old");
    ck_assert_int_eq(sg_output_close(&output, outcome, &test_error), outcome);
    assert_holds(path, _i ? "new" : "old");
    ck_assert_uint_eq(count_files(), 1);
}
END_TEST

START_TEST(a_write_that_fails_loses_nothing)
{
    static const uint8_t large[1 << 20];
    const char *path = test_file("model", "old");
    signal(SIGXFSZ, SIG_IGN);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large / 2, sizeof large / 2}), 0);
    ck_assert_int_ne(sg_file_write(path, (sg_bytes){large, sizeof large}, 0666, &test_error), SG_OK);
    ck_assert_ptr_nonnull(strstr(test_error.message, "model: File too large"));
    assert_holds(path, "old");
    ck_assert_uint_eq(count_files(), 1);
}
END_TEST

START_TEST(a_link_stays_a_link_and_a_private_file_private)
{
    const char *target = test_file("target", "old"), *link = test_path("link");
    struct stat info;
    ck_assert(chmod(target, 0600) == 0 && symlink("target", link) == 0);
    test_file("link", "new");
    assert_holds(target, "new");
    ck_assert(lstat(link, &info) == 0 && S_ISLNK(info.st_mode));
    ck_assert(stat(target, &info) == 0 && (info.st_mode & 0777) == 0600);
}
END_TEST

START_TEST(a_pipe_is_written_to_and_not_replaced)
{
    char text[8] = {0};
    ck_assert_int_eq(mkfifo(test_path("pipe"), 0600), 0);
    int reader = open(test_path("pipe"), O_RDONLY | O_NONBLOCK);
    test_file("pipe", "rows");
    ck_assert_int_eq(read(reader, text, sizeof text), 4);
    ck_assert_str_eq(text, "rows");
    close(reader);
}
END_TEST

START_TEST(a_path_that_cannot_be_used_is_named)
{
    sg_output output;
    sg_buf bytes = {0};
    ck_assert_int_ne(sg_output_open(&output, test_path("absent/model"), 0666, &test_error), SG_OK);
    ck_assert_ptr_nonnull(strstr(test_error.message, "absent/model: No such file"));
    ck_assert_int_ne(sg_output_open(&output, test_path(""), 0666, &test_error), SG_OK);
    ck_assert_ptr_nonnull(strstr(test_error.message, "Is a directory"));
    assert_fails(sg_file_read(test_file("long", "12345"), 4, &bytes, &test_error), SG_ELIMIT,
                 "long is larger");
    sg_buf_release(&bytes);
}
END_TEST

START_TEST(removing_a_folder_does_not_follow_links)
{
    assert_ok(sg_folder_make_with_parents(test_path("state/inner"), 1, 0700, &test_error));
    assert_ok(sg_folder_make(test_path("data"), 0700, &test_error));
    const char *kept = test_file("data/rows", "precious");
    ck_assert_int_eq(symlink(test_path("data"), test_path("state/inner/link")), 0);
    assert_ok(sg_folder_remove(test_path("state"), &test_error));
    assert_holds(kept, "precious");
    ck_assert_uint_eq(count_files(), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_old_file_stays_until_the_new_one_is_whole, 0, 2);
    tcase_add_test(tests, a_write_that_fails_loses_nothing);
    tcase_add_test(tests, a_link_stays_a_link_and_a_private_file_private);
    tcase_add_test(tests, a_pipe_is_written_to_and_not_replaced);
    tcase_add_test(tests, a_path_that_cannot_be_used_is_named);
    tcase_add_test(tests, removing_a_folder_does_not_follow_links);
}
