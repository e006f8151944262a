/* cuGetProcAddress, and the private table. */
#include <stdio.h>

#include "sim/common/private.h"
#include "sim/driver/driver.h"

/* The version at which each variant of a call appeared, oldest first. A call that is not here has one variant, which
 * any version gets. */
static const struct step {
    const char *name;
    int version;
    const char *suffix;
} steps[] = {
    {"cuArray3DCreate", 3020, "_v2"},
    {"cuArrayCreate", 3020, "_v2"},
    {"cuCtxCreate", 3020, "_v2"},
    {"cuCtxCreate", 11040, "_v3"},
    {"cuCtxCreate", 12050, "_v4"},
    {"cuCtxDestroy", 4000, "_v2"},
    {"cuCtxGetDevice", 2000, ""},
    {"cuCtxGetDevice", 13000, "_v2"},
    {"cuCtxPopCurrent", 4000, "_v2"},
    {"cuCtxPushCurrent", 4000, "_v2"},
    {"cuCtxSynchronize", 2000, ""},
    {"cuCtxSynchronize", 13000, "_v2"},
    {"cuDeviceGetUuid", 9020, ""},
    {"cuDeviceGetUuid", 11040, "_v2"},
    {"cuDevicePrimaryCtxRelease", 7000, ""},
    {"cuDevicePrimaryCtxRelease", 11000, "_v2"},
    {"cuDevicePrimaryCtxReset", 7000, ""},
    {"cuDevicePrimaryCtxReset", 11000, "_v2"},
    {"cuDevicePrimaryCtxSetFlags", 7000, ""},
    {"cuDevicePrimaryCtxSetFlags", 11000, "_v2"},
    {"cuDeviceTotalMem", 3020, "_v2"},
    {"cuEventDestroy", 4000, "_v2"},
    {"cuEventElapsedTime", 2000, ""},
    {"cuEventElapsedTime", 12080, "_v2"},
    {"cuGetProcAddress", 11030, ""},
    {"cuGetProcAddress", 12000, "_v2"},
    {"cuGraphAddNode", 12020, ""},
    {"cuGraphAddNode", 12030, "_v2"},
    {"cuIpcOpenMemHandle", 4010, ""},
    {"cuIpcOpenMemHandle", 11000, "_v2"},
    {"cuLinkAddData", 6050, "_v2"},
    {"cuLinkAddFile", 6050, "_v2"},
    {"cuLinkCreate", 6050, "_v2"},
    {"cuMemAlloc", 3020, "_v2"},
    {"cuMemAllocAsync", 11020, ""},
    {"cuMemAllocFromPoolAsync", 11020, ""},
    {"cuMemAllocHost", 3020, "_v2"},
    {"cuMemAllocPitch", 3020, "_v2"},
    {"cuMemCreate", 10020, ""},
    {"cuMemFree", 3020, "_v2"},
    {"cuMemFreeAsync", 11020, ""},
    {"cuMemGetAddressRange", 3020, "_v2"},
    {"cuMemGetInfo", 3020, "_v2"},
    {"cuMemHostGetDevicePointer", 3020, "_v2"},
    {"cuMemHostRegister", 4000, ""},
    {"cuMemHostRegister", 6050, "_v2"},
    {"cuMemcpy2D", 3020, "_v2"},
    {"cuMemcpy2DAsync", 3020, "_v2"},
    {"cuMemcpyDtoD", 3020, "_v2"},
    {"cuMemcpyDtoDAsync", 3020, "_v2"},
    {"cuMemcpyDtoH", 3020, "_v2"},
    {"cuMemcpyDtoHAsync", 3020, "_v2"},
    {"cuMemcpyHtoD", 3020, "_v2"},
    {"cuMemcpyHtoDAsync", 3020, "_v2"},
    {"cuMemsetD16", 3020, "_v2"},
    {"cuMemsetD32", 3020, "_v2"},
    {"cuMemsetD8", 3020, "_v2"},
    {"cuStreamBeginCapture", 10010, "_v2"},
    {"cuStreamDestroy", 4000, "_v2"},
    {"cuStreamGetCaptureInfo", 10010, ""},
    {"cuStreamGetCaptureInfo", 11030, "_v2"},
    {"cuStreamGetCaptureInfo", 12030, "_v3"},
    {"cuStreamWriteValue32", 8000, ""},
    {"cuStreamWriteValue32", 11070, "_v2"},
};

/* NULL if the call is newer than `version`. */
static const char *suffix_at(const char *name, int version) {
    const char *suffix = NULL;
    bool listed = false;
    for (const struct step *step = steps; step < steps + COUNT(steps); step++) {
        if (strcmp(step->name, name) != 0) continue;
        listed = true;
        if (step->version <= version) suffix = step->suffix;
    }
    return listed ? suffix : "";
}

static void *find_variant(const char *name, const char *suffix, const char *twin) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, twin);
    return sim_find_call(symbol);
}

static void *find(const char *name, int version, bool per_thread) {
    const char *suffix = suffix_at(name, version);
    if (!suffix || strchr(name, '_')) return NULL; /* only base names resolve */
    void *function = per_thread ? find_variant(name, suffix, "_ptsz") : NULL;
    if (!function && per_thread) function = find_variant(name, suffix, "_ptds");
    if (!function) function = find_variant(name, suffix, "");
    return function ? function : find_unimplemented(name);
}

CALL(cuGetProcAddress_v2, const char *name, void **function, int version, uint64_t flags, int *outcome) {
    if (!name || !function) return INVALID_VALUE;
    *function = NULL;
    TRY(sim_injected(__func__));
    if (version > sim_settings()->driver_version || flags > LOOKUP_PER_THREAD) return INVALID_VALUE;
    *function = find(name, version, flags == LOOKUP_PER_THREAD);
    if (outcome) *outcome = *function ? LOOKUP_FOUND : suffix_at(name, version) ? LOOKUP_NO_SYMBOL : LOOKUP_TOO_OLD;
    return OK;
}

CALL(cuGetProcAddress, const char *name, void **function, int version, uint64_t flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}

static int current_device(int *device) {
    ENTER_AS(NULL, NEEDS_INIT);
    if (context_current()) *device = context_current()->device;
    return context_status();
}

static int copy(char *to, const char *from, size_t bytes) {
    ENTER_AS(NULL, NEEDS_INIT);
    return contents_copy(to, from, bytes);
}

static int clear(char *to, size_t bytes) {
    ENTER_AS(NULL, NEEDS_INIT);
    return contents_fill(to, "", 1, bytes);
}

CALL(cuGetExportTable, const void **table, const void *id) {
    static const struct private_table ours = {
        current_device, fail_next_call, stick, find, copy, clear, kernel_spare_values, ledger_has_process,
    };
    if (!table || !id) return INVALID_VALUE;
    *table = NULL;
    TRY(sim_injected(__func__));
    /* NVIDIA's own tables are undocumented, so a statically linked runtime stops here. */
    if (memcmp(id, PRIVATE_TABLE_ID, sizeof PRIVATE_TABLE_ID) != 0) return NOT_SUPPORTED;
    *table = &ours;
    return OK;
}
