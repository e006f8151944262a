/* Waits or computes in one way while vramtrace attaches, and says whether it noticed. Usage: waiting WAY [PLUGIN] */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

int cudaMalloc(void **pointer, size_t size);

typedef double vector __attribute__((vector_size(32)));

static volatile sig_atomic_t is_told;

static void on_signal(int number) { is_told = number; }

/* Keeps its state in vector registers, and uses malloc and the loader without pause. */
__attribute__((target("avx"))) static int compute(void) {
    while (!is_told) {
        vector sum = {1, 2, 3, 4};
        errno = 77;
        for (int i = 0; i < 100000; i++) {
            sum += (vector){1, 1, 1, 1};
            __asm__ volatile("" : "+x"(sum) : : "memory");
        }
        if (sum[0] != 100001 || sum[3] != 100004 || errno != 77) return 0;
        for (int i = 0; i < 300; i++) {
            void *volatile block = malloc(5000);
            free(block);
        }
        dlclose(dlopen("libm.so.6", RTLD_NOW));
    }
    return 1;
}

static int wait_in(const char *way) {
    char byte;
    if (strcmp(way, "compute") == 0) return compute();
    if (strcmp(way, "read") == 0) return read(0, &byte, 1) == 1;
    if (strcmp(way, "poll") == 0) return poll(&(struct pollfd){0, POLLIN, 0}, 1, 600000) == 1;
    if (strcmp(way, "epoll") == 0) {
        struct epoll_event event = {EPOLLIN, {0}};
        int set = epoll_create1(0);
        return epoll_ctl(set, EPOLL_CTL_ADD, 0, &event) == 0 && epoll_wait(set, &event, 1, -1) == 1;
    }
    return sleep(600) > 0 && is_told; /* only our own signal may end it */
}

int main(int argc, char **argv) {
    static char alternate[1 << 16];
    void *block;
    stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate};
    sigaltstack(&stack, NULL);
    signal(SIGUSR1, on_signal);
    cudaMalloc(&block, 100 << 20);
    printf("%d\n", getpid());
    fflush(stdout);

    int is_undisturbed = wait_in(argv[1]) && sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate;
    cudaMalloc(&block, 30 << 20); /* after the attach */
    if (argc > 2) ((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "allocate"))();
    puts(is_undisturbed ? "undisturbed" : "disturbed");
    return 0;
}
