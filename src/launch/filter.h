/* seccomp: rules for a process's system calls, and the questions that it then puts to another process. */
#ifndef VRAMTRACE_LAUNCH_FILTER_H
#define VRAMTRACE_LAUNCH_FILTER_H

#include "base/memory.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

#define REFUSE(error) (SECCOMP_RET_ERRNO | (error))
#define ASK 0x7fc00000U

struct filter {
    ARRAY(struct sock_filter) code;
};

/* On the low 32 bits of an argument. */
struct condition {
    unsigned argument;
    uint32_t mask, value;
    bool differs;
};

#define IS(argument, value) \
    { argument, UINT32_MAX, value, false }
#define IS_NOT(argument, value) \
    { argument, UINT32_MAX, value, true }

/* The first rule whose conditions all hold decides, and a call that none is for is allowed. */
void add_rule(struct filter *, int call, uint32_t action, const struct condition *up_to_no_mask);
#define RULE(filter, call, action, ...) add_rule(filter, call, action, (const struct condition[]){__VA_ARGS__, {0}})

/* For programs of another architecture, whose calls have other numbers. */
void refuse_foreign_calls(struct filter *);

/* Each binds this process and its descendants for good, frees the rules, and returns an errno or zero. The second sends
 * its listener through a Unix socket. */
int install_filter(struct filter *);
int install_asking_filter(struct filter *, int judge);

/* Whether this process could install one. */
int try_filter(bool asks);

/* -1 if none was sent. */
int receive_listener(int socket);

struct question {
    uint64_t id;
    uint32_t thread, flags;
    struct seccomp_data call;
};

/* Call when the listener can be read. The judge returns an errno, or zero to let the call go on. */
void answer_question(int listener, int (*judge)(const struct question *));

/* Reads up to `size` bytes from the asker's memory, and returns how many there were. */
size_t read_from_asker(const struct question *, uint64_t address, void *out, size_t size);

#endif
