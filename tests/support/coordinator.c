#include "tests/support/coordinator.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/system.h"

pid_t fork_dependent(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
        _exit(1);
    if (child < 0)
        ck_abort_msg("cannot fork");
    return child;
}

void coordinator_start(test_coordinator *coordinator)
{
    /* A loopback address of its own, so that nothing takes the port while it is down. */
    uint64_t id = sg_random_id();
    if (!*coordinator->endpoint)
        snprintf(coordinator->endpoint, sizeof coordinator->endpoint, "tcp://127.%d.%d.%d:*",
                 (int)(id % 250 + 1), (int)(id >> 16 & 255), (int)((id >> 32) % 250 + 1));
    const char *state = test_path("state");
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    if (!(coordinator->pid = fork_dependent())) {
        dup2(ends[1], STDOUT_FILENO);
        execl(SG_EXECUTABLE, SG_EXECUTABLE, "coordinator", "--state", state, "--listen",
              coordinator->endpoint, "--log-level=error", coordinator->option, NULL);
        _exit(127);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    ck_assert_msg(fscanf(output, "%127s", coordinator->endpoint) == 1, "the coordinator did not start");
    fclose(output);
}

static int end_with(test_coordinator *coordinator, int signal_number)
{
    int status;
    ck_assert_int_gt(coordinator->pid, 0);
    ck_assert_int_eq(kill(coordinator->pid, signal_number), 0);
    ck_assert_int_eq(waitpid(coordinator->pid, &status, 0), coordinator->pid);
    coordinator->pid = 0;
    return status;
}

void coordinator_kill(test_coordinator *coordinator)
{
    int status = end_with(coordinator, SIGKILL);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the coordinator had died by itself");
}

void coordinator_stop(test_coordinator *coordinator)
{
    ck_assert_int_eq(end_with(coordinator, SIGTERM), 0);
}

sg_client *coordinator_client(const test_coordinator *coordinator)
{
    sg_client *client;
    assert_ok(
        sg_client_open(&(sg_client_options){coordinator->endpoint, .timeout_s = 200}, &client, &test_error));
    return client;
}
