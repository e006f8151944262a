#include "views/site_matching.h"

#include "base/text.h"
#include "sites/frames.h"
#include "sites/source_text.h"

enum evidence {
    SAME_FILE = 1,
    SAME_FUNCTION = 2,
    SAME_CALLER = 4,
    SAME_TEXT = 8,
    SAME_OPERATION = 16,
    SAME_SIZE = 32,
    SAME_LINE = 64,
    SAME_PLACE = SAME_FILE | SAME_FUNCTION | SAME_CALLER,
    /* Otherwise sites that look alike are paired, in order, only if both runs have as many. */
    ANY_NUMBER = 128,
};

/* The surest first. Each round sees only the sites that are still unmatched. */
static const unsigned rounds[] = {
    SAME_PLACE | SAME_TEXT,
    SAME_PLACE | SAME_TEXT | SAME_OPERATION | SAME_SIZE,
    SAME_PLACE | SAME_TEXT | SAME_LINE | ANY_NUMBER,
    SAME_PLACE | SAME_TEXT | ANY_NUMBER,
    SAME_FILE | SAME_TEXT,
    SAME_FUNCTION | SAME_TEXT,
    SAME_PLACE | SAME_OPERATION,
    SAME_PLACE | SAME_OPERATION | SAME_SIZE,
    SAME_PLACE | SAME_OPERATION,
    SAME_PLACE | SAME_OPERATION | SAME_LINE | ANY_NUMBER,
    SAME_PLACE | SAME_OPERATION | ANY_NUMBER,
    SAME_PLACE,
};

struct files {
    ARRAY(struct source_file {
        const char *path;
        const char *shared_name; /* the same in both runs for the same file */
        bool is_matched;
    })
    list;
};

struct candidates {
    ARRAY(struct candidate {
        char *key;
        struct known_site *known;
    })
    list;
};

struct known_sites list_known_sites(const struct process *process, const struct device *device) {
    struct known_sites sites = {0};
    if (!device) return sites;
    const struct site_usage **at_peak = allocate(process->places.sites.count, sizeof(void *));
    FOR_EACH (usage, device->peak.by_site)
        if (usage->bytes) at_peak[usage->site->index] = usage;
    FOR_EACH (entry, device->histories) {
        const struct site_history *history = *entry;
        PUSH(sites.list,
             (struct known_site){history->site, history->stack, place_of(process, history->stack), history->largest,
                                 at_peak[history->site->index], source_text(history->site), NULL});
    }
    free(at_peak);
    return sites;
}

void free_known_sites(struct known_sites *sites) {
    FOR_EACH (known, sites->list) free(known->text);
    free(sites->list.items);
}

static const struct source_file *find_file(const struct files *files, const char *path) {
    FOR_EACH (file, files->list)
        if (strcmp(file->path, path) == 0) return file;
    return NULL;
}

static struct files list_files(const struct known_sites *sites) {
    struct files files = {0};
    FOR_EACH (known, sites->list)
        if (!find_file(&files, known->site->path))
            PUSH(files.list, (struct source_file){known->site->path, known->site->path, false});
    return files;
}

static size_t shared_ending(const char *a, const char *b) {
    size_t i = strlen(a), j = strlen(b), length = 0;
    while (i && j && a[--i] == b[--j]) length++;
    return length;
}

static struct source_file *closest_file(const struct files *files, const char *path) {
    struct source_file *best = NULL;
    FOR_EACH (file, files->list)
        if (strcmp(basename(file->path), basename(path)) == 0 &&
            (!best || shared_ending(file->path, path) > shared_ending(best->path, path)))
            best = file;
    return best;
}

static struct source_file *only_unmatched(const struct files *files) {
    struct source_file *found = NULL;
    FOR_EACH (file, files->list) {
        if (file->is_matched || !*file->path) continue;
        if (found) return NULL;
        found = file;
    }
    return found;
}

static void match_files(struct files *old, struct files *new) {
    FOR_EACH (file, new->list) {
        struct source_file *other = closest_file(old, file->path);
        if (!other || closest_file(new, other->path) != file) continue;
        file->shared_name = other->path;
        file->is_matched = other->is_matched = true;
    }
    struct source_file *gone = only_unmatched(old), *renamed = only_unmatched(new);
    if (gone && renamed) renamed->shared_name = gone->path;
}

static const char *or_empty(const char *text) { return text ? text : ""; }

static char *make_key(const struct known_site *known, const struct files *files, unsigned evidence) {
    const struct site *site = known->site;
    const struct source_file *file = find_file(files, site->path);
    char *key = format_text("%s\n%s", evidence & SAME_FILE && file ? file->shared_name : "", or_empty(site->owner));
    if (evidence & SAME_FUNCTION) append_text(&key, "\n%s", site->at.function);
    if (evidence & SAME_CALLER && site->caller.file)
        append_text(&key, "\n%s\n%s", basename(site->caller.file), site->caller.function);
    if (evidence & SAME_TEXT) append_text(&key, "\n%s", known->text);
    if (evidence & SAME_OPERATION)
        append_text(&key, "\n%s\n%s", or_empty(known->place->module_class), or_empty(known->place->operation));
    if (evidence & SAME_SIZE) append_text(&key, "\n%ju", (uintmax_t)known->largest);
    if (evidence & SAME_LINE) append_text(&key, "\n%d\n%d", site->at.line, site->caller.line);
    return key;
}

static int by_key_then_line(const void *a, const void *b) {
    const struct candidate *first = a, *second = b;
    int order = strcmp(first->key, second->key);
    if (!order) order = COMPARE(first->known->site->at.line, second->known->site->at.line);
    return order ? order : COMPARE(first->known->site->caller.line, second->known->site->caller.line);
}

static struct candidates list_candidates(struct known_sites *sites, const struct files *files, unsigned evidence) {
    struct candidates candidates = {0};
    FOR_EACH (known, sites->list)
        if (!known->match && (known->text || !(evidence & SAME_TEXT)))
            PUSH(candidates.list, (struct candidate){make_key(known, files, evidence), known});
    SORT(candidates.list, by_key_then_line);
    return candidates;
}

static void free_candidates(struct candidates *candidates) {
    FOR_EACH (candidate, candidates->list) free(candidate->key);
    free(candidates->list.items);
}

/* Whether one line may be an edit of the other. An assignment must keep its target or its value. */
static bool may_be_edit(const char *old, const char *new) {
    if (!old || !new) return true;
    size_t start = 0, old_target = strcspn(old, "=("), new_target = strcspn(new, "=(");
    while (old[start] && old[start] == new[start]) start++;
    if (old[old_target] == '=' && new[new_target] == '=')
        return start > old_target || strcmp(old + old_target, new + new_target) == 0;
    return start > old_target || 2 * (start + shared_ending(old + start, new + start)) >= strlen(old);
}

static size_t count_alike(const struct candidates *candidates, size_t first) {
    const struct candidate *items = candidates->list.items;
    size_t end = first;
    while (end < candidates->list.count && strcmp(items[end].key, items[first].key) == 0) end++;
    return end - first;
}

static void pair_in_order(struct candidate *old, size_t old_count, struct candidate *new, size_t new_count) {
    for (size_t i = 0, next = 0; i < old_count; i++) {
        size_t j = next;
        while (j < new_count && !may_be_edit(old[i].known->text, new[j].known->text)) j++;
        if (j == new_count) continue;
        old[i].known->match = new[j].known;
        new[j].known->match = old[i].known;
        next = j + 1;
    }
}

static void pair_alike(struct candidates *old, struct candidates *new, unsigned evidence) {
    for (size_t i = 0, j = 0; i < old->list.count && j < new->list.count;) {
        int order = strcmp(old->list.items[i].key, new->list.items[j].key);
        size_t old_count = order <= 0 ? count_alike(old, i) : 0, new_count = order >= 0 ? count_alike(new, j) : 0;
        if (old_count == new_count || evidence & ANY_NUMBER)
            pair_in_order(old->list.items + i, old_count, new->list.items + j, new_count);
        i += old_count;
        j += new_count;
    }
}

void match_sites(struct known_sites *old, struct known_sites *new) {
    struct files old_files = list_files(old), new_files = list_files(new);
    match_files(&old_files, &new_files);
    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++) {
        struct candidates from_old = list_candidates(old, &old_files, rounds[round]);
        struct candidates from_new = list_candidates(new, &new_files, rounds[round]);
        pair_alike(&from_old, &from_new, rounds[round]);
        free_candidates(&from_old);
        free_candidates(&from_new);
    }
    free(old_files.list.items);
    free(new_files.list.items);
}
