/* The folders and s3:// prefixes that jobs may read under. NULL allows any path. */
#ifndef SG_COORDINATOR_DATA_ROOTS_H
#define SG_COORDINATOR_DATA_ROOTS_H

#include "common/base/blob.h"
#include "common/base/file.h"
#include "common/base/options.h"

/* Resolves links. None gives NULL. */
SG_NODISCARD sg_status sg_data_roots_new(const sg_text_list *given, sg_blob **out, sg_error *err);
/* Writes the first that is a local folder to `out`, and returns that; or NULL. */
const char *sg_data_roots_first_folder(const sg_blob *data_roots, char out[PATH_MAX]);
/* SG_EAUTH unless the path leads under one of them. */
SG_NODISCARD sg_status sg_data_roots_check(const sg_blob *data_roots, const char *path, sg_error *err);

#endif
