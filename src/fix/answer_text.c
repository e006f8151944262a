#include "base/duration.h"
#include "base/text.h"
#include "fix/answer.h"

#include <inttypes.h>

__attribute__((format(printf, 4, 5))) static void say(struct terminal *terminal, enum style style, int indent,
                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    put(terminal, PLAIN, "%*s", MAXIMUM(indent - terminal->column, 0), "");
    put_wrapped(terminal, style, indent, text);
    free(text);
}

char *command_line(const json_t *job) {
    char *line = NULL;
    size_t at;
    json_t *word;
    json_array_foreach (json_object_get(job, "command"), at, word) {
        char *quoted = shell_quoted(json_string_value(word));
        append_text(&line, "%s%s", at ? " " : "", quoted);
        free(quoted);
    }
    return line;
}

char *describe_price(const json_t *job) {
    const char *price = text_of(job, "price");
    return format_text("Results were not compared.%s%s", price && *price ? " " : "", price ? price : "");
}

/* Tabs and line ends stay as they are, so that it can be pasted into patch. */
static void put_diff(struct terminal *terminal, const char *diff, int indent) {
    for (const char *line = diff, *end; *line; line = end + 1) {
        end = strchr(line, '\n');
        enum style style = *line == '+' ? CODE : *line == '-' ? ALARM : DIM;
        put(terminal, PLAIN, "%*s", indent, "");
        for (const char *at = line; at < end; at++) {
            size_t length = strcspn(at, "\t\r\n");
            put(terminal, style, "%.*s", (int)length, at);
            at += length;
            if (*at == '\t' || (*at == '\r' && at + 1 == end)) fputc(*at, terminal->file);
        }
        end_line(terminal);
    }
}

static void put_change(struct terminal *terminal, const json_t *unchanged, const json_t *job, const char *job_folder,
                       int indent) {
    if (text_of(job, "edit")) {
        end_line(terminal);
        put_diff(terminal, text_of(job, "edit"), indent + 2);
        char *folder = realpath(job_folder ? job_folder : ".", NULL);
        if (!folder || strcmp(folder, text_of(job, "edit_folder")) != 0)
            say(terminal, DIM, indent, "Those paths start at %s.", text_of(job, "edit_folder"));
        free(folder);
    }
    if (json_equal(json_object_get(job, "command"), json_object_get(unchanged, "command"))) return;
    char *line = command_line(job);
    end_line(terminal);
    put(terminal, CODE, "%*s%s", indent + 2, "", line);
    end_line(terminal);
    free(line);
}

static void render_absence(struct terminal *terminal, const struct search *search, const struct twin *twin,
                           const char *card) {
    const struct trial *trial = search->unchanged;
    const struct run *run = &trial->run;
    bool has_run = trial->ending == TRIAL_FINISHED || trial->ending == TRIAL_STOPPED;
    say(terminal, ALARM, 0, "vramtrace: the failure %s on %s", has_run ? "does not reproduce" : "was not reproduced",
        card);
    end_line(terminal);
    if (!has_run) {
        char *mishap = describe_mishap(trial);
        say(terminal, PLAIN, 2, "%s", mishap);
        free(mishap);
    }
    if (trial->simulator_limit && (!has_run || !run->device)) {
        say(terminal, PLAIN, 2, "The reason may be that %s.", trial->simulator_limit);
    } else if (!run->device) {
        say(terminal, PLAIN, 2, "The job took no GPU memory.");
    } else {
        say(terminal, PLAIN, 2, "The job %s %" PRIu64 " pass%s, with a peak of %s and %s to spare.",
            trial->ending == TRIAL_FINISHED ? "ran to its end in" : "ran", run->subject->steps,
            run->subject->steps == 1 ? "" : "es", SIZE(run->device->peak_in_use),
            SIZE(run->device->peak.ledger[ROW_FREE] + run->device->peak.ledger[ROW_CACHED]));
    }
    if (has_run && run->device)
        say(terminal, PLAIN, 2,
            "A real run can need more: its shapes may depend on floats, which read as zero here, and libraries' "
            "workspaces are estimates. If it is close, try a smaller --card.");
    if (twin && !has_run)
        say(terminal, PLAIN, 2, "It ran with this shell's variables, which a trace does not hold%s.",
            twin->has_masked_words ? ", and with *** in place of its secrets" : "");
    say(terminal, PLAIN, 2, "No fix is offered, since none could be tested.");
}

unsigned cards_for_sharding(const struct fit *fit) {
    if (!fit->cards.count) return 0;
    const struct card_need *need = &fit->cards.items[0];
    uint64_t model = model_state(&need->device->peak) + need->device->peak.by_category[CATEGORY_OPTIMIZER_TEMPORARIES];
    uint64_t room = excess(fit->asked.capacity / 10 * 9, excess(need->smallest_card, model));
    uint64_t count = room ? MAXIMUM((model + room - 1) / room, 2) : 0;
    return count <= TRACE_MAX_DEVICES && count > fit->asked.count ? (unsigned)count : 0;
}

static void render_need(struct terminal *terminal, const struct fit *fit) {
    enum { SHOWN_CARDS = 3 };
    char *cards = NULL;
    for (size_t i = 0; i < MINIMUM(fit->holding_cards.count, SHOWN_CARDS); i++)
        append_text(&cards, "%s%s", i ? ", " : "", fit->holding_cards.items[i].model->name);
    say(terminal, PLAIN, 2, "As it is, the job needs a card of %s. %s%s.", SIZE(fit->cards.items[0].smallest_card),
        cards ? "These hold it: " : "No card that vramtrace knows is that large", cards ? cards : "");
    if (cards_for_sharding(fit))
        say(terminal, PLAIN, 2,
            "With the model sharded, as by FSDP, about %u cards like yours would. That is worked out, not tested.",
            cards_for_sharding(fit));
    free(cards);
}

static void render_attempts(struct terminal *terminal, const struct lab *lab, const json_t *job,
                            const struct search *search) {
    if (!search->fixes) {
        end_line(terminal);
        say(terminal, ALARM, 0, "%s",
            is_interrupted()         ? "Interrupted before a fix was found"
            : search->attempts.count ? "Nothing that was tried mends it"
                                     : "No change that vramtrace can write suits this job");
        if (search->need.cards.count) render_need(terminal, &search->need);
        FOR_EACH (remedy, search->unchanged->report.remedies)
            if (remedy->kind->purpose != TO_LEARN_MORE) say(terminal, PLAIN, 2, "Untested: %s", remedy->text);
    }
    FOR_EACH (attempt, search->attempts) {
        size_t place = (size_t)(attempt - search->attempts.items);
        if (search->fixes && place == search->fixes) break;
        if (place <= search->fixes) end_line(terminal);
        if (place == search->fixes) say(terminal, BOLD, 0, "Tried in vain");
        if (attempt->result != RESULT_FITS) {
            say(terminal, DIM, 2, "%s %s", text_of(attempt->job, "text"), attempt->outcome);
            continue;
        }
        put(terminal, BOLD, "%zu. ", place + 1);
        say(terminal, BOLD, 3, "%s", text_of(attempt->job, "text"));
        char *price = describe_price(attempt->job);
        say(terminal, PLAIN, 3, "%s %s", attempt->outcome, price);
        free(price);
        put_change(terminal, job, attempt->job, lab->plan.folder, 3);
    }
}

void render_search_text(struct terminal *terminal, const struct lab *lab, const json_t *job,
                        const struct search *search, const struct twin *twin) {
    const struct report *report = &search->unchanged->report;
    uint64_t withheld = twin && twin->card.capacity == lab->plan.card.capacity ? twin->withheld : 0;
    char *card = format_text(twin && twin->card.capacity == lab->plan.card.capacity ? "a simulated twin of your %s card"
                                                                                    : "a simulated card of %s",
                             SIZE(lab->plan.card.capacity + withheld));
    end_line(terminal);
    if (!search->is_reproduced) {
        render_absence(terminal, search, twin, card);
    } else {
        say(terminal, BOLD, 0, "vramtrace: the %s reproduces on %s", search->is_by_rate ? "leak" : "failure", card);
        end_line(terminal);
        say(terminal, PLAIN, 2, "%s", report->summary);
        if (report->refuser) say(terminal, PLAIN, 2, "%s", report->exception.quote);
        if (search->is_by_rate)
            say(terminal, PLAIN, 2, "It would take long to fill the card, so it is judged by its rate.");
        if (withheld >= lab->plan.card.capacity / 50)
            say(terminal, PLAIN, 2, "The twin lacks the %s that others held of your card.", SIZE(withheld));
        if (twin && !search->is_by_rate && twin->cause != report->cause && twin->cause != CAUSE_NONE)
            say(terminal, PLAIN, 2, "The cause here is %s, where the recording's is %s.", cause_key(report->cause),
                cause_key(twin->cause));
        if (lab->plan.epoch_steps)
            say(terminal, PLAIN, 2, "Training epochs were cut to %u steps, to reach the evaluation.",
                lab->plan.epoch_steps);
        render_attempts(terminal, lab, job, search);
        end_line(terminal);
        say(terminal, DIM, 0,
            "%u trial%s in %s%s. They test memory, and compute no floats. Your files are as they were.", lab->trials,
            plural(lab->trials), format_duration((double)search->milliseconds).text,
            is_interrupted() ? ", until interrupted" : "");
    }
    free(card);
}

void render_variation_text(struct terminal *terminal, const json_t *unchanged, const struct sizing *sizing) {
    end_line(terminal);
    if (sizing->varied && !sizing->largest)
        say(terminal, ALARM, 0, "vramtrace: the job does not fit with %s at %" PRIu64, sizing->varied,
            sizing->smallest_too_large);
    else if (sizing->varied && sizing->smallest_too_large == sizing->largest + 1)
        say(terminal, BOLD, 0, "vramtrace: the largest %s that fits is %" PRIu64 ", with nothing to spare",
            sizing->varied, sizing->largest);
    else if (sizing->varied && sizing->smallest_too_large)
        say(terminal, BOLD, 0, "vramtrace: %s fits at %" PRIu64 ", and not at %" PRIu64, sizing->varied,
            sizing->largest, sizing->smallest_too_large);
    else if (sizing->varied)
        say(terminal, BOLD, 0, "vramtrace: %s fits at %" PRIu64 ", and no value was found that does not",
            sizing->varied, sizing->largest);
    if (!text_of(sizing->job, "text")) return;
    say(terminal, PLAIN, 0, "The figures below are for this change. %s", text_of(sizing->job, "text"));
    put_change(terminal, unchanged, sizing->job, NULL, 0);
}
