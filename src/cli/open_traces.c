#include "cli/open_traces.h"

#include "launch/process_tree.h"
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
    struct found found = {0};
    struct process_list tree = list_process_tree(pid);
    FOR_EACH (member, tree.pids) add_traces_of(&found, *member);
    free(tree.pids.items);
    *paths = found.paths.items;
    return found.paths.count;
}
