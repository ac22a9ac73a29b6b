/* Carries requests to the hosts' agents, over ssh or to a child process, and their answers back. */
#ifndef SG_CLUSTER_REMOTE_H
#define SG_CLUSTER_REMOTE_H

#include "cli/cluster/agent.h"

typedef struct {
    const char *executable, *remote_executable;
    const char *ssh_config; /* May be NULL. */
    double timeout_s;       /* A host that is silent for longer is given up. */
    size_t n_at_once;
    /* Gets each answer but {done}. A host that cannot be reached, or falls silent, answers {error}. */
    void (*hear)(void *context, const char *host, json_t *answer);
    void *context;
} sg_remote;

/* Each request names its "host". A host's failure is not this call's. */
SG_NODISCARD sg_status sg_remote_ask(const sg_remote *remote, json_t *requests, sg_error *err);

#endif
