/* Whenever the recorder calls the loader from the main thread, it waits for another thread to allocate. So it would if
 * that thread were in a constructor, holding the loader's lock. */
#include "bare_job.h"
#include "torch_hooks.h"

#include <link.h>

static _Thread_local bool is_watched;
static int meetings;

static void *use_cuda(void *unused) {
    churn(1);
    OK(cuMemPoolTrimTo(NULL, 0));
    return NULL;
}

static void *libc_function(const char *name, const void *caller) {
    Dl_info library;
    if (is_watched && dladdr(caller, &library) && strstr(library.dli_fname, "libvramtrace")) {
        is_watched = false;
        OK(pthread_join(start_thread(use_cuda, NULL), NULL));
        meetings++;
        is_watched = true;
    }
    return dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
}

#define REAL(name) ((__typeof__(name) *)libc_function(#name, __builtin_return_address(0)))

void *dlopen(const char *path, int flags) { return REAL(dlopen)(path, flags); }

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    return REAL(dl_iterate_phdr)(visit, data);
}

int main(void) {
    make_pool();
    is_watched = true;
    CUdeviceptr address;
    KEEP(6 * MIB, cuMemAlloc(&address, 6 * MIB));
    report_block(address, 512, 0, 0, FIRST_GPU);
    report_block(address, -512, 0, 0, FIRST_GPU);
    OK(cuMemPoolTrimTo(NULL, 0));
    EXPECT(meetings > 1, true);
}
