/* Tells values_routing.py whether an operator was called by the job, or from inside another operator's CUDA code. */
#include "sim/common/calls.h"

#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

static struct code {
    const char *library;
    uintptr_t start, size;
} dispatcher = {.library = "/libtorch_cpu.so"}, bindings = {.library = "/libtorch_python.so"};

static int find_code(struct dl_phdr_info *library, UNUSED size_t size, void *wanted) {
    struct code *code = wanted;
    if (!strstr(library->dlpi_name, code->library)) return 0;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            *code = (struct code){code->library, library->dlpi_addr + part->p_vaddr, part->p_memsz};
    return 1;
}

static void find_libraries(void) {
    dl_iterate_phdr(find_code, &dispatcher);
    dl_iterate_phdr(find_code, &bindings);
}

static bool holds(const struct code *code, const void *address) {
    return (uintptr_t)address - code->start < code->size;
}

/* Between Python's bindings and the operator that is running lie only the dispatcher and composite operators. */
EXPORT int vramtrace_sim_is_called_by_job(void);
int vramtrace_sim_is_called_by_job(void) {
    enum { DEEPEST = 64 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_libraries);
    void *frames[DEEPEST];
    int count = backtrace(frames, DEEPEST), at = 0;
    while (at < count && !holds(&dispatcher, frames[at])) at++;
    while (at < count && holds(&dispatcher, frames[at])) at++;
    return at < count && holds(&bindings, frames[at]);
}
