/* What keeps some storages: a chain of references from a root, and the words for it. */
#ifndef VRAMTRACE_STATE_HOLDER_H
#define VRAMTRACE_STATE_HOLDER_H

#include "base/memory.h"
#include "trace/format.h"

/* As in its record. Text that it lacks is empty. */
struct link {
    enum link_kind kind;
    const char *name, *owner, *file;
    bool is_of_module;
};

/* A root, and then its steps. */
struct chain {
    const struct link *links;
    size_t count;
};

struct holder {
    struct chain chain;
    /* A cycle's links, the frame that an exception keeps, or the other variables that lead to the same storages. */
    ARRAY(struct chain) others;
    enum hold how;
    unsigned flags; /* enum holder_flags */
    uint64_t viewed;
    uint32_t stored_at; /* a stack, or zero */

    char *name;     /* the chain, as in "train(): replay.items[*]" */
    char *variable; /* its root alone */
    char *detail;   /* the others, or empty */

    unsigned users;           /* censuses: a later search takes over some of an earlier one's holders */
    ARRAY(struct link) links; /* of all its chains */
    ARRAY(char *) texts;      /* that no catalog owns */
};

enum { MOST_LINKS = 512, LONGEST_HOLDER_TEXT = 2048 };

extern const char *const link_keys[LINK_KINDS];

static inline bool is_root(enum link_kind kind) { return kind < STEP_ATTRIBUTE; }

/* Once it has its links and its way of holding, sorts those into chains and words them. */
void finish_holder(struct holder *);
void free_holder(struct holder *);

bool have_same_root(struct chain, struct chain);

/* Whether it is one of the names under which a notebook stores what its cells gave. */
bool is_notebook_output(struct chain);

/* Takes the names of a holder that has no links apart into those, and finishes it. */
void read_flat_holder(struct holder *, const char *name, const char *detail);

#endif
