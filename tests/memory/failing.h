/* Makes one allocation fail. The linker sends the product's allocations here, and Jansson is told to send its
 * own. Those of other shared libraries never fail. */
#ifndef SG_TESTS_MEMORY_FAILING_H
#define SG_TESTS_MEMORY_FAILING_H

#include <stddef.h>

/* Counts the allocations of all threads from now on, and fails the nth, from 1. With 0 none fails. */
void failing_start(size_t nth);
/* Returns the count. */
size_t failing_stop(void);

#endif
