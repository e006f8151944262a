#include "sim/libraries/cudnn_planner.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "sim/common/attributes.h"
#include "sim/libraries/cudnn.h"

enum { FIRST_PLANNING_VERSION = 90800 };

static struct {
    __typeof__(planner_create) *create;
    __typeof__(planner_destroy) *destroy;
    __typeof__(planner_set) *set;
    __typeof__(planner_finalize) *finalize;
    __typeof__(planner_get) *get;
} real;

static void *_Atomic device;
static _Thread_local bool is_planning;

bool vramtrace_sim_is_planning(void) { return is_planning; }

/* Some versions crash with no card, as 9.10 does for Blackwell. That must not end a job which a card would run, so the
 * call is abandoned, and cuDNN is never entered again. */
static const int crashes[] = {SIGSEGV, SIGFPE, SIGABRT};
static struct sigaction former_actions[COUNT(crashes)];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigjmp_buf way_out;
static bool has_crashed;

static void restore_actions(void) {
    for (size_t i = 0; i < COUNT(crashes); i++) sigaction(crashes[i], &former_actions[i], NULL);
}

static void on_crash(int signal) {
    if (is_planning) siglongjmp(way_out, 1);
    restore_actions();
    raise(signal);
}

static void enter(void) {
    pthread_mutex_lock(&lock);
    is_planning = true;
    for (size_t i = 0; i < COUNT(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_NODEFER}, &former_actions[i]);
}

static int leave(int status) {
    restore_actions();
    is_planning = false;
    pthread_mutex_unlock(&lock);
    return status;
}

#define RETURN_FROM_CUDNN(call)   \
    if (is_planning) return call; \
    enter();                      \
    if (sigsetjmp(way_out, 0)) {  \
        has_crashed = true;       \
        device = NULL;            \
    }                             \
    return leave(has_crashed ? DNN_INTERNAL_ERROR : (call))

int planner_create(int type, void **descriptor) { RETURN_FROM_CUDNN(real.create(type, descriptor)); }
int planner_destroy(void *descriptor) { RETURN_FROM_CUDNN(real.destroy(descriptor)); }
int planner_finalize(void *descriptor) { RETURN_FROM_CUDNN(real.finalize(descriptor)); }

int planner_set(void *descriptor, int attribute, int type, int64_t count, const void *values) {
    RETURN_FROM_CUDNN(real.set(descriptor, attribute, type, count, values));
}

int planner_get(const void *descriptor, int attribute, int type, int64_t room, int64_t *count, void *out) {
    RETURN_FROM_CUDNN(real.get(descriptor, attribute, type, room, count, out));
}

static bool find_real_calls(void) {
    void *library = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD);
    size_t (*version)(void) = library ? dlsym(library, "cudnnGetVersion") : NULL;
    if (!version || version() < FIRST_PLANNING_VERSION) return false;
    real.create = dlsym(library, "cudnnBackendCreateDescriptor");
    real.destroy = dlsym(library, "cudnnBackendDestroyDescriptor");
    real.set = dlsym(library, "cudnnBackendSetAttribute");
    real.finalize = dlsym(library, "cudnnBackendFinalize");
    real.get = dlsym(library, "cudnnBackendGetAttribute");
    return real.create && real.destroy && real.set && real.finalize && real.get;
}

/* In the form in which cuDNN itself saves a card. It ignores keys that its version does not know. */
static int describe_card(char *json, size_t size) {
    static const struct {
        const char *key;
        int attribute;
    } keys[] = {
        {"regsPerBlock", ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
        {"multiProcessorCount", ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {"warpSize", ATTRIBUTE_WARP_SIZE},
        {"maxSharedMemoryPerBlock", ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
        {"maxSharedMemoryPerBlockOptin", ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {"reservedSharedMemoryPerBlock", ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
        {"maxRegistersPerSM", ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
        {"maxCtasPerSM", ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
        {"maxThreadsPerBlock", ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {"maxThreadsPerSM", ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {"supportCoopLaunch", ATTRIBUTE_COOPERATIVE_LAUNCH},
        {"smClockRateKHz", ATTRIBUTE_CLOCK_RATE},
        {"memClockRateKHz", ATTRIBUTE_MEMORY_CLOCK_RATE},
        {"memoryBusWidth", ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {"l2CacheSize", ATTRIBUTE_L2_CACHE_SIZE},
    };
    const struct sim_settings *card = sim_settings();
    char name[128];
    sim_card_name(name, sizeof name);
    int length = snprintf(json, size,
                          "{\"maxGridSize\":[2147483647,65535,65535],\"maxBlockSize\":[1024,1024,64],\"pciDeviceId\":0,"
                          "\"isTccDriver\":0,\"cudaDeviceId\":0,\"totalGlobalMem\":%zu,\"deviceVer\":%d,"
                          "\"driverVer\":%d,\"deviceName\":\"%s\"",
                          (size_t)card->card_bytes, card->major * 100 + card->minor * 10, card->driver_version, name);
    for (size_t i = 0; i < COUNT(keys); i++) {
        int value = 0;
        cu->cuDeviceGetAttribute(&value, keys[i].attribute, 0);
        length += snprintf(json + length, size - (size_t)length, ",\"%s\":%d", keys[i].key, value);
    }
    return length + snprintf(json + length, size - (size_t)length, "}");
}

static void start(void) {
    char json[2048];
    void *card;
    if (client_connect() || !find_real_calls() || planner_create(BACKEND_DEVICE, &card)) return;
    /* This fails for an architecture that the job's cuDNN does not support. */
    if (planner_set(card, DEVICE_JSON, VALUE_CHAR, describe_card(json, sizeof json), json) || planner_finalize(card))
        planner_destroy(card);
    else
        device = card;
}

void *planner_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return device;
}
