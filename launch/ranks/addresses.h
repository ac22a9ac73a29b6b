/* Where other hosts may reach this one. The host's name is no guide: it often resolves to loopback, or to a
 * slow network for management. */
#ifndef SG_RANKS_ADDRESSES_H
#define SG_RANKS_ADDRESSES_H

#include "common/base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { SG_MAX_ADDRESSES = 16, SG_ADDRESS_SIZE = 48 };

/* Numeric, and written as in an endpoint: 10.0.0.1 or [fd00::1]. */
typedef struct {
    char items[SG_MAX_ADDRESSES][SG_ADDRESS_SIZE];
    size_t count;
} sg_addresses;

/* Those of every interface that is up, but for loopback, with the fastest link first; or else the first
 * address of the one that is named. Never none. */
SG_NODISCARD sg_status sg_addresses_find(const char *interface, sg_addresses *out, sg_error *err);
/* The address to listen at so as to be reached at all of these. */
const char *sg_addresses_cover(const sg_addresses *addresses);

#endif
