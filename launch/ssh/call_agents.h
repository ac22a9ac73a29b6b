/* Carries requests to the hosts' agents, over ssh or to a child process, and their answers back. */
#ifndef SG_SSH_CALL_AGENTS_H
#define SG_SSH_CALL_AGENTS_H

#include "launch/ssh/agent.h"

typedef struct {
    const char *executable, *remote_executable;
    const char *ssh_config; /* May be NULL. */
    double timeout_s;       /* A host that is silent for longer is given up. */
    size_t n_at_once;
    /* Gets each answer but {done}. A host that cannot be reached, or falls silent, answers {error}. */
    void (*on_answer)(void *context, const char *host, json_t *answer);
    void *context;
} sg_agent_caller;

/* Each request names its "host". A host's failure is not this call's. */
SG_NODISCARD sg_status sg_call_agents(const sg_agent_caller *caller, json_t *requests, sg_error *err);

#endif
