#include "sim/redirect/redirect.h"

#include "base/text.h"
#include "sim/common/original.h"
#include "sim/common/planning.h"
#include "sim/common/state.h"

#include <link.h>
#include <unistd.h>

struct request {
    const char *name;
    void *(*open)(const char *, int);
};

static struct {
    const char *stem, *soname;
    char path[PATH_MAX + NAME_MAX];
} libraries[] = {{"libcuda.so", SIM_DRIVER, ""}, {"libnvidia-ml.so", SIM_NVML, ""}};

static char planning_blas[PATH_MAX + NAME_MAX];

/* One in the run's folder is there to hide ours. */
static void find_libraries(void) {
    snprintf(planning_blas, sizeof planning_blas, "%s/%s", origin()->folder, SIM_PLANNING_BLAS);
    for (size_t i = 0; i < COUNT(libraries); i++) {
        char *path = libraries[i].path;
        snprintf(path, sizeof libraries->path, "%s/%s", origin()->state, libraries[i].soname);
        if (access(path, F_OK) != 0)
            snprintf(path, sizeof libraries->path, "%s/%s", origin()->folder, libraries[i].soname);
    }
}

struct request redirect_request(const char *name);
struct request redirect_request(const char *name) {
    static void *_Atomic cache;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct request request = {name, find_original(&cache, "dlopen", NULL)};
    if (name && starts_with(basename(name), "libcublasLt.so") && is_cudnn_planning()) {
        pthread_once(&once, find_libraries);
        return (struct request){planning_blas, request.open};
    }
    for (size_t i = 0; name && i < COUNT(libraries); i++) {
        if (!starts_with(basename(name), libraries[i].stem) || !origin()->state) continue;
        pthread_once(&once, find_libraries);
        if (strcmp(name, libraries[i].path) == 0) break;
        /* A process has one driver, so whatever goes by that name already stays. */
        void *loaded = request.open(libraries[i].soname, RTLD_LAZY | RTLD_NOLOAD);
        if (loaded) dlclose(loaded);
        request.name = loaded ? libraries[i].soname : libraries[i].path;
    }
    return request;
}

/* It jumps to the real one, which takes the run path from its return address. */
__asm__(".text\n"
        ".globl dlopen\n"
        ".type dlopen, %function\n"
        ".balign 16\n"
        "dlopen:\n"
        ".cfi_startproc\n"
#ifdef __x86_64__
        "endbr64\n"
        "pushq %rsi\n"
        ".cfi_adjust_cfa_offset 8\n"
        "call redirect_request\n"
        "popq %rsi\n"
        ".cfi_adjust_cfa_offset -8\n"
        "movq %rax, %rdi\n"
        "jmp *%rdx\n"
#else
        "hint 34\n" /* bti c */
        "stp x1, x30, [sp, -16]!\n"
        ".cfi_adjust_cfa_offset 16\n"
        ".cfi_rel_offset x30, 8\n"
        "bl redirect_request\n"
        "mov x16, x1\n"
        "ldp x1, x30, [sp], 16\n"
        ".cfi_adjust_cfa_offset -16\n"
        ".cfi_restore x30\n"
        "br x16\n"
#endif
        ".cfi_endproc\n"
        ".size dlopen, . - dlopen\n");
