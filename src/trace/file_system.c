#include "trace/file_system.h"

#include <linux/magic.h>
#include <stdint.h>
#include <sys/vfs.h>

/* Older kernels' headers lack these. */
#define BEEGFS 0x19830326
#define CEPHFS 0x00c36400
#define CIFS 0xff534d42
#define FUSE 0x65735546
#define GPFS 0x47504653
#define LUSTRE 0x0bd00bd0
#define PANFS 0xaad7aaea
#define SMB2 0xfe534d42
#define WEKA 0x18031977

enum file_system_kind file_system_kind_of(int fd) {
    struct statfs system;
    if (fstatfs(fd, &system) != 0) return FILE_SYSTEM_OTHER;
    switch ((uint32_t)system.f_type) {
    case EXT4_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC: return FILE_SYSTEM_MAPPABLE;
    case BEEGFS:
    case CEPHFS:
    case CIFS:
    case FUSE:
    case GPFS:
    case LUSTRE:
    case NFS_SUPER_MAGIC:
    case PANFS:
    case SMB2:
    case V9FS_MAGIC:
    case WEKA: return FILE_SYSTEM_NETWORK;
    default: return FILE_SYSTEM_OTHER;
    }
}
