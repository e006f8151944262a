/* Failures that the job caught. They are never the verdict, but may have changed what it did. */
#include "diagnose/rule.h"

static struct phrase caught_phrase(const struct process *process, const struct incident *caught) {
    return request_phrase(&(struct failure){.process = process,
                                            .incident = caught,
                                            .place = place_of(process, caught->stack),
                                            .request = caught->requested ? caught->requested : caught->size});
}

static void tell_of_smaller_batch(struct report *report, const struct incident *caught) {
    const struct process *process = report->run.subject;
    add_evidence(report,
                 "A request for %s failed. Since its last failure the job has asked for at most %s there, %u%% of "
                 "that. Its results may not be those of the settings that it was given.",
                 caught_phrase(process, caught).text, SIZE(caught->retry_size),
                 percent_of(caught->retry_size, caught->size));
}

void tell_of_caught_failure(struct report *report) {
    const struct run *run = &report->run;
    const struct process *process = run->subject;
    if (run->incident || run->is_requested || !process->incidents.count) return;
    const struct incident *caught = find_caught_failure(process), *last = &LAST(process->incidents);
    if (caught && has_shrunk(process, caught))
        tell_of_smaller_batch(report, caught);
    else if (report->exception.type && !last->later_allocations && reached_the_job(process, last))
        add_evidence(report,
                     "Before that a request for %s had failed, and its thread allocated nothing more. The job did not "
                     "end on that error, but may have missed what it was for.",
                     caught_phrase(process, last).text);
}
