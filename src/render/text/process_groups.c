/* A job of many processes, in a few groups of those that are alike. */
#include "base/text.h"
#include "render/text/text.h"

enum { MOST_GROUPS = 8, MOST_RANGES = 4 };

static int compare_states(const struct process_outline *a, const struct process_outline *b) {
    const struct trace_end *first = &a->file->header.end, *second = &b->file->header.end;
    int orders[] = {COMPARE(b->has_run_out, a->has_run_out),
                    COMPARE(b->has_met_error, a->has_met_error),
                    COMPARE(b->is_cut, a->is_cut),
                    COMPARE(second->how, first->how),
                    COMPARE(second->code, first->code),
                    COMPARE(a->is_alive, b->is_alive),
                    COMPARE(!a->peak, !b->peak)};
    for (size_t i = 0; i < sizeof orders / sizeof *orders; i++)
        if (orders[i]) return orders[i];
    return 0;
}

static int by_state_then_peak(const void *a, const void *b) {
    const struct process_outline *first = a, *second = b;
    int order = compare_states(first, second);
    return order ? order : COMPARE(second->peak, first->peak);
}

static int64_t number_of(const struct process_outline *outline) {
    return outline->rank >= 0 ? outline->rank : (int64_t)outline->file->header.pid;
}

static int ranks_then_pids(const void *a, const void *b) {
    const struct process_outline *first = a, *second = b;
    int order = COMPARE(first->rank < 0, second->rank < 0);
    return order ? order : COMPARE(number_of(first), number_of(second));
}

/* Peaks are alike if they are within `tolerance`, a fraction, of the group's highest. */
static size_t group_size(const struct process_outline *first, const struct process_outline *end, double tolerance) {
    const struct process_outline *at = first;
    while (at < end && !compare_states(first, at) && (double)at->peak >= (double)first->peak * (1 - tolerance)) at++;
    return (size_t)(at - first);
}

static size_t count_groups(const struct process_outline *at, const struct process_outline *end, double tolerance) {
    size_t count = 0;
    for (; at < end; count++) at += group_size(at, end, tolerance);
    return count;
}

/* "ranks 0-16, 18-999". Sorts them. */
static char *name_members(struct process_outline *group, size_t count) {
    qsort(group, count, sizeof *group, ranks_then_pids);
    char *text = format_text("%s%s", group->rank >= 0 ? "rank" : "pid", plural(count));
    size_t at = 0;
    for (int ranges = 0; at < count && ranges < MOST_RANGES && (group[at].rank < 0) == (group->rank < 0);
         ranges++, at++) {
        int64_t first = number_of(&group[at]);
        while (at + 1 < count && (group[at + 1].rank < 0) == (group->rank < 0) &&
               number_of(&group[at + 1]) <= number_of(&group[at]) + 1)
            at++;
        append_text(&text, "%s %lld", ranges ? "," : "", (long long)first);
        if (number_of(&group[at]) > first) append_text(&text, "-%lld", (long long)number_of(&group[at]));
    }
    if (at < count) append_text(&text, " and %zu more", count - at);
    if (count == 1 && *group->file->header.host) append_text(&text, " on %s", group->file->header.host);
    return text;
}

static void put_group(struct terminal *terminal, struct process_outline *group, size_t count) {
    struct size_text most = format_size(group->peak), least = format_size(group[count - 1].peak);
    char *text = name_members(group, count), *ending = describe_end(&group->file->header.end, group->is_alive);
    if (!group->peak)
        append_text(&text, ": took no GPU memory");
    else if (strcmp(least.text, most.text) == 0)
        append_text(&text, ": peak %s", most.text);
    else
        append_text(&text, ": peak %s to %s", least.text, most.text);
    append_text(&text, "%s%s",
                group->has_run_out     ? "; ran out of memory"
                : group->has_met_error ? "; met a CUDA error"
                                       : "",
                group->is_cut ? "; the record is cut" : "");
    if (!group->file->header.snapshot) append_text(&text, "; %s%s", count > 1 ? "each " : "", ending);
    put(terminal, group->has_run_out ? BOLD : PLAIN, "  %5zu  ", count);
    put_wrapped(terminal, PLAIN, terminal->column, text);
    free(text);
    free(ending);
}

void render_process_groups(struct terminal *terminal, const struct run *run) {
    size_t count = run->outlines.count;
    struct process_outline *all = memcpy(allocate(count, sizeof *all), run->outlines.items, count * sizeof *all),
                           *at = all, *end = all + count;
    qsort(all, count, sizeof *all, by_state_then_peak);
    double tolerance = 1.0 / 64;
    while (tolerance < 1 && count_groups(all, end, tolerance) > MOST_GROUPS) tolerance *= 2;
    end_line(terminal);
    put(terminal, BOLD, "The whole job");
    put(terminal, DIM, "  %zu processes; --full lists each", count);
    end_line(terminal);
    for (size_t shown = 0, size; at < end && shown < MOST_GROUPS; shown++, at += size)
        put_group(terminal, at, size = group_size(at, end, tolerance));
    if (at < end) {
        put(terminal, DIM, "  %5td  ended in other ways", end - at);
        end_line(terminal);
    }
    free(all);
}
