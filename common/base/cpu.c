/* Detects which vector instructions the processor has. */
#include "common/base/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

const char *const sg_cpu_names[SG_N_CPU_LEVELS] = {"portable", "avx2", "avx512"};

sg_cpu_level sg_cpu_supported(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        return SG_CPU_PORTABLE;
    bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
                  __builtin_cpu_supports("avx512vbmi2");
    return avx512 ? SG_CPU_AVX512 : SG_CPU_AVX2;
#else
    return SG_CPU_PORTABLE;
#endif
}

sg_status sg_cpu_choose(sg_cpu_level *level, sg_error *err)
{
    const char *cap = getenv("SG_CPU");
    *level = sg_cpu_supported();
    if (!cap || !*cap)
        return SG_OK;
    for (sg_cpu_level named = 0; named < SG_N_CPU_LEVELS; named++) {
        if (strcmp(cap, sg_cpu_names[named]) == 0) {
            *level = SG_MIN(*level, named);
            return SG_OK;
        }
    }
    return sg_fail(err, SG_EUSAGE, "SG_CPU must be portable, avx2 or avx512, not '%s'", cap);
}
