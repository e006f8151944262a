#include "diagnose/layers.h"

#include "base/system.h"
#include "base/text.h"

/* The modules that share a path, with the activations that they made themselves. */
struct group {
    const char *path, *class; /* the second is NULL if they differ */
    uint64_t count, ran, bytes, tensors, largest;
    uint32_t stack;
};

struct groups {
    ARRAY(struct group) list;
};

static struct group *find_group(const struct groups *groups, const char *path, size_t length) {
    FOR_EACH (group, groups->list)
        if (strncmp(group->path, path, length) == 0 && !group->path[length]) return group;
    return NULL;
}

static struct groups group_modules(const struct card_state *state) {
    const struct catalog *catalog = state->places->catalog;
    struct groups groups = {0};
    FOR_EACH (module, state->census->modules) {
        const char *path = catalog_text(catalog, module->path), *class = catalog_text(catalog, module->class);
        struct group *group = find_group(&groups, path, strlen(path));
        if (group && group->class && strcmp(group->class, class) != 0) group->class = NULL;
        if (group) group->count++;
        if (!group && *path) PUSH(groups.list, (struct group){path, class, .count = 1});
    }
    bool *has_run = allocate(UINT16_MAX + 1, sizeof *has_run);
    FOR_EACH (block, state->blocks) {
        const char *path =
            block->is_freed || block->category != CATEGORY_ACTIVATIONS ? NULL : module_of_block(state, block);
        struct group *group = path ? find_group(&groups, path, strlen(path)) : NULL;
        if (!group) continue;
        group->ran += !has_run[block->instance];
        has_run[block->instance] = true;
        group->bytes += block->size;
        group->tensors++;
        if (block->size > group->largest) group->largest = block->size, group->stack = block->stack;
    }
    free(has_run);
    return groups;
}

static bool is_within(const char *path, const char *outer) {
    return starts_with(path, outer) && strchr(".[", path[strlen(outer)]);
}

static bool is_of(const struct group *group, const char *const *classes) {
    return group && group->class && equals_any(group->class, classes);
}

/* What some groups hold with the modules inside them. */
struct total {
    double bytes, inputs, ran;
    uint64_t count, largest;
    uint32_t stack;
    const char *path;
};

static void add_group(struct total *total, const struct groups *groups, const struct group *outer) {
    double ran = 0, there = 0, bytes = 0, tensors = 0;
    FOR_EACH (group, groups->list) {
        if (!group->bytes || !is_within(group->path, outer->path)) continue;
        ran += (double)group->ran;
        there += (double)group->count;
        bytes += (double)group->bytes;
        /* Statistics and masks are small beside a layer's input. */
        tensors += (double)group->bytes / (double)group->largest;
        if (group->largest <= total->largest) continue;
        total->largest = group->largest;
        total->stack = group->stack;
        total->path = outer->path;
    }
    total->count += outer->count;
    if (!there) return;
    ran *= (double)outer->count / there;
    total->ran += ran;
    total->bytes += bytes;
    total->inputs += bytes * MINIMUM(ran / tensors, 1);
}

static struct layers layers_of(const struct groups *groups, const struct group *first, bool by_class) {
    struct total total = {0};
    uint64_t of_class = 0;
    FOR_EACH (group, groups->list) {
        bool is_alike = first->class && is_of(group, TEXTS(first->class));
        if (by_class ? is_alike : group == first) add_group(&total, groups, group);
        of_class += is_alike ? group->count : 0;
    }
    if (!total.ran || total.count < 2) return (struct layers){0};
    const struct group *parent = by_class ? NULL : find_group(groups, first->path, strlen(first->path) - strlen("[*]"));
    bool is_telling = of_class == total.count && *first->class && !is_of(first, TEXTS("Sequential"));
    struct layers layers = {total.path,
                            total.path,
                            is_telling ? first->class : NULL,
                            is_of(parent, TEXTS("ModuleList", "Sequential")) && parent->count == 1,
                            is_of(parent, TEXTS("Sequential")) && parent->count == 1,
                            total.stack,
                            total.count,
                            total.bytes / total.ran,
                            (total.bytes - total.inputs) / total.ran,
                            total.ran};
    FOR_EACH (group, groups->list)
        if (is_within(layers.root, group->path)) layers.root = group->path;
    return by_class && !is_telling ? (struct layers){0} : layers;
}

/* One layer, or one segment of a sequence, is whole while it is recomputed. A list makes the plainest edit. */
static double weigh(const struct layers *layers) {
    double count = (double)layers->count, each = layers->saving_each - layers->bytes_each / count;
    if (layers->is_sequence && count > 5) RAISE(each, layers->bytes_each / 2);
    return each * layers->ran * (layers->is_list ? 1.15 : 1);
}

struct layers find_layers(const struct card_state *state) {
    struct layers best = {0};
    if (!has_findings(state->census)) return best;
    struct groups groups = group_modules(state);
    double most = 0;
    FOR_EACH (group, groups.list) {
        for (int by_class = !ends_with(group->path, "[*]"); by_class <= 1; by_class++) {
            if (is_of(group, TEXTS("ModuleList", "ModuleDict"))) break; /* which nothing calls */
            struct layers layers = layers_of(&groups, group, by_class);
            double saving = layers.path ? weigh(&layers) : 0;
            if (saving > most) most = saving, best = layers;
        }
    }
    free(groups.list.items);
    return best;
}
