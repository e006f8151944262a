#include "base/duration.h"
#include "base/secrets.h"
#include "base/text.h"
#include "fix/answer.h"
#include "render/fit/fit.h"
#include "render/json/values.h"

#include <inttypes.h>
#include <unistd.h>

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

/* Bytes that patch needs as they are. A file or a pipe gets any that may be part of a character, whatever the locale.
 */
static bool is_kept(const char *at, bool is_terminal) {
    return *at == '\t' || (*at == '\r' && at[1] == '\n') || (!is_terminal && (*at == '\f' || *at & 0x80));
}

static void put_diff(struct terminal *terminal, const json_t *job, int indent) {
    const char *edit = text_of(job, "edit");
    char *diff = strcmp(text_of(job, "edit_encoding"), "utf-8") == 0 ? format_text("%s", edit) : as_latin1(edit);
    bool is_terminal = isatty(fileno(terminal->file));
    for (const char *at = diff; *at; at++) {
        enum style style = *at == '+' ? CODE : *at == '-' ? ALARM : DIM;
        put(terminal, PLAIN, "%*s", indent, "");
        while (*at != '\n') {
            const char *start = at;
            while (*at != '\n' && !is_kept(at, is_terminal)) at++;
            put(terminal, style, "%.*s", (int)(at - start), start);
            if (*at != '\n') fputc(*at++, terminal->file);
        }
        end_line(terminal);
    }
    free(diff);
}

/* A trace's command is rerun whole, secrets and all. */
static char *masked_command_line(const json_t *job) {
    json_t *masked = json_pack("{s[]}", "command"), *word;
    const char *previous = "";
    size_t at;
    json_array_foreach (json_object_get(job, "command"), at, word) {
        size_t capacity = 4 * json_string_length(word) + sizeof SECRET_MASK;
        char *text = allocate(capacity, 1);
        mask_argument(text, capacity, json_string_value(word), previous);
        ADD(json_object_get(masked, "command"), text_value(text));
        previous = json_string_value(word);
        free(text);
    }
    char *line = command_line(masked);
    json_decref(masked);
    return line;
}

static void put_change(struct terminal *terminal, const json_t *unchanged, const json_t *job, const char *job_folder,
                       int indent) {
    if (text_of(job, "edit")) {
        end_line(terminal);
        put_diff(terminal, job, indent + 2);
        char *folder = realpath(job_folder ? job_folder : ".", NULL);
        if (!folder || strcmp(folder, text_of(job, "edit_folder")) != 0)
            say(terminal, DIM, indent, "Those paths start at %s.", text_of(job, "edit_folder"));
        free(folder);
    }
    if (json_equal(json_object_get(job, "command"), json_object_get(unchanged, "command"))) return;
    char *line = masked_command_line(job);
    end_line(terminal);
    put(terminal, CODE, "%*s%s", indent + 2, "", line);
    end_line(terminal);
    free(line);
}

static void render_likeness(struct terminal *terminal, const struct search *search) {
    char *likeness = search->is_by_rate ? NULL : describe_likeness(&search->likeness);
    if (likeness) say(terminal, PLAIN, 2, "%s", likeness);
    free(likeness);
    if (search->has_modelled_convolution) say(terminal, PLAIN, 2, MODELLED_CONVOLUTIONS);
    if (search->learned_workspaces)
        say(terminal, PLAIN, 2, "The recording corrected the size of %u workspace%s.", search->learned_workspaces,
            plural(search->learned_workspaces));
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
    render_likeness(terminal, search);
    char *doubt = describe_made_up_shape(run);
    if (doubt) say(terminal, PLAIN, 2, "%s", doubt);
    free(doubt);
    if (has_run && run->device)
        say(terminal, PLAIN, 2,
            "A real run can need more, if its data or its libraries differ. If it is close, try a smaller --card.");
    if (twin && !has_run)
        say(terminal, PLAIN, 2, "It ran with this shell's variables, which a trace does not hold%s.",
            twin->has_masked_words ? ", and with *** in place of its secrets" : "");
    say(terminal, PLAIN, 2, "No fix is offered, since none could be tested.");
}

unsigned cards_for_sharding(const struct fit *fit) {
    if (!fit->cards.count || fit->cards.items[0].users > 1) return 0;
    const struct card_need *need = &fit->cards.items[0];
    uint64_t model = model_state(&need->device->peak) + need->device->peak.by_category[CATEGORY_OPTIMIZER_TEMPORARIES];
    uint64_t room = excess(fit->asked.capacity / 10 * 9, excess(need->smallest_card, model));
    uint64_t count = room ? MAXIMUM((model + room - 1) / room, 2) : 0;
    return count <= TRACE_MAX_DEVICES && count > fit->asked.count ? (unsigned)count : 0;
}

static void render_need(struct terminal *terminal, const struct fit *fit) {
    char *cards = describe_cards(fit);
    say(terminal, PLAIN, 2, "As it is, the job needs a card of %s%s. %s",
        fit->is_lower_bound ? "at least "
        : fit->doubts.count ? "about "
                            : "",
        SIZE(fit->cards.items[0].smallest_card), cards);
    FOR_EACH (doubt, fit->doubts) say(terminal, PLAIN, 2, "%s", doubt->text);
    if (cards_for_sharding(fit))
        say(terminal, PLAIN, 2,
            "With the model sharded, as by FSDP, about %u cards like yours would. That is worked out, not tested.",
            cards_for_sharding(fit));
    free(cards);
}

static void render_attempts(struct terminal *terminal, const struct trial_runner *runner, const json_t *job,
                            const struct search *search) {
    /* With nothing better, a change that only just ran is still worth showing. */
    bool has_tight = !search->fixes && search->attempts.count && search->attempts.items[0].result == RESULT_TIGHT;
    size_t shown = search->fixes + has_tight;
    if (!search->fixes) {
        end_line(terminal);
        say(terminal, ALARM, 0, "%s",
            is_interrupted()         ? "Interrupted before a fix was found"
            : has_tight              ? "Nothing that was tried mends it with room to spare"
            : search->attempts.count ? "Nothing that was tried mends it"
                                     : "No change that vramtrace can write suits this job");
        if (search->need.cards.count) render_need(terminal, &search->need);
        FOR_EACH (remedy, search->unchanged->report.remedies)
            if (!has_tight && remedy->kind->purpose != TO_LEARN_MORE)
                say(terminal, PLAIN, 2, "Untested: %s", remedy->text);
    }
    FOR_EACH (attempt, search->attempts) {
        size_t place = (size_t)(attempt - search->attempts.items);
        if (search->fixes && place == search->fixes) break;
        if (place <= shown) end_line(terminal);
        if (place == shown) say(terminal, BOLD, 0, "Tried in vain");
        if (place >= shown) {
            say(terminal, DIM, 2, "%s %s", text_of(attempt->job, "text"), attempt->outcome);
            continue;
        }
        put(terminal, BOLD, "%zu. ", place + 1);
        say(terminal, BOLD, 3, "%s", text_of(attempt->job, "text"));
        char *price = describe_price(attempt->job);
        say(terminal, PLAIN, 3, "%s %s", attempt->outcome, price);
        free(price);
        put_change(terminal, job, attempt->job, runner->plan.folder, 3);
    }
}

void render_search_text(struct terminal *terminal, const struct trial_runner *runner, const json_t *job,
                        const struct search *search, const struct twin *twin) {
    const struct report *report = &search->unchanged->report;
    bool is_twin = twin && runner->plan.card.lessons;
    uint64_t withheld = is_twin ? twin->withheld : 0;
    char *card = format_text(is_twin ? "a simulated twin of your %s card" : "a simulated card of %s",
                             SIZE(runner->plan.card.capacity + withheld));
    end_line(terminal);
    if (!search->is_reproduced) {
        render_absence(terminal, search, twin, card);
    } else {
        say(terminal, BOLD, 0, "vramtrace: the %s reproduces on %s", search->is_by_rate ? "leak" : "failure", card);
        end_line(terminal);
        say(terminal, PLAIN, 2, "%s", report->summary);
        if (report->refuser) say(terminal, PLAIN, 2, "%s", report->exception.quote);
        render_likeness(terminal, search);
        if (search->is_caught)
            say(terminal, PLAIN, 2, "The job catches it and goes on%s. A change counts only if it no longer has to.",
                has_backed_off(&report->run) ? " with a smaller batch" : "");
        if (search->is_by_rate)
            say(terminal, PLAIN, 2, "It would take long to fill the card, so it is judged by its rate.");
        if (withheld >= runner->plan.card.capacity / 50)
            say(terminal, PLAIN, 2, "The twin lacks the %s that others held of your card.", SIZE(withheld));
        if (twin && !search->is_by_rate && twin->recorded.cause != report->cause && twin->recorded.cause != CAUSE_NONE)
            say(terminal, PLAIN, 2, "The cause here is %s, where the recording's is %s.", cause_key(report->cause),
                cause_key(twin->recorded.cause));
        if (runner->plan.epoch_steps)
            say(terminal, PLAIN, 2, "Training epochs were cut to %u steps, to reach the evaluation.",
                runner->plan.epoch_steps);
        render_attempts(terminal, runner, job, search);
        end_line(terminal);
        say(terminal, DIM, 0,
            "%u trial%s in %s%s. They test memory, and compute no floats. Your files are as they were.", runner->trials,
            plural(runner->trials), format_duration((double)search->milliseconds).text,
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
        say(terminal, BOLD, 0, "vramtrace: the largest %s that fits is %" PRIu64 ", with only a safe margin to spare",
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
