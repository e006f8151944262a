/* Every record and every property. A number or a key that has been released never changes its meaning. */
#ifndef VRAMTRACE_TRACE_RECORDS_H
#define VRAMTRACE_TRACE_RECORDS_H

#include <stdbool.h>
#include <stdint.h>

enum record_class {
    CLASS_UNKNOWN,    /* a later release's, which is skipped */
    CLASS_FRAMING,    /* applies to the records that follow, and is not returned by the reader */
    CLASS_DEFINITION, /* the nth of its kind has id n; 0 means none */
    CLASS_FACT,       /* true whenever it was written */
    CLASS_EVENT,
    CLASS_SUMMARY, /* only in a summary */
};

/* ROW(number, name, fields, class, whether it outlives compaction)
 * The fields are a struct NAME_record in format.h or summary.h. The last column may ask about the first field.
 * Numbers go up to 127. A PART is the beginning of a string too long for one record. */
/* clang-format off */
#define RECORDS(ROW)                                                                 \
    ROW( 1, STRING,         string,         DEFINITION, true)                        \
    ROW( 2, PYTHON_FRAME,   python_frame,   DEFINITION, true)                        \
    ROW( 3, NATIVE_FRAME,   native_frame,   DEFINITION, true)                        \
    ROW( 4, STACK,          stack,          DEFINITION, true)                        \
    ROW( 5, MODULE,         module,         DEFINITION, true)                        \
    ROW( 6, PROPERTY,       property,       FACT,       true)                        \
    ROW( 7, DEVICE,         device,         FACT,       true)                        \
    ROW( 8, TIME,           time,           FRAMING,    false)                       \
    ROW( 9, THREAD,         thread,         FRAMING,    false)                       \
    ROW(10, ALLOC,          alloc,          EVENT,      false)                       \
    ROW(11, FREE,           free,           EVENT,      false)                       \
    ROW(12, RETAIN,         retain,         EVENT,      false)                       \
    ROW(13, MAP,            map,            EVENT,      false)                       \
    ROW(14, UNMAP,          unmap,          EVENT,      false)                       \
    ROW(15, UNDO,           undo,           EVENT,      false)                       \
    ROW(16, POOL,           pool,           EVENT,      false)                       \
    ROW(17, CONTEXT,        context,        EVENT,      false)                       \
    ROW(18, CONTEXT_END,    context_end,    EVENT,      false)                       \
    ROW(19, CARD_PROCESS,   card_process,   EVENT,      false)                       \
    ROW(20, CARD,           card,           EVENT,      false)                       \
    ROW(21, FAILURE,        failure,        EVENT,      false)                       \
    ROW(22, ERROR,          error,          EVENT,      false)                       \
    ROW(23, BLOCK,          block,          EVENT,      false)                       \
    ROW(24, BLOCK_FREE,     block_free,     EVENT,      false)                       \
    ROW(25, TOTALS,         totals,         EVENT,      false)                       \
    ROW(26, EVENT_WAIT,     event,          EVENT,      false)                       \
    ROW(27, EVENT_DONE,     event,          EVENT,      false)                       \
    ROW(28, NODE_RUN,       node_run,       EVENT,      false)                       \
    ROW(29, STEP,           empty,          EVENT,      false)                       \
    ROW(30, REPORT,         empty,          EVENT,      false)                       \
    ROW(31, ALLOCATOR_CALL, allocator_call, EVENT,      first == ALLOCATOR_FRACTION) \
    ROW(32, NOTE,           note,           EVENT,      false)                       \
    ROW(33, OLD_MEMORY,     old_memory,     EVENT,      false)                       \
    ROW(34, BASELINE_END,   baseline_end,   EVENT,      false)                       \
    ROW(35, SYMBOL,         symbol,         FACT,       false)                       \
    ROW(36, SOURCE,         source,         FACT,       true)                        \
    ROW(37, CHECKPOINT,     empty,          SUMMARY,    false)                       \
    ROW(38, CHECKPOINT_END, checkpoint_end, SUMMARY,    false)                       \
    ROW(39, CARD_VIEW,      card_view,      SUMMARY,    false)                       \
    ROW(40, NEIGHBOUR,      card_process,   SUMMARY,    false)                       \
    ROW(41, STEP_STATE,     step_state,     SUMMARY,    false)                       \
    ROW(42, ANCHOR,         anchor,         SUMMARY,    false)                       \
    ROW(43, GRAPH_USE,      graph_use,      SUMMARY,    false)                       \
    ROW(44, COUNTS,         counts,         SUMMARY,    false)                       \
    ROW(45, PEAKS,          peaks,          SUMMARY,    false)                       \
    ROW(46, STACK_USE,      stack_use,      SUMMARY,    false)                       \
    ROW(47, INCIDENT,       incident,       SUMMARY,    false)                       \
    ROW(48, ERROR_COUNT,    error,          SUMMARY,    false)                       \
    ROW(49, STEP_SAMPLE,    step_sample,    SUMMARY,    false)                       \
    ROW(50, SITE,           site,           SUMMARY,    false)                       \
    ROW(51, SERIES,         series,         SUMMARY,    false)                       \
    ROW(52, PART,           string,         FRAMING,    true)                        \
    ROW(53, BLIND_SPOT,     blind_spot,     FACT,       true)                        \
    ROW(54, SHAPE,          shape,          DEFINITION, true)                        \
    ROW(55, CENSUS,         census,         EVENT,      false)                       \
    ROW(56, HOLDER,         holder,         EVENT,      false)                       \
    ROW(57, HELD,           held,           EVENT,      false)                       \
    ROW(58, MODULE_PATH,    module_path,    EVENT,      false)                       \
    ROW(59, TRAINING,       training,       SUMMARY,    false)                       \
    ROW(60, EXCEPTION,      exception,      FACT,       true)                        \
    ROW(61, TRACEBACK,      empty,          EVENT,      false)                       \
    ROW(62, LINK,           link,           EVENT,      false)

/* A VARIABLE is copied from the job's environment, and is its own key. No other variable is ever stored. */
#define PROPERTIES(FACT, VARIABLE)                                                                                \
    FACT(COMMAND, "command")                        /* Its words, joined and cut short */                         \
    FACT(INVOCATION, "invocation")                  /* All that it takes to start it again: see base/command.h */ \
    FACT(LAUNCHER, "launcher")                      /* The same for the command that started the job */           \
    FACT(FOLDER, "folder")                          /* The working folder */                                      \
    FACT(PARENT, "parent")                          /* A pid */                                                   \
    FACT(ROOT, "root")                              /* Where a container's files are seen from outside it */      \
    FACT(STACKS, "stacks")                          /* The value of --stacks */                                   \
    FACT(DEEP_BOUND, "deep_bound")                  /* The first library that was loaded with RTLD_DEEPBIND */    \
    FACT(DRIVER, "driver")                          /* Its version */                                             \
    FACT(DRIVER_CUDA, "driver_cuda")                /* The newest CUDA that it runs */                            \
    FACT(PYTHON, "python")                          /* Its version */                                             \
    FACT(NO_PYTHON_STACKS, "no_python_stacks")      /* The same, if that build cannot be walked */                \
    FACT(TORCH, "torch")                            /* Its version, or "unknown" */                               \
    FACT(TORCH_AT_LEAST, "torch_at_least")          /* What a snapshot's keys show of that */                     \
    FACT(TORCH_CUDA, "torch_cuda")                  /* The CUDA that it was built with */                         \
    FACT(ALLOCATOR_SETTINGS, "allocator_settings")  /* As PyTorch parsed them, each time that it did */           \
    FACT(ALLOCATOR_CALLS, "allocator_calls")        /* Present if empty_cache and the memory fraction are seen */ \
    FACT(EXCEPTION, "exception")                    /* Before exceptions had a record: its text */                \
    VARIABLE(RANK, AT_START)                                                                                      \
    VARIABLE(LOCAL_RANK, AT_START)                                                                                \
    VARIABLE(WORLD_SIZE, AT_START)                                                                                \
    VARIABLE(SLURM_PROCID, AT_START)                                                                              \
    VARIABLE(SLURM_NTASKS, AT_START)                                                                              \
    VARIABLE(OMPI_COMM_WORLD_RANK, AT_START)                                                                      \
    VARIABLE(CUDA_VISIBLE_DEVICES, AT_START)                                                                      \
    VARIABLE(CUDA_MPS_PINNED_DEVICE_MEM_LIMIT, AT_START)                                                          \
    VARIABLE(XLA_PYTHON_CLIENT_ALLOCATOR, AT_START)                                                               \
    VARIABLE(TF_GPU_ALLOCATOR, AT_START)                                                                          \
    VARIABLE(PYTORCH_CUDA_ALLOC_CONF, WITH_TORCH)                                                                 \
    VARIABLE(PYTORCH_ALLOC_CONF, WITH_TORCH)                                                                      \
    VARIABLE(PYTORCH_NO_CUDA_MEMORY_CACHING, WITH_TORCH)
/* clang-format on */

enum record_type {
    RECORD_NONE = 0, /* the rest of the chunk is unwritten */
#define ROW(number, name, ...) RECORD_##name = (number),
    RECORDS(ROW)
#undef ROW
    /* Other spellings of a block and its free: see quick.h. */
    RECORD_QUICK_BLOCK = 128,
    RECORD_QUICK_FREE = 129,
    RECORD_QUICK_TENSOR = 130,
};

enum { RECORD_NUMBERS = 128 };

static inline enum record_class class_of(enum record_type type) {
#define ROW(number, name, fields, class, lasts) [number] = CLASS_##class,
    static const uint8_t classes[UINT8_MAX + 1] = {RECORDS(ROW)};
#undef ROW
    return (enum record_class)classes[(uint8_t)type];
}

bool outlives_compaction(enum record_type, uint64_t first_field);

enum property {
#define ROW(name, ...) PROPERTY_##name,
    PROPERTIES(ROW, ROW)
#undef ROW
        PROPERTY_COUNT,
};

enum copying { NOT_COPIED, COPIED_AT_START, COPIED_WITH_TORCH };

extern const struct property_kind {
    const char *key;
    enum copying copying;
} property_kinds[PROPERTY_COUNT];

static inline const char *property_key(enum property property) { return property_kinds[property].key; }

#endif
