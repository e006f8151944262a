#include "trial/network.h"

#include "base/system.h"
#include "base/text.h"
#include "launch/process_tree.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

/* From linux/seccomp.h, which older systems have without them. */
enum { FILTER_WITH_LISTENER = 1 << 3, RETURN_TO_LISTENER = 0x7fc00000, LET_IT_GO_ON = 1 };
struct question {
    uint64_t id;
    uint32_t pid, flags;
    struct seccomp_data call;
};
struct ruling {
    uint64_t id;
    int64_t value;
    int32_t error;
    uint32_t flags;
};
#define RECEIVE_QUESTION _IOWR('!', 0, struct question)
#define SEND_RULING _IOWR('!', 1, struct ruling)

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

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

bool raise_loopback(const struct own_addresses *own) {
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_up = ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    for (size_t i = 0; is_up && i < own->count; i++) {
        struct ifreq alias = {0};
        snprintf(alias.ifr_name, sizeof alias.ifr_name, "lo:%d", (uint8_t)i);
        memcpy(&alias.ifr_addr, &own->list[i], sizeof *own->list);
        ioctl(control, SIOCSIFADDR, &alias);
        memcpy(&alias.ifr_netmask, &(struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {UINT32_MAX}},
               sizeof *own->list);
        ioctl(control, SIOCSIFNETMASK, &alias);
    }
    close(control);
    return is_up;
}

static bool family_holds_socket(const char *inode) {
    struct process_tree family = list_process_tree(getpid());
    bool is_held = tree_holds_socket(&family, inode);
    free(family.pids.items);
    return is_held;
}

/* Whether the job's own processes, and no others, listen on the port. */
static bool is_familys_port(uint16_t port) {
    size_t own = 0, others = 0;
    char line[512], address[64], state[4], inode[32];
    for (const char *const *table = TEXTS("/proc/net/tcp", "/proc/net/tcp6"); *table; table++) {
        FILE *file = fopen(*table, "re");
        while (file && fgets(line, sizeof line, file))
            if (sscanf(line, "%*s %63s %*s %3s %*s %*s %*s %*s %*s %31s", address, state, inode) == 3 &&
                strcmp(state, "0A") == 0 && strtoul(strchrnul(address, ':') + 1, NULL, 16) == port)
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

static struct {
    int listener;
    const char *scratch;
} police;

/* An errno, or zero to allow it. A rank that is early is refused, and so tries again. */
static int judge(const struct question *question) {
    union address address = {0};
    socklen_t size = MINIMUM((socklen_t)question->call.args[2], sizeof address.local);
    struct iovec ours = {&address, size}, theirs = {(void *)(uintptr_t)question->call.args[1], size};
    if (process_vm_readv((pid_t)question->pid, &ours, 1, &theirs, 1, 0) != (ssize_t)size) return ENETUNREACH;
    if (address.any.sa_family == AF_UNIX) {
        const char *path = address.local.sun_path;
        return starts_with(path, police.scratch) || is_familys_name(&address, size) ? 0 : ECONNREFUSED;
    }
    if (address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6) return 0;
    if (!is_this_machine(address, size)) return ENETUNREACH;
    return is_familys_port(ntohs(address.v4.sin_port)) ? 0 : ECONNREFUSED;
}

static void *answer_questions(void *unused) {
    for (;;) {
        struct question question = {0};
        if (ioctl(police.listener, RECEIVE_QUESTION, &question) != 0) {
            if (errno == EINTR || errno == ENOENT) continue;
            return unused;
        }
        int error = judge(&question);
        /* Before Linux 5.5 a call cannot be let go on, and must not be left waiting. */
        if (error ||
            ioctl(police.listener, SEND_RULING, &(struct ruling){.id = question.id, .flags = LET_IT_GO_ON}) != 0)
            ioctl(police.listener, SEND_RULING,
                  &(struct ruling){.id = question.id, .error = error ? -error : -ECONNREFUSED});
    }
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define IF_EQUAL(value, then_skip, else_skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

int police_connections(const char *scratch) {
    enum { IO_URING_SETUP = 425, SOCKET_TYPE_BITS = 0xf };
    /* A datagram needs no connection, and io_uring no system call, so those are refused outright. */
    struct sock_filter rules[] = {
        LOAD(arch),
        IF_EQUAL(OWN_ARCHITECTURE, 0, 11),
        LOAD(nr),
        IF_EQUAL(SYS_connect, 11, 0),
        IF_EQUAL(IO_URING_SETUP, 8, 0),
        IF_EQUAL(SYS_socket, 0, 8),
        LOAD(args[0]),
        IF_EQUAL(AF_UNIX, 6, 0),
        IF_EQUAL(AF_NETLINK, 5, 0),
        LOAD(args[1]),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SOCKET_TYPE_BITS),
        IF_EQUAL(SOCK_STREAM, 2, 0),
        RETURN(SECCOMP_RET_ERRNO | ENETUNREACH),
        RETURN(SECCOMP_RET_ERRNO | ENOSYS),
        RETURN(SECCOMP_RET_ALLOW),
        RETURN(RETURN_TO_LISTENER),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return errno;
    police.scratch = scratch;
    police.listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, FILTER_WITH_LISTENER,
                                   &(struct sock_fprog){COUNT_OF(rules), rules});
    if (police.listener < 0) return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, answer_questions, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
