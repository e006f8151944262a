/* Notes where a job on trial gets its settings: the files that it opens, and through options.py what it parses. */
#include "base/embed.h"
#include "sim/common/calls.h"
#include "sim/probe/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

/* Of a library's Python, only what it ships as configuration. */
static bool may_hold_settings(const char *path) {
    static const char *const endings[] = {".yaml", ".yml", ".json", ".toml", ".cfg",  ".ini",   ".conf",
                                          ".gin",  ".env", ".sh",   ".bash", ".args", ".slurm", ".sbatch"};
    const char *ending = strrchr(path, '.');
    if (!ending) return false;
    if (strcmp(ending, ".py") == 0 || strcmp(ending, ".pyc") == 0)
        return strstr(path, "/configs/") || !(strstr(path, "-packages/") || strstr(path, "/lib/python3"));
    for (size_t i = 0; i < COUNT(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0) return true;
    return false;
}

void probe_note_opening(const char *path) {
    enum { MOST_NOTES = 4096 }; /* a data set may have a JSON file for each sample */
    static _Atomic unsigned notes;
    const char *folder = may_hold_settings(path) ? getenv(SETTINGS_VARIABLE) : NULL;
    char list[PATH_MAX], line[PATH_MAX + 1];
    int saved_errno = errno;
    if (folder && notes < MOST_NOTES && snprintf(list, sizeof list, "%s/opened", folder) < PATH_MAX &&
        realpath(path, line)) {
        int file = (int)syscall(SYS_openat, AT_FDCWD, list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        size_t length = strlen(line);
        line[length] = '\n';
        notes += write(file, line, length + 1) > 0;
        close(file);
    }
    errno = saved_errno;
}

EMBED_SCRIPT(options_script, "src/sim/probe/options.py");

static int on_audit(const char *event, UNUSED void *arguments, UNUSED void *data) {
    static bool has_begun;
    if (has_begun || strncmp(event, "cpython.run_", strlen("cpython.run_")) != 0) return 0;
    has_begun = true;
    void *builtins = PYTHON(void *, PyImport_AddModule, const char *)("builtins");
    if (!PYTHON(void *, PyObject_CallMethod, void *, const char *, const char *, ...)(builtins, "exec", "s{}",
                                                                                      options_script))
        PYTHON(void, PyErr_Clear, void)();
    return 0;
}

/* A job may parse its options before it imports PyTorch, after which trial.py runs. */
__attribute__((constructor)) static void await_python(void) {
    int (*add_hook)(__typeof__(on_audit) *, void *) = PYTHON(int, PySys_AddAuditHook, __typeof__(on_audit) *, void *);
    if (add_hook && getenv(SETTINGS_VARIABLE)) add_hook(on_audit, NULL);
}
