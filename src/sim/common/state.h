/* The state that the processes of one run share. The launcher creates it, and each library maps it on first use. */
#ifndef VRAMTRACE_SIM_STATE_H
#define VRAMTRACE_SIM_STATE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sim/common/lessons.h"

#define SIM_FOLDER_VARIABLE "VRAMTRACE_SIM_STATE"
#define SIM_STATE_FILE "state"
#define SIM_PROCESS_LOCKS "processes"
#define SIM_EXPORT_LOCKS "exports"

#define SIM_DRIVER "libcuda.so.1"
#define SIM_NVML "libnvidia-ml.so.1"
#define SIM_NEWEST_RUNTIME "libcudart.so.13"
#define SIM_LIBRARIES "libvramtrace-sim.so"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    SIM_MAX_CARDS = 64,
    SIM_HOST = SIM_MAX_CARDS, /* pinned host memory is accounted for as one more card */
    SIM_MAX_FAILURES = 32,
    SIM_MAX_PROCESSES = 256,
    SIM_MAX_EXPORTS = 4096,
};

enum nvml_quirk {
    NVML_PLAIN,
    NVML_HOST_PIDS,
    NVML_ZERO_BYTES,
    NVML_NOT_AVAILABLE,
    NVML_NOT_FOUND,
    NVML_ABSENT,
    NVML_WIDE_ENTRIES
};

enum platform { PLATFORM_PLAIN, PLATFORM_MIG, PLATFORM_UNIFIED, PLATFORM_WSL };

struct sim_failure {
    char call[64];
    int code;
    int from; /* the first call to fail, counted from 1 in each process */
};

struct sim_settings {
    uint64_t card_bytes, reserved_bytes, kernel_bytes, granularity;
    uint64_t pinned_limit, workspace_limit;
    uint64_t graph_bytes, handle_bytes;
    uint64_t unlisted_bytes; /* in use, by nothing that NVML lists */
    uint64_t withheld_bytes; /* free, but never handed out */
    uint64_t mps_limit;      /* for each process; zero without MPS */
    uint64_t spill_bytes;    /* of host RAM, which WSL lets a full card use */
    int cards, driver_version, major, minor, multiprocessors;
    char model[16];
    enum platform platform;
    bool refuses_host_pages;
    enum nvml_quirk nvml;
    bool keep_values;
    bool scatter_addresses;
    int failure_count;
    struct sim_failure failures[SIM_MAX_FAILURES];
    struct lessons card; /* its costs alone, unless it is a twin */
};

struct sim_process {
    int pid; /* 0: the slot is free */
    uint64_t bytes[SIM_MAX_CARDS + 1];
};

/* Memory that has been exported as a file descriptor, and so can outlive its creator. */
struct sim_export {
    int pid, card;
    uint64_t bytes; /* 0: the slot is free */
};

enum sim_limit { LIMIT_NONE, LIMIT_STATIC_RUNTIME, LIMIT_MISSING_CALL, LIMIT_XLA };

struct sim_state {
    struct sim_settings settings;
    pthread_mutex_t lock;
    enum sim_limit limit;            /* the worst that a process has met */
    char missing_call[64];           /* the last one that is not simulated */
    int process_slots, export_slots; /* how many have ever been used */
    struct sim_process processes[SIM_MAX_PROCESSES];
    struct sim_export exports[SIM_MAX_EXPORTS];
};

/* NULL outside a simulated run. */
struct sim_state *sim_state(void);

/* Outside a simulated run these describe a machine with no card. */
const struct sim_settings *sim_settings(void);

static inline const struct card_costs *sim_costs(void) { return &sim_settings()->card.costs; }

const char *sim_folder(void);

/* Opens a file in the run's folder. */
int sim_open(const char *name, int flags);

/* What the driver and NVML both call a card. */
void sim_card_name(char *name, size_t size);
void sim_card_uuid(int card, unsigned char uuid[16]);
void sim_card_uuid_text(int card, char *text, size_t size);
int sim_card_bus(int card);

/* The card that "[DOMAIN:]BUS:DEVICE[.FUNCTION]" names, or -1. */
int sim_card_at(const char *bus_id);

#endif
