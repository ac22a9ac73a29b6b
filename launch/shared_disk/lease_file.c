/* The lease file is one line, "FORMAT ID LEASE_MS RENEWALS HOST:PID". It is opened anew for each read and
 * write, as NFS promises fresh contents only from a close to the next open. A renewal writes into the file
 * that it has just read, and a takeover renames a new one into place, so an old holder cannot overwrite a new
 * one. In an object store, conditional writes do the same. */
#include "launch/shared_disk/lease_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/periodic_thread.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"

#define FILE_NAME "ranks.owner"

enum { FORMAT = 1, LINE_SIZE = 160, RENEWALS_PER_LEASE = 6, POLL_MS = 50, MAX_LEASE_MS = 3600 * 1000 };

struct sg_lease_file {
    char folder[PATH_MAX], path[PATH_MAX];
    sg_host_name holder;
    uint64_t id, lease_ms, n_renewals;
    _Atomic uint64_t renewed_ms; /* When the latest successful renewal began. */
    atomic_bool is_held;
    sg_periodic_thread periodic;
};

typedef struct {
    char text[LINE_SIZE];
    uint64_t id, lease_ms; /* 0 if the text is malformed. */
    const char *holder;
    sg_object_version version;
} line;

static sg_bytes format_line(const sg_lease_file *lease, char out[LINE_SIZE])
{
    snprintf(out, LINE_SIZE, "%d %" PRIu64 " %" PRIu64 " %012" PRIu64 " %s\n", FORMAT, lease->id,
             lease->lease_ms, lease->n_renewals, lease->holder.text);
    return sg_bytes_of_text(out);
}

static void parse_line(line *out)
{
    out->text[strcspn(out->text, "\n")] = '\0';
    char *at = out->text;
    if (strtoul(at, &at, 10) == FORMAT) {
        out->id = strtoull(at, &at, 10);
        out->lease_ms = strtoull(at, &at, 10);
        out->holder = at + strspn(at, " ") + strcspn(at + strspn(at, " "), " ");
    }
}

/* SG_ENOTFOUND if there is no file. Unless `kept_fd` is NULL, a file stays open there, to be written. */
static sg_status read_line(const sg_lease_file *lease, line *out, int *kept_fd, sg_error *err)
{
    *out = (line){.holder = ""};
    sg_status rc = SG_OK;
    if (sg_is_object_url(lease->path)) {
        SG_SCOPED(sg_buf) text = {0};
        SG_TRY(sg_object_get(lease->path, LINE_SIZE - 1, &text, &out->version, err));
        if (text.size)
            memcpy(out->text, text.data, text.size);
    } else {
        sg_path_revalidate(lease->path);
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the path is an array. */
        int fd = open(lease->path, (kept_fd ? O_RDWR : O_RDONLY) | O_CLOEXEC);
        if (fd < 0 || read(fd, out->text, LINE_SIZE - 1) < 0) {
            rc = errno == ENOENT ? SG_ENOTFOUND : SG_EIO;
            sg_error_set_errno(err, "cannot read %s", lease->path);
        }
        if (rc == SG_OK && kept_fd)
            *kept_fd = fd;
        else if (fd >= 0)
            close(fd);
    }
    parse_line(out);
    return rc;
}

/* Writes over the version `replaced`, or where there is none. *is_taken if another has come first. */
static sg_status swap_object(const sg_lease_file *lease, const sg_object_version *replaced, sg_bytes text,
                             bool *is_taken, sg_error *err)
{
    line found;
    sg_status rc = sg_object_swap(lease->path, replaced, text, err);
    *is_taken = rc == SG_EBUSY && (read_line(lease, &found, NULL, NULL) != SG_OK || found.id != lease->id);
    return rc == SG_EBUSY ? SG_OK : rc;
}

/* Of several that come to a free folder at once, one succeeds; the others get *is_taken. */
static sg_status create(const sg_lease_file *lease, sg_bytes text, bool *is_taken, sg_error *err)
{
    if (sg_is_object_url(lease->path))
        return swap_object(lease, NULL, text, is_taken, err);
    int fd = open(lease->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    *is_taken = fd < 0 && errno == EEXIST;
    bool is_written = fd >= 0 && write(fd, text.data, text.size) == (ssize_t)text.size;
    if (fd >= 0 && close(fd))
        is_written = false;
    return is_written || *is_taken ? SG_OK : sg_fail_errno(err, "cannot write %s", lease->path);
}

/* Nobody takes over within a lease of a renewal, so a file that is missing by then was merely removed. Later,
 * another run may have come and gone. */
static bool is_within_lease(const sg_lease_file *lease)
{
    return sg_now_ms() < lease->renewed_ms + lease->lease_ms;
}

/* The folder's parents are not made: without them the whole file system is away. */
static bool put_back(sg_lease_file *lease, sg_bytes text)
{
    bool is_taken;
    if (!sg_is_object_url(lease->folder))
        mkdir(lease->folder, 0700);
    if (create(lease, text, &is_taken, NULL) != SG_OK || is_taken)
        return false;
    sg_log(SG_LOG_WARNING, "%s was removed while in use, and is made anew", lease->path);
    return true;
}

/* Writes over what was just read: the open file, or that version of the object. */
static bool rewrite(const sg_lease_file *lease, int fd, const line *found, sg_bytes text)
{
    sg_error err;
    bool is_taken = false;
    sg_status rc = fd < 0 ? swap_object(lease, &found->version, text, &is_taken, &err)
                   : pwrite(fd, text.data, text.size, 0) < 0
                       ? sg_fail_errno(&err, "cannot write %s", lease->path)
                       : SG_OK;
    if (rc != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err.message);
    return rc == SG_OK && !is_taken;
}

/* Trouble with the file server is no proof of a takeover, so it only costs this renewal. */
static uint64_t renew(void *context)
{
    sg_lease_file *lease = context;
    uint64_t began_ms = sg_now_ms();
    line found;
    int fd = -1;
    sg_status rc = read_line(lease, &found, &fd, NULL);
    bool is_missing = rc == SG_ENOTFOUND, is_written = false;
    if (is_missing ? !is_within_lease(lease) : found.id && found.id != lease->id)
        lease->is_held = false;
    lease->n_renewals++;
    sg_bytes next = format_line(lease, found.text);
    if (is_missing && lease->is_held)
        is_written = put_back(lease, next);
    if (rc == SG_OK && lease->is_held)
        is_written = rewrite(lease, fd, &found, next);
    if (fd >= 0)
        close(fd);
    if (is_written)
        lease->renewed_ms = began_ms;
    return lease->lease_ms / RENEWALS_PER_LEASE;
}

/* Returns once the holder has left, or has been silent for its lease. */
static sg_status wait_for_expiry(const sg_lease_file *lease, const atomic_bool *stop, bool *is_there,
                                 sg_object_version *expired, sg_error *err)
{
    line first, now;
    sg_status rc = read_line(lease, &first, NULL, err);
    if (!(*is_there = rc == SG_OK))
        return rc == SG_ENOTFOUND ? SG_OK : rc;
    *expired = first.version;
    uint64_t lease_ms = first.id ? SG_MIN(first.lease_ms, MAX_LEASE_MS) : lease->lease_ms;
    char holder[LINE_SIZE];
    sg_copy_printable(holder, sizeof holder, sg_bytes_of_text(first.holder));
    sg_log(SG_LOG_WARNING, "waiting up to %g s to see whether the process%s still uses %s",
           (double)lease_ms / 1000, holder, lease->folder);
    for (uint64_t until_ms = sg_now_ms() + lease_ms; *is_there && sg_now_ms() < until_ms;) {
        poll(NULL, 0, POLL_MS);
        if (*stop)
            return sg_fail(err, SG_ECANCELLED, "stopped while waiting for %s", lease->folder);
        *is_there = read_line(lease, &now, NULL, NULL) == SG_OK;
        if (*is_there && strcmp(now.text, first.text) != 0)
            return sg_fail(err, SG_EBUSY,
                           "%s is in use by another run%s%s; give each job its own --model and --state",
                           lease->folder, holder[0] ? ", the process" : "", holder);
    }
    return SG_OK;
}

static sg_status take(sg_lease_file *lease, const atomic_bool *stop, sg_error *err)
{
    char buffer[LINE_SIZE];
    sg_bytes text = format_line(lease, buffer);
    for (bool is_taken, is_there;; poll(NULL, 0, POLL_MS)) {
        if (!sg_is_object_url(lease->folder))
            SG_TRY(sg_folder_make(lease->folder, 0700, err));
        SG_TRY(create(lease, text, &is_taken, err));
        if (!is_taken)
            return SG_OK;
        if (*stop)
            return sg_fail(err, SG_ECANCELLED, "stopped while waiting for %s", lease->folder);
        sg_object_version expired;
        SG_TRY(wait_for_expiry(lease, stop, &is_there, &expired, err));
        if (is_there && !sg_is_object_url(lease->path))
            return sg_file_write(lease->path, text, 0600, err);
        if (is_there)
            SG_TRY(swap_object(lease, &expired, text, &is_taken, err));
        if (!is_taken)
            return SG_OK;
    }
}

sg_status sg_lease_file_new(const char *folder, double lease_s, const atomic_bool *stop, sg_lease_file **out,
                            sg_error *err)
{
    sg_lease_file *lease = *out = calloc(1, sizeof *lease);
    if (!lease)
        return sg_fail_memory(err);
    lease->holder = sg_this_process();
    lease->id = sg_random_id();
    lease->lease_ms = (uint64_t)(lease_s * 1000);
    snprintf(lease->folder, sizeof lease->folder, "%s", folder);
    sg_status rc = sg_path_join(lease->path, folder, FILE_NAME, err);
    if (rc == SG_OK && (rc = take(lease, stop, err)) == SG_OK) {
        lease->renewed_ms = sg_now_ms();
        lease->is_held = true;
        rc = sg_periodic_thread_start(&lease->periodic, lease->lease_ms / RENEWALS_PER_LEASE, renew, lease,
                                      err);
    }
    return SG_KEEP_IF_OK(rc, out, sg_lease_file_free);
}

bool sg_lease_file_exists(const char *folder)
{
    char path[PATH_MAX];
    return sg_path_format(path, NULL, "%s/" FILE_NAME, folder) == SG_OK && access(path, F_OK) == 0;
}

sg_status sg_lease_file_check(const sg_lease_file *lease, sg_error *err)
{
    if (lease->is_held)
        return SG_OK;
    return sg_fail(err, SG_EBUSY, "another run has taken %s over, or it was removed", lease->folder);
}

sg_status sg_lease_file_verify(sg_lease_file *lease, sg_error *err)
{
    line found;
    sg_status rc = read_line(lease, &found, NULL, err);
    if (rc != SG_OK && (rc != SG_ENOTFOUND || is_within_lease(lease)))
        return rc == SG_ENOTFOUND ? SG_EIO : rc;
    if (!found.id && is_within_lease(lease))
        return sg_fail(err, SG_EIO, "%s is being made anew", lease->path);
    if (found.id != lease->id)
        lease->is_held = false;
    return sg_lease_file_check(lease, err);
}

void sg_lease_file_free(sg_lease_file *lease)
{
    if (!lease)
        return;
    sg_periodic_thread_stop(&lease->periodic);
    sg_error err;
    if (lease->is_held && sg_lease_file_verify(lease, NULL) == SG_OK &&
        sg_file_remove(lease->path, &err) != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err.message);
    free(lease);
}
