/* A loop converts or copies a model's weights one by one. Its turns are no steps, and what it makes is no leak. */
#include "diagnose/frameworks.h"
#include "sites/shapes.h"

enum { FEWEST_COPIES = 3 };

static bool has_dtype(const struct shape_record *shape, const char *ending) {
    return shape && dtype_name(shape->dtype) && ends_with(dtype_name(shape->dtype), ending);
}

/* The 16-bit dtype in which another line had made a weight of the size of this line's largest, or NULL. */
static const char *earlier_dtype(const struct process *process, uint32_t own) {
    const struct stack_use *own_use = &process->stack_uses.items[own];
    const struct shape_record *wide = shape_of(&process->catalog, own_use->largest[0].shape);
    const char *operation = place_of(process, own)->operation;
    if (!has_dtype(wide, "float32") || !operation || !equals_any(operation, TEXTS("aten::to", "aten::_to_copy")))
        return NULL;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct stack_use *use = &process->stack_uses.items[stack];
        const struct shape_record *narrow = shape_of(&process->catalog, use->largest[0].shape);
        if (use->count && use->first < own_use->first && !place_of(process, stack)->root_call &&
            has_dtype(narrow, "float16") && has_same_sizes(narrow, wide))
            return dtype_name(narrow->dtype);
    }
    return NULL;
}

static bool blame_conversion(struct report *report, const struct failure *failure, const struct site_usage *usage) {
    uint64_t converted = usage->by_category[CATEGORY_WEIGHTS];
    const char *dtype = converted > usage->bytes / 2 ? earlier_dtype(failure->process, usage->stack) : NULL;
    if (!dtype || converted / 2 < failure->short_by) return false;
    bool is_done = usage->site != failure->place->site;
    blame(report, failure->process, usage->stack, converted);
    conclude(report, CAUSE_WORKING_SET,
             "%s %s the weights from %s to float32, which doubles them: %" PRIu64 " take %s%s.", SITE(usage->site),
             is_done ? "has converted" : "converts", dtype, usage->count, SIZE(converted), is_done ? "" : " so far");
    clear_the_request(report, failure);
    PROPOSE(report, keep_weights_narrow, AT(usage->stack), .saving = converted / 2, .detail = dtype, .is_shown = true);
    return true;
}

static int by_value(const void *a, const void *b) { return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b); }

static uint64_t elements_in(const struct card_state *state, const struct block *block) {
    return block->shape ? (uint64_t)count_elements(shape_of(state->places->catalog, block->shape)) : 0;
}

/* What the site holds in blocks that have the elements or the bytes of some weight. */
static uint64_t bytes_like_weights(const struct card_state *state, const struct site *site) {
    ARRAY(uint64_t) sizes = {0};
    FOR_EACH (block, state->blocks) {
        if (block->category != CATEGORY_WEIGHTS || state->places->of_stack[block->stack].site == site) continue;
        if (block->shape) PUSH(sizes, elements_in(state, block));
        PUSH(sizes, block->requested);
    }
    if (!sizes.count) return 0;
    SORT(sizes, by_value);
    uint64_t bytes = 0;
    FOR_EACH (block, state->blocks) {
        uint64_t size = block->shape ? elements_in(state, block) : block->requested;
        if (size && !block->is_freed && state->places->of_stack[block->stack].site == site &&
            bsearch(&size, sizes.items, sizes.count, sizeof size, by_value))
            bytes += block->size;
    }
    free(sizes.items);
    return bytes;
}

static bool blame_copies(struct report *report, const struct failure *failure, const struct site_usage *usage) {
    const struct process *process = failure->process;
    if (usage->by_category[CATEGORY_OTHER] < usage->bytes / 2 || usage->bytes < failure->short_by ||
        (failure->place->phase != PHASE_SAVING &&
         bytes_like_weights(failure->state, usage->site) < usage->bytes / 4 * 3))
        return false;
    const struct holder_total *holder = holder_of_site(report, usage->site);
    bool is_loaded = stack_runs_in(process, usage->stack, "/torch/serialization.py") && report->phase == PHASE_LOADING;
    blame(report, process, usage->stack, usage->bytes);
    conclude(report, CAUSE_WORKING_SET, "%s %s the card, beside the model's own: %" PRIu64 " take %s so far",
             SITE(usage->site), is_loaded ? "loads a second set of weights onto" : "makes a copy of each weight on",
             usage->count, SIZE(usage->bytes));
    if (holder && !is_loaded) append_text(&report->summary, ", and %s keeps them", holder->name);
    append_text(&report->summary, ".");
    clear_the_request(report, failure);
    FOR_EACH (each, failure->state->by_site) /* a checkpoint that they are copied from is on the card too */
        if (each->bytes > usage->bytes / 2 && (each != usage || is_loaded) &&
            stack_runs_in(process, each->stack, "/torch/serialization.py"))
            PROPOSE(report, load_on_host, AT(each->stack), .saving = each->bytes);
    if (!is_loaded) PROPOSE(report, copy_to_host, AT(usage->stack), .saving = usage->bytes, .detail = holder);
    return true;
}

bool weight_loop_rule(struct report *report, const struct failure *failure) {
    const struct place *place = failure->place;
    const struct site_usage *usage = usage_of(failure->state, place->site);
    bool is_leak = failure->state->is_model_step && failure->growth.sites.count &&
                   failure->growth.sites.items[0].history->site == place->site;
    if (!usage || is_leak || place->root_call || place->in_backward || usage->count < FEWEST_COPIES ||
        !is_share(usage->bytes, failure, 5) ||
        !(blame_conversion(report, failure, usage) || blame_copies(report, failure, usage)))
        return false;
    report->growth_per_step = 0;
    return true;
}

/* Weights that are trained are in float32 for a reason. */
bool widened_weights_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    const struct site_usage *top = state->by_site.count ? state->by_site.items : NULL;
    return top && has_findings(state->census) && is_share(top->by_category[CATEGORY_WEIGHTS], failure, 40) &&
           state->by_category[CATEGORY_GRADIENTS] + state->census->gradients_to_come < top->bytes / 4 &&
           blame_conversion(report, failure, top);
}
