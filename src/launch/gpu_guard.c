#include "launch/gpu_guard.h"

#include "base/system.h"
#include "launch/namespaces.h"

#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

void add_gpu_rules(struct filter *filter) {
    /* The first is NVIDIA's driver, and the second WSL's and Tegra's. A card can be used only through these. */
    static const unsigned drivers[] = {'F', 'G'};
    const uint32_t kind = _IOC(_IOC_DIRMASK, _IOC_TYPEMASK, 0, 0);
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        RULE(filter, SYS_ioctl, REFUSE(EPERM), {1, kind, _IOC(_IOC_READ | _IOC_WRITE, drivers[i], 0, 0), false});
    RULE(filter, SYS_mknodat, REFUSE(EPERM), {2, S_IFMT, S_IFCHR, false});
#ifdef SYS_mknod
    RULE(filter, SYS_mknod, REFUSE(EPERM), {1, S_IFMT, S_IFCHR, false});
#endif
}

static bool find_gpu_files(glob_t *found) {
    return glob("/dev/{nvidia*,dxg,nvgpu,nvhost-*gpu,nvmap}", GLOB_BRACE, NULL, found) == 0;
}

bool has_gpu_files(void) {
    glob_t found = {0};
    bool exist = find_gpu_files(&found);
    globfree(&found);
    return exist;
}

bool cover_gpu_files(void) {
    glob_t found = {0};
    bool is_done = find_gpu_files(&found) && (unshare(CLONE_NEWNS) == 0 || unshare_as_user(CLONE_NEWNS)) &&
                   mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
    for (char **path = found.gl_pathv; is_done && *path; path++)
        is_done =
            mount(*path, *path, NULL, MS_BIND, NULL) == 0 &&
            mount(NULL, *path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NODEV | MS_NOSUID | MS_NOEXEC, NULL) == 0;
    globfree(&found);
    return is_done;
}
