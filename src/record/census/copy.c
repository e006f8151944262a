#include "record/census/copy.h"

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "record/core/helpers.h"
#include "record/core/imports.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { TICK_US = 4000, STUCK_TICKS = 200, TICKS_PER_MEASURE = 64, MOST_CPU_SECONDS = 30, CLOSE_RANGE = 436 };
enum { SILENT_MS = 10000, ROOM_EVERY_MS = 50 };

/* The search is told to finish while it still has the reserve to do that with. */
enum { MOST_MIB = 224, RESERVE_MIB = 32, LEAST_ROOM_MIB = 128 };

static struct exchange *exchange_of_copy;

static _Noreturn void leave(enum census_state state) {
    exchange_of_copy->state = state;
    for (;;) syscall(SYS_exit_group, 0);
}

static uint64_t faults_in(const struct rusage *usage) { return (uint64_t)(usage->ru_minflt + usage->ru_majflt); }

/* Whichever of the two writes to a page, the copy is left with one of its own. Counting those takes long, so between
 * two counts every page fault of either is taken to have made one. */
static void keep_within_memory(const struct rusage *usage) {
    static uint64_t counted_bytes, faults_at_count;
    struct exchange *exchange = exchange_of_copy;
    uint64_t page = (uint64_t)getpagesize(), faults = faults_in(usage) + exchange->faults_of_job;
    if (!faults_at_count || exchange->ticks % TICKS_PER_MEASURE == 0 ||
        counted_bytes + (faults - faults_at_count) * page * 3 > exchange->most_bytes) {
        char sums[1024];
        read_process_file(SELF, "smaps_rollup", sums, sizeof sums);
        counted_bytes = number_after(sums, "Private_Dirty:") << 10;
        faults_at_count = faults;
        faults = faults_in(usage) + exchange->faults_of_job;
    }
    int64_t left = (int64_t)(exchange->most_bytes - counted_bytes);
    if (left < (int64_t)((faults - faults_at_count) * page)) leave(CENSUS_NO_ROOM);
    exchange->allowance.spare_bytes = left - (int64_t)(RESERVE_MIB * MIB);
}

/* A lock that another thread held as the copy was made stays held, and the copy then sleeps from tick to tick. One that
 * only gets no turn on a busy machine does not sleep. A tick without sleep shows no progress: the one before it may
 * have spent all the time counting pages. */
static bool is_stuck(const struct rusage *usage) {
    static struct rusage last;
    static unsigned idle_ticks;
    idle_ticks = faults_in(usage) == faults_in(&last) ? idle_ticks + (usage->ru_nvcsw > last.ru_nvcsw) : 0;
    last = *usage;
    return idle_ticks >= STUCK_TICKS;
}

static void on_signal(int number) {
    int saved_errno = errno;
    struct exchange *exchange = exchange_of_copy;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    exchange->ticks++;
    exchange->is_stuck = is_stuck(&usage);
    if (number != SIGALRM || exchange->is_stuck || pthread_mutex_trylock(&exchange->wanted) != EBUSY ||
        usage.ru_utime.tv_sec + usage.ru_stime.tv_sec > MOST_CPU_SECONDS)
        leave(CENSUS_FAILED);
    keep_within_memory(&usage);
    errno = saved_errno;
}

static void set_limits(void) {
    /* If host RAM runs out, the kernel is to pick us. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY);
    (void)!write(score, "1000", strlen("1000"));
    if (syscall(CLOSE_RANGE, 0, ~0U, 0) != 0)
        for (int fd = 0; fd < 1 << 16; fd++) close(fd);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_NAME, "vramtrace-names", 0, 0, 0);
    static const int numbers[] = {SIGALRM, SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
        sigaddset(&handled, numbers[i]);
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, TICK_US}, {0, TICK_US}}, NULL);
}

static _Noreturn void search(const struct copy *copy) {
    exchange_of_copy = copy->exchange;
    set_limits();
    uintptr_t page = (uintptr_t)getpagesize();
    for (size_t i = 0; i < copy->patch_count; i++)
        if (mprotect((void *)((uintptr_t)copy->patches[i].slot / page * page), page, PROT_READ | PROT_WRITE) == 0)
            *copy->patches[i].slot = copy->patches[i].replacement;
    leave(run_search(&copy->search, &copy->exchange->findings) ? CENSUS_WHOLE : CENSUS_FAILED);
}

static int succeed(void) { return 0; }

/* The GIL's waiters are not in the copy, and it would wait for them whenever it let go of the GIL. Python's own repair
 * after a fork runs the job's handlers and frees the other threads' frames. With one thread, no lock is needed. */
static void note_patch(void *data, const struct loaded *library, const struct imports *imports, size_t symbol,
                       void **slot) {
    (void)library;
    struct copy *copy = data;
    if (copy->patch_count < COUNT_OF(copy->patches) && (starts_with(import_name(imports, symbol), "pthread_cond_") ||
                                                        starts_with(import_name(imports, symbol), "pthread_mutex_"))) {
        copy->patches[copy->patch_count].slot = slot;
        copy->patches[copy->patch_count++].replacement = succeed;
    }
}

static void count_faults(struct exchange *exchange) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0) exchange->faults_of_job = faults_in(&usage);
}

bool prepare_copy(struct copy *copy) {
    struct exchange *exchange = mmap(NULL, sizeof *exchange, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (exchange == MAP_FAILED) return false;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(&exchange->wanted, &kind) != 0 || pthread_mutex_lock(&exchange->wanted) != 0) {
        munmap(exchange, sizeof *exchange);
        return false;
    }
    exchange->most_bytes = MOST_MIB * MIB;
    exchange->allowance.spare_bytes = (MOST_MIB - RESERVE_MIB) * MIB;
    count_faults(exchange);
    copy->exchange = exchange;
    copy->search.allowance = &exchange->allowance;
    visit_imports_around((uintptr_t)copy->search.python->PyEval_SaveThread, note_patch, copy);
    return true;
}

/* Not fork, which runs the job's handlers and ends in a SIGCHLD. */
static int clone_and_search(void *copy) {
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (!child) search(copy);
    ((struct copy *)copy)->child = child;
    return 0;
}

bool start_copy(struct copy *copy) {
    copy->child = -1;
    if (adopts_orphans()) {
        clone_and_search(copy);
        return copy->child > 0;
    }
    /* The go-between runs lower on this thread's stack, as Python checks that it is on its own. */
    enum { OWN_FRAMES = 16 << 10 };
    pid_t between =
        clone(clone_and_search, (char *)__builtin_frame_address(0) - OWN_FRAMES, CLONE_VM | CLONE_VFORK, copy);
    if (between > 0) syscall(SYS_wait4, between, NULL, __WCLONE, NULL);
    bool has_started = copy->child > 0;
    copy->child = 0;
    return has_started;
}

enum census_state tend_copy(struct copy *copy, bool is_job_ending) {
    struct exchange *exchange = copy->exchange;
    count_faults(exchange);
    uint64_t now = steady_clock_ms();
    if (is_job_ending && !exchange->allowance.is_job_ending) {
        uint64_t more = host_memory_room() / 2;
        exchange->most_bytes += more;
        exchange->allowance.spare_bytes += (int64_t)more;
        exchange->allowance.is_job_ending = true;
    }
    if (exchange->state != CENSUS_BEGUN) return exchange->state;
    if (now - copy->room_seen_at > ROOM_EVERY_MS) { /* other ranks have copies too */
        copy->room_seen_at = now;
        if (host_memory_room() < LEAST_ROOM_MIB * MIB) return CENSUS_NO_ROOM;
    }
    if (!copy->ticks_seen_at || exchange->ticks != copy->ticks_seen) {
        copy->ticks_seen = exchange->ticks;
        copy->ticks_seen_at = now;
    }
    return now - copy->ticks_seen_at > SILENT_MS ? CENSUS_FAILED : CENSUS_BEGUN; /* it has been killed */
}

void end_copy(struct copy *copy) {
    pthread_mutex_unlock(&copy->exchange->wanted);
    if (copy->child > 0) syscall(SYS_wait4, copy->child, NULL, __WCLONE, NULL);
    munmap(copy->exchange, sizeof *copy->exchange);
}
