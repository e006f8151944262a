#include "trial/connections.h"

#include "base/system.h"
#include "base/text.h"
#include "launch/process_tree.h"
#include "trial/folders.h"

#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static bool family_holds_socket(const char *inode) {
    struct process_list family = list_process_tree(getpid());
    bool is_held = tree_holds_socket(&family, inode);
    free(family.pids.items);
    return is_held;
}

/* Whether the job's own processes, and no others, listen on the port. */
static bool is_familys_port(uint16_t port) {
    size_t own = 0, others = 0;
    char line[512], address[64], state[4], inode[32];
    for (const char *const *table = TEXTS("/proc/net/tcp", "/proc/net/tcp6", "/proc/net/udp", "/proc/net/udp6"); *table;
         table++) {
        FILE *file = fopen(*table, "re");
        while (file && fgets(line, sizeof line, file))
            if (sscanf(line, "%*s %63s %*s %3s %*s %*s %*s %*s %*s %31s", address, state, inode) == 3 &&
                (strstr(*table, "udp") || strcmp(state, "0A") == 0) &&
                strtoul(strchrnul(address, ':') + 1, NULL, 16) == port)
                ++*(family_holds_socket(inode) ? &own : &others);
        if (file) fclose(file);
    }
    return own && !others;
}

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    char room[sizeof(struct sockaddr_un) + 1];
};

/* As /proc/net/unix lists it, an abstract name has @ for each zero. */
static bool is_familys_name(const union address *address, socklen_t size) {
    char name[sizeof address->room] = "", line[512], inode[32];
    const char *path = address->local.sun_path;
    size_t length = *path ? strlen(path) : excess(size, offsetof(struct sockaddr_un, sun_path));
    for (size_t i = 0; i < length; i++) name[i] = (char)(path[i] ? path[i] : '@');
    FILE *file = fopen("/proc/net/unix", "re");
    bool is_familys = false;
    for (int start; file && !is_familys && fgets(line, sizeof line, file);)
        is_familys = sscanf(line, "%*s %*s %*s %*s %*s %*s %31s %n", inode, &start) == 1 &&
                     strncmp(line + start, name, length) == 0 && line[start + length] == '\n' &&
                     family_holds_socket(inode);
    if (file) fclose(file);
    return is_familys;
}

/* Only this machine's addresses can be bound. */
static bool is_this_machine(union address address, socklen_t size) {
    address.v4.sin_port = 0;
    int probe = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_bound = probe >= 0 && bind(probe, &address.any, size) == 0;
    if (probe >= 0) close(probe);
    return is_bound;
}

/* A rank that is early is refused, and so tries again. */
static int judge_address(const struct question *question, uint64_t place, socklen_t size, const char *scratch) {
    union address address = {0};
    size = MINIMUM(size, sizeof address.local);
    if (!place || !size) return 0;
    if (read_from_asker(question, place, &address, size) != size) return ENETUNREACH;
    if (address.any.sa_family == AF_UNIX)
        return is_beneath(address.local.sun_path, scratch) || is_familys_name(&address, size) ? 0 : ECONNREFUSED;
    if (address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6) return 0;
    if (!is_this_machine(address, size)) return ENETUNREACH;
    return is_familys_port(ntohs(address.v4.sin_port)) ? 0 : ECONNREFUSED;
}

static int judge_messages(const struct question *question, unsigned count, const char *scratch) {
    int error = 0;
    for (unsigned i = 0; !error && i < count; i++) {
        struct msghdr message;
        uint64_t place = question->call.args[1] + i * sizeof(struct mmsghdr);
        if (read_from_asker(question, place, &message, sizeof message) != sizeof message) return ENETUNREACH;
        error = judge_address(question, (uintptr_t)message.msg_name, message.msg_namelen, scratch);
    }
    return error;
}

int judge_connection(const struct question *question, const char *scratch) {
    const __u64 *arguments = question->call.args;
    switch (question->call.nr) {
    case SYS_connect: return judge_address(question, arguments[1], (socklen_t)arguments[2], scratch);
    case SYS_sendto: return judge_address(question, arguments[4], (socklen_t)arguments[5], scratch);
    case SYS_sendmsg: return judge_messages(question, 1, scratch);
    case SYS_sendmmsg: return judge_messages(question, (unsigned)arguments[2], scratch);
    default: return 0;
    }
}

void add_connection_rules(struct filter *filter) {
    RULE(filter, SYS_socket, REFUSE(ENETUNREACH), IS_NOT(0, AF_UNIX), IS_NOT(0, AF_NETLINK), IS_NOT(0, AF_INET),
         IS_NOT(0, AF_INET6));
    RULE(filter, SYS_sendto, ASK, IS_NOT(5, 0));
    add_rule(filter, SYS_connect, ASK, NULL);
    add_rule(filter, SYS_sendmsg, ASK, NULL);
    add_rule(filter, SYS_sendmmsg, ASK, NULL);
}
