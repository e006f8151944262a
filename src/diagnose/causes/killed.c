/* A parent saw the process end by a signal, with no CUDA failure before it. */
#include "diagnose/rule.h"

#include <signal.h>

void explain_kill(struct report *report) {
    const struct run *run = &report->run;
    const struct trace_end *end = &run->subject->header.end;
    conclude(report, CAUSE_KILLED, "GPU memory did not run out: no allocation failed before the signal.");
    const struct site_usage *top = run->device ? BLAME_BY(report, run->subject, &run->device->peak, bytes) : NULL;
    if (top)
        append_text(&report->summary, " The peak was %s of %s, %s from %s.", SIZE(run->device->peak_in_use),
                    SIZE(run->device->total), part_phrase(top->bytes, run->device->peak_in_use).text, SITE(top->site));
    if (run->subject->peak_pinned)
        add_evidence(report, "It had pinned up to %s of host RAM.", SIZE(run->subject->peak_pinned));

    if (end->how == ENDING_OOM_KILLER)
        PROPOSE(report, more_ram);
    else if (end->code == SIGKILL)
        PROPOSE(report, find_killer);
    else if (was_stopped_from_outside(run->subject))
        PROPOSE(report, find_sender);
    else
        PROPOSE(report, find_crash);
}
