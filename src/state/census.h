/* What searches of the job's heap found: the names that keep each storage, and the paths of the modules. */
#ifndef VRAMTRACE_STATE_CENSUS_H
#define VRAMTRACE_STATE_CENSUS_H

#include "sites/catalog.h"
#include "state/holder.h"

struct named_storage {
    uint64_t address;
    uint32_t holder; /* an index */
    enum role role;
    const char *module, *dtype; /* empty if unknown */
};

struct census {
    uint64_t number, position;
    enum census_state state;
    bool is_late; /* it was made as the job ended, so what the failure freed has no name */
    bool may_train, is_in_train_mode;
    uint64_t gradients_to_come, state_to_come;
    uint64_t traits; /* enum job_traits */
    ARRAY(struct holder *) holders;
    ARRAY(struct named_storage) storages;     /* by address */
    ARRAY(struct module_path_record) modules; /* by instance */
};

struct censuses {
    ARRAY(struct census) latest;
    struct census arriving;
    struct holder next_holder;
};

/* Ignores other records. */
void note_census_record(struct censuses *, const struct record *, uint64_t position, const struct catalog *);
void free_censuses(struct censuses *);

/* The one that was asked for at this record, or NULL. */
const struct census *census_at(const struct censuses *, uint64_t position);

static inline bool has_findings(const struct census *census) {
    return census && (census->state == CENSUS_WHOLE || census->state == CENSUS_CUT_SHORT);
}

/* NULL if no name keeps it. */
const struct named_storage *find_storage(const struct census *, uint64_t address);

/* NULL if unknown, or if two modules of that class share the instance's hash. */
const struct module_path_record *find_module(const struct census *, const struct catalog *, uint64_t instance,
                                             const char *class);
const char *find_module_path(const struct census *, const struct catalog *, uint64_t instance, const char *class);

#endif
