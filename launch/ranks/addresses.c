/* Lists this host's network addresses, the fastest link first. */
#include "launch/ranks/addresses.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/memory.h"

/* In Mbit/s, or 0 if the driver does not say. */
static long link_speed(const char *interface)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/sys/class/net/%.*s/speed", (int)strcspn(interface, ":"), interface);
    SG_SCOPED(sg_buf) text = {0};
    bool is_read = sg_file_read(path, 64, &text, NULL) == SG_OK;
    sg_buf_put(&text, "", 1);
    long speed = is_read && !text.failed ? strtol((const char *)text.data, NULL, 10) : 0;
    return SG_MAX(speed, 0);
}

/* False for an address that means nothing on another host, such as a link-local one. */
static bool format_address(const struct sockaddr *address, char out[SG_ADDRESS_SIZE])
{
    if (address && address->sa_family == AF_INET)
        return inet_ntop(AF_INET, &((const struct sockaddr_in *)(const void *)address)->sin_addr, out,
                         SG_ADDRESS_SIZE);
    if (!address || address->sa_family != AF_INET6)
        return false;
    const struct in6_addr *number = &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;
    char text[INET6_ADDRSTRLEN];
    return !IN6_IS_ADDR_LINKLOCAL(number) && inet_ntop(AF_INET6, number, text, sizeof text) &&
           snprintf(out, SG_ADDRESS_SIZE, "[%s]", text) > 0;
}

static bool is_wanted(const struct ifaddrs *entry, const char *interface)
{
    return entry->ifa_flags & IFF_UP &&
           (interface ? strcmp(entry->ifa_name, interface) == 0 : !(entry->ifa_flags & IFF_LOOPBACK));
}

/* Keeps the list in order of speed; the slowest falls off a full one. */
static void insert(sg_addresses *list, long speeds[SG_MAX_ADDRESSES], const char *address, long speed)
{
    size_t at = list->count;
    for (; at > 0 && speeds[at - 1] < speed; at--) {
        if (at < SG_MAX_ADDRESSES) {
            memcpy(list->items[at], list->items[at - 1], SG_ADDRESS_SIZE);
            speeds[at] = speeds[at - 1];
        }
    }
    if (at == SG_MAX_ADDRESSES)
        return;
    memcpy(list->items[at], address, SG_ADDRESS_SIZE);
    speeds[at] = speed;
    list->count = SG_MIN(list->count + 1, SG_MAX_ADDRESSES);
}

sg_status sg_addresses_find(const char *interface, sg_addresses *out, sg_error *err)
{
    *out = (sg_addresses){0};
    struct ifaddrs *entries;
    if (getifaddrs(&entries))
        return sg_fail_errno(err, "cannot list the network interfaces");
    long speeds[SG_MAX_ADDRESSES] = {0};
    for (const struct ifaddrs *entry = entries; entry && !(interface && out->count);
         entry = entry->ifa_next) {
        char address[SG_ADDRESS_SIZE] = "";
        if (is_wanted(entry, interface) && format_address(entry->ifa_addr, address))
            insert(out, speeds, address, link_speed(entry->ifa_name));
    }
    freeifaddrs(entries);
    if (!out->count && interface)
        return sg_fail(err, SG_EINVAL, "rank 0's host has no interface '%s' that is up and has an address",
                       interface);
    return out->count ? SG_OK
                      : sg_fail(err, SG_EIO, "rank 0's host has no address that other hosts could reach");
}

const char *sg_addresses_cover(const sg_addresses *addresses)
{
    if (addresses->count == 1)
        return addresses->items[0];
    for (size_t i = 0; i < addresses->count; i++)
        if (addresses->items[i][0] == '[')
            return "[::]"; /* ZeroMQ takes IPv4 connections there too. */
    return "0.0.0.0";
}
