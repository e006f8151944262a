#define HASH_NONFATAL_OOM 1

#include "record/core/recorder.h"

#include "base/hash.h"
#include "base/system.h"
#include "record/core/bus_guard.h"
#include "trace/header.h"
#include "trace/slots.h"
#include "trace/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Past this the table starts again, which bounds our memory and only repeats definitions. */
enum { MAX_REMEMBERED_BYTES = 8 << 20 };

enum { NOT_HELD_OFF = -1, ROOM_FOR_AN_EVENT = 1024, WIPED_PAGE = 4096 };

struct definition {
    UT_hash_handle hh;
    uint32_t id;
    char bytes[];
};

_Thread_local struct thread_state this_thread;
HOT_DATA _Atomic enum recorder_state recorder_state;
HOT_DATA atomic_uint trace_number;
HOT_DATA enum stack_mode stack_mode;

/* The kernel clears this page in any child. One made by _Fork or a raw clone runs no fork handler, and would otherwise
 * write into its parent's trace. */
static struct {
    _Alignas(WIPED_PAGE) bool owns_trace;
    uint64_t clock_offset;
} wiped;

/* What an append changes is in one cache line, which is all that threads pass between them. */
static HOT_DATA struct {
    _Alignas(64) atomic_bool is_locked;
    int cancel_state;
    struct trace_writer writer;
} shared = {.cancel_state = NOT_HELD_OFF};

static struct trace_writer *const writer = &shared.writer;
static pid_t owner;
static struct definition *definitions[RECORD_NUMBERS];
static uint32_t last_id[RECORD_NUMBERS];
static size_t remembered_bytes;
static bool is_visiting;

/* About as long as an append takes. A waiter that looked sooner would take the holder's cache line from it. */
static void relax(void) {
    for (int i = 0; i < 8; i++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        __asm__ volatile("isb");
#endif
    }
}

/* It is held for nanoseconds, but for a new chunk or stack, so waiters look again rather than being woken. A mutex's
 * release would stall until the record's own stores had reached the cache. */
static __attribute__((noinline)) void wait_for_lock(void) {
    enum { SPINS = 250, SLEEP_NS = 20000 };
    int saved_errno = errno;
    for (unsigned tries = 0; shared.is_locked || atomic_exchange(&shared.is_locked, true); tries++)
        if (tries < SPINS)
            relax();
        else /* libc's sleep would be a cancellation point */
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    errno = saved_errno;
}

static inline void lock(void) {
    if (atomic_exchange_explicit(&shared.is_locked, true, memory_order_acquire)) wait_for_lock();
}

/* Writing to the file is a cancellation point, and a thread cancelled there would keep the lock for good. Holding that
 * off costs too much for every event, so the lock's holder does it when it may come to a system call. */
static __attribute__((noinline)) void hold_off_cancellation(void) {
    if (shared.cancel_state == NOT_HELD_OFF) pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shared.cancel_state);
}

static inline void unlock(void) {
    int state = shared.cancel_state;
    if (state != NOT_HELD_OFF) shared.cancel_state = NOT_HELD_OFF;
    atomic_store_explicit(&shared.is_locked, false, memory_order_release);
    if (state != NOT_HELD_OFF) pthread_setcancelstate(state, NULL);
}

static uint64_t coarse_clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void write_property(enum property key, const char *value) {
    APPEND(RECORD_PROPERTY, property, trace_string(property_key(key)), trace_string(value));
}

void lock_for_start(void) {
    this_thread.locked = true;
    lock();
    hold_off_cancellation();
}

void unlock_after_start(void) {
    unlock();
    this_thread.locked = false;
}

/* Once for each tick of the clock, and at every event of a thread that blocks the signal. */
static __attribute__((noinline)) void look_at_thread(uint64_t now) {
    if (!this_thread.id) {
        this_thread.id = (uint32_t)syscall(SYS_gettid);
        this_thread.is_main = this_thread.id == (uint32_t)getpid();
    }
    this_thread.blocks_bus = writer->mapped && blocks_bus();
    this_thread.looked_at = this_thread.blocks_bus ? 0 : now;
    if (this_thread.blocks_bus) set_bus_blocked(false);
}

bool trace_lock(void) {
    if (!is_recording() || this_thread.locked || !wiped.owns_trace) return false;
    uint64_t now = coarse_clock_ms() + wiped.clock_offset;
    this_thread.locked = true; /* first, in case a signal handler comes back here */
    if (now != this_thread.looked_at) look_at_thread(now);
    lock();
    if (!writer->mapping || writer->is_spooling || writer->used + ROOM_FOR_AN_EVENT > writer->capacity)
        hold_off_cancellation();
    if (now > writer->time || this_thread.id != writer->thread) trace_write_context(writer, now, this_thread.id);
    return true;
}

static __attribute__((cold)) void give_up(void) {
    hold_off_cancellation();
    recorder_state = RECORDER_OFF;
    TRACE_HEADER_SET(writer->path, stopped, writer->error);
    warn("cannot add to %s: %s. The job runs on, unrecorded.", writer->path, why_writing_failed(writer->error));
}

bool abandon_mapping_at(const void *address) {
    uint8_t *chunk = writer->mapping;
    if (!this_thread.locked || !chunk || (uintptr_t)address - (uintptr_t)chunk >= TRACE_SLOT) return false;
    writer->error = TRACE_OVERWRITTEN;
    return mmap(chunk, TRACE_SLOT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == chunk;
}

void trace_unlock(void) {
    if (writer->error && recorder_state == RECORDER_ON) give_up();
    unlock();
    if (this_thread.blocks_bus) set_bus_blocked(true);
    this_thread.locked = false;
}

void trace_append(enum record_type type, const void *fields, size_t size) {
    trace_write_fields(writer, type, fields, size);
}

static inline void put_in_chunk(struct short_record record) {
    uint8_t *at = writer->mapping + writer->used;
    writer->used += size_of_short(record);
    put_short(at, record);
    __atomic_store_n(at, (uint8_t)record.words[0], __ATOMIC_RELEASE);
}

HOT bool append_words(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth) {
    if (!is_recording() || this_thread.locked || !wiped.owns_trace) return false;
    /* If so, this thread has a record at this tick of the clock, and does not block SIGBUS. */
    if (coarse_clock_ms() + wiped.clock_offset != this_thread.looked_at) return false;
    this_thread.locked = true;
    atomic_signal_fence(memory_order_seq_cst);
    lock();
    bool has_room = writer->mapping && !writer->error && writer->used + ROOM_FOR_AN_EVENT <= writer->capacity;
    if (has_room) {
        if (writer->thread != this_thread.id) put_in_chunk(short_row(RECORD_THREAD, writer->thread = this_thread.id));
        put_in_chunk((struct short_record){{first, second, third, fourth}});
    }
    atomic_store_explicit(&shared.is_locked, false, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.locked = false;
    return has_room;
}

void flush_trace(void) {
    if (!trace_lock()) return;
    trace_writer_settle(writer);
    trace_unlock();
}

static void forget_definitions(void) {
    for (size_t type = 0; type < COUNT_OF(definitions); type++) {
        struct definition *entry = definitions[type], *next;
        HASH_CLEAR(hh, definitions[type]);
        for (; entry; entry = next) {
            next = entry->hh.next;
            free(entry);
        }
    }
    remembered_bytes = 0;
}

int open_trace_file(const char *folder, const struct trace_header *header, enum write_mode writes) {
    forget_definitions();
    memset(last_id, 0, sizeof last_id);
    may_map_trace = guard_bus;
    if (!trace_writer_open(writer, folder, header, writes)) return writer->error;
    if (sysconf(_SC_PAGESIZE) == WIPED_PAGE) madvise(&wiped, sizeof wiped, MADV_WIPEONFORK);
    wiped.owns_trace = true;
    wiped.clock_offset = wall_clock_ms() - coarse_clock_ms(); /* not the start time, as opening can be slow */
    owner = getpid();
    trace_number++;
    return 0;
}

uint32_t trace_define(enum record_type type, const void *bytes, size_t size) {
    struct definition *entry;
    HASH_FIND(hh, definitions[type], bytes, size, entry);
    if (entry) return entry->id;
    if (last_id[type] >= TRACE_MAX_DEFINITIONS / 2) return 0; /* the other half is for the appendix */

    hold_off_cancellation();
    if (type == RECORD_STRING)
        trace_write_string(writer, bytes, size);
    else
        trace_write_fields(writer, type, bytes, size);
    uint32_t id = ++last_id[type];

    if ((remembered_bytes += sizeof *entry + size) > MAX_REMEMBERED_BYTES && !is_visiting) forget_definitions();
    entry = malloc(sizeof *entry + size);
    if (!entry) return id;
    entry->id = id;
    memcpy(entry->bytes, bytes, size);
    HASH_ADD(hh, definitions[type], bytes, size, entry);
    if (!entry->hh.tbl) free(entry);
    return id;
}

uint32_t trace_string(const char *text) {
    return text && *text ? trace_define(RECORD_STRING, text, strnlen(text, TRACE_MAX_STRING)) : 0;
}

uint32_t newest_definition(enum record_type type) { return last_id[type]; }

void visit_python_frames(uint32_t file_id, const char *file,
                         void (*visit)(const struct python_frame_record *, const char *file)) {
    is_visiting = true;
    for (const struct definition *entry = definitions[RECORD_PYTHON_FRAME]; entry; entry = entry->hh.next) {
        struct python_frame_record frame;
        memcpy(&frame, entry->bytes, sizeof frame);
        if (frame.file == file_id) visit(&frame, file);
    }
    is_visiting = false;
}

void record_property(enum property key, const char *value) {
    if (!trace_lock()) return;
    write_property(key, value);
    trace_unlock();
}

void write_environment(enum copying when) {
    for (enum property key = 0; key < PROPERTY_COUNT; key++)
        if (property_kinds[key].copying == when && getenv(property_key(key)))
            write_property(key, getenv(property_key(key)));
}

const char *own_trace_path(void) { return owner && owner == getpid() ? writer->path : NULL; }

void stop_recording(void) {
    lock();
    recorder_state = RECORDER_OFF;
    trace_writer_settle(writer);
    trace_writer_close(writer);
    owner = 0;
    unlock();
}

void recorder_forget(void) {
    /* Another thread may have been halfway through anything, so tables are abandoned, not freed. */
    writer->spool = NULL; /* a child does not inherit it */
    if (owner) trace_writer_close(writer);
    bus_guard_forget();
    owner = 0;
    is_visiting = false;
    shared.is_locked = false;
    shared.cancel_state = NOT_HELD_OFF;
    memset(definitions, 0, sizeof definitions);
    memset(last_id, 0, sizeof last_id);
    remembered_bytes = 0;
    this_thread = (struct thread_state){0};
    recorder_state = RECORDER_IDLE;
}
