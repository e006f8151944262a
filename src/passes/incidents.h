/* Follows failures and errors through a trace, to see what each thread did after them. */
#ifndef VRAMTRACE_PASSES_INCIDENTS_H
#define VRAMTRACE_PASSES_INCIDENTS_H

#include "passes/process.h"

enum { MAX_INCIDENTS = 128, MAX_ERROR_KINDS = 64 };

void note_failure(struct process *, const struct failure_record *, const struct trace_reader *,
                  bool follows_smaller_block);
void note_error(struct process *, const struct error_record *, const struct trace_reader *);

struct later_allocation {
    uint64_t device, size;
    uint32_t stack;
    uint16_t instance;
    bool is_on_host;
};

void note_allocation(struct process *, const struct later_allocation *, const struct trace_reader *);

bool is_same_place(const struct catalog *, uint32_t stack, uint32_t other_stack);

/* A failure of a call that has no hook shows only by the job's asking CUDA what to call it. */
static inline bool asks_for_error_text(const char *call) { return strstr(call, "GetError"); }

/* Only the job's asking for the error's text was seen, and the card had room. It counts only if the job ends on it. */
static inline bool is_unconfirmed(const struct incident *incident) { return incident->flags & MEMORY_UNCONFIRMED; }

/* Whether it stands for a lack of device memory. */
static inline bool is_lack_of_memory(const struct incident *incident) {
    return incident->is_error ? incident->met_full_card : !(incident->flags & MEMORY_ON_HOST);
}

static inline bool ended_well(const struct process *process) { return is_good_end(process->header.end); }

/* Whether the job itself saw the failure, unlike one that an allocator retried or cuDNN swallowed. */
bool reached_the_job(const struct process *, const struct incident *);

/* PyTorch raised it, so a job that did not end on that exception has caught it. */
static inline bool is_torch_exception(const struct process *process, const struct incident *incident) {
    return incident->flags & MEMORY_FROM_BLOCKS && reached_the_job(process, incident);
}

/* The job came back to that place, and has asked for less there than it did before. */
bool has_shrunk(const struct process *, const struct incident *failure);

/* The first of PyTorch's failures after which the job went on with less, or else the first that it caught; or NULL. */
const struct incident *find_caught_failure(const struct process *);

#endif
