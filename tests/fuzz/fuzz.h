/* What a fuzz target defines. It returns 0, and aborts when something that must hold does not. */
#ifndef SG_TESTS_FUZZ_H
#define SG_TESTS_FUZZ_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <statgrove/status.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Where a target whose input has no stable format puts its refusal. A seed that the format has left behind
 * would test only the first check, so the replay fails on it, unless its name starts with "bad_". */
__attribute__((weak)) sg_error fuzz_refusal;

#endif
