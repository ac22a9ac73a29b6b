/* The roots lie end to end in a blob, which a read that has stalled can keep after the server has gone. */
#include "coordinator/data_roots.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

/* Each ends with a slash, so that s3://a/b does not allow s3://a/bc, and then with a NUL. */
sg_status sg_data_roots_new(const sg_text_list *given, sg_blob **out, sg_error *err)
{
    SG_SCOPED(sg_buf) roots = {0};
    *out = NULL;
    for (size_t i = 0; i < given->count; i++) {
        const char *root = given->items[i];
        char real[PATH_MAX];
        SG_TRY(sg_is_object_url(root) ? sg_object_url_check(root, err) : sg_path_check(root, err));
        if (!sg_is_object_url(root) && !(root = realpath(root, real)))
            return sg_fail_errno(err, "cannot use %s as the data root", given->items[i]);
        sg_buf_printf(&roots, "%s%s", root, root[strlen(root) - 1] == '/' ? "" : "/");
        sg_buf_put(&roots, "", 1);
    }
    return given->count ? sg_blob_adopt(&roots, out, err) : SG_OK;
}

/* The first, if `root` is NULL; NULL after the last. */
static const char *next_root(const sg_blob *data_roots, const char *root)
{
    sg_bytes all = sg_blob_bytes(data_roots);
    const char *first = (const char *)all.data;
    size_t at = root ? (size_t)(root - first) + strlen(root) + 1 : 0;
    return at < all.size ? first + at : NULL;
}

/* Without its last slash, unless that is all of it. */
static int shown_size(const char *root)
{
    return (int)SG_MAX(strlen(root) - 1, 1);
}

const char *sg_data_roots_first_folder(const sg_blob *data_roots, char out[PATH_MAX])
{
    for (const char *root = NULL; (root = next_root(data_roots, root));)
        if (!sg_is_object_url(root)) {
            snprintf(out, PATH_MAX, "%.*s", shown_size(root), root);
            return out;
        }
    return NULL;
}

sg_status sg_data_roots_check(const sg_blob *data_roots, const char *path, sg_error *err)
{
    if (!data_roots)
        return SG_OK;
    char local[PATH_MAX];
    const char *real = !sg_is_object_url(path)                    ? realpath(path, local)
                       : sg_object_url_check(path, NULL) == SG_OK ? path
                                                                  : NULL;
    SG_SCOPED(sg_buf) shown = {0};
    for (const char *root = NULL; (root = next_root(data_roots, root));) {
        if (real && strncmp(real, root, strlen(root)) == 0)
            return SG_OK;
        sg_buf_printf(&shown, "%s%.*s", shown.size ? " or " : "", shown_size(root), root);
    }
    SG_TRY(sg_buf_status(&shown, err));
    /* One message for both, so that a client learns nothing of what lies outside. */
    return sg_fail(err, SG_EAUTH, "%s is not a file under the coordinator's --data-root, %s", path,
                   (const char *)shown.data);
}
