#include "passes/exceptions.h"

#include "base/rounding.h"
#include "base/text.h"
#include "passes/error_codes.h"
#include "passes/incidents.h"

#include <stdio.h>

enum topic { TOPIC_OTHER, TOPIC_CUDA, TOPIC_MEMORY, TOPIC_FAILED_ALLOCATION };

/* A slip in the code, a missing file or Ctrl-C, whatever its message says. */
static bool is_mishap(const char *text) {
    return starts_with_any(text, TEXTS("KeyError", "NameError", "UnboundLocalError", "AttributeError", "TypeError",
                                       "IndexError", "ZeroDivisionError", "ImportError", "ModuleNotFoundError",
                                       "FileNotFoundError", "FileExistsError", "PermissionError", "IsADirectoryError",
                                       "SyntaxError", "NotImplementedError", "KeyboardInterrupt"));
}

static enum topic topic_of(const struct catalog *catalog, const struct exception_record *exception) {
    const char *text = catalog_text(catalog, exception->text);
    if (contains_any(text, TEXTS("DefaultCPUAllocator", "ArrayMemoryError"))) return TOPIC_OTHER;
    if (exception->flags & EXCEPTION_QUOTES_FAILURE ||
        contains_any(text, TEXTS("OutOfMemory", "ut of memory", "OUT_OF_MEMORY", "cudaErrorMemoryAllocation",
                                 "RESOURCE_EXHAUSTED", "ResourceExhausted", "OOM")))
        return TOPIC_FAILED_ALLOCATION;
    if (is_mishap(text)) return TOPIC_OTHER;
    if (exception->flags & EXCEPTION_SPEAKS_OF_MEMORY || contains_any(text, TEXTS("_ALLOC", "MemoryError")))
        return TOPIC_MEMORY;
    bool is_cudas =
        contains_any(text, TEXTS("CUDA", "Cuda", "cuda", "cuDNN", "CUDNN", "CUBLAS", "cuFFT", "cusolver", "NCCL"));
    return is_cudas || exception->flags & EXCEPTION_SPEAKS_OF_CUDA ? TOPIC_CUDA : TOPIC_OTHER;
}

/* Whether it came from the incident's own function, at most this many lines further down. */
static bool was_raised_near(const struct catalog *catalog, const struct exception_record *exception,
                            const struct incident *incident, uint64_t lines) {
    const struct python_frame_record *own = &catalog->python.items[catalog->stacks.items[incident->stack].python];
    const char *function = catalog_text(catalog, own->function);
    for (size_t i = 0; own->line && i < sizeof exception->frames / sizeof *exception->frames; i++)
        if (exception->frames[i].function == hash_bytes(function, strlen(function)) &&
            exception->frames[i].line - own->line <= lines)
            return true;
    return false;
}

/* What PyTorch's message says that it tried to allocate, or zero. */
static uint64_t quoted_size(const char *text) {
    char number[16], unit[8], both[sizeof number + sizeof unit];
    uint64_t size;
    const char *words = strstr(text, "Tried to allocate ");
    if (!words || sscanf(words, "Tried to allocate %15[0-9.] %7[KMGTPEiB]", number, unit) != 2) return 0;
    snprintf(both, sizeof both, "%s%s", number, unit);
    return parse_size(both, &size) ? size : 0;
}

/* The message has two decimals, and gives the segment, whose size depends on the allocator's settings. */
static bool may_be_quoted_as(const struct incident *failure, uint64_t quoted) {
    uint64_t segment = segment_for(failure->size, USUAL_LARGE_SEGMENT);
    return quoted + quoted / 100 >= failure->size && quoted - quoted / 100 <= segment;
}

static bool came_before(const struct incident *incident, const struct exception_record *exception) {
    enum { CLOCK_TICK_MS = 20 };
    return !exception->time || incident->time <= exception->time + CLOCK_TICK_MS;
}

/* The failure that agrees best with the exception, and the latest of equals. One that the job seemed to get past must
 * agree in its size or its line. */
static struct incident *find_raised_failure(struct process *process, const struct exception_record *exception) {
    const char *text = catalog_text(&process->catalog, exception->text);
    uint64_t quoted = quoted_size(text);
    struct incident *best = NULL;
    unsigned best_score = 1;
    FOR_EACH (failure, process->incidents) {
        if (failure->is_error || !came_before(failure, exception)) continue;
        bool is_torchs = is_torch_exception(process, failure);
        bool has_size = quoted && is_torchs && may_be_quoted_as(failure, quoted);
        bool has_line = was_raised_near(&process->catalog, exception, failure, 0);
        bool is_passed_on = !quoted && is_torchs && strstr(text, "torch.") && strstr(text, "OutOfMemoryError");
        bool is_open = !failure->was_overcome && !is_unconfirmed(failure);
        unsigned score = 8 * has_size + 4 * (has_line && (has_size || !quoted)) + 2 * is_open + is_passed_on;
        if (score < best_score) continue;
        best = failure;
        best_score = score;
    }
    return best;
}

/* An exception that was only raised while another was being handled may come from a fallback that had begun well. */
static struct incident *follow_chain(struct process *process) {
    const struct catalog *catalog = &process->catalog;
    bool is_direct = true;
    for (size_t i = catalog->exceptions.count; i--;) {
        const struct exception_record *exception = &catalog->exceptions.items[i];
        enum topic topic = topic_of(catalog, exception);
        struct incident *failure = topic == TOPIC_FAILED_ALLOCATION ? find_raised_failure(process, exception) : NULL;
        if (failure && (is_direct || !failure->later_allocations)) return failure;
        is_direct &= exception->flags & EXCEPTION_HAS_CAUSE || topic >= TOPIC_MEMORY;
    }
    return NULL;
}

/* For an exception that names no failed allocation. A call that only returns a code may be reported in any words. */
static bool may_stand_for(const struct process *process, const struct exception_record *exception,
                          const struct incident *incident) {
    enum { LINES_OF_A_CHECK = 10 };
    const struct catalog *catalog = &process->catalog;
    enum topic topic = topic_of(catalog, exception);
    if (incident->later_allocations || !came_before(incident, exception)) return false;
    if (topic >= TOPIC_MEMORY) return true;
    if (is_mishap(catalog_text(catalog, exception->text)) || is_torch_exception(process, incident)) return false;
    return topic == TOPIC_CUDA || !catalog->stacks.items[incident->stack].python ||
           (incident->is_error && is_sticky(incident->call, incident->code)) ||
           was_raised_near(catalog, exception, incident, LINES_OF_A_CHECK);
}

static bool is_in_chain(const struct process *process, const struct incident *incident) {
    bool is_ruinous = incident->is_error && is_sticky(incident->call, incident->code);
    for (size_t i = process->catalog.exceptions.count; i--;) {
        const struct exception_record *exception = &process->catalog.exceptions.items[i];
        if (may_stand_for(process, exception, incident)) return true;
        if (!is_ruinous && !(exception->flags & EXCEPTION_HAS_CAUSE) &&
            is_mishap(catalog_text(&process->catalog, exception->text)))
            break;
    }
    return false;
}

bool judge_by_exception(struct process *process) {
    const struct catalog *catalog = &process->catalog;
    const struct exception_record *last = catalog->exceptions.count ? &LAST(catalog->exceptions) : NULL;
    if (!last || !process->incidents.count || ended_well(process)) return false;
    /* One that the job printed itself is its ending only if nothing came after it, as under Hydra. */
    if (last->flags & EXCEPTION_WAS_HANDLED && !process->ends_with_traceback) return false;
    struct incident *raised = follow_chain(process);
    if (raised) {
        raised->was_raised = true;
        raised->was_overcome = false;
        return true;
    }
    if (last->flags & EXCEPTION_IS_UNREAD && !is_mishap(catalog_text(catalog, last->text))) return false;
    /* An interactive Python prints one and lives on. */
    FOR_EACH (incident, process->incidents)
        if (!process->is_alive || came_before(incident, last))
            incident->was_overcome |= !is_in_chain(process, incident);
    return true;
}

bool ends_on_other_matter(const struct process *process) {
    const struct catalog *catalog = &process->catalog;
    const struct exception_record *last = catalog->exceptions.count ? &LAST(catalog->exceptions) : NULL;
    if (!last || last->flags & EXCEPTION_HAS_CAUSE) return false;
    /* A library that found no room says so by its own code, unlike a complaint about a tensor's device. */
    return topic_of(catalog, last) < TOPIC_MEMORY &&
           !(process->incidents.count && may_stand_for(process, last, &LAST(process->incidents)));
}
