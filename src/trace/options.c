#include "trace/options.h"

#include <stddef.h>
#include <strings.h>

const char *const stack_mode_names[] = {"auto", "all", "python", "none", NULL};
const char *const write_mode_names[] = {"auto", "mapped", "plain", NULL};

int find_choice(const char *const *names, const char *text) {
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], text) == 0) return i;
    return -1;
}
