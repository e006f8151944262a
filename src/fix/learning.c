#include "fix/learning.h"

#include "replay/beside.h"
#include "trial/workspaces.h"

enum { MOST_REQUESTS = 2000000, MOST_FALLBACKS = 8, WIDEST_GAP = 512, MATCHES_AFTER_GAP = 4 };

static bool is_owned_by(const struct process *process, uint32_t stack, const char *library) {
    const char *owner = place_of(process, stack)->site->owner;
    return owner && strcmp(owner, library) == 0;
}

/* A library's handles all take the same, which is the most that it took or asked for at once. Zero if it took none. */
static uint64_t pool_of(const struct run *run, const char *library) {
    const struct incident *failure = run->incident;
    uint64_t bytes = failure && is_owned_by(run->subject, failure->stack, library) ? failure->size : 0;
    FOR_EACH (block, shown_state(run->device)->direct)
        if (is_owned_by(run->subject, block->stack, library)) RAISE(bytes, block->size);
    return bytes;
}

/* It had no room to load code, or to start NCCL. The twin must then still have that before it. */
static bool has_failed_to_load(const struct run *run) {
    const struct incident *failure = run->incident;
    return failure && (!failure->size || is_owned_by(run->subject, failure->stack, "NCCL"));
}

/* The twin's context starts as large as the real one had grown, with all the libraries' memory but the pools of their
 * handles. Those come as each thread needs them, since a changed job may get further. */
void learn_costs(struct lessons *lessons, const struct run *run) {
    const struct card_state *shown = shown_state(run->device);
    const struct card_model *model = model_for(run->device);
    struct card_costs usual = costs_on(model), *costs = &lessons->costs;
    uint64_t context = shown->ledger[ROW_CONTEXT];
    lessons->multiprocessors = model ? model->multiprocessors : 0;
    *costs = usual;
    if (has_failed_to_load(run) || !context) {
        if (context) costs->context = model ? MINIMUM(context, usual.context) : context;
        return;
    }
    struct library_use use = read_library_use(run->subject, run->device);
    RAISE(context, least_context(run->device, &use));
    if (run->subject->header.is_attached) usual = (struct card_costs){0}; /* its context holds them already */
    uint64_t blas = pool_of(run, "cuBLAS"), solver = pool_of(run, "cuSOLVER"), has_nccl = pool_of(run, "NCCL");
    *costs = (struct card_costs){.context = context,
                                 .blas_handle = blas ? blas : usual.blas_handle,
                                 .solver_handle = solver ? solver : usual.solver_handle,
                                 .communicator = has_nccl ? 0 : usual.communicator,
                                 .peer_buffers = has_nccl ? 0 : usual.peer_buffers};
    FOR_EACH (block, shown->direct) {
        bool is_pool = (block->size == blas && is_owned_by(run->subject, block->stack, "cuBLAS")) ||
                       (block->size == solver && is_owned_by(run->subject, block->stack, "cuSOLVER"));
        if (!is_pool && place_of(run->subject, block->stack)->site->owner) costs->context += block->size;
    }
}

/* What is left of a list of requests. */
struct rest {
    const struct block_request *at;
    size_t count;
};

static struct rest after(struct rest rest, size_t count) { return (struct rest){rest.at + count, rest.count - count}; }

/* The simulator hides some operators' names, and another release of a library has other lines. */
static bool is_same_operator(const struct block_request *a, const struct block_request *b) {
    const char *first = a->place->operation, *second = b->place->operation;
    return !first || !second || strcmp(first, second) == 0 || a->place->site->at.line == b->place->site->at.line;
}

static bool is_same(const struct block_request *a, const struct block_request *b) { return a->bytes == b->bytes; }

/* The first of a problem counts, as a later one may have had less room. A size that was right only ends a doubt. */
static void add_lesson(struct lessons *lessons, const struct workspace *ours, uint64_t real_bytes) {
    for (const struct lesson *each = lessons->workspaces; each < lessons->workspaces + lessons->count; each++)
        if (each->problem == ours->problem && each->plan == ours->plan && each->operand_bytes == ours->operand_bytes)
            return;
    bool is_news = real_bytes != ours->bytes;
    if (is_news ? lessons->count < MOST_LESSONS : ours->is_estimate && lessons->count < MOST_LESSONS / 2)
        lessons->workspaces[lessons->count++] =
            (struct lesson){ours->problem, ours->plan, ours->operand_bytes, ours->bytes, real_bytes};
}

/* Whether the real run's next so many requests may be that operator's workspaces, with the next tensor after them. */
static bool may_be_workspaces(struct rest real, size_t count, struct rest ours, size_t workspaces) {
    for (size_t i = 0; i < MINIMUM(count, real.count); i++)
        if (!is_same_operator(&real.at[i], ours.at)) return false;
    return count >= real.count || workspaces == ours.count || is_same(&real.at[count], &ours.at[workspaces]);
}

/* The trial has that many workspaces in a row. Returns how many requests stand for them in the real run, where one of
 * no size is missing, and one that did not fit is followed by a leaner one. */
static size_t learn_row(struct lessons *lessons, const struct workspace_use *trial, struct rest real, struct rest ours,
                        size_t workspaces) {
    size_t sized = 0;
    for (size_t i = 0; i < workspaces; i++) sized += ours.at[i].bytes > 0;
    size_t count = may_be_workspaces(real, sized, ours, workspaces) ? sized : 0;
    while (count <= workspaces + MOST_FALLBACKS && !may_be_workspaces(real, count, ours, workspaces)) count++;
    if (count > workspaces + MOST_FALLBACKS) return 0;
    if (count && count != sized && count != workspaces && workspaces > 1) return MINIMUM(count, real.count);
    for (size_t i = 0, next = 0; i < workspaces && next < real.count; i++) {
        bool has_block = count && (count != sized || ours.at[i].bytes);
        add_lesson(lessons, &trial->workspaces.items[ours.at[i].workspace - 1], has_block ? real.at[next++].bytes : 0);
    }
    return MINIMUM(count, real.count);
}

static bool agree(struct rest real, struct rest ours) {
    size_t matches = 0;
    for (; matches < MATCHES_AFTER_GAP && real.count && ours.count; ours = after(ours, 1)) {
        if (ours.at->workspace) return matches;
        if (!is_same(real.at, ours.at)) return false;
        real = after(real, 1);
        matches++;
    }
    return matches;
}

/* Skips as few requests as it takes for the two to agree again. */
static bool close_gap(struct rest *real, struct rest *ours) {
    for (size_t gap = 1; gap <= WIDEST_GAP; gap++) {
        for (size_t theirs = excess(gap + 1, ours->count); theirs <= gap && theirs < real->count; theirs++) {
            if (!agree(after(*real, theirs), after(*ours, gap - theirs))) continue;
            *real = after(*real, theirs);
            *ours = after(*ours, gap - theirs);
            return true;
        }
    }
    return false;
}

static const struct process *counterpart(const struct process *real, const struct run *trial) {
    FOR_EACH (process, trial->processes)
        if (real->rank >= 0 && (*process)->rank == real->rank && count_devices(*process)) return *process;
    return trial->subject;
}

bool learn_workspaces(struct lessons *lessons, const struct run *recorded, const struct run *run) {
    if (!run->device) return false;
    const struct process *process = counterpart(recorded->subject, run);
    const struct device *device = process->devices[recorded->device->index];
    if (!device || !device->is_used) device = run->device, process = run->subject;
    struct workspace_use trial = read_workspace_use(process, device, MOST_REQUESTS), recording = {0};
    if (trial.workspaces.count) recording = read_workspace_use(recorded->subject, recorded->device, MOST_REQUESTS);
    struct rest real = {recording.requests.items, recording.requests.count};
    struct rest ours = {trial.requests.items, trial.requests.count};
    unsigned before = count_corrections(lessons);
    while (real.count && ours.count) {
        size_t workspaces = 0;
        while (workspaces < ours.count && ours.at[workspaces].workspace) workspaces++;
        if (workspaces) {
            real = after(real, learn_row(lessons, &trial, real, ours, workspaces));
            ours = after(ours, workspaces);
        } else if (is_same(real.at, ours.at)) {
            real = after(real, 1);
            ours = after(ours, 1);
        } else if (!close_gap(&real, &ours)) {
            break;
        }
    }
    free_workspace_use(&trial);
    free_workspace_use(&recording);
    return count_corrections(lessons) > before;
}

unsigned count_corrections(const struct lessons *lessons) {
    unsigned count = 0;
    for (unsigned i = 0; i < lessons->count; i++)
        count += lessons->workspaces[i].real_bytes != lessons->workspaces[i].our_bytes;
    return count;
}
