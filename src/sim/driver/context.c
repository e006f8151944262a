/* Contexts: what they cost, which one is current, and what goes when they do. */
#include "sim/driver/driver.h"

enum { DEINITIALIZED = 4 };

#define RESIDENT_THREADS ((size_t)108 * 2048)

static struct context *primaries[SIM_MAX_CARDS];
static _Thread_local void *stack[32];
static _Thread_local size_t depth;

static const size_t default_limits[LIMIT_COUNT] = {1024, 8 * MEBIBYTE, 8 * MEBIBYTE, 2, 2048, 64, 0};

static void *top(void) { return depth ? stack[depth - 1] : NULL; }

struct context *context_current(void) {
    return object_find(top(), CONTEXT);
}

int context_status(void) {
    if (!depth) return INVALID_CONTEXT;
    const struct context *context = context_current();
    return context && context->active ? OK : CONTEXT_DESTROYED;
}

static int push(void *handle) {
    if (!object_find(handle, CONTEXT)) return INVALID_CONTEXT;
    if (depth == COUNT(stack)) return OUT_OF_MEMORY;
    stack[depth++] = handle;
    return OK;
}

static int activate(struct context *context) {
    if (context->active) return OK;
    TRY(device_take(context->device, sim_costs()->context));
    context->overhead = sim_costs()->context;
    context->has_kernels = false;
    context->active = true;
    context->peers = 0;
    memcpy(context->limits, default_limits, sizeof default_limits);
    return OK;
}

static void deactivate(void *it) {
    struct context *context = it;
    if (!context->active) return;
    objects_destroy_owned(context);
    device_give_back(context->device, context->overhead);
    context->active = false;
    context->finished = context->clock;
}

static struct context *create(int device) {
    struct context *context = object_create(sizeof *context, CONTEXT, NULL, deactivate);
    context->device = device;
    context->legacy_stream.object = (struct object){.handle = LEGACY_STREAM, .owner = context};
    return context;
}

/* A real driver has shut down by the time that each runtime lets go of its context. */
static bool is_exiting;
static void note_exit(void) { is_exiting = true; }

static int find_primary(int device, struct context **context) {
    TRY(device_check(device));
    if (!primaries[device]) {
        primaries[device] = create(device);
        atexit(note_exit);
    }
    *context = primaries[device];
    (*context)->primary = true;
    return OK;
}

#define ENTER_PRIMARY(context, device) \
    ENTER(NEEDS_INIT);                 \
    struct context *context;           \
    TRY(find_primary(device, &context))

CALL(cuDevicePrimaryCtxRetain, void **handle, int device) {
    ENTER_PRIMARY(context, device);
    if (!handle) return INVALID_VALUE;
    TRY(activate(context));
    context->retains++;
    *handle = context->object.handle;
    return OK;
}

CALL(cuDevicePrimaryCtxRelease_v2, int device) {
    ENTER_PRIMARY(context, device);
    if (is_exiting) return DEINITIALIZED;
    if (!context->retains) return INVALID_CONTEXT;
    if (--context->retains == 0) deactivate(context);
    return OK;
}
CALL(cuDevicePrimaryCtxRelease, int device) { return cuDevicePrimaryCtxRelease_v2(device); }

CALL(cuDevicePrimaryCtxReset_v2, int device) {
    ENTER_PRIMARY(context, device);
    deactivate(context);
    return OK;
}
CALL(cuDevicePrimaryCtxReset, int device) { return cuDevicePrimaryCtxReset_v2(device); }

CALL(cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *active) {
    ENTER_PRIMARY(context, device);
    if (flags) *flags = context->flags;
    if (active) *active = context->active;
    return OK;
}

CALL(cuDevicePrimaryCtxSetFlags_v2, int device, unsigned flags) {
    ENTER_PRIMARY(context, device);
    context->flags = flags;
    return OK;
}
SAME_CALL(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2);

CALL(cuCtxCreate_v2, void **handle, unsigned flags, int device) {
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    if (!handle) return INVALID_VALUE;
    struct context *context = create(device);
    context->flags = flags;
    int status = activate(context);
    if (!status) status = push(context->object.handle);
    if (status)
        object_destroy(context);
    else
        *handle = context->object.handle;
    return status;
}

CALL(cuCtxCreate_v3, void **handle, UNUSED void *affinities, UNUSED int count, unsigned flags, int device) {
    return cuCtxCreate_v2(handle, flags, device);
}

CALL(cuCtxCreate_v4, void **handle, UNUSED void *parameters, unsigned flags, int device) {
    return cuCtxCreate_v2(handle, flags, device);
}

static int destroy(void *handle) {
    struct context *context = object_find(handle, CONTEXT);
    if (!context || context->primary) return INVALID_CONTEXT;
    if (top() == handle) depth--;
    object_destroy(context);
    return OK;
}

CALL(cuCtxDestroy_v2, void *handle) {
    ENTER(NEEDS_INIT);
    return destroy(handle);
}

CALL(cuCtxDetach, void *handle) {
    ENTER(NEEDS_INIT);
    return top() == handle ? destroy(handle) : INVALID_CONTEXT;
}

CALL(cuCtxGetCurrent, void **handle) {
    ENTER(NEEDS_INIT);
    if (!handle) return INVALID_VALUE;
    *handle = top();
    return OK;
}

CALL(cuCtxSetCurrent, void *handle) {
    ENTER(NEEDS_INIT);
    if (handle && !object_find(handle, CONTEXT)) return INVALID_CONTEXT;
    if (depth) depth--;
    return handle ? push(handle) : OK;
}

CALL(cuCtxPushCurrent_v2, void *handle) {
    ENTER(NEEDS_INIT);
    return push(handle);
}

CALL(cuCtxPopCurrent_v2, void **handle) {
    ENTER(NEEDS_INIT);
    if (!depth) return INVALID_CONTEXT;
    if (handle) *handle = top();
    depth--;
    return OK;
}

CALL(cuCtxGetDevice_v2, int *device, void *handle) {
    ENTER(NEEDS_INIT);
    if (!handle) TRY(context_status());
    const struct context *context = object_find(handle ? handle : top(), CONTEXT);
    if (!context) return INVALID_CONTEXT;
    if (!device) return INVALID_VALUE;
    *device = context->device;
    return OK;
}
CALL(cuCtxGetDevice, int *device) { return cuCtxGetDevice_v2(device, NULL); }

CALL(cuCtxGetFlags, unsigned *flags) {
    ENTER(NEEDS_CONTEXT);
    *flags = context_current()->flags;
    return OK;
}

CALL(cuCtxGetApiVersion, void *handle, unsigned *version) {
    ENTER(NEEDS_INIT);
    if (!object_find(handle ? handle : top(), CONTEXT)) return INVALID_CONTEXT;
    *version = 3020;
    return OK;
}

CALL(cuCtxGetStreamPriorityRange, int *least, int *greatest) {
    ENTER(NEEDS_CONTEXT);
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return OK;
}

CALL(cuCtxSetCacheConfig, UNUSED int preference) {
    ENTER(NEEDS_CONTEXT);
    return OK;
}

/* What a limit costs beyond its default, which the context's own size covers. */
static size_t limit_cost(int limit, size_t value) {
    if (limit > LIMIT_HEAP || value <= default_limits[limit]) return 0;
    return round_up(times(value - default_limits[limit], limit == LIMIT_STACK ? RESIDENT_THREADS : 1), LARGE_PAGE);
}

CALL(cuCtxSetLimit, int limit, size_t value) {
    ENTER(NEEDS_CONTEXT);
    if (limit < 0 || limit >= LIMIT_COUNT) return UNSUPPORTED_LIMIT;
    struct context *context = context_current();
    size_t before = limit_cost(limit, context->limits[limit]), after = limit_cost(limit, value);
    if (after > before)
        TRY(device_take(context->device, after - before));
    else
        device_give_back(context->device, before - after);
    context->overhead += after - before;
    context->limits[limit] = value;
    return OK;
}

CALL(cuCtxGetLimit, size_t *value, int limit) {
    ENTER(NEEDS_CONTEXT);
    if (limit < 0 || limit >= LIMIT_COUNT) return UNSUPPORTED_LIMIT;
    *value = context_current()->limits[limit];
    return OK;
}

static int set_peer_access(void *handle, bool enable) {
    struct context *context = context_current(), *peer = object_find(handle, CONTEXT);
    if (!peer) return INVALID_CONTEXT;
    if (peer->device == context->device) return INVALID_DEVICE;
    uint64_t bit = (uint64_t)1 << peer->device;
    if (enable == ((context->peers & bit) != 0)) return enable ? PEER_ALREADY_ENABLED : PEER_NOT_ENABLED;
    context->peers ^= bit;
    return OK;
}

CALL(cuCtxEnablePeerAccess, void *peer, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    return flags ? INVALID_VALUE : set_peer_access(peer, true);
}

CALL(cuCtxDisablePeerAccess, void *peer) {
    ENTER(NEEDS_CONTEXT);
    return set_peer_access(peer, false);
}

int context_grow(size_t bytes) {
    ENTER_AS(NULL, NEEDS_CONTEXT);
    TRY(take_unseen(context_current()->device, bytes));
    context_current()->overhead += bytes;
    return OK;
}
