#include "launch/ssh/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OLD_LOG_BYTES = 16 << 20, STARTED_FD = 3 };

sg_status sg_daemon_init(sg_daemon *daemon, const char *folder, const char *name, sg_error *err)
{
    daemon->log_start = 0;
    snprintf(daemon->name, sizeof daemon->name, "%s", name);
    SG_TRY(sg_path_format(daemon->lock, err, "%s/%s.lock", folder, name));
    SG_TRY(sg_path_format(daemon->log, err, "%s/%s.log", folder, name));
    return sg_path_format(daemon->out, err, "%s/%s.out", folder, name);
}

pid_t sg_daemon_pid(const sg_daemon *daemon)
{
    int fd = open(daemon->lock, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    struct flock lock = {.l_type = F_WRLCK};
    bool failed = fcntl(fd, F_GETLK, &lock) != 0;
    close(fd);
    if (!failed && lock.l_type == F_UNLCK)
        return 0;
    return !failed && lock.l_pid > 0 ? lock.l_pid : -1; /* Another host's or container's has no pid here. */
}

json_t *sg_daemon_record(const sg_daemon *daemon)
{
    return json_load_file(daemon->lock, 0, NULL);
}

static off_t size_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : 0;
}

static bool open_as(int number, const char *path, int flags)
{
    int fd = open(path, flags, 0600);
    return fd >= 0 && dup2(fd, number) == number;
}

/* In the child. A successful exec closes `started`; otherwise errno is written to it. The lock is a POSIX
 * one, since only those name their holder, and stays through the exec. */
static _Noreturn void become_daemon(const sg_daemon *daemon, char **argv, int started)
{
    dup2(started, STARTED_FD);
    fcntl(STARTED_FD, F_SETFD, FD_CLOEXEC);
    if (setsid() >= 0 && open_as(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        open_as(STDOUT_FILENO, daemon->out, O_WRONLY | O_CREAT | O_TRUNC) &&
        open_as(STDERR_FILENO, daemon->log, O_WRONLY | O_CREAT | O_APPEND)) {
        closefrom(STARTED_FD + 1);
        if (fcntl(open(daemon->lock, O_WRONLY), F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            execv(argv[0], argv);
    }
    int cause = errno;
    _exit(write(STARTED_FD, &cause, sizeof cause) < 0 ? 2 : 1);
}

static sg_status spawn(const sg_daemon *daemon, char **argv, sg_error *err)
{
    int started[2];
    if (pipe2(started, O_CLOEXEC))
        return sg_fail_errno(err, "cannot start %s", daemon->name);
    pid_t pid = fork();
    if (pid == 0)
        become_daemon(daemon, argv, started[1]);
    int cause = errno;
    close(started[1]);
    bool failed = pid < 0 || read(started[0], &cause, sizeof cause) > 0;
    close(started[0]);
    errno = cause;
    return failed ? sg_fail_errno(err, "cannot start %s as %s", argv[0], daemon->name) : SG_OK;
}

static sg_status write_record(const sg_daemon *daemon, json_t *arguments, sg_error *err)
{
    json_t *record = json_pack("{sO ss}", "arguments", arguments, "version", sg_version());
    int failed = json_dump_file(record, daemon->lock, 0);
    json_decref(record);
    return failed ? sg_fail_errno(err, "cannot write %s", daemon->lock) : SG_OK;
}

sg_status sg_daemon_start(sg_daemon *daemon, const char *executable, json_t *arguments, sg_error *err)
{
    char old_log[PATH_MAX];
    SG_TRY(sg_path_format(old_log, err, "%s.1", daemon->log));
    if (size_of(daemon->log) > OLD_LOG_BYTES && rename(daemon->log, old_log))
        return sg_fail_errno(err, "cannot set %s aside", daemon->log);
    daemon->log_start = size_of(daemon->log);
    SG_TRY(write_record(daemon, arguments, err));
    char **argv = calloc(json_array_size(arguments) + 2, sizeof *argv);
    if (!argv)
        return sg_fail_memory(err);
    argv[0] = (char *)executable;
    for (size_t i = 0; i < json_array_size(arguments); i++)
        argv[i + 1] = (char *)json_string_value(json_array_get(arguments, i));
    sg_status rc = spawn(daemon, argv, err);
    free(argv);
    return rc;
}

sg_status sg_daemon_signal(const sg_daemon *daemon, int signal_number, sg_error *err)
{
    pid_t pid = sg_daemon_pid(daemon);
    if (pid < 0)
        return sg_fail(err, SG_EBUSY, "cannot stop %s: another host, container or user holds %s",
                       daemon->name, daemon->lock);
    if (pid > 0 && kill(pid, signal_number) && errno != ESRCH)
        return sg_fail_errno(err, "cannot stop %s, process %d", daemon->name, (int)pid);
    return SG_OK;
}

bool sg_daemon_has_printed(const sg_daemon *daemon)
{
    return size_of(daemon->out) > 0;
}

sg_status sg_daemon_fail(const sg_daemon *daemon, sg_error *err)
{
    char line[sizeof err->message], words[sizeof line] = "";
    FILE *log = fopen(daemon->log, "re");
    if (log && fseeko(log, daemon->log_start, SEEK_SET) == 0)
        while (fgets(line, sizeof line, log))
            if (strncmp(line, "See '", 5) != 0) /* That only points to the help. */
                memcpy(words, line, sizeof words);
    if (log)
        fclose(log);
    return sg_fail(err, SG_EIO, "%s exited: %.*s", daemon->name, (int)strcspn(words, "\n"), words);
}

void sg_daemon_forget(const sg_daemon *daemon)
{
    unlink(daemon->lock);
    unlink(daemon->out);
}
