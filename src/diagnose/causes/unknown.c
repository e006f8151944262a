/* The evidence does not decide. */
#include "base/secrets.h"
#include "diagnose/causes/arena.h"
#include "diagnose/rule.h"

/* A call that gives no size may want as much as a context does. */
#define ROOM_FOR_UNKNOWN_SIZE GIB

bool room_on_card_rule(struct report *report, const struct failure *failure) {
    uint64_t free = failure->ledger[ROW_FREE];
    if (free < (failure->needed ? failure->needed + ROOM_TO_SPARE : ROOM_FOR_UNKNOWN_SIZE)) return false;
    conclude(report, CAUSE_UNKNOWN, "CUDA refused %s, yet %s of the card was free a moment later.",
             request_phrase(failure).text, SIZE(free));
    blame(report, failure->process, failure->incident->stack, failure->request);
    PROPOSE(report, look_for_limit);
    return true;
}

bool undecided_rule(struct report *report, const struct failure *failure) {
    const uint64_t *ledger = failure->ledger;
    conclude(report, CAUSE_UNKNOWN,
             "No single cause stands out: tensors held %s, PyTorch's cache %s, other libraries %s and "
             "other processes %s.",
             SIZE(ledger[ROW_TENSORS]), SIZE(ledger[ROW_CACHED]), SIZE(ledger[ROW_OUTSIDE]),
             SIZE(ledger[ROW_OTHER_PROCESSES]));
    BLAME_BY(report, failure->process, failure->state, bytes);
    clear_the_request(report, failure);
    uint64_t unseen = ledger[ROW_UNATTRIBUTED] - out_of_reach(failure->state);
    if (is_share(unseen, failure, 10))
        add_evidence(report, "%s was taken by calls that vramtrace did not see.", SIZE(unseen));
    if (is_share(out_of_reach(failure->state), failure, 10))
        add_evidence(report, "No known process held another %s.", SIZE(out_of_reach(failure->state)));
    PROPOSE(report, read_ledger);
    return true;
}

void explain_unknown_ending(struct report *report) {
    const struct run *run = &report->run;
    bool has_failed = !ended_well(run->subject) && run->subject->header.end.how != ENDING_UNKNOWN;
    if (has_failed && run->device && explain_ending_in_arena(report)) return;
    if (ended_well(run->subject))
        conclude(report, CAUSE_UNKNOWN,
                 "The command failed, but no process that used CUDA did. No allocation is to blame.");
    else if (run->subject->header.end.how == ENDING_UNKNOWN)
        conclude(report, CAUSE_UNKNOWN,
                 "No allocation had failed when the trace ends. The process may have been killed, or "
                 "may be running on another machine.");
    else if (report->exception.type && strcmp(report->exception.message, SECRET_MASK) != 0)
        conclude(report, CAUSE_UNKNOWN, "No failed allocation or CUDA error was seen at its end.");
    else
        conclude(report, CAUSE_UNKNOWN,
                 "No failed allocation or CUDA error was seen at its end: see the job's own message.");
    if (!run->device) return;
    const struct card_state *peak = &run->device->peak;
    add_evidence(report, "At its peak it used %s of GPU %u, other processes held %s, and %s was free.",
                 SIZE(run->device->peak_in_use), run->device->index, SIZE(peak->ledger[ROW_OTHER_PROCESSES]),
                 SIZE(peak->ledger[ROW_FREE]));
}
