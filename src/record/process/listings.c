/* A job that lists its working folder must not find ours among its data: to torchvision's ImageFolder, every folder
 * there is a class. The folder can still be opened by its name. */
#include "base/system.h"
#include "record/core/imports.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/core/settings.h"
#include "trace/location.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(sizeof(struct dirent) == sizeof(struct dirent64), "readdir64 is readdir");

static void *_Atomic next_readdir;

/* Only a GPU job has the folder hidden from it. A later step that copies, uploads or removes the working folder must
 * still see it. */
static bool is_gpu_job(void) {
    static const char *const frameworks[] = {"libc10", "libtensorflow", "libjax", "_jax.", "xla_extension"};
    bool is_found = own_trace_path();
    for (size_t i = 0; !is_found && i < COUNT_OF(frameworks); i++) is_found = find_library(frameworks[i]).size;
    return is_found;
}

/* shutil.rmtree must see the folder too. Unlike opendir, it opens what it lists without O_DIRECTORY. */
static bool is_plain_listing(DIR *folder) { return fcntl(dirfd(folder), F_GETFL) & O_DIRECTORY; }

static bool is_of_this_launch(DIR *folder) {
    char root[PATH_MAX];
    memcpy(root, settings()->launch.default_folder, sizeof root);
    char *slash = strrchr(root, '/');
    if (slash) *slash = '\0';
    struct statx ours, listed;
    return statx(AT_FDCWD, root, 0, STATX_INO, &ours) == 0 &&
           statx(dirfd(folder), DEFAULT_TRACE_ROOT, 0, STATX_INO, &listed) == 0 && ours.stx_ino == listed.stx_ino &&
           ours.stx_dev_major == listed.stx_dev_major && ours.stx_dev_minor == listed.stx_dev_minor;
}

static __attribute__((noinline)) bool is_hidden(DIR *folder) {
    int saved_errno = errno;
    bool is_hidden = is_of_this_launch(folder) && is_plain_listing(folder) && is_gpu_job();
    errno = saved_errno;
    return is_hidden;
}

static struct dirent *read_entry(DIR *folder) {
    __typeof__(readdir) *next = find_next_once(&next_readdir, "readdir");
    struct dirent *entry = next(folder);
    return entry && strcmp(entry->d_name, DEFAULT_TRACE_ROOT) == 0 && is_hidden(folder) ? next(folder) : entry;
}

EXPORT struct dirent *readdir(DIR *folder) { return read_entry(folder); }
EXPORT struct dirent64 *readdir64(DIR *folder) { return (struct dirent64 *)read_entry(folder); }

static void patch_readdir(void *unused, const struct loaded *library, const struct imports *imports, size_t symbol,
                          void **slot) {
    (void)unused;
    const char *name = import_name(imports, symbol);
    if (strcmp(name, "readdir") == 0 || strcmp(name, "readdir64") == 0) replace_import(library, slot, read_entry);
}

/* Found early, since a forked child may list its descriptors while another thread's lock on the loader is held. */
__attribute__((constructor)) static void watch_listings(void) {
    int saved_errno = errno;
    if (find_next_once(&next_readdir, "readdir") && is_loaded_late())
        visit_imports_around((uintptr_t)real_dlsym(RTLD_DEFAULT, "Py_IsInitialized"), patch_readdir, NULL);
    errno = saved_errno;
}
