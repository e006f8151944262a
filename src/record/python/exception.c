#include "record/python/exception.h"

#include "base/framework_words.h"
#include "base/harmless.h"
#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "record/core/events.h"
#include "record/core/imports.h"
#include "record/core/recorder.h"
#include "record/python/stack.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_LINE = 2048, LONGEST_QUOTE = 600, LONGEST_CHAIN = 4, ESCAPE = 0x1b };

/* How PyTorch and CUDA's libraries begin to say that memory is short, or may be. A job's own words can hold any secret,
 * so a message is stored only from one of these on, or from a framework's opening. */
/* clang-format off */
static const char *const memory_openings[] = {
    "CUDA out of memory", "CUDA error: ", "CUDA driver error: ", "CUDA_ERROR_", "cudaErrorMemoryAllocation",
    "cuDNN error: ", "cuFFT error: ", "cusolver error: ", "CUBLAS_STATUS_", "CUDNN_STATUS_", "NCCL error",
    "Triton Error [CUDA]", "DefaultCPUAllocator: ", NULL};
/* clang-format on */

struct exception {
    struct exception_record record;
    char quote[LONGEST_QUOTE + sizeof "..."];
};

/* Only the main thread reads and writes it. */
static struct {
    char line[LONGEST_LINE];
    size_t length;
    size_t margin; /* what stands before each line of the traceback, such as "[rank0]: " */
    bool is_in_colour_code, is_in_traceback, must_begin_at_top, has_one;
    enum { AFTER_OTHER, AFTER_HEADER, AFTER_IGNORED, AFTER_CONTEXT, AFTER_CAUSE } after;
    struct exception_record begun;
    struct exception chain[LONGEST_CHAIN]; /* the latest that were printed; handled ones wait here for the exit */
    size_t chained;
} output;

static bool is_on_main_thread(void) { return syscall(SYS_gettid) == getpid(); }

static void forget_output(void) { memset(&output, 0, sizeof output); }
ON(fork, forget_output);

struct printer {
    bool is_uncaught, may_be_hook, is_below_print_exc;
};

/* Python prints an uncaught one with no frame of the job's left, only its own, a hook's or a stream's. multiprocessing
 * catches a child's, prints it and exits. */
static bool look_at_frame(void *data, const char *file, const char *function) {
    struct printer *printer = data;
    bool ends_child = printer->is_below_print_exc && ends_with(file, "/multiprocessing/process.py");
    printer->is_below_print_exc = strcmp(function, "print_exc") == 0;
    printer->is_uncaught = ends_child || strcmp(function, "_print_exception_bltin") == 0;
    printer->may_be_hook = strstr(function, "hook") || strstr(function, "except") || strstr(function, "write");
    return !ends_child;
}

/* A function that runs at exit may be named like a hook. But a traceback begins where it was caught, and an uncaught
 * one at the top of the program. */
static void begin_traceback(void) {
    struct printer printer = {.is_uncaught = true};
    visit_python_stack(look_at_frame, &printer);
    if (output.after < AFTER_CONTEXT) output.chained = 0;
    output.begun =
        (struct exception_record){.flags = (printer.is_uncaught || printer.may_be_hook ? 0 : EXCEPTION_WAS_HANDLED) |
                                           (output.after == AFTER_CAUSE ? EXCEPTION_HAS_CAUSE : 0)};
    output.is_in_traceback = true;
    output.must_begin_at_top = !printer.is_uncaught;
    output.after = AFTER_HEADER;
}

static bool is_top_frame(const char *line) {
    return ends_with(line, ", in <module>") || ends_with(line, ", in _run_module_as_main");
}

static const char *earliest_opening(const char *message, const char *const *openings, const char *first) {
    for (; *openings; openings++) {
        const char *found = strstr(message, *openings);
        if (found && found < first) first = found;
    }
    return first;
}

/* The part that may be stored, which is empty if the message has no known opening. */
static const char *words_on_memory(const char *message) {
    const char *first = earliest_opening(message, memory_openings, message + strlen(message));
    FOR_EACH_FRAMEWORKS_WORDS (each) first = earliest_opening(message, each->openings, first);
    return first;
}

/* The job's own words are not stored, but whether they are about the GPU decides what it ended on. */
static uint64_t subject_of(const char *message) {
    bool is_memory = strcasestr(message, "memory") || strcasestr(message, "alloc") || strstr(message, "OOM") ||
                     strcasestr(message, "batch size") || strstr(message, "VRAM");
    bool is_cuda = strstr(message, "CUDA") || strstr(message, "GPU") || strstr(message, "NVIDIA") ||
                   strstr(message, "cudaError") || strcasestr(message, "cudnn") || strcasestr(message, "nccl");
    return (is_memory ? EXCEPTION_SPEAKS_OF_MEMORY : 0) | (is_cuda ? EXCEPTION_SPEAKS_OF_CUDA : 0);
}

static void record_chain(void) {
    for (size_t i = 0; i < output.chained && trace_lock(); i++) {
        output.chain[i].record.text = trace_string(output.chain[i].quote);
        trace_append(RECORD_EXCEPTION, &output.chain[i].record, sizeof output.chain[i].record);
        trace_unlock();
    }
    output.chained = 0;
    output.has_one = true;
}

static void read_exception(const char *line) {
    output.is_in_traceback = false;
    int type_length = (int)strcspn(line, ": ");
    if (line[type_length] == ' ') return; /* something else was printed in between */
    bool is_made_up = looks_random(line, line + type_length);
    const char *message = line + type_length + strspn(line + type_length, ": "), *kept = words_on_memory(message);
    struct exception exception = {.record = output.begun};
    char *quote = exception.quote;
    size_t length =
        (size_t)snprintf(quote, LONGEST_QUOTE, "%.*s%s%s%s", is_made_up ? (int)strlen(SECRET_MASK) : type_length,
                         is_made_up ? SECRET_MASK : line, *message ? ": " : "", kept > message ? SECRET_MASK : "",
                         kept > message && *kept ? " " : "");
    if (length >= LONGEST_QUOTE) return;
    if (length + keep_harmless_text(quote + length, sizeof exception.quote - length, kept, "") > LONGEST_QUOTE)
        memcpy(quote + LONGEST_QUOTE, "...", sizeof "...");
    exception.record.flags |= *kept ? 0 : subject_of(message);
    exception.record.time = wall_clock_ms();
    if (output.chained == LONGEST_CHAIN) memmove(output.chain, output.chain + 1, --output.chained * sizeof exception);
    output.chain[output.chained++] = exception;
    if (exception.record.flags & EXCEPTION_WAS_HANDLED)
        RECORD(RECORD_TRACEBACK, empty, 0);
    else
        record_chain();
}

static void read_frame(const char *line) {
    const char *number = strstr(line, "\", line "), *function = number ? strstr(number, ", in ") : NULL;
    if (!function) return;
    function += strlen(", in ");
    output.begun.frames[1] = output.begun.frames[0];
    output.begun.frames[0] = (struct traceback_frame){hash_bytes(function, strlen(function)),
                                                      strtoull(number + strlen("\", line "), NULL, 10)};
}

/* A group of exceptions, a compiler's and a worker's all quote the failure further down. */
static void read_further_line(const char *line) {
    if (!strstr(line, "CUDA out of memory") && !strstr(line, "CUDA error: out of memory")) return;
    if (output.chained)
        output.chain[output.chained - 1].record.flags |= EXCEPTION_QUOTES_FAILURE;
    else if (output.has_one)
        RECORD(RECORD_EXCEPTION, exception, .flags = EXCEPTION_QUOTES_FAILURE);
}

static void read_line(const char *line) {
    const char *header = strstr(line, "Traceback (most recent call last):"), *file = strstr(line, "  File \"");
    if (output.length <= output.margin && !header && (output.has_one || output.chained)) return;
    if (output.after == AFTER_HEADER && output.is_in_traceback) { /* the header may follow a progress bar on its line */
        output.margin = file ? (size_t)(file - line) : 0;
        if (output.must_begin_at_top && !is_top_frame(line)) output.begun.flags |= EXCEPTION_WAS_HANDLED;
        read_frame(line);
    } else if (output.is_in_traceback && !(header && output.begun.flags & EXCEPTION_WAS_HANDLED)) {
        if (file) read_frame(line);
        if (output.length > output.margin && line[output.margin] != ' ') read_exception(line + output.margin);
    } else if (header && (output.has_one ? output.after >= AFTER_CONTEXT : output.after != AFTER_IGNORED)) {
        begin_traceback();
        return;
    } else {
        read_further_line(line);
    }
    output.after = strstr(line, "Exception ignored") || strstr(line, "Error in atexit") ? AFTER_IGNORED
                   : strstr(line, "The above exception was the direct cause")           ? AFTER_CAUSE
                   : strstr(line, " the above exception")                               ? AFTER_CONTEXT
                                                                                        : AFTER_OTHER;
}

void record_handled_exception(void) {
    if (output.chained && !output.has_one && is_on_main_thread()) record_chain();
}

static void read_output(const char *bytes, size_t count) {
    for (const char *at = bytes; at < bytes + count; at++) {
        if (*at == '\n') {
            output.line[output.length] = '\0';
            read_line(output.line);
        }
        if (*at == '\n' || (*at == '\r' && !output.is_in_traceback)) /* a progress bar may never end its line */
            output.length = output.is_in_colour_code = 0;
        else if (*at == ESCAPE || output.is_in_colour_code)
            output.is_in_colour_code = *at == ESCAPE || *at == '[' || *at < '@';
        else if (output.length < LONGEST_LINE - 1)
            output.line[output.length++] = *at;
    }
}

static ssize_t write_and_read(int fd, const void *bytes, size_t count) {
    ssize_t written = write(fd, bytes, count);
    if (fd != STDERR_FILENO || written <= 0 || !is_recording() || !is_on_main_thread() || !own_trace_path())
        return written;
    int saved_errno = errno;
    read_output(bytes, (size_t)written);
    errno = saved_errno;
    return written;
}

static void patch_write(void *unused, const struct loaded *library, const struct imports *imports, size_t symbol,
                        void **slot) {
    (void)unused;
    if (strcmp(import_name(imports, symbol), "write") == 0 && *slot != write_and_read)
        replace_import(library, slot, write_and_read);
}

void watch_for_exception(void) {
    if (python_address()) visit_imports_around(python_address(), patch_write, NULL);
}
