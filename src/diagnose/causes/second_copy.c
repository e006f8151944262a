/* One huge tensor fits, and a line wants another like it. */
#include "base/system.h"
#include "diagnose/batch.h"
#include "diagnose/logits.h"
#include "diagnose/remedies/copies.h"

enum { MOST_ORIGINALS = 2 };

struct copier {
    const char *const *operations;
    const char *verb;
    enum copy_kind kind;
};

static const struct copier *copying_of(const struct place *place) {
    static const char *const layouts[] = {
        "aten::contiguous", "aten::clone", "aten::reshape", "aten::flatten", "aten::roll", "aten::flip", NULL};
    static const char *const casts[] = {"aten::to", "aten::_to_copy", "aten::type_as", NULL};
    static const char *const gathers[] = {"aten::index", "aten::index_select", NULL};
    static const char *const joins[] = {"aten::cat",    "aten::stack",  "aten::concat",
                                        "aten::vstack", "aten::hstack", NULL};
    static const char *const sums[] = {"aten::add",   "aten::sub",         "aten::rsub",       "aten::mul",
                                       "aten::div",   "aten::neg",         "aten::exp",        "aten::log",
                                       "aten::sqrt",  "aten::pow",         "aten::abs",        "aten::clamp",
                                       "aten::where", "aten::masked_fill", "aten::nan_to_num", NULL};
    static const struct copier ways[] = {
        {layouts, "copies", COPY_LAYOUT}, {casts, "converts", COPY_DTYPE},          {gathers, "reorders", COPY_ORDER},
        {joins, "joins", COPY_JOIN},      {sums, "computes from", COPY_ARITHMETIC},
    };
    for (size_t i = 0; place->operation && i < COUNT_OF(ways); i++)
        if (equals_any(place->operation, ways[i].operations)) return &ways[i];
    return NULL;
}

static bool is_about(uint64_t bytes, uint64_t request) {
    return bytes >= request / 10 * 9 && bytes <= request / 10 * 11;
}

/* The line whose tensors add up to the request. */
static const struct site_usage *find_pieces(const struct failure *failure) {
    FOR_EACH (usage, failure->state->by_site)
        if (is_about(usage->bytes, failure->request) && !usage->by_category[CATEGORY_WEIGHTS]) return usage;
    return NULL;
}

/* Many tensors of one size are a model's layers, and no copies. */
static const struct block *find_original(const struct report *report, const struct failure *failure) {
    const struct block *original = NULL;
    uint64_t count = 0, bytes = failure->request;
    FOR_EACH (block, failure->state->blocks) {
        const struct shape_record *shape = shape_of(&failure->process->catalog, block->shape);
        if (block->is_freed || !shape || count_elements(shape) != count_elements(report->tensor)) continue;
        if (!original || block->stack < original->stack) original = block;
        count++;
        bytes += block->size;
    }
    uint64_t beside_model = excess(available_bytes(failure), model_state(failure->state));
    return count <= MOST_ORIGINALS && bytes > beside_model / 3 * 2 ? original : NULL;
}

bool second_copy_rule(struct report *report, const struct failure *failure) {
    const struct place *place = failure->place;
    const struct copier *copying = copying_of(place);
    if (!copying || !report->tensor || !is_share(failure->request, failure, 15) || place->in_backward ||
        (copying->kind == COPY_ARITHMETIC && place->category != CATEGORY_OTHER) || find_logits(failure).has_request)
        return false;
    const struct site_usage *pieces = copying->kind == COPY_JOIN ? find_pieces(failure) : NULL;
    const struct block *original = pieces ? NULL : find_original(report, failure);
    if (!pieces && !original) return false;
    uint32_t stack = pieces ? pieces->stack : original->stack;
    const struct site *site = place_of(failure->process, stack)->site;
    blame(report, failure->process, failure->incident->stack, failure->request);
    if (site != place->site) blame(report, failure->process, stack, pieces ? pieces->bytes : original->size);
    conclude(report, stands_out(failure) ? CAUSE_LARGE_REQUEST : CAUSE_WORKING_SET,
             "There is no room for a second copy of %s: %s %s the %s that %s made, and wants %s more.",
             pieces ? "the same data" : "one huge tensor", SITE(place->site), copying->verb,
             SIZE(pieces ? pieces->bytes : original->size), site == place->site ? "it" : site->name,
             SIZE(failure->request));
    add_evidence(report, "The copy is %s. The card was %s short.", SHAPE(report->tensor), SIZE(failure->short_by));
    PROPOSE(report, avoid_copy, AT(failure->incident->stack), .saving = failure->request, .figure = copying->kind);
    const struct holder_total *holder = pieces ? holder_of_site(report, site) : NULL;
    if (holder && holder->count > 1) propose_letting_go(report, holder, holder->stored_at ? holder->stored_at : stack);
    if (place->root_call) propose_less_at_once(report, failure, failure->request);
    return true;
}

static bool repeats(const struct process *process, uint32_t stack) {
    const struct place *place = place_of(process, stack);
    return place->operation && !place->in_backward && equals_any(place->operation, TEXTS("aten::repeat", "aten::tile"));
}

bool repeated_rule(struct report *report, const struct failure *failure) {
    uint32_t stack = failure->incident->stack;
    uint64_t bytes = repeats(failure->process, stack) ? failure->request : 0, largest = bytes;
    FOR_EACH (block, failure->state->blocks) {
        if (block->is_freed || !repeats(failure->process, block->stack)) continue;
        bytes += block->size;
        if (block->size > largest) largest = block->size, stack = block->stack;
    }
    if (!is_share(largest, failure, 25) || bytes < failure->ledger[ROW_TENSORS] / 2) return false;
    blame(report, failure->process, stack, bytes);
    conclude(report, stands_out(failure) ? CAUSE_LARGE_REQUEST : CAUSE_WORKING_SET,
             "%s repeats a tensor, and each repeat is a real copy: %s in all.",
             SITE(place_of(failure->process, stack)->site), SIZE(bytes));
    clear_the_request(report, failure);
    PROPOSE(report, expand_not_repeat, AT(stack), .saving = bytes);
    if (failure->place->root_call) propose_less_at_once(report, failure, bytes);
    return true;
}
