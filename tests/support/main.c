#include "tests/support/test.h"

#include <stdlib.h>

#include "common/base/file.h"

sg_error test_error;
static char suite_folder[] = "/tmp/statgrove-test-XXXXXX";
static char test_folder[PATH_MAX];
static sg_pool paths;

const char *test_path(const char *name)
{
    char path[PATH_MAX];
    assert_ok(sg_path_format(path, &test_error, "%s/%s", test_folder, name));
    return sg_pool_text(&paths, path);
}

const char *test_file(const char *name, const char *text)
{
    const char *path = test_path(name);
    assert_ok(sg_file_write(path, sg_bytes_of_text(text), 0666, &test_error));
    return path;
}

static void make_test_folder(void)
{
    assert_ok(sg_path_format(test_folder, &test_error, "%s/XXXXXX", suite_folder));
    ck_assert_ptr_nonnull(mkdtemp(test_folder));
    setenv("SG_KEY_FILE", test_path("cluster.key"), 1); /* Never the user's own key. */
}

int main(int argc, char **argv)
{
    (void)argc;
    setenv("SG_OVERSUBSCRIBE", "1", 1); /* Tests vary the threads, whatever the processors. */
    if (!mkdtemp(suite_folder))
        return 1;
    TCase *tests = tcase_create("tests");
    tcase_set_timeout(tests, 300);
    tcase_add_checked_fixture(tests, make_test_folder, NULL);
    add_tests(tests);
    Suite *suite = suite_create(basename(argv[0]));
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return sg_folder_remove(suite_folder, NULL) == SG_OK && passed ? 0 : 1;
}
