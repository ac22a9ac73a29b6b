/* Starts a child process. */
#ifndef SG_BASE_PROCESS_H
#define SG_BASE_PROCESS_H

#include <sched.h>
#include <stdbool.h>

#include "common/base/error.h"

enum { SG_EXIT_CANNOT_RUN = 127 }; /* As a shell exits when it cannot run a program. */

/* Where a member is zero, the child inherits from this process. */
typedef struct {
    const char *const *argv; /* Ends with NULL. The PATH is searched for argv[0]. */
    const int *fds;          /* Its stdin, stdout and stderr. */
    const char *paths[3];    /* Or files for them: stdout's is emptied, and stderr's appended to. */
    const int *kept_fd;      /* Stays open in the child, although it is close-on-exec. */
    const cpu_set_t *processors;
    bool dies_with_parent; /* It is killed when the thread that started it ends. */
    /* Makes it a daemon, with its own session and no other descriptor of ours. It holds a POSIX lock on this
     * file for life, so that F_GETLK gives its pid. */
    const char *daemon_lock;
} sg_process_options;

/* Returns once the program runs, with no signal blocked. */
SG_NODISCARD sg_status sg_process_start(const sg_process_options *options, pid_t *pid, sg_error *err);

#endif
