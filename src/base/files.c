#include "base/files.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

bool copy_file(const char *from, const char *to, mode_t mode) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    ssize_t sent = -1;
    while (copy >= 0 && (sent = sendfile(copy, source, NULL, 1 << 30)) > 0) continue;
    if (source >= 0) close(source);
    return copy >= 0 && close(copy) == 0 && sent == 0;
}

static void remove_at(int parent, const char *name, dev_t device) { // NOLINT(misc-no-recursion)
    struct stat status;
    if (unlinkat(parent, name, 0) == 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return;
    if (!S_ISDIR(status.st_mode) || (device && status.st_dev != device)) return;
    fchmodat(parent, name, S_IRWXU, 0);
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!equals_any(entry->d_name, TEXTS(".", ".."))) remove_at(dirfd(folder), entry->d_name, status.st_dev);
    if (folder) closedir(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_folder(const char *path) { remove_at(AT_FDCWD, path, 0); }
