/* Starts a process with vfork: posix_spawn cannot ask for the parent-death signal or take a lock, and fork
 * would copy the page tables of a large host program. */
#include "common/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* glibc has closefrom only since 2.34, and Linux has close_range, whose number is the same on every
 * processor, since 5.9. */
static void close_other_descriptors(void)
{
    enum { CLOSE_RANGE = 436, FIRST = STDERR_FILENO + 1 };
    if (syscall(CLOSE_RANGE, FIRST, ~0U, 0))
        for (int fd = FIRST, end = getdtablesize(); fd < end; fd++)
            close(fd);
}

/* Runs in the child, on the parent's memory, so it makes only system calls. False, with errno, on failure. */
static bool prepare_child(const sg_process_options *options, pid_t parent)
{
    static const int flags[] = {O_RDONLY, O_WRONLY | O_CREAT | O_TRUNC, O_WRONLY | O_CREAT | O_APPEND};
    for (int number = 1; number < NSIG; number++) { /* No handler of the parent's may run here. */
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    for (int i = 0; i < 3; i++) {
        if (!options->fds && !options->paths[i])
            continue;
        int fd = options->fds ? options->fds[i] : open(options->paths[i], flags[i] | O_CLOEXEC, 0600);
        if (fd < 0 || dup2(fd, i) < 0 || fcntl(i, F_SETFD, 0))
            return false;
    }
    if (options->processors)
        sched_setaffinity(0, sizeof *options->processors, options->processors);
    if ((options->kept_fd && fcntl(*options->kept_fd, F_SETFD, 0)) ||
        (options->dies_with_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)))
        return false;
    if (options->daemon_lock) {
        close_other_descriptors();
        int fd = open(options->daemon_lock, O_WRONLY);
        if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) || setsid() < 0)
            return false;
    }
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

sg_status sg_process_start(const sg_process_options *options, pid_t *pid, sg_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    volatile int cause = 0;
    pid_t parent = getpid();
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        if (prepare_child(options, parent))
            execvp(options->argv[0], (char *const *)options->argv);
        cause = errno;
        _exit(SG_EXIT_CANNOT_RUN);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (child < 0)
        cause = errno;
    else if (cause)
        waitpid(child, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    *pid = cause ? 0 : child;
    errno = cause;
    return cause ? sg_fail_errno(err, "cannot run %s", options->argv[0]) : SG_OK;
}
