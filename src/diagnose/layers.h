/* Finds, by the paths of a model's modules, the repeated layers that hold its activations. */
#ifndef VRAMTRACE_DIAGNOSE_LAYERS_H
#define VRAMTRACE_DIAGNOSE_LAYERS_H

#include "state/card_state.h"

struct layers {
    const char
        *path; /* such as model.layers[*]; if they have several, of those that hold most. NULL if none is known */
    const char *root;  /* the path of the outermost module around them */
    const char *class; /* if it tells them from all other modules; or NULL */
    bool is_list;      /* they are all of one ModuleList or Sequential */
    bool is_sequence;  /* of the second */
    uint32_t stack;    /* of their largest activation */
    uint64_t count;
    double bytes_each, saving_each; /* a layer that is recomputed still keeps its input */
    double ran;                     /* how many of them hold activations so far */
};

/* Those whose recomputing would save most. The state may be from the middle of a forward pass. */
struct layers find_layers(const struct card_state *);

#endif
