/* The limits of this process's control groups, version 1 or 2, and of their ancestors. */
#ifndef SG_BASE_CGROUP_H
#define SG_BASE_CGROUP_H

#include <stdint.h>

/* The tightest one. */
typedef struct {
    double amount;  /* Infinite if there is none. */
    uint64_t group; /* The inode of the group that sets it, which is the same from inside any container. */
} sg_cgroup_limit;

sg_cgroup_limit sg_cgroup_processors(void);
sg_cgroup_limit sg_cgroup_memory_bytes(void);

#endif
