/* The input is a backup file, and then, sealed with a right checksum, a record and a manifest. */
#include <stdlib.h>

#include "coordinator/store/backup.h"
#include "tests/fuzz/fuzz.h"

static sg_status check_key(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    (void)context, (void)value, (void)err;
    assert(key.size >= 1 && key.size <= SG_MAX_KEY_SIZE);
    return SG_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_error err;
    FILE *stream = fmemopen((void *)data, size, "rb");
    sg_audit audit = {.visit = check_key};
    if (stream && sg_backup_read(stream, &audit, &err) == SG_OK)
        assert(audit.manifest.record_bytes < size);
    if (stream)
        fclose(stream);

    uint8_t *sealed = malloc(SG_RECORD_HEADER_SIZE + size);
    assert(sealed);
    sg_bytes stored = {sealed, SG_RECORD_HEADER_SIZE + size}, input = {data, size}, value;
    sg_record_seal(sg_manifest_key, input, sealed);
    assert(sg_record_open(sg_manifest_key, stored, &value, &err) == SG_OK && !sg_bytes_compare(value, input));
    assert(sg_record_open(sg_bytes_of_text("r"), stored, &value, &err) == SG_ECORRUPT);
    sg_status rc = sg_manifest_open(stored, &audit.manifest, &err);
    assert(rc == SG_OK || rc == SG_ECORRUPT);
    free(sealed);
    return 0;
}
