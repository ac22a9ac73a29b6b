/* ZeroMQ aborts the process in several places where it cannot get a file descriptor, so we look first. */
#ifndef SG_NET_DESCRIPTORS_H
#define SG_NET_DESCRIPTORS_H

#include "common/base/error.h"

enum {
    SG_TRANSPORT_DESCRIPTORS = 12, /* What a transport and ZeroMQ's threads take. */
    SG_SPARE_DESCRIPTORS = 16,     /* What a server keeps from its clients, for its store and its data. */
};

/* Raises the process's soft limit to its hard one. */
void sg_descriptors_raise_limit(void);
/* SG_ELIMIT unless the process can open `count` more. It opens none itself. */
SG_NODISCARD sg_status sg_descriptors_check(int count, sg_error *err);

#endif
