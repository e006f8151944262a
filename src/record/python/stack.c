#include "record/python/stack.h"

#include "base/hash.h"
#include "base/secrets.h"
#include "base/system.h"
#include "record/core/lazy.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/python/cells.h"
#include "record/python/layout.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GENERATIONS = 1 << 14, POINTER_TAG_BITS = 3 };

static const struct python_layout layouts[] = {
#include "record/python/layouts.inc"
};

static HOT_DATA struct lazy found;
static char version_name[260];
static HOT_DATA struct python {
    struct python_layout at;
    const char *(*thread_state)(void); /* NULL without a Python that we know */
    int (*line_of)(const void *code, int offset);
    char *code_type;
    const char *cell_type;
    void (*free_code)(void *);
    int (*is_finalizing)(void);
} python;

/* torch.nn.Module's call wrappers, whose self is the module. */
static const char *const module_call_names[] = {"_wrapped_call_impl", "_call_impl", "__call__"};
static HOT_DATA const char *_Atomic module_call_code;

/* Stacks are recognised by their code objects' addresses, which Python reuses. Each free changes the hash. */
static _Atomic uint32_t generations[GENERATIONS];
static HOT_DATA _Atomic uint64_t all_generations;

/* A bit for each generation: whether a stack has had code there, and whether such code has been freed. Few are, so a
 * walk seldom reads the large table. */
static _Atomic uint64_t was_on_a_stack[GENERATIONS / 64], was_freed[GENERATIONS / 64];

#define ODD UINT64_C(0x9e3779b97f4a7c15)
#define FIELD(type, object, offset) (*(type *)((object) + python.at.offset))
#define POINTER(object, offset) FIELD(const char *const, object, offset)

static size_t index_of(const void *code) { return ((uintptr_t)code >> 5) % GENERATIONS; }

static bool has_bit(const _Atomic uint64_t *bits, size_t index) {
    return atomic_load_explicit(&bits[index / 64], memory_order_relaxed) >> index % 64 & 1;
}

static void set_bit(_Atomic uint64_t *bits, size_t index) { bits[index / 64] |= UINT64_C(1) << index % 64; }

static uint32_t generation_of(const void *code) {
    size_t index = index_of(code);
    return has_bit(was_freed, index) ? atomic_load_explicit(&generations[index], memory_order_relaxed) : 0;
}

static void free_code(void *code) {
    if (has_bit(was_on_a_stack, index_of(code))) {
        generations[index_of(code)]++;
        all_generations++;
        set_bit(was_freed, index_of(code));
    }
    if (code == module_call_code) module_call_code = NULL;
    python.free_code(code);
}

static const struct python_layout *find_layout(const char *version, const char *code_type) {
    int minor, length = 0;
    /* Pre-releases have layouts of their own. */
    if (sscanf(version, "3.%d.%*d%n", &minor, &length) != 1 || !strchr(" +", version[length])) return NULL;
    if (!code_type) return NULL;
    int is_free_threaded = strstr(version, "free-threading") != NULL;
    for (const struct python_layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (layout->minor == minor && layout->is_free_threaded == is_free_threaded &&
            *(const intptr_t *)(code_type + layout->type_basic_size) == layout->code_size)
            return layout;
    return NULL;
}

void describe_python(void) {
    if (!version_name[0]) return;
    record_property(PROPERTY_PYTHON, version_name);
    if (python.thread_state) return;
    record_property(PROPERTY_NO_PYTHON_STACKS, version_name);
    RECORD(RECORD_BLIND_SPOT, blind_spot, SEES_PYTHON_LINES);
}

static void *find_is_finalizing(void) {
    void *function = real_dlsym(RTLD_DEFAULT, "Py_IsFinalizing"); /* from 3.13 */
    return function ? function : real_dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
}

static __attribute__((cold)) void find_python(void) {
    struct python result = {0};
    const char *(*get_version)(void) = real_dlsym(RTLD_DEFAULT, "Py_GetVersion");
    char version[256] = "";
    if (get_version) snprintf(version, sizeof version, "%s", get_version());
    char *code_type = real_dlsym(RTLD_DEFAULT, "PyCode_Type");
    const struct python_layout *layout = find_layout(version, code_type);
    if (layout)
        result = (struct python){*layout,
                                 real_dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"),
                                 real_dlsym(RTLD_DEFAULT, "PyCode_Addr2Line"),
                                 code_type,
                                 real_dlsym(RTLD_DEFAULT, "PyCell_Type"),
                                 __atomic_load_n((void **)(code_type + layout->type_dealloc), __ATOMIC_RELAXED),
                                 find_is_finalizing()};
    if (!lazy_publish(&found, &python, &result, sizeof result) || !get_version) return;

    if (layout) __atomic_store_n(&FIELD(void *, code_type, type_dealloc), free_code, __ATOMIC_RELEASE);
    bool free_threaded = strstr(version, "free-threading");
    snprintf(version_name, sizeof version_name, "%.*s%s", (int)strcspn(version, " "), version,
             free_threaded ? "t" : "");
    describe_python();
    if (!layout) warn("no Python stacks: this build of Python %s is not one that vramtrace knows", version_name);
}

struct frame {
    const char *code;
    const char *module; /* self, if this is a module's call wrapper */
    int offset;
    bool is_entry;
};

/* The main thread frees the others' frames as it shuts Python down, even those of one that is still in a native call.
 */
static inline bool has_lost_frames(void) {
    return !this_thread.is_main && python.is_finalizing && python.is_finalizing() && syscall(SYS_gettid) != getpid();
}

static __attribute__((cold)) void find_python_quietly(void) {
    int saved_errno = errno;
    find_python();
    errno = saved_errno;
}

static inline const char *innermost_frame(void) {
    if (!lazy_is_ready(&found)) find_python_quietly();
    const char *thread = python.thread_state && !has_lost_frames() ? python.thread_state() : NULL;
    const char *frame = thread ? POINTER(thread, thread_frame) : NULL;
    return frame && python.at.cframe_frame >= 0 ? POINTER(frame, cframe_frame) : frame;
}

static inline const char *untagged(const char *reference) {
    return (const char *)((uintptr_t)reference & ~(uintptr_t)POINTER_TAG_BITS);
}

static inline bool is_shim(const char *frame) {
    return python.at.frame_owner >= 0 && FIELD(const char, frame, frame_owner) >= python.at.first_shim_owner;
}

/* Another thread may replace the table of copies, and Python frees the old one without waiting for a thread that is in
 * a native call. Its allocator keeps the page, so the stale read is harmless, and is then made again. */
static __attribute__((noinline)) const char *copy_of_code(const char *code, int index) {
    const char *const *_Atomic const *slot = (const void *)(code + python.at.code_copies);
    for (;;) {
        const char *const *table = *slot;
        const char *copy = (intptr_t)table[0] > index ? __atomic_load_n(&table[1 + index], __ATOMIC_ACQUIRE) : NULL;
        if (table == *slot) return copy;
    }
}

static inline int instruction_offset(const char *frame, const char *code) {
    if (python.at.frame_index >= 0) return FIELD(const int, frame, frame_index) * python.at.index_unit;
    int index = python.at.frame_copy >= 0 ? FIELD(const int, frame, frame_copy) : 0;
    const char *start = index > 0 ? copy_of_code(code, index) : code + python.at.code_instructions;
    return start ? (int)(POINTER(frame, frame_instruction) - start) : -1;
}

/* Reads the next frame that runs code, and moves the cursor past it. */
static inline bool read_frame(const char **cursor, struct frame *result) {
    const char *frame = *cursor;
    while (frame && is_shim(frame)) frame = POINTER(frame, frame_previous);
    if (!frame) return false;
    *cursor = POINTER(frame, frame_previous);
    result->code = untagged(POINTER(frame, frame_code));
    result->offset = instruction_offset(frame, result->code);
    result->module = NULL;
    if (result->code == atomic_load_explicit(&module_call_code, memory_order_relaxed))
        result->module = untagged(POINTER(frame, frame_locals));
    result->is_entry = python.at.frame_is_entry >= 0 ? FIELD(const bool, frame, frame_is_entry)
                                                     : python.at.frame_owner < 0 || !*cursor || is_shim(*cursor);
    return true;
}

/* Hashes the frames' words as they are, shims included, so that all versions take one loop with hardly a branch. */
HOT struct python_position glance_at_python(void) {
    const char *frame = innermost_frame(), *module = NULL, *call_code = module_call_code;
    while (frame && is_shim(frame)) frame = POINTER(frame, frame_previous);
    if (!frame) return (struct python_position){0};
    const struct python_layout *at = &python.at;
    const ptrdiff_t previous = at->frame_previous, code_at = at->frame_code, locals = at->frame_locals;
    /* The lower half of a pointer to an instruction will do, beside its code. */
    const ptrdiff_t instruction = at->frame_index >= 0 ? at->frame_index : at->frame_instruction;
    const ptrdiff_t is_entry = at->frame_is_entry >= 0 ? at->frame_is_entry : code_at;
    uint64_t codes = all_generations, places = 0;
    int left = 2 * (TRACE_MAX_DEPTH + 1);
    do {
        const char *code = untagged(*(const char *const *)(frame + code_at));
        uint64_t detail = (uint64_t)(*(const uint32_t *)(frame + instruction)) << 8 | (uint8_t)frame[is_entry];
        codes = codes * ODD + (uintptr_t)code;
        places = places * ODD + detail;
        const char *self = code && code == call_code ? untagged(*(const char *const *)(frame + locals)) : NULL;
        if (self) {
            codes = codes * ODD + (uintptr_t)POINTER(self, object_type);
            if (!module) module = self;
        }
        frame = *(const char *const *)(frame + previous);
    } while (frame && --left);
    return (struct python_position){hash_mix(hash_mix(0, codes), places), (uintptr_t)module};
}

struct python_position python_position(void) {
    struct python_position position = {0};
    struct frame frame;
    const char *cursor = innermost_frame();
    for (int depth = 0; depth < TRACE_MAX_DEPTH && read_frame(&cursor, &frame); depth++) {
        uint64_t generation = generation_of(frame.code);
        uint64_t detail = (uint32_t)frame.offset << 1 | frame.is_entry | generation << 32;
        position.hash = hash_mix(position.hash + detail * ODD, (uintptr_t)frame.code);
        if (!frame.module) continue;
        position.hash = hash_mix(position.hash, (uintptr_t)POINTER(frame.module, object_type));
        if (!position.module) position.module = (uintptr_t)frame.module;
    }
    return position;
}

static char *put_utf8(char *at, uint32_t character) {
    /* Python keeps a path's undecodable bytes as these surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *at++ = (char)character;
        return at;
    }
    int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *at++ = (char)(0xff80 >> following | character >> 6 * following);
    while (following--) *at++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return at;
}

/* Python's own encoder allocates, which needs the GIL. */
static const char *read_text(const char *text, char buffer[TRACE_MAX_TEXT]) {
    uint32_t state = FIELD(const uint32_t, text, text_state);
    bool compact = state >> python.at.text_compact_bit & 1;
    if (compact && state >> python.at.text_ascii_bit & 1) return text + python.at.text_ascii_data;
    const void *data = compact ? text + python.at.text_compact_data : POINTER(text, text_compact_data);
    unsigned width = state >> python.at.text_kind_shift & 7;
    char *at = buffer;
    for (intptr_t i = 0; data && i < FIELD(const intptr_t, text, text_length) && at < buffer + TRACE_MAX_TEXT - 5; i++)
        at = put_utf8(at, width == 1   ? ((const uint8_t *)data)[i]
                          : width == 2 ? ((const uint16_t *)data)[i]
                                       : ((const uint32_t *)data)[i]);
    *at = '\0';
    return buffer;
}

/* The outermost wrapper is met first. Inner ones may hold self in a cell. */
static void look_for_module_call(const struct frame *frames, int depth) {
    char buffer[TRACE_MAX_TEXT];
    while (depth-- && !module_call_code) {
        const char *code = frames[depth].code;
        if (!strstr(read_text(POINTER(code, code_file), buffer), "torch/nn/modules/module.py")) continue;
        for (size_t i = 0; i < COUNT_OF(module_call_names); i++)
            if (strcmp(read_text(POINTER(code, code_name), buffer), module_call_names[i]) == 0) module_call_code = code;
    }
}

static int read_frames(struct frame frames[TRACE_MAX_DEPTH], bool *truncated) {
    int depth = 0;
    const char *cursor = innermost_frame();
    while (depth < TRACE_MAX_DEPTH && read_frame(&cursor, &frames[depth]))
        depth += frames[depth].code && POINTER(frames[depth].code, object_type) == python.code_type;
    *truncated = read_frame(&cursor, &(struct frame){0});
    return depth;
}

/* A function or a class can be made at run time, and named after anything. */
static uint32_t trace_name(const char *name) {
    return trace_string(name && looks_random(name, name + strlen(name)) ? SECRET_MASK : name);
}

uint32_t python_stack_define(void) {
    struct frame frames[TRACE_MAX_DEPTH];
    bool truncated;
    if (!module_call_code) look_for_module_call(frames, read_frames(frames, &truncated));
    int depth = read_frames(frames, &truncated);
    if (!trace_lock()) return 0;
    if (has_lost_frames()) depth = 0; /* while it waited */

    char buffer[TRACE_MAX_TEXT];
    uint32_t id = truncated ? DEFINE(RECORD_PYTHON_FRAME, python_frame, .flags = FRAME_TRUNCATED) : 0;
    while (depth--) {
        const struct frame *frame = &frames[depth];
        set_bit(was_on_a_stack, index_of(frame->code));
        int line = python.line_of(frame->code, frame->offset);
        struct python_frame_record record = {.caller = id,
                                             .line = line < 0 ? 0 : line,
                                             .flags = frame->is_entry ? FRAME_ENTRY : 0,
                                             .instruction = frame->offset < 0 ? 0 : frame->offset};
        record.function = trace_name(read_text(POINTER(frame->code, code_name), buffer));
        const char *file = read_text(POINTER(frame->code, code_file), buffer);
        record.file = trace_string(file);
        const char *type = frame->module ? POINTER(frame->module, object_type) : NULL;
        if (type && type != python.cell_type) record.module_class = trace_name(POINTER(type, type_name));
        id = define_python_frame(&record, file);
    }
    trace_unlock();
    return id;
}

int python_minor_version(void) {
    if (!lazy_is_ready(&found)) find_python();
    return python.at.minor;
}

uintptr_t innermost_python_code(void) {
    struct frame frame;
    const char *cursor = innermost_frame();
    return read_frame(&cursor, &frame) ? (uintptr_t)frame.code : 0;
}

void visit_python_stack(bool (*visit)(void *context, const char *file, const char *function), void *context) {
    char file[TRACE_MAX_TEXT], function[TRACE_MAX_TEXT];
    struct frame frame;
    for (const char *cursor = innermost_frame(); read_frame(&cursor, &frame);)
        if (frame.code && POINTER(frame.code, object_type) == python.code_type &&
            !visit(context, read_text(POINTER(frame.code, code_file), file),
                   read_text(POINTER(frame.code, code_name), function)))
            return;
}

uintptr_t python_address(void) { return python_minor_version() ? (uintptr_t)python.line_of : 0; }

destructor **destructor_of(void *type) { return &FIELD(destructor *, (char *)type, type_dealloc); }

bool is_python_free_threaded(void) { return python_minor_version() && python.at.is_free_threaded; }
