#include "trial/requests.h"

#include "base/system.h"
#include "base/text.h"
#include "launch/process_tree.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_COMMAND = 32768 };

/* The job may have a network of its own, so the tables are read as it sees them. */
static FILE *open_table(pid_t job, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/net/%s", job, name);
    return fopen(path, "re");
}

static bool is_in_a_command(const struct process_list *tree, const char *address) {
    char *command = allocate(LONGEST_COMMAND, 1);
    size_t length = strlen(address);
    bool is_found = false;
    FOR_EACH (pid, tree->pids) {
        const char *end = command + read_process_file(*pid, "cmdline", command, LONGEST_COMMAND);
        for (const char *at = command; (at = memmem(at, (size_t)(end - at), address, length)); at++)
            is_found |= (at == command || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[length]);
    }
    free(command);
    return is_found;
}

/* Gloo, NCCL and ZeroMQ listen even in a script, but on whatever port is free. A client must know a server's. */
static bool is_chosen_port(const struct process_list *tree, unsigned long port) {
    char range[64], digits[24], *rest;
    read_small_file("/proc/sys/net/ipv4/ip_local_port_range", range, sizeof range);
    unsigned long first_free = strtoul(range, &rest, 10), last_free = strtoul(rest, NULL, 10);
    snprintf(digits, sizeof digits, "%lu", port);
    return port < first_free || port > last_free || is_in_a_command(tree, digits);
}

/* A port with a connection is in use already, like that of the store where ranks meet. */
static bool listens_on_port(pid_t job, const struct process_list *tree) {
    ARRAY(struct listener {
        unsigned long port;
        char inode[32];
    })
    listeners = {0};
    ARRAY(unsigned long) connected = {0};
    char line[512], address[64], state[4];
    for (const char *const *name = TEXTS("tcp", "tcp6"); *name; name++) {
        FILE *table = open_table(job, *name);
        for (struct listener row; table && fgets(line, sizeof line, table);) {
            if (sscanf(line, "%*s %63s %*s %3s %*s %*s %*s %*s %*s %31s", address, state, row.inode) != 3) continue;
            row.port = strtoul(strchrnul(address, ':') + 1, NULL, 16);
            if (strcmp(state, "0A") == 0) PUSH(listeners, row);
            if (strcmp(state, "01") == 0) PUSH(connected, row.port);
        }
        if (table) fclose(table);
    }
    bool listens = false;
    FOR_EACH (listener, listeners) {
        bool is_unused = true;
        FOR_EACH (port, connected) is_unused &= *port != listener->port;
        listens |= is_unused && is_chosen_port(tree, listener->port) && tree_holds_socket(tree, listener->inode);
    }
    free(listeners.items);
    free(connected.items);
    return listens;
}

static bool listens_on_file(pid_t job, const struct process_list *tree) {
    char line[512], flags[16], inode[32], path[128];
    FILE *table = open_table(job, "unix");
    bool listens = false;
    while (table && !listens && fgets(line, sizeof line, table))
        listens = sscanf(line, "%*s %*s %*s %15s %*s %*s %31s %127[^\n]", flags, inode, path) == 3 &&
                  strcmp(flags, "00010000") == 0 && is_in_a_command(tree, path) && tree_holds_socket(tree, inode);
    if (table) fclose(table);
    return listens;
}

static bool is_reading_our_input(pid_t pid) {
    char call[64], reading[32], path[32];
    read_process_file(pid, "syscall", call, sizeof call);
    snprintf(reading, sizeof reading, "%d 0x0 ", SYS_read);
    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    struct stat theirs, ours;
    return starts_with(call, reading) && stat(path, &theirs) == 0 && fstat(STDIN_FILENO, &ours) == 0 &&
           theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

bool is_open_to_requests(pid_t job) {
    struct process_list tree = list_process_tree(job);
    bool is_open = listens_on_port(job, &tree) || listens_on_file(job, &tree);
    FOR_EACH (pid, tree.pids) is_open |= is_reading_our_input(*pid);
    free(tree.pids.items);
    return is_open;
}
