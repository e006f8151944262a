/* Works out values for a framework's settings, by the lever that its table names. */
#ifndef VRAMTRACE_DIAGNOSE_SETTING_VALUES_H
#define VRAMTRACE_DIAGNOSE_SETTING_VALUES_H

#include "diagnose/rule.h"

/* What a framework has of a card, and what it may have. */
struct budget {
    const struct framework *framework;
    const struct failure *failure; /* NULL if it refused to start */
    bool has_failed_itself;
    uint64_t wanted[CATEGORIES]; /* held, with the failed request if that was its own */
    uint64_t all_wanted, all_allowed;
};

struct budget measure_budget(const struct report *, const struct framework *, const struct failure *);

static inline uint64_t overdraft(const struct budget *budget) {
    return excess(budget->all_wanted, budget->all_allowed);
}

/* Those that govern the kind and the part, which may be NULL. Returns whether there was one. */
bool propose_settings(struct report *, const struct budget *, enum category, const char *part);

/* New sentences on the price of a remedy that changes a setting. */
char *describe_effect(const struct remedy *);

#endif
