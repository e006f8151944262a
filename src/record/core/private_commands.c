#include "record/core/private_commands.h"

#include "base/command.h"
#include "base/secrets.h"
#include "base/system.h"
#include "trace/location.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_ANCESTORS = 16, KEPT_SECONDS = 30 * 24 * 3600 };

static void forget_old_ones(DIR *folder) {
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_private_commands_name(entry->d_name) && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            status.st_mtime < time(NULL) - KEPT_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
}

/* Two commands of one launch may differ only in what is masked. Neither may then stand for the other. */
static void store(char *path, const char *words, size_t size, char *spare) {
    char *name = strrchr(path, '/');
    *name++ = '\0';
    DIR *folder = make_folders(path) >= 0 && chmod(path, 0700) == 0 ? opendir(path) : NULL;
    if (!folder) return;
    int fd = openat(dirfd(folder), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_new = fd >= 0;
    if (!is_new) fd = openat(dirfd(folder), name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    ssize_t length = is_new ? write(fd, words, size) : read(fd, spare, LONGEST_INVOCATION);
    bool is_right = length == (ssize_t)size && (is_new || memcmp(spare, words, size) == 0);
    if (!is_right && length > 0 && ftruncate(fd, 0) != 0) unlinkat(dirfd(folder), name, 0);
    if (fd >= 0) close(fd);
    if (is_new) forget_old_ones(folder);
    closedir(folder);
}

/* A launcher is this process or an ancestor. If it has become another program, `vramtrace run` still has its words. */
void keep_private_command(uint64_t launch, const char *invocation) {
    char path[PATH_MAX], *words = NULL;
    if (invocation && strstr(invocation, SECRET_MASK) && private_command_path(path, launch, invocation))
        words = malloc(2 * (size_t)LONGEST_INVOCATION);
    pid_t pid = SELF;
    for (int depth = 0; words && pid && depth < MOST_ANCESTORS;
         depth++, pid = pid == SELF ? getppid() : process_parent(pid)) {
        size_t size = read_process_file(pid, "cmdline", words, LONGEST_INVOCATION);
        const char *tail = find_unmasked_tail(invocation, words, size);
        if (!tail) continue;
        store(path, tail, size - (size_t)(tail - words), words + LONGEST_INVOCATION);
        break;
    }
    free(words);
}
