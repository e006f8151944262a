/* The simulator's NVML, which lets the job act after each reading of the card. */
#include <dlfcn.h>

static void *simulator;
static void (*after_reading)(void);

void step_through(const char *library, void (*callback)(void)) {
    simulator = dlopen(library, RTLD_NOW);
    after_reading = callback;
}

#define PASS_ON(name, then)                               \
    int name(void *first, void *second, void *third) {    \
        __typeof__(name) *real = dlsym(simulator, #name); \
        int status = real(first, second, third);          \
        then;                                             \
        return status;                                    \
    }

PASS_ON(nvmlInit_v2, )
PASS_ON(nvmlDeviceGetHandleByUUID, )
PASS_ON(nvmlDeviceGetIndex, )
PASS_ON(nvmlDeviceGetMemoryInfo, after_reading())
PASS_ON(nvmlDeviceGetComputeRunningProcesses, after_reading())
