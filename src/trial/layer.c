#include "trial/layer.h"

#include "base/files.h"
#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "launch/namespaces.h"
#include "trace/location.h"
#include "trial/folders.h"
#include "trial/foreign.h"
#include "trial/network.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct file_view {
    char *store, *root;
    unsigned layers;
    bool is_unprivileged, skips_syncs;
    struct foreign foreign;
    ARRAY(char *) boundaries; /* mount points, and folders that need a layer of their own. Parents come first */
    ARRAY(char *) automounts; /* what is mounted there later could not be covered */
};

static bool is_kernels(const char *path) {
    for (const char *const *folder = TEXTS("/proc", "/sys", "/dev"); *folder; folder++)
        if (is_within(path, *folder)) return strcmp(path, "/dev/shm") != 0;
    return false;
}

static bool enter_namespaces(struct file_view *view, bool keeps_network, const char *working, char *const *command) {
    int kinds = CLONE_NEWNS | CLONE_NEWIPC | (keeps_network ? 0 : CLONE_NEWNET);
    view->is_unprivileged = unshare(kinds) != 0;
    if (view->is_unprivileged && command) view->foreign = find_foreign(working, command);
    return (!view->is_unprivileged || unshare_as_user(kinds)) && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static int by_name(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static bool find_boundaries(struct file_view *view, const char *working) {
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts) return false;
    for (const struct mntent *entry; (entry = getmntent(mounts));) {
        PUSH(view->boundaries, format_text("%s", entry->mnt_dir));
        if (strcmp(entry->mnt_type, "autofs") == 0) PUSH(view->automounts, LAST(view->boundaries));
    }
    endmntent(mounts);
    /* Without privilege, nothing can be written beneath another user's folder, unless that is a layer's top. */
    for (const char *const *path = TEXTS("/", "/tmp", "/var/tmp", working, getenv("HOME")); *path; path++) {
        char *real = view->is_unprivileged || !(*path)[1] ? realpath(*path, NULL) : NULL;
        if (real) PUSH(view->boundaries, real);
    }
    SORT(view->boundaries, by_name);
    return true;
}

/* An empty folder or file to mount on, if there is none. */
static void make_mount_point(const char *target, const struct stat *like) {
    int fd = S_ISDIR(like->st_mode) ? -1 : open(target, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) close(fd);
    if (S_ISDIR(like->st_mode) && mkdir(target, 0700) == 0) {
        (void)!chown(target, like->st_uid, like->st_gid);
        chmod(target, like->st_mode & ALLPERMS);
    }
}

static bool make_read_only(const char *target) {
    struct statvfs system;
    if (statvfs(target, &system) != 0) return false;
    /* The kernel refuses a remount that drops one of these flags. statvfs and mount give them the same values. */
    unsigned long kept = system.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(NULL, target, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, NULL) == 0;
}

static bool is_behind_a_boundary(const struct file_view *view, const char *path, const char *top) {
    FOR_EACH (boundary, view->boundaries)
        if (is_beneath(*boundary, top) && is_within(path, *boundary)) return true;
    return false;
}

/* The lower folder goes by a descriptor, since its name may hold a comma or a colon. The others are relative. */
static bool overlay(struct file_view *view, const char *path, const char *target, const struct stat *status) {
    char *upper = format_text("%s/%u", strcmp(path, "/dev/shm") == 0 ? "ram" : ".", ++view->layers);
    char *work = format_text("%s-work", upper);
    make_mount_point(upper, status);
    int lower = open(path, O_PATH | O_CLOEXEC);
    FOR_EACH (each, view->foreign.paths)
        if (is_beneath(*each, path) && !is_within(*each, view->store) && !is_behind_a_boundary(view, *each, path))
            copy_up(*each, path, upper);
    char *options =
        format_text("lowerdir=/proc/self/fd/%d,upperdir=%s,workdir=%s%s%s", lower, upper, work,
                    view->is_unprivileged ? ",userxattr" : ",redirect_dir=on", view->skips_syncs ? ",volatile" : "");
    bool is_mounted =
        lower >= 0 && mkdir(work, 0700) == 0 && mount("overlay", target, "overlay", MS_NODEV, options) == 0;
    if (lower >= 0) close(lower);
    free(upper);
    free(work);
    free(options);
    return is_mounted;
}

/* The store lies within the folders that it covers, which older kernels do not allow. */
static bool can_hold_layers(struct file_view *view) {
    struct stat status;
    return stat(".", &status) == 0 && overlay(view, view->store, view->root, &status) && umount(view->root) == 0;
}

/* Shared memory is in RAM, as in a real run. The rest is too only where no disk will do, and is then kept small. */
static bool open_store(struct file_view *view) {
    if (make_folders(view->root) < 0 || chdir(view->store) != 0) return false;
    view->skips_syncs = true;
    bool is_usable = !is_in_ram(view->store) && can_hold_layers(view);
    view->skips_syncs = is_usable;
    if (is_in_ram(view->store) || !(is_usable || can_hold_layers(view))) {
        char options[48];
        snprintf(options, sizeof options, "mode=700,size=%" PRIu64, MINIMUM(MOST_IN_RAM, host_memory_room() / 4 + MIB));
        if (mount("tmpfs", view->store, "tmpfs", 0, options) != 0 || chdir(view->store) != 0) return false;
    }
    rmdir(view->root); /* it is made anew in the likeness of the real one */
    return mkdir("ram", 0700) == 0 && mount("tmpfs", "ram", "tmpfs", 0, "mode=700") == 0;
}

static bool mirror(struct file_view *, const char *path);

/* The kernel lets no unprivileged overlay uncover what a mount hides, so such a folder is rebuilt entry by entry. */
static bool mirror_entries(struct file_view *view, const char *path) { // NOLINT(misc-no-recursion)
    DIR *folder = opendir(path);
    bool is_done = true;
    for (const struct dirent *entry; is_done && folder && (entry = readdir(folder));) {
        char *child = format_text("%s/%s", path[1] ? path : "", entry->d_name);
        is_done = equals_any(entry->d_name, TEXTS(".", "..")) || mirror(view, child);
        free(child);
    }
    if (folder) closedir(folder);
    return is_done;
}

static bool mirror_boundaries_in(struct file_view *view, const char *path) { // NOLINT(misc-no-recursion)
    FOR_EACH (boundary, view->boundaries) {
        bool is_next =
            is_beneath(*boundary, path) && (boundary == view->boundaries.items || strcmp(*boundary, boundary[-1]) != 0);
        for (char **other = view->boundaries.items; is_next && other < boundary; other++)
            is_next = !is_beneath(*other, path) || !is_beneath(*boundary, *other);
        if (is_next && !mirror(view, *boundary)) return false;
    }
    return true;
}

static bool is_automount(const struct file_view *view, const char *path) {
    size_t mounts = 0, automatic = 0;
    FOR_EACH (boundary, view->boundaries) mounts += strcmp(*boundary, path) == 0;
    FOR_EACH (boundary, view->automounts) automatic += strcmp(*boundary, path) == 0;
    return automatic && automatic == mounts;
}

/* What cannot have a layer is read-only. Sockets, pipes and devices lead out, and are left behind. */
static bool mirror(struct file_view *view, const char *path) { // NOLINT(misc-no-recursion)
    struct stat status;
    if (is_kernels(path) || strcmp(path, view->store) == 0 || lstat(path, &status) != 0) return true;
    char *target = format_text("%s%s", view->root, path), link[PATH_MAX] = "";
    bool is_folder = S_ISDIR(status.st_mode), is_done = true;
    if (S_ISLNK(status.st_mode) && readlink(path, link, sizeof link - 1) > 0) (void)!symlink(link, target);
    if (is_folder || S_ISREG(status.st_mode)) {
        make_mount_point(target, &status);
        if (is_automount(view, path) || (is_folder && overlay(view, path, target, &status)))
            is_done = mirror_boundaries_in(view, path);
        else if (mount(path, target, NULL, MS_BIND, NULL) == 0)
            is_done = make_read_only(target) && mirror_boundaries_in(view, path);
        else if (is_folder)
            is_done = mirror_entries(view, path);
    }
    free(target);
    return is_done;
}

/* Shows the real path in the view, with whatever is mounted in it. */
static bool pass_through(const struct file_view *view, const char *path) {
    struct stat status;
    char *target = format_text("%s%s", view->root, path);
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) make_folders(target);
    if (exists) make_mount_point(target, &status);
    bool is_done = !exists || mount(path, target, NULL, MS_BIND | MS_REC, NULL) == 0;
    free(target);
    return is_done;
}

/* Root could otherwise change the kernel's settings, or a device's mode, by being its owner. */
static void make_kernels_read_only(const struct file_view *view, const char *path) {
    char *target = format_text("%s%s", view->root, path);
    if (mount(target, target, NULL, MS_BIND | MS_REC, NULL) == 0) make_read_only(target);
    free(target);
    FOR_EACH (boundary, view->boundaries) {
        target = format_text("%s%s", view->root, *boundary);
        if (is_beneath(*boundary, path)) make_read_only(target);
        free(target);
    }
}

/* Gives the view a /dev of its own, which has no GPU and no disk. */
static bool add_devices(struct file_view *view) {
    static const char *const links[][2] = {
        {"/proc/self/fd", "fd"}, {"fd/0", "stdin"}, {"fd/1", "stdout"}, {"fd/2", "stderr"}, {"pts/ptmx", "ptmx"}};
    char *folder = format_text("%s/dev", view->root);
    bool is_done =
        make_folders(folder) >= 0 && mount("tmpfs", folder, "tmpfs", 0, "mode=755") == 0 && chdir(folder) == 0;
    for (size_t i = 0; is_done && i < sizeof links / sizeof *links; i++)
        is_done = symlink(links[i][0], links[i][1]) == 0;
    if (is_done && mkdir("pts", 0755) == 0) mount("devpts", "pts", "devpts", 0, "newinstance,ptmxmode=666");
    for (const char *const *path =
             TEXTS("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/proc", "/sys");
         is_done && *path; path++) {
        is_done = pass_through(view, *path);
        if (strcmp(*path, "/proc") != 0) make_kernels_read_only(view, *path);
    }
    for (const char *const *path =
             TEXTS("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/driver");
         *path; path++)
        make_kernels_read_only(view, *path);
    free(folder);
    return is_done && chdir(view->store) == 0 && mirror(view, "/dev/shm");
}

/* Launchers look their own host up, and there is no name server here. */
static void name_own_host(const struct file_view *view) {
    char host[HOST_NAME_MAX + 1] = "", *hosts = format_text("%s/etc/hosts", view->root);
    gethostname(host, sizeof host - 1);
    FILE *file = fopen("hosts", "we");
    if (file) fprintf(file, "127.0.0.1 localhost\n127.0.0.1 %s\n::1 localhost\n", host);
    if (file && fclose(file) == 0) mount("hosts", hosts, NULL, MS_BIND, NULL);
    free(hosts);
}

static char *store_of(const struct guard *guard) { return format_text("%s/layer", guard->scratch); }

void clear_layer(const struct guard *guard) {
    char *store = store_of(guard);
    remove_folder(store);
    free(store);
}

int enter_layer(const struct guard *guard, char *const *command) {
    static struct file_view view;
    view.store = store_of(guard);
    view.root = format_text("%s/root", view.store);
    char working[PATH_MAX];
    struct own_addresses addresses = find_own_addresses();
    bool is_done = getcwd(working, sizeof working) &&
                   enter_namespaces(&view, guard->allows_network, working, command) &&
                   find_boundaries(&view, working) && open_store(&view) && mirror(&view, "/") && add_devices(&view);
    /* The scratch folder is bound without the mounts in it, since the view itself is one of them. */
    char *scratch = format_text("%s%s", view.root, guard->scratch);
    is_done = is_done && make_folders(scratch) >= 0 && mount(guard->scratch, scratch, NULL, MS_BIND, NULL) == 0;
    free(scratch);
    FOR_EACH (path, guard->writable) is_done = is_done && pass_through(&view, *path);
    if (is_done && !guard->allows_network) {
        name_own_host(&view);
        is_done = raise_network(&addresses);
    }
    return is_done && chroot(view.root) == 0 && chdir(working) == 0 ? 0 : errno ? errno : EPERM;
}
