/* Follows failures and errors through a trace, to tell those that the job got past from the one that it ended on. */
#ifndef VRAMTRACE_MODEL_INCIDENTS_H
#define VRAMTRACE_MODEL_INCIDENTS_H

#include "model/process.h"

enum { MAX_INCIDENTS = 128, MAX_ERROR_KINDS = 64 };

void note_failure(struct process *, const struct failure_record *, const struct trace_reader *,
                  bool follows_smaller_block);
void note_error(struct process *, const struct error_record *, const struct trace_reader *);
void note_allocation(struct process *, uint64_t device, uint32_t stack, uint64_t size, bool on_host);

/* What a process that ended badly, or is still running, ended on. */
struct ending_incidents {
    const struct incident *cause; /* the failure, or the first error; NULL if there is none */
    const struct incident *last;
};

struct ending_incidents find_ending_incidents(const struct process *);

bool ended_well(const struct process *);
bool was_stopped_from_outside(const struct process *);

/* Whether the job itself saw the failure, unlike one that an allocator retried or cuDNN swallowed. */
bool reached_the_job(const struct process *, const struct incident *);

#endif
