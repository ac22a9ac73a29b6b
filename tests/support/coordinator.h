/* A real `statgrove coordinator` process, on TCP with the cluster key. It dies with the test. */
#ifndef SG_TESTS_COORDINATOR_H
#define SG_TESTS_COORDINATOR_H

#include <sys/types.h>

#include <statgrove/client.h>

#include "tests/support/test.h"

/* Starts as {0}, or with an extra option. */
typedef struct {
    const char *option;
    pid_t pid;
    char endpoint[128];
} test_coordinator;

/* Returns once it listens. A second start has the same state folder and endpoint. */
void coordinator_start(test_coordinator *coordinator);
void coordinator_kill(test_coordinator *coordinator); /* With SIGKILL. */
void coordinator_stop(test_coordinator *coordinator); /* With SIGTERM; it must exit cleanly. */
sg_client *coordinator_client(const test_coordinator *coordinator);
/* Like fork, but the child dies with its parent. */
pid_t fork_dependent(void);

#endif
