/* Preloaded, it says that every file is on NFS. The writes still go to the local page cache, as NFS's first do. */
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int fstatfs(int fd, struct statfs *system) {
    int result = (int)syscall(SYS_fstatfs, fd, system);
    system->f_type = NFS_SUPER_MAGIC;
    return result;
}
