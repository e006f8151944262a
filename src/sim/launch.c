#include "sim/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"
#include "sim/options.h"
#include "sim/redirect/redirect.h"

/* PyTorch finds NVIDIA's libraries through RPATH, which only a preloaded library comes before. The driver and NVML are
 * loaded when a job asks for them, like the real ones. A trial has them from the start, so that no run path comes
 * first.
 *
 * LD_PRELOAD cannot hold a space, so such a folder is left to LD_LIBRARY_PATH. The runtimes go by second names for
 * that, because conda's python has an RPATH of its own, which applies to LD_PRELOAD too. */
static char *list_preloads(const char *folder, bool is_trial) {
    const char *const *names =
        TEXTS("libcudart-sim.so.13", "libcudart-sim.so.12", "libcudart-sim.so.11.0", "libcudart-sim.so.10.2",
              "libcudart-sim.so.10.0", "libcudart-sim.so.9.0", SIM_LIBRARIES, SIM_REDIRECT,
              is_trial ? "libvramtrace-lazy.so" : NULL, "libvramtrace-probe.so", SIM_DRIVER, SIM_NVML);
    bool is_bare = strchr(folder, ' ');
    char *list = NULL;
    for (; *names; names++)
        append_text(&list, "%s%s%s%s", list ? ":" : "", is_bare ? "" : folder, is_bare ? "" : "/", *names);
    return list;
}

static int create_file(const char *folder, const char *name) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX) return -1;
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool create_empty_file(const char *folder, const char *name) {
    int file = create_file(folder, name);
    return file >= 0 && close(file) == 0;
}

static bool create_state(const char *folder, const struct sim_settings *settings) {
    int file = create_file(folder, SIM_STATE_FILE);
    if (file < 0) return false;
    /* A full disk should fail here, not as SIGBUS inside the job. */
    errno = posix_fallocate(file, 0, sizeof(struct sim_state));
    struct sim_state *state =
        errno ? MAP_FAILED : mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (state == MAP_FAILED) return false;

    state->settings = *settings;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&state->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    munmap(state, sizeof *state);
    return create_empty_file(folder, SIM_PROCESS_LOCKS) && create_empty_file(folder, SIM_EXPORT_LOCKS);
}

static bool search_first(const char *variable, const char *folder, const char *suffix, const char *if_unset) {
    const char *old = getenv(variable) ?: if_unset;
    char *path = format_text("%s%s%s%s", folder, suffix, *old ? ":" : "", old);
    bool set = setenv(variable, path, 1) == 0;
    free(path);
    return set;
}

static bool search_for_libraries_in(const char *folder) { return search_first("LD_LIBRARY_PATH", folder, "", ""); }

/* The loader stops at an empty file, so this hides a real NVML as well as ours. */
static bool hide_nvml(const char *folder) {
    return create_empty_file(folder, SIM_NVML) && search_for_libraries_in(folder);
}

/* Autotuners see made-up timings, which real runs must not inherit. */
static bool keep_cache_in(const char *folder, const char *variable, const char *name) {
    char *path = format_text("%s/%s", folder, name);
    bool set = setenv(variable, path, 0) == 0;
    free(path);
    return set;
}

bool sim_start(const struct sim_config *config, const char *library_dir, struct sim_run *run, char *error_text,
               size_t error_size) {
    struct sim_error error = {error_text, error_size};
    struct sim_settings settings;
    char libraries[PATH_MAX], path[PATH_MAX + 32];
    *run = (struct sim_run){0};

    snprintf(path, sizeof path, "%s/%s", library_dir, SIM_DRIVER);
    if (access(path, R_OK) != 0 || !realpath(library_dir, libraries))
        return sim_refuse(error, "cannot find the simulated GPU: %s: %s", path, strerror(errno));
    if (strpbrk(libraries, ":;"))
        return sim_refuse(error, "cannot load the simulated GPU from %s: the path holds ':' or ';'", libraries);
    if (!sim_parse_settings(config, libraries, &settings, error)) return false;

    const char *temporary = getenv("TMPDIR");
    if (!temporary || *temporary != '/') temporary = "/tmp";
    snprintf(path, sizeof path, "%s/vramtrace-sim-XXXXXX", temporary);
    if (mkdtemp(path)) run->folder = strdup(path);
    run->preload = list_preloads(libraries, config->is_trial);
    if (run->folder && create_state(path, &settings) && setenv(SIM_FOLDER_VARIABLE, path, 1) == 0 &&
        search_for_libraries_in(libraries) && search_first("PATH", libraries, "/" SIM_PROGRAMS, "/bin:/usr/bin") &&
        keep_cache_in(path, "TRITON_CACHE_DIR", "triton") &&
        keep_cache_in(path, "TORCHINDUCTOR_CACHE_DIR", "torchinductor_sim") &&
        (settings.platform != PLATFORM_WSL || setenv("WSL_DISTRO_NAME", "simulated", 0) == 0) &&
        (settings.nvml != NVML_ABSENT || hide_nvml(path)))
        return true;
    sim_refuse(error, "cannot keep the simulated GPU's state in %s: %s", temporary, strerror(errno));
    sim_finish(run);
    return false;
}

void sim_finish(struct sim_run *run) {
    if (run->folder) remove_folder(run->folder);
    free(run->folder);
    free(run->preload);
    *run = (struct sim_run){0};
}
