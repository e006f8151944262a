#include "cli/open_traces.h"

#include "base/memory.h"
#include "base/system.h"
#include "trace/location.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct found {
    ARRAY(char *) paths;
};

static bool is_file(const char *path, const struct stat *file) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static void add_trace(struct found *found, pid_t pid, const char *target, const struct stat *file) {
    FOR_EACH (path, found->paths)
        if (is_file(*path, file)) return;
    PUSH(found->paths, is_file(target, file) ? format_text("%s", target) : format_text("/proc/%d/root%s", pid, target));
}

static void add_traces_of(struct found *found, pid_t pid) {
    char folder[32], target[PATH_MAX];
    snprintf(folder, sizeof folder, "/proc/%d/fd", pid);
    DIR *links = opendir(folder);
    if (!links) return;
    for (const struct dirent *link; (link = readdir(links));) {
        ssize_t length = readlinkat(dirfd(links), link->d_name, target, sizeof target - 1);
        target[MAXIMUM(length, 0)] = '\0';
        struct stat file;
        if (is_trace_name(target) && fstatat(dirfd(links), link->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
            add_trace(found, pid, target, &file);
    }
    closedir(links);
}

size_t find_open_traces(pid_t pid, char ***paths) {
    ARRAY(struct kinship { pid_t child, parent; }) everyone = {0};
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t child = (pid_t)strtol(entry->d_name, NULL, 10);
        /* Our own links are no evidence, and leaving out the root rules out a cycle of reused pids. */
        if (child > 0 && child != getpid() && child != pid)
            PUSH(everyone, (struct kinship){child, process_parent(child)});
    }
    if (processes) closedir(processes);

    struct found found = {0};
    ARRAY(pid_t) family = {0};
    if (pid > 0) PUSH(family, pid);
    for (size_t i = 0; i < family.count; i++) {
        add_traces_of(&found, family.items[i]);
        FOR_EACH (each, everyone)
            if (each->parent == family.items[i]) PUSH(family, each->child);
    }
    free(family.items);
    free(everyone.items);
    *paths = found.paths.items;
    return found.paths.count;
}
