/* How rules write their verdicts. */
#include "diagnose/rule.h"

#include "passes/incidents.h"
#include "sites/code_kinds.h"

#include <stdio.h>

enum { MAX_BLAMED_SITES = 10 };

#define FORMATTED(format)                             \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    char *text = format_text_list(format, arguments); \
    va_end(arguments)

void conclude(struct report *report, enum cause cause, const char *summary, ...) {
    FORMATTED(summary);
    report->cause = cause;
    report->summary = text;
}

void add_evidence(struct report *report, const char *format, ...) {
    FORMATTED(format);
    PUSH(report->evidence, text);
}

void add_note(struct report *report, const char *kind, const char *format, ...) {
    FORMATTED(format);
    PUSH(report->notes, text);
    PUSH(report->note_kinds, kind);
}

void blame(struct report *report, const struct process *process, uint32_t stack, uint64_t bytes) {
    if (report->sites.count < MAX_BLAMED_SITES)
        PUSH(report->sites, (struct blame){process, place_of(process, stack)->site, stack, bytes});
}

static uint64_t member_of(const struct site_usage *usage, size_t member) {
    return *(const uint64_t *)((const char *)usage + member);
}

static int by_member(const void *a, const void *b, void *member) {
    const struct site_usage *first = *(const struct site_usage *const *)a,
                            *second = *(const struct site_usage *const *)b;
    int order = COMPARE(member_of(second, *(size_t *)member), member_of(first, *(size_t *)member));
    return order ? order : COMPARE(first, second);
}

const struct site_usage *blame_by(struct report *report, const struct process *process, const struct card_state *state,
                                  size_t member) {
    ARRAY(const struct site_usage *) order = {0};
    FOR_EACH (usage, state->by_site)
        if (member_of(usage, member)) PUSH(order, usage);
    if (!order.count) return NULL;
    qsort_r(order.items, order.count, sizeof *order.items, by_member, &member);
    FOR_EACH (usage, order) blame(report, process, (*usage)->stack, member_of(*usage, member));
    const struct site_usage *first = order.items[0];
    free(order.items);
    return first;
}

uint64_t sum_of(const struct card_state *state, size_t member) {
    uint64_t sum = 0;
    FOR_EACH (usage, state->by_site) sum += member_of(usage, member);
    return sum;
}

struct phrase site_phrase(const struct site *site) {
    struct phrase phrase;
    if (site->caller.file && site->caller.line)
        snprintf(phrase.text, sizeof phrase.text, "%s (called from %s:%d)", site->name, site->caller_file,
                 site->caller.line);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s", site->name);
    return phrase;
}

struct phrase target_phrase(const struct site *site) {
    if (!site->caller.line || python_code_kind(site->at.file, &(struct boundary){0}) != CODE_PACKAGE)
        return site_phrase(site);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "the call at %s:%d", site->caller_file, site->caller.line);
    return phrase;
}

struct phrase model_call_phrase(const struct process *process, uint32_t stack) {
    const struct place *place = place_of(process, stack);
    const struct python_frame_record *call = &process->catalog.python.items[place->root_call];
    const char *file = catalog_text(&process->catalog, call->file);
    if (python_code_kind(file, process->places.boundary) != CODE_USER) return target_phrase(place->site);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s:%" PRIu64, basename(file), call->line);
    return phrase;
}

struct phrase call_phrase(const char *symbol) {
    struct phrase phrase;
    symbol += strspn(symbol, "_");
    snprintf(phrase.text, sizeof phrase.text, "%.*s", (int)strcspn(symbol, "_"), symbol);
    return phrase;
}

struct phrase part_phrase(uint64_t part, uint64_t whole) {
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s of it", part == whole ? "all" : SIZE(part));
    return phrase;
}

struct phrase request_phrase(const struct failure *failure) {
    struct phrase phrase;
    const char *call = failure->incident->call;
    bool is_context = strstr(call, "CtxRetain") || strstr(call, "CtxCreate");
    const struct shape_record *shape = shape_of(&failure->process->catalog, failure->incident->shape);
    const struct census *census = failure->state ? failure->state->census : NULL;
    const char *module = has_findings(census)
                             ? find_module_path(census, &failure->process->catalog, failure->incident->instance,
                                                failure->place->module_class)
                             : NULL;
    snprintf(phrase.text, sizeof phrase.text, "%.20s%s%.150s%s%s%.120s %s %.160s%s",
             failure->request            ? SIZE(failure->request)
             : is_context                ? "a CUDA context"
             : asks_for_error_text(call) ? "a call"
                                         : "",
             shape ? ", " : "",
             shape                                                         ? SHAPE(shape)
             : failure->request || is_context || asks_for_error_text(call) ? ""
                                                                           : call_phrase(call).text,
             shape ? "," : "", module ? " in " : "", module ? module : "",
             failure->place->in_backward && failure->place->site->at.line ? "in the backward pass of" : "at",
             failure->place->site->name, failure->place->is_compiled ? ", compiled" : "");
    return phrase;
}

void clear_the_request(struct report *report, const struct failure *failure) {
    bool is_blamed = report->sites.count && report->sites.items[0].site == failure->place->site;
    char *shortfall = failure->short_by ? format_text(" The card was %s short.", SIZE(failure->short_by)) : NULL;
    add_evidence(report,
                 is_blamed ? "The request that failed was for %s.%s" : "The request that failed (%s) only came last.%s",
                 request_phrase(failure).text, shortfall ? shortfall : "");
    free(shortfall);
}

const struct site_usage *usage_of(const struct card_state *state, const struct site *site) {
    FOR_EACH (usage, state->by_site)
        if (usage->site == site) return usage;
    return NULL;
}

const struct holder_total *holder_of_site(const struct report *report, const struct site *site) {
    FOR_EACH (holder, report->holders.groups)
        if (holder->how != HOLD_NATIVE && place_of(report->run.subject, holder->largest.stack)->site == site)
            return holder;
    return NULL;
}
