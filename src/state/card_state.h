/* A card as one process held it at one moment. */
#ifndef VRAMTRACE_STATE_CARD_STATE_H
#define VRAMTRACE_STATE_CARD_STATE_H

#include "sites/places.h"
#include "state/census.h"
#include "state/ledger.h"

struct block {
    uint64_t address, size;
    uint64_t requested; /* zero if unknown */
    uint32_t stack;
    uint32_t step;
    uint32_t shape;
    uint32_t thread; /* zero if unknown */
    uint16_t instance;
    uint16_t waits; /* freed, but unusable until this many events have passed */
    uint8_t device, category;
    bool in_graph, is_freed;
};

struct segment {
    uint64_t address, size;
    uint64_t stream; /* plus one; zero if unknown */
    bool is_expandable;
    uint32_t stack;
    size_t first_block, block_count;
    uint64_t free, largest_free;
    const struct site *pinned_by; /* holds most of what is live in it */
    bool is_private;              /* in a CUDA graph's pool or a MemPool */
};

struct site_usage {
    const struct site *site;
    uint64_t bytes, count;
    uint64_t by_category[CATEGORIES];
    uint32_t stack; /* of the largest allocation in its main category */
    uint64_t largest;
    struct {
        uint64_t bytes;
        uint32_t stack;
    } largest_by_category[CATEGORIES];
    uint64_t pinned_free;  /* its share of the free bytes in segments that its blocks keep from CUDA */
    uint64_t idle;         /* wholly free segments that it asked for */
    uint64_t private_free; /* in segments that it asked for, which only their own pool can use */
    uint64_t graph_bytes;  /* made while autograd was recording */
    uint64_t unused_graph; /* of those, from lines whose earlier graphs no backward pass used */
    uint64_t unused_steps;
    uint64_t never_trained; /* of those, from lines that no backward pass ever reached */
};

/* Of the memory that grows with the batch. All zero if no whole training step came before. */
struct step_estimate {
    double scale; /* against that step */
    uint64_t held, needed;
};

struct card_state {
    bool is_taken;
    uint64_t position, time;
    uint64_t step;        /* in the loop that was running, from 1; zero outside any */
    uint32_t steps_begun; /* in all loops, as blocks count them */
    unsigned point;       /* of the timelines */
    const struct places *places;
    bool is_model_step;          /* the loop calls a module or runs backward, or the job marked it */
    uint64_t trained_steps;      /* those with a backward pass, in the whole process */
    uint64_t since_training;     /* how many others have begun since the last */
    unsigned turns_in_step;      /* of an inner loop, which were counted as steps; else one */
    bool builds_graph;           /* since the last backward pass, or the step's beginning */
    const struct census *census; /* that was taken at this moment, or NULL */
    uint64_t frees;              /* so far, in the whole process */
    struct step_estimate step_estimate;
    uint64_t ledger[LEDGER_ROWS];
    uint64_t spilled; /* by how much the ledger exceeds the card */
    uint64_t overcounted;
    uint64_t asleep; /* tensors with no memory behind them, which count nowhere else */
    bool is_counted; /* with only segments: PyTorch's own count has split them into tensors and cache */
    struct card_view card;
    uint64_t by_category[CATEGORIES];
    ARRAY(struct site_usage) by_site; /* largest first */
    ARRAY(struct segment) segments;   /* by address */
    ARRAY(struct block) blocks;       /* by address */
    ARRAY(struct block) direct;       /* taken straight from CUDA */
    ARRAY(struct block) sleeping;     /* those that `asleep` counts */
    uint64_t cached_free, largest_free, awaiting_streams, pool_idle;
    const struct segment *roomiest; /* has the largest free piece */
};

/* Adds up a card state's memory by site. */
struct usage_builder {
    struct card_state *state;
    const struct places *places;
    size_t *slot_of_site;
};

struct usage_builder begin_usage(struct card_state *, const struct places *);
struct site_usage *usage_for(struct usage_builder *, uint32_t stack);
struct site_usage *add_usage(struct usage_builder *, uint32_t stack, uint64_t bytes, enum category);
void finish_usage(struct usage_builder *);

/* Lays the state's blocks into the device's segments. The gaps are what is free. */
void build_segments(struct usage_builder *, const struct driver_memory *, unsigned device);

/* What is neither free for the process nor known to be anyone's. */
static inline uint64_t out_of_reach(const struct card_state *state) {
    return MINIMUM(state->card.unlisted, state->ledger[ROW_UNATTRIBUTED]);
}

/* Whether the recorder looked at the card at that very moment. */
static inline bool is_card_fresh(const struct card_state *state) {
    return state->card.was_seen && state->card.time + 100 >= state->time;
}

/* The job is set up to train, and however many passes it has made, they all lead to its first backward pass. */
static inline bool awaits_first_backward(const struct card_state *state) {
    return has_findings(state->census) && state->census->is_in_train_mode && !state->trained_steps &&
           state->builds_graph;
}

/* What does not grow with the batch. A backward pass makes more than the weights' gradients. */
static inline uint64_t model_state(const struct card_state *state) {
    const uint64_t *held = state->by_category;
    return held[CATEGORY_WEIGHTS] + MINIMUM(held[CATEGORY_GRADIENTS], held[CATEGORY_WEIGHTS]) + held[CATEGORY_BUCKETS] +
           held[CATEGORY_OPTIMIZER];
}

static inline bool has_trait(const struct card_state *state, enum job_traits trait) {
    return has_findings(state->census) && state->census->traits & trait;
}

/* NULL without a census, or if no name keeps it. */
static inline const struct named_storage *named_storage_of(const struct card_state *state, const struct block *block) {
    return has_findings(state->census) ? find_storage(state->census, block->address) : NULL;
}

/* The module whose weight it is, or that made it. May be NULL. */
const char *module_of_block(const struct card_state *, const struct block *);

/* Those of the module that made it: enum module_traits. */
uint64_t module_traits_of(const struct card_state *, const struct block *);

/* NULL without a census, or if no name keeps it. */
const struct holder *holder_of_block(const struct card_state *, const struct block *);

/* NULL if unknown. */
const char *dtype_of_block(const struct card_state *, const struct block *);

enum category main_category(const uint64_t by_category[CATEGORIES]);
void free_card_state(struct card_state *);

#endif
