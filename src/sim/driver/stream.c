/* Streams and events.
 *
 * Time is a count of operations, so it passes the same way in every run. Work stays pending until something waits for
 * it or asks about it: the first query says "not ready", and by the second it is done. */
#include "sim/driver/driver.h"

#define MILLISECONDS_PER_OPERATION 0.005F

struct event {
    struct object object;
    unsigned flags;
    bool recorded;
    void *stream;
    uint64_t awaits; /* the last operation before it on that stream */
    uint64_t time;
    uint64_t capture; /* the id of the capture that recorded it, or 0 */
};

static void release_stream(void *it) { capture_leave(it); }

static struct stream *create_stream(unsigned flags, int priority) {
    struct stream *stream = object_create(sizeof *stream, STREAM, context_current(), release_stream);
    stream->flags = flags;
    stream->priority = priority;
    return stream;
}

static void release_own_stream(void *it) {
    release_stream(it);
    device_give_back(((struct object *)it)->owner->device, sim_costs()->stream);
}

/* One that the job asks for, unlike a thread's default. */
static int create_own_stream(void **handle, unsigned flags, int priority) {
    if (!handle || flags > STREAM_NON_BLOCKING) return INVALID_VALUE;
    TRY(take_unseen(context_current()->device, sim_costs()->stream));
    struct stream *stream = create_stream(flags, priority);
    stream->object.release = release_own_stream;
    *handle = stream->object.handle;
    return OK;
}

static struct stream *per_thread_stream(void) {
    static _Thread_local void *handles[SIM_MAX_CARDS];
    void **handle = &handles[context_current()->device];
    struct stream *stream = object_find(*handle, STREAM);
    if (!stream || stream->object.owner != context_current()) stream = create_stream(0, 0);
    *handle = stream->object.handle;
    return stream;
}

int stream_find(void *handle, struct stream **stream) {
    if (!handle || handle == LEGACY_STREAM)
        *stream = &context_current()->legacy_stream;
    else
        *stream = handle == PER_THREAD_STREAM ? per_thread_stream() : object_find(handle, STREAM);
    return *stream ? OK : INVALID_HANDLE;
}

int stream_submit(void *handle, struct stream **stream) {
    TRY(stream_find(handle, stream));
    TRY(capture_check_stream(*stream));
    if (!(*stream)->capture) (*stream)->submitted = ++(*stream)->object.owner->clock;
    return OK;
}

void synchronize(struct context *context) {
    context->finished = context->clock;
    pools_release_excess();
}

static int query(struct stream *stream, uint64_t operation) {
    if (operation <= stream->finished || operation <= stream->object.owner->finished) return OK;
    stream->finished = operation;
    return NOT_READY;
}

#define ENTER_STREAM(found, handle) \
    ENTER(NEEDS_CONTEXT);           \
    struct stream *found;           \
    TRY(stream_find(handle, &found))

CALL(cuCtxSynchronize_v2, void *handle) {
    ENTER(NEEDS_CONTEXT);
    struct context *context = handle ? object_find(handle, CONTEXT) : context_current();
    if (!context) return INVALID_CONTEXT;
    TRY(capture_check_unsafe());
    synchronize(context);
    return OK;
}
CALL(cuCtxSynchronize, void) { return cuCtxSynchronize_v2(NULL); }

CALL(cuStreamCreateWithPriority, void **handle, unsigned flags, int priority) {
    ENTER(NEEDS_CONTEXT);
    return create_own_stream(handle, flags, priority);
}

CALL(cuStreamCreate, void **handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    return create_own_stream(handle, flags, 0);
}

CALL(cuStreamDestroy_v2, void *handle) {
    ENTER(NEEDS_INIT);
    return object_destroy_handle(handle, STREAM);
}

STREAM_CALL(cuStreamGetPriority, (void *stream, int *priority), (stream, priority)) {
    ENTER_STREAM(found, stream);
    *priority = found->priority;
    return OK;
}

STREAM_CALL(cuStreamGetFlags, (void *stream, unsigned *flags), (stream, flags)) {
    ENTER_STREAM(found, stream);
    *flags = found->flags;
    return OK;
}

STREAM_CALL(cuStreamGetCtx, (void *stream, void **context), (stream, context)) {
    ENTER_STREAM(found, stream);
    *context = found->object.owner->object.handle;
    return OK;
}

STREAM_CALL(cuStreamSynchronize, (void *stream), (stream)) {
    ENTER_STREAM(found, stream);
    TRY(capture_check_wait(found));
    synchronize(found->object.owner);
    return OK;
}

STREAM_CALL(cuStreamQuery, (void *stream), (stream)) {
    ENTER_STREAM(found, stream);
    TRY(capture_check_wait(found));
    return query(found, found->submitted);
}

/* The callback itself runs after this has let go of the driver's lock. */
static int admit_callback(const char *name, void *handle) {
    ENTER_AS(name, NEEDS_CONTEXT);
    struct stream *stream;
    TRY(stream_submit(handle, &stream));
    return stream->capture ? NOT_SUPPORTED : OK;
}

STREAM_CALL(cuLaunchHostFunc, (void *stream, void (*function)(void *), void *data), (stream, function, data)) {
    TRY(admit_callback(__func__, stream));
    function(data);
    return OK;
}

STREAM_CALL(cuStreamAddCallback, (void *stream, void (*function)(void *, int, void *), void *data, unsigned flags),
            (stream, function, data, flags)) {
    if (flags) return INVALID_VALUE;
    TRY(admit_callback(__func__, stream));
    function(stream, OK, data);
    return OK;
}

static int create_event(void **handle, unsigned flags) {
    if (!handle) return INVALID_VALUE;
    struct event *event = object_create(sizeof *event, EVENT, context_current(), NULL);
    event->flags = flags;
    *handle = event->object.handle;
    return OK;
}

CALL(cuEventCreate, void **handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    return create_event(handle, flags);
}

CALL(cuEventDestroy_v2, void *handle) {
    ENTER(NEEDS_INIT);
    return object_destroy_handle(handle, EVENT);
}

static int record(const char *name, void *handle, void *on) {
    ENTER_AS(name, NEEDS_CONTEXT);
    struct event *event = object_find(handle, EVENT);
    struct stream *stream;
    TRY(stream_find(on, &stream));
    if (!event || event->object.owner != stream->object.owner) return INVALID_HANDLE;
    TRY(capture_check_stream(stream));
    event->recorded = true;
    event->stream = stream->object.handle;
    event->awaits = stream->submitted;
    event->time = ++stream->object.owner->clock;
    event->capture = stream->capture ? stream->capture->id : 0;
    return OK;
}

STREAM_CALL(cuEventRecord, (void *event, void *stream), (event, stream)) { return record(__func__, event, stream); }

STREAM_CALL(cuEventRecordWithFlags, (void *event, void *stream, unsigned external), (event, stream, external)) {
    TRY(record(__func__, event, stream));
    ENTER_AS(NULL, NEEDS_INIT);
    struct event *found = object_find(event, EVENT);
    if (found && external) found->capture = 0;
    return OK;
}

STREAM_CALL(cuStreamWaitEvent, (void *stream, void *event, UNUSED unsigned flags), (stream, event, flags)) {
    ENTER_STREAM(found, stream);
    const struct event *awaited = object_find(event, EVENT);
    if (!awaited) return INVALID_HANDLE;
    return awaited->capture ? capture_join(found, awaited->capture) : capture_check_stream(found);
}

static int find_waitable(void *handle, struct event **event) {
    *event = object_find(handle, EVENT);
    if (!*event) return INVALID_HANDLE;
    return (*event)->capture ? CAPTURED_EVENT : OK;
}

static int query_event(const struct event *event) {
    struct stream *stream =
        event->stream == LEGACY_STREAM ? &event->object.owner->legacy_stream : object_find(event->stream, STREAM);
    return stream ? query(stream, event->awaits) : OK;
}

/* Events carry their own context, so any thread may ask about one. */
CALL(cuEventQuery, void *handle) {
    ENTER(NEEDS_HEALTH);
    struct event *event;
    TRY(find_waitable(handle, &event));
    return query_event(event);
}

CALL(cuEventSynchronize, void *handle) {
    ENTER(NEEDS_HEALTH);
    struct event *event;
    TRY(find_waitable(handle, &event));
    synchronize(event->object.owner);
    return OK;
}

CALL(cuEventElapsedTime_v2, float *milliseconds, void *from, void *to) {
    ENTER(NEEDS_HEALTH);
    struct event *start, *end;
    TRY(find_waitable(from, &start));
    TRY(find_waitable(to, &end));
    if (!start->recorded || !end->recorded || ((start->flags | end->flags) & EVENT_NO_TIMING)) return INVALID_HANDLE;
    TRY(query_event(end));
    *milliseconds = (float)(int64_t)(end->time - start->time) * MILLISECONDS_PER_OPERATION;
    return OK;
}
SAME_CALL(cuEventElapsedTime, cuEventElapsedTime_v2);

CALL(cuIpcGetEventHandle, struct ipc_handle *shared, void *handle) {
    ENTER(NEEDS_CONTEXT);
    if (!object_find(handle, EVENT)) return INVALID_HANDLE;
    *shared = (struct ipc_handle){"event"};
    return OK;
}

/* Another process's work is always done by the time we hear of it. */
CALL(cuIpcOpenEventHandle, void **handle, struct ipc_handle shared) {
    ENTER(NEEDS_CONTEXT);
    if (memcmp(shared.bytes, "event", sizeof "event") != 0) return INVALID_HANDLE;
    return create_event(handle, EVENT_NO_TIMING);
}
