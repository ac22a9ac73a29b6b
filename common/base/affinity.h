/* The processors that this process may use. With OMP_PROC_BIND, OMP_PLACES or GOMP_CPU_AFFINITY set, OpenMP
 * binds the first thread to one of them as it loads, and each new thread or process inherits that. */
#ifndef SG_BASE_AFFINITY_H
#define SG_BASE_AFFINITY_H

#include <sched.h>
#include <stdbool.h>

/* As they were before any such binding. False if the system has more than a cpu_set_t holds. */
bool sg_affinity_get(cpu_set_t *allowed);
/* For a program's main: frees this thread, and removes the variables. Returns whether OpenMP binds threads,
 * which it then does until the program starts again. */
bool sg_affinity_unbind(void);

#endif
