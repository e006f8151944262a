#include "sim/smi/smi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **handle);
int nvmlSystemGetDriverVersion(char *out, unsigned size);
int nvmlDeviceGetPciInfo_v3(const char *handle, struct ml_pci *);
int nvmlDeviceGetMemoryInfo_v2(const char *handle, struct ml_memory_v2 *);
int nvmlDeviceGetComputeRunningProcesses_v2(const char *handle, unsigned *count, char *out);

#define PUT(value, ...) snprintf((value)->text, sizeof(value)->text, __VA_ARGS__)
#define READER(name) static void name(struct subject of __attribute__((unused)), struct value *value)

static const char *handle_of(int card) {
    const char *handle = NULL;
    nvmlDeviceGetHandleByIndex_v2((unsigned)card, &handle);
    return handle;
}

unsigned list_card_processes(int card, struct ml_process processes[SIM_MAX_PROCESSES]) {
    unsigned count = SIM_MAX_PROCESSES;
    return nvmlDeviceGetComputeRunningProcesses_v2(handle_of(card), &count, (char *)processes) ? 0 : count;
}

static void put_mebibytes(struct value *value, uint64_t bytes) {
    if (bytes != UINT64_MAX) PUT(value, "%llu", (unsigned long long)bytes >> 20);
}

#define MEMORY_READER(part)                                                                              \
    READER(read_##part) {                                                                                \
        struct ml_memory_v2 memory = {.version = ML_MEMORY_V2};                                          \
        if (!nvmlDeviceGetMemoryInfo_v2(handle_of(of.card), &memory)) put_mebibytes(value, memory.part); \
    }

MEMORY_READER(total)
MEMORY_READER(reserved)
MEMORY_READER(used)
MEMORY_READER(free)

READER(read_index) { PUT(value, "%d", of.card); }
READER(read_count) { PUT(value, "%d", sim_settings()->cards); }
READER(read_name) { sim_card_name(value->text, sizeof value->text); }
READER(read_uuid) { sim_card_uuid_text(of.card, value->text, sizeof value->text); }
READER(read_driver) { nvmlSystemGetDriverVersion(value->text, sizeof value->text); }
READER(read_capability) { PUT(value, "%d.%d", sim_settings()->major, sim_settings()->minor); }
READER(read_bus) { PUT(value, "0x%02X", sim_card_bus(of.card)); }
READER(read_pid) { PUT(value, "%u", of.process->start.pid); }
READER(read_process_memory) { put_mebibytes(value, of.process->start.bytes); }

READER(read_mig) {
    if (sim_settings()->major >= 8) PUT(value, sim_settings()->platform == PLATFORM_MIG ? "Enabled" : "Disabled");
}

READER(read_bus_id) {
    struct ml_pci pci;
    if (!nvmlDeviceGetPciInfo_v3(handle_of(of.card), &pci)) PUT(value, "%s", pci.bus_id);
}

READER(read_time) {
    struct timespec now;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y/%m/%d %H:%M:%S", localtime(&now.tv_sec));
    PUT(value, "%s.%03ld", seconds, now.tv_nsec / 1000000);
}

READER(read_process_name) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/cmdline", of.process->start.pid);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(value->text, sizeof value->text, file)) PUT(value, "[Not Found]");
    if (file) fclose(file);
    for (char *at = value->text; *at; at++)
        if ((unsigned char)*at < ' ') *at = '?';
}

#define READ(names, unit, reader) \
    { names, unit, reader, NULL }
#define FIXED(names, unit, text) \
    { names, unit, NULL, text }
#define ABSENT(names, unit) \
    { names, unit, NULL, NULL }

/* No kernel runs, so a card is idle. Scripts do arithmetic on its sensors, which read zero like any other float. */
const struct field card_fields[] = {
    READ("timestamp", NULL, read_time),
    READ("driver_version", NULL, read_driver),
    READ("count", NULL, read_count),
    READ("index", NULL, read_index),
    READ("name gpu_name", NULL, read_name),
    READ("uuid gpu_uuid", NULL, read_uuid),
    READ("pci.bus_id gpu_bus_id", NULL, read_bus_id),
    READ("pci.bus", NULL, read_bus),
    READ("compute_cap", NULL, read_capability),
    READ("memory.total", "MiB", read_total),
    READ("memory.reserved", "MiB", read_reserved),
    READ("memory.used", "MiB", read_used),
    READ("memory.free", "MiB", read_free),
    READ("mig.mode.current", NULL, read_mig),
    READ("mig.mode.pending", NULL, read_mig),
    FIXED("pci.domain", NULL, "0x0000"),
    FIXED("pci.device", NULL, "0x00"),
    FIXED("display_mode", NULL, "Disabled"),
    FIXED("display_active", NULL, "Disabled"),
    FIXED("persistence_mode", NULL, "Disabled"),
    FIXED("accounting.mode", NULL, "Disabled"),
    FIXED("compute_mode", NULL, "Default"),
    FIXED("pstate", NULL, "P0"),
    FIXED("utilization.gpu", "%", "0"),
    FIXED("utilization.memory", "%", "0"),
    FIXED("utilization.encoder", "%", "0"),
    FIXED("utilization.decoder", "%", "0"),
    FIXED("temperature.gpu", NULL, "0"),
    FIXED("temperature.memory", NULL, "0"),
    FIXED("fan.speed", "%", "0"),
    FIXED("power.draw", "W", "0.00"),
    FIXED("power.draw.average", "W", "0.00"),
    FIXED("power.draw.instant", "W", "0.00"),
    ABSENT("serial gpu_serial", NULL),
    ABSENT("vbios_version", NULL),
    ABSENT("pci.device_id", NULL),
    ABSENT("pci.sub_device_id", NULL),
    ABSENT("pcie.link.gen.current", NULL),
    ABSENT("pcie.link.gen.max", NULL),
    ABSENT("pcie.link.width.current", NULL),
    ABSENT("pcie.link.width.max", NULL),
    ABSENT("ecc.mode.current", NULL),
    ABSENT("ecc.mode.pending", NULL),
    ABSENT("ecc.errors.corrected.volatile.total", NULL),
    ABSENT("ecc.errors.uncorrected.volatile.total", NULL),
    ABSENT("power.management", NULL),
    ABSENT("power.limit", "W"),
    ABSENT("enforced.power.limit", "W"),
    ABSENT("power.default_limit", "W"),
    ABSENT("power.min_limit", "W"),
    ABSENT("power.max_limit", "W"),
    ABSENT("clocks.current.graphics clocks.gr", "MHz"),
    ABSENT("clocks.current.sm clocks.sm", "MHz"),
    ABSENT("clocks.current.memory clocks.mem", "MHz"),
    ABSENT("clocks.current.video clocks.video", "MHz"),
    ABSENT("clocks.max.graphics clocks.max.gr", "MHz"),
    ABSENT("clocks.max.sm", "MHz"),
    ABSENT("clocks.max.memory clocks.max.mem", "MHz"),
    {0},
};

const struct field process_fields[] = {
    READ("timestamp", NULL, read_time),
    READ("gpu_name", NULL, read_name),
    READ("gpu_bus_id", NULL, read_bus_id),
    READ("gpu_uuid", NULL, read_uuid),
    READ("pid", NULL, read_pid),
    READ("process_name name", NULL, read_process_name),
    READ("used_gpu_memory used_memory", "MiB", read_process_memory),
    ABSENT("gpu_serial", NULL),
    {0},
};

const struct field *find_field(const struct field *fields, const char *name) {
    for (; fields->names; fields++)
        for (const char *at = fields->names; *at; at += *at == ' ') {
            size_t length = strcspn(at, " ");
            if (length == strlen(name) && strncasecmp(at, name, length) == 0) return fields;
            at += length;
        }
    return NULL;
}

struct value read_field(const struct field *field, struct subject subject) {
    struct value value = {0};
    if (field->read) field->read(subject, &value);
    if (field->constant) PUT(&value, "%s", field->constant);
    if (*value.text) value.unit = field->unit;
    return value;
}

struct value show_field(const struct field *fields, const char *name, struct subject subject, const char *separator) {
    struct value value = read_field(find_field(fields, name), subject);
    size_t length = strlen(value.text);
    if (!length) PUT(&value, "N/A");
    if (value.unit) snprintf(value.text + length, sizeof value.text - length, "%s%s", separator, value.unit);
    return value;
}
