/* Who holds a card's memory. The rows always sum to the card. */
#ifndef VRAMTRACE_MODEL_LEDGER_H
#define VRAMTRACE_MODEL_LEDGER_H

#include "model/driver_memory.h"

enum ledger_row {
    ROW_TENSORS,
    ROW_CACHED,
    ROW_OUTSIDE,
    ROW_CONTEXT,
    ROW_OTHER_PROCESSES,
    ROW_UNATTRIBUTED,
    ROW_FREE,
    LEDGER_ROWS,
};

extern const char *const ledger_keys[LEDGER_ROWS];

static inline uint64_t own_bytes(const uint64_t ledger[LEDGER_ROWS]) {
    return ledger[ROW_TENSORS] + ledger[ROW_CACHED] + ledger[ROW_OUTSIDE] + ledger[ROW_CONTEXT];
}

struct process;

struct neighbour {
    uint64_t pid, bytes; /* zero where NVML does not say */
    const char *command;
    const struct process *traced;
};

/* What the card held beyond our recorded allocations, when the recorder last looked. */
struct card_view {
    uint64_t context, managed, others, unattributed;
    bool was_seen, others_are_inferred;
    uint64_t time;
    ARRAY(struct neighbour) neighbours;
};

struct card_sample {
    uint64_t total, free, time;
    uint64_t own_pid;
    bool has_context;
    uint64_t context_cost; /* as measured around its creation; zero if unknown */
    const struct card_process_record *listed;
    size_t listed_count;
};

void view_card(struct card_view *, const struct card_sample *, const struct device_memory *, const struct catalog *);
struct card_view copy_card_view(const struct card_view *);

void fill_ledger(uint64_t ledger[LEDGER_ROWS], uint64_t total, uint64_t block_bytes, const struct device_memory *,
                 const struct card_view *);

/* Charges the other rows as far as the card has room, in their order, and leaves the rest free. */
void balance_ledger(uint64_t ledger[LEDGER_ROWS], uint64_t total);

#endif
