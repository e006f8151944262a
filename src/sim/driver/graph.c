/* Graphs. Nodes run in the order that they were added, which satisfies any dependencies between them.
 * An allocation node gets its address when it is added, and its memory at each launch. */
#include "sim/driver/driver.h"
#include "sim/probe/probe.h"

struct node {
    enum node_type type;
    struct region *region; /* allocated or freed */
    char *to;
    const char *from;
    size_t bytes;
    struct node *prev, *next;
};

/* Also an executable graph, which is a copy. */
struct graph {
    struct object object;
    struct node *nodes;
    bool auto_free;
    int device;
    size_t cost; /* of an executable one, on that device */
};

static struct reserve graph_memory[SIM_MAX_CARDS];

static size_t footprint(const struct region *region) { return round_up(region->bytes, LARGE_PAGE); }

static void release_if_unused(struct region *region) {
    if (!region->references && !region->live) object_destroy(region);
}

static void release_graph(void *it) {
    const struct graph *graph = it;
    if (graph->cost) device_give_back(graph->device, graph->cost);
    for (struct node *node = graph->nodes, *next; node; node = next) {
        next = node->next;
        if (node->region) {
            node->region->references--;
            release_if_unused(node->region);
        }
        free(node);
    }
}

struct graph *graph_create(void) {
    return object_create(sizeof(struct graph), GRAPH, NULL, release_graph);
}
void *graph_handle(const struct graph *graph) { return graph->object.handle; }

static void add(struct graph *graph, struct node contents) {
    struct node *node = NEW(struct node);
    *node = contents;
    if (node->region) node->region->references++;
    DL_APPEND(graph->nodes, node);
}

void graph_add_kernel(struct graph *graph) { add(graph, (struct node){.type = NODE_KERNEL}); }

void graph_add_copy(struct graph *graph, char *to, const char *from, size_t bytes) {
    add(graph, (struct node){.type = NODE_COPY, .to = to, .from = from, .bytes = bytes});
}

int graph_add_allocation(struct graph *graph, int device, size_t bytes, char **address) {
    if (!bytes || device == SIM_HOST) return INVALID_VALUE;
    struct region *region = region_borrow(bytes, device, NULL);
    if (!region) return OUT_OF_MEMORY;
    region->type = GRAPH_OWNED;
    add(graph, (struct node){.type = NODE_ALLOCATE, .region = region});
    *address = region->base;
    return OK;
}

int graph_add_free(struct graph *graph, char *address) {
    struct region *region = region_starting_at(address);
    if (!region || region->type != GRAPH_OWNED) return INVALID_VALUE;
    add(graph, (struct node){.type = NODE_FREE, .region = region});
    return OK;
}

static int deallocate(struct region *region) {
    if (!region->live) return INVALID_VALUE;
    graph_memory[region->device].used -= footprint(region);
    contents_forget(region->device, region->base, region->bytes);
    region->live = false;
    return OK;
}

int graph_memory_free(struct region *region) {
    TRY(deallocate(region));
    release_if_unused(region);
    return OK;
}

/* Takes the most that a launch will need, so that it either fails before it starts or runs to its end. */
static int reserve_for(const struct graph *graph) {
    int64_t level[SIM_MAX_CARDS] = {0}, peak[SIM_MAX_CARDS] = {0};
    for (const struct node *node = graph->nodes; node; node = node->next) {
        const struct region *region = node->region;
        if (!region || (node->type == NODE_ALLOCATE && region->live)) continue;
        level[region->device] += (node->type == NODE_ALLOCATE ? 1 : -1) * (int64_t)footprint(region);
        if (level[region->device] > peak[region->device]) peak[region->device] = level[region->device];
    }
    for (int device = 0; device < SIM_MAX_CARDS; device++)
        if (peak[device]) TRY(reserve_room(&graph_memory[device], device, (size_t)peak[device]));
    return OK;
}

static int run(const struct node *node, int device) {
    struct region *region = node->region;
    switch (node->type) {
    case NODE_KERNEL: contents_kernel_ran(device); return OK;
    case NODE_COPY: return contents_copy(node->to, node->from, node->bytes);
    case NODE_FREE: return deallocate(region);
    case NODE_ALLOCATE:
        TRY(reserve_use(&graph_memory[region->device], region->device, footprint(region)));
        region->live = true;
        return OK;
    default: return OK;
    }
}

STREAM_CALL(cuGraphLaunch, (void *executable, void *stream), (executable, stream)) {
    ENTER(NEEDS_CONTEXT);
    const struct graph *graph = object_find(executable, EXECUTABLE);
    if (!graph) return INVALID_VALUE;
    struct stream *on;
    TRY(stream_submit(stream, &on));
    TRY(capture_check_wait(on));
    for (const struct node *node = graph->nodes; node; node = node->next)
        if (node->type == NODE_ALLOCATE && node->region->live)
            TRY(graph->auto_free ? deallocate(node->region) : INVALID_VALUE);
    TRY(reserve_for(graph));
    if (vramtrace_probe_launch) vramtrace_probe_launch();
    for (const struct node *node = graph->nodes; node; node = node->next) TRY(run(node, on->object.owner->device));
    return OK;
}

STREAM_CALL(cuGraphUpload, (void *executable, void *stream), (executable, stream)) {
    ENTER(NEEDS_CONTEXT);
    const struct graph *graph = object_find(executable, EXECUTABLE);
    struct stream *on;
    TRY(stream_submit(stream, &on));
    return graph ? reserve_for(graph) : INVALID_VALUE;
}

#define ENTER_GRAPH(graph, handle)                    \
    ENTER(NEEDS_INIT);                                \
    struct graph *graph = object_find(handle, GRAPH); \
    if (!graph) return INVALID_VALUE

CALL(cuGraphCreate, void **handle, unsigned flags) {
    ENTER(NEEDS_INIT);
    if (!handle || flags) return INVALID_VALUE;
    *handle = graph_create()->object.handle;
    return OK;
}

CALL(cuGraphDestroy, void *handle) {
    ENTER_GRAPH(graph, handle);
    object_destroy(graph);
    return OK;
}

CALL(cuGraphInstantiateWithFlags, void **executable, void *handle, unsigned long long flags) {
    ENTER_GRAPH(graph, handle);
    if (!executable) return INVALID_VALUE;
    int device = context_current() ? context_current()->device : 0;
    size_t cost = sim_settings()->graph_bytes;
    for (const struct node *node = graph->nodes; node; node = node->next) cost += sim_costs()->graph_node;
    TRY(take_unseen(device, cost));
    struct graph *copy = graph_create();
    copy->device = device;
    copy->cost = cost;
    copy->object.kind = EXECUTABLE;
    copy->auto_free = flags & GRAPH_AUTO_FREE;
    for (const struct node *node = graph->nodes; node; node = node->next) add(copy, *node);
    *executable = copy->object.handle;
    return OK;
}

CALL(cuGraphExecUpdate_v2, void *executable, void *handle, struct graph_update *update) {
    enum { SUCCESS, TOPOLOGY_CHANGED = 2, NODE_TYPE_CHANGED, UNSUPPORTED = 6 };
    ENTER_GRAPH(graph, handle);
    struct graph *old = object_find(executable, EXECUTABLE);
    if (!old || !update) return INVALID_VALUE;
    *update = (struct graph_update){SUCCESS};
    struct node *to = old->nodes, *from = graph->nodes;
    for (; to && from && !update->result; to = to->next, from = from->next)
        update->result = to->type != from->type       ? NODE_TYPE_CHANGED
                         : to->region != from->region ? UNSUPPORTED
                                                      : SUCCESS;
    if (!update->result && (to || from)) update->result = TOPOLOGY_CHANGED;
    if (update->result) return GRAPH_UPDATE_FAILURE;
    for (to = old->nodes, from = graph->nodes; to && from; to = to->next, from = from->next)
        to->to = from->to, to->from = from->from, to->bytes = from->bytes;
    return OK;
}

CALL(cuGraphExecDestroy, void *executable) {
    ENTER(NEEDS_INIT);
    return object_destroy_handle(executable, EXECUTABLE);
}

CALL(cuGraphGetNodes, void *handle, void **nodes, size_t *count) {
    ENTER_GRAPH(graph, handle);
    if (!count) return INVALID_VALUE;
    size_t found = 0;
    for (struct node *node = graph->nodes; node && (!nodes || found < *count); node = node->next, found++)
        if (nodes) nodes[found] = node;
    for (size_t i = found; nodes && i < *count; i++) nodes[i] = NULL;
    *count = found;
    return OK;
}

static int add_described(struct graph *graph, struct node_parameters *parameters, void **node) {
    struct allocation_node *allocation = &parameters->allocation;
    int device;
    if (!node) return INVALID_VALUE;
    switch (parameters->type) {
    case NODE_ALLOCATE:
        TRY(device_at(allocation->pool.location, &device));
        TRY(graph_add_allocation(graph, device, allocation->bytes, &allocation->address));
        break;
    case NODE_FREE: TRY(graph_add_free(graph, parameters->freed)); break;
    case NODE_KERNEL:
    case NODE_EMPTY: add(graph, (struct node){.type = (enum node_type)parameters->type}); break;
    default: return NOT_SUPPORTED;
    }
    *node = graph->nodes->prev;
    return OK;
}

CALL(cuGraphAddNode_v2, void **node, void *handle, UNUSED void *after, UNUSED void *edges, UNUSED size_t count,
     struct node_parameters *parameters) {
    ENTER_GRAPH(graph, handle);
    return parameters ? add_described(graph, parameters, node) : INVALID_VALUE;
}

CALL(cuGraphAddNode, void **node, void *handle, void *after, size_t count, struct node_parameters *parameters) {
    return cuGraphAddNode_v2(node, handle, after, NULL, count, parameters);
}

CALL(cuGraphAddMemAllocNode, void **node, void *handle, UNUSED void *after, UNUSED size_t count,
     struct allocation_node *allocation) {
    ENTER_GRAPH(graph, handle);
    if (!allocation) return INVALID_VALUE;
    struct node_parameters parameters = {.type = NODE_ALLOCATE, .allocation = *allocation};
    TRY(add_described(graph, &parameters, node));
    allocation->address = parameters.allocation.address;
    return OK;
}

CALL(cuGraphAddMemFreeNode, void **node, void *handle, UNUSED void *after, UNUSED size_t count, char *address) {
    ENTER_GRAPH(graph, handle);
    return add_described(graph, &(struct node_parameters){.type = NODE_FREE, .freed = address}, node);
}

CALL(cuGraphAddEmptyNode, void **node, void *handle, UNUSED void *after, UNUSED size_t count) {
    ENTER_GRAPH(graph, handle);
    return add_described(graph, &(struct node_parameters){.type = NODE_EMPTY}, node);
}

CALL(cuDeviceGraphMemTrim, int device) {
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    reserve_trim(&graph_memory[device], device, 0);
    return OK;
}

CALL(cuDeviceGetGraphMemAttribute, int device, int attribute, uint64_t *value) {
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    const struct reserve *memory = &graph_memory[device];
    switch (attribute) {
    case GRAPH_USED: *value = memory->used; return OK;
    case GRAPH_USED_HIGH: *value = memory->used_high; return OK;
    case GRAPH_RESERVED: *value = memory->reserved; return OK;
    case GRAPH_RESERVED_HIGH: *value = memory->reserved_high; return OK;
    default: return INVALID_VALUE;
    }
}

CALL(cuDeviceSetGraphMemAttribute, int device, int attribute, const uint64_t *value) {
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    struct reserve *memory = &graph_memory[device];
    if (*value || (attribute != GRAPH_USED_HIGH && attribute != GRAPH_RESERVED_HIGH)) return INVALID_VALUE;
    if (attribute == GRAPH_USED_HIGH)
        memory->used_high = memory->used;
    else
        memory->reserved_high = memory->reserved;
    return OK;
}
