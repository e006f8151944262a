#include "record/census/census.h"

#include "base/size.h"
#include "base/system.h"
#include "record/census/copy.h"
#include "record/census/cost.h"
#include "record/census/endings.h"
#include "record/census/findings.h"
#include "record/core/events.h"
#include "record/core/helpers.h"
#include "record/core/recorder.h"
#include "record/core/settings.h"
#include "record/python/stack.h"
#include "record/python/torch_library.h"
#include "record/stacks/stacks.h"
#include "trace/header.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BURST = 16, THEN_EVERY_MS = 60000, SETTLING_MS = 40, POLL_MS = 2 };
enum { COPY_WAIT_MS = 100, GIL_WAIT_MS = 4500, SEARCH_WAIT_MS = 120000 };

/* A copy that learns so soon that the job is ending searches as far as the job itself could. */
enum { EARLY_MS = 400 };

static struct python_api python;

static struct {
    atomic_bool has_thread, is_job_ending, is_searching_in_place;
    /* The numbers of censuses: the last of all, the last that is to have a copy, and how far that has got. */
    _Atomic uint64_t latest, requested, copied, being_searched, finished;
    /* Those of the last failure, and of the last whose names cannot be bettered. */
    _Atomic uint64_t of_failure, named, partly_named, tried_by_thread;
    _Atomic uint64_t free_from; /* each copy moves this time on */
    _Atomic uint64_t thread, code;
    _Atomic pid_t task;
    _Atomic unsigned trace;
    void *exception; /* of a thread that is ending, while it waits for the copy */
} census;

static void forget_census(void) { memset(&census, 0, sizeof census); }
ON(fork, forget_census);

static void tell_readers(uint64_t is_taking) {
    if (own_trace_path()) TRACE_HEADER_SET(own_trace_path(), is_taking_census, is_taking);
}

static void record_end(uint64_t number, struct census_record end) {
    RECORD(RECORD_CENSUS, census, number, end.state, end.may_train, end.is_in_train_mode, end.gradients_to_come,
           end.state_to_come, end.traits);
}

/* The failing thread builds its message, and then waits for the GIL. Until then it may hold malloc's lock. */
static void let_job_settle(void) {
    char stat[128];
    for (uint64_t until = steady_clock_ms() + SETTLING_MS; steady_clock_ms() < until; sleep_ms(1)) {
        read_process_file(census.task, "stat", stat, sizeof stat);
        if (!strstr(stat, ") R")) return;
    }
}

static bool make_copy(struct copy *copy) {
    if (!python.Py_IsInitialized()) return false;
    int gil = python.PyGILState_Ensure();
    let_job_settle();
    copy->search.exception = census.exception;
    bool has_started = is_recording() && !census.is_job_ending && !census.is_searching_in_place && start_copy(copy);
    python.PyGILState_Release(gil);
    return has_started;
}

static struct census_record search_copy(struct copy *copy, uint64_t number) {
    unsigned trace = trace_number;
    enum census_state state = make_copy(copy) ? CENSUS_BEGUN : CENSUS_FAILED;
    if (state == CENSUS_BEGUN) census.being_searched = number;
    census.copied = number;
    bool has_had_all_it_can = false;
    for (uint64_t start = steady_clock_ms(); state == CENSUS_BEGUN; sleep_ms(POLL_MS)) {
        has_had_all_it_can |= census.is_job_ending && steady_clock_ms() - start < EARLY_MS;
        state = census.requested == number ? tend_copy(copy, census.is_job_ending) : CENSUS_FAILED;
    }
    if (state != CENSUS_WHOLE || trace != trace_number) return (struct census_record){.state = state};
    struct census_record end = record_findings(&copy->exchange->findings);
    if (end.state == CENSUS_CUT_SHORT) census.partly_named = number;
    if (end.state == CENSUS_WHOLE || (end.state == CENSUS_CUT_SHORT && has_had_all_it_can)) census.named = number;
    return end;
}

/* Returns whether it is worth another try. */
static bool take_census(uint64_t number, bool is_last_try) {
    unsigned trace = trace_number;
    struct copy copy = {.search = {&python, AT_FAILURE, census.thread, census.code}};
    struct census_record end = {.state = judge_copying()};
    bool tries_again = false;
    if (end.state == CENSUS_BEGUN && prepare_copy(&copy)) {
        end = search_copy(&copy, number);
        tries_again = copy.exchange->is_stuck && !is_last_try && !census.is_job_ending;
        end_copy(&copy);
    }
    census.being_searched = 0;
    census.copied = tries_again ? 0 : number;
    if (end.state == CENSUS_BEGUN) end.state = CENSUS_FAILED;
    if (!tries_again && trace == trace_number) record_end(number, end);
    return tries_again;
}

static void *serve_requests(void *unused) {
    pthread_setname_np(pthread_self(), "vramtrace");
    do {
        for (uint64_t number; (number = census.requested) != census.finished; census.finished = number)
            if (take_census(number, false)) take_census(number, true);
        tell_readers(false);
        census.has_thread = false;
    } while (census.requested != census.finished && !atomic_exchange(&census.has_thread, true));
    return unused;
}

/* With the GIL, which our thread needs to make the copy. */
static void wait_for_copy(unsigned most_ms) {
    if (census.copied == census.requested) return;
    void *thread = python.PyEval_SaveThread();
    for (uint64_t until = steady_clock_ms() + most_ms; census.copied != census.requested && steady_clock_ms() < until;)
        sleep_ms(1);
    python.PyEval_RestoreThread(thread);
}

/* Python's main thread runs this at its next chance, and before it shuts down at the latest. Without it the job could
 * drop its frames before our thread had had a turn. */
static int after_request(void *unused) {
    (void)unused;
    watch_shutdown();
    wait_for_copy(COPY_WAIT_MS);
    return 0;
}

void await_census(void) {
    for (uint64_t start = steady_clock_ms(); census.has_thread; sleep_ms(POLL_MS))
        if (steady_clock_ms() - start > (census.copied == census.requested ? SEARCH_WAIT_MS : GIL_WAIT_MS)) return;
}

static void search_in_place(enum occasion occasion, void *exception, uint64_t number) {
    enum { LEAST_ROOM_MIB = 32 };
    uint64_t room = host_memory_room();
    struct findings *findings = room > LEAST_ROOM_MIB * MIB ? calloc(1, sizeof *findings) : NULL;
    if (!findings) return;
    struct allowance allowance = {(int64_t)(room / 2), occasion == AS_JOB_ENDS};
    bool needs_failure = job_has_outlived_failure || census.partly_named == number;
    struct search search = {&python, occasion, census.thread, census.code, exception, needs_failure, &allowance};
    tell_readers(true);
    if (run_search(&search, findings)) {
        void *thread = python.PyEval_SaveThread();
        await_census(); /* of another failure, whose findings must not mix with these */
        record_end(number, record_findings(findings));
        python.PyEval_RestoreThread(thread);
        if (occasion == AS_JOB_ENDS) census.named = number;
    }
    tell_readers(census.has_thread);
    free(findings);
}

static void on_ending(enum occasion occasion, void *exception) {
    if (census.is_searching_in_place) return;
    if (occasion == AS_JOB_ENDS) census.is_job_ending = true;
    census.exception = exception;
    wait_for_copy(GIL_WAIT_MS);
    census.exception = NULL;
    if (occasion == AS_JOB_ENDS) await_census();
    uint64_t number = census.of_failure;
    if (!is_recording() || census.trace != trace_number || number == census.named || !number ||
        census.being_searched == number)
        return;
    if (occasion == AS_THREAD_ENDS && atomic_exchange(&census.tried_by_thread, number) == number) return;
    if (atomic_exchange(&census.is_searching_in_place, true)) return;
    search_in_place(occasion, exception, number);
    census.is_searching_in_place = false;
}

static bool is_within_budget(void) {
    uint64_t now = steady_clock_ms(), free_from = census.free_from > now ? census.free_from : now;
    if (free_from - now > (BURST - 1) * (uint64_t)THEN_EVERY_MS) return false;
    census.free_from = free_from + THEN_EVERY_MS;
    return true;
}

static enum census_state admit_request(void) {
    enum { OLDEST_PYTHON = 8, OLDEST_TORCH = 200 };
    if (settings()->skips_census) return CENSUS_TURNED_OFF;
    if (python_minor_version() < OLDEST_PYTHON || is_python_free_threaded() || is_torch_before(OLDEST_TORCH) ||
        !find_python_api(&python))
        return CENSUS_UNSUPPORTED;
    return python.Py_IsInitialized() ? CENSUS_BEGUN : CENSUS_FAILED;
}

static enum census_state ask_for_copy(uint64_t number) {
    if (!is_within_budget()) return CENSUS_TOO_MANY;
    census.requested = number;
    tell_readers(true);
    if (atomic_exchange(&census.has_thread, true) || start_thread(serve_requests) == 0) return CENSUS_BEGUN;
    census.copied = census.finished = number;
    census.has_thread = false;
    tell_readers(false);
    return CENSUS_FAILED;
}

static void begin_census(bool is_for_failure) {
    if (!is_recording() || !is_torch_found()) return;
    enum census_state state = admit_request();
    uint64_t number = state == CENSUS_BEGUN ? ++census.latest : 0;
    record_end(number, (struct census_record){.state = state});
    if (!number) return;
    census.thread = (uint64_t)pthread_self();
    census.task = (pid_t)syscall(SYS_gettid);
    census.code = innermost_python_code();
    if (is_for_failure) {
        census.trace = trace_number;
        census.of_failure = number;
        job_has_outlived_failure = false;
    }
    watch_endings(&python, on_ending);
    if ((state = ask_for_copy(number)) != CENSUS_BEGUN) record_end(number, (struct census_record){.state = state});
    if (state != CENSUS_TOO_MANY) python.Py_AddPendingCall(after_request, NULL);
}

void request_census(void) { begin_census(false); }

static void name_failure(void) { begin_census(true); }
ON(failure, name_failure);
