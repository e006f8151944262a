#include "run/outlines.h"

#include "run/appendices.h"
#include "run/outcome.h"

static uint64_t card_hash(const struct process *process, const struct device *device) {
    return hash_mix(hash_bytes(process->header.host, strlen(process->header.host)),
                    hash_bytes(device->uuid, strlen(device->uuid)));
}

static struct process_outline outline_of(const struct process *process, const struct trace_file *file) {
    const struct incident *fatal = fatal_incident(process);
    struct process_outline outline = {file,
                                      process->rank,
                                      .is_alive = process->is_alive,
                                      .is_cut = is_cut(process),
                                      .has_run_out = fatal && !fatal->is_error,
                                      .has_met_error = fatal && fatal->is_error};
    FOR_EACH_DEVICE (device, process) {
        RAISE(outline.peak, device->peak_in_use);
        if (*device->uuid) PUSH(outline.cards, card_hash(process, device));
    }
    return outline;
}

void outline_last_process(struct run *run, const struct trace_file *file, const char *watched) {
    PUSH(run->outlines, outline_of(LAST(run->processes), file));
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

bool is_outline_of(const struct process_outline *outline, const struct process *process) {
    return strcmp(process->path, outline->file->path) == 0;
}

bool is_dropped(const struct run *run, const struct process_outline *outline) {
    FOR_EACH (process, run->processes)
        if (is_outline_of(outline, *process)) return false;
    return true;
}

static bool is_on_card(const struct process_outline *outline, uint64_t hash) {
    FOR_EACH (card, outline->cards)
        if (*card == hash) return true;
    return false;
}

bool share_a_card(const struct process_outline *a, const struct process_outline *b) {
    FOR_EACH (card, a->cards)
        if (is_on_card(b, *card)) return true;
    return false;
}

bool is_missing_neighbour(const struct run *run, const struct process_outline *outline) {
    FOR_EACH_DEVICE (device, run->subject)
        if (is_on_card(outline, card_hash(run->subject, device))) return is_dropped(run, outline);
    return false;
}
