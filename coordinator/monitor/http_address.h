/* Where the HTTP server listens, and which names it answers to. */
#ifndef SG_MONITOR_HTTP_ADDRESS_H
#define SG_MONITOR_HTTP_ADDRESS_H

#include "common/base/options.h"

typedef struct {
    char host[256]; /* As given, without brackets. */
    uint16_t port;  /* 0 takes a free one. */
    /* These are set by listening, as is the real port. */
    bool is_loopback;
    char url[320];
} sg_http_address;

/* From PORT, :PORT, HOST:PORT or [IPV6]:PORT. With no host it is 127.0.0.1. */
SG_NODISCARD sg_status sg_http_address_parse(const char *text, sg_http_address *out, sg_error *err);
/* *fd is a listening socket that does not block. */
SG_NODISCARD sg_status sg_http_address_listen(sg_http_address *address, int *fd, sg_error *err);
/* Whether a Host header, which may be NULL, names this server. */
bool sg_http_address_admits(const sg_http_address *address, const sg_text_list *other_names,
                            const char *header);

#endif
