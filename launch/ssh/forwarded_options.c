/* Merges and checks --coordinator-option and --worker-option. */
#include "launch/ssh/forwarded_options.h"

#include <string.h>

#include "common/base/memory.h"

static const char *without_dashes(const char *option)
{
    return option + strspn(option, "-");
}

/* {NAME: [NAME=VALUE, ...]}, in the order of the list. */
static json_t *group_by_name(json_t *options)
{
    json_t *groups = json_object(), *option;
    size_t i;
    json_array_foreach (options, i, option) {
        const char *name = json_is_string(option) ? without_dashes(json_string_value(option)) : "";
        size_t length = strcspn(name, "=");
        if (!json_object_getn(groups, name, length))
            json_object_setn_new(groups, name, length, json_array());
        if (json_array_append(json_object_getn(groups, name, length), option)) {
            json_decref(groups);
            return NULL;
        }
    }
    return groups;
}

/* Each keeps its place, since another order would restart the process. */
json_t *sg_forwarded_options_merge(json_t *saved, json_t *given)
{
    json_t *news = group_by_name(given), *groups = group_by_name(json_object_get(news, "") ? NULL : saved);
    json_t *merged = json_array(), *group;
    int failed = json_object_update(groups, news);
    const char *name;
    json_object_foreach (groups, name, group)
        failed |= json_array_extend(merged, group);
    json_decref(news);
    json_decref(groups);
    if (!failed)
        return merged;
    json_decref(merged);
    return NULL;
}

/* The actions rely on what they set themselves: with another store, say, the jobs would seem lost. */
sg_status sg_forwarded_options_check(const sg_text_list *options, sg_error *err)
{
    static const struct {
        const char *start, *remedy;
    } reserved[] = {
        {"state=", "use --state"},
        {"key-file=", "use --key-file"},
        {"listen=", "use --bind and --port"},
        {"coordinator=", "use --address and --port"},
        {"etcd=", "use --etcd"},
        {"advertise=", "use address= in the hosts file"},
        {"name=", "workers are named after their hosts"},
    };
    for (size_t i = 0; i < options->count; i++) {
        const char *option = without_dashes(options->items[i]);
        for (size_t k = 0; k < SG_COUNT(reserved); k++) {
            size_t length = strlen(reserved[k].start);
            if (strncmp(option, reserved[k].start, length) == 0 && option[length])
                return sg_fail(err, SG_EUSAGE, "%s cannot be passed on; %s", option, reserved[k].remedy);
        }
    }
    return SG_OK;
}

json_t *sg_forwarded_options_append(json_t *arguments, const sg_text_list *options)
{
    for (size_t i = 0; i < options->count; i++) {
        const char *option = without_dashes(options->items[i]), *sign = strchr(option, '=');
        bool is_taken_back = !*option || (sign && !sign[1]);
        if (!is_taken_back && json_array_append_new(arguments, json_sprintf("--%s", option))) {
            json_decref(arguments);
            return NULL;
        }
    }
    return arguments;
}
