/* Kernel tests are loop tests: _i runs over the CPU levels that this processor has. Each level, the portable
 * one too, is held to one plain reference, so all give the same bits. */
#ifndef SG_TESTS_KERNELS_LEVELS_H
#define SG_TESTS_KERNELS_LEVELS_H

#include "common/base/cpu.h"
#include "tests/support/test.h"

/* Lengths from 0 to this cover every tail of every vector and batch. */
enum { MAX_TAIL = 130 };

#define add_level_test(tests, test) tcase_add_loop_test(tests, test, 0, (int)sg_cpu_supported() + 1)

static inline double random_between(test_random *random, double least, double most)
{
    return least + (most - least) * random_unit(random);
}

#endif
