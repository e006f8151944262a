/* Another process, looked at from outside without stopping it. */
#ifndef VRAMTRACE_ATTACH_TARGET_H
#define VRAMTRACE_ATTACH_TARGET_H

#include "base/memory.h"

#include <stdbool.h>
#include <sys/types.h>

struct region {
    uint64_t start, end, offset;
    bool is_code;
    char *path; /* "" if none */
};

struct target {
    pid_t pid;
    uid_t user;
    gid_t group;
    int memory;
    ARRAY(struct region) regions;
};

/* Returns why it cannot be attached to, and what the user can do; or NULL. Either way it is to be closed. */
char *open_target(struct target *, pid_t);
void close_target(struct target *);

void read_regions(struct target *);
const struct region *region_at(const struct target *, uint64_t address);

/* By the start of the file's name. */
const struct region *find_library(const struct target *, const char *name, bool code);

bool peek(const struct target *, uint64_t address, void *bytes, size_t size);
bool poke(const struct target *, uint64_t address, const void *bytes, size_t size);

struct remote_symbol {
    uint64_t address, size; /* zero if there is none */
};

/* From the library as it is in memory: its file may be gone, or in a container. */
struct remote_symbol find_remote_symbol(const struct target *, const char *library, const char *name);

#endif
