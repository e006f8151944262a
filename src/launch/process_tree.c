#include "launch/process_tree.h"

#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct process_list list_processes(void) {
    struct process_list all = {0};
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0) PUSH(all.pids, pid);
    }
    if (folder) closedir(folder);
    return all;
}

struct process_list list_process_tree(pid_t root) {
    ARRAY(struct kinship { pid_t child, parent; }) everyone = {0};
    struct process_list all = list_processes();
    /* Leaving out the root rules out a cycle of reused pids. */
    FOR_EACH (pid, all.pids)
        if (*pid != getpid() && *pid != root) PUSH(everyone, (struct kinship){*pid, process_parent(*pid)});
    free(all.pids.items);

    struct process_list tree = {0};
    if (root > 0) PUSH(tree.pids, root);
    for (size_t i = 0; i < tree.pids.count; i++)
        FOR_EACH (each, everyone)
            if (each->parent == tree.pids.items[i]) PUSH(tree.pids, each->child);
    free(everyone.items);
    return tree;
}

bool tree_holds_socket(const struct process_list *tree, const char *inode) {
    char *wanted = format_text("socket:[%s]", inode), path[32], target[64];
    bool is_held = false;
    FOR_EACH (pid, tree->pids) {
        snprintf(path, sizeof path, "/proc/%d/fd", *pid);
        DIR *links = is_held ? NULL : opendir(path);
        for (const struct dirent *link; links && !is_held && (link = readdir(links));)
            is_held = readlinkat(dirfd(links), link->d_name, target, sizeof target) == (ssize_t)strlen(wanted) &&
                      memcmp(target, wanted, strlen(wanted)) == 0;
        if (links) closedir(links);
    }
    free(wanted);
    return is_held;
}

/* Older processes are not read: one that is stuck would block us. */
static uint64_t own_start;

__attribute__((constructor)) static void note_own_start(void) { own_start = process_start_ticks(getpid()); }

bool is_heir(pid_t pid, const char *variable) {
    if (process_start_ticks(pid) < MAXIMUM(own_start, 1)) return false;
    char *path = format_text("/proc/%d/environ", pid), *entry = NULL;
    char *setting = format_text("%s=%s", variable, getenv(variable));
    FILE *file = fopen(path, "re");
    bool is_found = false;
    for (size_t capacity = 0; file && !is_found && getdelim(&entry, &capacity, '\0', file) > 0;)
        is_found = strcmp(entry, setting) == 0;
    if (file) fclose(file);
    free(entry);
    free(setting);
    free(path);
    return is_found;
}

size_t signal_heirs(const char *variable, int signal) {
    char name[PROCESS_NAME_SIZE];
    size_t count = 0;
    struct process_list all = list_processes();
    FOR_EACH (pid, all.pids) {
        if (!is_heir(*pid, variable)) continue;
        process_name(*pid, name);
        if (strcmp(name, "vramtrace") == 0) continue;
        if (signal) kill(*pid, signal);
        count++;
    }
    free(all.pids.items);
    return count;
}

size_t count_heirs(const char *variable) { return signal_heirs(variable, 0); }

int try_in_child(int (*attempt)(const void *), const void *argument) {
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int status = 0;
    pid_t child = fork();
    if (!child) _exit(attempt(argument));
    int error = child < 0 ? errno : 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    signal(SIGCHLD, on_child);
    return error ? error : WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

uint64_t tree_ticks(pid_t root) {
    enum { FIELDS_BEFORE = 12, TIMES = 4 };
    struct process_list tree = list_process_tree(root);
    uint64_t ticks = 0;
    FOR_EACH (pid, tree.pids) {
        char stat[512];
        read_process_file(*pid, "stat", stat, sizeof stat);
        char *rest = strrchr(stat, ')');
        for (int field = 0; rest && field < FIELDS_BEFORE + TIMES; field++) {
            const char *word = strsep(&rest, " ");
            if (field >= FIELDS_BEFORE) ticks += strtoull(word, NULL, 10);
        }
    }
    free(tree.pids.items);
    return ticks;
}
