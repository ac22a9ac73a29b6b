/* Compresses or converts an output as its file name promises. */
#include "data/formats/output.h"

#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "data/formats/format.h"
#include "data/io/unsupported_formats.h"

enum { PIECE_SIZE = 1 << 16 };

typedef struct sg_encoder {
    FILE *out;
    char delimiter; /* Takes the place of the commas outside quotes, unless it is 0. */
    bool in_quotes, gzip;
    z_stream deflater;
    ZSTD_CCtx *zstd;
    char text[PIECE_SIZE], packed[PIECE_SIZE];
} encoder;

sg_status sg_output_check_name(const char *path, sg_content content, sg_error *err)
{
    static const struct {
        const char *extensions, *advice;
    } written[] = {
        [SG_CONTENT_CSV] = {"csv|tsv|tab|psv", "end its name in .csv or .tsv, and perhaps .gz or .zst"},
        [SG_CONTENT_JSON] = {"json", "end its name in .json, and perhaps .gz or .zst"},
        [SG_CONTENT_ONNX] = {"onnx", "end its name in .onnx"},
        [SG_CONTENT_BINARY] = {"raw", "it holds plain bytes, so give it another name"},
    };
    sg_string packing, extension = sg_path_extension(path ? path : "", &packing);
    const sg_format *format = sg_format_find(extension);
    const char *promise = format && format->open ? format->title : sg_unsupported_name(extension);
    if (sg_text_among(extension, written[content].extensions))
        promise = NULL;
    if (packing.size && content == SG_CONTENT_BINARY)
        promise = "a compressed file";
    return promise
               ? sg_fail(err, SG_EUSAGE, "cannot write %s as %s; %s", path, promise, written[content].advice)
               : SG_OK;
}

static bool put_gzip(encoder *e, size_t size, bool last)
{
    z_stream *z = &e->deflater;
    z->next_in = (Bytef *)e->text;
    z->avail_in = (uInt)size;
    do {
        z->next_out = (Bytef *)e->packed;
        z->avail_out = PIECE_SIZE;
        if (deflate(z, last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
            return false;
        fwrite(e->packed, 1, PIECE_SIZE - z->avail_out, e->out);
    } while (!z->avail_out);
    return true;
}

static bool put_zstd(encoder *e, size_t size, bool last)
{
    ZSTD_inBuffer in = {e->text, size, 0};
    for (size_t n_unflushed = 1; last ? n_unflushed : in.pos < in.size;) {
        ZSTD_outBuffer out = {e->packed, PIECE_SIZE, 0};
        n_unflushed = ZSTD_compressStream2(e->zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(n_unflushed))
            return false;
        fwrite(e->packed, 1, out.pos, e->out);
    }
    return true;
}

/* Passes on the first `size` bytes of the text. */
static bool put_piece(encoder *e, size_t size, bool last)
{
    for (char *c = e->text; e->delimiter && c < e->text + size; c++) {
        e->in_quotes ^= *c == '"';
        if (*c == ',' && !e->in_quotes)
            *c = e->delimiter;
    }
    bool ok = e->gzip   ? put_gzip(e, size, last)
              : e->zstd ? put_zstd(e, size, last)
                        : fwrite(e->text, 1, size, e->out) == size;
    return ok && !ferror(e->out);
}

static ssize_t write_encoded(void *cookie, const char *bytes, size_t size)
{
    encoder *e = cookie;
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = SG_MIN(size - done, (size_t)PIECE_SIZE);
        memcpy(e->text, bytes + done, piece);
        if (!put_piece(e, piece, false))
            return 0;
    }
    return (ssize_t)size;
}

static bool start_encoder(sg_named_output *output, char delimiter, sg_string packing)
{
    enum { MEMORY_LEVEL = 8 };
    encoder *e = output->encoder = calloc(1, sizeof *e);
    if (!e)
        return false;
    e->out = output->file.stream;
    e->delimiter = delimiter;
    if (sg_text_among(packing, SG_GZIP_EXTENSIONS) &&
        !(e->gzip = deflateInit2(&e->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS,
                                 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK))
        return false;
    if (sg_text_among(packing, SG_ZSTD_EXTENSIONS) &&
        (!(e->zstd = ZSTD_createCCtx()) ||
         ZSTD_isError(ZSTD_CCtx_setParameter(e->zstd, ZSTD_c_checksumFlag, 1))))
        return false;
    return (output->stream = fopencookie(e, "w", (cookie_io_functions_t){.write = write_encoded}));
}

sg_status sg_named_output_open(sg_named_output *output, const char *path, sg_content content, sg_error *err)
{
    *output = (sg_named_output){0};
    SG_TRY(sg_output_check_name(path, content, err));
    SG_TRY(sg_output_open(&output->file, path, 0666, err));
    sg_string packing, extension = sg_path_extension(path ? path : "", &packing);
    char delimiter = sg_text_among(extension, "tsv|tab") ? '\t' : sg_text_among(extension, "psv") ? '|' : 0;
    if (!delimiter && !packing.size)
        output->stream = output->file.stream;
    else if (!start_encoder(output, delimiter, packing))
        return sg_named_output_close(output, sg_fail_memory(err), err);
    return SG_OK;
}

sg_status sg_named_output_close(sg_named_output *output, sg_status status, sg_error *err)
{
    encoder *e = output->encoder;
    if (e) {
        if (status == SG_OK && (fflush(output->stream) || ferror(output->stream) || !put_piece(e, 0, true)))
            status = sg_fail_errno(err, "cannot write %s", output->file.path);
        if (output->stream)
            fclose(output->stream);
        if (e->gzip)
            deflateEnd(&e->deflater);
        ZSTD_freeCCtx(e->zstd);
        free(e);
    }
    output->encoder = NULL;
    output->stream = NULL;
    return sg_output_close(&output->file, status, err);
}

sg_status sg_named_output_write(const char *path, sg_content content, sg_bytes bytes, sg_error *err)
{
    sg_named_output output;
    SG_TRY(sg_named_output_open(&output, path, content, err));
    if (bytes.size)
        fwrite(bytes.data, 1, bytes.size, output.stream);
    return sg_named_output_close(&output, SG_OK, err);
}
