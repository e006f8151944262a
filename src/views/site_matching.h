/* Finds the same sites in two runs, although lines have moved or the checkout is in another folder. */
#ifndef VRAMTRACE_VIEWS_SITE_MATCHING_H
#define VRAMTRACE_VIEWS_SITE_MATCHING_H

#include "passes/process.h"

struct known_site {
    const struct site *site;
    uint32_t stack;
    const struct place *place;
    uint64_t largest;
    const struct site_usage *at_peak; /* NULL if it held nothing then */
    char *text;                       /* NULL if unknown */
    const struct known_site *match;
};

/* Every site that allocated on a card, at any time: those idle at the peak still help to place the others. */
struct known_sites {
    ARRAY(struct known_site) list;
};

/* Empty for a NULL device. */
struct known_sites list_known_sites(const struct process *, const struct device *);
void match_sites(struct known_sites *old, struct known_sites *new);
void free_known_sites(struct known_sites *);

#endif
