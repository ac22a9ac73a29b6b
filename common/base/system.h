/* What the machine offers: clock, randomness, name, processors and memory. Cores never call these. */
#ifndef SG_BASE_SYSTEM_H
#define SG_BASE_SYSTEM_H

#include <stdint.h>

uint64_t sg_now_ms(void);        /* Monotonic. */
uint64_t sg_now_us(void);        /* The same clock. */
uint64_t sg_unix_ms(void);       /* The calendar's, which may jump. */
uint64_t sg_thread_cpu_us(void); /* The processor time that this thread has had. */
uint64_t sg_random_id(void);

typedef struct {
    char text[80];
} sg_host_name;
sg_host_name sg_this_host(void);
sg_host_name sg_this_process(void); /* "host:pid" */

/* The lesser of the affinity mask and the cgroup's CPU quota. */
int sg_processor_count(void);
/* `wanted` if positive, else $OMP_NUM_THREADS, else the processors; and no more than those, unless
 * $SG_OVERSUBSCRIBE is 1. Always 1 in a child that was forked after this library was loaded. */
int sg_thread_count(int64_t wanted);
/* The lesser of physical memory and the cgroup's limit. */
uint64_t sg_memory_limit_bytes(void);
/* The same for all processes that share that limit. */
uint64_t sg_memory_pool_id(void);

/* What a job may plan with. A tenth is left for the system and for what the estimates miss. */
static inline uint64_t sg_usable_bytes(uint64_t limit_bytes)
{
    return limit_bytes / 10 * 9;
}

#endif
