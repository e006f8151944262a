/* The beginnings of a module's path, such as model.layers[*].mlp.up. Each gives a length. */
#ifndef VRAMTRACE_STATE_MODULE_PATH_H
#define VRAMTRACE_STATE_MODULE_PATH_H

#include "base/text.h"

/* model */
static inline size_t model_length(const char *path) { return strcspn(path, ".["); }

/* model.layers */
static inline size_t layers_length(const char *path) { return strcspn(path, "["); }

/* model.layers[*].mlp, or three parts of a path with no repeated block. */
static inline size_t block_part_length(const char *path) {
    enum { PARTS_WITHOUT_REPEAT = 3 };
    const char *repeat = strstr(path, "[*].");
    const char *end = repeat ? repeat + strlen("[*]") : path;
    for (int parts = repeat ? 1 : PARTS_WITHOUT_REPEAT; parts && *end; parts--) end = strchrnul(end + 1, '.');
    bool is_list_in_block = repeat && end - repeat > 6 && starts_with(end - 3, "[*]");
    return (size_t)(end - path) - (is_list_in_block ? 3 : 0);
}

#endif
