#include "sites/sites.h"

#include "base/text.h"
#include "sites/code_kinds.h"

#include <stdio.h>

/* Fed locations from the innermost out. */
struct choice {
    struct location at, caller;
    struct location last_resort;
    bool is_compiled; /* then the site is the compiled function, and its caller is wanted too */
    bool done;
};

static void consider(struct choice *choice, struct location location, enum code_kind kind) {
    if (kind == CODE_FRAMEWORK && !choice->last_resort.file && *location.file) choice->last_resort = location;
    choice->is_compiled |= kind == CODE_GENERATED;
    if (choice->done || kind > CODE_PACKAGE) return;
    choice->done = kind == CODE_USER && (choice->at.file || !choice->is_compiled);
    if (!choice->at.file)
        choice->at = location;
    else if (kind == CODE_USER)
        choice->caller = location;
}

/* An installed command has no code of the user's, so the package that it starts stands for that. */
static void consider_python(struct choice *choice, const struct places *places, uint64_t id) {
    const struct catalog *catalog = places->catalog;
    const char *script = "", *callee = "";
    for (uint64_t at = id, depth = 0; at && depth <= TRACE_MAX_DEPTH; at = catalog->python.items[at].caller, depth++)
        callee = script, script = catalog_text(catalog, catalog->python.items[at].file);
    size_t package = launched_package(script, callee);
    for (int depth = 0; id && !choice->done && depth <= TRACE_MAX_DEPTH;
         id = catalog->python.items[id].caller, depth++) {
        const struct python_frame_record *frame = &catalog->python.items[id];
        struct location location = {catalog_text(catalog, frame->file), catalog_text(catalog, frame->function),
                                    (int)frame->line};
        enum code_kind kind = python_code_kind(location.file, places->boundary);
        /* A library's kind of tensor only passes on what its caller asked for. */
        if (kind == CODE_PACKAGE && equals_any(location.function, TEXTS("__torch_function__", "__torch_dispatch__")))
            kind = CODE_FRAMEWORK;
        bool is_launched = package && kind == CODE_PACKAGE && strncmp(location.file, callee, package) == 0;
        consider(choice, location, is_launched ? CODE_USER : kind);
    }
}

static void consider_native(struct choice *choice, const struct places *places, uint64_t id) {
    const struct catalog *catalog = places->catalog;
    bool inside_runtime = true, follows_stub = false;
    for (int depth = 0; id && !choice->done && depth <= TRACE_MAX_DEPTH;
         id = catalog->native.items[id].caller, depth++) {
        const char *path = catalog_text(catalog, catalog->modules.items[catalog->native.items[id].module].path);
        const char *function = symbol_name(places->symbols, (uint32_t)id);
        enum code_kind kind = native_frame_kind(path, function, places->boundary);
        if (kind == CODE_FRAMEWORK) {
            if (!is_cuda_library(path)) consider(choice, (struct location){path, function, 0}, kind);
            continue;
        }
        const struct symbol *symbol = symbol_with_lines(places->symbols, (uint32_t)id);
        /* A static CUDA runtime is part of the program's own file, but has no lines. */
        inside_runtime &= !symbol->lines.count && starts_with_any(function, TEXTS("cuda", "__cuda", "libcudart"));
        if (!symbol->lines.count && !inside_runtime) consider(choice, (struct location){path, function, 0}, kind);
        /* nvcc's stub is called by a function that has the kernel's name and line, and that by the launch. */
        FOR_EACH (line, symbol->lines) {
            bool is_kernel = follows_stub;
            follows_stub = strstr(line->file, ".cudafe1.");
            if (follows_stub || is_kernel) continue;
            enum code_kind source_kind = native_source_kind(line->file, places->boundary);
            consider(choice, (struct location){line->file, line->function, line->line}, MAXIMUM(kind, source_kind));
        }
    }
}

/* Under PyTorch, one of NVIDIA's libraries that called CUDA for itself; or NULL. */
static const char *owner_of(const struct places *places, uint64_t id) {
    const struct catalog *catalog = places->catalog;
    if (!first_property(catalog, PROPERTY_TORCH)) return NULL;
    for (int depth = 0; id && depth <= TRACE_MAX_DEPTH; id = catalog->native.items[id].caller, depth++) {
        const char *path = catalog_text(catalog, catalog->modules.items[catalog->native.items[id].module].path);
        if (!*path || is_cuda_library(path)) continue;
        if (!places->symbols || !ends_with(path, "/libvramtrace-sim.so")) return vendor_library_name(path);
        /* The simulator has all the libraries in one file, so only the entry point's name tells which was called. */
        const char *owner = vendor_by_prefix(symbol_name(places->symbols, (uint32_t)id));
        if (owner) return owner;
    }
    return NULL;
}

static const struct site *intern_owned_site(struct places *places, struct location at, struct location caller,
                                            const char *owner) {
    char *key = format_text("%s\n%s\n%d\n%s\n%d\n%s", at.file, at.line ? "" : at.function, at.line,
                            caller.file ? caller.file : "", caller.line, owner ? owner : "");
    struct site *site;
    HASH_FIND_STR(places->site_table, key, site);
    if (site) {
        free(key);
        return site;
    }
    site = NEW(struct site);
    *site = (struct site){.index = (uint32_t)places->sites.count,
                          .at = at,
                          .caller = caller,
                          .owner = owner,
                          .catalog = places->catalog,
                          .key = key};
    const char *folder = first_property(places->catalog, PROPERTY_FOLDER);
    bool is_relative = folder && *at.file && !strchr("/<", *at.file);
    site->path = is_relative ? format_text("%s/%s", folder, at.file) : format_text("%s", at.file);
    HASH_ADD_KEYPTR(hh, places->site_table, key, strlen(key), site);
    PUSH(places->sites, site);
    return site;
}

static const struct site *intern_site(struct places *places, struct location at, struct location caller) {
    return intern_owned_site(places, at, caller, NULL);
}

const struct site *find_site(struct places *places, const struct stack_record *stack) {
    struct choice choice = {0};
    if (stack->is_before_attach)
        return intern_site(places, (struct location){"", "allocated before attach", 0}, choice.caller);
    consider_python(&choice, places, stack->python);
    if (!choice.at.file) consider_python(&choice, places, stack->forward);
    if (choice.at.file) return intern_owned_site(places, choice.at, choice.caller, owner_of(places, stack->native));
    if (!places->symbols) choice.at = (struct location){"", "", (int)(stack - places->catalog->stacks.items) + 1};
    if (!choice.at.file) consider_native(&choice, places, stack->native);
    if (choice.at.file) return intern_site(places, choice.at, choice.caller);
    if (stack->node) return intern_site(places, (struct location){"", "the backward pass", 0}, choice.caller);
    if (stack->is_old && !stack->python)
        return intern_site(places, (struct location){"", "allocated before the history", 0}, choice.caller);
    if (choice.last_resort.file) return intern_site(places, choice.last_resort, choice.caller);
    return intern_site(places, (struct location){"", "code with no recorded stack", 0}, choice.caller);
}

static int by_file_backwards(const void *a, const void *b) {
    const char *first = (*(struct site *const *)a)->at.file, *second = (*(struct site *const *)b)->at.file;
    size_t i = strlen(first), j = strlen(second);
    while (i && j && first[i - 1] == second[j - 1]) i--, j--;
    return COMPARE(i ? (unsigned char)first[i - 1] : 0, j ? (unsigned char)second[j - 1] : 0);
}

static size_t shared_ending(const char *a, const char *b) {
    size_t i = strlen(a), j = strlen(b), length = 0;
    while (i && j && a[--i] == b[--j]) length++;
    return length;
}

static const char *cell_name_or(const struct site *site, const char *file, const char *usual) {
    const char *cell = stored_source(site->catalog, file, 0);
    return cell ? cell : usual;
}

static void name_site(struct site *site, size_t ambiguous_length) {
    const char *file = site->at.file, *start = file + strlen(file) - ambiguous_length;
    while (start > file && start[-1] != '/') start--;
    start = cell_name_or(site, file, start);
    if (site->caller.file) site->caller_file = cell_name_or(site, site->caller.file, basename(site->caller.file));
    if (site->at.line)
        site->name = format_text("%s:%d%s%s%s", start, site->at.line, site->owner ? " (" : "",
                                 site->owner ? site->owner : "", site->owner ? ")" : "");
    else if (*file && *site->at.function)
        site->name = format_text("%s in %s", site->at.function, start);
    else
        site->name = format_text("%s", *file ? start : site->at.function);
}

void name_sites(struct places *places) {
    size_t count = places->sites.count;
    if (!count) return;
    struct site **sorted = memcpy(allocate(count, sizeof *sorted), places->sites.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_file_backwards);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *file = sorted[first]->at.file;
        while (end < count && strcmp(sorted[end]->at.file, file) == 0) end++;
        size_t before = first ? shared_ending(file, sorted[first - 1]->at.file) : 0;
        size_t after = end < count ? shared_ending(file, sorted[end]->at.file) : 0;
        for (size_t i = first; i < end; i++) name_site(sorted[i], MAXIMUM(before, after));
    }
    free(sorted);
}
