#include "trace/contents.h"

#include "base/system.h"
#include "trace/header.h"
#include "trace/slots.h"
#include "trace/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_OPENINGS = 20,
    /* A trace this short may get a compactor at any moment. */
    SLOTS_BEFORE_A_COMPACTOR = 64,
};

static bool refuse(struct trace_contents *contents, const char *problem) {
    snprintf(contents->problem, sizeof contents->problem, "%s", problem);
    close_contents(contents);
    return false;
}

static const char *unpacking_command(const struct trace_header *header) {
    static const struct {
        size_t offset;
        const char *magic, *command;
    } archives[] = {{0, "\x1f\x8b", "gunzip, or tar xf"},
                    {0, "\x28\xb5\x2f\xfd", "unzstd, or tar xf"},
                    {0, "\xfd\x37zXZ", "unxz, or tar xf"},
                    {0, "BZh", "bunzip2, or tar xf"},
                    {0, "\x04\x22\x4d\x18", "unlz4"},
                    {0, "7z\xbc\xaf", "7z x"},
                    {0, "PK\x03\x04", "unzip"},
                    {257, "ustar", "tar xf"}};
    for (size_t i = 0; i < sizeof archives / sizeof *archives; i++)
        if (memcmp((const char *)header + archives[i].offset, archives[i].magic, strlen(archives[i].magic)) == 0)
            return archives[i].command;
    return NULL;
}

static bool refuse_other_file(struct trace_contents *contents) {
    const char *command = unpacking_command(&contents->header);
    char problem[PROBLEM_SIZE];
    snprintf(problem, sizeof problem, "it is compressed or an archive: unpack it first, with %s",
             command ? command : "");
    contents->is_archive = command;
    return refuse(contents, command ? problem : "not a vramtrace trace, nor a PyTorch memory snapshot");
}

static bool read_header(struct trace_contents *contents) {
    struct stat status;
    if (contents->fd < 0 || fstat(contents->fd, &status) != 0) return refuse(contents, strerror(errno));
    struct trace_header *header = &contents->header;
    ssize_t size = S_ISREG(status.st_mode) ? pread(contents->fd, header, sizeof *header, 0) : 0;
    if (size < 0) return refuse(contents, strerror(errno));
    if (!size && S_ISREG(status.st_mode))
        return refuse(contents,
                      "it is empty, as when the disk was full, it was truncated, or its process was killed at once");
    if (memcmp(header->magic, TRACE_MAGIC, sizeof header->magic) != 0) return refuse_other_file(contents);
    if (size < (ssize_t)sizeof *header) return refuse(contents, "the trace is cut off inside its header");
    if (header->version > TRACE_VERSION) {
        char problem[PROBLEM_SIZE];
        snprintf(problem, sizeof problem, "the trace has format %u, and this vramtrace reads up to %d: upgrade it",
                 header->version, TRACE_VERSION);
        return refuse(contents, problem);
    }
    if (header->size < sizeof *header || header->size > SLOT_ROOM)
        return refuse(contents, "the trace's header is damaged");
    header->host[sizeof header->host - 1] = '\0';
    return true;
}

static void add_passage(struct trace_contents *contents, const struct piece *piece, uint64_t length) {
    PUSH(contents->passages, (struct passage){.piece = *piece, .length = length});
    contents->slot_count += piece->count;
}

/* Returns the chunk at which it stopped. */
static uint64_t add_events(struct trace_contents *contents, uint64_t chunk, uint64_t end) {
    for (const struct piece *piece; chunk < end && (piece = piece_from(&contents->pieces, chunk));) {
        add_passage(contents, piece, piece->header.raw_size);
        chunk = piece->header.end;
    }
    return chunk;
}

static const struct piece *longest_of(const struct pieces *pieces, enum slot_kind kind) {
    const struct piece *longest = NULL;
    FOR_EACH (piece, pieces->list)
        if (piece->header.kind == kind && (!longest || piece->header.raw_size > longest->header.raw_size))
            longest = piece;
    return longest;
}

/* For each piece, the chunk at which a reading that starts with it would stop. A new array. */
static uint64_t *measure_reaches(const struct pieces *pieces) {
    uint64_t *reaches = allocate(pieces->list.count, sizeof *reaches);
    for (size_t i = pieces->list.count; i--;) {
        const struct piece *piece = &pieces->list.items[i];
        const struct piece *next = holds_events(piece) ? piece_from(pieces, piece->header.end) : NULL;
        reaches[i] = next ? reaches[next - pieces->list.items] : piece->header.end;
    }
    return reaches;
}

static uint64_t reach_from(const struct pieces *pieces, const uint64_t *reaches, uint64_t chunk) {
    const struct piece *piece = piece_from(pieces, chunk);
    return piece ? reaches[piece - pieces->list.items] : chunk;
}

/* The summary from which a reading gets furthest: of those the latest, or else the earliest. NULL to do without. */
static const struct piece *choose_summary(const struct trace_contents *contents, enum extent extent,
                                          uint64_t definitions) {
    const struct pieces *pieces = &contents->pieces;
    uint64_t *reaches = measure_reaches(pieces), startup_end = contents->header.startup_end;
    uint64_t unbroken = reach_from(pieces, reaches, 0), furthest = unbroken;
    const struct piece *chosen = NULL;
    FOR_EACH (piece, pieces->list) {
        if (piece->header.kind != SLOT_SUMMARY || piece->header.end > definitions || unbroken < startup_end) continue;
        uint64_t reach = reach_from(pieces, reaches, piece->header.first);
        if (reach > furthest || (reach == furthest && extent == EXTENT_LATEST)) chosen = piece;
        RAISE(furthest, reach);
    }
    free(reaches);
    return chosen;
}

/* As after a crash of the machine, or a copy that set the file's size first. Packs have checksums instead. */
static bool has_zeroed_tail(const struct trace_contents *contents) {
    struct trace_reach reach = contents->header.reach;
    const struct piece *piece = reach.offset ? piece_from(&contents->pieces, reach.chunk) : NULL;
    if (!piece || piece->header.kind != SLOT_CHUNK || reach.offset >= TRACE_SLOT) return false;
    uint8_t byte;
    struct slot_header now; /* the compactor may have taken the slot since */
    uint64_t slot = piece->parts->slot;
    return pread(contents->fd, &byte, 1, slot_start(slot) + (off_t)reach.offset) == 1 && !byte &&
           read_slot_header(contents->fd, slot_offset(&contents->pieces, slot), &now) && now.kind == SLOT_CHUNK &&
           now.first == reach.chunk;
}

static void plan_whole_reading(struct trace_contents *contents, enum extent extent) {
    const struct pieces *pieces = &contents->pieces;
    const struct piece *definitions = longest_of(pieces, SLOT_DEFINITIONS);
    const struct piece *summary = choose_summary(contents, extent, definitions ? definitions->header.raw_size : 0);
    if (summary) {
        add_events(contents, 0, contents->header.startup_end);
        if (definitions) add_passage(contents, definitions, summary->header.end);
        add_passage(contents, summary, summary->header.raw_size);
    }
    uint64_t reached = add_events(contents, summary ? summary->header.first : 0, UINT64_MAX);
    uint64_t written = MAXIMUM(contents->header.chunk_count, 1);
    if (contents->header.reach.offset) RAISE(written, contents->header.reach.chunk + 1);
    FOR_EACH (piece, pieces->list)
        if (holds_events(piece)) RAISE(written, piece->header.end + (piece->header.next != 0));
    /* The appendix numbers its strings from the last of the trace's. */
    const struct piece *appendix = longest_of(pieces, SLOT_APPENDIX);
    if (reached < written || (contents->header.chunk_count && reached != contents->header.chunk_count))
        contents->ending = "a part of the trace is missing";
    else if (has_zeroed_tail(contents))
        contents->ending = "the trace is cut off, and holds only zeros";
    else if (appendix)
        add_passage(contents, appendix, appendix->header.raw_size);
    FOR_EACH (part, pieces->parts)
        if (slot_start(part->slot + 1) > pieces->file_size) contents->ending = "the trace is cut off";
}

static void plan_last_piece(struct trace_contents *contents) {
    const struct piece *last = NULL;
    FOR_EACH (piece, contents->pieces.list)
        if (holds_events(piece) && (!last || piece->header.end > last->header.end)) last = piece;
    if (last) add_passage(contents, last, last->header.raw_size);
}

/* The header is read after the bytes, as it changes before they do. Returns their size, or -1. */
static ssize_t read_slot(int fd, off_t offset, const struct part *part, uint8_t *bytes) {
    size_t room = SLOT_ROOM - (size_t)(offset % TRACE_SLOT);
    size_t wanted = part->header.kind == SLOT_CHUNK ? room : MINIMUM(room, part->header.size);
    ssize_t size = pread(fd, bytes, wanted, offset + (off_t)sizeof part->header);
    struct slot_header now;
    bool is_same = read_slot_header(fd, offset, &now) && now.kind == part->header.kind &&
                   now.first == part->header.first &&
                   (now.kind == SLOT_CHUNK || (now.end == part->header.end && now.part == part->header.part));
    return is_same ? size : -1;
}

/* The compactor moves a few packs once the job has ended. */
static ssize_t read_moved_slot(const struct trace_contents *contents, const struct part *part, uint8_t *bytes) {
    struct trace_header header = contents->header;
    struct pieces now;
    const struct part *moved = NULL;
    if (list_pieces(&now, contents->fd, &header) && now.parts.count)
        moved = bsearch(part, now.parts.items, now.parts.count, sizeof *part, compare_parts);
    ssize_t size = moved ? read_slot(contents->fd, slot_offset(&now, moved->slot), part, bytes) : -1;
    free_pieces(&now);
    return size;
}

const uint8_t *read_part(const struct trace_contents *contents, const struct passage *passage, uint32_t index,
                         uint8_t buffer[TRACE_SLOT], size_t *size) {
    const struct part *part = &passage->piece.parts[index];
    if (passage->copy) {
        *size = part->header.size;
        return passage->copy + (size_t)index * SLOT_ROOM;
    }
    ssize_t read = read_slot(contents->fd, slot_offset(&contents->pieces, part->slot), part, buffer);
    if (read < 0) read = read_moved_slot(contents, part, buffer);
    *size = (size_t)read;
    return read < 0 ? NULL : buffer;
}

static bool copy_passage(const struct trace_contents *contents, struct passage *passage) {
    passage->copy = reallocate(NULL, passage->piece.count, SLOT_ROOM);
    for (uint32_t i = 0; i < passage->piece.count; i++) {
        struct part *part = &passage->piece.parts[i];
        ssize_t size = read_slot(contents->fd, slot_offset(&contents->pieces, part->slot), part,
                                 passage->copy + (size_t)i * SLOT_ROOM);
        if (size < 0) return false;
        part->header.size = (uint32_t)size;
    }
    return true;
}

/* Packs of events stay until they are dropped, and all of them may be too much to hold. */
static bool copy_passages(struct trace_contents *contents, enum extent extent) {
    bool may_change =
        contents->header.compactor == COMPACTOR_RUNNING || contents->slot_count <= SLOTS_BEFORE_A_COMPACTOR;
    bool needs_file = false;
    FOR_EACH (passage, contents->passages) {
        bool is_bulk = passage->piece.header.kind == SLOT_EVENTS && extent == EXTENT_EVERYTHING;
        if (!may_change || is_bulk)
            needs_file = true;
        else if (!copy_passage(contents, passage))
            return false;
    }
    if (needs_file) return true;
    close(contents->fd); /* a run may have more traces than a process may have files */
    contents->fd = -1;
    return true;
}

static void forget_plan(struct trace_contents *contents) {
    FOR_EACH (passage, contents->passages) free(passage->copy);
    contents->passages.count = contents->slot_count = 0;
    contents->ending = NULL;
    free_pieces(&contents->pieces);
}

bool open_contents(struct trace_contents *contents, const char *path, enum extent extent) {
    return open_contents_of(contents, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), extent);
}

/* The compactor lets go of the spool once it has written the last records of a process that was killed. */
static void await_last_records(const struct trace_header *header) {
    enum { PATIENCE_MS = 2000 };
    for (int waited = 0; waited < PATIENCE_MS && has_spool(header) && !trace_process_is_alive(header); waited++)
        sleep_ms(1);
}

bool open_contents_of(struct trace_contents *contents, int fd, enum extent extent) {
    *contents = (struct trace_contents){.extent = extent, .fd = fd};
    if (!read_header(contents)) return false;
    if (extent == EXTENT_HEADER) return true;
    await_last_records(&contents->header);
    for (int i = 0; i < MAX_OPENINGS && list_pieces(&contents->pieces, contents->fd, &contents->header); i++) {
        if (extent == EXTENT_LAST_PIECE)
            plan_last_piece(contents);
        else if (extent == EXTENT_STARTUP)
            add_events(contents, 0, contents->header.startup_end ? contents->header.startup_end : UINT64_MAX);
        else
            plan_whole_reading(contents, extent);
        if (copy_passages(contents, extent)) return true;
        forget_plan(contents);
    }
    return refuse(contents, "it changes too fast to be read");
}

bool has_summary(const struct trace_contents *contents) {
    FOR_EACH (passage, contents->passages)
        if (passage->piece.header.kind == SLOT_SUMMARY) return true;
    return false;
}

void close_contents(struct trace_contents *contents) {
    forget_plan(contents);
    free(contents->passages.items);
    contents->passages.items = NULL;
    if (contents->fd >= 0) close(contents->fd);
    contents->fd = -1;
}
