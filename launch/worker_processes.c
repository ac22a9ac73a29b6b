/* Starts and replaces the processes of --workers. The coordinator's socket is bound in a new folder of mode
 * 0700, which is removed at once. The workers inherit a descriptor of the unlinked socket file and dial it as
 * /proc/self/fd/N. So no other user can reach the coordinator, and a SIGKILL leaves nothing to clean up. */
#include "launch/worker_processes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/affinity.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/mounts.h"
#include "common/base/process.h"
#include "common/base/system.h"
#include "common/net/descriptors.h"

enum { POLL_INTERVAL_MS = 20, MAX_FRUITLESS_DEATHS_EACH = 10 };

struct sg_worker_processes {
    char folder[PATH_MAX], executable[PATH_MAX], endpoint[64];
    const sg_run_options *options;
    bool keep_data;
    int folder_fd, socket_fd;
    sg_net_settings address;
    cpu_set_t processors; /* Or none. OpenMP may have bound the thread that starts the workers to one. */
    int n_workers, n_threads, n_fruitless_deaths;
    uint64_t progress, poll_at_ms;
    pid_t pids[]; /* 0 where none runs. */
};

/* The program that is named, or that was built or installed with this library, or else the one on the PATH.
 */
static sg_status find_executable(const char *named, char out[PATH_MAX], sg_error *err)
{
    static const char *const places[] = {"statgrove", "../bin/statgrove"};
    if (named) {
        SG_TRY(sg_path_check(named, err));
        return sg_path_format(out, err, "%s", named);
    }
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

static sg_status make_folder(sg_worker_processes *workers, sg_error *err)
{
    const char *parent = sg_local_temporary_folder(P_tmpdir);
    if (!parent)
        return sg_fail(err, SG_EIO, "--workers needs a folder on a local disk; name one in TMPDIR");
    char folder[PATH_MAX];
    SG_TRY(sg_path_format(folder, err, "%s/statgrove-XXXXXX", parent));
    if (!mkdtemp(folder))
        return sg_fail_errno(err, "cannot make the folder %s", folder);
    memcpy(workers->folder, folder, sizeof folder);
    workers->folder_fd = open(folder, O_PATH | O_CLOEXEC);
    if (workers->folder_fd < 0)
        return sg_fail_errno(err, "cannot open %s", folder);
    /* The folder's own path may be too long for a socket's address. */
    snprintf(workers->endpoint, sizeof workers->endpoint, "ipc:///proc/self/fd/%d/socket",
             workers->folder_fd);
    workers->address.endpoint = workers->endpoint;
    return SG_OK;
}

sg_status sg_worker_processes_new(const sg_run_options *options, bool keep_data, sg_worker_processes **out,
                                  sg_error *err)
{
    sg_worker_processes *workers = *out =
        calloc(1, sizeof *workers + (size_t)options->workers * sizeof(pid_t));
    if (!workers)
        return sg_fail_memory(err);
    workers->folder_fd = workers->socket_fd = -1;
    workers->n_workers = (int)options->workers;
    workers->n_threads = sg_run_thread_count(options);
    workers->options = options;
    workers->keep_data = keep_data;
    if (!sg_affinity_get(&workers->processors))
        CPU_ZERO(&workers->processors);
    const char *scratch = options->scratch; /* A worker that refused it would only be replaced. */
    sg_status rc = sg_scratch_choose_folder(&scratch, err);
    if (rc == SG_OK)
        rc = find_executable(options->executable, workers->executable, err);
    return SG_KEEP_IF_OK(rc == SG_OK ? make_folder(workers, err) : rc, out, sg_worker_processes_free);
}

const sg_net_settings *sg_worker_processes_address(const sg_worker_processes *workers)
{
    return &workers->address;
}

static sg_status start_worker(sg_worker_processes *workers, int index, sg_error *err)
{
    int share = workers->n_threads / workers->n_workers + (index < workers->n_threads % workers->n_workers);
    char address[64], threads[32], memory[48];
    snprintf(address, sizeof address, "--coordinator=ipc:///proc/self/fd/%d", workers->socket_fd);
    snprintf(threads, sizeof threads, "--threads=%d", SG_MAX(share, 1));
    const sg_run_options *run = workers->options;
    snprintf(memory, sizeof memory, "--memory-mb=%d",
             (int)SG_MAX(run->memory_mb / run->workers, run->memory_mb > 0));
    const char *argv[11] = {workers->executable, "worker", address, threads, memory, "--log-level=error"},
               **next = argv + 6;
    if (!workers->keep_data)
        *next++ = "--keep=0";
    if (run->scratch) {
        *next++ = "--scratch";
        *next++ = run->scratch;
    }
    *next = sg_log_is_json() ? "--log-json" : NULL;
    sg_process_options options = {.argv = argv,
                                  .paths = {"/dev/null", "/dev/null"},
                                  .kept_fd = &workers->socket_fd,
                                  .processors = &workers->processors,
                                  .dies_with_parent = true};
    sg_status rc = sg_process_start(&options, &workers->pids[index], err);
    if (rc != SG_OK && err)
        sg_error_set(err, rc, "%s; --executable names the workers' program", err->message);
    return rc;
}

static sg_status remove_folder(sg_worker_processes *workers, sg_error *err)
{
    sg_status rc = workers->folder[0] ? sg_folder_remove(workers->folder, err) : SG_OK;
    workers->folder[0] = '\0';
    return rc;
}

sg_status sg_worker_processes_start(sg_worker_processes *workers, sg_error *err)
{
    workers->socket_fd = openat(workers->folder_fd, "socket", O_PATH | O_CLOEXEC);
    if (workers->socket_fd < 0)
        return sg_fail_errno(err, "cannot open the socket in %s", workers->folder);
    SG_TRY(remove_folder(workers, err));
    SG_TRY(sg_error_wrap(err, sg_descriptors_check(workers->n_workers + SG_SPARE_DESCRIPTORS, err),
                         "cannot start %d workers", workers->n_workers));
    for (int i = 0; i < workers->n_workers; i++)
        SG_TRY(start_worker(workers, i, err));
    return SG_OK;
}

static sg_status replace_worker(sg_worker_processes *workers, int index, int ending, sg_error *err)
{
    pid_t pid = workers->pids[index];
    workers->pids[index] = 0;
    if (WIFEXITED(ending) && WEXITSTATUS(ending) == SG_EXIT_CANNOT_RUN)
        return sg_fail(err, SG_EIO, "cannot run %s as a worker; --executable names the program",
                       workers->executable);
    char cause[96];
    if (WIFSIGNALED(ending))
        snprintf(cause, sizeof cause, "died of signal %d (%s)", WTERMSIG(ending),
                 strsignal(WTERMSIG(ending)));
    else
        snprintf(cause, sizeof cause, "exited with code %d", WEXITSTATUS(ending));
    if (++workers->n_fruitless_deaths > MAX_FRUITLESS_DEATHS_EACH * workers->n_workers)
        return sg_fail(err, SG_EIO, "workers keep dying before the job gets any further; the last one %s",
                       cause);
    sg_log(SG_LOG_WARNING, "worker process %d %s; starting another", pid, cause);
    return start_worker(workers, index, err);
}

sg_status sg_worker_processes_replace_dead(sg_worker_processes *workers, uint64_t progress, sg_error *err)
{
    uint64_t now_ms = sg_now_ms();
    if (now_ms < workers->poll_at_ms)
        return SG_OK;
    workers->poll_at_ms = now_ms + POLL_INTERVAL_MS;
    if (progress != workers->progress)
        workers->n_fruitless_deaths = 0;
    workers->progress = progress;
    for (int i = 0; i < workers->n_workers; i++) {
        int ending = 0;
        /* It fails if the host has reaped the child, which is then just as dead. */
        if (waitpid(workers->pids[i], &ending, WNOHANG) != 0)
            SG_TRY(replace_worker(workers, i, ending, err));
    }
    return SG_OK;
}

void sg_worker_processes_stop(sg_worker_processes *workers)
{
    if (!workers)
        return;
    for (int i = 0; i < workers->n_workers; i++)
        if (workers->pids[i] && waitpid(workers->pids[i], NULL, WNOHANG) == 0)
            kill(workers->pids[i], SIGKILL);
    for (int i = 0; i < workers->n_workers; i++)
        while (workers->pids[i] && waitpid(workers->pids[i], NULL, 0) < 0 && errno == EINTR)
            continue;
    workers->n_workers = 0;
}

void sg_worker_processes_free(sg_worker_processes *workers)
{
    if (!workers)
        return;
    sg_worker_processes_stop(workers);
    sg_error err;
    if (remove_folder(workers, &err) != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err.message);
    if (workers->folder_fd >= 0)
        close(workers->folder_fd);
    if (workers->socket_fd >= 0)
        close(workers->socket_fd);
    free(workers);
}
