#include "cli/process_tree.h"

#include "base/system.h"

#include <dirent.h>
#include <unistd.h>

struct process_tree list_process_tree(pid_t root) {
    ARRAY(struct kinship { pid_t child, parent; }) everyone = {0};
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t child = (pid_t)strtol(entry->d_name, NULL, 10);
        /* Leaving out the root rules out a cycle of reused pids. */
        if (child > 0 && child != getpid() && child != root)
            PUSH(everyone, (struct kinship){child, process_parent(child)});
    }
    if (processes) closedir(processes);

    struct process_tree tree = {0};
    if (root > 0) PUSH(tree.pids, root);
    for (size_t i = 0; i < tree.pids.count; i++)
        FOR_EACH (each, everyone)
            if (each->parent == tree.pids.items[i]) PUSH(tree.pids, each->child);
    free(everyone.items);
    return tree;
}
