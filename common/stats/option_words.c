#include "common/stats/option_words.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/stats/item.h"

sg_status sg_options_apply_words(sg_options options, const char *words, sg_error *err)
{
    SG_SCOPED(sg_pool) pool = {0};
    char *text = sg_pool_text(&pool, words ? words : ""), *rest;
    SG_TRY(sg_memory_status(text, err));
    for (char *name = strtok_r(text, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = 0;
        SG_TRY(sg_name_check(sg_bytes_of_text(name), "setting's name", err));
        SG_TRY(sg_options_set(&options, 1, name, value, err));
    }
    return SG_OK;
}
