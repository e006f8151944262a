#include "trace/location.h"

#include "base/hash.h"
#include "base/system.h"
#include "trace/format.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

void make_plain_name(char *name) {
    for (; *name; name++)
        if (!isalnum((unsigned char)*name) && !strchr("-_.", *name)) *name = '_';
}

/* Hosts that start on their own meet in a folder named after something that they all know. */
static void name_run(char *name, size_t capacity) {
    static const char *const job_variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PMIX_NAMESPACE"};
    for (size_t i = 0; i < COUNT_OF(job_variables); i++) {
        const char *job = getenv(job_variables[i]);
        if (!job || !*job) continue;
        snprintf(name, capacity, "job-%s", job);
        return;
    }
    const char *address = getenv("MASTER_ADDR"), *port = getenv("MASTER_PORT");
    if (address && port)
        snprintf(name, capacity, "job-%s-%s", address, port);
    else
        snprintf(name, capacity, "%d", getpid());
}

void launch_begin(struct launch *launch) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    launch->id = hash_mix(hash_mix(hash_mix(0, now.tv_sec), now.tv_nsec), getpid());

    char name[128], relative[sizeof name + sizeof DEFAULT_TRACE_ROOT];
    name_run(name, sizeof name);
    make_plain_name(name);
    snprintf(relative, sizeof relative, DEFAULT_TRACE_ROOT "/%s", name);
    if (!absolute_path(relative, launch->default_folder)) snprintf(launch->default_folder, PATH_MAX, "%s", relative);
}

bool launch_parse(const char *text, struct launch *launch) {
    char *end;
    launch->id = strtoull(text, &end, 16);
    return end[0] == ':' && end[1] && snprintf(launch->default_folder, PATH_MAX, "%s", end + 1) < PATH_MAX;
}

void launch_format(const struct launch *launch, struct launch_text *text) {
    snprintf(text->text, sizeof text->text, "%" PRIx64 ":%s", launch->id, launch->default_folder);
}

void launch_export(const struct launch *launch) {
    struct launch_text text;
    launch_format(launch, &text);
    setenv(LAUNCH_VARIABLE, text.text, 1);
    unsetenv(LAUNCHER_VARIABLE);
}

uint64_t mark_of_folder(const char *folder) { return hash_bytes(basename(folder), strlen(basename(folder))) | 1; }

bool absolute_path(const char *path, char absolute[PATH_MAX]) {
    size_t length = 0;
    if (*path != '/') {
        if (!getcwd(absolute, PATH_MAX - 1)) return false;
        length = strlen(absolute);
        if (length > 1) absolute[length++] = '/';
    }
    errno = ENAMETOOLONG;
    return (size_t)snprintf(absolute + length, PATH_MAX - length, "%s", path) < PATH_MAX - length;
}

int make_folders(const char *path) {
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    int reason = 0; /* the first one: whatever lies below a folder that could not be made is merely missing */
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent, 0777) != 0 && !reason && errno != EEXIST) {
            reason = errno;
            if (access(parent, F_OK) == 0) reason = 0;
        }
        *slash = '/';
    }
    if (mkdir(path, 0777) == 0) return 1;
    struct stat status;
    if (!reason) reason = errno == EEXIST ? ENOTDIR : errno;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) return 0;
    errno = reason;
    return -1;
}

void keep_out_of_git(const char *default_folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s.gitignore", (int)(basename(default_folder) - default_folder), default_folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return;
    if (write(fd, "*\n", 2) != 2) unlink(path);
    close(fd);
}

bool trace_path(char path[PATH_MAX], const char *folder, pid_t pid, unsigned number) {
    struct utsname system;
    uname(&system);
    make_plain_name(system.nodename);
    char suffix[16] = "";
    if (number) snprintf(suffix, sizeof suffix, ".%u", number);
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/%s-%d%s" TRACE_SUFFIX, folder, system.nodename, pid, suffix) < PATH_MAX;
}

bool is_trace_name(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, TRACE_SUFFIX) == 0;
}
