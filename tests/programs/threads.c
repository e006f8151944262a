/* Eight threads allocate while another is held where it would block them, if they shared a lock with it. */
#include "job.h"
#include "torch_hooks.h"

#ifndef LIBRARY
#include <link.h>
#include <semaphore.h>

enum { THREADS = 8, BLOCKS = 1000, BLOCK = 512, PATIENCE_SECONDS = 120 };

static sem_t is_held, may_go_on;
static _Thread_local int hold_in_unwind;

static void hold(void) {
    sem_post(&is_held);
    sem_wait(&may_go_on);
}

static void *allocate(void *unused) {
    char *segment;
    OK(cudaMalloc((void **)&segment, 2 * MIB));
    for (int i = 0; i < BLOCKS; i++) report_usage(segment + i * BLOCK, BLOCK, 0, 0, FIRST_GPU);
    return NULL;
}

static void allocate_in_threads(int count) {
    pthread_t threads[THREADS];
    for (int i = 0; i < count; i++) OK(pthread_create(&threads[i], NULL, allocate, NULL));
    for (int i = 0; i < count; i++) OK(pthread_join(threads[i], NULL));
}

static void allocate_beside(void *(*held)(void *)) {
    alarm(PATIENCE_SECONDS);
    OK(cudaFree(NULL));
    allocate_in_threads(1); /* the libraries on a stack are listed once, under the loader's lock */
    pthread_t holder;
    OK(sem_init(&is_held, 0, 0) || sem_init(&may_go_on, 0, 0) || pthread_create(&holder, NULL, held, NULL));
    sem_wait(&is_held);
    allocate_in_threads(THREADS);
    sem_post(&may_go_on);
    OK(pthread_join(holder, NULL));
}

static int hold_in_callback(struct dl_phdr_info *library, size_t size, void *unused) {
    hold();
    return 1;
}

static void *stay_in_loader(void *unused) {
    dl_iterate_phdr(hold_in_callback, NULL);
    return NULL;
}

/* The recorder asks this of libgcc about each return address that is new to it. */
void *_Unwind_Find_FDE(void *address, void *bases) {
    static __typeof__(_Unwind_Find_FDE) *real;
    if (!real) real = dlsym(dlopen("libgcc_s.so.1", RTLD_LAZY), "_Unwind_Find_FDE");
    if (hold_in_unwind) hold();
    hold_in_unwind = 0;
    return real(address, bases);
}

static void *stay_in_unwind(void *unused) {
    static char block[BLOCK];
    hold_in_unwind = 1;
    report_usage(block, BLOCK, 0, 0, FIRST_GPU);
    report_usage(block, -BLOCK, 0, 0, FIRST_GPU);
    return NULL;
}

static void loader(void) { allocate_beside(stay_in_loader); }
static void unwind(void) { allocate_beside(stay_in_unwind); }

CASES(CASE(loader), CASE(unwind))
#endif
