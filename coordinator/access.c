/* Words a coordinator's address so that it holds in another folder, and on another host. */
#include "coordinator/access.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/net/endpoint.h"

static json_t *describe_path(const char *scheme, const char *path)
{
    if (!path || !*path)
        return json_null();
    char *real = realpath(path, NULL);
    SG_SCOPED(sg_buf) text = {0};
    sg_buf_printf(&text, "%s%s", scheme, real ? real : path);
    free(real);
    return sg_json_printable(sg_buf_bytes(&text));
}

static json_t *describe_endpoint(const char *endpoint)
{
    static const char *const wildcards[] = {"tcp://0.0.0.0:", "tcp://[::]:"};
    if (sg_endpoint_ipc_path(endpoint))
        return describe_path("ipc://", sg_endpoint_ipc_path(endpoint));
    for (size_t i = 0; i < SG_COUNT(wildcards); i++)
        if (strncmp(endpoint, wildcards[i], strlen(wildcards[i])) == 0)
            return json_sprintf("tcp://%s%s", sg_this_host().text, strrchr(endpoint, ':'));
    return json_string(endpoint);
}

json_t *sg_describe_access(const sg_net_settings *listen, const char *endpoint, const char *data_root)
{
    bool has_key = !listen->insecure && !sg_endpoint_ipc_path(endpoint);
    const char *key_file = listen->key_file ? listen->key_file : getenv("SG_KEY_FILE");
    return json_pack("{so sb so so}", "endpoint", describe_endpoint(endpoint), "insecure", listen->insecure,
                     "key_file", describe_path("", has_key ? key_file : NULL), "data_root",
                     describe_path("", data_root));
}
