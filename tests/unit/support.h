/* What the unit tests share. */
#ifndef VRAMTRACE_TESTS_UNIT_SUPPORT_H
#define VRAMTRACE_TESTS_UNIT_SUPPORT_H

#include "base/system.h"
#include "trace/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { TRACE_START_TIME = 1000000 };

/* A fixture whose state is the path of a new folder. */
int make_scratch(void **state);
int remove_scratch(void **state);
#define TEST_IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

struct trace_header sample_header(uint32_t pid);
void begin_trace(struct trace_writer *, const char *folder, uint32_t pid, enum write_mode);

#define WRITE(writer, type, name, ...) \
    trace_write_fields(writer, type, &(struct name##_record){__VA_ARGS__}, sizeof(struct name##_record))

/* The same numbers on every machine. */
uint64_t next_random(uint64_t *seed);

#endif
