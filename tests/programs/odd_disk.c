/* Preloaded, it makes files behave as ODD_DISK says. */
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static int is(const char *kind) { return strcmp(getenv("ODD_DISK"), kind) == 0; }

int fstatfs(int fd, struct statfs *system) {
    int result = (int)syscall(SYS_fstatfs, fd, system);
    if (is("nfs")) system->f_type = NFS_SUPER_MAGIC;
    if (is("btrfs")) system->f_type = BTRFS_SUPER_MAGIC;
    if (is("zfs")) system->f_type = 0x2fc12fc1;
    return result;
}

/* On NFS this waits until the server has all that was written. */
int fstat(int fd, struct stat *status) {
    if (is("nfs")) abort();
    return (int)syscall(SYS_fstat, fd, status);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (is("no-mmap") && flags & MAP_SHARED) return errno = ENODEV, MAP_FAILED;
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
    static unsigned calls;
    if (is("slow") && !calls++) usleep(500000);
    if (is("interrupted") && size > 16) size = 16;
    if (is("interrupted") && calls++ % 7 == 3) return errno = EINTR, -1;
    return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
