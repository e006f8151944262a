/* Initialisation, and the checks that every driver call starts with. */
#include "sim/common/errors.h"
#include "sim/driver/driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialized, forked;
static _Atomic int sticky_error;
static _Thread_local int next_failure;

void fail_next_call(int code) { next_failure = code; }

void stick(int code) {
    if (!sticky_error && error_is_sticky(code)) sticky_error = code;
}

/* A tool that wraps the call that is meant to fail may ask its own questions first. */
static bool is_question(const char *name) {
    return strstr(name, "Get") || strstr(name, "Capturing") || strstr(name, "CaptureMode") || strstr(name, "TotalMem");
}

static int check(const char *name, enum needs needs) {
    if (needs >= NEEDS_INIT && !initialized) return NOT_INITIALIZED;
    if (needs >= NEEDS_HEALTH) TRY(sticky_error);
    if (needs >= NEEDS_CONTEXT) TRY(context_status());
    if (!name) return OK; /* a private call */
    int injected = sim_injected(name);
    if (next_failure && !is_question(name)) {
        injected = next_failure;
        next_failure = OK;
    }
    stick(injected);
    return injected;
}

struct admission driver_enter(const char *name, enum needs needs) {
    /* Before the lock, which another thread may have held at the fork. */
    if (forked) return (struct admission){needs == NEEDS_NOTHING ? OK : NOT_INITIALIZED, false};
    pthread_mutex_lock(&lock);
    return (struct admission){check(name, needs), true};
}

void vramtrace_look_at_card(void) __attribute__((weak, visibility("default")));

static _Thread_local bool has_grown;

/* The recorder looks only every few seconds, and a whole trial may be shorter than that. */
int take_unseen(int device, size_t bytes) {
    TRY(device_take(device, bytes));
    has_grown |= bytes > 0;
    return OK;
}

void driver_leave(struct admission *entry) {
    if (entry->locked) pthread_mutex_unlock(&lock);
    if (!has_grown) return;
    has_grown = false;
    if (vramtrace_look_at_card) vramtrace_look_at_card();
}

static void mark_forked(void) { forked = true; }

CALL(cuInit, unsigned flags) {
    if (forked) return NOT_INITIALIZED;
    ENTER(NEEDS_NOTHING);
    if (flags) return INVALID_VALUE;
    if (initialized) return OK;
    TRY(devices_discover());
    if (!ledger_join()) return OPERATING_SYSTEM;
    pthread_atfork(NULL, NULL, mark_forked);
    initialized = true;
    return OK;
}

CALL(cuDriverGetVersion, int *version) {
    ENTER(NEEDS_NOTHING);
    if (!version) return INVALID_VALUE;
    *version = sim_settings()->driver_version;
    return OK;
}

CALL(cuGetErrorName, int code, const char **name) {
    TRY(sim_injected(__func__));
    const struct error_text *text = error_text(code);
    *name = text ? text->driver_name : NULL;
    return *name ? OK : INVALID_VALUE;
}

CALL(cuGetErrorString, int code, const char **message) {
    TRY(sim_injected(__func__));
    const struct error_text *text = error_text(code);
    *message = text && text->driver_name ? text->message : NULL;
    return *message ? OK : INVALID_VALUE;
}

CALL(cuProfilerStart, void) {
    ENTER(NEEDS_CONTEXT);
    return OK;
}

CALL(cuProfilerStop, void) {
    ENTER(NEEDS_CONTEXT);
    return OK;
}
