/* A card state's tensors, by the name that keeps them and by their module. */
#ifndef VRAMTRACE_VIEWS_HOLDER_TOTALS_H
#define VRAMTRACE_VIEWS_HOLDER_TOTALS_H

#include "passes/process.h"

struct holder_total {
    const char *name, *variable, *detail; /* these and the next few are the holder's */
    enum hold how;
    unsigned flags;
    uint64_t viewed;
    uint32_t stored_at;
    struct chain chain;
    const struct chain *others;
    size_t other_count;
    uint64_t bytes, count;
    struct block largest;
    bool has_one_shape;
    uint64_t old_bytes; /* from before this step, or loaded */
    uint64_t chosen_bytes;
    uint32_t first_step; /* of its activations; zero if it has none */
};

struct holder_totals {
    ARRAY(struct holder_total) groups; /* largest first; the caller frees the items */
};

extern const char *const hold_keys[HOLDS];

/* Empty without a census. chosen_bytes counts the sites that is_chosen marks, by their index. It may be NULL. */
struct holder_totals total_by_holder(const struct card_state *, const bool *is_chosen);

struct module_rows {
    ARRAY(struct module_row {
        char *path;
        uint64_t bytes, by_category[CATEGORIES];
    })
    list; /* largest first */
};

/* Down to the parts of a repeated block, such as model.layers[*].mlp. */
struct module_rows find_module_rows(const struct card_state *);
void free_module_rows(struct module_rows *);

#endif
