/* Takes a call from its route in entry.S to its handler, and on to the real function. */
#include "record/hooks/dispatch.h"

#include "base/system.h"
#include "base/text.h"
#include "record/core/loader.h"
#include "record/cuda/api.h"
#include "record/cuda/failures.h"
#include "record/hooks/routes.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

const struct hook hooks[] = {
#define HOOK(library, symbol, since, handler, words) {#symbol, handler, library, since, words},
#include "record/cuda/hook_list.h"
#undef HOOK
};
const size_t hook_count = COUNT_OF(hooks);

static const char *const versions[][VERSIONS_PER_HOOK] = {
    {DRIVER_VERSIONS}, {RUNTIME_VERSIONS}, {CUBLAS_VERSIONS}, {CUBLASLT_VERSIONS}, {CUDNN_VERSIONS}, {NCCL_VERSIONS},
};

/* It repeats what a kernel launch needs of its hook, which spares each launch a cache miss. */
static struct route {
    _Atomic uint16_t hook;
    _Atomic uint8_t words;
    atomic_bool is_only_watched;
    void *_Atomic real; /* set last */
} routes[LOOKUP_ROUTES + COUNT_OF(hooks) * VERSIONS_PER_HOOK];

extern char lookup_route_code[LOOKUP_ROUTES][ROUTE_CODE_SIZE] __attribute__((visibility("hidden")));
_Thread_local uint64_t entered_route;
_Static_assert(COUNT_OF(routes) <= 1 << ROUTE_BITS, "a route's number fits its bits");

static void set_route(struct route *route, const struct hook *hook, void *real) {
    route->hook = (uint16_t)(hook - hooks);
    route->words = (uint8_t)hook->words;
    route->is_only_watched = hook->handler == on_watched;
    route->real = real;
}

const struct hook *find_hook(const char *name) {
    /* Compared by hand: a sanitizer may call dlsym before it has found the real strncmp. */
    const char *rest = name && name[0] == '_' && name[1] == '_' ? name + 2 : name;
    if (!rest || !((rest[0] == 'c' && rest[1] == 'u') || (rest[0] == 'n' && rest[1] == 'c'))) return NULL;
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++)
        if (strcmp(hook->symbol, name) == 0) return hook;
    return NULL;
}

void *wrap(const struct hook *hook, void *real) {
    static atomic_uint taken;
    if (!real || is_our_code(real)) return real;
    for (unsigned i = 0; i < taken && i < LOOKUP_ROUTES; i++)
        if (routes[i].real == real && hooks + routes[i].hook == hook) return lookup_route_code[i];
    unsigned fresh = taken++;
    if (fresh >= LOOKUP_ROUTES) {
        if (fresh == LOOKUP_ROUTES)
            warn("too many copies of CUDA's functions: calls through new ones are not recorded");
        return real;
    }
    set_route(&routes[fresh], hook, real);
    return lookup_route_code[fresh];
}

static __attribute__((cold)) void resolve_export(unsigned number) {
    int saved_errno = errno;
    unsigned export = number - LOOKUP_ROUTES;
    const struct hook *hook = &hooks[export / VERSIONS_PER_HOOK];
    const char *version = versions[hook->library][export % VERSIONS_PER_HOOK];
    set_route(&routes[number], hook, find_next(hook->symbol, starts_with(version, "lib") ? version : NULL));
    errno = saved_errno;
}

/* Also when the thread is cancelled inside the real call. */
static void leave_call(const struct call *call) { this_thread.call = call->outer; }

static __attribute__((noinline)) uintptr_t handle(struct call *call) {
    if (!call->real) /* a job found our export, and has no CUDA */
        return call->hook->handler == on_runtime_error_text ? (uintptr_t) "CUDA is not loaded"
                                                            : CUDA_ERROR_NOT_INITIALIZED;
    call->errno_for_job = errno;
    /* Our own reads and writes are cancellation points, some of them under our locks. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    call->hook->handler(call);
    if (call->status != CUDA_SUCCESS) record_error(call);
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->errno_for_job;
    return call->returned;
}

/* Called from entry.S. */
HOT __attribute__((used)) uintptr_t dispatch(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                                             uintptr_t f, ...) {
    unsigned number = entered_route % (1 << ROUTE_BITS);
    entered_route >>= ROUTE_BITS;
    const struct route *route = &routes[number];
    if (!route->real) resolve_export(number);
    __attribute__((cleanup(leave_call))) struct call call;
    call.real = route->real;
    call.hook = hooks + route->hook;
    call.caller = __builtin_return_address(0);
    call.outer = this_thread.call;
    call.recorded = false;
    this_thread.call = &call;

    uintptr_t *word = call.word;
    word[0] = a, word[1] = b, word[2] = c, word[3] = d, word[4] = e, word[5] = f;
    unsigned count = route->words;
    va_list rest;
    va_start(rest, f);
    for (unsigned i = 6; i < count; i++) word[i] = va_arg(rest, uintptr_t);
    va_end(rest);

    if (route->is_only_watched && call.real) { /* as kernel launches are */
        call.status = (int)(call.returned = call_with(call.real, word, count));
        if (call.status == CUDA_SUCCESS) return CUDA_SUCCESS;
    }
    return handle(&call);
}

/* dispatch has made the call. */
void on_watched(struct call *call) { (void)call; }
