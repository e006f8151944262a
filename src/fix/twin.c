#include "fix/twin.h"

#include "base/secrets.h"
#include "base/text.h"
#include "fix/learning.h"

#include <unistd.h>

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
    const uint64_t *ledger = shown_state(run->device)->ledger;
    bool has_own_neighbours = run->cards.items[0].users.count > 1; /* they run again too */
    twin->withheld = ledger[ROW_UNATTRIBUTED] + (has_own_neighbours ? 0 : ledger[ROW_OTHER_PROCESSES]);
    twin->card = (struct card_choice){(unsigned)run->cards.count, excess(run->device->total, twin->withheld),
                                      ledger[ROW_CONTEXT], find_card_model(run->device->name), &twin->lessons};
    learn_costs(&twin->lessons, run);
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

char *find_twin_card(struct twin *twin) {
    const struct report *report = &twin->recorded;
    const struct run *run = &report->run;
    if (is_snapshot(run->subject)) return format_text("a snapshot holds neither the job's command nor its card");
    if (!is_mendable(report)) return format_text("this run neither ran out of GPU memory nor grew");
    copy_environment(twin, &run->subject->catalog);
    copy_card(twin, run);

    bool is_leak = report->cause == CAUSE_GROWTH || (report->cause == CAUSE_NONE && !run->caught);
    twin->mark = (struct mark){.steps = MAXIMUM(run->subject->steps, 1),
                               .growth_per_step = is_leak ? report->growth_per_step : 0};
    return NULL;
}

static bool is_runnable_in(const char *folder, const char *name) {
    char *path = format_text("%s/%s", *name == '/' ? "" : folder, name);
    bool is_runnable = access(path, X_OK) == 0;
    free(path);
    return is_runnable;
}

/* As a shell in the job's folder would look for it. */
static bool can_find_first_word(const struct invocation *invocation) {
    const char *word = invocation->words.items[0];
    if (strchr(word, '/')) return is_runnable_in(invocation->folder, word);
    char *folders = format_text("%s", getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin"), *rest = folders;
    bool is_found = false;
    for (const char *folder; !is_found && (folder = strsep(&rest, ":"));) is_found = is_runnable_in(folder, word);
    free(folders);
    return is_found;
}

char *find_twin_command(struct twin *twin) {
    const struct run *run = &twin->recorded.run;
    FOR_EACH (process, run->processes)
        if (strcmp((*process)->header.host, run->subject->header.host) != 0)
            return format_text("this job ran on several hosts, and a trial has one");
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
    twin->lacks_program = access(invocation->program, X_OK) != 0;
    if (twin->lacks_program && !can_find_first_word(invocation))
        return format_text("the job's program, %s, is not here", invocation->program);
    if (!twin->lacks_program) { /* our own PATH may lead to another Python */
        name_program_in_full(invocation);
        name_program_in_full(&twin->shown);
    }
    PUSH(invocation->words, NULL);
    PUSH(twin->shown.words, NULL);
    return NULL;
}

void free_twin(struct twin *twin) {
    free_report(&twin->recorded);
    free_invocation(&twin->invocation);
    free_invocation(&twin->shown);
    FOR_EACH (entry, twin->environment) free(*entry);
    free(twin->environment.items);
}
