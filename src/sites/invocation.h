/* How a process was started, with its secrets masked. */
#ifndef VRAMTRACE_SITES_INVOCATION_H
#define VRAMTRACE_SITES_INVOCATION_H

#include "sites/catalog.h"

struct invocation {
    char *folder, *program; /* NULL if the trace does not have it */
    ARRAY(char *) words;
    bool is_whole; /* the command was not too long to store */
};

/* The key is PROPERTY_INVOCATION or PROPERTY_LAUNCHER. */
struct invocation read_invocation(const struct catalog *, enum property key);

/* The same with its masked words, where this user has the copy that the recorder kept. Never to be stored. */
struct invocation read_whole_invocation(const struct catalog *, enum property key, uint64_t launch);

bool has_masked_words(const struct invocation *);
void free_invocation(struct invocation *);

#endif
