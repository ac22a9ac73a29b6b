/* Checks names. Each push has two, so printable ASCII skips the Unicode tables. */
#include "common/stats/item.h"

#include <utf8proc.h>

sg_status sg_name_check(sg_bytes name, const char *what, sg_error *err)
{
    if (name.size > SG_MAX_NAME_SIZE)
        return sg_fail(err, SG_ELIMIT, "a %s has at most %d bytes, not %zu", what, SG_MAX_NAME_SIZE,
                       name.size);
    size_t at = 0;
    while (at < name.size && name.data[at] >= ' ' && name.data[at] <= '~')
        at++;
    while (at < name.size) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate(name.data + at, (utf8proc_ssize_t)(name.size - at), &code);
        if (size <= 0 || utf8proc_category(code) == UTF8PROC_CATEGORY_CC)
            return sg_fail(err, SG_EINVAL, "a %s must be UTF-8 text with no control characters", what);
        at += (size_t)size;
    }
    return SG_OK;
}
