/* Parses an endpoint as a user types it into ZeroMQ's form. */
#include "common/net/endpoint.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "common/net/transport.h"

enum { MAX_PORT = 65535 };

#define INSECURE_OPTION                                                                                      \
    {                                                                                                        \
        "insecure", SG_OPTION_FLAG, offsetof(sg_net_settings, insecure), NULL, NULL,                         \
            "No cluster key and no encryption. Both ends must agree."                                        \
    }

#define KEY_FILE_OPTION                                                                                      \
    {                                                                                                        \
        "key-file", SG_OPTION_TEXT, offsetof(sg_net_settings, key_file), "FILE", NULL,                       \
            "The cluster key, if not $SG_KEY_FILE or the one in the config folder."                          \
    }

const sg_option sg_listen_options[] = {
    {"listen", SG_OPTION_TEXT, offsetof(sg_net_settings, endpoint), "ENDPOINT", SG_DEFAULT_ENDPOINT,
     "HOST:PORT or ipc://PATH to listen at. 0.0.0.0:PORT lets other hosts in."},
    INSECURE_OPTION,
    KEY_FILE_OPTION,
    {0},
};

const sg_option sg_dial_options[] = {
    {"coordinator", SG_OPTION_TEXT, offsetof(sg_net_settings, endpoint), "ENDPOINT", NULL,
     "The coordinator, as HOST:PORT or ipc://PATH, or all those of a group, with commas between. A local one "
     "is at " SG_DEFAULT_ENDPOINT "."},
    INSECURE_OPTION,
    KEY_FILE_OPTION,
    {"timeout", SG_OPTION_REAL, offsetof(sg_net_settings, timeout_s), "SECONDS", "30",
     "How long to wait for the coordinator; 0 is for ever.", 0, 1e9},
    {0},
};

const char *sg_endpoint_ipc_path(const char *endpoint)
{
    return strncmp(endpoint, "ipc://", 6) == 0 ? endpoint + 6 : NULL;
}

size_t sg_endpoint_length(const char *list)
{
    size_t size = strcspn(list, ",");
    while (list[size] && sg_endpoint_ipc_path(list) && !sg_endpoint_ipc_path(list + size + 1) &&
           strncmp(list + size + 1, "tcp://", 6) != 0)
        size += 1 + strcspn(list + size + 1, ",");
    return size;
}

static bool made_of(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

static bool is_port(const char *port, bool to_listen)
{
    if (strcmp(port, "*") == 0)
        return to_listen;
    long number = strtol(port, NULL, 10);
    return made_of(port, "0123456789") && strlen(port) <= 5 && number <= MAX_PORT && (number || to_listen);
}

static bool is_name(const char *host)
{
    return made_of(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
}

int sg_host_family(const char *host)
{
    struct addrinfo *found;
    if (host[0] == '[')
        return AF_INET6;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))
        return AF_INET;
    int family = AF_INET6;
    for (const struct addrinfo *at = found; at; at = at->ai_next)
        family = at->ai_family == AF_INET ? AF_INET : family;
    freeaddrinfo(found);
    return family;
}

bool sg_endpoint_is_ipv6(const char *endpoint)
{
    if (strncmp(endpoint, "tcp://", 6) != 0 || endpoint[6] == '*')
        return false;
    char host[SG_HOST_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(endpoint + 6, ":"), endpoint + 6);
    return sg_host_family(host) == AF_INET6;
}

static void write_host(const struct sockaddr *address, socklen_t size, char out[SG_HOST_SIZE])
{
    char number[SG_HOST_SIZE - 2] = "";
    if (address->sa_family == AF_INET || address->sa_family == AF_INET6)
        getnameinfo(address, size, number, sizeof number, NULL, 0, NI_NUMERICHOST);
    snprintf(out, SG_HOST_SIZE, address->sa_family == AF_INET6 ? "[%s]" : "%s", number);
}

void sg_host_of_socket(int fd, char out[SG_HOST_SIZE])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &size);
    write_host((struct sockaddr *)&address, size, out);
}

static sg_status resolve(char host[SG_HOST_SIZE], sg_error *err)
{
    struct addrinfo *found;
    int failure = getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = sg_host_family(host)}, &found);
    if (failure)
        return sg_fail(err, SG_EIO, "cannot find the address of %s: %s", host, gai_strerror(failure));
    write_host(found->ai_addr, found->ai_addrlen, host);
    freeaddrinfo(found);
    return SG_OK;
}

sg_status sg_endpoint_parse(const char *text, bool to_listen, char out[SG_ENDPOINT_SIZE], sg_error *err)
{
    const char *path = sg_endpoint_ipc_path(text);
    size_t max_path = sizeof((struct sockaddr_un *)0)->sun_path - 1;
    if (path && (!*path || strlen(path) > max_path))
        return sg_fail(err, SG_EUSAGE, "the path in '%s' must have 1 to %zu bytes", text, max_path);
    if (path) {
        snprintf(out, SG_ENDPOINT_SIZE, "%s", text);
        return SG_OK;
    }
    const char *address = strncmp(text, "tcp://", 6) == 0 ? text + 6 : text, *colon = strrchr(address, ':');
    char host[SG_HOST_SIZE] = "";
    if (colon && colon - address < SG_HOST_SIZE)
        memcpy(host, address, (size_t)(colon - address));
    bool numeric = (host[0] == '[' && colon[-1] == ']') || (to_listen && strcmp(host, "*") == 0);
    if (!colon || !(numeric || is_name(host)) || !is_port(colon + 1, to_listen))
        return sg_fail(err, SG_EUSAGE, "'%s' is not an endpoint; write HOST:PORT, [IPV6]:PORT or ipc://PATH",
                       text);
    if (to_listen && !numeric)
        SG_TRY(resolve(host, err));
    snprintf(out, SG_ENDPOINT_SIZE, "tcp://%s:%.5s", host, colon + 1);
    return SG_OK;
}
