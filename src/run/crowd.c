#include "run/crowd.h"

#include "run/appendices.h"
#include "run/outcome.h"

static uint64_t card_hash(const struct process *process, const struct device *device) {
    return hash_mix(hash_bytes(process->header.host, strlen(process->header.host)),
                    hash_bytes(device->uuid, strlen(device->uuid)));
}

static struct glimpse glimpse_of(const struct process *process, const struct trace_file *file) {
    const struct incident *fatal = fatal_incident(process);
    struct glimpse glimpse = {file,
                              process->rank,
                              .is_alive = process->is_alive,
                              .is_cut = is_cut(process),
                              .has_run_out = fatal && !fatal->is_error,
                              .has_met_error = fatal && fatal->is_error};
    FOR_EACH_DEVICE (device, process) {
        RAISE(glimpse.peak, device->peak_in_use);
        if (*device->uuid) PUSH(glimpse.cards, card_hash(process, device));
    }
    return glimpse;
}

void thin_crowd(struct run *run, const struct trace_file *file, const char *watched) {
    PUSH(run->crowd, glimpse_of(LAST(run->processes), file));
    find_outcome(run);
    const struct process *fullest = fullest_process(run);
    size_t kept = 0;
    FOR_EACH (process, run->processes) {
        if (*process == run->subject || *process == fullest || (watched && strcmp((*process)->path, watched) == 0)) {
            run->processes.items[kept++] = *process;
            continue;
        }
        add_appendix(*process);
        free_process(*process);
    }
    run->processes.count = kept;
}

bool is_glimpse_of(const struct glimpse *glimpse, const struct process *process) {
    return strcmp(process->path, glimpse->file->path) == 0;
}

bool is_dropped(const struct run *run, const struct glimpse *glimpse) {
    FOR_EACH (process, run->processes)
        if (is_glimpse_of(glimpse, *process)) return false;
    return true;
}

static bool is_on_card(const struct glimpse *glimpse, uint64_t hash) {
    FOR_EACH (card, glimpse->cards)
        if (*card == hash) return true;
    return false;
}

bool share_a_card(const struct glimpse *a, const struct glimpse *b) {
    FOR_EACH (card, a->cards)
        if (is_on_card(b, *card)) return true;
    return false;
}

bool is_missing_neighbour(const struct run *run, const struct glimpse *glimpse) {
    FOR_EACH_DEVICE (device, run->subject)
        if (is_on_card(glimpse, card_hash(run->subject, device))) return is_dropped(run, glimpse);
    return false;
}
