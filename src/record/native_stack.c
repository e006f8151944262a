#include "record/native_stack.h"

#include "base/hash.h"
#include "record/lazy.h"
#include "record/loader.h"
#include "record/recorder.h"
#include "trace/location.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#define QUOTE(name) #name
#define SYMBOL_NAME(name) QUOTE(name)

enum { MAX_MODULES = 32 };

static struct lazy loaded;
static struct unwinder {
    __typeof__(unw_backtrace) *backtrace;
    __typeof__(unw_flush_cache) *flush_cache;
    unw_addr_space_t *local_space;
} unwinder;

/* Linked in the usual way, libunwind would replace the C++ runtime's own unwinder in the job. */
static void load_unwinder(void) {
    struct unwinder found = {0};
    void *library = dlopen("libunwind.so.8", RTLD_LAZY | RTLD_LOCAL);
    if (library)
        found =
            (struct unwinder){real_dlsym(library, "unw_backtrace"), real_dlsym(library, SYMBOL_NAME(unw_flush_cache)),
                              real_dlsym(library, SYMBOL_NAME(unw_local_addr_space))};
    const char *problem = library ? NULL : dlerror();
    if (lazy_publish(&loaded, &unwinder, &found, sizeof found) && problem) {
        warn("no native stacks: %s", problem);
        record_property("no_native_stacks", "libunwind.so.8 was not found");
    }
}

static int read_unload_count(struct dl_phdr_info *module, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = module->dlpi_subs;
    return 1;
}

void native_stack_capture(struct native_stack *stack) {
    static _Atomic uint64_t known_unloads;
    if (!lazy_is_ready(&loaded)) load_unwinder();
    stack->depth = 0;
    stack->hash = 0;
    if (!unwinder.backtrace) return;

    /* After a dlclose, the same addresses may be other code. */
    uint64_t unloads = 0;
    dl_iterate_phdr(read_unload_count, &unloads);
    if (unloads != known_unloads) {
        unwinder.flush_cache(*unwinder.local_space, 0, 0);
        known_unloads = unloads;
    }
    stack->hash = unloads;
    int depth = unwinder.backtrace(stack->frames, TRACE_MAX_DEPTH);
    for (int i = 0; i < depth; i++) {
        if (is_our_code(stack->frames[i])) continue;
        stack->frames[stack->depth++] = stack->frames[i];
        stack->hash = hash_mix(stack->hash, (uintptr_t)stack->frames[i]);
    }
}

/* The modules with code on the stack. They cannot be unloaded while it is there. */
struct module_search {
    const struct native_stack *stack;
    uint8_t module_of[TRACE_MAX_DEPTH]; /* from 1 */
    unsigned count;
    struct module {
        const char *path;
        uintptr_t bias;
        const ElfW(Nhdr) * build_id;
        uint32_t id;
    } modules[1 + MAX_MODULES];
};

static const ElfW(Nhdr) * find_build_id(const struct dl_phdr_info *module) {
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        if (part->p_type != PT_NOTE) continue;
        size_t mask = part->p_align == 8 ? 7 : 3;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= part->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(module->dlpi_addr + part->p_vaddr + at);
            size_t description = (sizeof *note + note->n_namesz + mask) & ~mask;
            at += (description + note->n_descsz + mask) & ~mask;
            if (at <= part->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU") return note;
        }
    }
    return NULL;
}

static int match_module(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    struct module_search *search = data;
    bool on_stack = false;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        for (unsigned i = 0; i < search->stack->depth; i++) {
            if ((uintptr_t)search->stack->frames[i] - (module->dlpi_addr + part->p_vaddr) > part->p_memsz) continue;
            search->module_of[i] = (uint8_t)(search->count + 1);
            on_stack = true;
        }
    }
    if (on_stack)
        search->modules[++search->count] =
            (struct module){module->dlpi_name, module->dlpi_addr, find_build_id(module), 0};
    return search->count == MAX_MODULES;
}

static uint32_t define_module(const struct module *module) {
    char path[PATH_MAX] = "", build_id[65] = "";
    if (!module->path[0] ? readlink("/proc/self/exe", path, sizeof path - 1) < 0 : !absolute_path(module->path, path))
        path[0] = '\0';
    for (size_t i = 0; module->build_id && i < module->build_id->n_descsz && i < sizeof build_id / 2; i++)
        sprintf(build_id + 2 * i, "%02x", ((const uint8_t *)(module->build_id + 1))[sizeof "GNU" + i]);
    return DEFINE(RECORD_MODULE, module, trace_string(path), trace_string(build_id));
}

uint32_t native_stack_define(const struct native_stack *stack) {
    struct module_search search = {.stack = stack};
    dl_iterate_phdr(match_module, &search);
    if (!trace_lock()) return 0;
    for (unsigned i = 1; i <= search.count; i++) search.modules[i].id = define_module(&search.modules[i]);
    uint32_t frame = 0;
    for (unsigned i = stack->depth; i--;) {
        const struct module *module = &search.modules[search.module_of[i]];
        frame =
            DEFINE(RECORD_NATIVE_FRAME, native_frame, frame, module->id, (uintptr_t)stack->frames[i] - module->bias);
    }
    trace_unlock();
    return frame;
}

/* A thread that did not survive the fork may have held the unwinder's locks. */
void native_stacks_forget(void) { unwinder.backtrace = NULL; }
