/* What a worker or a client must be told to use a coordinator, for the status. */
#ifndef SG_COORDINATOR_ACCESS_H
#define SG_COORDINATOR_ACCESS_H

#include <jansson.h>

#include "common/net/transport.h"

/* `endpoint` is the one that it has bound. `data_root` may be NULL. NULL if memory is short. */
json_t *sg_describe_access(const sg_net_settings *listen, const char *endpoint, const char *data_root);

#endif
