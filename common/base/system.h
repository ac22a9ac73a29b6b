/* What the machine offers: clock, randomness, processors and memory. Cores never call these. */
#ifndef SG_BASE_SYSTEM_H
#define SG_BASE_SYSTEM_H

#include <stdint.h>

uint64_t sg_now_ms(void);        /* Monotonic. */
uint64_t sg_now_us(void);        /* The same clock. */
uint64_t sg_thread_cpu_us(void); /* The processor time that this thread has had. */
uint64_t sg_random_id(void);
/* `wanted` if positive, else the least of the affinity mask and the cgroup's CPU quota. Always 1 in a
 * forked child, where OpenMP would hang. Pass the result as num_threads to every parallel region. */
int sg_thread_count(int64_t wanted);
/* The lesser of physical memory and the cgroup's limit. */
uint64_t sg_memory_limit_bytes(void);

/* What a job may plan with. A tenth is left for the system and for what the estimates miss. */
static inline uint64_t sg_usable_bytes(uint64_t limit_bytes)
{
    return limit_bytes / 10 * 9;
}

#endif
