/* Memory is held, is not growing, and the job has finished with it. */
#include "diagnose/rule.h"

static bool is_stale(const struct holder_total *holder) {
    return holder->flags & HOLDER_IS_FINISHED || holder->how == HOLD_CYCLE;
}

static bool is_collection(struct chain chain) {
    return chain.count > 1 && (chain.links[1].kind == STEP_ITEM || chain.links[1].kind == STEP_KEY);
}

static bool is_of_model(const struct block *block) {
    return block->category == CATEGORY_WEIGHTS || block->category == CATEGORY_GRADIENTS ||
           block->category == CATEGORY_OPTIMIZER;
}

/* As in a list of each fold's model: the line that built it has since built another. */
static bool earlier_models_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    const struct holder_total *models = NULL;
    uint32_t rebuilt_at = 0;
    FOR_EACH (holder, report->holders.groups) {
        if (models || holder->largest.category != CATEGORY_WEIGHTS || holder->chain.count < 2 ||
            holder->chain.links[1].kind != STEP_ITEM)
            continue;
        FOR_EACH (block, state->blocks) {
            const struct holder *other = block->is_freed ? NULL : holder_of_block(state, block);
            struct chain own = other ? other->chain : (struct chain){0};
            if (block->is_freed || block->stack != holder->largest.stack || block->step <= holder->largest.step + 1 ||
                (is_collection(own) && have_same_root(own, holder->chain)))
                continue;
            models = holder;
            rebuilt_at = block->step;
        }
    }
    uint64_t bytes = 0;
    FOR_EACH (holder, report->holders.groups)
        if (models && have_same_root(holder->chain, models->chain) && is_of_model(&holder->largest) &&
            holder->largest.step <= rebuilt_at)
            bytes += holder->bytes;
    if (!models || !is_share(bytes, failure, 10) || bytes < failure->short_by) return false;
    blame(report, failure->process, models->largest.stack, bytes);
    conclude(report, CAUSE_STALE_REFERENCE,
             "%s keeps earlier models on the card, %s with all their state, while %s has built another.",
             models->variable, SIZE(bytes), SITE(place_of(failure->process, models->largest.stack)->site));
    clear_the_request(report, failure);
    PROPOSE(report, shelve_models, AT(models->largest.stack), .saving = bytes, .detail = models);
    return true;
}

/* A retry inside an except block still has all that the failed attempt had, however much that looks like growth. */
bool retry_rule(struct report *report, const struct failure *failure) {
    FOR_EACH (holder, report->holders.groups) {
        bool is_handled =
            holder->chain.links->kind == ROOT_HANDLED ||
            (holder->how == HOLD_EXCEPTION && holder->chain.count == 1 && holder->chain.links->kind == ROOT_LOCAL);
        if (!is_handled || !is_share(holder->bytes, failure, 10) || holder->bytes < failure->short_by) continue;
        blame(report, failure->process, holder->largest.stack, holder->bytes);
        conclude(report, CAUSE_STALE_REFERENCE,
                 "The job went on while it still held the failed attempt: %s keeps %" PRIu64 " tensor%s alive, %s.",
                 holder->name, holder->count, plural(holder->count), SIZE(holder->bytes));
        describe_holder(report, holder);
        clear_the_request(report, failure);
        propose_letting_go(report, holder, holder->largest.stack);
        report->growth_per_step = 0;
        return true;
    }
    return false;
}

bool stale_reference_rule(struct report *report, const struct failure *failure) {
    const struct holder_total *top = NULL;
    uint64_t stale = 0, of_variable = 0;
    FOR_EACH (holder, report->holders.groups) {
        if (!is_stale(holder)) continue;
        stale += holder->old_bytes;
        if (!top || holder->old_bytes > top->old_bytes) top = holder;
    }
    if (!top || !is_share(stale, failure, 10) || stale < failure->short_by) return earlier_models_rule(report, failure);
    if (stale < failure->request) return false; /* then the step itself is what is large */
    FOR_EACH (holder, report->holders.groups)   /* checkpoint['model'] and checkpoint['optimizer'] go together */
        if (is_stale(holder) && have_same_root(holder->chain, top->chain)) of_variable += holder->bytes;
    blame(report, failure->process, top->largest.stack, top->bytes);
    enum link_kind root = top->chain.links->kind;
    bool has_article = root == ROOT_CACHE || root == ROOT_HANDLED || root == ROOT_FORWARD_PASS;
    if (top->how == HOLD_CYCLE)
        conclude(report, CAUSE_STALE_REFERENCE,
                 "A cycle through %s keeps %" PRIu64 " tensor%s alive, %s, that the job has finished with.",
                 top->variable, top->count, plural(top->count), SIZE(top->bytes));
    else
        conclude(report, CAUSE_STALE_REFERENCE, "%s%s keeps %" PRIu64 " tensor%s alive, %s, that the job %s.",
                 has_article ? "T" : "", top->name + has_article, top->count, plural(top->count), SIZE(top->bytes),
                 root == ROOT_CACHE ? "is not using" : "has finished with");
    describe_holder(report, top);
    if (top->how <= HOLD_GRAPH && root != ROOT_CACHE)
        add_evidence(report, "No code that is yet to run reads %s before it is assigned again.", top->variable);
    if (stale > of_variable + of_variable / 10)
        add_evidence(report, "With others like it, %s is held for nothing.", SIZE(stale));
    clear_the_request(report, failure);
    uint32_t graph_frame = place_of(failure->process, top->largest.stack)->graph_frame;
    if (top->how == HOLD_GRAPH && failure->state->trained_steps && !failure->process->is_trained.items[graph_frame]) {
        add_evidence(report, "The job has run a backward pass, and that did not use this graph.");
        PROPOSE(report, no_grad, AT(top->largest.stack), .saving = SUM_OF(failure->state, never_trained));
    }
    propose_letting_go(report, top, top->stored_at ? top->stored_at : top->largest.stack);
    LAST(report->remedies).saving = MAXIMUM(of_variable, top->bytes);
    return true;
}
