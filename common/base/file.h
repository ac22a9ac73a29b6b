/* Whole-file reads, and output files that appear whole or not at all. Wherever a function here takes
 * a file, but not a folder, it also takes an s3:// URL. */
#ifndef SG_BASE_FILE_H
#define SG_BASE_FILE_H

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/base/s3/object.h"

/* Refuses a URL, which the system would take for a path under a folder such as "s3:". Call it before a user's
 * path first reaches the system; the functions here that read, write or make a local path do. */
SG_NODISCARD sg_status sg_path_check(const char *path, sg_error *err);

SG_NODISCARD sg_status sg_file_open(const char *path, FILE **out, sg_error *err); /* To read. */
/* Fails if that cannot be told. */
SG_NODISCARD sg_status sg_file_exists(const char *path, bool *exists, sg_error *err);
SG_NODISCARD sg_status sg_file_remove(const char *path, sg_error *err); /* A missing one is no failure. */
/* Appends the file to *out. SG_ELIMIT past max_bytes. */
SG_NODISCARD sg_status sg_file_read(const char *path, size_t max_bytes, sg_buf *out, sg_error *err);

typedef struct {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX]; /* No temporary for stdout, a pipe, a device or an object. */
    struct sg_upload *upload;
} sg_output;

/* NULL or "-" is stdout. `mode` is cut by the umask. */
SG_NODISCARD sg_status sg_output_open(sg_output *output, const char *path, mode_t mode, sg_error *err);
/* Publishes the file, durably, if `status` is SG_OK; otherwise discards it and returns `status`. */
SG_NODISCARD sg_status sg_output_close(sg_output *output, sg_status status, sg_error *err);
SG_NODISCARD sg_status sg_file_write(const char *path, sg_bytes bytes, mode_t mode, sg_error *err);
SG_NODISCARD sg_status sg_file_copy(const char *from, const char *to, mode_t mode, sg_error *err);
/* Finds out beforehand whether the file can be written, and leaves it as it is. */
SG_NODISCARD sg_status sg_output_check(const char *path, sg_error *err);

/* Makes the entry of `path` in its folder survive a power cut. */
SG_NODISCARD sg_status sg_file_sync_parent(const char *path, sg_error *err);
/* Makes the folder unless it exists. Its parent must: one that is missing may be a volume that is not
 * mounted, and what was written in its place would later be hidden. */
SG_NODISCARD sg_status sg_folder_make(const char *path, mode_t mode, sg_error *err);
/* Makes up to n_parents of its parents too, for a path whose last parts are our own choice. */
SG_NODISCARD sg_status sg_folder_make_with_parents(const char *path, int n_parents, mode_t mode,
                                                   sg_error *err);
/* Like rm -rf; does not follow links. */
SG_NODISCARD sg_status sg_folder_remove(const char *path, sg_error *err);
/* Removes those of the folder's own files that match a shell pattern, as far as it can. */
void sg_folder_remove_matches(const char *folder, const char *pattern);
/* Opens each folder on the way to `path`. That makes an NFS client ask its server about them, where it would
 * otherwise trust for up to a minute what it last saw there, such as that a file is missing. */
void sg_path_revalidate(const char *path);
SG_NODISCARD sg_status sg_path_format(char out[PATH_MAX], sg_error *err, const char *format, ...)
    SG_PRINTF(3);
/* With one slash between the two, as an object store keeps a second one in the key. */
SG_NODISCARD sg_status sg_path_join(char out[PATH_MAX], const char *folder, const char *name, sg_error *err);

#endif
