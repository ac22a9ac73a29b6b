/* The processor's vector intrinsics. Include it from .c files only: it takes longer to compile than most. */
#ifndef SG_BASE_INTRINSICS_H
#define SG_BASE_INTRINSICS_H

#ifdef __x86_64__
#include <immintrin.h>
#endif

#endif
