/* Another process holds the card, perhaps a rank of the same job. */
#include "diagnose/setting_values.h"

#include <stdio.h>

enum { MAX_NAMED = 4 };

static const struct device *device_on_card(const struct process *other, const struct failure *failure) {
    FOR_EACH_DEVICE (device, other)
        if (is_same_card(other, device, failure->process, failure->device)) return device;
    return NULL;
}

static uint64_t parent_of(const struct process *process) {
    const char *parent = first_property(&process->catalog, PROPERTY_PARENT);
    return parent ? strtoull(parent, NULL, 10) : 0;
}

/* It is a peer that has, or should have, a card of its own. */
static bool is_stray_rank(const struct process *other, const struct failure *failure) {
    return (other->rank >= 0 && failure->process->rank >= 0 && other->rank != failure->process->rank) ||
           (count_devices(other) > 1 && parent_of(other) && parent_of(other) == parent_of(failure->process));
}

/* A shell may start two jobs that have nothing to do with each other. */
static bool is_worker(const struct process *process) {
    const char *command = first_property(&process->catalog, PROPERTY_COMMAND);
    return command && strstr(command, "multiprocessing");
}

/* What it is to the process that failed, if they are of one job and so would go to any other card together. */
static const char *kinship(const struct neighbour *neighbour, const struct process *own) {
    const struct process *other = neighbour->traced;
    if (!parent_of(own)) return NULL;
    if (other ? is_main_thread(other, parent_of(own)) : neighbour->pid == parent_of(own)) return "parent";
    if (!other || !parent_of(other)) return NULL;
    return is_main_thread(own, parent_of(other))                    ? "child"
           : parent_of(other) == parent_of(own) && is_worker(other) ? "sibling"
                                                                    : NULL;
}

/* Its first line, without the program's folder. */
static struct phrase command_phrase(const char *command) {
    enum { LONGEST = 70 };
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    if (slash) command = slash + 1;
    int length = (int)MINIMUM(strcspn(command, "\n"), LONGEST);
    bool has_more = command[length + (int)strspn(command + length, " ")];
    while (!has_more && length && command[length - 1] == ' ') length--; /* one that has renamed itself is padded */
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*s%s", length, command, has_more ? "..." : "");
    return phrase;
}

static void name_neighbours(struct report *report, const struct failure *failure) {
    const struct card_view *card = &failure->state->card;
    for (size_t i = 0; i < card->neighbours.count && i < MAX_NAMED; i++) {
        const struct neighbour *neighbour = &card->neighbours.items[i];
        char *who = neighbour->traced ? describe_process(&report->run, neighbour->traced)
                                      : format_text("pid %" PRIu64, neighbour->pid);
        add_evidence(report, "%s holds %s%s%s", who, neighbour->bytes ? SIZE(neighbour->bytes) : "an unknown part",
                     *neighbour->command ? ": " : ".", command_phrase(neighbour->command).text);
        free(who);
    }
    if (card->neighbours.count > MAX_NAMED)
        add_evidence(report, "%zu more processes hold the rest.", card->neighbours.count - MAX_NAMED);
    if (card->others_are_inferred)
        add_evidence(report, "NVML gave no size, as in some containers, so that is inferred from what this process "
                             "does not account for.");
}

/* Ranks run the same code, so their lines are added up. */
static void blame_neighbours(struct report *report, const struct failure *failure) {
    FOR_EACH (neighbour, failure->state->card.neighbours) {
        const struct device *device = neighbour->traced ? device_on_card(neighbour->traced, failure) : NULL;
        if (!device) continue;
        FOR_EACH (usage, device->moment.by_site) {
            struct blame *known = NULL;
            FOR_EACH (blamed, report->sites)
                if (strcmp(blamed->site->key, usage->site->key) == 0) known = blamed;
            if (known)
                known->bytes += usage->bytes + usage->idle;
            else if (usage->bytes + usage->idle)
                blame(report, neighbour->traced, usage->stack, usage->bytes + usage->idle);
        }
    }
}

static int most_bytes_first(const void *a, const void *b) {
    return COMPARE(((const struct blame *)b)->bytes, ((const struct blame *)a)->bytes);
}

static void propose_for_stranger(struct report *report, const struct failure *failure) {
    const struct card_view *card = &failure->state->card;
    const struct neighbour *largest = card->neighbours.count ? &card->neighbours.items[0] : NULL;
    PROPOSE(report, avoid_card, .saving = failure->ledger[ROW_OTHER_PROCESSES]);
    if (largest && largest->bytes && *largest->command)
        PROPOSE(report, wait_for_neighbour, .saving = largest->bytes, .figure = largest->pid);
    else
        PROPOSE(report, find_neighbour);
    const struct device *device = largest && largest->traced ? device_on_card(largest->traced, failure) : NULL;
    uint64_t idle = device ? SUM_OF(&device->moment, idle) : 0;
    if (idle && idle >= failure->short_by)
        PROPOSE(report, empty_neighbours_cache, .saving = idle, .figure = largest->pid);
}

static void propose_for_kin(struct report *report, const struct failure *failure, uint64_t count) {
    const struct neighbour *largest = failure->state->card.neighbours.items;
    const struct device *device = largest->traced ? device_on_card(largest->traced, failure) : NULL;
    const struct site_usage *idlest = NULL,
                            *fullest = device && device->moment.by_site.count ? device->moment.by_site.items : NULL;
    for (size_t i = 0; device && i < device->moment.by_site.count; i++)
        if (!idlest || device->moment.by_site.items[i].idle > idlest->idle) idlest = &device->moment.by_site.items[i];
    uint64_t idle = device ? SUM_OF(&device->moment, idle) : 0;
    unsigned streams = device ? count_idle_streams(&device->moment) : 0;
    if (count > 1 && largest->bytes < failure->ledger[ROW_OTHER_PROCESSES] / 3 * 2)
        PROPOSE(report, fewer_processes, .saving = failure->ledger[ROW_OTHER_PROCESSES], .figure = count);
    if (idlest && idle >= failure->short_by && idle > largest->bytes / 4) {
        add_evidence(report, "%s of what pid %" PRIu64 " holds is idle cache, which only it can use.", SIZE(idle),
                     largest->pid);
        if (streams)
            PROPOSE(report, reuse_streams, .process = largest->traced, .stack = idlest->stack, .saving = idle,
                    .figure = streams);
        else
            PROPOSE(report, empty_own_processes_cache, .process = largest->traced, .stack = idlest->stack,
                    .saving = idle, .figure = largest->pid);
    } else if (fullest && fullest->bytes > largest->bytes / 4) {
        PROPOSE(report, free_before_sharing, .process = largest->traced, .stack = fullest->stack,
                .saving = fullest->bytes, .figure = largest->pid);
    } else {
        PROPOSE(report, shrink_own_process, .saving = largest->bytes, .figure = largest->pid);
    }
}

static bool propose_for_engine(struct report *report, const struct failure *failure) {
    FOR_EACH (share, report->shares.list) {
        if (!share->engine || share->process == failure->process ||
            share->awake < failure->ledger[ROW_OTHER_PROCESSES] / 2)
            continue;
        struct budget budget = measure_budget(report, share->engine, failure);
        return propose_settings(report, &budget, CATEGORY_KV_CACHE, NULL);
    }
    return false;
}

bool other_process_rule(struct report *report, const struct failure *failure) {
    uint64_t others = failure->ledger[ROW_OTHER_PROCESSES], strays = 0;
    FOR_EACH (neighbour, failure->state->card.neighbours)
        if (neighbour->traced && is_stray_rank(neighbour->traced, failure)) strays += neighbour->bytes;
    bool is_much = is_share(others, failure, 25) || is_share(strays, failure, 10);
    if (!is_much || !outweighs_own_faults(others, failure)) return false;

    bool by_ranks = strays > others / 2, is_one = failure->state->card.neighbours.count <= 1;
    uint64_t own = own_bytes(failure->ledger);
    blame_neighbours(report, failure);
    SORT(report->sites, most_bytes_first);
    const struct card_view *card = &failure->state->card;
    const char *kin = card->neighbours.count && !by_ranks ? kinship(card->neighbours.items, failure->process) : NULL;
    uint64_t kin_count = 0;
    FOR_EACH (neighbour, card->neighbours) kin_count += kinship(neighbour, failure->process) != NULL;
    char *who = by_ranks                                     ? format_text("Other ranks of this job hold")
                : kin && is_one                              ? format_text("This process's own %s holds", kin)
                : kin_count == card->neighbours.count && kin ? format_text("Other processes of this job hold")
                : is_one                                     ? format_text("Another process holds")
                                                             : format_text("Other processes hold");
    conclude(report, CAUSE_OTHER_PROCESS, "%s %s of GPU %u (%u%%), and this one only %s.", who, SIZE(others),
             failure->device->index, percent_of(others, failure->device->total), SIZE(own));
    free(who);
    const struct site *site = report->sites.count ? report->sites.items[0].site : NULL;
    if (site && site->at.line && site->at.file[0] != '<')
        add_evidence(report, "%s of that is from %s.", SIZE(report->sites.items[0].bytes), SITE(site));
    name_neighbours(report, failure);
    clear_the_request(report, failure);

    if (propose_for_engine(report, failure)) return true;
    if (kin)
        propose_for_kin(report, failure, kin_count);
    else if (!by_ranks)
        propose_for_stranger(report, failure);
    else if (site && report->sites.items[0].bytes > strays / 4)
        PROPOSE(report, load_on_own_card, .process = report->sites.items[0].process,
                .stack = report->sites.items[0].stack, .saving = strays);
    else
        PROPOSE(report, set_device_first, .saving = strays);
    return true;
}
