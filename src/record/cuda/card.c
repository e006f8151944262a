#include "record/cuda/card.h"

#include "base/system.h"
#include "record/core/events.h"
#include "record/core/lazy.h"
#include "record/core/recorder.h"
#include "record/core/start.h"
#include "record/cuda/deep_binding.h"
#include "record/cuda/driver.h"
#include "record/cuda/nvml.h"
#include "record/python/exception.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STALE_AFTER_MS = 5000, UUID_SIZE = 48 };

static struct {
    atomic_bool driver_described, gaps_described, has_neighbours;
    struct card {
        struct lazy described;
        void *handle; /* NVML's, or NULL */
        _Atomic uint64_t sampled_at;
    } cards[TRACE_MAX_DEVICES];
} state;

/* NVML numbers cards in its own order, so the two are joined by UUID. */
static void *find_nvml_card(int device, char text[UUID_SIZE], uint64_t *traits) {
    CUuuid uuid;
    if (!ASK_DRIVER(cuDeviceGetUuid_v2, &uuid, device) && !ASK_DRIVER(cuDeviceGetUuid, &uuid, device)) return NULL;
    char *at = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++)
        at += sprintf(at, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", (uint8_t)uuid.bytes[i]);
    void *handle = nvml_find_card(text);
    if (handle) return handle;
    char slice[UUID_SIZE];
    snprintf(slice, sizeof slice, "MIG%s", text + 3);
    if ((handle = nvml_find_card(slice))) *traits |= DEVICE_IS_MIG_SLICE;
    return handle;
}

static int attribute_of(int device, int attribute) {
    int value;
    return ASK_DRIVER(cuDeviceGetAttribute, &value, attribute, device) ? value : 0;
}

/* A container under WSL has its GPU's device file, but not the variable. */
static bool is_under_wsl(void) { return getenv("WSL_DISTRO_NAME") || access("/dev/dxg", F_OK) == 0; }

static uint64_t traits_of(int device, const char *name) {
    return (attribute_of(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED) ? DEVICE_UNDER_MPS : 0) |
           (strstr(name, " MIG ") ? DEVICE_IS_MIG_SLICE : 0) |
           (attribute_of(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) ? DEVICE_IS_UNIFIED : 0) |
           (is_under_wsl() ? DEVICE_UNDER_WSL : 0);
}

static void describe_driver(void) {
    int version;
    if (state.driver_described || !ASK_DRIVER(cuDriverGetVersion, &version)) return;
    state.driver_described = true;
    char text[32];
    snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
    record_property(PROPERTY_DRIVER_CUDA, text);
}

bool record_device(int device) {
    if (!start_recording()) return false;
    describe_driver();
    if (!state.gaps_described && !atomic_exchange(&state.gaps_described, true)) {
        describe_deep_binding();
        watch_for_exception();
    }
    if (device < 0 || device >= TRACE_MAX_DEVICES || lazy_is_ready(&state.cards[device].described)) return true;

    size_t total = 0;
    if (!ASK_DRIVER(cuDeviceTotalMem_v2, &total, device)) return true;
    char name[128] = "", uuid[UUID_SIZE] = "";
    (void)ASK_DRIVER(cuDeviceGetName, name, sizeof name - 1, device);
    uint64_t traits = traits_of(device, name);
    void *handle = find_nvml_card(device, uuid, &traits);
    int architecture = attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                       attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    unsigned index = nvml_index(handle);
    RECORD(RECORD_DEVICE, device, .device = device, .total = total, .name = trace_string(name),
           .uuid = trace_string(uuid), .architecture = architecture, .card = index, .traits = traits);
    lazy_publish(&state.cards[device].described, &state.cards[device].handle, &handle, sizeof handle);
    return true;
}

void *nvml_card(int device) {
    bool known = device >= 0 && device < TRACE_MAX_DEVICES && lazy_is_ready(&state.cards[device].described);
    return known ? state.cards[device].handle : NULL;
}

/* Names and not commands: reading a stuck process's command would block for as long as it is stuck. */
static void sample(struct card_record card) {
    nvmlProcessInfo_v1_t *processes;
    unsigned count = nvml_list_processes(nvml_card((int)card.device), &processes);
    for (unsigned i = 0; i < count; i++) state.has_neighbours |= (pid_t)processes[i].pid != getpid();
    char(*names)[PROCESS_NAME_SIZE] = calloc(count + 1, sizeof *names);
    for (unsigned i = 0; names && i < count; i++) process_name((pid_t)processes[i].pid, names[i]);
    if (names && trace_lock()) {
        for (unsigned i = 0; i < count; i++) {
            uint64_t bytes = processes[i].usedGpuMemory == UINT64_MAX ? 0 : processes[i].usedGpuMemory;
            APPEND(RECORD_CARD_PROCESS, card_process, .pid = processes[i].pid, .bytes = bytes,
                   .command = trace_string(names[i]));
        }
        trace_append(RECORD_CARD, &card, sizeof card);
        trace_unlock();
    }
    free(names);
    free(processes);
}

void record_card(int device) {
    if (device < 0 || device >= TRACE_MAX_DEVICES) return;
    state.cards[device].sampled_at = wall_clock_ms();
    uint64_t on_card = 0, afterwards, offered, total;
    bool nvml_knows = nvml_free_memory(nvml_card(device), &on_card);
    if (current_device() == device && ASK_DRIVER(cuMemGetInfo_v2, &offered, &total)) {
        /* What looks like a limit may be what a neighbour took between the two questions. */
        if (on_card > offered && nvml_free_memory(nvml_card(device), &afterwards) && afterwards < on_card)
            on_card = afterwards;
        sample((struct card_record){device, offered, on_card > offered ? on_card - offered : 0});
    } else if (nvml_knows) {
        sample((struct card_record){device, on_card, 0});
    }
}

bool has_met_neighbours(void) { return state.has_neighbours; }

void record_card_if_stale(int device) {
    if (device < 0 || device >= TRACE_MAX_DEVICES) return;
    if (wall_clock_ms() - state.cards[device].sampled_at >= STALE_AFTER_MS) record_card(device);
}

static void cards_forget(void) {
    memset(&state, 0, sizeof state);
    nvml_forget();
}
ON(trace_dropped, cards_forget);
