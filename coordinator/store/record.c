/* Adds and checks the checksums of records, and encodes the manifest. */
#include "coordinator/store/record.h"

#include <assert.h>
#include <inttypes.h>
#include <pb_decode.h>
#include <pb_encode.h>
#include <string.h>

#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/memory.h"

enum { CHECKSUM_SIZE = 4, SHOWN_KEY_SIZE = 60 };

const sg_bytes sg_manifest_key = {(const uint8_t *)"m", 1};

static uint32_t compute_checksum(sg_bytes stored_key, sg_bytes stored)
{
    uint16_t key_size = (uint16_t)stored_key.size;
    uint32_t crc =
        sg_crc32c(sg_crc32c(0, (sg_bytes){(const uint8_t *)&key_size, sizeof key_size}), stored_key);
    return sg_crc32c(crc, (sg_bytes){stored.data + CHECKSUM_SIZE, stored.size - CHECKSUM_SIZE});
}

static uint32_t stored_checksum(sg_bytes stored)
{
    uint32_t crc;
    sg_cursor cursor = sg_cursor_of(stored);
    sg_cursor_get(&cursor, &crc, sizeof crc);
    return crc;
}

void sg_record_seal(sg_bytes stored_key, sg_bytes value, uint8_t *out)
{
    out[CHECKSUM_SIZE] = SG_STORE_FORMAT;
    if (value.size)
        memcpy(out + SG_RECORD_HEADER_SIZE, value.data, value.size);
    uint32_t crc = compute_checksum(stored_key, (sg_bytes){out, SG_RECORD_HEADER_SIZE + value.size});
    memcpy(out, &crc, sizeof crc);
}

static sg_status fail_record(sg_bytes stored_key, const char *fault, sg_error *err)
{
    SG_SCOPED(sg_buf) name = {0};
    sg_buf_printable(&name, (sg_bytes){stored_key.data, SG_MIN(stored_key.size, SHOWN_KEY_SIZE)});
    sg_error_set(err, SG_ECORRUPT, "the record '%s' %s", name.failed ? "?" : (const char *)name.data, fault);
    return SG_ECORRUPT;
}

sg_status sg_record_open(sg_bytes stored_key, sg_bytes stored, sg_bytes *value, sg_error *err)
{
    *value = (sg_bytes){0};
    if (stored.size < SG_RECORD_HEADER_SIZE ||
        stored_checksum(stored) != compute_checksum(stored_key, stored))
        return fail_record(stored_key, "fails its checksum", err);
    if (stored.data[CHECKSUM_SIZE] != SG_STORE_FORMAT)
        return sg_fail(err, SG_EVERSION,
                       "it has format %u, and this release reads format %d; use a newer one",
                       stored.data[CHECKSUM_SIZE], SG_STORE_FORMAT);
    *value = (sg_bytes){stored.data + SG_RECORD_HEADER_SIZE, stored.size - SG_RECORD_HEADER_SIZE};
    return SG_OK;
}

sg_status sg_record_visit(sg_bytes stored_key, sg_bytes stored, sg_record_visitor *visit, void *context,
                          sg_error *err)
{
    sg_bytes value;
    SG_TRY(sg_record_open(stored_key, stored, &value, err));
    if (stored_key.size < 2 || stored_key.size > 1 + SG_MAX_KEY_SIZE || stored_key.data[0] != SG_RECORD_TAG)
        return fail_record(stored_key, "does not belong in a store", err);
    return visit ? visit(context, (sg_bytes){stored_key.data + 1, stored_key.size - 1}, value, err) : SG_OK;
}

sg_bytes sg_manifest_seal(const sg_Manifest *manifest, uint8_t out[SG_SEALED_MANIFEST_SIZE])
{
    uint8_t encoded[sg_Manifest_size];
    pb_ostream_t stream = pb_ostream_from_buffer(encoded, sizeof encoded);
    bool fits = pb_encode(&stream, sg_Manifest_fields, manifest);
    assert(fits);
    (void)fits;
    sg_record_seal(sg_manifest_key, (sg_bytes){encoded, stream.bytes_written}, out);
    return (sg_bytes){out, SG_RECORD_HEADER_SIZE + stream.bytes_written};
}

sg_status sg_manifest_open(sg_bytes stored, sg_Manifest *manifest, sg_error *err)
{
    sg_bytes value;
    SG_TRY(sg_record_open(sg_manifest_key, stored, &value, err));
    pb_istream_t stream = pb_istream_from_buffer(value.data, value.size);
    return pb_decode(&stream, sg_Manifest_fields, manifest) ? SG_OK
                                                            : sg_fail(err, SG_ECORRUPT, "malformed manifest");
}

sg_store_info sg_manifest_describe(const sg_Manifest *manifest, uint64_t file_bytes)
{
    return (sg_store_info){.id = manifest->id,
                           .epoch = manifest->epoch,
                           .n_records = manifest->n_records,
                           .record_bytes = manifest->record_bytes,
                           .file_bytes = file_bytes,
                           .n_commits = manifest->n_commits,
                           .cluster = manifest->cluster ? manifest->cluster : manifest->id,
                           .restored_ms = manifest->restored_ms,
                           .digest = manifest->digest};
}

void sg_manifest_count(sg_Manifest *manifest, int sign, sg_bytes stored_key, sg_bytes stored)
{
    uint64_t times = (uint64_t)(int64_t)sign;
    manifest->n_records += times;
    manifest->record_bytes += times * (stored_key.size - 1 + stored.size - SG_RECORD_HEADER_SIZE);
    manifest->digest += times * sg_hash(stored_checksum(stored), stored_key);
}

sg_status sg_audit_record(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    sg_audit *audit = context;
    if (audit->has_manifest) {
        SG_TRY(sg_record_visit(key, value, audit->as_stored ? NULL : audit->visit, audit->context, err));
        sg_manifest_count(&audit->found, 1, key, value);
        sg_bytes untagged = {key.data + 1, key.size - 1};
        audit->is_superseded |= sg_bytes_compare(untagged, sg_bytes_of_text(SG_SUPERSEDED_KEY)) == 0;
    } else if (sg_bytes_compare(key, sg_manifest_key) == 0) {
        SG_TRY(sg_manifest_open(value, &audit->manifest, err));
        audit->has_manifest = true;
    } else {
        return sg_audit_finish(audit, err);
    }
    return audit->as_stored ? audit->visit(audit->context, key, value, err) : SG_OK;
}

sg_status sg_audit_finish(const sg_audit *audit, sg_error *err)
{
    const sg_Manifest *listed = &audit->manifest, *found = &audit->found;
    if (!audit->has_manifest)
        return sg_fail(err, SG_ECORRUPT, "the manifest is missing");
    if (found->n_records != listed->n_records)
        return sg_fail(err, SG_ECORRUPT, "%" PRIu64 " records are there, and the manifest lists %" PRIu64,
                       found->n_records, listed->n_records);
    if (found->digest != listed->digest || found->record_bytes != listed->record_bytes)
        return sg_fail(err, SG_ECORRUPT, "a record is stale: it is not the one that the manifest lists");
    return SG_OK;
}
