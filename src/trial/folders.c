#include "trial/folders.h"

#include "base/memory.h"
#include "base/text.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

bool is_beneath(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' && path[length + 1];
}

bool is_within(const char *path, const char *folder) { return strcmp(path, folder) == 0 || is_beneath(path, folder); }

enum medium { UNUSABLE, RAM, ANY_DISK, LOCAL_DISK };

static enum medium medium_of(const char *path) {
    enum { XFS_MAGIC = 0x58465342, ZFS_MAGIC = 0x2fc12fc1 };
    struct statfs system;
    if (*path != '/' || access(path, W_OK | X_OK) != 0 || statfs(path, &system) != 0) return UNUSABLE;
    switch ((uint32_t)system.f_type) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC: return RAM;
    case EXT4_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case XFS_MAGIC:
    case ZFS_MAGIC: return LOCAL_DISK;
    default: return ANY_DISK;
    }
}

bool is_in_ram(const char *path) { return medium_of(path) == RAM; }

const char *choose_temporary_folder(void) {
    static char *cache;
    const char *best = getenv("TMPDIR");
    if (!best || *best != '/')
        best = "/tmp";
    else if (medium_of(best) == UNUSABLE)
        return best; /* for the user to hear of it */
    if (!cache) cache = format_text("%s/.cache", getenv("HOME") ?: "");
    for (const char *const *path = TEXTS("/tmp", "/var/tmp", getenv("XDG_CACHE_HOME") ?: cache); *path; path++)
        if (medium_of(*path) > medium_of(best)) best = *path;
    return best;
}
