/* Input past these is refused. docs/reference/data-formats.md lists them. */
#ifndef SG_DATA_LIMITS_H
#define SG_DATA_LIMITS_H

enum {
    SG_MAX_FEATURES = 1 << 20,
    SG_MAX_COLUMNS = SG_MAX_FEATURES + 1024, /* With a label, weights and ids. */
    SG_MAX_CATEGORIES = 65000,
    SG_MAX_FEATURE_CUTS = 1 << 22, /* Float32 holds every rank, and every half between two. */
    SG_MAX_LABEL_CLASSES = 1000,
    SG_MAX_LABELS = 1000,
    SG_MAX_FIELD_BYTES = 1 << 20,
    SG_MAX_RECORD_BYTES = 64 << 20,
    /* A compressed file may unpack to SG_FREE_UNPACKED_BYTES, and SG_MAX_UNPACK_RATIO times its size beyond.
     */
    SG_FREE_UNPACKED_BYTES = 256 << 20,
    SG_MAX_UNPACK_RATIO = 500,
};

#endif
