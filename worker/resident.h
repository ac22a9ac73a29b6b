/* How much memory this process has in use: what `ps` shows as RSS. */
#ifndef SG_WORKER_RESIDENT_H
#define SG_WORKER_RESIDENT_H

#include <stdint.h>

/* 0 where the system does not say. */
uint64_t sg_resident_bytes(void);

#endif
