/* Finds other libraries' functions without meeting our own. */
#ifndef VRAMTRACE_RECORD_CORE_LOADER_H
#define VRAMTRACE_RECORD_CORE_LOADER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *dlsym_function(void *handle, const char *name);

/* By `vramtrace attach`, as opposed to preloaded or linked. */
bool is_loaded_late(void);

/* The dlsym that the job would have called without us. */
dlsym_function *next_dlsym(void);
void find_next_dlsym(void);

/* For our own lookups, which no other preloaded library sees and which leave no dlerror behind. */
void *real_dlsym(void *handle, const char *name);

/* The definition that our export hides. version may be NULL. */
void *find_next(const char *name, const char *version);

static inline void *find_next_once(void *_Atomic *cache, const char *name) {
    void *found = atomic_load_explicit(cache, memory_order_acquire);
    if (!found) *cache = found = find_next(name, NULL);
    return found;
}

/* Whether the file that holds the address has a name that starts with prefix. */
bool is_in_library(const void *address, const char *prefix);
bool is_our_code(const void *address);

/* Whether it lies in a read-only part of the program or a library, as a literal does. */
bool is_constant(const void *address);

struct library_span {
    uintptr_t start, size;
    const char *path;
};

/* The first library whose name starts with prefix. Its size is zero if there is none. */
struct library_span find_library(const char *prefix);

static inline bool is_in_span(struct library_span span, uintptr_t address) { return address - span.start < span.size; }

/* The mangled name of a C++ object's class. */
static inline const char *class_name(const void *object) {
    const char *const *type_info = (*(const char *const *const *const *)object)[-1];
    return type_info ? type_info[1] : "";
}

#endif
