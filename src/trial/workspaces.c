#include "trial/workspaces.h"

#include "base/system.h"
#include "base/text.h"

#include <stdio.h>

enum { MOST_AWAITED = 8 };

struct noted {
    struct workspace workspace;
    uint32_t stack;
    uint64_t address, size; /* of its block, once it has one */
};

struct reading {
    const struct process *process;
    struct workspace_use use;
    size_t most_requests;
    struct noted awaited[MOST_AWAITED]; /* sizes that were given out, and not yet allocated */
    size_t notes, requests_since_note;
    ARRAY(struct noted) live;
    struct noted *known; /* by stack: PyTorch keeps a plan, and allocates its workspace again without asking */
    struct noted last;   /* the latest block, unless it is freed or known for a workspace */
    uint64_t held, peak, bare_peak, sure_peak, greedy_peak;
};

static bool is_modelled_convolution(const struct workspace *workspace) {
    return workspace->kind == WORKSPACE_CONVOLUTION && workspace->is_estimate;
}

/* docs/contributing/measurements.md has the measurements behind the factor. */
static uint64_t most_beyond(const struct workspace *workspace) {
    enum { GREEDIEST_CONVOLUTION = 5 };
    if (is_modelled_convolution(workspace))
        return excess(GREEDIEST_CONVOLUTION * workspace->operand_bytes, workspace->bytes);
    return workspace->may_be_more;
}

static uint64_t in_doubt(const struct noted *noted) {
    return most_beyond(&noted->workspace) + (noted->workspace.is_estimate ? noted->size : 0);
}

static void weigh(struct reading *reading) {
    uint64_t bare = excess(reading->held, reading->last.size), greedy = reading->held, sure = bare;
    const struct noted *worst = NULL;
    FOR_EACH (each, reading->live) {
        bare = excess(bare, each->size);
        if (each->workspace.is_estimate) sure = excess(sure, each->size);
        greedy += most_beyond(&each->workspace);
        if (in_doubt(each) > (worst ? in_doubt(worst) : 0)) worst = each;
    }
    RAISE(reading->peak, reading->held);
    RAISE(reading->bare_peak, bare);
    RAISE(reading->sure_peak, sure);
    if (!worst || greedy <= reading->greedy_peak) return;
    reading->greedy_peak = greedy;
    reading->use.doubted_kind = worst->workspace.kind;
    reading->use.doubted_stack = worst->stack;
}

/* The latest block may yet turn out to be a workspace. Once another event has come, it counts as a tensor. */
static void settle(struct reading *reading) {
    if (!reading->last.size) return;
    reading->last = (struct noted){0};
    weigh(reading);
}

static void add_request(struct reading *reading, uint64_t bytes, uint32_t stack) {
    if (reading->use.requests.count < reading->most_requests)
        PUSH(reading->use.requests, (struct block_request){bytes, place_of(reading->process, stack), 0});
}

static void mark_last_request(struct reading *reading, const struct workspace *workspace) {
    if (!reading->use.requests.count || reading->use.requests.count == reading->most_requests) return;
    PUSH(reading->use.workspaces, *workspace);
    LAST(reading->use.requests).workspace = (uint32_t)reading->use.workspaces.count;
}

static void adopt_last_block(struct reading *reading, struct workspace workspace) {
    struct noted block = reading->last;
    block.workspace = workspace;
    reading->last = (struct noted){0};
    mark_last_request(reading, &workspace);
    if (block.size) PUSH(reading->live, block);
    weigh(reading);
}

/* A request that failed has no address and no size. */
static void on_request(struct reading *reading, uint64_t bytes, uint32_t stack, uint64_t address, uint64_t size) {
    settle(reading);
    add_request(reading, bytes, stack);
    reading->held += size;
    reading->last = (struct noted){{.bytes = bytes}, stack, address, size};
    uint32_t python = place_of(reading->process, stack)->python;
    for (size_t i = excess(reading->notes, MOST_AWAITED); i < reading->notes; i++) {
        struct noted *awaited = &reading->awaited[i % MOST_AWAITED];
        bool is_near = !reading->requests_since_note || place_of(reading->process, awaited->stack)->python == python;
        if (awaited->workspace.bytes != bytes || !is_near) continue;
        reading->known[stack] = *awaited;
        awaited->workspace.bytes = 0;
        break;
    }
    reading->requests_since_note++;
    if (bytes && reading->known[stack].workspace.bytes == bytes)
        adopt_last_block(reading, reading->known[stack].workspace);
}

static void on_free(struct reading *reading, const struct block_free_record *block) {
    settle(reading);
    reading->held = excess(reading->held, block->size);
    FOR_EACH (each, reading->live)
        if (each->address == block->address) *each = reading->live.items[--reading->live.count];
}

/* A benchmark runs every plan of a problem before the one that counts. */
static void forget_benchmark(struct workspace_use *use, const struct workspace *workspace) {
    const struct block_request *last = use->requests.count ? &LAST(use->requests) : NULL;
    if (last && last->workspace && !last->bytes && LAST(use->workspaces).problem == workspace->problem) {
        use->requests.count--;
        use->workspaces.count--;
    }
}

static void on_note(struct reading *reading, const char *text, uint64_t bytes, uint32_t stack) {
    struct workspace workspace = {.bytes = bytes};
    unsigned kind, is_estimate, has_run;
    if (!starts_with(text, "workspace ") || /* NOLINTNEXTLINE(cert-err34-c): the simulator wrote the numbers */
        sscanf(text, WORKSPACE_NOTE, &kind, &workspace.problem, &workspace.plan, &workspace.operand_bytes, &is_estimate,
               &workspace.may_be_more, &has_run) != 7 ||
        kind >= WORKSPACE_KINDS)
        return;
    workspace.kind = (enum workspace_kind)kind;
    workspace.is_estimate = is_estimate;
    reading->use.has_modelled_convolution |= is_modelled_convolution(&workspace);
    if (bytes && !has_run) {
        reading->requests_since_note = 0;
        reading->awaited[reading->notes++ % MOST_AWAITED] = (struct noted){.workspace = workspace, .stack = stack};
    } else if (bytes && reading->last.workspace.bytes == bytes) {
        adopt_last_block(reading, workspace);
    } else if (!bytes) {
        settle(reading);
        forget_benchmark(&reading->use, &workspace);
        add_request(reading, 0, stack);
        mark_last_request(reading, &workspace);
        PUSH(reading->live, (struct noted){.workspace = workspace, .stack = stack});
        weigh(reading);
        reading->live.count--;
    }
}

struct workspace_use read_workspace_use(const struct process *process, const struct device *device,
                                        size_t most_requests) {
    const struct catalog *catalog = &process->catalog;
    struct reading reading = {process, .most_requests = most_requests,
                              .known = allocate(catalog->stacks.count, sizeof(struct noted))};
    struct trace_reader reader;
    reopen_trace(&reader, process);
    bool is_current = true; /* a note names no card, and follows the blocks of its operands */
    for (struct record record; reader.position < process->records && trace_read(&reader, &record);) {
        const struct block_record *block = &record.block;
        const struct failure_record *failure = &record.failure;
        if (record.type == RECORD_BLOCK && (is_current = block->device == device->index))
            on_request(&reading, excess(block->size, excess(block->slack, 1)), catalog_stack_id(catalog, block->stack),
                       block->address, block->size);
        else if (record.type == RECORD_BLOCK_FREE && record.block_free.device == device->index)
            on_free(&reading, &record.block_free);
        else if (record.type == RECORD_FAILURE && failure->flags & MEMORY_FROM_BLOCKS &&
                 failure->device == device->index + 1)
            on_request(&reading, failure->requested ? failure->requested : failure->size,
                       catalog_stack_id(catalog, failure->stack), 0, 0);
        else if (record.type == RECORD_NOTE && is_current)
            on_note(&reading, catalog_text(catalog, record.note.text), record.note.value,
                    catalog_stack_id(catalog, record.note.stack));
    }
    trace_reader_close(&reader);
    settle(&reading);
    reading.use.may_be_higher = excess(reading.greedy_peak, reading.peak);
    reading.use.share_of_peak = reading.peak - reading.bare_peak;
    reading.use.estimated_share = reading.peak - reading.sure_peak;
    free(reading.live.items);
    free(reading.known);
    return reading.use;
}

void free_workspace_use(struct workspace_use *use) {
    free(use->requests.items);
    free(use->workspaces.items);
}
