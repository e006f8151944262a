#include "sim/redirect/redirect.h"

#include "base/text.h"
#include "sim/common/state.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct origin found;

static void note_preload(const char *list) {
    char *entries = strdup(list), *end = found.preload = calloc(strlen(list) + 2, 1);
    for (char *rest = entries, *entry; end && (entry = strsep(&rest, ": "));)
        if (starts_with(basename(entry), "libvramtrace") || starts_with(basename(entry), "libcudart-sim"))
            end = stpcpy(stpcpy(end, ":"), entry);
    free(entries);
}

/* The strings are copied, since a job that sets its title writes over them. */
static void note_origin(void) {
    Dl_info self;
    if (!dladdr(&found, &self)) return;
    snprintf(found.folder, sizeof found.folder, "%s", self.dli_fname);
    char *slash = strrchr(found.folder, '/');
    const char *preload = getenv("LD_PRELOAD");
    if (!slash || !preload) return;
    *slash = '\0';
    note_preload(preload);
    size_t count = 0;
    for (char **entry = environ; *entry && count + 1 < COUNT(found.variables); entry++) {
        char *copy = starts_with(*entry, "VRAMTRACE_") ? strdup(*entry) : NULL;
        if (copy) found.variables[count++] = copy;
        if (copy && found.preload && starts_with(copy, SIM_FOLDER_VARIABLE "=")) found.state = strchr(copy, '=') + 1;
    }
}

const struct origin *origin(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, note_origin);
    return &found;
}

__attribute__((constructor)) static void start(void) { origin(); }
