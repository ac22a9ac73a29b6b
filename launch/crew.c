/* The socket is bound in a new folder of mode 0700, which is removed at once. The workers inherit a
 * descriptor of the unlinked socket file and dial it as /proc/self/fd/N. So no other user can reach the
 * coordinator, and a SIGKILL leaves nothing to clean up. */
#include "launch/crew.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/affinity.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mounts.h"
#include "common/base/system.h"
#include "common/net/descriptors.h"

enum { TEND_INTERVAL_MS = 20, EXIT_CANNOT_RUN = 127, MAX_FRUITLESS_DEATHS_EACH = 10 };

struct sg_crew {
    char folder[PATH_MAX], executable[PATH_MAX], endpoint[64];
    int folder_fd, socket_fd;
    sg_net_settings address;
    cpu_set_t processors; /* Or none. OpenMP may have bound the thread that starts the workers to one. */
    int n_workers, n_threads, n_fruitless_deaths;
    uint64_t progress, tend_at_ms;
    pid_t pids[]; /* 0 where none runs. */
};

/* The program that was built or installed with this library, or else the one on the PATH. */
static sg_status find_executable(char out[PATH_MAX], sg_error *err)
{
    static const char *const places[] = {"statgrove", "../bin/statgrove"};
    char library[PATH_MAX];
    Dl_info info;
    if (dladdr(places, &info) && realpath(info.dli_fname, library)) {
        const char *folder = dirname(library);
        for (size_t i = 0; i < SG_COUNT(places); i++) {
            SG_TRY(sg_path_format(out, err, "%s/%s", folder, places[i]));
            if (access(out, X_OK) == 0)
                return SG_OK;
        }
    }
    return sg_path_format(out, err, "statgrove");
}

static sg_status make_folder(sg_crew *crew, sg_error *err)
{
    const char *parent = sg_local_temporary_folder(P_tmpdir);
    if (!parent)
        return sg_fail(err, SG_EIO, "--workers needs a folder on a local disk; name one in TMPDIR");
    char folder[PATH_MAX];
    SG_TRY(sg_path_format(folder, err, "%s/statgrove-XXXXXX", parent));
    if (!mkdtemp(folder))
        return sg_fail_errno(err, "cannot make the folder %s", folder);
    memcpy(crew->folder, folder, sizeof folder);
    crew->folder_fd = open(folder, O_PATH | O_CLOEXEC);
    if (crew->folder_fd < 0)
        return sg_fail_errno(err, "cannot open %s", folder);
    /* The folder's own path may be too long for a socket's address. */
    snprintf(crew->endpoint, sizeof crew->endpoint, "ipc:///proc/self/fd/%d/socket", crew->folder_fd);
    crew->address.endpoint = crew->endpoint;
    return SG_OK;
}

sg_status sg_crew_new(const sg_run_options *options, sg_crew **out, sg_error *err)
{
    sg_crew *crew = *out = calloc(1, sizeof *crew + (size_t)options->workers * sizeof(pid_t));
    if (!crew)
        return sg_fail_memory(err);
    crew->folder_fd = crew->socket_fd = -1;
    crew->n_workers = (int)options->workers;
    crew->n_threads = sg_thread_count(options->threads);
    if (!sg_affinity_get(&crew->processors))
        CPU_ZERO(&crew->processors);
    SG_TRY(options->executable ? sg_path_check(options->executable, err) : SG_OK);
    SG_TRY(options->executable ? sg_path_format(crew->executable, err, "%s", options->executable)
                               : find_executable(crew->executable, err));
    return make_folder(crew, err);
}

const sg_net_settings *sg_crew_address(const sg_crew *crew)
{
    return &crew->address;
}

/* Runs in the child of vfork, on the parent's memory, so it makes nothing but system calls. */
static _Noreturn void become_worker(const sg_crew *crew, char *const *argv, pid_t parent)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    sched_setaffinity(0, sizeof crew->processors, &crew->processors);
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && null >= 0 &&
        dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
        fcntl(crew->socket_fd, F_SETFD, 0) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execvp(crew->executable, argv);
    _exit(EXIT_CANNOT_RUN);
}

/* posix_spawn cannot ask for the parent-death signal, and fork would copy the page tables of a large host. */
static pid_t spawn(const sg_crew *crew, char *const *argv)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid();
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        become_worker(crew, argv, parent); /* NOLINT(clang-analyzer-unix.Vfork) */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

static sg_status start_worker(sg_crew *crew, int index, sg_error *err)
{
    int share = crew->n_threads / crew->n_workers + (index < crew->n_threads % crew->n_workers);
    char address[64], threads[32];
    snprintf(address, sizeof address, "--coordinator=ipc:///proc/self/fd/%d", crew->socket_fd);
    snprintf(threads, sizeof threads, "--threads=%d", SG_MAX(share, 1));
    char *argv[] = {crew->executable,
                    "worker",
                    address,
                    threads,
                    "--log-level=error",
                    sg_log_is_json() ? "--log-json" : NULL,
                    NULL};
    pid_t child = spawn(crew, argv);
    if (child < 0)
        return sg_fail_errno(err, "cannot start a worker");
    crew->pids[index] = child;
    return SG_OK;
}

static sg_status remove_folder(sg_crew *crew, sg_error *err)
{
    sg_status rc = crew->folder[0] ? sg_folder_remove(crew->folder, err) : SG_OK;
    crew->folder[0] = '\0';
    return rc;
}

sg_status sg_crew_start(sg_crew *crew, sg_error *err)
{
    crew->socket_fd = openat(crew->folder_fd, "socket", O_PATH | O_CLOEXEC);
    if (crew->socket_fd < 0)
        return sg_fail_errno(err, "cannot open the socket in %s", crew->folder);
    SG_TRY(remove_folder(crew, err));
    sg_status rc = sg_descriptors_check(crew->n_workers + SG_SPARE_DESCRIPTORS, err);
    SG_TRY(sg_error_wrap(err, rc, "cannot start %d workers", crew->n_workers));
    for (int i = 0; i < crew->n_workers; i++)
        SG_TRY(start_worker(crew, i, err));
    return SG_OK;
}

static sg_status replace_worker(sg_crew *crew, int index, int ending, sg_error *err)
{
    pid_t pid = crew->pids[index];
    crew->pids[index] = 0;
    if (WIFEXITED(ending) && WEXITSTATUS(ending) == EXIT_CANNOT_RUN)
        return sg_fail(err, SG_EIO, "cannot run %s as a worker; --executable names the program",
                       crew->executable);
    char cause[96];
    if (WIFSIGNALED(ending))
        snprintf(cause, sizeof cause, "died of signal %d (%s)", WTERMSIG(ending),
                 strsignal(WTERMSIG(ending)));
    else
        snprintf(cause, sizeof cause, "exited with code %d", WEXITSTATUS(ending));
    if (++crew->n_fruitless_deaths > MAX_FRUITLESS_DEATHS_EACH * crew->n_workers)
        return sg_fail(err, SG_EIO, "workers keep dying before the job gets any further; the last one %s",
                       cause);
    sg_log(SG_LOG_WARNING, "worker process %d %s; starting another", pid, cause);
    return start_worker(crew, index, err);
}

sg_status sg_crew_tend(sg_crew *crew, uint64_t progress, sg_error *err)
{
    uint64_t now_ms = sg_now_ms();
    if (now_ms < crew->tend_at_ms)
        return SG_OK;
    crew->tend_at_ms = now_ms + TEND_INTERVAL_MS;
    if (progress != crew->progress)
        crew->n_fruitless_deaths = 0;
    crew->progress = progress;
    for (int i = 0; i < crew->n_workers; i++) {
        int ending = 0;
        /* It fails if the host has reaped the child, which is then just as dead. */
        if (waitpid(crew->pids[i], &ending, WNOHANG) != 0)
            SG_TRY(replace_worker(crew, i, ending, err));
    }
    return SG_OK;
}

void sg_crew_stop(sg_crew *crew)
{
    if (!crew)
        return;
    for (int i = 0; i < crew->n_workers; i++)
        if (crew->pids[i] && waitpid(crew->pids[i], NULL, WNOHANG) == 0)
            kill(crew->pids[i], SIGKILL);
    for (int i = 0; i < crew->n_workers; i++)
        while (crew->pids[i] && waitpid(crew->pids[i], NULL, 0) < 0 && errno == EINTR)
            continue;
    crew->n_workers = 0;
}

void sg_crew_free(sg_crew *crew)
{
    if (!crew)
        return;
    sg_crew_stop(crew);
    sg_error err;
    if (remove_folder(crew, &err) != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err.message);
    if (crew->folder_fd >= 0)
        close(crew->folder_fd);
    if (crew->socket_fd >= 0)
        close(crew->socket_fd);
    free(crew);
}
