#include "base/duration.h"
#include "base/secrets.h"
#include "base/text.h"
#include "fix/answer.h"
#include "render/fit/fit.h"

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

char *command_line(char *const *words) {
    char *line = NULL;
    for (; *words; words++) {
        char *quoted = shell_quoted(*words);
        append_text(&line, "%s%s", line ? " " : "", quoted);
        free(quoted);
    }
    return line;
}

char *describe_price(const struct candidate *candidate, const struct results *results) {
    char *text =
        format_text("%s", results->text               ? results->text
                          : candidate->alters_results ? "It is meant to change results, which were not compared."
                                                      : "Results were not compared.");
    if (results->text && results->sameness == RESULTS_UNCHECKED && candidate->alters_results)
        append_text(&text, " It is meant to change results.");
    if (candidate->price) append_text(&text, " %s", candidate->price);
    return text;
}

/* Bytes that patch needs as they are. A file or a pipe gets any that may be part of a character, whatever the locale.
 */
static bool is_kept(const char *at, bool is_terminal) {
    return *at == '\t' || (*at == '\r' && at[1] == '\n') || (!is_terminal && (*at == '\f' || *at & 0x80));
}

static void put_diff(struct terminal *terminal, const struct writing *writing, int indent) {
    char *diff = writing->is_latin1 ? as_latin1(writing->edit) : format_text("%s", writing->edit);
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
static char *masked_command_line(char *const *words) {
    ARRAY(char *) masked = {0};
    for (const char *previous = ""; *words; previous = *words++) {
        size_t capacity = 4 * strlen(*words) + sizeof SECRET_MASK;
        PUSH(masked, allocate(capacity, 1));
        mask_argument(LAST(masked), capacity, *words, previous);
    }
    PUSH(masked, NULL);
    char *line = command_line(masked.items);
    FOR_EACH (word, masked) free(*word);
    free(masked.items);
    return line;
}

static void put_change(struct terminal *terminal, const struct candidate *candidate, const char *job_folder,
                       int indent) {
    const struct writing *writing = &candidate->writing;
    if (writing->edit) {
        end_line(terminal);
        put_diff(terminal, writing, indent + 2);
        char *folder = realpath(job_folder ? job_folder : ".", NULL);
        if (!folder || strcmp(folder, writing->edit_folder) != 0)
            say(terminal, DIM, indent, "Those paths start at %s.", writing->edit_folder);
        free(folder);
    }
    const struct candidate *unchanged = candidate;
    while (unchanged->base) unchanged = unchanged->base;
    if (have_same_command(candidate, unchanged)) return;
    char *line = masked_command_line(writing->command.items);
    end_line(terminal);
    put(terminal, CODE, "%*s%s", indent + 2, "", line);
    end_line(terminal);
    free(line);
}

static void put_needs(struct terminal *terminal, const struct candidate *candidate, int indent) {
    char *packages = command_line((char *const *)candidate->needs.items);
    if (packages) say(terminal, PLAIN, indent, "It needs: pip install %s", packages);
    free(packages);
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

static void render_cost(struct terminal *terminal, const struct attempt *fix) {
    char *pace = fix->results.slowdown ? describe_slowdown(fix->results.slowdown) : NULL;
    say(terminal, PLAIN, 3, "%s%s. It has %s to spare.", pace ? "By estimate it runs " : "Its speed was not estimated",
        pace ? pace : "", SIZE(fix->spare));
    free(pace);
}

static void render_attempts(struct terminal *terminal, const struct trial_runner *runner, const struct search *search) {
    /* With nothing better, a change that only just ran is still worth showing. */
    bool has_tight = !search->fixes && search->attempts.count && search->attempts.items[0].result == RESULT_TIGHT;
    size_t shown = search->fixes + (has_tight || (search->attempts.count && search->attempts.items[0].ends_on_crash));
    if (!search->fixes && !search->crash.facts) {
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
        if (place <= shown) end_line(terminal);
        if (place == shown)
            say(terminal, BOLD, 0, "%s", search->fixes || search->crash.facts ? "Also tried" : "Tried in vain");
        if (place >= shown) {
            say(terminal, DIM, 2, "%s %s", attempt->candidate->text, attempt->outcome);
            continue;
        }
        put(terminal, BOLD, "%zu. ", place + 1);
        say(terminal, BOLD, 3, "%s", attempt->candidate->text);
        if (attempt->result == RESULT_FITS) render_cost(terminal, attempt);
        char *price = describe_price(attempt->candidate, &attempt->results);
        say(terminal, PLAIN, 3, "%s %s", attempt->outcome, price);
        free(price);
        put_needs(terminal, attempt->candidate, 3);
        put_change(terminal, attempt->candidate, runner->plan.folder, 3);
    }
}

static void render_untested(struct terminal *terminal, const struct search *search) {
    if (!search->untested.count) return;
    end_line(terminal);
    say(terminal, BOLD, 0, "Not tried, since the job's Python lacks a package");
    FOR_EACH (candidate, search->untested) {
        say(terminal, PLAIN, 2, "%s%s", (*candidate)->text,
            (*candidate)->alters_results ? " It is meant to change results." : "");
        put_needs(terminal, *candidate, 2);
    }
}

/* Only what would have been no worse than the best fix, and not the same by other means. */
static void render_unwritten(struct terminal *terminal, const struct search *search) {
    bool has_heading = false;
    FOR_EACH (each, search->unwritten.list) {
        const struct attempt *best = search->fixes ? search->attempts.items : NULL;
        if (best && keeps_results(best->results.sameness) &&
            (best->candidate->rank < each->rank || strcmp(best->candidate->kind, each->kind) == 0))
            continue;
        if (!has_heading) {
            end_line(terminal);
            say(terminal, BOLD, 0, "Could not be written");
        }
        has_heading = true;
        say(terminal, DIM, 2, "%s: %s", each->kind, each->text);
    }
}

void render_search_text(struct terminal *terminal, const struct trial_runner *runner, const struct search *search,
                        const struct twin *twin) {
    const struct report *report = &search->unchanged->report;
    bool is_twin = twin && runner->plan.card.lessons;
    uint64_t withheld = is_twin ? twin->withheld : 0;
    char *card = format_text(is_twin ? "a simulated twin of your %s card" : "a simulated card of %s",
                             SIZE(runner->plan.card.capacity + withheld));
    end_line(terminal);
    /* A recorded job got further than one that crashes before its failure, so that crash is not its own. */
    bool leads_with_crash = search->crash.facts && (search->is_reproduced || !twin);
    if (leads_with_crash) render_crash(terminal, &search->crash);
    if (!search->is_reproduced && leads_with_crash) {
        say(terminal, PLAIN, 2, "Up to there it did not run out of memory on %s, so no fix is offered.", card);
    } else if (!search->is_reproduced) {
        render_absence(terminal, search, twin, card);
    } else {
        if (leads_with_crash) {
            end_line(terminal);
            say(terminal, BOLD, 0, "On %s, it runs out of memory before it gets there", card);
        } else {
            say(terminal, BOLD, 0, "vramtrace: the %s reproduces on %s", search->is_by_rate ? "leak" : "failure", card);
            end_line(terminal);
        }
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
        if (search->skipped_to)
            say(terminal, PLAIN, 2, "That is at step %s, which the trial reached by skipping steps.",
                GROUPED(search->skipped_to));
        render_attempts(terminal, runner, search);
        render_untested(terminal, search);
        render_unwritten(terminal, search);
        end_line(terminal);
        say(terminal, DIM, 0,
            "%u trial%s in %s%s. They test memory, and compute no floats. Your files are as they were.", runner->trials,
            plural(runner->trials), format_duration((double)search->milliseconds).text,
            is_interrupted() ? ", until interrupted" : "");
    }
    free(card);
}

static void render_choice(struct terminal *terminal, const struct choice *choice) {
    if (!choice->recommended) {
        say(terminal, ALARM, 0, "vramtrace: the job %s with %s at %" PRIu64,
            choice->smallest_too_large ? "does not fit" : "crashes", choice->name,
            choice->smallest_too_large ? choice->smallest_too_large : choice->crashing);
        return;
    }
    char *text = format_text("vramtrace: set %s to %" PRIu64, choice->name, choice->recommended);
    if (choice->spare) append_text(&text, ", which fits with %s to spare", SIZE(choice->spare));
    say(terminal, BOLD, 0, "%s", text);
    *text = '\0';
    if (choice->largest > choice->recommended)
        append_text(&text, " It also fits at %" PRIu64 ", with little room.", choice->largest);
    if (choice->smallest_too_large) append_text(&text, " It does not fit at %" PRIu64 ".", choice->smallest_too_large);
    if (choice->crashing) append_text(&text, " It crashes at %" PRIu64 ".", choice->crashing);
    if (choice->limit > choice->largest)
        append_text(&text, " The limit is about %" PRIu64 ", which is worked out, not tested.", choice->limit);
    if (!choice->limit && !choice->smallest_too_large) append_text(&text, " No value was found that does not fit.");
    if (*text) say(terminal, PLAIN, 2, "%s", text + 1);
    free(text);
}

void render_variation_text(struct terminal *terminal, const struct sizing *sizing) {
    end_line(terminal);
    if (sizing->choice.name) render_choice(terminal, &sizing->choice);
    if (!is_changed(sizing)) return;
    say(terminal, PLAIN, 0, "The figures below are for this change. %s", sizing->candidate->text);
    put_change(terminal, sizing->candidate, NULL, 0);
}
