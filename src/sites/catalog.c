#include "sites/catalog.h"

#include "base/secrets.h"
#include "base/text.h"
#include "trace/torch_version.h"

#include <string.h>
#include <unistd.h>

void catalog_init(struct catalog *catalog) {
    *catalog = (struct catalog){0};
    PUSH(catalog->strings, format_text("%s", ""));
    PUSH(catalog->python, (struct python_frame_record){0});
    PUSH(catalog->native, (struct native_frame_record){0});
    PUSH(catalog->stacks, (struct stack_record){0});
    PUSH(catalog->skipped_runs, 0);
    PUSH(catalog->modules, (struct module_record){0});
    PUSH(catalog->shapes, (struct shape_record){0});
}

/* A definition may cite only earlier ones, so a damaged trace cannot hold a cycle. */
#define KNOWN(id, table) ((id) = (id) < catalog->table.count ? (id) : 0)

/* Traces of the first release hold commands as they were typed. */
static void mask_command(struct catalog *catalog, uint64_t id) {
    char masked[TRACE_MAX_TEXT + 1];
    mask_secrets(masked, sizeof masked, catalog_text(catalog, id), IN_COMMAND);
    if (strcmp(masked, catalog_text(catalog, id)) == 0) return;
    PUSH(catalog->replaced, catalog->strings.items[id]);
    catalog->strings.items[id] = format_text("%s", masked);
}

/* Traces of the first release list no blind spots, so those are inferred from these properties. */
static void infer_blind_spots(struct catalog *catalog, enum property key) {
    if (key == PROPERTY_NO_PYTHON_STACKS) catalog->unseen |= SEES_PYTHON_LINES;
    if (key == PROPERTY_TORCH) catalog->unseen |= unseen_in_torch(torch_version(catalog));
}

static void add_exception(struct catalog *catalog, const struct exception_record *exception) {
    if (exception->text)
        PUSH(catalog->exceptions, *exception);
    else if (catalog->exceptions.count)
        LAST(catalog->exceptions).flags |= exception->flags;
}

static void add_property(struct catalog *catalog, const struct property_record *property) {
    PUSH(catalog->properties, *property);
    for (enum property key = 0; key < PROPERTY_COUNT; key++) {
        if (strcmp(catalog_text(catalog, property->key), property_key(key)) != 0) continue;
        if (key == PROPERTY_COMMAND) mask_command(catalog, property->value);
        if (key == PROPERTY_EXCEPTION)
            add_exception(catalog, &(struct exception_record){property->value, .flags = EXCEPTION_IS_UNREAD});
        if (!catalog->values[key].is_set) catalog->values[key].first = property->value;
        catalog->values[key].last = property->value;
        catalog->values[key].is_set = true;
        infer_blind_spots(catalog, key);
    }
}

/* The simulator passes some operators through Python, which a real card does not. Returns the runs skipped. */
static uint32_t skip_simulator(const struct catalog *catalog, uint64_t *frame) {
    uint32_t runs = 0, skipped = 0;
    for (uint64_t id = *frame; id; id = catalog->python.items[id].caller) {
        const char *file = catalog_text(catalog, catalog->python.items[id].file);
        runs += (catalog->python.items[id].flags & FRAME_ENTRY) != 0;
        if (contains_any(file, TEXTS("/<simulator: values", "/<simulator: results", "/<simulator: ahead"))) {
            *frame = catalog->python.items[id].caller;
            skipped = runs;
        } else if (!ends_with(file, "/torch/_ops.py")) {
            break;
        }
    }
    return skipped;
}

void catalog_add(struct catalog *catalog, const struct record *original) {
    struct record record = *original;
    switch (record.type) {
    case RECORD_STRING:
        PUSH(catalog->strings, format_text("%.*s", (int)record.string.length, record.string.text));
        break;
    case RECORD_PYTHON_FRAME:
        KNOWN(record.python_frame.caller, python);
        PUSH(catalog->python, record.python_frame);
        break;
    case RECORD_NATIVE_FRAME:
        KNOWN(record.native_frame.caller, native);
        KNOWN(record.native_frame.module, modules);
        PUSH(catalog->native, record.native_frame);
        break;
    case RECORD_STACK:
        KNOWN(record.stack.python, python);
        KNOWN(record.stack.forward, python);
        KNOWN(record.stack.native, native);
        PUSH(catalog->skipped_runs, skip_simulator(catalog, &record.stack.python));
        skip_simulator(catalog, &record.stack.forward);
        PUSH(catalog->stacks, record.stack);
        break;
    case RECORD_SYMBOL:
        KNOWN(record.symbol.frame, native);
        PUSH(catalog->symbols, record.symbol);
        break;
    case RECORD_SOURCE: PUSH(catalog->sources, record.source); break;
    case RECORD_NEIGHBOUR: mask_command(catalog, record.card_process.command); break;
    case RECORD_CARD_PROCESS:
        mask_command(catalog, record.card_process.command);
        if (record.card_process.is_command_only) PUSH(catalog->commands, record.card_process);
        break;
    case RECORD_SHAPE:
        record.shape.rank = MINIMUM(record.shape.rank, MAX_RANK);
        PUSH(catalog->shapes, record.shape);
        break;
    case RECORD_MODULE: PUSH(catalog->modules, record.module); break;
    case RECORD_PROPERTY: add_property(catalog, &record.property); break;
    case RECORD_EXCEPTION: add_exception(catalog, &record.exception); break;
    case RECORD_BLIND_SPOT: catalog->unseen |= record.blind_spot.unseen; break;
    default: break;
    }
}

void catalog_free(struct catalog *catalog) {
    FOR_EACH (text, catalog->strings) free(*text);
    FOR_EACH (text, catalog->replaced) free(*text);
    free(catalog->replaced.items);
    free(catalog->strings.items);
    free(catalog->python.items);
    free(catalog->native.items);
    free(catalog->stacks.items);
    free(catalog->skipped_runs.items);
    free(catalog->modules.items);
    free(catalog->shapes.items);
    free(catalog->properties.items);
    free(catalog->symbols.items);
    free(catalog->sources.items);
    free(catalog->commands.items);
    free(catalog->exceptions.items);
}

uint64_t catalog_text_id(const struct catalog *catalog, const char *text) {
    for (size_t id = 1; *text && id < catalog->strings.count; id++)
        if (catalog->strings.items[id] == text) return id;
    return 0;
}

const char *first_property(const struct catalog *catalog, enum property key) {
    return catalog->values[key].is_set ? catalog_text(catalog, catalog->values[key].first) : NULL;
}

const char *last_property(const struct catalog *catalog, enum property key) {
    return catalog->values[key].is_set ? catalog_text(catalog, catalog->values[key].last) : NULL;
}

const char *uncaught_exception(const struct catalog *catalog) {
    bool has_one = catalog->exceptions.count && !(LAST(catalog->exceptions).flags & EXCEPTION_WAS_HANDLED);
    return has_one ? catalog_text(catalog, LAST(catalog->exceptions).text) : NULL;
}

const char *stored_source(const struct catalog *catalog, const char *file, int line) {
    for (size_t i = catalog->sources.count; i--;) {
        const struct source_record *stored = &catalog->sources.items[i];
        if (stored->line == (uint64_t)line && strcmp(catalog_text(catalog, stored->file), file) == 0)
            return catalog_text(catalog, stored->text);
    }
    return NULL;
}

char *path_from_here(const struct catalog *catalog, const char *path) {
    const char *root = first_property(catalog, PROPERTY_ROOT);
    return format_text("%s%s", root && access(root, F_OK) == 0 ? root : "", path);
}

int torch_version(const struct catalog *catalog) {
    const char *version = first_property(catalog, PROPERTY_TORCH_AT_LEAST);
    if (!version) version = first_property(catalog, PROPERTY_TORCH);
    return version ? parse_torch_version(version) : 0;
}
