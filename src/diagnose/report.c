#include "diagnose/rule.h"
#include "passes/error_codes.h"
#include "passes/incidents.h"
#include "run/outcome.h"
#include "sites/source_text.h"

#include <stdio.h>

/* The most specific cause comes first. */
static failure_rule *const rules[] = {
    capped_rule,
    room_on_card_rule,
    workspace_rule,
    serving_rule,
    gathered_rule,
    impossible_request_rule,
    idle_cache_rule,
    other_process_rule,
    unseen_holder_rule,
    outside_allocator_rule,
    arena_rule,
    segments_only_rule,
    retry_rule,
    weight_loop_rule,
    second_order_rule,
    chained_graph_rule,
    graph_pools_rule,
    stranded_on_streams_rule,
    severe_fragmentation_rule,
    unused_graph_rule,
    inference_rule,
    concurrent_calls_rule,
    growth_rule,
    stale_reference_rule,
    needless_graph_rule,
    skipped_checkpointing_rule,
    repeated_rule,
    second_copy_rule,
    large_request_rule,
    outsized_input_rule,
    fragmentation_rule,
    widened_weights_rule,
    working_set_rule,
    undecided_rule,
};

/* Only PyTorch's own failures: no setting makes it give its cache to another library. */
static void replay_settings(struct failure *failure) {
    if (!(failure->incident->flags & MEMORY_BY_TORCH) || !failure->request ||
        why_not_replayable(failure->process, failure->device))
        return;
    whatif_init(&failure->replays, failure->process, failure->device);
    if (!failure->replays.fatal) return;
    add_sensible_variants(&failure->replays);
    /* Several allocators at once are too slow for every event of a long run, which is left to `whatif`. */
    struct trace_contents latest;
    const struct trace_contents *read = &failure->process->contents;
    bool is_open = read->extent == EXTENT_EVERYTHING && !is_snapshot(failure->process) &&
                   open_contents(&latest, failure->process->path, EXTENT_LATEST);
    if (is_open && has_summary(&latest)) failure->replays.contents = &latest;
    run_variants(&failure->replays);
    find_tight_variants(&failure->replays);
    failure->replays.contents = read;
    if (is_open) close_contents(&latest);
}

static void say_how_it_showed(struct report *report, const struct failure *failure) {
    const struct incident *incident = failure->incident;
    uint64_t free = failure->ledger[ROW_FREE];
    if (incident->is_error)
        add_evidence(report,
                     "No allocation was seen to fail. That memory ran out is inferred: %s failed with only %s free.",
                     call_phrase(incident->call).text, SIZE(free));
    else if (asks_for_error_text(incident->call))
        add_evidence(report, "The call is not one that vramtrace watches. That it ran out of memory is inferred: the "
                             "job asked CUDA for that error's text.");
    else if (incident->code && failure->needed && !failure->short_by && free - failure->needed < ROOM_TO_SPARE)
        add_evidence(report, "CUDA refused it with %s free: not every free byte can be had.", SIZE(free));
}

/* One step's passes pile up until its backward pass, and a loop over weights makes no steps. */
static bool is_false_growth(const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (awaits_first_backward(state) && SUM_OF(state, graph_bytes) > failure->growth.grown / 2) return true;
    if (state->is_model_step || !failure->growth.sites.count) return false;
    const struct site_history *top = failure->growth.sites.items[0].history;
    const struct site_usage *usage = usage_of(state, top->site);
    return place_of(failure->process, top->stack)->phase == PHASE_SAVING ||
           (usage && usage->by_category[CATEGORY_WEIGHTS] > usage->bytes / 2);
}

static void explain_failure(struct report *report, struct failure *failure) {
    const struct run *run = &report->run;
    const struct incident *incident = run->incident;
    *failure = (struct failure){.process = run->subject,
                                .device = run->device,
                                .incident = incident,
                                .place = place_of(run->subject, incident->stack),
                                .request = incident->requested ? incident->requested : incident->size};
    /* If PyTorch's last attempt is all that shows, a page says nothing of the request. */
    if ((incident->flags & (MEMORY_BY_TORCH | MEMORY_FROM_BLOCKS | MEMORY_ON_HOST)) == MEMORY_BY_TORCH &&
        strcmp(incident->call, "cuMemCreate") == 0)
        failure->request = 0;
    report->requested = failure->request;
    report->tensor = shape_of(&run->subject->catalog, incident->shape);
    if (host_memory_rule(report, failure)) return;
    if (!run->device || !run->device->moment.card.was_seen || !run->device->total ||
        is_summed_up(run->subject, incident->position)) {
        conclude(report, CAUSE_UNKNOWN, "An allocation failed (%s), and the card's state could not be read.",
                 request_phrase(failure).text);
        blame(report, run->subject, incident->stack, failure->request);
        return;
    }
    failure->state = &run->device->moment;
    failure->ledger = failure->state->ledger;
    struct allocator_config config = recorded_config(&run->subject->catalog);
    failure->needed = incident->flags & MEMORY_FROM_BLOCKS ? segment_size(&config, incident->size) : incident->size;
    report->short_by = failure->short_by = excess(failure->needed, failure->ledger[ROW_FREE]);
    report->knows_short_by = failure->short_by > 0;
    failure->growth = measure_growth(run->device);
    if (is_false_growth(failure)) {
        free(failure->growth.sites.items);
        failure->growth = (struct growth){0};
    }
    note_rate(report, run->device, &failure->growth);
    report->phase = find_phase(failure);
    replay_settings(failure);
    for (failure_rule *const *rule = rules; !(*rule)(report, failure);) rule++;
    remark_on_shape(report, failure);
    say_how_it_showed(report, failure);
    say_what_stands_for_card(report, run->device);
    propose_lesser_remedies(report, failure);
}

struct size_phrase card_size_phrase(const struct device *device) {
    struct size_phrase phrase = {""};
    if (knows_card(device)) snprintf(phrase.text, sizeof phrase.text, " (%s)", SIZE(device->total));
    return phrase;
}

char *describe_end(const struct trace_end *end, bool is_alive) {
    switch (end->how) {
    case ENDING_EXIT: return format_text("exited with status %u", end->code);
    case ENDING_QUICK_EXIT: return format_text("called _exit(%u)", end->code);
    case ENDING_SIGNAL: return format_text("was ended by signal %u (%s)", end->code, strsignal((int)end->code));
    case ENDING_DETACHED: return format_text("was left running");
    case ENDING_EXEC: return format_text("went on as another program");
    case ENDING_OOM_KILLER: return format_text("was killed by the kernel for lack of host RAM");
    default: return format_text(is_alive ? "is still running" : "left no record of its end");
    }
}

char *describe_ending(const struct process *process) {
    if (!is_snapshot(process)) return describe_end(&process->header.end, process->is_alive);
    return format_text(lacks_history(process)    ? "has no history"
                       : fatal_incident(process) ? "shows a failed allocation"
                                                 : "shows no failure that reached the job");
}

char *describe_process(const struct run *run, const struct process *process) {
    char *text = NULL;
    bool has_other_hosts = false;
    FOR_EACH (other, run->processes) has_other_hosts |= strcmp((*other)->header.host, process->header.host) != 0;
    FOR_EACH (other, run->outlines)
        has_other_hosts |= strcmp(other->file->header.host, run->outlines.items->file->header.host) != 0;
    if (process->rank >= 0) append_text(&text, "rank %d, ", process->rank);
    if (is_snapshot(process))
        append_text(&text, "%s", basename(process->path));
    else
        append_text(&text, "pid %u", process->header.pid);
    if (has_other_hosts) append_text(&text, " on %s", process->header.host);
    return text;
}

static void write_headline(struct report *report) {
    const struct run *run = &report->run;
    char **line = &report->headline, *who = describe_process(run, run->subject),
         *ending = describe_ending(run->subject);
    const struct card_state *state = run->device ? &run->device->moment : NULL;
    if (run->outcome == OUTCOME_FAILURE && run->incident->flags & MEMORY_ON_HOST) {
        append_text(line, "pinned host memory ran out, %s", who);
    } else if (run->outcome == OUTCOME_FAILURE && state) {
        append_text(line, "GPU %u%s %sran out of memory", run->device->index, card_size_phrase(run->device).text,
                    run->incident->is_error || is_unconfirmed(run->incident) ? "probably " : "");
        if (report->cause == CAUSE_GROWTH && report->served.requests)
            append_text(line, " in request %" PRIu64, report->served.requests);
        else if (report->phase == PHASE_EVALUATION && state->trained_steps)
            append_text(line, " in evaluation batch %" PRIu64 ", after %" PRIu64 " training step%s",
                        MAXIMUM(MINIMUM(state->step, state->since_training + 1), 1), state->trained_steps,
                        plural(state->trained_steps));
        else if ((report->phase == PHASE_LOADING || report->phase == PHASE_SAVING) && report->cause != CAUSE_GROWTH)
            append_text(line, " while %s", phase_keys[report->phase]);
        else if (report->phase == PHASE_GENERATION && report->cause != CAUSE_GROWTH)
            append_text(line, " while generating");
        else if (state->is_model_step || report->cause == CAUSE_GROWTH)
            append_text(line, " in step %" PRIu64, state->step);
        append_text(line, ", %s", who);
    } else if (run->outcome == OUTCOME_FAILURE) {
        append_text(line, "an allocation failed, %s", who);
    } else if (has_run_out(report)) {
        append_text(line, "%s found too little memory on GPU %u%s, %s", report->refuser->name, run->device->index,
                    card_size_phrase(run->device).text, who);
    } else if (run->outcome == OUTCOME_UNEXPLAINED && report->exception.type) {
        append_text(line, "%s ended on %s", who, report->exception.type);
    } else if (run->outcome == OUTCOME_ERROR && run->subject->is_alive) {
        append_text(line, "%s has met a CUDA error, not out of memory", who);
    } else if (run->outcome == OUTCOME_ERROR) {
        /* Any other can be handled, and the job may have ended for a reason of its own. */
        bool is_sure = is_sticky(run->incident->call, run->incident->code);
        append_text(line, "%s ended %s a CUDA error, not out of memory", who, is_sure ? "on" : "after");
    } else if (run->outcome == OUTCOME_CUT) {
        append_text(line, "the record of %s is cut, so %s is unknown", who,
                    run->subject->is_alive     ? "its state"
                    : ended_well(run->subject) ? "its peak"
                                               : "its ending");
    } else if (run->is_requested) {
        append_text(line, "%s asked for this report", who);
    } else if (run->caught && has_shrunk(run->subject, run->caught)) {
        append_text(line, "the job caught an out-of-memory error and went on with a smaller batch, %s", who);
    } else if (run->outcome == OUTCOME_HEALTHY && !run->subject->is_alive && !is_snapshot(run->subject) &&
               run->subject->header.end.how != ENDING_DETACHED) {
        append_text(line, "the job ended well, %s", who);
    } else {
        append_text(line, "%s %s", who, ending);
    }
    if (is_cut(run->subject) && run->outcome != OUTCOME_CUT) append_text(line, "; the record is cut after that");
    free(who);
    free(ending);
}

static void say_whether_fatal(struct report *report) {
    const struct run *run = &report->run;
    if (run->is_survived)
        add_evidence(report, "The job got past this failure, so it was not fatal.");
    else if (run->subject->is_alive && report->exception.quote)
        add_evidence(report, "The job had not yet exited when this report was made.");
    else if (run->subject->is_alive)
        add_evidence(report, "The job is still running, so whether this failure is fatal is not yet known.");
    else if (is_cut(run->subject))
        add_evidence(report, "The record is cut (%s), so whether this failure was the last is unknown.",
                     why_cut(run->subject));
    else if (!run->incident->was_raised && run->incident->later_allocations && !is_snapshot(run->subject))
        add_evidence(report,
                     "That the job ended on this failure is inferred: it made %" PRIu64
                     " more allocation%s, and then ended.",
                     run->incident->later_allocations, plural(run->incident->later_allocations));
}

static bool may_be_fixed(const struct report *report) {
    const struct run *run = &report->run;
    FOR_EACH (remedy, report->remedies)
        if (remedy->change && !run->is_survived && first_property(&run->subject->catalog, PROPERTY_INVOCATION))
            return true;
    if (!run->device || !run->device->has_blocks || run->is_survived ||
        !first_property(&run->subject->catalog, PROPERTY_PYTHON) ||
        !first_property(&run->subject->catalog, PROPERTY_INVOCATION))
        return false;
    if (report->cause == CAUSE_NONE)
        return report->growth_per_step || (run->caught && has_shrunk(run->subject, run->caught));
    FOR_EACH (remedy, report->remedies)
        if (remedy->kind->act && run->outcome == OUTCOME_FAILURE) return true;
    return run->outcome == OUTCOME_FAILURE && report->cause != CAUSE_HOST_MEMORY && report->cause != CAUSE_UNKNOWN &&
           report->cause != CAUSE_OTHER_PROCESS && report->cause != CAUSE_OUTSIDE_ALLOCATOR;
}

char *make_report(struct report *report, const struct run_options *options) {
    *report = (struct report){0};
    char *problem = load_run(&report->run, options);
    if (problem) return problem;
    const struct run *run = &report->run;
    if (run->device) report->holders = total_by_holder(named_state(run->device), NULL);
    report->shares = find_shares(run);
    read_exception(report);
    struct failure failure = {0};
    if (run->outcome == OUTCOME_FAILURE) {
        explain_failure(report, &failure);
        say_whether_fatal(report);
    } else if (has_run_out(report)) {
        explain_refusal(report);
    } else if (run->outcome == OUTCOME_ERROR) {
        explain_error(report);
    } else if (run->outcome == OUTCOME_KILLED) {
        explain_kill(report);
    } else if (run->outcome == OUTCOME_UNEXPLAINED) {
        explain_unknown_ending(report);
    } else if (run->outcome == OUTCOME_CUT) {
        explain_cut_record(report);
    } else {
        explain_health(report);
    }
    tell_of_caught_failure(report);
    settle_remedies(report, &failure);
    free(failure.growth.sites.items);
    free(failure.replays.variants.items);
    write_headline(report);
    if (report->sites.count && !report->source) {
        const struct blame *first = &report->sites.items[0];
        if (!is_engine(place_of(first->process, first->stack)->framework)) report->source = source_text(first->site);
    }
    add_notes(report);
    report->may_be_fixed = may_be_fixed(report);
    return NULL;
}

void free_report(struct report *report) {
    free(report->headline);
    free(report->summary);
    free(report->source);
    free(report->exception.type);
    free(report->exception.message);
    free(report->exception.quote);
    free(report->shares.list.items);
    FOR_EACH (text, report->evidence) free(*text);
    FOR_EACH (text, report->non_fixes) free(*text);
    FOR_EACH (text, report->notes) free(*text);
    FOR_EACH (remedy, report->remedies) {
        free(remedy->text);
        free(remedy->setting);
        free(remedy->value);
    }
    free(report->evidence.items);
    free(report->non_fixes.items);
    free(report->notes.items);
    free(report->note_kinds.items);
    free(report->remedies.items);
    free(report->sites.items);
    free(report->holders.groups.items);
    free_run(&report->run);
}
