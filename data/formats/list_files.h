/* From the paths that a user gives to the files that hold the rows. */
#ifndef SG_FORMATS_LIST_FILES_H
#define SG_FORMATS_LIST_FILES_H

#include "common/base/options.h"
#include "common/base/s3/object.h"

/* Starts as {0}. */
typedef struct {
    sg_text_list paths; /* Sorted; "-" is the standard input. */
    size_t capacity;
    size_t
        above_size; /* Every path starts with this many bytes of folders that lie above all that was given. */
    sg_object_list objects; /* Those of the paths that are objects, as they were found. Sorted. */
    bool may_have_sidecars; /* Unless listings have shown that the objects have none. */
} sg_files;

/* Expands folders and globs. Release the files whatever this returns. */
SG_NODISCARD sg_status sg_files_find(sg_files *files, const char *const *given, size_t n_given,
                                     sg_error *err);
SG_NODISCARD sg_status sg_files_copy(sg_files *to, const sg_files *from, sg_error *err);
void sg_files_release(sg_files *files);

#endif
