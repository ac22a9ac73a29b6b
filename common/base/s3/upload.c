/* A small object takes one request, and a large one a multipart upload. The store checks each part's CRC. */
#include "common/base/s3/upload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/hash.h"
#include "common/base/s3/request.h"
#include "common/base/s3/xml.h"
#include "common/base/system.h"

/* A store takes 10,000 parts, so they grow: these sizes reach 1 TB. Some stores want them all of one size,
 * and take 32 GB. */
enum { PART_BYTES = 16 << 20, N_FIRST_PARTS = 2000, LATER_PART_BYTES = 128 << 20, MAX_PARTS = 10000 };
#define CHECKSUM_HEADER "x-amz-checksum-crc32c: "

struct sg_upload {
    char *url;
    FILE *stream;
    sg_s3_settings settings;
    sg_s3_reply reply;
    sg_buf part;
    sg_buf id;        /* "uploadId=...", once a multipart upload has begun. */
    sg_buf part_list; /* In XML. */
    size_t n_parts;
    char writer[24];
    sg_error failure;
};

static sg_status send_request(sg_upload *self, sg_s3_request request, sg_error *err)
{
    request.url = self->url;
    return sg_s3_send(&self->settings, &request, &self->reply, err);
}

/* The CRC's four bytes, highest first, in base64. NULL if checksums are turned off. */
static const char *format_checksum(const sg_upload *self, char out[40])
{
    uint64_t bits = (uint64_t)sg_crc32c(0, sg_buf_bytes(&self->part)) << 4;
    char *digit = stpcpy(out, CHECKSUM_HEADER);
    for (int shift = 30; shift >= 0; shift -= 6)
        *digit++ = SG_BASE64_DIGITS[bits >> shift & 63];
    memcpy(digit, "==", 3);
    return self->settings.sends_checksums ? out : NULL;
}

static sg_status begin_parts(sg_upload *self, sg_error *err)
{
    char writer[80], id[2048];
    snprintf(self->writer, sizeof self->writer, "%016" PRIx64, sg_random_id());
    snprintf(writer, sizeof writer, SG_S3_WRITER_HEADER ": %s", self->writer);
    const char *algorithm = self->settings.sends_checksums ? "x-amz-checksum-algorithm: CRC32C" : NULL;
    SG_TRY(send_request(self, (sg_s3_request){"POST", .query = "uploads=", .headers = {writer, algorithm}},
                        err));
    if (!sg_xml_text(sg_buf_bytes(&self->reply.body), "UploadId", id, sizeof id) || !*id)
        return sg_fail(err, SG_EIO, "cannot write %s: the store gave the upload no id", self->url);
    sg_buf_printf(&self->id, "uploadId=");
    sg_s3_put_escaped(&self->id, id, false);
    sg_buf_printf(&self->part_list,
                  "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    return sg_buf_status(&self->id, err);
}

/* An upload may outlast its credentials. */
static sg_status renew_settings(sg_upload *self, sg_error *err)
{
    sg_s3_settings fresh;
    SG_TRY(SG_ON_FAILURE(sg_s3_prepare(self->url, &fresh, err), sg_s3_settings_release(&fresh)));
    sg_s3_settings_release(&self->settings);
    self->settings = fresh;
    return SG_OK;
}

static sg_status send_part(sg_upload *self, sg_error *err)
{
    if (self->n_parts == MAX_PARTS)
        return sg_fail(err, SG_ELIMIT, "%s would be larger than the limit of 1 TB", self->url);
    SG_TRY(self->id.size ? renew_settings(self, err) : begin_parts(self, err));
    SG_SCOPED(sg_buf) query = {0};
    sg_buf_printf(&query, "partNumber=%zu&%s", ++self->n_parts, (const char *)self->id.data);
    SG_TRY(sg_buf_status(&query, err));
    char line[40];
    const char *checksum = format_checksum(self, line);
    SG_TRY(send_request(self,
                        (sg_s3_request){"PUT", .query = (const char *)query.data, .headers = {checksum},
                                        .body = sg_buf_bytes(&self->part)},
                        err));
    sg_buf_printf(&self->part_list, "<Part><PartNumber>%zu</PartNumber><ETag>\"%s\"</ETag>", self->n_parts,
                  self->reply.version.etag);
    if (checksum)
        sg_buf_printf(&self->part_list, "<ChecksumCRC32C>%s</ChecksumCRC32C>",
                      checksum + strlen(CHECKSUM_HEADER));
    sg_buf_printf(&self->part_list, "</Part>");
    self->part.size = 0;
    return SG_OK;
}

static sg_status append(sg_upload *self, const char *bytes, size_t size, sg_error *err)
{
    for (size_t n_taken; size; bytes += n_taken, size -= n_taken) {
        size_t room = (self->n_parts < N_FIRST_PARTS ? PART_BYTES : LATER_PART_BYTES) - self->part.size;
        sg_buf_put(&self->part, bytes, n_taken = SG_MIN(size, room));
        SG_TRY(room ? sg_buf_status(&self->part, err) : send_part(self, err));
    }
    return SG_OK;
}

static ssize_t write_stream(void *context, const char *bytes, size_t size)
{
    sg_upload *self = context;
    if (self->failure.status == SG_OK)
        self->failure.status = append(self, bytes, size, &self->failure);
    if (self->failure.status == SG_OK)
        return (ssize_t)size;
    errno = EIO;
    return 0;
}

static sg_status publish(sg_upload *self, sg_error *err)
{
    char line[40];
    if (!self->id.size)
        return send_request(self,
                            (sg_s3_request){"PUT", .headers = {format_checksum(self, line)},
                                            .body = sg_buf_bytes(&self->part)},
                            err);
    SG_TRY(send_part(self, err));
    sg_buf_printf(&self->part_list, "</CompleteMultipartUpload>");
    SG_TRY(sg_buf_status(&self->part_list, err));
    sg_status rc = send_request(
        self,
        (sg_s3_request){"POST", .query = (const char *)self->id.data, .body = sg_buf_bytes(&self->part_list)},
        err);
    /* If the reply to an earlier attempt was lost, the store has the object and no longer knows the upload.
     */
    bool is_there = rc == SG_ENOTFOUND && send_request(self, (sg_s3_request){"HEAD"}, NULL) == SG_OK &&
                    strcmp(self->reply.writer, self->writer) == 0;
    return is_there ? SG_OK : rc;
}

static void free_upload(sg_upload *self)
{
    sg_s3_settings_release(&self->settings);
    sg_s3_reply_release(&self->reply);
    sg_buf_release(&self->part);
    sg_buf_release(&self->id);
    sg_buf_release(&self->part_list);
    free(self->url);
    free(self);
}

static sg_status start(sg_upload *self, const char *url, sg_error *err)
{
    SG_TRY(sg_s3_prepare(url, &self->settings, err));
    if (!*sg_s3_key(url) || url[strlen(url) - 1] == '/')
        return sg_fail(err, SG_EINVAL, "%s is a folder; name an object in it", url);
    return sg_memory_status(
        (self->url = strdup(url)) &&
            (self->stream = fopencookie(self, "w", (cookie_io_functions_t){.write = write_stream})),
        err);
}

sg_status sg_upload_open(const char *url, sg_upload **out, FILE **stream, sg_error *err)
{
    SG_TRY(sg_memory_status(*out = calloc(1, sizeof **out), err));
    SG_TRY(SG_KEEP_IF_OK(start(*out, url, err), out, free_upload));
    *stream = (*out)->stream;
    return SG_OK;
}

sg_status sg_upload_close(sg_upload *upload, sg_status status, sg_error *err)
{
    if (status == SG_OK)
        fflush(upload->stream);
    if (upload->failure.status != SG_OK)
        status = sg_fail(err, upload->failure.status, "%s", upload->failure.message);
    upload->failure.status = SG_ECANCELLED; /* So that closing sends nothing more. */
    fclose(upload->stream);
    if (status == SG_OK)
        status = publish(upload, err);
    if (status != SG_OK && upload->id.size && !upload->id.failed) {
        upload->settings.max_attempts = 1; /* Parts that stay behind cost storage, but nobody sees them. */
        SG_UNUSED sg_status ignored =
            send_request(upload, (sg_s3_request){"DELETE", .query = (const char *)upload->id.data}, NULL);
    }
    free_upload(upload);
    return status;
}

sg_status sg_upload_check(const char *url, sg_error *err)
{
    sg_upload *upload;
    SG_TRY(sg_upload_open(url, &upload, &(FILE *){0}, err));
    sg_status rc = begin_parts(upload, err);
    SG_UNUSED sg_status discarded = sg_upload_close(upload, SG_ECANCELLED, NULL);
    return rc;
}
