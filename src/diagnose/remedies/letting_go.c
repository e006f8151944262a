/* Changes to the variable that keeps the memory. The detail is its struct holder_total. */
#include "diagnose/remedies/letting_go.h"

#include "diagnose/room.h"

#include <stdio.h>

static const struct holder_total *holder_of(const struct remedy *remedy) { return remedy->detail; }

/* "at probes.py:15", or if that line is not plain, "in probe.outputs[*]". */
static struct phrase where(const struct remedy *remedy) {
    const struct holder_total *holder = holder_of(remedy);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s %.400s", holder->stored_at ? "at" : "in",
             holder->stored_at ? remedy->site->name : holder->name);
    return phrase;
}

static uint32_t failing_stack(const struct plan *plan, const struct remedy *remedy) {
    return plan->report->run.incident ? plan->report->run.incident->stack : holder_of(remedy)->largest.stack;
}

static struct change *change_store(struct plan *plan, const struct remedy *remedy, const char *kind, labeller *label,
                                   const char *transform) {
    const struct holder_total *holder = holder_of(remedy);
    struct change *change = add_change(plan, remedy, kind, label);
    ACT(change, transform_store, .chain = holder->chain, .transform = transform, .stack = holder->stored_at);
    return change;
}

static char *label_move(const struct change *change, const struct did *did) {
    return format_text("Keep %s in host RAM%s.", holder_of(&change->remedy)->name,
                       strcmp(did->way, "mended") == 0 ? ", and bring each back where the card may be needed" : "");
}

static char *label_shelving(const struct change *change, const struct did *did) {
    return format_text("Move each model to host RAM as it goes into %s, at %s.", holder_of(&change->remedy)->variable,
                       did->places);
}

/* As opposed to their tensors, which a state_dict has. */
static bool collects_models(const struct holder_total *holder) {
    bool is_in_collection = false;
    for (const struct link *link = holder->chain.links; link < holder->chain.links + holder->chain.count; link++) {
        if (is_in_collection && link->is_of_module) return holder->largest.category == CATEGORY_WEIGHTS;
        is_in_collection |= link->kind == STEP_ITEM && !link->is_of_module;
    }
    return false;
}

void move_to_host(struct plan *plan, const struct remedy *remedy) {
    if (collects_models(holder_of(remedy))) {
        struct change *change = change_store(plan, remedy, "move_to_cpu", label_shelving, "models_to_host");
        change->price = format_text("Move a model back to the card to use it there.");
        return;
    }
    struct change *change = change_store(plan, remedy, "move_to_cpu", label_move, "to_host");
    change->price = format_text("It takes host RAM instead, so if you do not need all of it, keep less.");
    change->actions.items->drops_graph = holder_of(remedy)->how == HOLD_GRAPH;
}

REMEDY(move_kept, .price = PRICE_RESOURCES, .act = move_to_host) {
    return format_text("Stop storing tensors %s, or take them out once they have been used. If they are all needed, "
                       "store them with .cpu() and move each back to use it. That frees %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

REMEDY(shelve_models, .price = PRICE_RESOURCES, .act = move_to_host) {
    return format_text("Move each model to the CPU before it goes into %s, and keep neither its optimizer nor its "
                       "gradients. Or save it to a file. That frees %s.",
                       holder_of(remedy)->variable, SIZE(remedy->saving));
}

static char *label_clone(const struct change *change, const struct did *did) {
    (void)did;
    return format_text("Clone the views that %s keeps, so that the rest of each can go.",
                       holder_of(&change->remedy)->name);
}

static void clone_views(struct plan *plan, const struct remedy *remedy) {
    change_store(plan, remedy, "clone", label_clone, "clone");
}

REMEDY(clone_view, .price = PRICE_NONE, .act = clone_views) {
    return format_text("Add .clone() to what is stored %s, so that the rest of each tensor can go. That frees %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

static char *label_detach(const struct change *change, const struct did *did) {
    (void)did;
    return format_text("Detach what %s keeps, so that its graph can go.", holder_of(&change->remedy)->name);
}

void detach_stored(struct plan *plan, const struct remedy *remedy) {
    change_store(plan, remedy, "detach", label_detach, "detach");
}

REMEDY(detach_kept, .price = PRICE_NONE, .act = detach_stored) {
    return format_text("Detach what is stored %s: use .detach(), or .item() for one number. That frees up to %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

static char *label_frames(const struct change *change, const struct did *did) {
    (void)did;
    return format_text("Clear the frames of %s, which keep all their variables.", holder_of(&change->remedy)->name);
}

static void empty_frames(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "clear_frames", label_frames);
    change->price = format_text("Its traceback still prints, but a debugger no longer finds those variables.");
    ACT(change, clear_frames, .chain = holder_of(remedy)->chain, .stack = failing_stack(plan, remedy));
}

REMEDY(clear_frames, .price = PRICE_NONE, .act = empty_frames) {
    struct chain chain = holder_of(remedy)->chain;
    if (chain.links->kind == ROOT_LAST_ERROR)
        return format_text("Drop the last error's frames: traceback.clear_frames(sys.last_traceback). That frees %s.",
                           SIZE(remedy->saving));
    if (chain.count == 1 && !(chain.links->kind == ROOT_GLOBAL && *chain.links->owner))
        return format_text("Try again after the except block has ended, or call traceback.clear_frames() on the "
                           "exception's __traceback__ first. That frees %s.",
                           SIZE(remedy->saving));
    return format_text("Call traceback.clear_frames(error.__traceback__) before the exception is stored %s, or store "
                       "only its text. That frees %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

static char *label_weak_link(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Make %s a weak reference, which breaks the cycle.", did->names);
}

static char *label_collection(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Collect garbage before %s.", did->places);
}

static void break_or_collect(struct plan *plan, const struct remedy *remedy) {
    const struct holder_total *holder = holder_of(remedy);
    struct chain *links = owned_by(plan, allocate(holder->other_count + 1, sizeof *links));
    for (size_t i = 0; i < holder->other_count; i++) links[i] = holder->others[i];
    struct change *change = add_change(plan, remedy, "break_cycle", label_weak_link);
    ACT(change, weaken_link, .chains = links);

    change = add_change(plan, remedy, "collect", label_collection);
    change->price = format_text("Each collection takes a tenth of a second or so.");
    change->is_workaround = true;
    ACT(change, insert_call, .call = "gc.collect()", .stack = holder->largest.stack); /* before it makes more */
}

REMEDY(break_cycle, .price = PRICE_NONE, .act = break_or_collect) {
    return format_text("Break the cycle %s: make the link back a weakref.proxy(), or set it to None when done. Or call "
                       "gc.collect() each time. That frees %s.",
                       holder_of(remedy)->detail, SIZE(remedy->saving));
}

static char *label_cache(const struct change *change, const struct did *did) {
    (void)change;
    return strcmp(did->way, "removed") == 0 ? format_text("Take the cache off %s.", did->names)
                                            : format_text("Clear the cache of %s before %s.", did->names, did->places);
}

static void empty_function_cache(struct plan *plan, const struct remedy *remedy) {
    struct chain chain = holder_of(remedy)->chain;
    struct change *change = add_change(plan, remedy, "clear_cache", label_cache);
    change->price = format_text("%s computes again what it had remembered.", chain.links->name);
    ACT(change, clear_cache, .chain = chain, .stack = failing_stack(plan, remedy));
}

REMEDY(clear_cache, .price = PRICE_NONE, .act = empty_function_cache) {
    const char *function = holder_of(remedy)->chain.links->name;
    return format_text("Call %s.cache_clear() when you are done, or take lru_cache off it: it keeps its arguments, "
                       "self too, and its results. That frees %s.",
                       *function ? function : "function", SIZE(remedy->saving));
}

static char *label_release(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Let go of %s, which the job does not read again.", did->names);
}

/* With all else that is finished and large, since each trial is slow. */
static void release_variables(struct plan *plan, const struct remedy *remedy) {
    ARRAY(struct chain) roots = {0};
    FOR_EACH (holder, plan->report->holders.groups) {
        bool is_finished = holder->flags & HOLDER_IS_FINISHED && holder->how <= HOLD_GRAPH;
        if (holder != holder_of(remedy) && !(is_finished && could_matter(plan->report, holder))) continue;
        PUSH(roots, (struct chain){holder->chain.links, 1});
        for (size_t i = 0; i < holder->other_count; i++) PUSH(roots, holder->others[i]);
    }
    PUSH(roots, (struct chain){0});
    struct change *change = add_change(plan, remedy, "drop", label_release);
    ACT(change, release_name, .chains = owned_by(plan, roots.items), .stack = failing_stack(plan, remedy));
}

REMEDY(delete_variable, .price = PRICE_NONE, .act = release_variables) {
    const struct holder_total *holder = holder_of(remedy);
    const struct link *root = holder->chain.links;
    if (is_notebook_output(holder->chain))
        return format_text("Clear the notebook's stored outputs with %%reset -f out. That frees %s.",
                           SIZE(remedy->saving));
    char *text = root->kind == ROOT_LOCAL && *root->name
                     ? format_text("Add del %s after its last use in %s()", root->name, root->owner)
                     : format_text("Add del %s after its last use", holder->variable);
    if (holder->other_count) append_text(&text, ", and do the same for what else leads to it: %s", holder->detail);
    append_text(&text, ". That frees %s.", SIZE(remedy->saving));
    return text;
}

REMEDY(give_library_less, .price = PRICE_TIME) {
    return format_text("%s belongs to an installed package. Give %s less at a time, or look for its setting that drops "
                       "these results or moves them to the CPU. That frees up to %s.",
                       holder_of(remedy)->name, TARGET(remedy), SIZE(remedy->saving));
}
