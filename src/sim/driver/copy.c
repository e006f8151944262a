/* Copies and fills. They take effect at once, whatever their stream. */
#include "sim/driver/driver.h"
#include "sim/probe/probe.h"
#include "sim/values/reads.h"

static int copy_on(struct stream *stream, char *to, const char *from, size_t bytes) {
    if (!stream->capture) return contents_copy(to, from, bytes);
    graph_add_copy(stream->capture->graph, to, from, bytes);
    return OK;
}

static int copy_locked(const char *name, char *to, const char *from, size_t bytes, void *handle, bool wait,
                       bool *is_made_up) {
    ENTER_AS(name, NEEDS_CONTEXT);
    struct stream *stream;
    TRY(stream_submit(handle, &stream));
    if (wait) TRY(capture_check_wait(stream));
    if (wait) stream->finished = stream->submitted;
    *is_made_up = contents_are_made_up(to, from, bytes);
    return copy_on(stream, to, from, bytes);
}

/* The probe calls the recorder, which may call the driver, so it runs outside the lock. */
static int copy(const char *name, char *to, const char *from, size_t bytes, void *handle, bool wait) {
    bool is_made_up = false;
    int status = copy_locked(name, to, from, bytes, handle, wait, &is_made_up);
    if (is_made_up && vramtrace_probe_read_back) vramtrace_probe_read_back(bytes);
    if (is_made_up && vramtrace_sim_on_made_up_read) vramtrace_sim_on_made_up_read(to, bytes);
    return status;
}

/* With unified addresses the pointers give the direction, so these differ only in name. */
#define COPY(name, async_name)                                                                                     \
    CALL(name, char *to, const char *from, size_t bytes) { return copy(#name, to, from, bytes, NULL, true); }      \
    CALL(name##_ptds, char *to, const char *from, size_t bytes) {                                                  \
        return copy(#name, to, from, bytes, PER_THREAD_STREAM, true);                                              \
    }                                                                                                              \
    STREAM_CALL(async_name, (char *to, const char *from, size_t bytes, void *stream), (to, from, bytes, stream)) { \
        return copy(#async_name, to, from, bytes, stream, false);                                                  \
    }

COPY(cuMemcpy, cuMemcpyAsync)
COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2)
COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2)
COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2)

CALL(cuMemcpyPeer, char *to, UNUSED void *to_context, const char *from, UNUSED void *from_context, size_t bytes) {
    return copy(__func__, to, from, bytes, NULL, true);
}

STREAM_CALL(cuMemcpyPeerAsync,
            (char *to, UNUSED void *to_context, const char *from, UNUSED void *from_context, size_t bytes,
             void *stream),
            (to, to_context, from, from_context, bytes, stream)) {
    return copy(__func__, to, from, bytes, stream, false);
}

static char *row(const struct copy_side *side, size_t y) {
    return (side->memory_type == MEMORY_HOST ? side->host : side->device) + (side->y + y) * side->pitch + side->x;
}

static int copy_rows(const char *name, const struct copy_2d *rows, void *handle) {
    ENTER_AS(name, NEEDS_CONTEXT);
    if (!rows) return INVALID_VALUE;
    if (rows->from.memory_type == MEMORY_ARRAY || rows->to.memory_type == MEMORY_ARRAY) return NOT_SUPPORTED;
    struct stream *stream;
    TRY(stream_submit(handle, &stream));
    for (size_t y = 0; y < rows->height; y++) TRY(copy_on(stream, row(&rows->to, y), row(&rows->from, y), rows->width));
    return OK;
}

CALL(cuMemcpy2D_v2, const struct copy_2d *rows) { return copy_rows(__func__, rows, NULL); }

STREAM_CALL(cuMemcpy2DAsync_v2, (const struct copy_2d *rows, void *stream), (rows, stream)) {
    return copy_rows(__func__, rows, stream);
}

static int fill(const char *name, char *to, const void *pattern, size_t pattern_bytes, size_t count, void *handle) {
    ENTER_AS(name, NEEDS_CONTEXT);
    struct stream *stream;
    TRY(stream_submit(handle, &stream));
    if (!stream->capture) return contents_fill(to, pattern, pattern_bytes, count);
    graph_add_kernel(stream->capture->graph);
    return OK;
}

#define FILL(name, type)                                                                                               \
    CALL(name##_v2, char *to, type value, size_t count) { return fill(#name, to, &value, sizeof value, count, NULL); } \
    CALL(name##_v2_ptds, char *to, type value, size_t count) {                                                         \
        return fill(#name, to, &value, sizeof value, count, PER_THREAD_STREAM);                                        \
    }                                                                                                                  \
    STREAM_CALL(name##Async, (char *to, type value, size_t count, void *stream), (to, value, count, stream)) {         \
        return fill(__func__, to, &value, sizeof value, count, stream);                                                \
    }

FILL(cuMemsetD8, uint8_t)
FILL(cuMemsetD16, uint16_t)
FILL(cuMemsetD32, uint32_t)

STREAM_CALL(cuStreamWriteValue32_v2, (void *stream, char *to, uint32_t value, UNUSED unsigned flags),
            (stream, to, value, flags)) {
    return fill(__func__, to, &value, sizeof value, 1, stream);
}
SAME_CALL(cuStreamWriteValue32, cuStreamWriteValue32_v2);
