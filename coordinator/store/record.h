/* Records as they are stored, and the manifest that accounts for them. No I/O.
 *
 *   key:    "m" for the manifest, which therefore comes first; "r" and the caller's key for the rest
 *   value:  [ CRC-32C: 4 bytes ] [ format: 1 byte ] [ the caller's value ]
 *
 * The checksum covers the key's size (2 bytes), the key, the format and the value, in every format. */
#ifndef SG_STORE_RECORD_H
#define SG_STORE_RECORD_H

#include "coordinator/store/store.h"
#include "store_manifest.pb.h"

enum { SG_STORE_FORMAT = 1, SG_RECORD_HEADER_SIZE = 5, SG_RECORD_TAG = 'r' };
enum { SG_SEALED_MANIFEST_SIZE = SG_RECORD_HEADER_SIZE + sg_Manifest_size };
extern const sg_bytes sg_manifest_key;

/* `out` has room for the header and the value. */
void sg_record_seal(sg_bytes stored_key, sg_bytes value, uint8_t *out);
SG_NODISCARD sg_status sg_record_open(sg_bytes stored_key, sg_bytes stored, sg_bytes *value, sg_error *err);
/* Checks a record other than the manifest, and shows it to the visitor, if any, as its writer gave it. */
SG_NODISCARD sg_status sg_record_visit(sg_bytes stored_key, sg_bytes stored, sg_record_visitor *visit,
                                       void *context, sg_error *err);

sg_bytes sg_manifest_seal(const sg_Manifest *manifest, uint8_t out[SG_SEALED_MANIFEST_SIZE]);
SG_NODISCARD sg_status sg_manifest_open(sg_bytes stored, sg_Manifest *manifest, sg_error *err);
sg_store_info sg_manifest_describe(const sg_Manifest *manifest, uint64_t file_bytes);
/* Counts a record in (sign 1) or out (-1). It reads only the header, so its cost is not the value's. */
void sg_manifest_count(sg_Manifest *manifest, int sign, sg_bytes stored_key, sg_bytes stored);

/* Checks all of a store's records, in key order, against its manifest. Starts as {0}. */
typedef struct {
    sg_record_visitor *visit; /* Optional. Gets each sound record, before the whole is known to be. */
    void *context;
    bool as_stored; /* The visitor gets them sealed, and the manifest too. */
    sg_Manifest manifest, found;
    bool has_manifest;
    bool is_superseded; /* Its coordinator has met a later copy of it. */
} sg_audit;

sg_record_visitor sg_audit_record; /* Its context is an sg_audit. */
SG_NODISCARD sg_status sg_audit_finish(const sg_audit *audit, sg_error *err);

#endif
