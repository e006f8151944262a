#include "fix/same_failure.h"

#include "base/text.h"
#include "trial/ahead.h"

#include <inttypes.h>

static struct failed_request failed_request(const struct report *report) {
    const struct run *run = &report->run;
    const struct incident *failure = run->outcome == OUTCOME_FAILURE ? run->incident : run->caught;
    if (!failure || !run->device) return (struct failed_request){0};
    return (struct failed_request){place_of(run->subject, failure->stack)->site,
                                   failure->requested ? failure->requested : failure->size,
                                   step_skipped_to(run) ?: run->device->moment.step};
}

/* The two runs may have their files in other folders. */
static bool is_same_line(const struct location *a, const struct location *b) {
    return a->line == b->line && strcmp(basename(a->file), basename(b->file)) == 0 &&
           strcmp(a->function, b->function) == 0;
}

struct failure_likeness compare_failures(const struct report *recorded, const struct report *twins) {
    struct failure_likeness likeness = {failed_request(recorded), failed_request(twins), false, false};
    if (!likeness.recorded.site || !likeness.twins.site) return likeness;
    likeness.is_same_request = likeness.recorded.bytes == likeness.twins.bytes;
    likeness.is_same_line = is_same_line(&likeness.recorded.site->at, &likeness.twins.site->at);
    return likeness;
}

/* Two sizes that read the same are told apart by their bytes. */
static void append_request(char **text, const struct failed_request *request, const struct failed_request *other) {
    if (!request->bytes)
        append_text(text, "a request of unknown size");
    else if (other->site && other->bytes != request->bytes && strcmp(SIZE(request->bytes), SIZE(other->bytes)) == 0)
        append_text(text, "%" PRIu64 " bytes", request->bytes);
    else
        append_text(text, "%s", SIZE(request->bytes));
    append_text(text, " at %s", request->site->name);
}

char *describe_likeness(const struct failure_likeness *likeness) {
    const struct failed_request *recorded = &likeness->recorded, *twins = &likeness->twins;
    if (!recorded->site) return NULL;
    char *text = NULL;
    if (twins->site) {
        append_text(&text, is_same_failure(likeness)
                               ? "It failed on the same request at the same line as the recording: "
                           : likeness->is_same_line ? "It failed at the same line, but on another request: "
                                                    : "It failed at another line than the recording: on ");
        append_request(&text, twins, recorded);
    }
    if (!is_same_failure(likeness)) {
        append_text(&text, twins->site ? ", where the recording failed on " : "The recording failed on ");
        append_request(&text, recorded, twins);
    }
    append_text(&text, ".");
    if (twins->step && recorded->step && twins->step != recorded->step)
        append_text(&text, " That was in step %" PRIu64 " here, and in step %" PRIu64 " there.", twins->step,
                    recorded->step);
    return text;
}
