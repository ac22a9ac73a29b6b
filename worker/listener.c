/* Completes --listen and --advertise from the worker's connection to its coordinator. */
#include "worker/listener.h"

#include <stdio.h>
#include <string.h>

#include "common/base/log.h"

static sg_status parse(const char *option, const char *text, sg_host_and_port *out, sg_error *err)
{
    const char *address = strncmp(text, "tcp://", 6) == 0 ? text + 6 : text, *colon = strrchr(address, ':');
    size_t size = strlen(address), host_size = size;
    const char *port = "";
    if (size && strspn(address, "0123456789") == size) {
        host_size = 0;
        port = address;
    } else if (colon && address[size - 1] != ']') {
        host_size = (size_t)(colon - address);
        port = colon + 1;
    }
    snprintf(out->host, sizeof out->host, "%.*s", (int)host_size, address);
    snprintf(out->port, sizeof out->port, "%s", strcmp(port, "*") == 0 || strcmp(port, "0") == 0 ? "" : port);
    char whole[2 * SG_ENDPOINT_SIZE], checked[SG_ENDPOINT_SIZE];
    snprintf(whole, sizeof whole, "tcp://%s:%s", host_size ? out->host : "localhost",
             *out->port ? out->port : "1");
    if (!size || sg_endpoint_parse(whole, false, checked, NULL) != SG_OK)
        return sg_fail(err, SG_EUSAGE, "%s takes PORT, HOST or HOST:PORT, not '%s'", option, text);
    return SG_OK;
}

sg_status sg_listener_init(sg_listener *listener, const char *listen, const char *advertise, sg_error *err)
{
    *listener = (sg_listener){.is_off = listen && strcmp(listen, "none") == 0};
    if (listener->is_off && advertise)
        return sg_fail(err, SG_EUSAGE, "--advertise does not go with --listen none");
    if (listen && !listener->is_off)
        SG_TRY(parse("--listen", listen, &listener->listen, err));
    return advertise ? parse("--advertise", advertise, &listener->advertise, err) : SG_OK;
}

static bool is_wildcard(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "[::]") == 0;
}

sg_status sg_listener_update(sg_listener *listener, sg_mesh *mesh, const char *own_host, sg_error *err)
{
    const sg_host_and_port *listen = &listener->listen, *advertise = &listener->advertise;
    const char *host = *listen->host ? listen->host : own_host;
    listener->address[0] = '\0';
    if (listener->is_off || !*host)
        return SG_OK;
    char endpoint[2 * SG_ENDPOINT_SIZE];
    if (!sg_mesh_endpoint(mesh) || strcmp(host, listener->bound_host) != 0) {
        snprintf(endpoint, sizeof endpoint, "tcp://%s:%s", host, *listen->port ? listen->port : "*");
        snprintf(listener->bound_host, sizeof listener->bound_host, "%s", host);
        sg_error failure;
        sg_status rc = sg_mesh_listen(mesh, endpoint, &failure);
        if (rc != SG_OK && (*listen->host || *listen->port))
            return sg_fail(err, rc, "%s", failure.message);
        if (rc != SG_OK) {
            sg_log(SG_LOG_WARNING, "this worker cannot reduce for others: %s", failure.message);
            return SG_OK;
        }
    }
    host = *advertise->host ? advertise->host : is_wildcard(host) ? own_host : host;
    snprintf(endpoint, sizeof endpoint, "tcp://%s:%s", host,
             *advertise->port ? advertise->port : strrchr(sg_mesh_endpoint(mesh), ':') + 1);
    if (*host)
        SG_TRY(sg_endpoint_parse(endpoint, false, listener->address, err));
    return SG_OK;
}
