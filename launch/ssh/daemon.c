/* Starts a cluster's process, and finds it again by the lock that it holds. */
#include "launch/ssh/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/process.h"
enum { OLD_LOG_BYTES = 16 << 20 };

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

sg_status sg_daemon_start(sg_daemon *daemon, const char *executable, json_t *arguments, sg_error *err)
{
    char old_log[PATH_MAX];
    SG_TRY(sg_path_format(old_log, err, "%s.1", daemon->log));
    if (size_of(daemon->log) > OLD_LOG_BYTES && rename(daemon->log, old_log))
        return sg_fail_errno(err, "cannot set %s aside", daemon->log);
    daemon->log_start = size_of(daemon->log);
    json_t *record = json_pack("{sO ss}", "arguments", arguments, "version", sg_version());
    int failed = json_dump_file(record, daemon->lock, 0);
    json_decref(record);
    if (failed)
        return sg_fail_errno(err, "cannot write %s", daemon->lock);
    const char **argv = calloc(json_array_size(arguments) + 2, sizeof *argv);
    if (!argv)
        return sg_fail_memory(err);
    argv[0] = executable;
    for (size_t i = 0; i < json_array_size(arguments); i++)
        argv[i + 1] = json_string_value(json_array_get(arguments, i));
    sg_process_options options = {
        .argv = argv, .paths = {"/dev/null", daemon->out, daemon->log}, .daemon_lock = daemon->lock};
    sg_status rc = sg_process_start(&options, &(pid_t){0}, err);
    free(argv);
    return sg_error_wrap(err, rc, "cannot start %s", daemon->name);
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
