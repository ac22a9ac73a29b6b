/* Writes and reads backup files. */
#include "coordinator/store/backup.h"

#include <string.h>

#include "common/base/memory.h"

#define FIRST_LINE "statgrove backup\n"
enum { BLOCK_SIZE = 1 << 20 };

static sg_status write_record(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    FILE *stream = context;
    uint32_t sizes[] = {(uint32_t)key.size, (uint32_t)value.size};
    fwrite(sizes, sizeof sizes, 1, stream);
    fwrite(key.data, 1, key.size, stream);
    fwrite(value.data, 1, value.size, stream);
    return ferror(stream) ? sg_fail_errno(err, "cannot write the backup") : SG_OK;
}

sg_audit sg_backup_start(FILE *stream)
{
    fputs(FIRST_LINE, stream);
    return (sg_audit){.visit = write_record, .context = stream, .as_stored = true};
}

/* In blocks, so that a damaged size costs no more memory than the file has bytes. */
static sg_status read_exactly(FILE *stream, size_t size, sg_buf *out, sg_error *err)
{
    for (out->size = 0; out->size < size;) {
        size_t block = SG_MIN(size - out->size, BLOCK_SIZE);
        void *to = sg_buf_extend(out, block);
        if (!to)
            return sg_fail_memory(err);
        if (fread(to, 1, block, stream) != block)
            return ferror(stream) ? sg_fail_errno(err, "cannot read it")
                                  : sg_fail(err, SG_ECORRUPT, "it is cut short");
    }
    return SG_OK;
}

sg_status sg_backup_read(FILE *stream, sg_audit *audit, sg_error *err)
{
    SG_SCOPED(sg_buf) bytes = {0};
    SG_TRY(read_exactly(stream, strlen(FIRST_LINE), &bytes, err));
    if (sg_bytes_compare(sg_buf_bytes(&bytes), sg_bytes_of_text(FIRST_LINE)) != 0)
        return sg_fail(err, SG_ECORRUPT, "it is not a statgrove backup");
    while (ungetc(getc(stream), stream) != EOF) {
        uint32_t sizes[2];
        SG_TRY(read_exactly(stream, sizeof sizes, &bytes, err));
        memcpy(sizes, bytes.data, sizeof sizes);
        SG_TRY(read_exactly(stream, (size_t)sizes[0] + sizes[1], &bytes, err));
        SG_TRY(sg_audit_record(audit, (sg_bytes){bytes.data, sizes[0]},
                               (sg_bytes){bytes.data + sizes[0], sizes[1]}, err));
    }
    return ferror(stream) ? sg_fail_errno(err, "cannot read it") : sg_audit_finish(audit, err);
}
