/* The inside of a trial's network namespace. */
#ifndef VRAMTRACE_TRIAL_NETWORK_H
#define VRAMTRACE_TRIAL_NETWORK_H

#include <netinet/in.h>
#include <stdbool.h>

struct own_addresses {
    size_t count;
    struct sockaddr_in list[16];
};

struct own_addresses find_own_addresses(void);

/* Sets up a loopback, and an interface that leads nowhere. That gets the machine's own addresses, since MASTER_ADDR may
 * be one. */
bool raise_network(const struct own_addresses *);

#endif
