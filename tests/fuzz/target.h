/* The fuzzer's entry point. */
#ifndef VRAMTRACE_TESTS_FUZZ_TARGET_H
#define VRAMTRACE_TESTS_FUZZ_TARGET_H

#include "readers.h"

#include <stdint.h>

/* Leaves the input's traces in the folder. */
void try_input(const char *folder, const uint8_t *data, size_t size, enum effort, FILE *output);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
