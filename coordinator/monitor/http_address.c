/* Parses and binds the address of --http, and checks requests' Host headers. */
#include "coordinator/monitor/http_address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/system.h"
#include "common/net/endpoint.h"

enum { HOST_SIZE = sizeof((sg_http_address *)0)->host, BACKLOG = 128 };

/* Takes the host off HOST or [IPV6], and returns what follows it. NULL if it is malformed. */
static const char *read_host(const char *text, char host[HOST_SIZE])
{
    bool has_brackets = text[0] == '[';
    text += has_brackets;
    size_t size = strcspn(text, has_brackets ? "]" : ":");
    if (size >= HOST_SIZE || (has_brackets && !text[size]))
        return NULL;
    snprintf(host, HOST_SIZE, "%.*s", (int)size, text);
    return text + size + has_brackets;
}

static bool is_port(const char *text)
{
    size_t n_digits = strspn(text, "0123456789");
    return n_digits && !text[n_digits] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

sg_status sg_http_address_parse(const char *text, sg_http_address *out, sg_error *err)
{
    *out = (sg_http_address){0};
    const char *port = text;
    if (!is_port(text)) {
        const char *rest = read_host(text, out->host);
        if (!rest || rest[0] != ':' || !is_port(port = rest + 1))
            return sg_fail(err, SG_EUSAGE, "--http takes PORT, HOST:PORT or [IPV6]:PORT, not '%s'", text);
    }
    if (!out->host[0])
        snprintf(out->host, sizeof out->host, "127.0.0.1");
    out->port = (uint16_t)strtoul(port, NULL, 10);
    return SG_OK;
}

static void describe(sg_http_address *address, int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};
    getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
    bool is_v6 = bound.any.sa_family == AF_INET6, needs_brackets = strchr(address->host, ':');
    address->port = ntohs(is_v6 ? bound.v6.sin6_port : bound.v4.sin_port);
    address->is_loopback = is_v6 ? IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr)
                                 : ntohl(bound.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    snprintf(address->url, sizeof address->url, needs_brackets ? "http://[%s]:%u/" : "http://%s:%u/",
             address->host, address->port);
}

sg_status sg_http_address_listen(sg_http_address *address, int *fd, sg_error *err)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found, wanted = {.ai_family = sg_host_family(address->host), .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(address->host, port, &wanted, &found);
    if (failure)
        return sg_fail(err, SG_EIO, "--http: cannot find the address of %s: %s", address->host,
                       gai_strerror(failure));
    sg_status rc = SG_OK;
    *fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(*fd, found->ai_addr, found->ai_addrlen) || listen(*fd, BACKLOG))
        rc = sg_fail_errno(err, "--http: cannot listen on port %s of %s", port, address->host);
    freeaddrinfo(found);
    if (rc == SG_OK)
        describe(address, *fd);
    else if (*fd >= 0)
        close(*fd);
    return rc;
}

/* A web page can reach this server by having its own site's name resolve to our address, and its browser then
 * sends that name. So a number is safe, as are names that are ours. Ports are not compared: tunnels change
 * them. */
bool sg_http_address_admits(const sg_http_address *address, const sg_text_list *other_names,
                            const char *header)
{
    if (!header) /* A browser always sends one; a load balancer's check may not. */
        return true;
    char host[HOST_SIZE];
    const char *rest = read_host(header, host);
    if (!rest || !host[0] || (rest[0] && (rest[0] != ':' || !is_port(rest + 1))))
        return false;
    struct in6_addr number;
    if (inet_pton(header[0] == '[' ? AF_INET6 : AF_INET, host, &number) == 1)
        return true;
    for (size_t i = 0; i < other_names->count; i++)
        if (strcasecmp(host, other_names->items[i]) == 0)
            return true;
    return !strcasecmp(host, "localhost") || !strcasecmp(host, address->host) ||
           (!address->is_loopback && !strcasecmp(host, sg_this_host().text));
}
