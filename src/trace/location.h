/* Where traces are kept and what they are called. */
#ifndef VRAMTRACE_TRACE_LOCATION_H
#define VRAMTRACE_TRACE_LOCATION_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define DEFAULT_TRACE_ROOT "vramtrace-out"
#define REPORT_SUFFIX "report.txt"

/* Carries a launch from its first process to the others, as "ID:DEFAULT_FOLDER". */
#define LAUNCH_VARIABLE "VRAMTRACE_LAUNCH"

/* And the command of that first process, as own_invocation gives it. */
#define LAUNCHER_VARIABLE "VRAMTRACE_LAUNCHER"

struct launch {
    uint64_t id;
    char default_folder[PATH_MAX];
};

struct launch_text {
    char text[PATH_MAX + 24];
};

/* Starts a launch whose default folder is under the working folder. */
void launch_begin(struct launch *launch);
bool launch_parse(const char *text, struct launch *launch);
void launch_format(const struct launch *launch, struct launch_text *text);

/* Hands the launch to the processes that this one starts. */
void launch_export(const struct launch *launch);

/* For a trace's header. It changes when the folder is renamed. */
uint64_t mark_of_folder(const char *folder);

/* Joins a relative path to the working folder, which the job may later leave. */
bool absolute_path(const char *path, char absolute[PATH_MAX]);

/* Like mkdir -p. Returns 1 if it made the folder, 0 if that existed, and -1 with errno set. */
int make_folders(const char *path);

/* Leaves a .gitignore in the folder that holds this default one, unless there is one. */
void keep_out_of_git(const char *default_folder);

/* Replaces what does not belong in a file's name. */
void make_plain_name(char *name);

/* A pid recurs after exec, in containers and over time, so its traces are numbered from 0. */
bool trace_path(char path[PATH_MAX], const char *folder, pid_t pid, unsigned number);

bool is_trace_name(const char *name);

#endif
