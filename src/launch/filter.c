#include "launch/filter.h"

#include "launch/process_tree.h"

#include <errno.h>
#include <linux/audit.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* From linux/seccomp.h, which older systems have without them. */
enum { WITH_LISTENER = 1 << 3, UNINTERRUPTED = 1 << 5, LET_IT_GO_ON = 1 };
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

/* The sendmsg that hands the listener over cannot wait for a ruling, as nobody is listening yet. It carries this mark
 * in an unused argument, and the filter lets it through. */
enum { HANDOVER_MARK = 0x76726d74 };

#define EMIT(filter, ...) PUSH((filter)->code, (struct sock_filter)__VA_ARGS__)
#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define IF_EQUAL(value, then_skip, else_skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static void emit_rule(struct filter *filter, int call, uint32_t action, const struct condition *conditions) {
    enum { CONDITION_LENGTH = 3 };
    uint8_t left = 1;
    for (const struct condition *each = conditions; each && each->mask; each++) left += CONDITION_LENGTH;
    EMIT(filter, LOAD(offsetof(struct seccomp_data, nr)));
    EMIT(filter, IF_EQUAL(call, 0, left));
    for (const struct condition *each = conditions; each && each->mask; each++) {
        left -= CONDITION_LENGTH;
        EMIT(filter, LOAD(offsetof(struct seccomp_data, args) + each->argument * sizeof(uint64_t)));
        EMIT(filter, BPF_STMT(BPF_ALU | BPF_AND | BPF_K, each->mask));
        EMIT(filter, IF_EQUAL(each->value, each->differs ? left : 0, each->differs ? 0 : left));
    }
    EMIT(filter, RETURN(action));
}

static void begin(struct filter *filter, uint32_t for_foreign_calls) {
    EMIT(filter, LOAD(offsetof(struct seccomp_data, arch)));
    EMIT(filter, IF_EQUAL(OWN_ARCHITECTURE, 1, 0));
    EMIT(filter, RETURN(for_foreign_calls));
    emit_rule(filter, SYS_sendmsg, SECCOMP_RET_ALLOW, (const struct condition[]){IS(5, HANDOVER_MARK), {0}});
}

void refuse_foreign_calls(struct filter *filter) { begin(filter, REFUSE(ENOSYS)); }

void add_rule(struct filter *filter, int call, uint32_t action, const struct condition *conditions) {
    if (!filter->code.count) begin(filter, SECCOMP_RET_ALLOW);
    emit_rule(filter, call, action, conditions);
}

/* What the call returns: a listener, zero or -1. */
static int load(struct filter *filter, unsigned flags) {
    EMIT(filter, RETURN(SECCOMP_RET_ALLOW));
    struct sock_fprog program = {(unsigned short)filter->code.count, filter->code.items};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    long result = flags ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | UNINTERRUPTED, &program) : -1;
    if (result < 0) result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    free(filter->code.items);
    *filter = (struct filter){0};
    return (int)result;
}

int install_filter(struct filter *filter) { return load(filter, 0) == 0 ? 0 : errno; }

struct handover {
    struct msghdr message;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    char byte;
};

static struct cmsghdr *prepare(struct handover *handover) {
    *handover = (struct handover){.data = {&handover->byte, 1}};
    handover->message = (struct msghdr){.msg_iov = &handover->data,
                                        .msg_iovlen = 1,
                                        .msg_control = handover->control,
                                        .msg_controllen = sizeof handover->control};
    return CMSG_FIRSTHDR(&handover->message);
}

int install_asking_filter(struct filter *filter, int judge) {
    int listener = load(filter, WITH_LISTENER);
    if (listener < 0) return errno;
    struct handover handover;
    struct cmsghdr *header = prepare(&handover);
    *header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof listener), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &listener, sizeof listener);
    int error = syscall(SYS_sendmsg, judge, &handover.message, MSG_NOSIGNAL, 0, 0, HANDOVER_MARK) == 1 ? 0 : errno;
    close(listener);
    return error;
}

int receive_listener(int socket) {
    struct handover handover;
    struct cmsghdr *header = prepare(&handover);
    int listener = -1;
    if (recvmsg(socket, &handover.message, MSG_CMSG_CLOEXEC) == 1 && header->cmsg_type == SCM_RIGHTS)
        memcpy(&listener, CMSG_DATA(header), sizeof listener);
    return listener;
}

/* Before Linux 5.5 a judge cannot allow a call to go on. We send such a ruling for no call: an old kernel rejects its
 * flag, and a newer one its id, with ENOENT. */
static int load_for_trying(const void *asks) {
    int listener = load(&(struct filter){0}, asks ? WITH_LISTENER : 0);
    if (listener < 0 || !asks) return listener < 0 ? errno : 0;
    return ioctl(listener, SEND_RULING, &(struct ruling){.flags = LET_IT_GO_ON}) != 0 && errno != ENOENT ? errno : 0;
}

int try_filter(bool asks) { return try_in_child(load_for_trying, asks ? &asks : NULL); }

void answer_question(int listener, int (*judge)(const struct question *)) {
    struct question question = {0};
    if (ioctl(listener, RECEIVE_QUESTION, &question) != 0) return;
    int error = judge(&question);
    ioctl(listener, SEND_RULING,
          &(struct ruling){.id = question.id, .error = -error, .flags = error ? 0 : LET_IT_GO_ON});
}

/* A read stops only between pieces, so the first ends with its page. */
size_t read_from_asker(const struct question *question, uint64_t address, void *out, size_t size) {
    enum { PAGE = 4096 };
    size_t first = MINIMUM(size, PAGE - address % PAGE);
    struct iovec theirs[] = {{(void *)address, first}, {(void *)(address + first), size - first}};
    ssize_t length = process_vm_readv((pid_t)question->thread, &(struct iovec){out, size}, 1, theirs, 2, 0);
    return length < 0 ? 0 : (size_t)length;
}
