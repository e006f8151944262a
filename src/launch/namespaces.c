#include "launch/namespaces.h"

#include "base/memory.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

static bool write_text(const char *path, char *text) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = fd >= 0 && write(fd, text, strlen(text)) >= 0;
    if (fd >= 0) close(fd);
    free(text);
    return is_written;
}

bool unshare_as_user(int kinds) {
    unsigned user = geteuid(), group = getegid();
    return unshare(CLONE_NEWUSER | kinds) == 0 && write_text("/proc/self/setgroups", format_text("deny")) &&
           write_text("/proc/self/uid_map", format_text("%u %u 1", user, user)) &&
           write_text("/proc/self/gid_map", format_text("%u %u 1", group, group));
}
