#include "render/text/text.h"

#include "base/text.h"

enum { STACKS_SHOWN = 5 };

static void put_paragraph(struct terminal *terminal, enum style style, const char *lead, const char *text) {
    put(terminal, PLAIN, "%s", lead);
    put_wrapped(terminal, style, terminal->column, text);
}

static void put_heading(struct terminal *terminal, const char *heading) {
    end_line(terminal);
    put(terminal, BOLD, "%s", heading);
    end_line(terminal);
}

static void render_verdict(struct terminal *terminal, const struct report *report, enum detail detail) {
    put(terminal, BOLD, "vramtrace: ");
    put_wrapped(terminal, report->run.outcome == OUTCOME_HEALTHY ? BOLD : ALARM, 2, report->headline);
    if (detail != DETAIL_BRIEF) end_line(terminal);
    put_paragraph(terminal, PLAIN, "  ", report->summary);
    if (report->source && detail != DETAIL_BRIEF) put_paragraph(terminal, CODE, "      ", report->source);
    FOR_EACH (line, report->evidence) put_paragraph(terminal, PLAIN, "  ", *line);
    if (!report->exception.quote) return;
    put(terminal, PLAIN, "  It ended on ");
    put_wrapped(terminal, CODE, 4, report->exception.quote);
}

static void render_advice(struct terminal *terminal, const struct report *report, enum detail detail) {
    if (report->remedies.count) put_heading(terminal, "What to do");
    FOR_EACH (remedy, report->remedies) {
        if (detail != DETAIL_FULL && remedy == report->remedies.items + FIRST_SCREENS_ADVICE) break;
        put(terminal, PLAIN, "  %td. ", remedy - report->remedies.items + 1);
        put_wrapped(terminal, PLAIN, terminal->column, remedy->text);
    }
    FOR_EACH (text, report->non_fixes) {
        put(terminal, PLAIN, "  Not a fix: ");
        put_wrapped(terminal, PLAIN, 5, *text);
    }
}

static void render_incident_stack(struct terminal *terminal, const struct run *run, const struct incident *incident,
                                  const char *heading) {
    put_heading(terminal, heading);
    render_stack(terminal, run->subject, incident->stack);
}

static void render_stacks(struct terminal *terminal, const struct report *report) {
    const struct run *run = &report->run;
    if (run->incident) render_incident_stack(terminal, run, run->incident, "Stack of the call that failed");
    if (run->last_incident != run->incident)
        render_incident_stack(terminal, run, run->last_incident, "Stack of the last error");
    const struct card_state *state = run->device ? shown_state(run->device) : NULL;
    for (size_t i = 0; state && i < state->by_site.count && i < STACKS_SHOWN; i++) {
        char *heading = format_text("Stack of %s", state->by_site.items[i].site->name);
        put_heading(terminal, heading);
        free(heading);
        render_stack(terminal, run->subject, state->by_site.items[i].stack);
    }
}

static void render_devices(struct terminal *terminal, const struct report *report, enum detail detail) {
    const struct run *run = &report->run;
    if (run->device) render_device(terminal, report, run->subject, run->device, detail);
    size_t rows = 0;
    FOR_EACH (process, run->processes) {
        FOR_EACH_DEVICE (device, *process) {
            rows++;
            if (detail == DETAIL_FULL && device != run->device)
                render_device(terminal, report, *process, device, detail);
        }
    }
    if (run->outlines.count)
        render_process_groups(terminal, run);
    else if (rows > 1 || run->processes.count > 1)
        render_processes(terminal, run);
}

static void render_next_commands(struct terminal *terminal, const struct report *report,
                                 const struct text_options *options) {
    char *program = shell_quoted(options->program), *path = shell_quoted(options->path);
    char *card = options->card ? shell_quoted(options->card) : NULL;
    bool has_more = options->detail != DETAIL_FULL || !options->shows_stacks;
    if (options->detail != DETAIL_BRIEF && (has_more || report->may_be_fixed)) end_line(terminal);
    if (has_more) {
        const char *page = report->run.outcome == OUTCOME_FAILURE ? "--html oom.html " : "--html report.html ";
        const char *more = options->detail == DETAIL_BRIEF   ? ""
                           : options->detail == DETAIL_USUAL ? page
                                                             : "--full --stacks ";
        put(terminal, PLAIN, "Full report: ");
        put(terminal, BOLD, "%s report %s%s%s%s", program, more, path, card ? " --card " : "", card ? card : "");
        end_line(terminal);
    }
    if (report->may_be_fixed) {
        put(terminal, PLAIN, "Find a tested fix, with no GPU: ");
        put(terminal, BOLD, "%s fix %s", program, path);
        end_line(terminal);
    }
    free(card);
    free(program);
    free(path);
}

void render_text(struct terminal *terminal, const struct report *report, const struct text_options *options) {
    render_verdict(terminal, report, options->detail);
    if (options->detail != DETAIL_BRIEF) {
        render_advice(terminal, report, options->detail);
        render_devices(terminal, report, options->detail);
        if (options->shows_stacks) render_stacks(terminal, report);
        if (report->notes.count) put_heading(terminal, "Notes");
    }
    FOR_EACH (note, report->notes) put_paragraph(terminal, DIM, "  ", *note);

    render_next_commands(terminal, report, options);
}
