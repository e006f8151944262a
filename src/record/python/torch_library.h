/* Which PyTorch this process has loaded. */
#ifndef VRAMTRACE_RECORD_PYTHON_TORCH_LIBRARY_H
#define VRAMTRACE_RECORD_PYTHON_TORCH_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

/* Whether its CUDA allocator is loaded. find_torch looks again, and announces torch_found the first time. */
bool find_torch(void);
bool is_torch_found(void);

/* Reads PyTorch's version from its files, and writes it to the trace. */
void record_torch_version(void);

/* These are false until it has been found. */
bool is_torch_allocator(const void *address);
bool is_torch_before(int release);

/* Whether we learn when the allocator gives up, so that its failed calls to CUDA need no alert. */
bool torch_reports_failures(void);

/* The segment that CUDA last refused the allocator on this thread, or zero. */
void note_refused_segment(uint64_t size);
uint64_t take_refused_segment(void);

#endif
