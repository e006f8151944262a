/* Several threads or requests are in one function at once, and each holds what one call needs. */
#include "diagnose/frameworks.h"
#include "sites/code_kinds.h"

struct call {
    uint32_t thread;
    uint64_t bytes;
};

struct calls {
    uint64_t count, others, each; /* the bytes of all but the one that failed, and the most that any has or wants */
    uint32_t stack;
    bool are_threads;
};

/* What a list or a global keeps may be from a call that has long ended. */
static bool is_of_running_call(const struct card_state *state, const struct block *block) {
    if (block->is_freed || (block->category != CATEGORY_ACTIVATIONS && block->category != CATEGORY_OTHER &&
                            block->category != CATEGORY_KV_CACHE && block->category != CATEGORY_WEIGHTS))
        return false;
    const struct holder *holder = holder_of_block(state, block);
    if (!holder) return block->category != CATEGORY_WEIGHTS;
    const struct link *root = holder->chain.links;
    if (holder->how == HOLD_EXCEPTION) return state->census->is_late; /* that call failed a moment later */
    if (root->kind == ROOT_FORWARD_PASS) return true;
    return holder->how <= HOLD_GRAPH && root->kind == ROOT_LOCAL && !(holder->flags & HOLDER_IS_SHARED) &&
           stack_calls(state->places->catalog, block->stack, "", root->owner);
}

static struct calls count_threads(const struct failure *failure, const char *function) {
    ARRAY(struct call) threads = {0};
    PUSH(threads, (struct call){(uint32_t)failure->incident->thread, failure->request});
    struct calls calls = {.are_threads = true};
    uint64_t largest = 0;
    FOR_EACH (block, failure->state->blocks) {
        if (!block->thread || !stack_calls(&failure->process->catalog, block->stack, "", function) ||
            !is_of_running_call(failure->state, block))
            continue;
        size_t at = 0;
        while (at < threads.count && threads.items[at].thread != block->thread) at++;
        if (at == threads.count) PUSH(threads, (struct call){block->thread, 0});
        threads.items[at].bytes += block->size;
        calls.others += at ? block->size : 0;
        if (block->size > largest) largest = block->size, calls.stack = block->stack;
    }
    FOR_EACH (each, threads) RAISE(calls.each, each->bytes);
    FOR_EACH (each, threads) calls.count += each == threads.items || each->bytes >= calls.each / 100;
    free(threads.items);
    return calls;
}

/* Coroutines share a thread. One plain variable keeps several tensors only if as many calls have it. */
static struct calls count_coroutines(const struct report *report, const struct failure *failure, const char *function) {
    struct calls calls = {0};
    uint64_t bytes = 0;
    FOR_EACH (holder, report->holders.groups) {
        const struct link *root = holder->chain.links;
        if (root->kind != ROOT_LOCAL || holder->chain.count > 1 || holder->how != HOLD_REFERENCE ||
            strcmp(root->owner, function) != 0 || holder->count < 2)
            continue;
        if (!bytes) calls.stack = holder->largest.stack;
        bytes += holder->bytes;
        calls.each += holder->bytes / holder->count;
        RAISE(calls.count, holder->count);
    }
    if (!calls.count || !stack_runs_in(failure->process, failure->incident->stack, "/asyncio/"))
        return (struct calls){0};
    calls.count += place_of(failure->process, calls.stack)->site == failure->place->site;
    calls.others = bytes;
    RAISE(calls.each, failure->request);
    return calls;
}

/* The innermost of the user's functions outside the model that holds nearly all that the calls have, or NULL. */
static const char *find_function(const struct report *report, const struct failure *failure, struct calls *found) {
    const struct catalog *catalog = &failure->process->catalog;
    const char *best = NULL;
    for (enum code_kind kind = CODE_USER; !best && kind <= CODE_PACKAGE; kind++) {
        uint64_t at = failure->place->root_call ? failure->place->root_call : failure->place->python;
        for (; at; at = catalog->python.items[at].caller) {
            const char *function = catalog_text(catalog, catalog->python.items[at].function);
            if (*function == '<' || python_code_kind(catalog_text(catalog, catalog->python.items[at].file),
                                                     failure->process->places.boundary) != kind)
                continue;
            struct calls calls = count_threads(failure, function);
            if (calls.count < 2) calls = count_coroutines(report, failure, function);
            if (calls.count > 1 && calls.others / 10 * 9 > found->others) *found = calls, best = function;
        }
    }
    return best;
}

/* Without names, what ended threads have left behind would pass for running calls. */
static bool may_have_other_calls(const struct failure *failure) {
    if (!failure->incident->thread || !failure->request || !has_findings(failure->state->census)) return false;
    uint64_t others = 0;
    FOR_EACH (block, failure->state->blocks)
        if (block->thread != failure->incident->thread && !place_of(failure->process, block->stack)->in_backward)
            others += block->size;
    return !failure->place->in_backward &&
           (is_share(others, failure, 15) || stack_runs_in(failure->process, failure->incident->stack, "/asyncio/"));
}

bool concurrent_calls_rule(struct report *report, const struct failure *failure) {
    struct calls calls = {0};
    const char *function = may_have_other_calls(failure) ? find_function(report, failure, &calls) : NULL;
    if (!function || !is_share(calls.others, failure, 15) || calls.others < failure->short_by ||
        calls.others < failure->growth.grown / 2)
        return false;
    uint64_t fitting = MINIMUM((calls.others + calls.each + failure->ledger[ROW_FREE]) / calls.each, calls.count - 1);
    blame(report, failure->process, calls.stack, calls.others);
    conclude(report, CAUSE_WORKING_SET,
             "%" PRIu64 " %s were in %s() at once, and at most %" PRIu64 " would fit: one needs at least %s.",
             calls.count, calls.are_threads ? "threads" : "requests", function, fitting, SIZE(calls.each));
    clear_the_request(report, failure);
    PROPOSE(report, limit_calls, AT(failure->incident->stack), .saving = calls.others, .detail = function,
            .figure = fitting);
    report->growth_per_step = 0;
    return true;
}
