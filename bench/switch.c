/* Takes the preloaded recorder out of a running job and puts it back, so that one process can be timed both ways. Every
 * pointer to a hook in the other libraries' data is swapped for the function behind it. */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_POINTERS = 1 << 12, MOST_LIBRARIES = 1 << 10 };

static struct pointer { void **at, *hook, *real; } pointers[MOST_POINTERS];
static size_t pointer_count;

static struct dl_phdr_info libraries[MOST_LIBRARIES], recorder;
static size_t library_count;

static int list_library(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size, (void)data;
    if (strstr(library->dlpi_name, "libvramtrace.so"))
        recorder = *library;
    else
        libraries[library_count++] = *library;
    return library_count == MOST_LIBRARIES;
}

#define FOR_EACH_SEGMENT(part, library, flag)                                                                        \
    for (const ElfW(Phdr) *part = (library)->dlpi_phdr; part < (library)->dlpi_phdr + (library)->dlpi_phnum; part++) \
        if (part->p_type == PT_LOAD && part->p_flags & (flag))

static bool is_recorders_code(const void *address) {
    FOR_EACH_SEGMENT (part, &recorder, PF_X)
        if ((uintptr_t)address - recorder.dlpi_addr - part->p_vaddr < part->p_memsz) return true;
    return false;
}

static void *behind_export(const void *hook) {
    Dl_info info;
    if (!dladdr(hook, &info) || info.dli_saddr != hook) return NULL;
    void *(*real_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    for (size_t i = 0; i < library_count; i++) {
        void *library = dlopen(libraries[i].dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
        void *real = library ? real_dlsym(library, info.dli_sname) : NULL;
        if (real && !is_recorders_code(real)) return real;
    }
    return NULL;
}

/* behind_route knows the wrappers that CUDA's resolver handed out, by their offset in the recorder. Returns the count
 * of pointers. */
size_t find_hooks(void *(*behind_route)(uintptr_t base, uintptr_t offset)) {
    uintptr_t page = (uintptr_t)getpagesize();
    pointer_count = library_count = 0;
    dl_iterate_phdr(list_library, NULL);
    for (const struct dl_phdr_info *library = libraries; library < libraries + library_count; library++) {
        FOR_EACH_SEGMENT (part, library, PF_W) {
            uintptr_t start = library->dlpi_addr + part->p_vaddr;
            for (void **at = (void **)(start & -sizeof *at); (uintptr_t)(at + 1) <= start + part->p_memsz; at++) {
                if (!is_recorders_code(*at) || (uintptr_t)at - (uintptr_t)pointers < sizeof pointers) continue;
                void *real = behind_export(*at);
                if (!real) real = behind_route(recorder.dlpi_addr, (uintptr_t)*at - recorder.dlpi_addr);
                if (!real) continue;
                if (pointer_count == MOST_POINTERS ||
                    mprotect((void *)((uintptr_t)at & -page), page, PROT_READ | PROT_WRITE))
                    abort();
                pointers[pointer_count++] = (struct pointer){at, *at, real};
            }
        }
    }
    return pointer_count;
}

void set_hooks(bool are_on) {
    for (struct pointer *each = pointers; each < pointers + pointer_count; each++)
        *each->at = are_on ? each->hook : each->real;
}
