/* What the machine offers: clock, randomness, processors and memory. Cores never call these. */
#ifndef SG_BASE_SYSTEM_H
#define SG_BASE_SYSTEM_H

#include <stdint.h>

uint64_t sg_now_ms(void); /* Monotonic. */
uint64_t sg_now_us(void); /* The same clock. */
uint64_t sg_random_id(void);
/* `wanted` if positive, else the least of the affinity mask and the cgroup's CPU quota. Always 1 in a
 * forked child, where OpenMP would hang. Pass the result as num_threads to every parallel region. */
int sg_thread_count(int64_t wanted);
/* The lesser of physical memory and the cgroup's limit. */
uint64_t sg_memory_limit_bytes(void);

#endif
