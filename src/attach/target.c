#include "attach/target.h"

#include "base/system.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_TABLE_BYTES = 4 << 20 };

static const char *status_field(const char *status, const char *name) {
    const char *line = strstr(status, name);
    return line ? line + strlen(name) + strspn(line + strlen(name), "\t ") : "0";
}

static char *explain_refusal(const struct target *target) {
    char scope[16];
    read_small_file("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (target->user != geteuid() && geteuid() != 0)
        return format_text("pid %d belongs to another user (uid %u): attach as that user, or with sudo", target->pid,
                           target->user);
    if (scope[0] == '3')
        return format_text(
            "Yama forbids all attaching until a reboot (ptrace_scope is 3): restart the job under vramtrace run");
    if (scope[0] > '0' && geteuid() != 0)
        return format_text(
            "Yama forbids attaching to pid %d (ptrace_scope is %c): use sudo, or restart the job under vramtrace run",
            target->pid, scope[0]);
    return format_text(
        "the kernel forbids attaching to pid %d: a container needs --cap-add SYS_PTRACE, or attach from its host",
        target->pid);
}

char *open_target(struct target *target, pid_t pid) {
    *target = (struct target){.pid = pid, .memory = -1};
    char path[64], status[4096];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    if (!read_small_file(path, status, sizeof status) || !process_start_ticks(pid))
        return format_text("there is no process %d: find the job's pid with nvidia-smi or ps", pid);
    target->user = (uid_t)strtoul(status_field(status, "\nUid:"), NULL, 10);
    target->group = (gid_t)strtoul(status_field(status, "\nGid:"), NULL, 10);
    long tracer = strtol(status_field(status, "\nTracerPid:"), NULL, 10),
         process = strtol(status_field(status, "\nTgid:"), NULL, 10);
    if (process != pid) return format_text("%d is a thread: attach to its process, %ld", pid, process);
    if (tracer) return format_text("pid %d is being debugged by pid %ld: detach that first", pid, tracer);
    if (*status_field(status, "\nState:") == 'T')
        return format_text("pid %d is stopped: continue it with kill -CONT first", pid);
    if (starts_with(status_field(status, "\nx86_Thread_features:"), "shstk"))
        return format_text("pid %d has a shadow stack, which forbids attaching: restart it under vramtrace run", pid);

    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    if ((target->memory = open(path, O_RDWR | O_CLOEXEC)) < 0) return explain_refusal(target);
    read_regions(target);
    if (!find_library(target, "libc.so", true) && !find_library(target, "libc-2.", true))
        return format_text(
            "pid %d is a static binary or does not use glibc, so it cannot load the recorder: link it dynamically",
            pid);
    return NULL;
}

static void free_regions(struct target *target) {
    FOR_EACH (region, target->regions) free(region->path);
    target->regions.count = 0;
}

void close_target(struct target *target) {
    if (target->memory >= 0) close(target->memory);
    free_regions(target);
    free(target->regions.items);
}

void read_regions(struct target *target) {
    free_regions(target);
    char *path = format_text("/proc/%d/maps", target->pid), *line = NULL, *at;
    size_t capacity = 0;
    FILE *maps = fopen(path, "re");
    while (maps && getline(&line, &capacity, maps) > 0) {
        struct region region = {.start = strtoull(line, &at, 16)};
        region.end = strtoull(at + 1, &at, 16);
        region.is_code = at[3] == 'x';
        region.offset = strtoull(at + 5, &at, 16);
        at += strcspn(at, "/[");
        region.path = format_text("%.*s", (int)strcspn(at, "\n"), at);
        PUSH(target->regions, region);
    }
    if (maps) fclose(maps);
    free(line);
    free(path);
}

const struct region *region_at(const struct target *target, uint64_t address) {
    FOR_EACH (region, target->regions)
        if (address >= region->start && address < region->end) return region;
    return NULL;
}

const struct region *find_library(const struct target *target, const char *name, bool code) {
    FOR_EACH (region, target->regions)
        if (starts_with(basename(region->path), name) && (code ? region->is_code : region->offset == 0)) return region;
    return NULL;
}

bool peek(const struct target *target, uint64_t address, void *bytes, size_t size) {
    return pread(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool poke(const struct target *target, uint64_t address, const void *bytes, size_t size) {
    return pwrite(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static uint64_t find_dynamic_section(const struct target *target, uint64_t base) {
    Elf64_Ehdr header;
    Elf64_Phdr part;
    if (!peek(target, base, &header, sizeof header) || header.e_ident[EI_CLASS] != ELFCLASS64) return 0;
    for (unsigned i = 0;
         i < header.e_phnum && peek(target, base + header.e_phoff + i * sizeof part, &part, sizeof part); i++)
        if (part.p_type == PT_DYNAMIC) return base + part.p_vaddr;
    return 0;
}

struct remote_symbol find_remote_symbol(const struct target *target, const char *library, const char *name) {
    const struct region *first = find_library(target, library, false);
    uint64_t value[DT_NUM] = {0};
    Elf64_Dyn entry;
    for (uint64_t at = first ? find_dynamic_section(target, first->start) : 0;
         at && peek(target, at, &entry, sizeof entry) && entry.d_tag; at += sizeof entry)
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM) value[entry.d_tag] = entry.d_un.d_val;

    /* Linkers put the names straight after the symbols. A library that is still loading has no addresses here yet. */
    struct remote_symbol found = {0};
    uint64_t bytes = value[DT_STRTAB] - value[DT_SYMTAB], count = bytes / sizeof(Elf64_Sym);
    if (!first || value[DT_SYMTAB] < first->start || bytes > MAX_TABLE_BYTES || value[DT_STRSZ] > MAX_TABLE_BYTES)
        return found;
    Elf64_Sym *symbols = allocate(bytes + value[DT_STRSZ] + 1, 1);
    if (!peek(target, value[DT_SYMTAB], symbols, bytes + value[DT_STRSZ])) count = 0;
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count && !found.address; symbol++)
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < value[DT_STRSZ] &&
            strcmp((char *)symbols + bytes + symbol->st_name, name) == 0)
            found = (struct remote_symbol){first->start + symbol->st_value, symbol->st_size};
    free(symbols);
    return found;
}
