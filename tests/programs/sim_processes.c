/* Several processes on the same cards, and what NVML says about them. For two cards of 1 GiB. */
#include <nvml.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim_check.h"

static nvmlDevice_t card(unsigned index) {
    nvmlDevice_t device;
    OK(nvmlInit());
    OK(nvmlDeviceGetHandleByIndex(index, &device));
    return device;
}

static void neighbour(void) {
    int channel[2];
    cudaIpcMemHandle_t handle;
    void *block, *borrowed, *again;
    OK(pipe(channel));
    pid_t child = fork();
    if (!child) {
        OK(cudaMalloc(&block, 400 * MIB));
        OK(cudaIpcGetMemHandle(&handle, block));
        EXPECT(write(channel[1], &handle, sizeof handle), sizeof handle);
        sleep(180); /* until it is killed */
        _exit(1);
    }
    close(channel[1]);
    EXPECT(read(channel[0], &handle, sizeof handle), sizeof handle);
    EXPECT(used(), 700);
    EXPECT(cudaMalloc(&block, 100 * MIB), cudaErrorMemoryAllocation);
    OK(cudaIpcOpenMemHandle(&borrowed, handle, cudaIpcMemLazyEnablePeerAccess));
    OK(cudaIpcOpenMemHandle(&again, handle, cudaIpcMemLazyEnablePeerAccess));
    EXPECT(again, borrowed);
    for (int i = 0; i < 2; i++) OK(cudaIpcCloseMemHandle(borrowed));
    EXPECT(cudaIpcCloseMemHandle(borrowed), cudaErrorInvalidValue);

    nvmlProcessInfo_t listed[2];
    unsigned count = 0;
    EXPECT(nvmlDeviceGetComputeRunningProcesses(card(0), &count, NULL), NVML_ERROR_INSUFFICIENT_SIZE);
    EXPECT(count, 2);
    OK(nvmlDeviceGetComputeRunningProcesses(card(0), &count, listed));
    EXPECT(listed[0].pid, child);
    EXPECT(listed[0].usedGpuMemory, 700 * MIB);

    siginfo_t ended;
    OK(kill(child, SIGKILL));
    OK(waitid(P_PID, child, &ended, WEXITED | WNOWAIT)); /* dead, and not reaped */
    OK(cudaMalloc(&block, 700 * MIB));
}

static void forked(void) {
    void *block;
    int status;
    nvmlDevice_t device = card(0);
    OK(cudaMalloc(&block, 100 * MIB));
    if (!fork()) {
        EXPECT(cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
        EXPECT(cudaMalloc(&block, 1), cudaErrorInitializationError);
        EXPECT(nvmlDeviceGetIndex(device, &(unsigned){0}), NVML_ERROR_UNINITIALIZED);
        _exit(0);
    }
    wait(&status);
    OK(status);
    EXPECT(used(), 100);
}

/* With reserved=100M. */
static void reserved(void) {
    size_t free_bytes, total;
    nvmlMemory_t old;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    OK(cudaMemGetInfo(&free_bytes, &total));
    EXPECT(total, 924 * MIB);
    EXPECT(free_bytes, 624 * MIB);
    OK(nvmlDeviceGetMemoryInfo(card(0), &old));
    EXPECT(old.used, 400 * MIB);
    OK(nvmlDeviceGetMemoryInfo_v2(card(0), &memory));
    EXPECT(memory.total, 1024 * MIB);
    EXPECT(memory.reserved, 100 * MIB);
    EXPECT(memory.used, 300 * MIB);
    EXPECT(memory.free, free_bytes);
}

/* Prints NVML's index of each visible device, found by its UUID. */
static void visible(void) {
    int count;
    printf("status %d:", cudaGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        CUuuid uuid;
        char text[64] = "GPU";
        OK(cuDeviceGetUuid(&uuid, device));
        for (int i = 0; i < 16; i++)
            snprintf(text + strlen(text), 4, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                     uuid.bytes[i] & 0xff);
        nvmlDevice_t found;
        unsigned index;
        OK(nvmlInit());
        int status = nvmlDeviceGetHandleByUUID(text, &found);
        if (!status) OK(nvmlDeviceGetIndex(found, &index));
        printf(" %d", status ? -status : (int)index);
    }
    puts("");
}

static void listed(void) {
    nvmlProcessInfo_t process;
    unsigned count = 1;
    OK(cudaFree(NULL));
    OK(nvmlDeviceGetComputeRunningProcesses(card(0), &count, &process));
    if (count)
        printf("%s pid, %lld bytes\n", (pid_t)process.pid == getpid() ? "own" : "other",
               (long long)process.usedGpuMemory);
    else
        puts("nobody");
}

CASES(CASE(neighbour), CASE(forked), CASE(reserved), CASE(visible), CASE(listed))
