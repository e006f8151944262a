#include "record/python/exception.h"

#include "base/secrets.h"
#include "base/system.h"
#include "base/text.h"
#include "record/core/events.h"
#include "record/core/imports.h"
#include "record/core/recorder.h"
#include "record/python/stack.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST_LINE = 2048, LONGEST_QUOTE = 600, ESCAPE = 0x1b };

/* How libraries begin to say that memory is short, or may be. A job's own words can hold any secret, so a message is
 * stored only from one of these on. */
/* clang-format off */
static const char *const memory_openings[] = {
    "CUDA out of memory", "CUDA error: ", "CUDA driver error: ", "CUDA_ERROR_", "cudaErrorMemoryAllocation",
    "cuDNN error: ", "cuFFT error: ", "cusolver error: ", "CUBLAS_STATUS_", "CUDNN_STATUS_", "NCCL error",
    "Triton Error [CUDA]", "DefaultCPUAllocator: ",
    "Out of memory allocating ", "RESOURCE_EXHAUSTED: ", "OOM when allocating ",
    "No available memory for the cache blocks", "To serve at least one request", "The model's max seq len",
    "Free memory on device", "Not enough memory. Please try"};
/* clang-format on */

/* Only the main thread reads and writes it. */
static struct {
    char line[LONGEST_LINE];
    size_t length;
    size_t margin; /* what stands before each line of the traceback, such as "[rank0]: " */
    bool is_in_colour_code, is_in_traceback, must_begin_at_top, has_one;
    enum { AFTER_OTHER, AFTER_HEADER, AFTER_IGNORED, AFTER_LINK } after;
} output;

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
    output.is_in_traceback = printer.is_uncaught || printer.may_be_hook;
    output.must_begin_at_top = !printer.is_uncaught;
    output.after = AFTER_HEADER;
}

static bool is_top_frame(const char *line) {
    return ends_with(line, ", in <module>") || ends_with(line, ", in _run_module_as_main");
}

static const char *words_on_memory(const char *message) {
    const char *first = message + strlen(message);
    for (size_t i = 0; i < COUNT_OF(memory_openings); i++) {
        const char *found = strstr(message, memory_openings[i]);
        if (found && found < first) first = found;
    }
    return first;
}

static void record_exception(const char *line) {
    output.is_in_traceback = false;
    int type_length = (int)strcspn(line, ": ");
    if (line[type_length] == ' ') return; /* something else was printed in between */
    const char *message = line + type_length + strspn(line + type_length, ": "), *kept = words_on_memory(message);
    char quote[LONGEST_QUOTE + sizeof "..."];
    size_t length = (size_t)snprintf(quote, LONGEST_QUOTE, "%.*s%s%s%s", type_length, line, *message ? ": " : "",
                                     kept > message ? SECRET_MASK : "", kept > message && *kept ? " " : "");
    if (length >= LONGEST_QUOTE) return;
    if (length + mask_secrets(quote + length, sizeof quote - length, kept, IN_COMMAND) > LONGEST_QUOTE)
        memcpy(quote + LONGEST_QUOTE, "...", sizeof "...");
    record_property(PROPERTY_EXCEPTION, quote);
    output.has_one = true;
}

static void read_line(const char *line) {
    const char *header = strstr(line, "Traceback (most recent call last):"), *file = strstr(line, "  File \"");
    if (output.length <= output.margin && !header && output.has_one) return;
    if (output.after == AFTER_HEADER && output.is_in_traceback) { /* the header may follow a progress bar on its line */
        output.margin = file ? (size_t)(file - line) : 0;
        output.is_in_traceback = !output.must_begin_at_top || is_top_frame(line);
    } else if (output.is_in_traceback) {
        if (output.length > output.margin && line[output.margin] != ' ') record_exception(line + output.margin);
    } else if (header && (output.has_one ? output.after == AFTER_LINK : output.after != AFTER_IGNORED)) {
        begin_traceback();
        return;
    }
    output.after = strstr(line, "Exception ignored") || strstr(line, "Error in atexit") ? AFTER_IGNORED
                   : strstr(line, " the above exception") || strstr(line, "The above exception was the direct cause")
                       ? AFTER_LINK
                       : AFTER_OTHER;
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
    if (fd != STDERR_FILENO || written <= 0 || !is_recording() || syscall(SYS_gettid) != getpid() || !own_trace_path())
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
