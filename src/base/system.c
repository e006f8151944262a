#include "base/system.h"

#include "base/hash.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

uint64_t wall_clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t steady_clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void sleep_ms(unsigned milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

size_t read_small_file(const char *path, char *text, size_t capacity) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, capacity - 1);
    if (fd >= 0) close(fd);
    if (length < 0) length = 0;
    text[length] = '\0';
    return (size_t)length;
}

size_t read_process_file(pid_t pid, const char *name, char *text, size_t capacity) {
    char path[64];
    if (pid == SELF)
        snprintf(path, sizeof path, "/proc/self/%s", name);
    else
        snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_small_file(path, text, capacity);
}

void process_name(pid_t pid, char name[PROCESS_NAME_SIZE]) {
    size_t length = read_process_file(pid, "comm", name, PROCESS_NAME_SIZE);
    if (length) name[length - 1] = '\0'; /* a line end */
}

uint64_t process_start_ticks(pid_t pid) {
    enum { STATE_FIELD = 3, START_FIELD = 22 };
    char stat[1024];
    read_process_file(pid, "stat", stat, sizeof stat);
    const char *field = strrchr(stat, ')'); /* the name before it may hold anything */
    if (!field || !field[1] || field[2] == 'Z' || field[2] == 'X') return 0;
    for (int i = STATE_FIELD; field && i <= START_FIELD; i++) field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) + 1 : 0;
}

pid_t process_parent(pid_t pid) {
    char stat[512];
    read_process_file(pid, "stat", stat, sizeof stat);
    const char *after_name = strrchr(stat, ')');
    return after_name && strlen(after_name) > 4 ? (pid_t)strtol(after_name + 4, NULL, 10) : 0;
}

uint64_t pid_space(void) {
    char boot[64];
    struct stat namespace = {0};
    size_t length = read_small_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    stat("/proc/self/ns/pid", &namespace);
    return hash_mix(hash_bytes(boot, length), namespace.st_ino);
}

uint64_t number_after(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length)
        if (at == text || at[-1] == '\n') return strtoull(at + length, NULL, 10);
    return 0;
}

static const struct cgroup_version {
    const char *entry, *mount, *events, *limits[2], *usage, *page_cache[2];
} cgroup_versions[] = {
    {.entry = ":memory:",
     .mount = "/sys/fs/cgroup/memory",
     .events = "memory.oom_control",
     .limits = {"memory.limit_in_bytes"},
     .usage = "memory.usage_in_bytes",
     .page_cache = {"total_active_file ", "total_inactive_file "}},
    {.entry = "0::",
     .mount = "/sys/fs/cgroup",
     .events = "memory.events",
     .limits = {"memory.max", "memory.high"},
     .usage = "memory.current",
     .page_cache = {"active_file ", "inactive_file "}},
};

enum { CGROUP_PATH_SIZE = 1024, CGROUP_TEXT_SIZE = 2048 }; /* the job's thread may have a small stack */

/* The folder of the caller's cgroup. A container may have only an enclosing one, at the mount's root. */
static const struct cgroup_version *find_cgroup(char folder[CGROUP_PATH_SIZE]) {
    char groups[CGROUP_TEXT_SIZE];
    read_process_file(SELF, "cgroup", groups, sizeof groups);
    for (const struct cgroup_version *each = cgroup_versions; each < cgroup_versions + COUNT_OF(cgroup_versions);
         each++) {
        const char *group = strstr(groups, each->entry);
        if (!group) continue;
        group += strlen(each->entry);
        snprintf(folder, CGROUP_PATH_SIZE, "%s%.*s", each->mount, (int)strcspn(group, "\n"), group);
        return each;
    }
    return NULL;
}

static bool leave_for_enclosing(const struct cgroup_version *version, char *folder) {
    char *slash = strrchr(folder + strlen(version->mount), '/');
    if (slash) *slash = '\0';
    return slash;
}

static const char *read_cgroup_file(const char *folder, const char *name, char text[CGROUP_TEXT_SIZE]) {
    char path[CGROUP_PATH_SIZE + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    read_small_file(path, text, CGROUP_TEXT_SIZE);
    return text;
}

uint64_t cgroup_oom_kills(void) {
    char folder[CGROUP_PATH_SIZE], text[CGROUP_TEXT_SIZE] = "";
    const struct cgroup_version *version = find_cgroup(folder);
    while (version && !*read_cgroup_file(folder, version->events, text) && leave_for_enclosing(version, folder)) {
    }
    return number_after(text, "oom_kill ");
}

static uint64_t room_in_cgroup(const struct cgroup_version *version, const char *folder) {
    char text[CGROUP_TEXT_SIZE];
    uint64_t limit = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(version->limits) && version->limits[i]; i++) {
        char *end;
        uint64_t bytes = strtoull(read_cgroup_file(folder, version->limits[i], text), &end, 10);
        if (end != text && bytes < limit) limit = bytes;
    }
    if (limit >= INT64_MAX / 2) return UINT64_MAX; /* version 1 says "no limit" with a huge one */
    uint64_t used = strtoull(read_cgroup_file(folder, version->usage, text), NULL, 10);
    read_cgroup_file(folder, "memory.stat", text);
    limit += number_after(text, version->page_cache[0]) + number_after(text, version->page_cache[1]);
    return limit > used ? limit - used : 0;
}

uint64_t host_memory_room(void) {
    char folder[CGROUP_PATH_SIZE], machine[512];
    read_small_file("/proc/meminfo", machine, sizeof machine);
    uint64_t least = strstr(machine, "MemAvailable:") ? number_after(machine, "MemAvailable:") << 10 : UINT64_MAX;
    const struct cgroup_version *version = find_cgroup(folder);
    for (bool has_more = version; has_more; has_more = leave_for_enclosing(version, folder)) {
        uint64_t room = room_in_cgroup(version, folder);
        if (room < least) least = room;
    }
    return least;
}
