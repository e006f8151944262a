#include "record/core/start.h"

#include "base/command.h"
#include "base/system.h"
#include "record/core/bus_guard.h"
#include "record/core/events.h"
#include "record/core/fork_gate.h"
#include "record/core/helpers.h"
#include "record/core/loader.h"
#include "record/core/private_commands.h"
#include "record/core/recorder.h"
#include "record/core/settings.h"
#include "trace/attachment.h"
#include "trace/header.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void in_forked_child(void) {
    after_fork_in_child();
    ANNOUNCE(fork);
    if (recorder_state != RECORDER_IDLE) ANNOUNCE(trace_dropped);
    recorder_forget();
    if (is_loaded_late()) recorder_state = RECORDER_OFF;
}

static void begin_process(void) {
    trace_note_exec(settings()->folder);
    pthread_atfork(before_fork, after_fork_in_parent, in_forked_child);
}

void prepare_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    settings(); /* may call the loader */
    prepare_bus_guard(abandon_mapping_at);
    pthread_once(&once, begin_process);
}

static void describe_process(uint64_t launch) {
    char text[PATH_MAX];
    process_command(SELF, settings()->start_folder, text, sizeof text);
    write_property(PROPERTY_COMMAND, text);
    write_property(PROPERTY_FOLDER, settings()->start_folder);
    char *invocation = own_invocation(settings()->start_folder);
    write_property(PROPERTY_INVOCATION, invocation);
    write_property(PROPERTY_LAUNCHER, settings()->launcher);
    keep_private_command(launch, invocation);
    keep_private_command(launch, settings()->launcher);
    free(invocation);
    snprintf(text, sizeof text, "%d", getppid());
    write_property(PROPERTY_PARENT, text);
    write_property(PROPERTY_STACKS, stack_mode_names[settings()->stacks]);
    write_environment(COPIED_AT_START);
}

static struct trace_header new_header(void) {
    struct trace_header header = {
        .magic = TRACE_MAGIC,
        .version = TRACE_VERSION,
        .size = sizeof header,
        .launch = settings()->launch.id,
        .start_time = wall_clock_ms(),
        .pid_space = pid_space(),
        .start_ticks = process_start_ticks(getpid()),
        .pid = (uint32_t)getpid(),
        .oom_kills = cgroup_oom_kills(),
    };
    gethostname(header.host, sizeof header.host - 1);
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    uint64_t boot_time = wall_clock_ms() - (uint64_t)up.tv_sec * 1000 - (uint64_t)up.tv_nsec / 1000000;
    header.process_start_time = boot_time + (header.start_ticks + 1) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    return header;
}

/* Returns an errno, or zero. */
static int begin_trace(const char *folder, struct trace_header *header) {
    if (settings()->folder_is_default && strcmp(folder, settings()->folder) == 0)
        header->default_folder = mark_of_folder(folder);
    int error = open_trace_file(folder, header, settings()->writes);
    if (error) return error;
    if (header->default_folder) keep_out_of_git(folder);
    stack_mode = settings()->stacks;
    describe_process(header->launch);
    return 0;
}

static void start_pruning(void) {
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s", settings()->folder);
    char *slash = strrchr(root, '/');
    if (!slash) return;
    *slash = '\0';
    start_helper("prune", root);
}

static bool open_trace(void) {
    struct trace_header header = new_header();
    warn_of_bad_settings();
    const char *folder = settings()->folder;
    int made = make_folders(folder), error = made < 0 ? errno : begin_trace(folder, &header);
    if (error) warn("cannot write a trace in %s: %s. The job runs on, unrecorded.", folder, strerror(error));
    tell_supervisor(settings()->supervisor, error);
    if (!error && made && settings()->folder_is_default) start_pruning();
    return !error;
}

bool start_recording(void) {
    if (recorder_state == RECORDER_IDLE && !this_thread.locked) {
        prepare_process(); /* may call the loader */
        lock_for_start();
        if (recorder_state == RECORDER_IDLE) recorder_state = open_trace() ? RECORDER_ON : RECORDER_OFF;
        unlock_after_start();
    }
    return is_recording();
}

int start_attached_trace(const struct attach_request *request) {
    struct trace_header header = new_header();
    header.launch = request->launch;
    header.pid = (uint32_t)request->pid;
    header.pid_space = request->pid_space;
    header.start_ticks = request->start_ticks;
    header.is_attached = true;
    ANNOUNCE(trace_dropped);
    set_bus_blocked(false); /* this is a thread of our own */
    lock_for_start();
    int error = make_folders(request->folder) < 0 ? errno : begin_trace(request->folder, &header);
    if (!error) {
        DEFINE(RECORD_STACK, stack, .is_before_attach = true);
        if (request->root[0]) write_property(PROPERTY_ROOT, request->root);
        recorder_state = RECORDER_ON;
    }
    unlock_after_start();
    set_bus_blocked(true);
    return error;
}
