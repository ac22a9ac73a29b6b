/* The names of the modes that a head runs in. */
#include <statgrove/mode.h>

#include <string.h>

#include "common/base/error.h"
#include "common/base/memory.h"

static const char *const names[] = {[SG_MODE_TRAIN] = "train", "eval", "infer"};

const char *sg_mode_name(sg_mode mode)
{
    return (unsigned)mode < SG_COUNT(names) ? names[mode] : NULL;
}

sg_status sg_mode_parse(const char *name, sg_mode *out, sg_error *err)
{
    for (*out = 0; *out < SG_COUNT(names); ++*out)
        if (strcmp(name, names[*out]) == 0)
            return SG_OK;
    return sg_fail(err, SG_EINVAL, "unknown mode '%s'; the modes are train, eval and infer", name);
}

const sg_tensor *sg_named_inputs_find(sg_named_inputs inputs, const char *name)
{
    for (size_t i = 0; name && i < inputs.count; i++)
        if (inputs.items[i].name && strcmp(inputs.items[i].name, name) == 0)
            return inputs.items[i].tensor;
    return NULL;
}
