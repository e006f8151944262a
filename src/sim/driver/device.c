/* Which cards a process sees, and what they say about themselves. */
#include <ctype.h>
#include <stdio.h>

#include "sim/common/attributes.h"
#include "sim/driver/driver.h"

static int cards[SIM_MAX_CARDS], device_count;

/* The card that one entry of CUDA_VISIBLE_DEVICES names, or -1. */
static int card_named(const char *entry, size_t length) {
    int found = -1;
    if (isdigit((unsigned char)*entry)) {
        long index = strtol(entry, NULL, 10);
        return index < sim_settings()->cards ? (int)index : -1;
    }
    for (int card = 0; length > strlen("GPU-") && card < sim_settings()->cards; card++) {
        char uuid[64];
        sim_card_uuid_text(card, uuid, sizeof uuid);
        if (strncmp(uuid, entry, length) != 0) continue;
        if (found >= 0) return -1;
        found = card;
    }
    return found;
}

int devices_discover(void) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    device_count = 0;
    for (int card = 0; !list && card < sim_settings()->cards; card++) cards[device_count++] = card;
    while (list && *list) {
        list += strspn(list, " ");
        size_t length = strcspn(list, ",");
        int card = card_named(list, length);
        if (card < 0) break;
        if (device_of_card(card) >= 0) return INVALID_DEVICE;
        cards[device_count++] = card;
        list += length + (list[length] == ',');
    }
    return device_count ? OK : NO_DEVICE;
}

int device_check(int device) { return device >= 0 && device < device_count ? OK : INVALID_DEVICE; }
int device_card(int device) { return device == SIM_HOST ? SIM_HOST : cards[device]; }

int device_of_card(int card) {
    for (int device = 0; device < device_count; device++)
        if (cards[device] == card) return device;
    return card == SIM_HOST ? SIM_HOST : -1;
}

int device_at(struct location location, int *device) {
    /* Its id is the device in one byte, and the part of it in the next. */
    if (location.type == LOCATION_PART_OF_DEVICE && sim_settings()->driver_version >= 13040)
        location = (struct location){LOCATION_DEVICE, location.id & 0xff};
    *device = location.type == LOCATION_DEVICE ? location.id : SIM_HOST;
    if (location.type == LOCATION_DEVICE) return device_check(location.id);
    return location.type == LOCATION_HOST || location.type == LOCATION_HOST_NUMA ? OK : INVALID_VALUE;
}

int device_take(int device, size_t bytes) { return ledger_take(device_card(device), bytes) ? OK : OUT_OF_MEMORY; }
void device_give_back(int device, size_t bytes) { ledger_give_back(device_card(device), bytes); }

int device_needs_room(int device, size_t bytes) {
    if (!bytes) return OK;
    TRY(device_take(device, bytes));
    device_give_back(device, bytes);
    return OK;
}

#define ENTER_DEVICE(device, out)     \
    ENTER(NEEDS_INIT);                \
    if (!(out)) return INVALID_VALUE; \
    TRY(device_check(device))

CALL(cuDeviceGetCount, int *count) {
    ENTER_DEVICE(0, count);
    *count = device_count;
    return OK;
}

CALL(cuDeviceGet, int *device, int ordinal) {
    ENTER_DEVICE(ordinal, device);
    *device = ordinal;
    return OK;
}

CALL(cuDeviceGetName, char *name, int size, int device) {
    ENTER_DEVICE(device, name && size > 0);
    sim_card_name(name, (size_t)size);
    return OK;
}

CALL(cuDeviceGetUuid_v2, unsigned char *uuid, int device) {
    ENTER_DEVICE(device, uuid);
    sim_card_uuid(cards[device], uuid);
    return OK;
}
SAME_CALL(cuDeviceGetUuid, cuDeviceGetUuid_v2);

CALL(cuDeviceGetPCIBusId, char *text, int size, int device) {
    ENTER_DEVICE(device, text && size > 0);
    snprintf(text, (size_t)size, "0000:%02X:00.0", sim_card_bus(cards[device]));
    return OK;
}

CALL(cuDeviceGetByPCIBusId, int *device, const char *text) {
    ENTER_DEVICE(0, device && text);
    *device = device_of_card(sim_card_at(text));
    return device_check(*device);
}

/* As on real cards, CUDA's total leaves out what the driver reserves, and NVML's includes it. */
static size_t total_bytes(void) { return sim_settings()->card_bytes - sim_settings()->reserved_bytes; }

CALL(cuDeviceTotalMem_v2, size_t *bytes, int device) {
    ENTER_DEVICE(device, bytes);
    *bytes = total_bytes();
    return OK;
}

CALL(cuMemGetInfo_v2, size_t *free_bytes, size_t *total) {
    ENTER(NEEDS_CONTEXT);
    if (free_bytes) *free_bytes = ledger_offered(cards[context_current()->device]);
    if (total) *total = total_bytes();
    return OK;
}

/* The most that a card of each architecture has. Autotuners allocate a buffer of this size, to clear the cache. */
static int level_2_mebibytes(int architecture) {
    if (architecture >= 120 || architecture == 89) return 96;
    return architecture >= 100 ? 126 : architecture >= 90 ? 50 : architecture == 80 ? 40 : 6;
}

CALL(cuDeviceGetAttribute, int *value, int attribute, int device) {
#define FIXED_VALUE(name, number, fixed) [number] = (fixed),
    static const int values[ATTRIBUTE_COUNT] = {DEVICE_ATTRIBUTES(FIXED_VALUE)};
    ENTER_DEVICE(device, value && attribute > 0 && attribute < ATTRIBUTE_COUNT);
    const struct sim_settings *settings = sim_settings();
    bool large_shared_memory = settings->major >= 8 && settings->major <= 10 && settings->minor == 0;
    int shared_kibibytes = settings->major < 8 ? 64 : !large_shared_memory ? 100 : settings->major == 8 ? 164 : 228;
    switch (attribute) {
    case ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = settings->major; break;
    case ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = settings->minor; break;
    case ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = settings->multiprocessors; break;
    case ATTRIBUTE_L2_CACHE_SIZE: *value = level_2_mebibytes(settings->major * 10 + settings->minor) << 20; break;
    case ATTRIBUTE_INTEGRATED: *value = settings->platform == PLATFORM_UNIFIED; break;
    case ATTRIBUTE_MPS_ENABLED: *value = settings->mps_limit > 0; break;
    case ATTRIBUTE_PCI_BUS_ID: *value = sim_card_bus(cards[device]); break;
    case ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: *value = shared_kibibytes << 10; break;
    case ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = (shared_kibibytes - (settings->major >= 8)) << 10; break;
    case ATTRIBUTE_MULTICAST_SUPPORTED:
    case ATTRIBUTE_CLUSTER_LAUNCH: *value = settings->major >= 9; break;
    default: *value = values[attribute];
    }
    return OK;
}

CALL(cuDeviceComputeCapability, int *major, int *minor, int device) {
    ENTER_DEVICE(device, major && minor);
    *major = sim_settings()->major;
    *minor = sim_settings()->minor;
    return OK;
}

CALL(cuDeviceCanAccessPeer, int *can, int device, int peer) {
    ENTER_DEVICE(device, can);
    TRY(device_check(peer));
    *can = device != peer;
    return OK;
}

/* Nothing is ever logged. */
CALL(cuLogsRegisterCallback, UNUSED void *function, UNUSED void *data, void **handle) {
    static char only_handle;
    if (handle) *handle = &only_handle;
    return OK;
}

CALL(cuLogsUnregisterCallback, UNUSED void *handle) { return OK; }
