/* Our exp and log against the C library's, and the choice of a CPU level. */
#include <stdlib.h>

#include "common/base/exp_log.h"
#include "tests/kernels/levels.h"

enum { N_DRAWS = 200000 };

static double relative_error(double value, long double exact)
{
    return value == exact ? 0 : (double)fabsl((value - exact) / exact);
}

static double worse(double error, double other)
{
    return isnan(error) || error > other ? error : other;
}

/* Of any sign, and as often tiny as large. */
static double random_up_to(test_random *random, double limit)
{
    return ldexp(random_between(random, -limit, limit),
                 -(int)random_below(random, 2) * (int)random_below(random, 40));
}

START_TEST(exp_is_within_two_ulps)
{
    test_random random = {1};
    double error = 0, float_error = 0;
    for (int i = 0; i < N_DRAWS; i++) {
        double x = random_up_to(&random, 708);
        float small = (float)random_up_to(&random, 87);
        error = worse(error, relative_error(sg_exp(x), expl(x)));
        float_error = worse(float_error, relative_error(sg_expf(small), expl(small)));
    }
    ck_assert_double_le(error, 2 * DBL_EPSILON);
    ck_assert_double_le(float_error, 2 * FLT_EPSILON);
    ck_assert(sg_exp(0) == 1 && sg_expf(0) == 1);
}
END_TEST

START_TEST(exp_saturates_and_keeps_nan)
{
    ck_assert(sg_exp(INFINITY) == sg_exp(708) && isfinite(sg_exp(708)));
    ck_assert(sg_exp(-INFINITY) == sg_exp(-708) && isnormal(sg_exp(-708)));
    ck_assert(sg_expf(INFINITY) == sg_expf(87) && isfinite(sg_expf(87)));
    ck_assert(sg_expf(-INFINITY) == sg_expf(-87) && isnormal(sg_expf(-87)));
    ck_assert(isnan(sg_exp(NAN)) && isnan(sg_expf(NAN)));
}
END_TEST

START_TEST(ln_is_within_three_ulps)
{
    test_random random = {2};
    double error =
        worse(relative_error(sg_ln(DBL_MIN), logl(DBL_MIN)), relative_error(sg_ln(DBL_MAX), logl(DBL_MAX)));
    for (int i = 0; i < N_DRAWS; i++) {
        double any = ldexp(random_between(&random, 1, 2), (int)random_below(&random, 2045) - 1022),
               near_one = 1 + random_up_to(&random, 0.5);
        error = worse(error, relative_error(sg_ln(any), logl(any)));
        error = worse(error, relative_error(sg_ln(near_one), logl(near_one)));
    }
    ck_assert_double_le(error, 3 * DBL_EPSILON);
    ck_assert(sg_ln(1) == 0);
}
END_TEST

START_TEST(softplus_does_not_overflow)
{
    for (int x = -5000; x <= 5000; x += 1 + abs(x) / 8)
        ck_assert_double_eq_tol(sg_softplus(x), fmax(x, 0) + log1p(exp(-abs(x))),
                                4 * DBL_EPSILON * fmax(x, 1));
}
END_TEST

/* These bits go into every model. If they change, so must SG_ALGORITHM_VERSION. */
START_TEST(the_bits_are_the_same_on_every_machine)
{
    test_random random = {3};
    uint64_t digest = 0;
    for (int i = 0; i < 10000; i++) {
        double x = random_between(&random, -30, 30);
        digest = sg_draw(digest, sg_double_bits(sg_exp(x)) ^ sg_double_bits(sg_ln(fabs(x))) ^
                                     sg_float_bits(sg_expf((float)x)));
    }
    ck_assert_uint_eq(digest, 9664473605383501659ULL);
}
END_TEST

START_TEST(the_environment_caps_the_level)
{
    sg_cpu_level level;
    for (sg_cpu_level cap = 0; cap < SG_N_CPU_LEVELS; cap++) {
        setenv("SG_CPU", sg_cpu_names[cap], 1);
        assert_ok(sg_cpu_choose(&level, &test_error));
        ck_assert_int_eq(level, SG_MIN(cap, sg_cpu_supported()));
    }
    setenv("SG_CPU", "sse", 1);
    assert_fails(sg_cpu_choose(&level, &test_error), SG_EUSAGE, "portable, avx2 or avx512");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, exp_is_within_two_ulps);
    tcase_add_test(tests, exp_saturates_and_keeps_nan);
    tcase_add_test(tests, ln_is_within_three_ulps);
    tcase_add_test(tests, softplus_does_not_overflow);
    tcase_add_test(tests, the_bits_are_the_same_on_every_machine);
    tcase_add_test(tests, the_environment_caps_the_level);
}
