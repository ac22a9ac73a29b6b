#include "common/base/given.h"

#include "common/base/words.h"

const sg_option *sg_options_first_given(sg_options options, const char *names)
{
    for (const sg_option *row = options.table; row->name; row++)
        if (*options.given >> (row - options.table) & 1 && (!names || sg_words_contain(names, row->name)))
            return row;
    return NULL;
}

sg_status sg_options_refuse(sg_options options, const char *names, const char *reason, sg_error *err)
{
    const sg_option *row = sg_options_first_given(options, names);
    return row ? sg_fail(err, SG_EUSAGE, "--%s %s", row->name, reason) : SG_OK;
}
