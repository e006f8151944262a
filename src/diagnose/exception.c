/* The Python exception that a job ended on. */
#include "diagnose/rule.h"
#include "run/outcome.h"

/* After a failed allocation the report says the rest better. */
enum { SHORT_QUOTE = 80 };

static char *shortened(const char *line) {
    const char *stop = strlen(line) > SHORT_QUOTE ? memrchr(line, ' ', SHORT_QUOTE) : NULL;
    return stop ? format_text("%.*s ...", (int)(stop - line), line) : format_text("%s", line);
}

void read_exception(struct report *report) {
    const struct run *run = &report->run;
    const char *line = uncaught_exception(&run->subject->catalog);
    if (!line || run->outcome == OUTCOME_HEALTHY || run->is_survived || ended_well(run->subject)) return;
    size_t length = strcspn(line, ":");
    report->exception.type = format_text("%.*s", (int)length, line);
    report->exception.message = format_text("%s", line + length + strspn(line + length, ": "));
    bool repeats_verdict = run->outcome == OUTCOME_FAILURE && strstr(line, "Tried to allocate");
    report->exception.quote = repeats_verdict ? shortened(line) : format_text("%s", line);
    if (run->outcome != OUTCOME_FAILURE && run->device) report->refuser = framework_that_refuses(line);
}
