/* What one of PyTorch's snapshots can and cannot tell. */
#include "diagnose/rule.h"

#include "base/cards.h"

/* Cards of which the rest would be a context and its libraries. */
static char *likely_cards(uint64_t room) {
    char *names = NULL;
    FOR_EACH_MODEL (model)
        if (model->capacity > room && model->capacity - room < 2 * GIB)
            append_text(&names, "%s%s", names ? " or " : "", model->name);
    return names;
}

void say_what_stands_for_card(struct report *report, const struct device *device) {
    if (knows_card(device)) return;
    char *cards = likely_cards(device->total);
    add_evidence(report,
                 "A snapshot does not name its card. PyTorch could have %s of it, reserved and free together%s%s. If "
                 "the card is much larger, something else held the rest: give --card to see.",
                 SIZE(device->total), cards ? ", as on an otherwise empty " : "", cards ? cards : "");
    free(cards);
}

void explain_dump_alone(struct report *report) {
    const struct device *device = report->run.device;
    const struct card_state *state = shown_state(device);
    conclude(report, CAUSE_NONE, "At the dump, tensors held %s of GPU %u, and PyTorch had reserved %s.",
             SIZE(state->ledger[ROW_TENSORS]), device->index, SIZE(device->peak_reserved));
    const struct site_usage *top = BLAME_BY(report, report->run.subject, state, bytes);
    if (top && top->site->at.line)
        append_text(&report->summary, " %s holds the most, %s.", SITE(top->site), SIZE(top->bytes));
    add_evidence(report, "Without a history it cannot tell whether an allocation failed, or what the peak was.");
    PROPOSE(report, record_history);
}

static bool has_python_lines(const struct catalog *catalog) { return catalog->python.count > 1; }

void note_snapshot_limits(struct report *report) {
    const struct process *process = report->run.subject;
    const struct device *device = report->run.device;
    uint64_t flags = process->header.snapshot;
    if (!flags) return;
    add_note(report, "snapshot",
             "This is PyTorch's snapshot, which cannot tell %s the CUDA context, memory outside PyTorch, other "
             "processes, or how the job ended. vramtrace run records all of those.",
             device && knows_card(device) ? "the size of" : "the card (--card supplies it),");
    if (flags & SNAPSHOT_HAS_HISTORY)
        add_note(report, "snapshot",
                 "Nor does it tie the backward pass to its forward lines, so unused graphs cannot be found.");
    if (flags & SNAPSHOT_HAS_HISTORY && flags & SNAPSHOT_STARTS_WARM)
        add_note(report, "late_history",
                 "Its history starts after the job did, or kept only the latest entries. Steps count from "
                 "there, and earlier peaks and failures are not in it.");
    if (flags & SNAPSHOT_HAS_GAPS)
        add_note(
            report, "history_gaps",
            "Its history does not lead to the state at the dump, so some events are missing and peaks may be off.");
    if (!has_python_lines(&process->catalog))
        add_note(report, "no_stacks",
                 "It has no Python lines. _record_memory_history() records them, unless given context=None.");
}
