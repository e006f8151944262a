/* These run between vfork and exec, so they allocate only on the stack. */
#include "sim/redirect/redirect.h"

#include "base/text.h"
#include "sim/common/calls.h"
#include "sim/common/original.h"

#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

enum way { EXECVE, EXECVPE, FEXECVE, SPAWN, SPAWNP, WAYS };

struct start {
    enum way way;
    const char *program;
    char *const *arguments;
    int file;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static void *original_of(enum way way) {
    static const char *const names[WAYS] = {"execve", "execvpe", "fexecve", "posix_spawn", "posix_spawnp"};
    static void *_Atomic cache[WAYS];
    return find_original(&cache[way], names[way], NULL);
}

__attribute__((constructor)) static void find_originals(void) {
    for (enum way way = 0; way < WAYS; way++) original_of(way);
}

static int start_as_asked(const struct start *start, char *const *environment) {
    void *original = original_of(start->way);
    if (start->way == FEXECVE) return ((__typeof__(fexecve) *)original)(start->file, start->arguments, environment);
    if (start->way < SPAWN) return ((__typeof__(execve) *)original)(start->program, start->arguments, environment);
    return ((__typeof__(posix_spawn) *)original)(start->pid, start->program, start->actions, start->attributes,
                                                 start->arguments, environment);
}

/* The name ends with its "=", and may have a value after it. */
static const char *value_in(char *const *environment, const char *name) {
    size_t length = strcspn(name, "=") + 1;
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0) return *environment + length;
    return NULL;
}

static void write_search_path(char *out, const char *given) {
    const char *folder = origin()->folder;
    size_t length = strlen(folder);
    char *end = stpcpy(out, "LD_LIBRARY_PATH=");
    if (starts_with(given, origin()->state) || (starts_with(given, folder) && strchr(":", given[length])))
        stpcpy(end, given);
    else
        stpcpy(stpcpy(stpcpy(end, folder), *given ? ":" : ""), given);
}

/* A job that has hidden our folder, as a container does, must have put the libraries on its own search path. */
static void drop_hidden_folder(char *list) {
    size_t length = strlen(origin()->folder);
    if (access(origin()->folder, F_OK) == 0) return;
    for (char *at = list; (at = strstr(at, origin()->folder)) && at[length] == '/';)
        memmove(at, at + length + 1, strlen(at + length));
}

/* A list that names the recorder was written with vramtrace in mind, and leaves the runtimes out on purpose. */
static void write_preload(char *out, const char *given) {
    const char *missing = origin()->preload + !*given;
    if (strstr(given, "libvramtrace.so")) missing = ":" SIM_REDIRECT;
    stpcpy(stpcpy(stpcpy(out, "LD_PRELOAD="), given), strstr(given, SIM_REDIRECT) ? "" : missing);
    drop_hidden_folder(out);
}

static int start_in_run(struct start start, char *const *given, bool was_cleared) {
    const struct origin *ours = origin();
    const char *given_path = value_in(given, "LD_LIBRARY_PATH=") ?: "",
               *given_preload = value_in(given, "LD_PRELOAD=") ?: "";
    size_t count = 0;
    while (given && given[count]) count++;
    enum { NAME_ROOM = 64 };
    char path[strlen(given_path) + strlen(ours->folder) + NAME_ROOM], smi[strlen(ours->folder) + NAME_ROOM];
    char preload[strlen(given_preload) + strlen(ours->preload) + NAME_ROOM];
    char *environment[count + COUNT(ours->variables) + 2], **end = environment;
    write_search_path(*end++ = path, given_path);
    write_preload(*end++ = preload, given_preload);
    for (size_t i = 0; i < count; i++)
        if (!starts_with(given[i], "LD_LIBRARY_PATH=") && !starts_with(given[i], "LD_PRELOAD=")) *end++ = given[i];
    for (char *const *variable = ours->variables; was_cleared && *variable; variable++)
        if (!value_in(given, *variable)) *end++ = *variable;
    *end = NULL;
    stpcpy(stpcpy(smi, ours->folder), "/" SIM_PROGRAMS "/" SIM_SMI);
    if (start.program && strcmp(basename(start.program), SIM_SMI) == 0) start.program = smi;
    return start_as_asked(&start, environment);
}

/* A run within this one has a simulator of its own, and the recorder's helpers need none. */
static int start_program(struct start start, char *const *given) {
    const char *state = value_in(given, SIM_FOLDER_VARIABLE "=");
    bool is_apart = !origin()->state || (state && strcmp(state, origin()->state) != 0) ||
                    (start.way == SPAWN && strcmp(basename(start.program), "vramtrace") == 0);
    return is_apart ? start_as_asked(&start, given) : start_in_run(start, given, !state);
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[]) {
    return start_program((struct start){EXECVE, path, .arguments = argv}, envp);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return start_program((struct start){EXECVPE, file, .arguments = argv}, envp);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[]) {
    return start_program((struct start){FEXECVE, .arguments = argv, .file = fd}, envp);
}

EXPORT int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }
EXPORT int execvp(const char *file, char *const argv[]) { return execvpe(file, argv, environ); }

static int start_listed(enum way way, const char *program, const char *first, va_list rest, bool has_environment) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *)) count++;
    va_end(counted);
    char *arguments[count];
    for (size_t i = 0; i < count; i++) arguments[i] = i ? va_arg(rest, char *) : (char *)first;
    return start_program((struct start){way, program, .arguments = arguments},
                         has_environment ? va_arg(rest, char **) : environ);
}

#define LISTED(name, way, has_environment)                                \
    EXPORT int name(const char *path, const char *arg, ...) {             \
        va_list rest;                                                     \
        va_start(rest, arg);                                              \
        int result = start_listed(way, path, arg, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

LISTED(execl, EXECVE, false)
LISTED(execle, EXECVE, true)
LISTED(execlp, EXECVPE, false)

#define SPAWNING(name, way)                                                                        \
    EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) { \
        return start_program((struct start){way, path, argv, -1, pid, actions, attributes}, envp); \
    }

SPAWNING(posix_spawn, SPAWN)
SPAWNING(posix_spawnp, SPAWNP)
