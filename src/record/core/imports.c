#include "record/core/imports.h"

#include "record/core/fork_gate.h"

#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

const ElfW(Phdr) * find_part(const struct loaded *library, ElfW(Word) type) {
    for (size_t i = 0; i < library->part_count; i++)
        if (library->parts[i].p_type == type) return &library->parts[i];
    return NULL;
}

const char *version_of(const struct imports *imports, size_t symbol) {
    for (const ElfW(Verneed) *file = imports->versions ? imports->needed : NULL; file;
         file = file->vn_next ? (const void *)((const char *)file + file->vn_next) : NULL) {
        const ElfW(Vernaux) *version = (const void *)((const char *)file + file->vn_aux);
        for (unsigned i = 0; i < file->vn_cnt; i++, version = (const void *)((const char *)version + version->vna_next))
            if (version->vna_other == imports->versions[symbol]) return imports->names + version->vna_name;
    }
    return NULL;
}

static bool is_import(uint64_t relocation) {
#if defined(__x86_64__)
    return relocation == R_X86_64_JUMP_SLOT || relocation == R_X86_64_GLOB_DAT;
#else
    return relocation == R_AARCH64_JUMP_SLOT || relocation == R_AARCH64_GLOB_DAT;
#endif
}

void visit_imports(const struct loaded *library, import_visitor *visit, void *context) {
    const ElfW(Phdr) *dynamic = find_part(library, PT_DYNAMIC);
    if (!dynamic || !(dynamic->p_flags & PF_W)) return; /* the vDSO */
    uintptr_t value[DT_NUM] = {0}, relative_count = 0;
    struct imports imports = {0};
    /* glibc has already added the bias to all of these addresses but the needed versions'. */
    for (const ElfW(Dyn) *entry = (const void *)(library->bias + dynamic->p_vaddr); entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag >= 0 && entry->d_tag < DT_NUM) value[entry->d_tag] = entry->d_un.d_val;
        if (entry->d_tag == DT_RELACOUNT) relative_count = entry->d_un.d_val;
        if (entry->d_tag == DT_VERSYM) imports.versions = (const void *)entry->d_un.d_ptr;
        if (entry->d_tag == DT_VERNEED) imports.needed = (const void *)(library->bias + entry->d_un.d_ptr);
    }
    imports.symbols = (const void *)value[DT_SYMTAB];
    imports.names = (const char *)value[DT_STRTAB];
    if (!imports.symbols || !imports.names) return;
    const struct {
        const ElfW(Rela) * rows;
        size_t first, bytes;
    } tables[] = {{(const void *)value[DT_JMPREL], 0, value[DT_PLTRELSZ]},
                  {(const void *)value[DT_RELA], relative_count, value[DT_RELASZ]}};
    for (size_t table = 0; table < 2; table++) {
        const ElfW(Rela) *rows = tables[table].rows;
        for (size_t i = tables[table].first; rows && i < tables[table].bytes / sizeof *rows; i++)
            if (is_import(ELF64_R_TYPE(rows[i].r_info)))
                visit(context, library, &imports, ELF64_R_SYM(rows[i].r_info),
                      (void **)(library->bias + rows[i].r_offset));
    }
}

/* The loader makes only whole pages of the RELRO segment read-only, so its last part of a page stays writable. */
bool is_read_only(const struct loaded *library, uintptr_t address) {
    const ElfW(Phdr) *relro = find_part(library, PT_GNU_RELRO);
    uintptr_t page = (uintptr_t)getpagesize(), start = relro ? library->bias + relro->p_vaddr : 0;
    return relro && address >= start / page * page && address < (start + relro->p_memsz) / page * page;
}

void replace_import(const struct loaded *library, void **slot, void *replacement) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)slot / page_size * page_size);
    bool is_protected = is_read_only(library, (uintptr_t)slot);
    /* Without the lock, another thread could protect the page again just before our store. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!is_protected || mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0)
        __atomic_store_n(slot, replacement, __ATOMIC_RELEASE);
    if (is_protected) mprotect(page, page_size, PROT_READ);
    pthread_mutex_unlock(&lock);
}

struct search {
    uintptr_t address;
    import_visitor *visit;
    void *context;
};

static int visit_if_it_holds(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    const struct search *search = data;
    struct loaded library = {NULL, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    for (const ElfW(Phdr) *part = library.parts; part < library.parts + library.part_count; part++) {
        if (part->p_type != PT_LOAD || search->address - library.bias - part->p_vaddr >= part->p_memsz) continue;
        visit_imports(&library, search->visit, search->context);
        return 1;
    }
    return 0;
}

void visit_imports_around(uintptr_t address, import_visitor *visit, void *context) {
    walk_libraries(visit_if_it_holds, &(struct search){address, visit, context});
}
