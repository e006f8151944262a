/* What a stack means: whose line it is, and what kind of memory it makes. */
#ifndef VRAMTRACE_SITES_PLACES_H
#define VRAMTRACE_SITES_PLACES_H

#include "base/hash.h"
#include "frameworks/framework.h"
#include "sites/symbols.h"

/* Moves the line between the user's code and the framework's. Each entry is a part of a path. */
struct boundary {
    ARRAY(const char *) own, skipped;
};

struct location {
    const char *file, *function; /* a library's path and no line, where there is no debugging information */
    int line;
};

struct site {
    uint32_t index;
    uint32_t last_stack; /* heads the list of its stacks */
    struct location at;
    struct location caller;  /* for an installed package or a compiled function: the nearest line outside it */
    const char *owner;       /* a library that took memory of its own there, such as "cuBLAS"; or NULL */
    char *name;              /* "eval.py:16", with as many folders as tell it from other sites */
    const char *caller_file; /* as it is shown */
    char *path;              /* at.file, made absolute */
    const struct catalog *catalog;
    char *key;
    UT_hash_handle hh;
};

struct place {
    const struct site *site;
    enum category category; /* as far as the stack tells */
    enum phase phase;       /* likewise */
    uint32_t python;
    uint32_t next_of_site;  /* the next stack with this site, or zero */
    uint32_t root_call;     /* the Python frame that called the outermost torch.nn.Module */
    uint32_t graph_frame;   /* the Python frame that creates its autograd node, if it gets one */
    bool is_compiled_graph; /* a compiled forward pass, all under one node */
    bool in_backward;
    bool in_cudnn, in_cudnn_rnn;
    bool in_foreach;                   /* an optimizer step that works on all weights at once */
    bool is_old;                       /* from before an attach, or a snapshot's history */
    bool in_unfolding_convolution;     /* PyTorch's own, which copies its input into a much larger buffer */
    bool is_compiled;                  /* under torch.compile */
    bool in_compiler;                  /* made while it compiles, so only in a step that does */
    bool is_marked;                    /* its framework's table gave the category */
    const struct framework *framework; /* the engine that it is in, or else the innermost that marks it; or NULL */
    const char *part;                  /* of that framework, or NULL */
    const char *module_class, *label;
    const char *library; /* for a call to CUDA: the file of the native code that made it */
    char *operation, *node;
    char *module_path; /* once a census has named the modules of its blocks; empty if they have nothing in common */
};

/* If the card has no room for it, PyTorch tries a leaner plan. */
static inline bool is_convolution_workspace(const struct place *place) {
    return place->in_cudnn && place->category == CATEGORY_WORKSPACE;
}

struct places {
    const struct catalog *catalog;
    const struct boundary *boundary;
    struct symbols *symbols;
    struct place *of_stack;
    size_t count;
    ARRAY(struct python_facts) facts;
    struct site *site_table;
    ARRAY(struct site *) sites;
};

void places_load(struct places *, const struct catalog *, const struct boundary *);

/* For a catalog that is still growing. Sites get no names, and a stack with no Python line is a site by itself. */
void places_extend_without_symbols(struct places *, const struct catalog *);
void places_free(struct places *);

#endif
