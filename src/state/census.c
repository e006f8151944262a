#include "state/census.h"

#include "base/search.h"

#include <string.h>

/* Other threads' records may come between a failure and its census. */
enum { KEPT_CENSUSES = 4, MOST_RECORDS_BETWEEN = 256 };
enum { MOST_HOLDERS = 1024 }; /* a search lists 200 */

static void free_census(struct census *census) {
    FOR_EACH (holder, census->holders) {
        if (--(*holder)->users) continue;
        free_holder(*holder);
        free(*holder);
    }
    free(census->holders.items);
    free(census->storages.items);
    free(census->modules.items);
    *census = (struct census){0};
}

static int by_address(const void *a, const void *b) {
    return COMPARE(((const struct named_storage *)a)->address, ((const struct named_storage *)b)->address);
}

static int by_instance(const void *a, const void *b) {
    return COMPARE(((const struct module_path_record *)a)->instance, ((const struct module_path_record *)b)->instance);
}

static uint32_t same_holder(struct census *census, struct holder *holder) {
    FOR_EACH (other, census->holders)
        if ((*other)->how == holder->how && strcmp((*other)->name, holder->name) == 0)
            return (uint32_t)(other - census->holders.items);
    holder->users++;
    PUSH(census->holders, holder);
    return (uint32_t)census->holders.count - 1;
}

/* A search that was cut short may have seen variables that had gone by the time of the next. */
static void keep_earlier_names(struct census *later, const struct census *earlier) {
    ARRAY(struct named_storage) missed = {0};
    FOR_EACH (storage, earlier->storages)
        if (!find_storage(later, storage->address)) PUSH(missed, *storage);
    FOR_EACH (storage, missed) {
        storage->holder = same_holder(later, earlier->holders.items[storage->holder]);
        PUSH(later->storages, *storage);
    }
    free(missed.items);
    SORT(later->storages, by_address);
    if (!later->modules.count)
        FOR_EACH (module, earlier->modules) PUSH(later->modules, *module);
}

static void note_state(struct censuses *censuses, const struct census_record *record, uint64_t position) {
    enum census_state state = record->state < CENSUS_STATES ? (enum census_state)record->state : CENSUS_FAILED;
    if (state == CENSUS_BEGUN || !record->number) {
        if (censuses->latest.count == KEPT_CENSUSES) {
            free_census(censuses->latest.items);
            memmove(censuses->latest.items, censuses->latest.items + 1,
                    --censuses->latest.count * sizeof(struct census));
        }
        PUSH(censuses->latest, (struct census){record->number, position, .state = state});
        return;
    }
    if (state != CENSUS_WHOLE && state != CENSUS_CUT_SHORT) { /* another's findings may be arriving */
        FOR_EACH (census, censuses->latest)
            if (census->number == record->number && census->state == CENSUS_BEGUN) census->state = state;
        return;
    }
    struct census *found = &censuses->arriving;
    FOR_EACH (census, censuses->latest) {
        if (census->number != record->number) continue;
        found->state = state;
        found->is_late = census->state != CENSUS_BEGUN;
        SORT(found->storages, by_address);
        keep_earlier_names(found, census);
        SORT(found->modules, by_instance);
        found->number = census->number;
        found->position = census->position;
        found->may_train = record->may_train;
        found->is_in_train_mode = record->is_in_train_mode;
        found->gradients_to_come = record->gradients_to_come;
        found->state_to_come = record->state_to_come;
        found->traits = record->traits;
        free_census(census);
        *census = *found;
        *found = (struct census){0};
    }
    free_census(found);
}

static void note_link(struct holder *holder, const struct link_record *record, const struct catalog *catalog) {
    enum link_kind kind = record->kind < LINK_KINDS ? (enum link_kind)record->kind : STEP_ITEM;
    if (holder->links.count < MOST_LINKS && (holder->links.count || is_root(kind)))
        PUSH(holder->links,
             (struct link){kind, catalog_text(catalog, record->name), catalog_text(catalog, record->owner),
                           catalog_text(catalog, record->file), record->is_of_module != 0});
}

static void note_holder(struct censuses *censuses, const struct holder_record *record, const struct catalog *catalog) {
    struct holder *holder = NEW(struct holder);
    *holder = censuses->next_holder;
    censuses->next_holder = (struct holder){0};
    holder->how = (enum hold)(record->how % HOLDS);
    holder->flags = (unsigned)record->flags;
    holder->viewed = record->viewed;
    holder->stored_at = catalog_stack_id(catalog, record->stored_at);
    if (holder->links.count)
        finish_holder(holder);
    else
        read_flat_holder(holder, catalog_text(catalog, record->name), catalog_text(catalog, record->detail));
    holder->users = 1;
    PUSH(censuses->arriving.holders, holder);
}

void note_census_record(struct censuses *censuses, const struct record *record, uint64_t position,
                        const struct catalog *catalog) {
    struct census *census = &censuses->arriving;
    if (record->type == RECORD_CENSUS) {
        censuses->next_holder.links.count = 0; /* of a search that was killed as it wrote */
        note_state(censuses, &record->census, position);
    }
    if (record->type == RECORD_MODULE_PATH) PUSH(census->modules, record->module_path);
    if (record->type == RECORD_LINK) note_link(&censuses->next_holder, &record->link, catalog);
    if (record->type == RECORD_HOLDER && census->holders.count < MOST_HOLDERS)
        note_holder(censuses, &record->holder, catalog);
    if (record->type == RECORD_HELD && census->holders.count)
        PUSH(census->storages,
             (struct named_storage){record->held.address, (uint32_t)census->holders.count - 1,
                                    (enum role)(record->held.role % ROLES), catalog_text(catalog, record->held.module),
                                    catalog_text(catalog, record->held.dtype)});
}

void free_censuses(struct censuses *censuses) {
    FOR_EACH (census, censuses->latest) free_census(census);
    free_census(&censuses->arriving);
    free(censuses->latest.items);
    free_holder(&censuses->next_holder);
}

const struct census *census_at(const struct censuses *censuses, uint64_t position) {
    FOR_EACH (census, censuses->latest)
        if (census->position >= position) return census->position - position <= MOST_RECORDS_BETWEEN ? census : NULL;
    return NULL;
}

const struct named_storage *find_storage(const struct census *census, uint64_t address) {
    size_t at = COUNT_BELOW(census->storages, address);
    return at < census->storages.count && census->storages.items[at].address == address ? &census->storages.items[at]
                                                                                        : NULL;
}

const struct module_path_record *find_module(const struct census *census, const struct catalog *catalog,
                                             uint64_t instance, const char *class) {
    const struct module_path_record *modules = census->modules.items, *found = NULL;
    size_t at = count_keys_below(modules, census->modules.count, sizeof *modules, 0, instance);
    for (; class && at < census->modules.count && modules[at].instance == instance; at++) {
        if (strcmp(catalog_text(catalog, modules[at].class), class) != 0) continue;
        if (found && strcmp(catalog_text(catalog, found->path), catalog_text(catalog, modules[at].path)) != 0)
            return NULL;
        found = &modules[at];
    }
    return found;
}

const char *find_module_path(const struct census *census, const struct catalog *catalog, uint64_t instance,
                             const char *class) {
    const struct module_path_record *module = find_module(census, catalog, instance, class);
    const char *path = module ? catalog_text(catalog, module->path) : "";
    return *path ? path : NULL;
}
