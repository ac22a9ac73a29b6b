/* The file is one line, "FORMAT ID LEASE_MS BEAT HOST:PID". It is opened anew for each read and write, as NFS
 * promises fresh contents only from a close to the next open. A beat writes into the file that it has just
 * read, and a takeover renames a new one into place, so an old holder cannot overwrite a new one. */
#include "launch/mirror/claim.h"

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
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "launch/mirror/ticker.h"

#define FILE_NAME "ranks.owner"

enum { FORMAT = 1, LINE_SIZE = 160, BEATS_A_LEASE = 6, WATCH_MS = 50, MAX_LEASE_MS = 3600 * 1000 };

struct sg_claim {
    char folder[PATH_MAX], path[PATH_MAX];
    sg_host_name holder;
    uint64_t id, lease_ms, n_beats;
    _Atomic uint64_t beaten_ms; /* When the latest beat that was written began. */
    atomic_bool is_held;
    sg_ticker ticker;
};

typedef struct {
    char text[LINE_SIZE];
    uint64_t id, lease_ms; /* 0 if the text is not a claim. */
    const char *holder;
} line;

static sg_bytes format_line(const sg_claim *claim, char out[LINE_SIZE])
{
    snprintf(out, LINE_SIZE, "%d %" PRIu64 " %" PRIu64 " %012" PRIu64 " %s\n", FORMAT, claim->id,
             claim->lease_ms, claim->n_beats, claim->holder.text);
    return sg_bytes_of_text(out);
}

/* Returns the open file, or -1 with errno set. */
static int open_line(const sg_claim *claim, int flags, line *out)
{
    *out = (line){.holder = ""};
    sg_path_revalidate(claim->path);
    int fd = open(claim->path, flags | O_CLOEXEC);
    if (fd >= 0 && read(fd, out->text, LINE_SIZE - 1) < 0) {
        close(fd);
        return -1;
    }
    out->text[strcspn(out->text, "\n")] = '\0';
    char *at = out->text;
    if (strtoul(at, &at, 10) == FORMAT) {
        out->id = strtoull(at, &at, 10);
        out->lease_ms = strtoull(at, &at, 10);
        out->holder = at + strspn(at, " ") + strcspn(at + strspn(at, " "), " ");
    }
    return fd;
}

static bool read_line(const sg_claim *claim, line *out)
{
    int fd = open_line(claim, O_RDONLY, out);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Of several that come to a free folder at once, one succeeds; the others get *is_taken. */
static sg_status create(const sg_claim *claim, sg_bytes text, bool *is_taken, sg_error *err)
{
    int fd = open(claim->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    *is_taken = fd < 0 && errno == EEXIST;
    bool is_written = fd >= 0 && write(fd, text.data, text.size) == (ssize_t)text.size;
    if (fd >= 0 && close(fd))
        is_written = false;
    return is_written || *is_taken ? SG_OK : sg_fail_errno(err, "cannot write %s", claim->path);
}

/* Nobody takes over within a lease of a beat, so a file that is missing by then was merely removed. Later,
 * another run may have come and gone. */
static bool is_within_lease(const sg_claim *claim)
{
    return sg_now_ms() < claim->beaten_ms + claim->lease_ms;
}

/* The folder's parents are not made: without them the whole file system is away. */
static bool put_back(sg_claim *claim, sg_bytes text)
{
    bool is_taken;
    mkdir(claim->folder, 0700);
    if (create(claim, text, &is_taken, NULL) != SG_OK || is_taken)
        return false;
    sg_log(SG_LOG_WARNING, "%s was removed while in use, and is made anew", claim->path);
    return true;
}

/* Trouble with the file server is no proof of a takeover, so it only costs this beat. */
static uint64_t beat(void *context)
{
    sg_claim *claim = context;
    uint64_t began_ms = sg_now_ms();
    line found;
    int fd = open_line(claim, O_RDWR, &found);
    bool is_missing = fd < 0 && errno == ENOENT, is_written = false;
    if (is_missing ? !is_within_lease(claim) : found.id && found.id != claim->id)
        claim->is_held = false;
    claim->n_beats++;
    sg_bytes next = format_line(claim, found.text);
    if (is_missing && claim->is_held)
        is_written = put_back(claim, next);
    if (fd >= 0 && claim->is_held && !(is_written = pwrite(fd, next.data, next.size, 0) >= 0))
        sg_log(SG_LOG_WARNING, "cannot write %s: %s", claim->path, strerror(errno));
    if (fd >= 0)
        close(fd);
    if (is_written)
        claim->beaten_ms = began_ms;
    return claim->lease_ms / BEATS_A_LEASE;
}

/* Returns once the holder has left, or has been silent for its lease. */
static sg_status outwait(const sg_claim *claim, const atomic_bool *stop, bool *is_there, sg_error *err)
{
    line first, now;
    *is_there = read_line(claim, &first);
    if (!*is_there)
        return errno == ENOENT ? SG_OK : sg_fail_errno(err, "cannot read %s", claim->path);
    uint64_t lease_ms = first.id ? SG_MIN(first.lease_ms, MAX_LEASE_MS) : claim->lease_ms;
    char holder[LINE_SIZE];
    sg_copy_printable(holder, sizeof holder, sg_bytes_of_text(first.holder));
    sg_log(SG_LOG_WARNING, "waiting up to %g s to see whether the process%s still uses %s",
           (double)lease_ms / 1000, holder, claim->folder);
    for (uint64_t until_ms = sg_now_ms() + lease_ms; *is_there && sg_now_ms() < until_ms;) {
        poll(NULL, 0, WATCH_MS);
        if (*stop)
            return sg_fail(err, SG_ECANCELLED, "stopped while waiting for %s", claim->folder);
        *is_there = read_line(claim, &now);
        if (*is_there && strcmp(now.text, first.text) != 0)
            return sg_fail(err, SG_EBUSY,
                           "%s is in use by another run%s%s; give each job its own --model and --state",
                           claim->folder, holder[0] ? ", the process" : "", holder);
    }
    return SG_OK;
}

static sg_status take(sg_claim *claim, const atomic_bool *stop, sg_error *err)
{
    char buffer[LINE_SIZE];
    sg_bytes text = format_line(claim, buffer);
    for (bool is_taken, is_there;; poll(NULL, 0, WATCH_MS)) {
        SG_TRY(sg_folder_make(claim->folder, 0700, err));
        SG_TRY(create(claim, text, &is_taken, err));
        if (!is_taken)
            return SG_OK;
        if (*stop)
            return sg_fail(err, SG_ECANCELLED, "stopped while waiting for %s", claim->folder);
        SG_TRY(outwait(claim, stop, &is_there, err));
        if (is_there)
            return sg_file_write(claim->path, text, 0600, err);
    }
}

sg_status sg_claim_take(const char *folder, double lease_s, const atomic_bool *stop, sg_claim **out,
                        sg_error *err)
{
    sg_claim *claim = *out = calloc(1, sizeof *claim);
    if (!claim)
        return sg_fail_memory(err);
    claim->holder = sg_this_process();
    claim->id = sg_random_id();
    claim->lease_ms = (uint64_t)(lease_s * 1000);
    SG_TRY(sg_path_format(claim->folder, err, "%s", folder));
    SG_TRY(sg_path_format(claim->path, err, "%s/" FILE_NAME, folder));
    SG_TRY(take(claim, stop, err));
    claim->beaten_ms = sg_now_ms();
    claim->is_held = true;
    return sg_ticker_start(&claim->ticker, claim->lease_ms / BEATS_A_LEASE, beat, claim, err);
}

bool sg_claim_exists(const char *folder)
{
    char path[PATH_MAX];
    return sg_path_format(path, NULL, "%s/" FILE_NAME, folder) == SG_OK && access(path, F_OK) == 0;
}

sg_status sg_claim_check(const sg_claim *claim, sg_error *err)
{
    if (claim->is_held)
        return SG_OK;
    return sg_fail(err, SG_EBUSY, "another run has taken %s over, or it was removed", claim->folder);
}

sg_status sg_claim_verify(sg_claim *claim, sg_error *err)
{
    line found;
    if (!read_line(claim, &found) && (errno != ENOENT || is_within_lease(claim)))
        return sg_fail_errno(err, "cannot read %s", claim->path);
    if (!found.id && is_within_lease(claim))
        return sg_fail(err, SG_EIO, "%s is being made anew", claim->path);
    if (found.id != claim->id)
        claim->is_held = false;
    return sg_claim_check(claim, err);
}

void sg_claim_free(sg_claim *claim)
{
    if (!claim)
        return;
    sg_ticker_stop(&claim->ticker);
    if (claim->is_held && sg_claim_verify(claim, NULL) == SG_OK)
        unlink(claim->path);
    free(claim);
}
