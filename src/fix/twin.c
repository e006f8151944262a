#include "fix/twin.h"

#include "base/secrets.h"
#include "base/text.h"

#include <unistd.h>

enum { STEPS_IN_SHORT_EPOCH = 32, MOST_STEPS_TO_REPEAT = 200 };

static bool is_mendable(const struct report *report) {
    const struct run *run = &report->run;
    bool has_failed = has_run_out(report) && report->cause != CAUSE_HOST_MEMORY;
    return run->device && run->device->total &&
           (has_failed || run->caught || (report->cause == CAUSE_NONE && report->growth_per_step));
}

/* A scheduler's or a container's launcher would start the job outside the simulator. */
static enum property command_to_run(const struct process *process) {
    struct invocation launcher = read_whole_invocation(&process->catalog, PROPERTY_LAUNCHER, process->header.launch);
    struct invocation own = read_whole_invocation(&process->catalog, PROPERTY_INVOCATION, process->header.launch);
    bool is_usable =
        launcher.program && (!has_masked_words(&launcher) || has_masked_words(&own) || process->rank >= 0) &&
        !equals_any(basename(launcher.program),
                    TEXTS("srun", "sbatch", "salloc", "ssh", "sudo", "docker", "podman", "apptainer", "singularity"));
    free_invocation(&launcher);
    free_invocation(&own);
    return is_usable ? PROPERTY_LAUNCHER : PROPERTY_INVOCATION;
}

static void copy_environment(struct twin *twin, const struct catalog *catalog) {
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        if (property_kinds[property].copying != COPIED_WITH_TORCH) continue;
        const char *value = first_property(catalog, property);
        PUSH(twin->environment, format_text("%s%s%s", property_key(property), value ? "=" : "", value ? value : ""));
    }
    PUSH(twin->environment, NULL);
}

static void copy_card(struct twin *twin, const struct run *run) {
    const uint64_t *ledger = shown_snapshot(run->device)->ledger;
    bool has_own_neighbours = run->cards.items[0].users.count > 1; /* they run again too */
    twin->withheld = ledger[ROW_UNATTRIBUTED] + (has_own_neighbours ? 0 : ledger[ROW_OTHER_PROCESSES]);
    twin->card = (struct card_choice){(unsigned)run->cards.count, excess(run->device->total, twin->withheld),
                                      ledger[ROW_CONTEXT], find_card_model(run->device->name)};
    twin->architecture = run->device->architecture;
    FOR_EACH (process, run->processes) {
        FOR_EACH_DEVICE (device, *process) RAISE(twin->card.count, device->index + 1);
        const char *ranks = first_property(&(*process)->catalog, PROPERTY_WORLD_SIZE);
        if (ranks) RAISE(twin->card.count, (unsigned)MINIMUM(strtoul(ranks, NULL, 10), TRACE_MAX_DEVICES));
    }
}

/* A trial has no network, and seldom needs a token. Without any other word it would be another job. */
static bool lacks_only_secrets(const struct invocation *invocation) {
    const char *previous = "";
    FOR_EACH (word, invocation->words) {
        const char *name = strchr(*word, '=') ? *word : previous;
        if (ends_with(*word, SECRET_MASK) && !names_a_secret(name, strchrnul(name, '='))) return false;
        previous = *word;
    }
    return true;
}

static void name_program_in_full(struct invocation *invocation) {
    free(invocation->words.items[0]);
    invocation->words.items[0] = format_text("%s", invocation->program);
}

static const char *why_no_twin(const struct report *report) {
    const struct run *run = &report->run;
    if (is_snapshot(run->subject)) return "a snapshot does not hold the job's command";
    if (!is_mendable(report)) return "this run neither ran out of GPU memory nor grew";
    FOR_EACH (process, run->processes)
        if (strcmp((*process)->header.host, run->subject->header.host) != 0)
            return "this job ran on several hosts, and a trial has one";
    return NULL;
}

char *find_twin(struct twin *twin, const struct report *report) {
    const struct run *run = &report->run;
    *twin = (struct twin){.cause = report->cause};
    if (why_no_twin(report)) return format_text("%s", why_no_twin(report));
    struct invocation *invocation = &twin->invocation;
    enum property command = command_to_run(run->subject);
    *invocation = read_whole_invocation(&run->subject->catalog, command, run->subject->header.launch);
    twin->shown = read_invocation(&run->subject->catalog, command);
    if (!invocation->program || !invocation->is_whole || !invocation->words.count)
        return format_text("this trace does not hold the job's whole command");
    if (access(invocation->folder, X_OK) != 0)
        return format_text("the job's folder, %s, is not here", invocation->folder);
    if (!lacks_only_secrets(invocation))
        return format_text(
            "some words of the job's command are not in the trace, and this account has no copy of them");
    twin->has_masked_words = has_masked_words(invocation);
    if (access(invocation->program, X_OK) == 0) { /* our own PATH may lead to another Python */
        name_program_in_full(invocation);
        name_program_in_full(&twin->shown);
    }
    PUSH(invocation->words, NULL);
    PUSH(twin->shown.words, NULL);
    copy_environment(twin, &run->subject->catalog);
    copy_card(twin, run);

    bool is_leak = report->cause == CAUSE_GROWTH || (report->cause == CAUSE_NONE && !run->caught);
    twin->mark = (struct mark){.steps = MAXIMUM(run->subject->steps, 1),
                               .growth_per_step = is_leak ? report->growth_per_step : 0};
    if (report->phase == PHASE_EVALUATION && run->device->moment.trained_steps > MOST_STEPS_TO_REPEAT)
        twin->epoch_steps = STEPS_IN_SHORT_EPOCH;
    return NULL;
}

void free_twin(struct twin *twin) {
    free_invocation(&twin->invocation);
    free_invocation(&twin->shown);
    FOR_EACH (entry, twin->environment) free(*entry);
    free(twin->environment.items);
}
