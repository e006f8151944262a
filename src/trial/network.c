#include "trial/network.h"

#include "base/system.h"
#include "base/text.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define INTERFACE "eth0"

struct own_addresses find_own_addresses(void) {
    struct own_addresses own = {0};
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0) return own;
    for (const struct ifaddrs *each = all; each && own.count < COUNT_OF(own.list); each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET && !(each->ifa_flags & IFF_LOOPBACK))
            memcpy(&own.list[own.count++], each->ifa_addr, sizeof *own.list);
    freeifaddrs(all);
    return own;
}

static void ask_for_interface(const char *kind) {
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
        struct rtattr name_header;
        char name[IFNAMSIZ];
        struct rtattr details_header, kind_header;
        char kind[IFNAMSIZ];
    } request = {.header = {sizeof request, RTM_NEWLINK, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_EXCL, 0, 0},
                 .name_header = {RTA_LENGTH(IFNAMSIZ), IFLA_IFNAME},
                 .name = INTERFACE,
                 .details_header = {RTA_LENGTH(RTA_LENGTH(IFNAMSIZ)), IFLA_LINKINFO},
                 .kind_header = {RTA_LENGTH(IFNAMSIZ), IFLA_INFO_KIND}};
    snprintf(request.kind, sizeof request.kind, "%s", kind);
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    send(kernel, &request, sizeof request, 0);
    close(kernel);
}

static bool set_up(int control, const char *name) {
    struct ifreq request = {.ifr_flags = IFF_UP};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    return ioctl(control, SIOCSIFFLAGS, &request) == 0;
}

/* Open MPI and others ignore the loopback, and need a second interface. Any kind that this kernel has will do. */
static const char *add_interface(int control) {
    for (const char *const *kind = TEXTS("dummy", "veth", "bridge", "ifb"); *kind; kind++) {
        ask_for_interface(*kind);
        if (!set_up(control, INTERFACE)) continue;
        set_up(control, "veth0"); /* the other end, without which it has no carrier */
        return INTERFACE;
    }
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1);
    return "lo";
}

static void add_address(int control, const char *interface, size_t number, const struct sockaddr_in *address) {
    struct ifreq alias = {0};
    bool is_first = !number && strcmp(interface, INTERFACE) == 0;
    snprintf(alias.ifr_name, sizeof alias.ifr_name, is_first ? "%s" : "%s:%d", interface, (uint8_t)number);
    memcpy(&alias.ifr_addr, address, sizeof *address);
    ioctl(control, SIOCSIFADDR, &alias);
    memcpy(&alias.ifr_netmask, &(struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {UINT32_MAX}}, sizeof *address);
    ioctl(control, SIOCSIFNETMASK, &alias);
}

bool raise_network(const struct own_addresses *own) {
    const struct sockaddr_in for_examples = {.sin_family = AF_INET, .sin_addr = {htonl(0xc0000201)}}; /* 192.0.2.1 */
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_up = set_up(control, "lo");
    const char *interface = add_interface(control);
    for (size_t i = 0; i < own->count; i++) add_address(control, interface, i, &own->list[i]);
    if (!own->count) add_address(control, interface, 0, &for_examples);
    close(control);
    return is_up;
}
