#include "model/symbols.h"

#include "base/search.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

struct library {
    Dwfl *session;
    Dwfl_Module *module;          /* NULL if the file is gone, or is another build */
    ARRAY(struct symbol) symbols; /* by address */
};

struct symbols {
    const struct catalog *catalog;
    struct library *libraries;
    struct symbol **of_frame;
};

static void drop_parameters(char *name) {
    char *at = strrchr(name, ')');
    if (!at || strstr(at, "::")) return;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth) continue;
        *at = '\0';
        return;
    }
}

char *demangle(const char *name) {
    char *result = strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    if (!result) return format_text("%s", name);
    drop_parameters(result);
    return result;
}

static bool has_build_id(Dwfl_Module *module, const char *expected) {
    const unsigned char *bits;
    GElf_Addr unused;
    char text[65] = "";
    int length = dwfl_module_build_id(module, &bits, &unused);
    for (int i = 0; i < length && i < 32; i++) sprintf(text + 2 * i, "%02x", bits[i]);
    return strcmp(text, expected) == 0;
}

static void open_library(struct library *library, const char *path, const char *build_id) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !(library->session = dwfl_begin(&callbacks))) return;
    Dwfl_Module *module = dwfl_report_elf(library->session, path, path, -1, 0, true);
    dwfl_report_end(library->session, NULL, NULL);
    if (module && has_build_id(module, build_id)) library->module = module;
}

static int by_address(const void *a, const void *b) {
    return COMPARE(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

/* One sweep of the symbol table. libdw's own lookup makes one for each address, and PyTorch has 400,000 symbols. */
static void name_addresses(struct library *library) {
    int count = dwfl_module_getsymtab(library->module);
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(library->module, i, &entry, &start, NULL, NULL, NULL);
        if (!name || GELF_ST_TYPE(entry.st_info) != STT_FUNC) continue;
        for (size_t at = COUNT_BELOW(library->symbols, start);
             at < library->symbols.count && library->symbols.items[at].address - start < entry.st_size; at++)
            library->symbols.items[at].mangled = name;
    }
}

/* A return address may already belong to the next line or function. */
static uint64_t call_address(const struct native_frame_record *frame) { return frame->address - 1; }

static void restore(struct symbol *symbol, const struct symbol_record *stored, const struct catalog *catalog) {
    const char *function = catalog_text(catalog, stored->function), *file = catalog_text(catalog, stored->file);
    if (*file)
        PUSH(symbol->lines,
             (struct source_line){format_text("%s", function), format_text("%s", file), (int)stored->line});
    else if (!symbol->name)
        symbol->name = format_text("%s", function);
}

struct symbols *symbols_load(const struct catalog *catalog) {
    unsetenv("DEBUGINFOD_URLS"); /* a report never goes to the network */
    struct symbols *symbols = NEW(struct symbols);
    symbols->catalog = catalog;
    symbols->libraries = allocate(catalog->modules.count, sizeof *symbols->libraries);
    symbols->of_frame = allocate(catalog->native.count, sizeof *symbols->of_frame);
    FOR_EACH (frame, catalog->native)
        PUSH(symbols->libraries[frame->module].symbols, (struct symbol){.address = call_address(frame)});

    for (size_t i = 0; i < catalog->modules.count; i++) {
        struct library *library = &symbols->libraries[i];
        SORT(library->symbols, by_address);
        size_t distinct = 0;
        FOR_EACH (symbol, library->symbols)
            if (!distinct || symbol->address != library->symbols.items[distinct - 1].address)
                library->symbols.items[distinct++] = *symbol;
        library->symbols.count = distinct;
        const struct module_record *module = &catalog->modules.items[i];
        char *path = path_from_here(catalog, catalog_text(catalog, module->path));
        /* Without a build id, nothing shows that a file on another machine is the same. */
        const char *build_id = catalog_text(catalog, module->build_id);
        if (!catalog->symbols.count && (*build_id || catalog->is_from_here)) open_library(library, path, build_id);
        free(path);
        if (library->module) name_addresses(library);
    }
    for (size_t i = 0; i < catalog->native.count; i++) {
        const struct native_frame_record *frame = &catalog->native.items[i];
        struct library *library = &symbols->libraries[frame->module];
        symbols->of_frame[i] = &library->symbols.items[COUNT_BELOW(library->symbols, call_address(frame))];
    }
    FOR_EACH (stored, catalog->symbols) restore(symbols->of_frame[stored->frame], stored, catalog);
    return symbols;
}

const struct symbol *symbol_of(const struct symbols *symbols, uint32_t native_frame) {
    return symbols->of_frame[native_frame];
}

const char *symbol_name(struct symbols *symbols, uint32_t native_frame) {
    struct symbol *symbol = symbols->of_frame[native_frame];
    if (symbol->mangled && !symbol->name) symbol->name = demangle(symbol->mangled);
    return symbol->name ? symbol->name : "";
}

static void add_line(struct symbol *symbol, Dwarf_Die *unit, const char *function, const char *file, int line) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char *path = *file == '/' || !folder ? format_text("%s", file) : format_text("%s/%s", folder, file);
    PUSH(symbol->lines, (struct source_line){format_text("%s", function ? function : ""), path, line});
}

static Dwarf_Word read_number(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
    return value;
}

/* libdw finds a unit only through .debug_aranges, which clang leaves out. */
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit) return unit;
    while ((unit = dwfl_module_nextcu(module, unit, bias)) && dwarf_haspc(unit, address - *bias) != 1) continue;
    return unit;
}

static void find_lines(struct symbol *symbol, Dwfl_Module *module) {
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_unit(module, symbol->address, &bias), *innermost = NULL, *scopes = NULL;
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, symbol->address - bias) : NULL;
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    int line;
    Dwarf_Files *files;
    if (!file || dwarf_lineno(row, &line) != 0 || dwarf_getsrcfiles(unit, &files, NULL) != 0) return;

    int count =
        dwarf_getscopes(unit, symbol->address - bias, &innermost) > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;
    for (int i = 0; i < count && file; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
        add_line(symbol, unit, dwarf_diename(&scopes[i]), file, line);
        file = dwarf_filesrc(files, read_number(&scopes[i], DW_AT_call_file), NULL, NULL);
        line = (int)read_number(&scopes[i], DW_AT_call_line);
    }
    if (file) add_line(symbol, unit, symbol->name, file, line);
    free(innermost);
    free(scopes);
}

const struct symbol *symbol_with_lines(struct symbols *symbols, uint32_t native_frame) {
    struct symbol *symbol = symbols->of_frame[native_frame];
    Dwfl_Module *module = symbols->libraries[symbols->catalog->native.items[native_frame].module].module;
    symbol_name(symbols, native_frame);
    if (module && !symbol->has_looked_for_lines) find_lines(symbol, module);
    symbol->has_looked_for_lines = true;
    return symbol;
}

void symbols_free(struct symbols *symbols) {
    if (!symbols) return;
    for (size_t i = 0; i < symbols->catalog->modules.count; i++) {
        struct library *library = &symbols->libraries[i];
        FOR_EACH (symbol, library->symbols) {
            FOR_EACH (line, symbol->lines) {
                free(line->function);
                free(line->file);
            }
            free(symbol->lines.items);
            free(symbol->name);
        }
        free(library->symbols.items);
        dwfl_end(library->session);
    }
    free(symbols->libraries);
    free(symbols->of_frame);
    free(symbols);
}
