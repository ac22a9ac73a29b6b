/* Kernels come in one version for each CPU level, in an array indexed by the level. All give the same bits.
 * Most are one plain C body that the compiler vectorizes three times; the portable one is the definition. */
#ifndef SG_BASE_CPU_H
#define SG_BASE_CPU_H

#include <stdbool.h>

#include "common/base/error.h"

typedef enum { SG_CPU_PORTABLE, SG_CPU_AVX2, SG_CPU_AVX512, SG_N_CPU_LEVELS } sg_cpu_level;

extern const char *const sg_cpu_names[SG_N_CPU_LEVELS];

/* The best level of this processor. */
sg_cpu_level sg_cpu_supported(void);
/* The same, capped by the environment variable SG_CPU. SG_EUSAGE if that names no level. */
SG_NODISCARD sg_status sg_cpu_choose(sg_cpu_level *level, sg_error *err);

#define SG_INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#define SG_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define SG_AVX512                                                                                            \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))
#define SG_X86_OR(version, otherwise) version
#else
#define SG_AVX2
#define SG_AVX512
#define SG_X86_OR(version, otherwise) otherwise
#endif

/* Defines the array `name` from three functions: body_portable, body_avx2 and body_avx512.
 * The last two need exist only on x86-64. */
#define SG_KERNEL_VERSIONS(type, name, body)                                                                 \
    type *const name[SG_N_CPU_LEVELS] = {body##_portable, SG_X86_OR(body##_avx2, body##_portable),           \
                                         SG_X86_OR(body##_avx512, body##_portable)}

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses. */
#define SG_KERNEL_CALLING(type, name, body, parameters, portable_arguments, avx2_arguments,                  \
                          avx512_arguments)                                                                  \
    static void body##_portable parameters                                                                   \
    {                                                                                                        \
        body portable_arguments;                                                                             \
    }                                                                                                        \
    SG_AVX2 static void body##_avx2 parameters                                                               \
    {                                                                                                        \
        body avx2_arguments;                                                                                 \
    }                                                                                                        \
    SG_AVX512 static void body##_avx512 parameters                                                           \
    {                                                                                                        \
        body avx512_arguments;                                                                               \
    }                                                                                                        \
    type *const name[SG_N_CPU_LEVELS] = {body##_portable, body##_avx2, body##_avx512}

/* Defines the array `name` by compiling the SG_INLINE function `body` for each level. */
#define SG_KERNEL(type, name, body, parameters, arguments)                                                   \
    SG_KERNEL_CALLING(type, name, body, parameters, arguments, arguments, arguments)

/* The same for a body whose last argument is a function that differs by level. */
#define SG_SPREAD(...) __VA_ARGS__
#define SG_KERNEL_WITH(type, name, body, parameters, arguments, portable, avx2, avx512)                      \
    SG_KERNEL_CALLING(type, name, body, parameters, (SG_SPREAD arguments, portable),                         \
                      (SG_SPREAD arguments, SG_X86_OR(avx2, portable)),                                      \
                      (SG_SPREAD arguments, SG_X86_OR(avx512, portable)))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
