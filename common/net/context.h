/* The process's one ZeroMQ context, and the ZAP handler that admits clients. Any thread may call these. */
#ifndef SG_NET_CONTEXT_H
#define SG_NET_CONTEXT_H

#include "common/base/error.h"

SG_NODISCARD sg_status sg_context_acquire(void **context, sg_error *err);
/* The last release ends the context, after waiting for sockets that linger. */
void sg_context_release(void *context);
/* Starts the handler, once. It admits the client whose public key, in Z85, is the socket's ZAP domain. */
SG_NODISCARD sg_status sg_context_guard(sg_error *err);

#endif
