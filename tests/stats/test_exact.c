#include "tests/support/test.h"

#include <float.h>
#include <math.h>

#include "common/reduce/exact_sum.h"

static double sum_of(const double *terms, size_t n)
{
    sg_exact sum = {0};
    for (size_t i = 0; i < n; i++)
        sg_exact_add(&sum, terms[i]);
    return sg_exact_value(&sum);
}

START_TEST(nothing_is_lost_to_cancellation)
{
    ck_assert(sum_of((double[]){DBL_MAX, DBL_MAX, -5e-324, -DBL_MAX, -DBL_MAX}, 5) == -5e-324);
    ck_assert(sum_of((double[]){1, 0x1p-53, 0x1p-900}, 3) == 1 + DBL_EPSILON);
    ck_assert(sum_of((double[]){1, 0x1p-53}, 2) == 1);
    ck_assert(sum_of((double[]){1, INFINITY}, 2) == INFINITY);
    ck_assert(isnan(sum_of((double[]){-INFINITY, INFINITY}, 2)));
}
END_TEST

START_TEST(two_terms_round_as_the_processor_does_also_through_bytes)
{
    test_random random = {1};
    for (int i = 0; i < 5000; i++) {
        int exponent = (int)random_below(&random, 2000) - 1050;
        double a = ldexp(random_unit(&random) - 0.5, exponent);
        double b = ldexp(random_unit(&random) - 0.5, exponent + (int)random_below(&random, 60));
        sg_exact first = {0}, second = {0};
        sg_exact_add(&first, a);
        sg_exact_add(&second, b);
        sg_buf bytes = {0};
        sg_exact_write(&second, &bytes);
        sg_cursor in = sg_cursor_of(sg_buf_bytes(&bytes));
        sg_exact_merge_from(&first, &in);
        assert_ok(sg_cursor_finish(&in, "sum", &test_error));
        ck_assert(sg_exact_value(&first) == a + b);
        sg_buf_release(&bytes);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, nothing_is_lost_to_cancellation);
    tcase_add_test(tests, two_terms_round_as_the_processor_does_also_through_bytes);
}
