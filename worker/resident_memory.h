/* How much memory this process has in use: what `ps` shows as RSS. */
#ifndef SG_WORKER_RESIDENT_MEMORY_H
#define SG_WORKER_RESIDENT_MEMORY_H

#include <stdint.h>

/* 0 where the system does not say. */
uint64_t sg_resident_bytes(void);
/* What this process takes without a job, with the code that has yet to run. */
uint64_t sg_program_bytes(void);

/* How far below its limit a process means to stay. */
static inline uint64_t sg_margin_bytes(uint64_t limit_bytes)
{
    return (3 << 20) + limit_bytes / 32;
}

/* As sg_thread_count. If no number is wanted, each thread has at least 64 MB of a limit that is not 0. */
int sg_thread_count_within(int64_t wanted, uint64_t limit_bytes);

#endif
