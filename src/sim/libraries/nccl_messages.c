/* Ranks talk through small files in the run's folder. Sending never blocks, and receiving waits. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "sim/libraries/nccl.h"

/* A real rank would hang until its launcher ended it. Leave the launcher time to do that before giving up. */
enum { SECONDS_FOR_DEAD_PEER = 10, SECONDS_FOR_LIVE_PEER = 600 };

struct path {
    char text[PATH_MAX + NAME_MAX];
};

static struct path member_path(const struct communicator *communicator, int rank) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s.%d", sim_folder(), communicator->id.text, rank);
    return path;
}

static struct path message_path(const struct communicator *communicator, int channel, int from, int to,
                                uint64_t number) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s.%d.%d.%d.%llu", sim_folder(), communicator->id.text, from, to, channel,
             (unsigned long long)number);
    return path;
}

/* The file appears whole, or not at all. */
static int publish(const struct path *path, const void *data, size_t bytes) {
    char draft[sizeof path->text + 1];
    snprintf(draft, sizeof draft, "%s~", path->text);
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0) return NCCL_SYSTEM_ERROR;
    bool written = !bytes || write(file, data, bytes) == (ssize_t)bytes;
    return close(file) == 0 && written && rename(draft, path->text) == 0 ? OK : NCCL_SYSTEM_ERROR;
}

static time_t seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static int collect(const struct communicator *communicator, int peer, const struct path *path, void *data,
                   size_t bytes) {
    time_t start = seconds(), last_alive = start;
    int file, pid = communicator->peers[peer].pid;
    for (long pause = 20000; (file = open(path->text, O_RDONLY | O_CLOEXEC)) < 0;
         pause += pause < 5000000 ? pause / 4 : 0) {
        if (!pid || cu->private->is_alive(pid)) last_alive = seconds();
        if (communicator->aborted || seconds() - last_alive > SECONDS_FOR_DEAD_PEER ||
            seconds() - start > SECONDS_FOR_LIVE_PEER)
            return NCCL_REMOTE_ERROR;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    }
    if (bytes) memset(data, 0, bytes);
    ssize_t got = bytes ? read(file, data, bytes) : 0;
    close(file);
    return got < 0 ? NCCL_SYSTEM_ERROR : OK;
}

int message_announce(const struct communicator *communicator) {
    struct path path = member_path(communicator, communicator->rank);
    int pid = getpid();
    return publish(&path, &pid, sizeof pid);
}

int message_await_members(struct communicator *communicator) {
    for (int rank = 0; rank < communicator->size; rank++) {
        struct path path = member_path(communicator, rank);
        int *pid = &communicator->peers[rank].pid;
        if (!*pid) TRY(collect(communicator, rank, &path, pid, sizeof *pid));
    }
    return OK;
}

int message_send(struct communicator *from, enum channel channel, int peer, const void *data, size_t bytes) {
    struct path path = message_path(from, channel, from->rank, peer, from->peers[peer].sent[channel]++);
    return publish(&path, data, bytes);
}

int message_receive(struct communicator *to, enum channel channel, int peer, void *data, size_t bytes) {
    TRY(message_await_members(to));
    struct path path = message_path(to, channel, peer, to->rank, to->peers[peer].received[channel]++);
    TRY(collect(to, peer, &path, data, bytes));
    unlink(path.text);
    return OK;
}
