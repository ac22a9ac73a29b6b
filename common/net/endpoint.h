/* From what a user types to what ZeroMQ takes. */
#ifndef SG_NET_ENDPOINT_H
#define SG_NET_ENDPOINT_H

#include "common/base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { SG_ENDPOINT_SIZE = 288, SG_HOST_SIZE = 256 };

/* Checks the text and writes its full form. To listen, a host name is resolved here, since ZeroMQ binds only
 * to addresses. SG_EUSAGE if it is malformed. */
SG_NODISCARD sg_status sg_endpoint_parse(const char *text, bool to_listen, char out[SG_ENDPOINT_SIZE],
                                         sg_error *err);
/* Of the first in a list with commas. A path may have commas too, so it ends only before ipc:// or tcp://. */
size_t sg_endpoint_length(const char *list);
/* Writes the address of a socket's own end, or "" if it is not on TCP. */
void sg_host_of_socket(int fd, char out[SG_HOST_SIZE]);
/* The path in an ipc endpoint; NULL for TCP. */
const char *sg_endpoint_ipc_path(const char *endpoint);
/* AF_INET6 for an IPv6 address, and for a name that has no other kind; else AF_INET. So both ends take a name
 * that has both, as localhost often does, in the same way. It may wait for a name server. */
int sg_host_family(const char *host);
bool sg_endpoint_is_ipv6(const char *endpoint); /* Likewise, for what sg_endpoint_parse gives. */

#endif
