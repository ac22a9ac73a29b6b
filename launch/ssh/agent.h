/* The part of `statgrove cluster` that runs on each host, for as long as one request takes. It reads one JSON
 * object from stdin, so neither the key nor any path passes through a shell or a command line. It answers
 * with a JSON object a line, and an empty line each second while it waits.
 *
 *   Request                                                   Answers
 *   all: format, action, host, dir, timeout                   at the end: {done}, or {error}
 *   "list"      state; endpoint, to ask the coordinator       {process, state, pid, version};
 *                                                             {has_store}; {status}
 *   "converge"  role, count, arguments, endpoint, key,        {process, state, pid, version}
 *               restart, awaits_group
 *   "logs"      process, lines, follow                        {process, line}
 *
 * A host's files are in DIR/run/HOST, so hosts may share DIR. */
#ifndef SG_SSH_AGENT_H
#define SG_SSH_AGENT_H

#include "launch/ssh/daemon.h"
#include "launch/ssh/hosts_file.h"

enum { SG_CLUSTER_FORMAT = 1 };

typedef struct {
    json_t *request;
    const char *executable;
    char folder[PATH_MAX];
    uint64_t timeout_ms, answered_ms;
} sg_agent;

SG_NODISCARD sg_status sg_agent_serve(const char *executable, sg_error *err);
/* Replaces a leading "~/" with this user's home folder. */
SG_NODISCARD sg_status sg_path_expand_home(const char *path, char out[PATH_MAX], sg_error *err);
#define SG_DEFAULT_CLUSTER_DIR "~/.local/state/statgrove/cluster"
SG_NODISCARD sg_status sg_cluster_dir_make(const char *dir, sg_error *err);

/* For the actions. */

/* Prints the answer as a line, and releases it. NULL prints an empty line, which is a heartbeat. */
void sg_agent_answer(sg_agent *agent, json_t *answer);
void sg_agent_answer_state(sg_agent *agent, const sg_daemon *daemon, const char *state);
/* Sleeps, and prints a heartbeat if one is due, so that the caller does not give this host up. */
void sg_agent_pause(sg_agent *agent, unsigned pause_ms);
/* Visits, in the order of their names, the processes that have a file NAME.EXTENSION. */
typedef sg_status sg_daemon_visitor(sg_agent *agent, sg_daemon *daemon, void *context, sg_error *err);
SG_NODISCARD sg_status sg_agent_visit(sg_agent *agent, const char *extension, sg_daemon_visitor *visit,
                                      void *context, sg_error *err);
SG_NODISCARD sg_status sg_agent_key_path(const sg_agent *agent, const char *role, char out[PATH_MAX],
                                         sg_error *err);
/* One short try to get the coordinator's status, with the role's key. The caller releases *out. */
SG_NODISCARD sg_status sg_agent_ask_status(const sg_agent *agent, const char *role, json_t **out,
                                           sg_error *err);
/* Whether the coordinator's status lists that very process as a worker. */
bool sg_status_has_worker(json_t *status, const char *host, const char *process, int64_t pid);

SG_NODISCARD sg_status sg_agent_converge(sg_agent *agent, sg_error *err);
SG_NODISCARD sg_status sg_agent_logs(sg_agent *agent, sg_error *err);

#endif
