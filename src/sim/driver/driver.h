/* What the driver's files share. One lock guards all of it: ENTER takes it, and nothing else here does. */
#ifndef VRAMTRACE_SIM_DRIVER_H
#define VRAMTRACE_SIM_DRIVER_H

#include <uthash.h>
#include <utlist.h>

#include "sim/common/calls.h"
#include "sim/common/ledger.h"

#define SMALLEST_BLOCK ((size_t)512)
#define LARGE_PAGE (2 * MEBIBYTE)

/* entry.c: the checks that every call starts with */

enum needs {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_HEALTH,  /* no sticky error */
    NEEDS_CONTEXT, /* and a current context */
};

struct admission {
    int status;
    bool locked;
};

struct admission driver_enter(const char *name, enum needs needs);
void driver_leave(struct admission *entry);

#define ENTER_AS(name, needs)                                                                  \
    struct admission entry __attribute__((cleanup(driver_leave))) = driver_enter(name, needs); \
    if (entry.status) return entry.status
#define ENTER(needs) ENTER_AS(__func__, needs)

/* The twin of a call for code built with per-thread default streams. One of its parameters is named `stream`. */
#define PER_THREAD_TWIN(name, parameters, arguments) \
    CALL(name##_ptsz, UNPACK parameters) {           \
        if (!stream) stream = PER_THREAD_STREAM;     \
        return name arguments;                       \
    }

/* Begins the definition of a call that takes a stream, and defines its twin. */
#define STREAM_CALL(name, parameters, arguments) \
    EXPORT int name parameters;                  \
    PER_THREAD_TWIN(name, parameters, arguments) \
    CALL(name, UNPACK parameters)

/* As device_take, for a context's growth. A recorder hears of it as the call ends. */
int take_unseen(int device, size_t bytes);

void fail_next_call(int code);
void stick(int code);

/* objects.c: everything that a job holds by handle */

enum kind {
    CONTEXT,
    STREAM,
    EVENT,
    REGION,
    POOL,
    PHYSICAL,
    ARRAY,
    MIPMAP,
    EXTERNAL,
    GRAPH,
    EXECUTABLE,
    MODULE,
    KERNEL,
    LOADED_KERNEL,
    LINKER,
};

/* The first member of each such thing. */
struct object {
    void *handle;
    enum kind kind;
    struct context *owner;     /* destroyed along with this context, if it has one */
    void (*release)(void *it); /* gives back what it holds, or NULL */
    UT_hash_handle hh;
};

void *object_create(size_t size, enum kind kind, struct context *owner, void (*release)(void *it));
void *object_find(const void *handle, enum kind kind);
void object_destroy(void *it);
int object_destroy_handle(const void *handle, enum kind kind);
void objects_destroy_owned(const struct context *owner);

/* unimplemented.c */

void *find_unimplemented(const char *base_name);

/* device.c: a device is an ordinal under CUDA_VISIBLE_DEVICES, or SIM_HOST */

int devices_discover(void);
int device_check(int device);
int device_at(struct location location, int *device);
int device_card(int device);
int device_of_card(int card); /* -1 if it is hidden */
int device_take(int device, size_t bytes);
void device_give_back(int device, size_t bytes);
int device_needs_room(int device, size_t bytes); /* only while the call lasts */

/* context.c */

struct stream {
    struct object object;
    unsigned flags;
    int priority;
    uint64_t submitted, finished; /* by its context's clock */
    struct capture *capture;
    struct stream *next_captured;
};

struct context {
    struct object object;
    int device, retains;
    unsigned flags;
    bool primary, active, has_kernels;
    size_t overhead; /* what it holds of the card for itself */
    size_t limits[LIMIT_COUNT];
    uint64_t peers;           /* a bit for each device that it may access */
    uint64_t clock, finished; /* operations submitted, and how many are known to be done */
    struct stream legacy_stream;
    struct chunk *chunks;
};

int context_status(void);
struct context *context_current(void);
int context_grow(size_t bytes); /* the current one, for good */

/* regions.c: every address range that the driver knows */

enum region_type { LINEAR, MANAGED, PINNED, REGISTERED, POOLED, GRAPH_OWNED, MAPPED, IPC_OPENED, BORROWED };

struct region {
    struct object object;
    enum region_type type;
    char *base;
    size_t bytes;
    int device;
    int references; /* IPC opens, or graph nodes */
    bool live;      /* GRAPH_OWNED: a launch has allocated it */
    void *source;   /* the chunk, pool, physical memory or IPC import behind it */
    void (*give_back)(struct region *region);
};

char *addresses_take(size_t bytes);
void addresses_give_back(char *base, size_t bytes);
bool is_device_address(const char *address);

struct region *region_create(enum region_type type, char *base, size_t bytes, int device, struct context *owner,
                             void (*give_back)(struct region *region));
/* A region with addresses of its own and no memory of its own. NULL if addresses have run out. */
struct region *region_borrow(size_t bytes, int device, struct context *owner);
struct region *region_overlapping(const char *base, size_t bytes);
struct region *region_starting_at(const char *base);

/* linear.c */

int memory_free(char *address);

/* contents.c: what device memory reads back as */

int contents_copy(char *to, const char *from, size_t bytes);
int contents_fill(char *to, const void *pattern, size_t pattern_bytes, size_t count);
bool contents_are_made_up(const char *to, const char *from, size_t bytes); /* for a copy from a card to the host */
void contents_forget(int device, const char *base, size_t bytes);
void contents_kernel_ran(int device);

/* stream.c */

int stream_find(void *handle, struct stream **stream);
/* Finds a stream and puts one operation on it. If it has a capture, the caller adds a node instead of acting. */
int stream_submit(void *handle, struct stream **stream);
void synchronize(struct context *context);

/* capture.c */

struct capture {
    uint64_t id;
    int mode;
    bool broken;
    pthread_t thread;
    struct graph *graph;
    struct stream *origin, *streams;
    struct capture *next;
};

/* For calls that CUDA counts as unsafe during a capture: breaks any capture that bars them, and says so. */
int capture_check_unsafe(void);
int capture_check_stream(struct stream *stream);
/* For calls that wait for a stream or ask about its progress. */
int capture_check_wait(struct stream *stream);
int capture_join(struct stream *stream, uint64_t id);
void capture_leave(struct stream *stream);

/* graph.c */

struct graph *graph_create(void);
void *graph_handle(const struct graph *graph);
void graph_add_kernel(struct graph *graph);
void graph_add_copy(struct graph *graph, char *to, const char *from, size_t bytes);
int graph_add_allocation(struct graph *graph, int device, size_t bytes, char **address);
int graph_add_free(struct graph *graph, char *address);
int graph_memory_free(struct region *region);

/* pool.c */

/* Memory that is taken from a device in large steps, and kept until it is trimmed. */
struct reserve {
    uint64_t used, used_high, reserved, reserved_high;
};

int reserve_room(struct reserve *reserve, int device, size_t bytes);
int reserve_use(struct reserve *reserve, int device, size_t bytes);
void reserve_trim(struct reserve *reserve, int device, size_t keep);
void pools_release_excess(void);

/* virtual.c */

struct physical {
    struct object object;
    struct allocation_properties properties;
    int device;
    size_t bytes;
    int handles, users; /* references held by the job, and by mappings and bindings */
    int descriptor;     /* once shared, this holds the memory in our place; otherwise -1 */
    unsigned multicast_devices;
    uint64_t multicast_members;
    struct binding *bindings;
};

/* Memory that an array or a multicast object keeps alive. */
struct binding {
    uint64_t place[4];
    struct physical *memory;
    struct binding *next;
};

struct physical *physical_create(int device, size_t bytes);
struct physical *physical_find(const void *handle);
void bindings_add(struct binding **bindings, const uint64_t place[4], struct physical *memory);
/* A NULL place removes them all. */
void bindings_remove(struct binding **bindings, const uint64_t place[4]);

/* module.c */

void kernel_spare_values(void *kernel);

void note_limit(enum sim_limit);

#endif
