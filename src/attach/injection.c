#include "attach/injection.h"

#include "attach/remote_call.h"
#include "attach/safe_point.h"
#include "base/files.h"
#include "base/libunwind.h"
#include "base/system.h"
#include "base/text.h"
#include "trace/attachment.h"
#include "trace/location.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 30000 };

static bool sees_same_file(const struct target *target, const char *path) {
    char *there = format_text("/proc/%d/root%s", target->pid, path);
    struct stat ours, theirs;
    bool is_same = stat(path, &ours) == 0 && stat(there, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
                   ours.st_ino == theirs.st_ino;
    free(there);
    return is_same && (target->user == geteuid() || target->user == 0);
}

/* A folder of the process's own, for when it cannot see ours or is another user's. */
struct shelter {
    char *path; /* as the process sees it */
    char *from_here;
};

static char *make_shelter(const struct target *target, struct shelter *shelter) {
    static const char *const places[] = {"/tmp", "/dev/shm", "/var/tmp"};
    for (size_t i = 0; !shelter->path && i < COUNT_OF(places); i++) {
        char *template = format_text("/proc/%d/root%s/vramtrace-XXXXXX", target->pid, places[i]);
        /* The descriptor keeps the folder within reach after the process, and its mounts, have gone. */
        int folder = mkdtemp(template) ? open(template, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
        if (folder >= 0)
            *shelter = (struct shelter){format_text("%s/%s", places[i], basename(template)),
                                        format_text("/proc/self/fd/%d", folder)};
        free(template);
    }
    return shelter->path ? NULL
                         : format_text("pid %d has its own file system, with no /tmp that vramtrace can write to: %s",
                                       target->pid, strerror(errno));
}

static bool copy_into(const char *folder, const char *path, const char *name) {
    char *copy = format_text("%s/%s", folder, name);
    bool is_copied = copy_file(path, copy, 0755);
    free(copy);
    return is_copied;
}

/* The recorder looks for libunwind in vramtrace/ beside itself. */
static bool copy_recorder(const struct shelter *shelter, const char *library) {
    char *inner = format_text("%s/vramtrace", shelter->from_here);
    void *unwinder = dlopen(CARRIED_LIBUNWIND, RTLD_LAZY | RTLD_LOCAL);
    if (!unwinder) unwinder = dlopen(SYSTEM_LIBUNWIND, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map;
    if (unwinder && dlinfo(unwinder, RTLD_DI_LINKMAP, &map) == 0 && mkdir(inner, 0755) == 0)
        copy_into(inner, map->l_name, basename(map->l_name));
    free(inner);
    return copy_into(shelter->from_here, library, "libvramtrace.so");
}

static uint64_t read_attachment(struct target *target, struct attachment *attachment) {
    uint64_t address = find_remote_symbol(target, "libvramtrace.so", ATTACHMENT_VARIABLE).address;
    return address && peek(target, address, attachment, sizeof *attachment) ? address : 0;
}

static char *load_recorder(struct target *target, const char *path, struct attachment *attachment) {
    uint64_t open_library = find_remote_symbol(target, libc_name(target), "dlopen").address;
    if (!open_library) open_library = find_remote_symbol(target, "libdl", "dlopen").address;
    if (!open_library) return format_text("pid %d has no dlopen: restart it under vramtrace run", target->pid);
    char *problem = start_remote_call(target, open_library, path, RTLD_NOW | RTLD_LOCAL);
    for (uint64_t start = wall_clock_ms(); !problem; sleep_ms(1)) {
        read_regions(target);
        if (read_attachment(target, attachment) && attachment->state != ATTACHMENT_LOADING) break;
        if (wall_clock_ms() - start > PATIENCE_MS / 3 || !process_start_ticks(target->pid))
            problem = format_text(
                "pid %d did not load %s: its glibc may be older than this build's, or the folder mounted noexec",
                target->pid, path);
    }
    return problem;
}

static char *check_idle(const struct target *target, const struct attachment *attachment) {
    if (attachment->version != ATTACHMENT_VERSION)
        return format_text("pid %d holds the recorder of another vramtrace version: use that version", target->pid);
    if (attachment->state == ATTACHMENT_IDLE) return NULL;
    return format_text("pid %d is already traced: watch it with vramtrace top %d%s", target->pid, target->pid,
                       attachment->state == ATTACHMENT_PRELOADED ? "" : ", or stop that with vramtrace detach");
}

static char *start_recorder(struct target *target, const struct attach_request *request,
                            struct attachment *attachment) {
    uint64_t address = read_attachment(target, attachment);
    uint64_t function = find_remote_symbol(target, "libvramtrace.so", ATTACH_FUNCTION).address;
    if (!poke(target, address + offsetof(struct attachment, request), request, sizeof *request))
        return format_text("cannot write to pid %d: %s", target->pid, strerror(errno));
    char *problem = start_remote_call(target, function, "", 0);
    for (uint64_t start = wall_clock_ms(); !problem; sleep_ms(1)) {
        if (!peek(target, address, attachment, sizeof *attachment)) return format_text("pid %d has ended", target->pid);
        if (attachment->answered == request->launch) break;
        if (wall_clock_ms() - start > PATIENCE_MS)
            return format_text("the recorder in pid %d did not answer", target->pid);
    }
    if (problem || !attachment->error) return problem;
    return format_text("pid %d cannot write a trace in %s: %s. Choose another folder with -o", target->pid,
                       request->folder, strerror(attachment->error));
}

static char *attach_to(struct target *target, struct injection *injection, struct shelter *shelter) {
    static struct attachment attachment;
    bool is_loaded = read_attachment(target, &attachment);
    /* An attach that was killed may have left it halfway through loading. */
    for (int waited = 0; is_loaded && attachment.state == ATTACHMENT_LOADING && waited < 1000; waited++, sleep_ms(1))
        read_attachment(target, &attachment);
    char *problem = is_loaded ? check_idle(target, &attachment) : NULL;
    bool needs_copy = !is_loaded && !sees_same_file(target, injection->library);
    injection->is_elsewhere = !sees_same_file(target, injection->folder);
    if (!problem && (needs_copy || injection->is_elsewhere)) problem = make_shelter(target, shelter);
    if (problem) return problem;
    if ((needs_copy && !copy_recorder(shelter, injection->library)) ||
        (shelter->path && target->user != geteuid() && chown(shelter->from_here, target->user, target->group) != 0))
        return format_text("cannot put the recorder where pid %d can reach it: %s", target->pid, strerror(errno));

    if (!is_loaded) {
        char *path =
            needs_copy ? format_text("%s/libvramtrace.so", shelter->path) : format_text("%s", injection->library);
        problem = load_recorder(target, path, &attachment);
        free(path);
    }
    struct attach_request request = {injection->launch,
                                     injection->duration_ms,
                                     (uint64_t)target->pid,
                                     pid_space(),
                                     process_start_ticks(target->pid),
                                     "",
                                     ""};
    snprintf(request.folder, sizeof request.folder, "%s", injection->is_elsewhere ? shelter->path : injection->folder);
    if (shelter->path) snprintf(request.root, sizeof request.root, "/proc/%d/root", target->pid);
    if (!problem) problem = start_recorder(target, &request, &attachment);
    attachment.path[PATH_MAX - 1] = '\0';
    if (!problem)
        injection->trace = format_text("%s/%s", injection->is_elsewhere ? shelter->from_here : injection->folder,
                                       basename(attachment.path));
    return problem;
}

char *inject(pid_t pid, struct injection *injection) {
    struct target target;
    struct shelter shelter = {0};
    char *problem = open_target(&target, pid);
    if (!problem && flock(target.memory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        problem = format_text("another vramtrace is attaching to pid %d just now", pid);
    if (!problem) problem = attach_to(&target, injection, &shelter);
    close_target(&target);
    free(shelter.path);
    free(shelter.from_here);
    return problem;
}
