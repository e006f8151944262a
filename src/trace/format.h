/* The trace file. docs/contributing/trace-format.md explains the framing; records.h lists the records, whose fields are
 * here. */
#ifndef VRAMTRACE_TRACE_FORMAT_H
#define VRAMTRACE_TRACE_FORMAT_H

#include "trace/records.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACE_MAGIC "VRAMTRC\n"
#define TRACE_VERSION 3
#define TRACE_SUFFIX ".vramtrace"
#define TRACE_SLOT_MAGIC 0x544f4c53u /* "SLOT" */

enum {
    TRACE_MAX_FIELDS = 12,
    TRACE_MAX_TEXT = 4096,           /* in one record */
    TRACE_MAX_STRING = 16 << 20,     /* with all its parts */
    TRACE_MAX_RECORD = 8192,         /* without its type and length */
    TRACE_MAX_DEFINITIONS = 1 << 20, /* of each kind */
    TRACE_MAX_UNPACKED = 16 << 20,   /* for each slot of a pack */
    TRACE_MAX_WINDOW_LOG = 23,       /* of a pack's compression */
    TRACE_SLOT = 64 << 10,           /* a multiple of every page size */
    TRACE_MAX_DEVICES = 64,
    TRACE_MAX_DEPTH = 256, /* frames of each language in a stack */
};

enum trace_ending {
    ENDING_UNKNOWN,
    ENDING_EXIT,
    ENDING_QUICK_EXIT,
    ENDING_SIGNAL,
    ENDING_OOM_KILLER,
    ENDING_EXEC,
    ENDING_DETACHED
};

/* Written after the fact, by the process itself or by a parent that saw it end. */
struct trace_end {
    uint32_t how;  /* enum trace_ending */
    uint32_t code; /* exit status or signal */
    uint64_t time;
};

static inline bool is_good_end(struct trace_end end) {
    return (end.how == ENDING_EXIT || end.how == ENDING_QUICK_EXIT || end.how == ENDING_EXEC ||
            end.how == ENDING_DETACHED) &&
           end.code == 0;
}

/* Times are milliseconds since 1970. */
struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t size;
    uint64_t launch; /* shared by the processes that one command started */
    uint64_t start_time;
    uint64_t pid_space;   /* the boot and pid namespace in which pid means something */
    uint64_t start_ticks; /* tells this process from a later one with its pid */
    uint32_t pid;
    uint32_t alerts;       /* raised by the recorder for each event that may deserve a report */
    uint32_t watcher_done; /* set by the watcher once its last report is out */
    uint32_t stopped;      /* the errno with which recording stopped early */
    struct trace_end end;
    struct trace_end launch_end; /* of the command that `vramtrace run` started */
    uint64_t oom_kills;          /* the cgroup's count when the trace began */
    char host[72];
    uint32_t is_attached;        /* the process was already running */
    uint32_t detach_asked;       /* set from outside */
    uint64_t process_start_time; /* before it read any of its source */
    uint32_t has_appendix;       /* it has its appendix */
    uint32_t compactor;          /* enum compactor_state */
    uint64_t max_size;
    uint64_t first_free;     /* the slot at the head of the queue of free ones */
    uint64_t rearrangements; /* raised before slots are freed, so that a reader who was listing them starts again */
    uint64_t startup_end;    /* the chunks before this one are never dropped */
    uint64_t chunk_count;    /* known once the compactor is done */
    uint64_t reported_up_to; /* the position up to which the watcher has read */
    struct dropped_events {
        uint64_t count, from_time, until_time;
    } dropped;
    /* As the process itself knows them, which an attach from outside its container does not. */
    uint64_t compactor_pid, own_pid, own_pid_space;
    uint64_t snapshot;       /* enum snapshot_flags; zero in a recording */
    uint64_t default_folder; /* a hash of the name that we gave its folder; zero if the user chose one */
    uint64_t is_taking_census;
    uint64_t has_read_neighbours; /* set by the watcher, once it has their commands */
    char notice[160];             /* from the compactor, for the recorder to print once */
    uint64_t spool;               /* the id of the memory in spool.h, plus one */
    /* A byte that is not zero, as of the last failure or the exit. Zeros end a chunk, so only this shows a lost tail.
     */
    struct trace_reach {
        uint64_t chunk, offset; /* in its slot; zero if unknown */
    } reach;
};

enum snapshot_flags {
    SNAPSHOT_IMPORTED = 1,
    SNAPSHOT_HAS_HISTORY = 2,
    SNAPSHOT_STARTS_WARM = 4, /* the records before BASELINE_END restate what was held by then */
    SNAPSHOT_HAS_GAPS = 8,    /* its history does not lead to its final state */
};

/* The process that compresses a long trace, sums it up and bounds its size. */
enum compactor_state { COMPACTOR_NONE, COMPACTOR_RUNNING, COMPACTOR_DONE };

/* The recorder writes numbered chunks, one to a slot. Every other kind is a pack: one zstd frame, in one or more. */
enum slot_kind { SLOT_FREE, SLOT_CHUNK, SLOT_EVENTS, SLOT_SUMMARY, SLOT_DEFINITIONS, SLOT_APPENDIX, SLOT_KINDS };

struct slot_header {
    uint32_t magic;
    uint32_t kind;
    /* A chunk or a pack of events holds the chunks from first up to end. A summary stands for the chunks before first,
     * and needs the first end bytes of the definitions. */
    uint64_t first, end;
    uint64_t time, thread; /* as the records begin. For its thread, a summary has the count of events before it */
    uint64_t next;         /* the slot of the next chunk, once this one is complete; or the next free slot */
    uint32_t part, parts;  /* of a pack */
    uint32_t size;         /* of this part */
    uint32_t raw_size;     /* of the whole pack */
};

enum { SLOT_ROOM = TRACE_SLOT - sizeof(struct slot_header) };

_Static_assert(sizeof(struct trace_header) == 512 && sizeof(struct slot_header) == 64, "the layout is the format");

/* Every record but a string is a row of integers, in the order of its struct. Fields that a record lacks are zero, so
 * new ones go at the end. Names, paths and other text are string ids. */

struct string_record {
    const char *text; /* not terminated, and valid until the next record */
    size_t length;
};

struct empty_record {
    uint64_t nothing;
};

enum python_frame_flags {
    FRAME_ENTRY = 1,     /* native code called the interpreter to run this frame */
    FRAME_TRUNCATED = 2, /* stands for frames past TRACE_MAX_DEPTH */
};

struct python_frame_record {
    uint64_t caller, file, function, line, flags;
    uint64_t module_class; /* of self, in torch.nn.Module's call wrappers */
    uint64_t instruction;  /* tells the operations of one line apart */
};

struct native_frame_record {
    uint64_t caller, module;
    uint64_t address; /* a return address, as the module's file numbers it */
};

struct stack_record {
    uint64_t python, native; /* innermost frames */
    uint64_t label;
    uint64_t node;             /* in a backward pass: the running autograd node's mangled class name */
    uint64_t forward;          /* and the Python frame that created the node */
    uint64_t is_before_attach; /* an attached trace's first stack stands for all that was already there */
    uint64_t is_old;           /* for memory from before a snapshot's history, which comes in no order */
};

struct module_record {
    uint64_t path, build_id;
};

enum { MAX_RANK = 10 };

struct shape_record {
    uint64_t dtype; /* c10::ScalarType */
    uint64_t rank, sizes[MAX_RANK];
};

struct property_record {
    uint64_t key, value;
};

/* What a trace's source can see, unless a blind spot says that it cannot. */
enum sight {
    SEES_SEGMENTS = 1, /* all that the process takes from CUDA, and not PyTorch's share alone */
    SEES_BLOCKS = 2,   /* tensors within PyTorch's segments */
    SEES_PYTHON_LINES = 4,
    SEES_OPERATORS = 8,
    SEES_GRAPHS = 16, /* which blocks are saved for backward, and which line made a node */
    SEES_CARD = 32,   /* its size, and who else is on it */
};

struct blind_spot_record {
    uint64_t unseen; /* enum sight */
};

/* How the card's memory is shared, as far as the recorder could tell. */
enum device_traits {
    DEVICE_UNDER_MPS = 1,
    DEVICE_IS_MIG_SLICE = 2,
    DEVICE_IS_UNIFIED = 4, /* its memory is the host's */
    DEVICE_UNDER_WSL = 8,
    DEVICE_SIZE_UNKNOWN = 16, /* its total is only the most that a snapshot shows PyTorch could have */
};

struct device_record {
    uint64_t device, total, name, uuid;
    uint64_t architecture; /* 86 for compute capability 8.6 */
    uint64_t card;         /* NVML's index plus one */
    uint64_t traits;
};

struct time_record {
    uint64_t elapsed;
};

struct thread_record {
    uint64_t thread;
};

enum memory_kind {
    MEMORY_LINEAR,
    MEMORY_MANAGED,
    MEMORY_POOLED,
    MEMORY_PHYSICAL, /* cuMemCreate; the key is its handle */
    MEMORY_ARRAY,    /* the key is its handle, and the size an estimate */
    MEMORY_GRAPH,    /* all that backs a device's graph allocations; the key is the device plus one */
    MEMORY_PINNED,
    MEMORY_REGISTERED,
    MEMORY_BORROWED, /* another process's or API's */
    MEMORY_KINDS,
};

/* Addresses and handles can be equal numbers, so each has its own space of keys. */
enum key_space { KEY_ADDRESS, KEY_HANDLE, KEY_ARRAY, KEY_GRAPH, KEY_REGISTERED, KEY_SPACES };

enum memory_flags {
    MEMORY_BY_TORCH = 1, /* PyTorch's allocator made the call */
    MEMORY_ON_HOST = 2,
    MEMORY_FROM_BLOCKS = 4, /* a failure of PyTorch's allocator itself, after its retries */
    MEMORY_UNCONFIRMED = 8, /* a failure that may be only a library's probe, or a question about an error's text */
    MEMORY_LENT = 16,       /* a library gave it to PyTorch's allocator, and may take it away under live blocks */
    MEMORY_IN_GRAPH = 32,   /* as BLOCK_IN_GRAPH, for when the allocation is itself the tensor */
    MEMORY_PRIVATE = 64,    /* a segment of a CUDA graph's pool or a MemPool; only in a checkpoint */
};

struct alloc_record {
    uint64_t space, key, size, kind, device, stack, flags, context, pool;
    uint64_t stream;   /* plus one; only in a checkpoint */
    uint64_t instance; /* as in a block's record */
    uint64_t step;     /* only in a checkpoint */
};

/* Frees and unmaps are written before the call, since another thread may get the address at once. */
struct free_record {
    uint64_t space, key;
};

struct retain_record {
    uint64_t handle;
};

/* A size of zero maps the handle into the sparse array whose handle is in address. */
struct map_record {
    uint64_t address, size, handle;
};

struct unmap_record {
    uint64_t address, size;
    uint64_t freed_addresses; /* instead: how many were given back, which unmaps nothing */
};

/* This thread's last free or unmap failed, with this code. */
struct undo_record {
    uint64_t code;
};

struct pool_record {
    uint64_t pool, device, reserved;
};

struct context_record {
    uint64_t context, device;
    uint64_t cost; /* by how much the card's free memory fell meanwhile; zero if unknown */
};

struct context_end_record {
    uint64_t context;
};

/* One for each process that NVML lists, just before the card record. Its command may be the program's name alone. */
struct card_process_record {
    uint64_t pid, bytes, command;
    uint64_t is_command_only; /* in the appendix: the whole command of a process that was listed earlier */
};

struct card_record {
    uint64_t device, free;
    uint64_t withheld; /* how much more NVML called free than CUDA offered this process */
};

struct failure_record {
    uint64_t device; /* plus one; zero if unknown */
    uint64_t size, call, stack, flags;
    uint64_t stream, requested, shape, instance; /* PyTorch only, as in a block */
};

struct error_record {
    uint64_t device; /* plus one; zero if unknown */
    uint64_t call, code, stack;
    uint64_t count; /* routine errors are written only on their 1st, 2nd, 4th... occurrence */
    uint64_t routine;
    uint64_t nested; /* inside a library call, which may yet succeed */
};

enum block_flags {
    BLOCK_IN_GRAPH = 1, /* made by an operation that created an autograd node */
};

struct block_record {
    uint64_t address, size, stack;
    uint64_t slack;    /* size less the requested size, plus one; zero if unknown */
    uint64_t instance; /* a short hash of the innermost torch.nn.Module object */
    uint64_t flags, device;
    uint64_t stream; /* plus one; only in the first block of new memory, which keeps its stream for life */
    uint64_t step;   /* in which it was allocated; only in a checkpoint */
    uint64_t shape;
    uint64_t thread; /* that allocated it; only in a checkpoint */
};

struct block_free_record {
    uint64_t address, size, device;
};

/* PyTorch's own counters after the block record before it. Written when reserved changes.
 * A release that reports no blocks gives allocated alone, before it asks for a segment. */
struct totals_record {
    uint64_t device, allocated, reserved;
};

/* EVENT_WAIT: the next block that this thread frees stays unusable until the event's EVENT_DONE. */
struct event_record {
    uint64_t event;
    uint64_t was_awaited; /* by a flush, rather than found done by a poll */
};

enum allocator_call {
    ALLOCATOR_EMPTY_CACHE, /* of every device; the value is a private pool's id, or zero */
    ALLOCATOR_FRACTION,    /* the value is a double's bits */
    ALLOCATOR_POOL_BEGIN,
    ALLOCATOR_POOL_END,
    ALLOCATOR_POOL_RELEASE,
    ALLOCATOR_CALLS,
};

struct allocator_call_record {
    uint64_t call, device, value, python_frame;
};

/* From PyTorch's snapshot, taken at some time between the start of the trace and its BASELINE_END. */
struct old_memory_record {
    uint64_t is_block, address, size, device, stream;
    uint64_t detail; /* a block's requested size, or an expandable segment's page size */
};

struct baseline_end_record {
    uint64_t failed;
};

/* With no file, the name of a native frame's function. With one, a line of it, innermost inlined function first. */
struct symbol_record {
    uint64_t frame, function, file, line;
};

/* Also from a notebook, as its cells run. Line 0 is then the cell's name. */
struct source_record {
    uint64_t file, line, text;
};

struct node_run_record {
    uint64_t forward;
};

/* A census is a search of Python's heap for what keeps each tensor. Its findings come between its two records.
 * More findings and another end may follow, from a search made as the job ended. */
enum census_state {
    CENSUS_BEGUN,
    CENSUS_WHOLE,
    CENSUS_CUT_SHORT,
    CENSUS_FAILED,
    CENSUS_UNSUPPORTED,
    CENSUS_TOO_MANY,
    CENSUS_TURNED_OFF,
    CENSUS_HEAP_TOO_LARGE, /* this and the next are why the process was not copied */
    CENSUS_TOO_MUCH_PINNED,
    CENSUS_NO_ROOM,
    CENSUS_UNSAFE_KERNEL,
    CENSUS_UNSAFE_LIBRARY,
    CENSUS_STATES,
};

struct census_record {
    uint64_t number, state;
    uint64_t may_train;                        /* it has an optimizer, or its own code asks for gradients */
    uint64_t is_in_train_mode;                 /* it has an optimizer, and all the modules of that are */
    uint64_t gradients_to_come, state_to_come; /* the bytes that its optimizers' weights do not have yet */
    uint64_t traits;
};

enum job_traits {
    JOB_HAS_NO_OPTIMIZER = 1,
    JOB_HAS_NO_BACKWARD_IN_SIGHT = 2, /* no function that is running names a backward pass or a gradient */
    JOB_HAS_NO_LOADER = 4,
    JOB_NAMES_RETAIN_GRAPH = 8, /* in its own code */
};

enum hold { HOLD_REFERENCE, HOLD_VIEW, HOLD_GRAPH, HOLD_EXCEPTION, HOLD_CYCLE, HOLD_NATIVE, HOLDS };

enum holder_flags {
    HOLDER_IS_FINISHED = 1, /* no code that is yet to run reads it */
    HOLDER_IS_LIBRARYS = 4, /* a variable of an installed package */
    HOLDER_IS_SHARED = 8,   /* a function's variable that is not one call's own */
};

/* ROW(kind, its key), in the order of their numbers. A name that was made at run time is left empty. */
/* clang-format off */
#define LINKS(ROW)                                                                                            \
    ROW(ROOT_UNKNOWN,      "unknown")                                                                         \
    ROW(ROOT_LOCAL,        "local")        /* a variable; its owner is the function */                        \
    ROW(ROOT_GLOBAL,       "global")       /* a variable; its owner is the module, unless that is __main__ */ \
    ROW(ROOT_LAST_ERROR,   "last_error")   /* a variable of sys */                                            \
    ROW(ROOT_CLASS,        "class")                                                                           \
    ROW(ROOT_INSTANCE,     "instance")     /* one of a cycle, named by its class */                           \
    ROW(ROOT_TEMPORARY,    "temporary")    /* one that only native code holds, likewise */                    \
    ROW(ROOT_CACHE,        "cache")        /* an lru_cache, by its function's qualified name */               \
    ROW(ROOT_HANDLED,      "handled")      /* the exception that is being handled */                          \
    ROW(ROOT_FRAME,        "frame")        /* in a traceback, by its function */                              \
    ROW(ROOT_FORWARD_PASS, "forward_pass") /* the variables of PyTorch's own layers */                        \
    ROW(ROOT_SMALLER,      "smaller")      /* all the holders that are not listed */                          \
    ROW(STEP_ATTRIBUTE,    "attribute")    /* a step's owner is the class of what has it */                   \
    ROW(STEP_KEY,          "key")                                                                             \
    ROW(STEP_ITEM,         "item")         /* any other part */                                               \
    ROW(STEP_MORE,         "more")         /* the chain was cut short */
/* clang-format on */

#define LINK_KIND(kind, key) kind,
enum link_kind { LINKS(LINK_KIND) LINK_KINDS };
#undef LINK_KIND

/* Each root begins a chain of references. The first chain is the next holder's own, and any others say more of it. */
struct link_record {
    uint64_t kind, name, owner;
    uint64_t file;         /* of a root in the user's code */
    uint64_t is_of_module; /* a step's owner is a torch.nn.Module */
};

/* Its links come before it, and the storages that it keeps follow it. */
struct holder_record {
    uint64_t name; /* this and the detail are for a holder with no links, as in formats 1 and 2 */
    uint64_t how, flags, detail;
    uint64_t viewed;    /* the bytes that its views show */
    uint64_t stored_at; /* a stack */
};

enum role {
    ROLE_NONE,
    ROLE_WEIGHT,
    ROLE_GRADIENT,
    ROLE_OPTIMIZER_STATE,
    ROLE_NEEDLESS_GRAPH,  /* saved by a graph that leads to no weight */
    ROLE_UNTRAINED_GRAPH, /* or only to weights that no optimizer has */
    ROLES
};

struct held_record {
    uint64_t address, role;
    uint64_t module; /* the path of the one whose weight, gradient or state it is */
    uint64_t dtype;  /* its name */
};

enum module_traits {
    MODULE_IS_IN_EVAL_MODE = 1,
    MODULE_ASKS_FOR_CHECKPOINTING = 2, /* it, or one around it, has a switch for that which is on */
};

struct module_path_record {
    uint64_t instance, class, path, traits;
};

static inline uint16_t instance_of(uint64_t module_address) {
    return (uint16_t)((module_address * 0x9e3779b97f4a7c15 >> 32) % UINT16_MAX + 1);
}

enum exception_flags {
    EXCEPTION_WAS_HANDLED = 1, /* the job printed it, and then exited with a failure */
    EXCEPTION_HAS_CAUSE = 2,   /* it was raised from the one before it, and not only while that was being handled */
    /* What is known of the words that were not stored. */
    EXCEPTION_SPEAKS_OF_MEMORY = 4,
    EXCEPTION_SPEAKS_OF_CUDA = 8,
    EXCEPTION_QUOTES_FAILURE = 16,
    EXCEPTION_IS_UNREAD = 32,
};

/* One of the chain that Python printed as the job ended, oldest first. With no text, more flags for the last. */
struct exception_record {
    uint64_t text; /* its type, a colon and what is harmless of its message */
    uint64_t flags, time;
    struct traceback_frame {
        uint64_t function; /* hash_bytes of its name */
        uint64_t line;
    } frames[2]; /* the innermost first */
};

/* Something that the probe of `vramtrace fit` saw the job do. */
struct note_record {
    uint64_t text, value, stack;
};

#endif
