/* A process that outlives the command that started it. It has three files: NAME.log and NAME.out for its
 * stderr and stdout, and NAME.lock, which says how it was started.
 *
 * No pid is ever stored. The process holds a lock on NAME.lock for as long as it lives, and the kernel tells
 * who holds it, so a pid that another process has since been given cannot be taken for ours. */
#ifndef SG_SSH_DAEMON_H
#define SG_SSH_DAEMON_H

#include <jansson.h>

#include "common/base/file.h"

typedef struct {
    char name[NAME_MAX + 1], lock[PATH_MAX], log[PATH_MAX], out[PATH_MAX];
    off_t log_start; /* Where the log ended when sg_daemon_start was called. */
} sg_daemon;

SG_NODISCARD sg_status sg_daemon_init(sg_daemon *daemon, const char *folder, const char *name, sg_error *err);
/* 0 if it is not running. Negative if it is, but where no signal from here can reach it. */
pid_t sg_daemon_pid(const sg_daemon *daemon);
/* {"arguments", "version"} of its last start, or NULL. The caller releases it. */
json_t *sg_daemon_record(const sg_daemon *daemon);
/* Returns once the process holds its lock. `arguments` is an array of texts. */
SG_NODISCARD sg_status sg_daemon_start(sg_daemon *daemon, const char *executable, json_t *arguments,
                                       sg_error *err);
/* Does nothing if it is not running. */
SG_NODISCARD sg_status sg_daemon_signal(const sg_daemon *daemon, int signal_number, sg_error *err);
bool sg_daemon_has_printed(const sg_daemon *daemon);
/* For one that has exited: a failure with the last line of its log. */
SG_NODISCARD sg_status sg_daemon_fail(const sg_daemon *daemon, sg_error *err);
/* For one that has exited: removes all but its log. */
void sg_daemon_forget(const sg_daemon *daemon);

#endif
