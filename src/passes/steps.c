/* A step begins when an anchor comes round again. Anchors are the first allocation of a call to an outermost module,
 * the first autograd operation after a backward pass, and the head of a loop that has neither. A module's layers share
 * a stack but not an instance, so they never pass for steps. */
#include "passes/steps.h"

enum {
    MIN_LOOP_TURNS = 3,
    USUAL_PASSES_PER_BACKWARD = 4,
    /* With no backward pass anywhere, a few graphs that are all kept may be views for one loss yet to come. */
    KEPT_GRAPHS_BEYOND_DOUBT = 6,
};

static bool can_anchor(const struct place *place) {
    return !place->in_backward && !place->is_old && !place->in_compiler &&
           (place->category == CATEGORY_OTHER || place->category == CATEGORY_ACTIVATIONS);
}

struct span {
    uint32_t stack;
    struct stack_use use;
};

static int earliest_first(const void *a, const void *b) {
    const struct span *first = a, *second = b;
    int order = COMPARE(first->use.first, second->use.first);
    return order ? order : COMPARE(first->stack, second->stack);
}

/* Sizes change a stack's id but not its line, so uses are added up by Python frame. */
static struct stack_use *uses_by_frame(const struct process *process) {
    struct stack_use *uses = allocate(process->catalog.python.count, sizeof *uses);
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct stack_use *use = &process->stack_uses.items[stack];
        struct stack_use *sum = &uses[place_of(process, stack)->python];
        if (!use->count) continue;
        sum->first = sum->count ? MINIMUM(sum->first, use->first) : use->first;
        sum->count += use->count;
        RAISE(sum->last, use->last);
    }
    return uses;
}

/* One call may allocate by several native routes, as XLA does for an argument and then for the result. */
static bool accompanies(const struct process *process, uint32_t stack, uint32_t head) {
    const struct stack_use *own = &process->stack_uses.items[stack], *heads = &process->stack_uses.items[head];
    return process->catalog.stacks.items[stack].native != process->catalog.stacks.items[head].native &&
           heads->count >= MIN_LOOP_TURNS && own->first < heads->last &&
           excess(own->count, heads->count) + excess(heads->count, own->count) <= 1;
}

/* Of the lines that repeat together, the one that came first heads the outermost loop. */
static void find_loop_heads(struct steps *steps) {
    const struct process *process = steps->process;
    struct stack_use *by_frame = uses_by_frame(process);
    ARRAY(struct span) spans = {0};
    uint64_t model_first = UINT64_MAX, model_last = 0;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct place *place = place_of(process, stack);
        struct stack_use use = place->python ? by_frame[place->python] : process->stack_uses.items[stack];
        if (use.count > 1 && (place->root_call || place->in_backward)) {
            model_first = MINIMUM(model_first, use.first);
            RAISE(model_last, use.last);
        } else if (use.count >= MIN_LOOP_TURNS && can_anchor(place)) {
            PUSH(spans, (struct span){stack, use});
        }
    }
    SORT(spans, earliest_first);
    struct stack_use head = {0};
    uint32_t first_stack = 0; /* of the head's line, among those that repeat */
    FOR_EACH (span, spans) {
        if (span->use.first <= model_last && span->use.last >= model_first) continue;
        if (span->use.first > head.last) head = span->use, first_stack = 0;
        if (span->use.first != head.first) continue;
        steps->is_loop_head[span->stack] = !first_stack || !accompanies(process, span->stack, first_stack);
        if (!first_stack && process->stack_uses.items[span->stack].count >= MIN_LOOP_TURNS) first_stack = span->stack;
    }
    free(spans.items);
    free(by_frame);
}

void steps_init(struct steps *steps, const struct process *process) {
    *steps = (struct steps){.process = process, .begun = 1};
}

void steps_learn(struct steps *steps) {
    const struct process *process = steps->process;
    steps->has_only_segments = !can_see(&process->catalog, SEES_BLOCKS);
    free(steps->is_loop_head);
    free(steps->only_frame);
    steps->is_loop_head = allocate(process->catalog.stacks.count, sizeof(bool));
    steps->only_frame = allocate(process->catalog.python.count, sizeof(uint32_t));
    while (steps->graphs.count < process->catalog.python.count) PUSH(steps->graphs, (struct graph_use){0});
    find_loop_heads(steps);
    for (uint32_t stack = 0; stack < process->catalog.stacks.count; stack++) {
        const struct place *place = place_of(process, stack);
        uint32_t *only = &steps->only_frame[place->root_call];
        if (process->stack_uses.items[stack].count)
            *only = !*only || *only == place->python ? place->python : UINT32_MAX;
    }
}

void steps_free(struct steps *steps) {
    HASH_FREE_ALL(steps->anchors);
    free(steps->is_loop_head);
    free(steps->only_frame);
    free(steps->graphs.items);
}

static void begin(struct steps *steps) {
    steps->begun++;
    steps->model_steps += steps->is_model_loop;
    steps->last_had_backward = steps->had_backward;
    steps->builds_graph = steps->has_graph = steps->awaits_backward = steps->had_backward = false;
    steps->repeats = 0;
}

void mark_step(struct steps *steps) {
    begin(steps);
    steps->number = ++steps->marks;
    steps->is_model_loop = true;
}

/* Several forward passes may feed one backward pass. They are one step while their graphs pile up. */
static bool is_another_pass(struct steps *steps) {
    bool piles_up = steps->graph_bytes > steps->graph_bytes_at_repeat;
    steps->graph_bytes_at_repeat = steps->graph_bytes;
    unsigned limit = MAXIMUM(2 * steps->most_repeats_before_backward, USUAL_PASSES_PER_BACKWARD);
    return steps->awaits_backward && !steps->had_backward && piles_up &&
           (!steps->has_trained || steps->repeats < limit);
}

struct anchor *find_anchor(struct steps *steps, uint64_t key) {
    struct anchor *anchor;
    HASH_FIND(hh, steps->anchors, &key, sizeof key, anchor);
    if (!anchor) {
        anchor = NEW(struct anchor);
        anchor->key = key;
        HASH_ADD(hh, steps->anchors, key, sizeof key, anchor);
    }
    return anchor;
}

static bool pass_anchor(struct steps *steps, uint64_t key) {
    struct anchor *anchor = find_anchor(steps, key);
    bool is_repeat = anchor->last_step == steps->begun;
    if (is_repeat && is_another_pass(steps)) {
        steps->repeats++;
        return false;
    }
    if (is_repeat) begin(steps);
    anchor->last_step = steps->begun;
    steps->number = ++anchor->turns;
    return is_repeat;
}

bool begins_step(struct steps *steps, uint32_t stack, uint64_t instance, bool in_graph) {
    const struct place *place = place_of(steps->process, stack);
    if (steps->process->marked_steps || !can_anchor(place)) return false;
    uint64_t key = (uint64_t)(place->python ? place->python : ~stack) << 32 | (uint32_t)instance;
    bool is_anchor;
    if (place->root_call && steps->has_only_segments) {
        /* Any allocation of a call may be the only one that needs a segment. */
        key = (uint64_t)~stack << 32 | (uint32_t)instance;
        is_anchor = true;
    } else if (place->root_call) {
        /* One operation can allocate several blocks in a row, which are no repeat unless the call has no other. */
        bool is_whole_call = stack == steps->first_stack && steps->only_frame[place->root_call] == place->python;
        /* A snapshot knows no instances, so there a second call and a second layer look the same. */
        bool is_second_call = (can_see(&steps->process->catalog, SEES_GRAPHS) || steps->has_only_segments) &&
                              key == steps->first_key && (key != steps->last_key || is_whole_call);
        is_anchor = place->root_call != steps->root_call || steps->after_backward || is_second_call;
        if (is_anchor) {
            steps->first_key = key;
            steps->first_stack = stack;
        }
    } else if (in_graph) {
        is_anchor =
            steps->after_backward || (!steps->has_trained && !steps->has_graph && steps->process->backward_nodes);
    } else {
        is_anchor = steps->is_loop_head[stack];
    }
    steps->root_call = place->root_call;
    steps->last_key = key;
    if (place->root_call || in_graph) steps->after_backward = false;
    if (is_anchor) steps->is_model_loop = place->root_call || in_graph;
    return is_anchor && pass_anchor(steps, key);
}

bool backward_begins_step(struct steps *steps, uint64_t frame) {
    if (steps->process->marked_steps || !steps->has_only_segments) return false;
    steps->is_model_loop = true;
    return pass_anchor(steps, frame << 32 | UINT32_MAX);
}

unsigned turns_in_step(const struct steps *steps) {
    const struct training_record *training = &steps->training;
    bool is_inner = !steps->process->marked_steps && training->steps > 2 && training->gap && training->gap_before &&
                    steps->begun - training->last_step <= 2 * MAXIMUM(training->gap, training->gap_before) + 1;
    return is_inner ? (unsigned)(training->gap + training->gap_before) / 2 + 1 : 1;
}

void note_graph_block(struct steps *steps, const struct block *block, bool added) {
    uint32_t frame = place_of(steps->process, block->stack)->graph_frame;
    struct graph_use *graph = &steps->graphs.items[frame];
    steps->graph_bytes += added ? block->size : -block->size;
    if (!added) {
        graph->was_dropped |= block->step != steps->begun && graph->steps_without_backward;
        return;
    }
    steps->builds_graph = steps->has_graph = true;
    steps->awaits_backward |= steps->process->is_trained.items[frame];
    graph->steps_without_backward += graph->last_step != steps->begun;
    graph->last_step = steps->begun;
}

void note_node_run(struct steps *steps, uint64_t forward_frame) {
    if (forward_frame >= steps->process->catalog.python.count) return;
    steps->graphs.items[forward_frame] = (struct graph_use){0};
    RAISE(steps->most_repeats_before_backward, steps->repeats + 1);
    struct training_record *training = &steps->training;
    if (!steps->had_backward)
        *training = (struct training_record){training->steps + 1, steps->begun,
                                             excess(steps->begun, training->last_step + 1), training->gap};
    steps->builds_graph = false;
    steps->had_backward = steps->after_backward = steps->has_trained = true;
    steps->graph_bytes_at_repeat = 0;
}

uint32_t unused_graph_steps(const struct steps *steps, const struct block *block) {
    const struct graph_use *graph = &steps->graphs.items[place_of(steps->process, block->stack)->graph_frame];
    uint32_t earlier = graph->steps_without_backward - (graph->last_step == steps->begun);
    bool all_kept = !graph->was_dropped && graph->last_step != block->step;
    uint32_t needed = graph->was_dropped ? 1 : all_kept && !steps->has_trained ? KEPT_GRAPHS_BEYOND_DOUBT : 2;
    return graph->steps_without_backward && earlier >= needed ? earlier : 0;
}
