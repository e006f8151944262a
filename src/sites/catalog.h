/* A trace's definitions and properties. Entry 0 of each table is the empty one, and every stored id is in range. */
#ifndef VRAMTRACE_SITES_CATALOG_H
#define VRAMTRACE_SITES_CATALOG_H

#include "base/memory.h"
#include "trace/reader.h"

struct catalog {
    ARRAY(char *) strings;
    ARRAY(char *) replaced; /* strings that have been masked, to which pointers may remain */
    ARRAY(struct python_frame_record) python;
    ARRAY(struct native_frame_record) native;
    ARRAY(struct stack_record) stacks;
    ARRAY(uint32_t) skipped_runs; /* by stack: its innermost calls of the interpreter that were the simulator's */
    ARRAY(struct module_record) modules;
    ARRAY(struct shape_record) shapes;
    ARRAY(struct property_record) properties;
    struct {
        uint64_t first, last;
        bool is_set;
    } values[PROPERTY_COUNT];
    uint64_t unseen; /* enum sight */
    ARRAY(struct symbol_record) symbols;
    ARRAY(struct source_record) sources;
    ARRAY(struct card_process_record) commands; /* of neighbours */
    ARRAY(struct exception_record) exceptions;
    bool is_from_here;        /* so that a file at one of its paths may be the job's */
    uint64_t sources_read_at; /* a file that changed later is not what the job ran */
};

void catalog_init(struct catalog *);
void catalog_add(struct catalog *, const struct record *);
void catalog_free(struct catalog *);

static inline const char *catalog_text(const struct catalog *catalog, uint64_t id) {
    return catalog->strings.items[id < catalog->strings.count ? id : 0];
}

/* The id of a string that catalog_text returned. */
uint64_t catalog_text_id(const struct catalog *, const char *text);

static inline uint32_t catalog_stack_id(const struct catalog *catalog, uint64_t id) {
    return id < catalog->stacks.count ? (uint32_t)id : 0;
}

static inline uint32_t catalog_shape_id(const struct catalog *catalog, uint64_t id) {
    return id < catalog->shapes.count ? (uint32_t)id : 0;
}

/* The value when it was first or last recorded, or NULL. */
const char *first_property(const struct catalog *, enum property key);
const char *last_property(const struct catalog *, enum property key);

/* Its type and message, or NULL. */
const char *uncaught_exception(const struct catalog *);

/* The latest text that the trace has for the line, or NULL. */
const char *stored_source(const struct catalog *, const char *file, int line);

/* A new string: where a path of the job's is seen from here, which differs while it runs in a container. */
char *path_from_here(const struct catalog *, const char *path);

/* 211 for PyTorch 2.11, and zero without PyTorch. Of a snapshot: the least that it can be. */
int torch_version(const struct catalog *);

static inline bool can_see(const struct catalog *catalog, enum sight sight) { return !(catalog->unseen & sight); }

#endif
