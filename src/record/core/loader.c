#include "record/core/loader.h"

#include "base/text.h"
#include "record/core/fork_gate.h"
#include "trace/attachment.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

static dlsym_function *glibc_dlsym(void) {
    static dlsym_function *_Atomic found;
    if (!found) found = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return found;
}

void *real_dlsym(void *handle, const char *name) {
    void *found = glibc_dlsym()(handle, name);
    if (!found) dlerror();
    return found;
}

bool is_loaded_late(void) {
    static enum { UNKNOWN, EARLY, LATE } _Atomic answer;
    if (answer == UNKNOWN) answer = real_dlsym(dlopen(NULL, RTLD_LAZY), ATTACHMENT_VARIABLE) ? EARLY : LATE;
    return answer == LATE;
}

static dlsym_function *_Atomic dlsym_after_ours;

void find_next_dlsym(void) { dlsym_after_ours = real_dlsym(is_loaded_late() ? RTLD_DEFAULT : RTLD_NEXT, "dlsym"); }

/* A sanitizer looks libc up before any constructor runs, and until it has, the functions that it wraps crash. */
dlsym_function *next_dlsym(void) {
    return dlsym_after_ours ? dlsym_after_ours : (dlsym_function *)glibc_dlsym()(RTLD_NEXT, "dlsym");
}

bool is_in_library(const void *address, const char *prefix) {
    Dl_info info;
    return dladdr(address, &info) && strncmp(basename(info.dli_fname), prefix, strlen(prefix)) == 0;
}

bool is_our_code(const void *address) {
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char __etext[] __attribute__((visibility("hidden")));
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

/* Until it is found, the span's path holds the prefix. */
static int match_library(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    struct library_span *span = data;
    if (!starts_with(basename(library->dlpi_name), span->path)) return 0;
    *span = (struct library_span){library->dlpi_addr, 0, library->dlpi_name};
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD) span->size = part->p_vaddr + part->p_memsz;
    return 1;
}

struct library_span find_library(const char *prefix) {
    struct library_span span = {.path = prefix};
    walk_libraries(match_library, &span);
    return span;
}

static void *look_up(void *handle, const char *name, const char *version) {
    void *found = version ? dlvsym(handle, name, version) : real_dlsym(handle, name);
    if (!found) dlerror();
    return is_our_code(found) ? NULL : found;
}

static int holds_constant(struct dl_phdr_info *library, size_t size, void *address) {
    (void)size;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) &&
            (uintptr_t)address - library->dlpi_addr - part->p_vaddr < part->p_memsz)
            return 1;
    return 0;
}

bool is_constant(const void *address) { return walk_libraries(holds_constant, (void *)address); }

struct nth_library {
    unsigned skip;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    struct nth_library *nth = data;
    if (!library->dlpi_name[0] || nth->skip--) return 0;
    snprintf(nth->path, sizeof nth->path, "%s", library->dlpi_name);
    return 1;
}

/* RTLD_NEXT cannot see what a Python extension loaded. dlopen may not be called during the iteration. */
static void *find_in_any_library(const char *name, const char *version) {
    struct nth_library nth;
    for (unsigned i = 0; nth.skip = i, walk_libraries(copy_nth_path, &nth); i++) {
        void *handle = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
        void *found = handle ? look_up(handle, name, version) : NULL;
        /* Keep the library that defines the function loaded for good. The job may still unload the one through which we
         * found it. */
        Dl_info owner;
        bool is_held = found && dladdr(found, &owner) && dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        if (handle) dlclose(handle);
        if (is_held) return found;
    }
    dlerror();
    return NULL;
}

void *find_next(const char *name, const char *version) {
    /* Loaded late, we come after everything that is global. */
    void *scope = is_loaded_late() ? RTLD_DEFAULT : RTLD_NEXT, *next = look_up(scope, name, NULL);
    if (!version) return next ? next : find_in_any_library(name, NULL);

    /* A versioned call goes to the first definition that has this version or none, as another preload's has. */
    char family[32];
    snprintf(family, sizeof family, "%.*s", (int)strcspn(version, "."), version);
    if (next && !is_in_library(next, family)) return next;
    void *exact = look_up(scope, name, version);
    if (!exact) exact = find_in_any_library(name, version);
    return exact ? exact : next;
}
