/* A ring of pieces, each fetched by a thread of its own with one ranged request. */
#include "common/base/s3/download.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/s3/request.h"
#include "common/base/thread.h"

enum {
    N_PIECES = 4,
    MAX_PIECE_BYTES = SG_DOWNLOAD_MAX_BYTES / N_PIECES,
    FIRST_PIECE_BYTES = 512 << 10, /* Holds what it takes to detect a file's layout. */
};

typedef struct {
    sg_download *download;
    uint64_t begin, size;
    pthread_t thread;
    bool is_running;
    sg_s3_reply reply;
    sg_error failure;
} piece;

struct sg_download {
    char *url;
    sg_s3_settings settings;
    sg_object_version version;
    bool knows_version;
    sg_object_range *ranges; /* What is left to ask for starts at `next_range`. */
    size_t n_ranges, next_range;
    uint64_t n_likely, n_asked, n_given;
    piece pieces[N_PIECES];
    size_t n_started, n_finished, at; /* `at` is in the piece after the finished ones. */
    atomic_bool cancel;
};

/* Fresh memory costs a fault for each page, so downloads that overlap in time pass their buffers on.
 * Nobody waits for the lock, which a fork may leave held. */
static struct {
    pthread_mutex_t lock;
    sg_buf buffers[2 * N_PIECES];
    size_t count;
    atomic_size_t n_downloads;
} spare = {PTHREAD_MUTEX_INITIALIZER};

static void take_spare_buffers(sg_download *download)
{
    spare.n_downloads++;
    if (pthread_mutex_trylock(&spare.lock))
        return;
    for (size_t i = 0; i < N_PIECES && spare.count && i * MAX_PIECE_BYTES < download->n_likely; i++)
        download->pieces[i].reply.body = spare.buffers[--spare.count];
    pthread_mutex_unlock(&spare.lock);
}

static void leave_spare_buffers(sg_download *download)
{
    spare.n_downloads--;
    if (pthread_mutex_trylock(&spare.lock))
        return;
    for (size_t i = 0; i < N_PIECES && spare.count < SG_COUNT(spare.buffers); i++) {
        sg_buf *body = &download->pieces[i].reply.body;
        if (body->failed || body->capacity < FIRST_PIECE_BYTES)
            continue;
        spare.buffers[spare.count++] = *body;
        *body = (sg_buf){0};
    }
    while (!spare.n_downloads && spare.count)
        sg_buf_release(&spare.buffers[--spare.count]);
    pthread_mutex_unlock(&spare.lock);
}

static void *fetch(void *context)
{
    piece *self = context;
    sg_download *download = self->download;
    char range[64];
    snprintf(range, sizeof range, "Range: bytes=%" PRIu64 "-%" PRIu64, self->begin,
             self->begin + self->size - 1);
    sg_s3_request request = {"GET", download->url, .headers = {range}, .max_reply_bytes = self->size,
                             .cancel = &download->cancel};
    self->failure.status = sg_s3_send(&download->settings, &request, &self->reply, &self->failure);
    return NULL;
}

/* How many more bytes may be asked for now. */
static uint64_t allowance(const sg_download *download)
{
    if (download->n_asked < download->n_likely)
        return download->n_likely - download->n_asked;
    uint64_t n_beyond = download->n_given - SG_MIN(download->n_given, download->n_likely);
    if (download->n_started == download->n_finished)
        return SG_MAX(n_beyond, FIRST_PIECE_BYTES);
    return n_beyond > FIRST_PIECE_BYTES && download->n_asked - download->n_given < n_beyond ? n_beyond : 0;
}

static sg_status start_pieces(sg_download *download, sg_error *err)
{
    while (download->next_range < download->n_ranges &&
           download->n_started - download->n_finished < N_PIECES) {
        sg_object_range *range = &download->ranges[download->next_range];
        uint64_t end = download->knows_version ? SG_MIN(range->end, download->version.size) : range->end;
        if (range->begin >= end) {
            download->next_range++;
            continue;
        }
        piece *next = &download->pieces[download->n_started % N_PIECES];
        next->size = SG_MIN(SG_MIN(end - range->begin, MAX_PIECE_BYTES), allowance(download));
        if (!next->size)
            break;
        next->download = download;
        next->begin = range->begin;
        next->reply.body.size = 0;
        if (!sg_buf_extend(&next->reply.body, next->size))
            return sg_fail_memory(err);
        SG_TRY(sg_thread_start(&next->thread, fetch, next, err));
        next->is_running = true;
        range->begin += next->size;
        download->n_asked += next->size;
        download->n_started++;
    }
    return SG_OK;
}

sg_status sg_download_open(const char *url, const sg_object_version *version, const sg_object_range *ranges,
                           size_t n_ranges, uint64_t n_likely, sg_download **out, sg_error *err)
{
    sg_download *download = *out = calloc(1, sizeof *download);
    if (!download)
        return sg_fail_memory(err);
    download->n_likely = n_likely;
    take_spare_buffers(download);
    sg_status rc = SG_OK;
    if (!(download->url = strdup(url)) || !(download->ranges = calloc(n_ranges + 1, sizeof *ranges)))
        SG_DONE(sg_fail_memory(err));
    for (size_t i = 0; i < n_ranges; i++)
        if (i && ranges[i].begin == ranges[i - 1].end)
            download->ranges[download->n_ranges - 1].end = ranges[i].end;
        else
            download->ranges[download->n_ranges++] = ranges[i];
    if ((download->knows_version = version))
        download->version = *version;
    SG_TRY_DONE(sg_s3_prepare(url, &download->settings, err));
    rc = start_pieces(download, err);
done:
    return SG_KEEP_IF_OK(rc, out, sg_download_close);
}

static sg_status fail_changed(const sg_download *download, sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "%s changed while it was being read", download->url);
}

/* Afterwards the reply holds just the piece's bytes, as far as the object has them. */
static sg_status check_piece(sg_download *download, piece *self, sg_error *err)
{
    sg_s3_reply *reply = &self->reply;
    const sg_object_version *found = &reply->version, *wanted = &download->version;
    if (self->failure.status == SG_ERANGE) {
        reply->body.size = 0;
        if (download->knows_version)
            return self->begin < wanted->size ? fail_changed(download, err) : SG_OK;
        download->next_range = download->n_ranges;
        return SG_OK;
    }
    if (self->failure.status != SG_OK)
        return sg_fail(err, self->failure.status, "%s", self->failure.message);
    if (!download->knows_version)
        download->version = *found;
    download->knows_version = true;
    if (found->size != wanted->size ||
        (*found->etag && *wanted->etag && strcmp(found->etag, wanted->etag) != 0))
        return fail_changed(download, err);
    if (reply->first_byte != self->begin ||
        reply->body.size != SG_MIN(self->size, found->size - SG_MIN(self->begin, found->size)))
        return sg_fail(err, SG_EIO, "cannot read %s: the store did not send the range that was asked for",
                       download->url);
    return SG_OK;
}

sg_status sg_download_read(sg_download *download, void *to, size_t size, size_t *n_read, sg_error *err)
{
    for (*n_read = 0; *n_read < size;) {
        SG_TRY(start_pieces(download, err));
        if (download->n_finished == download->n_started)
            break;
        piece *first = &download->pieces[download->n_finished % N_PIECES];
        if (first->is_running)
            pthread_join(first->thread, NULL);
        first->is_running = false;
        if (!download->at)
            SG_TRY(check_piece(download, first, err));
        size_t n_taken = SG_MIN(size - *n_read, first->reply.body.size - download->at);
        memcpy((char *)to + *n_read, first->reply.body.data + download->at, n_taken);
        *n_read += n_taken;
        download->n_given += n_taken;
        if ((download->at += n_taken) == first->reply.body.size) {
            download->n_finished++;
            download->at = 0;
        }
    }
    return SG_OK;
}

void sg_download_close(sg_download *download)
{
    if (!download)
        return;
    atomic_store(&download->cancel, true);
    for (piece *each = download->pieces; each < download->pieces + N_PIECES; each++)
        if (each->is_running)
            pthread_join(each->thread, NULL);
    leave_spare_buffers(download);
    for (size_t i = 0; i < N_PIECES; i++)
        sg_s3_reply_release(&download->pieces[i].reply);
    sg_s3_settings_release(&download->settings);
    free(download->ranges);
    free(download->url);
    free(download);
}

static ssize_t read_stream(void *download, char *to, size_t size)
{
    size_t n_read;
    sg_error err;
    if (sg_download_read(download, to, size, &n_read, &err) == SG_OK)
        return (ssize_t)n_read;
    sg_log(SG_LOG_WARNING, "%s", err.message);
    errno = EIO;
    return -1;
}

static int close_stream(void *download)
{
    sg_download_close(download);
    return 0;
}

sg_status sg_download_stream(const char *url, FILE **out, sg_error *err)
{
    sg_object_version version;
    sg_download *download;
    SG_TRY(sg_object_stat(url, &version, err));
    SG_TRY(sg_download_open(url, &version, &(sg_object_range){0, version.size}, 1, version.size, &download,
                            err));
    *out = fopencookie(download, "r", (cookie_io_functions_t){.read = read_stream, .close = close_stream});
    if (!*out)
        sg_download_close(download);
    return sg_memory_status(*out, err);
}
