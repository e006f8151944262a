/* The recorder's shared state: the trace, the lock around it, and what each thread is doing. */
#ifndef VRAMTRACE_RECORD_CORE_RECORDER_H
#define VRAMTRACE_RECORD_CORE_RECORDER_H

#include "record/core/warn.h"
#include "trace/format.h"
#include "trace/options.h"
#include "trace/quick.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

/* Runs for every block or kernel. PyTorch sweeps the caches in between, so such code costs by the pages that it
 * touches, and is kept together. */
#define HOT __attribute__((hot))
#define HOT_DATA __attribute__((section("hot_data")))

struct call;
struct new_tensor;

/* Kept small: it comes out of every thread's static TLS. */
struct thread_state {
    uint32_t id;
    bool locked;       /* holds the trace's lock */
    bool new_memory;   /* the driver has given PyTorch memory that no block has used yet */
    uint8_t divisions; /* by which PyTorch's allocator rounds the request */
    bool gave_up;      /* on a request, whose failure has been recorded ahead of PyTorch's own hook */
    bool is_main;      /* false until known */
    bool blocks_bus;
    uint64_t looked_at;    /* when that was last asked */
    struct call *call;     /* the innermost hooked CUDA call in progress */
    uint64_t request;      /* the size that PyTorch's allocator was just asked for */
    uint32_t label;        /* string id */
    uint32_t node_python;  /* the Python frame that last created an autograd node */
    uint32_t torch_number; /* PyTorch's for this thread, or zero until asked */
    uint16_t nodes_run;
    uint8_t last_row;                /* that it looked up, in the table of stacks */
    uint8_t turn;                    /* of the last block, within its operation */
    uint64_t operation;              /* a hash */
    const void *node;                /* the virtual table of the autograd node that is running */
    uint32_t forward;                /* the Python frame that created it */
    const struct new_tensor *making; /* whose storage ATen is about to allocate */
};

extern _Thread_local struct thread_state this_thread;

enum recorder_state { RECORDER_IDLE, RECORDER_ON, RECORDER_OFF };
extern _Atomic enum recorder_state recorder_state;

static inline bool is_recording(void) {
    return atomic_load_explicit(&recorder_state, memory_order_acquire) == RECORDER_ON;
}

/* Counts the traces that this process has begun. */
extern atomic_uint trace_number;

/* The setting, where every block can read it without a call. Valid while recording. */
extern enum stack_mode stack_mode;

/* The lock, whether or not there is a trace. The file is opened under it, which returns an errno or zero. */
void lock_for_start(void);
int open_trace_file(const char *folder, const struct trace_header *, enum write_mode);
void unlock_after_start(void);

void stop_recording(void);

/* False if there is nothing to write to. Call neither the loader nor CUDA until unlocked. */
bool trace_lock(void);
void trace_unlock(void);

/* Takes the lock, and appends with no system call, as nearly every block and free can be. If false, use RECORD. */
bool append_words(uint64_t, uint64_t, uint64_t, uint64_t);

static inline bool append_quickly(struct short_record record) {
    return append_words(record.words[0], record.words[1], record.words[2], record.words[3]);
}

/* Before the process ends. */
void flush_trace(void);

/* These need the lock. */
void trace_append(enum record_type, const void *fields, size_t size);
uint32_t trace_define(enum record_type, const void *bytes, size_t size); /* the id, written out if new */
uint32_t trace_string(const char *text);
uint32_t newest_definition(enum record_type);
void write_property(enum property, const char *value);
void write_environment(enum copying);
void visit_python_frames(uint32_t file_id, const char *file,
                         void (*visit)(const struct python_frame_record *, const char *file));

/* For a signal handler. If the address is in the trace's mapping, it ends the trace and lets the store go on. */
bool abandon_mapping_at(const void *address);

#define APPEND(type, name, ...) trace_append(type, &(struct name##_record){__VA_ARGS__}, sizeof(struct name##_record))
#define DEFINE(type, name, ...) trace_define(type, &(struct name##_record){__VA_ARGS__}, sizeof(struct name##_record))

#define RECORD(type, name, ...)              \
    do {                                     \
        if (trace_lock()) {                  \
            APPEND(type, name, __VA_ARGS__); \
            trace_unlock();                  \
        }                                    \
    } while (0)

void record_property(enum property key, const char *value);

/* NULL unless this very process has a trace: a vfork child shares its parent's memory. */
const char *own_trace_path(void);

/* In a forked child: drops the parent's trace, so that the child may start its own. */
void recorder_forget(void);

#endif
