/* How every simulated library defines its entry points, and how --sim-fail reaches them. */
#ifndef VRAMTRACE_SIM_CALLS_H
#define VRAMTRACE_SIM_CALLS_H

#include <stdlib.h>

#include "sim/common/abi.h"
#include "sim/common/state.h"

#define EXPORT __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define MEBIBYTE ((size_t)1 << 20)

struct sim_call {
    const char *name;
    void *function;
};

/* Begins the definition of an entry point that returns a status, and lists it for the resolver and --sim-fail. */
#define CALL(name, ...)                                                           \
    EXPORT int name(__VA_ARGS__);                                                 \
    static const struct sim_call name##_listing                                   \
        __attribute__((used, section("sim_calls"), aligned(16))) = {#name, name}; \
    int name(__VA_ARGS__)

/* A second name for an entry point whose older or newer version takes the same arguments. */
#define SAME_CALL(name, as)                                 \
    EXPORT __typeof__(as) name __attribute__((alias(#as))); \
    static const struct sim_call name##_listing __attribute__((used, section("sim_calls"), aligned(16))) = {#name, name}

/* An entry point that exists so that programs load, and that says so and fails when it is called. It is weak, so
 * that a real definition can take its place in the one runtime that has it. */
#define UNIMPLEMENTED(name, status)                       \
    EXPORT __attribute__((weak)) int name(void) {         \
        static _Atomic bool warned;                       \
        return sim_unimplemented(#name, &warned, status); \
    }

#define TRY(expression)                    \
    do {                                   \
        int try_status = (expression);     \
        if (try_status) return try_status; \
    } while (0)

#define UNPACK(...) __VA_ARGS__

/* This library's entry point of exactly that name, or NULL. */
void *sim_find_call(const char *name);

/* Counts a call, and returns the code that --sim-fail wants from it, or 0. */
int sim_injected(const char *name);

int sim_unimplemented(const char *name, _Atomic bool *warned, int status);

/* Zeroed memory for the simulator's own books. It cannot carry on without them, so this aborts on failure. */
void *sim_allocate(size_t bytes) __attribute__((malloc, returns_nonnull));
#define NEW(type) ((type *)sim_allocate(sizeof(type)))

/* Saturates, so that an absurd size fails as too large instead of wrapping round to a small one. */
static inline size_t round_up(size_t bytes, size_t unit) {
    return bytes > SIZE_MAX - unit ? SIZE_MAX / unit * unit : (bytes + unit - 1) / unit * unit;
}

static inline size_t plus(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }
static inline size_t times(size_t a, size_t b) { return b && a > SIZE_MAX / b ? SIZE_MAX : a * b; }
static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }

#endif
