#include "run/moments.h"

#include "run/outcome.h"

static struct moment choose_moment(const struct run *run, const struct process *process) {
    if (process == run->subject && run->is_requested)
        return (struct moment){.position = LAST(process->report_requests)};
    const struct incident *own = process == run->subject ? run->incident : fatal_incident(process);
    if (own) return (struct moment){.position = own->position};
    if (!run->incident) return (struct moment){0};
    uint64_t time = run->incident->time;
    bool was_running =
        process->header.start_time <= time && (!process->header.end.time || process->header.end.time >= time);
    return (struct moment){.time = was_running ? time : 0};
}

void play_to_moment(const struct run *run, struct process *process) {
    play_back(process, choose_moment(run, process), run->options->shows_end);
}

/* NVML may hide a neighbour, or give it another pid. Its own trace then says what it held. */
static void add_traced_neighbour(struct card_state *state, const struct process *other, uint64_t bytes, bool is_fresh) {
    struct neighbour *entry = NULL;
    FOR_EACH (listed, state->card.neighbours)
        if (listed->pid == other->header.pid) entry = listed;
    FOR_EACH (listed, state->card.neighbours)
        if (!entry && !listed->traced && !*listed->command && listed->bytes >= bytes - bytes / 8 &&
            listed->bytes <= bytes + bytes / 8)
            entry = listed;
    if (!entry) {
        PUSH(state->card.neighbours, (struct neighbour){0});
        entry = &LAST(state->card.neighbours);
    }
    const char *command = first_property(&other->catalog, PROPERTY_COMMAND);
    *entry = (struct neighbour){other->header.pid, entry->bytes && is_fresh ? entry->bytes : bytes,
                                command ? command : "", other};
}

static int largest_neighbour_first(const void *a, const void *b) {
    return COMPARE(((const struct neighbour *)b)->bytes, ((const struct neighbour *)a)->bytes);
}

static void join_on_card(const struct run *run, const struct process *process, struct device *device) {
    struct card_state *state = &device->moment;
    SORT(device->peak.card.neighbours, largest_neighbour_first);
    if (!state->is_taken || !run->incident) return;
    bool is_fresh = is_card_fresh(state) && process == run->subject;
    FOR_EACH (other, run->processes) {
        if (*other == process) continue;
        FOR_EACH_DEVICE (shared, *other)
            if (is_same_card(process, device, *other, shared) && shared->moment.is_taken &&
                own_bytes(shared->moment.ledger))
                add_traced_neighbour(state, *other, own_bytes(shared->moment.ledger), is_fresh);
    }
    SORT(state->card.neighbours, largest_neighbour_first);
    uint64_t others = 0, *ledger = state->ledger;
    FOR_EACH (neighbour, state->card.neighbours) others += neighbour->bytes;
    uint64_t missing = excess(others, ledger[ROW_OTHER_PROCESSES]);
    uint64_t explained =
        MINIMUM(missing, MINIMUM(excess(state->card.unlisted, state->card.withheld), ledger[ROW_UNATTRIBUTED]));
    state->card.unlisted -= explained;
    ledger[ROW_UNATTRIBUTED] -= explained;
    ledger[ROW_OTHER_PROCESSES] += is_fresh ? explained : missing;
    balance_ledger(ledger, device->total + state->spilled);
}

void join_neighbours(const struct run *run, const struct process *process) {
    FOR_EACH_DEVICE (device, process) join_on_card(run, process, device);
}
