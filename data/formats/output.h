/* Output files that hold what their names promise: gzip for .gz, zstd for .zst, tabs for .tsv. A name that
 * promises a format that we do not write is refused. */
#ifndef SG_FORMATS_OUTPUT_H
#define SG_FORMATS_OUTPUT_H

#include "common/base/file.h"

typedef enum {
    SG_CONTENT_CSV,
    SG_CONTENT_JSON,
    SG_CONTENT_ONNX,
    SG_CONTENT_BINARY, /* Read back by us only as it is, so it cannot be compressed either. */
} sg_content;

typedef struct {
    FILE *stream; /* Takes the content as it is. */
    sg_output file;
    struct sg_encoder *encoder;
} sg_named_output;

/* `path` may be NULL or "-", for the standard output. */
SG_NODISCARD sg_status sg_output_check_name(const char *path, sg_content content, sg_error *err);
/* These are as sg_output_open, sg_output_close and sg_file_write. */
SG_NODISCARD sg_status sg_named_output_open(sg_named_output *output, const char *path, sg_content content,
                                            sg_error *err);
SG_NODISCARD sg_status sg_named_output_close(sg_named_output *output, sg_status status, sg_error *err);
SG_NODISCARD sg_status sg_named_output_write(const char *path, sg_content content, sg_bytes bytes,
                                             sg_error *err);

#endif
