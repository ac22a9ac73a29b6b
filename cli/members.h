/* Reading JSON that came from another process, and may lack anything. */
#ifndef SG_CLI_MEMBERS_H
#define SG_CLI_MEMBERS_H

#include <jansson.h>
#include <stdint.h>

/* An object's member, or "" or 0 if it has none. */
static inline const char *sg_member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline int64_t sg_member_int(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

#endif
