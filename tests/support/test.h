/* What every C test includes. A test file defines add_tests; each test runs in a process of its own. */
#ifndef SG_TESTS_TEST_H
#define SG_TESTS_TEST_H

#include <check.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/hash.h"
#include "common/base/memory.h"

void add_tests(TCase *tests);

/* Pass &test_error to the call inside these two. */
extern sg_error test_error;
#define assert_ok(call) ck_assert_msg((call) == SG_OK, "%s: %s", #call, test_error.message)
#define assert_fails(call, wanted, words)                                                                    \
    do {                                                                                                     \
        ck_assert_str_eq(sg_status_name(call), sg_status_name(wanted));                                      \
        ck_assert_msg(strstr(test_error.message, words), "'%s' lacks '%s'", test_error.message, words);      \
    } while (0)

/* A path in a folder that is empty when the test starts and removed when it ends. */
const char *test_path(const char *name);
/* Writes the text to test_path(name) and returns that path. */
const char *test_file(const char *name, const char *text);

/* A seeded stream of random numbers. Starts as {seed}. */
typedef struct {
    uint64_t seed, n_drawn;
} test_random;

static inline uint64_t random_bits(test_random *random)
{
    return sg_draw(random->seed, random->n_drawn++);
}

static inline uint64_t random_below(test_random *random, uint64_t limit)
{
    return random_bits(random) % limit;
}

static inline double random_unit(test_random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

#endif
