#include "run/neighbours.h"

#include "base/command.h"
#include "base/system.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_COMMAND = 160, PATIENCE_MS = 250, MOST_STUCK = 4 };

struct reading {
    uint64_t pid, start_ticks;
    char name[PROCESS_NAME_SIZE], command[LONGEST_COMMAND];
    bool is_done;
};

/* Never freed, as a thread may be stuck on one. */
static ARRAY(struct reading *) readings;

static void *read_process(void *data) {
    struct reading *reading = data;
    process_name((pid_t)reading->pid, reading->name);
    reading->start_ticks = process_start_ticks((pid_t)reading->pid);
    process_command((pid_t)reading->pid, NULL, reading->command, sizeof reading->command);
    return NULL;
}

static const struct reading *find_reading(uint64_t pid) {
    FOR_EACH (reading, readings)
        if ((*reading)->pid == pid) return *reading;
    return NULL;
}

static const struct reading *take_reading(uint64_t pid) {
    static unsigned stuck;
    if (find_reading(pid)) return find_reading(pid);
    struct reading *reading = NEW(struct reading);
    reading->pid = pid;
    PUSH(readings, reading);
    pthread_t thread;
    if (stuck == MOST_STUCK || pthread_create(&thread, NULL, read_process, reading) != 0) return reading;
    uint64_t deadline = wall_clock_ms() + PATIENCE_MS;
    reading->is_done =
        pthread_timedjoin_np(thread, NULL,
                             &(struct timespec){(time_t)(deadline / 1000), (long)(deadline % 1000) * 1000000}) == 0;
    if (!reading->is_done) pthread_detach(thread);
    stuck += !reading->is_done;
    return reading;
}

bool has_read_a_neighbour(const struct trace_header *header) {
    FOR_EACH (reading, readings)
        if ((*reading)->pid != header->pid && (*reading)->is_done && *(*reading)->command) return true;
    return false;
}

static bool shares_our_pids(const struct trace_header *header) { return header->pid_space == pid_space(); }

void remember_neighbours(const char *trace) {
    struct trace_reader reader;
    if (trace_reader_open(&reader, trace, EXTENT_LAST_PIECE) && shares_our_pids(&reader.own_contents->header))
        for (struct record record; trace_read(&reader, &record);)
            if (record.type == RECORD_CARD_PROCESS) take_reading(record.card_process.pid);
    trace_reader_close(&reader);
}

/* Its pid may be another process's by now. */
static bool is_same_process(const struct reading *reading, const struct trace_header *header, const char *name,
                            uint64_t seen_at) {
    if (!reading->is_done || !reading->start_ticks || strcmp(reading->name, name) != 0) return false;
    double later_ms =
        ((double)reading->start_ticks - (double)header->start_ticks) * 1000 / (double)sysconf(_SC_CLK_TCK);
    return (double)header->process_start_time + later_ms <= (double)seen_at + 1000;
}

static void complete(const struct process *process, struct card_view *card) {
    const struct catalog *catalog = &process->catalog;
    FOR_EACH (neighbour, card->neighbours) {
        if (!*neighbour->command) continue;
        FOR_EACH (stored, catalog->commands)
            if (stored->pid == neighbour->pid) neighbour->command = catalog_text(catalog, stored->command);
        if (process->header.has_appendix || !shares_our_pids(&process->header)) continue;
        const struct reading *reading = take_reading(neighbour->pid);
        if (is_same_process(reading, &process->header, neighbour->command, card->time) && *reading->command)
            neighbour->command = reading->command;
    }
}

void complete_neighbours(struct process *process) {
    FOR_EACH_DEVICE (device, process) {
        complete(process, &device->peak.card);
        complete(process, &device->moment.card);
        complete(process, &device->end.card);
    }
}

static void add_command(struct appendix *appendix, const struct reading *reading) {
    uint64_t command = appendix_string(appendix, reading->command);
    APPENDIX_ADD(appendix, RECORD_CARD_PROCESS, card_process, .pid = reading->pid, .command = command,
                 .is_command_only = true);
}

static void add_commands(struct appendix *appendix, const struct card_view *card) {
    FOR_EACH (neighbour, card->neighbours) {
        const struct reading *reading = find_reading(neighbour->pid);
        if (reading && neighbour->command == reading->command) add_command(appendix, reading);
    }
}

/* With no view of the card to go by, any process that the trace lists may be in a later report. */
static void add_listed_commands(struct appendix *appendix, const struct process *process) {
    ARRAY(uint64_t) added = {0};
    struct trace_reader reader;
    reopen_trace(&reader, process);
    for (struct record record; reader.position < process->records && trace_read(&reader, &record);) {
        const struct card_process_record *listed = &record.card_process;
        if (record.type != RECORD_CARD_PROCESS && record.type != RECORD_NEIGHBOUR) continue;
        const char *name = catalog_text(&process->catalog, listed->command);
        bool is_wanted = *name && listed->pid != process->header.pid;
        FOR_EACH (pid, added) is_wanted &= *pid != listed->pid;
        const struct reading *reading = is_wanted ? take_reading(listed->pid) : NULL;
        if (!reading || !is_same_process(reading, &process->header, name, reader.time) || !*reading->command) continue;
        add_command(appendix, reading);
        PUSH(added, listed->pid);
    }
    trace_reader_close(&reader);
    free(added.items);
}

void add_neighbour_commands(struct appendix *appendix, const struct process *process) {
    bool was_played_back = false;
    FOR_EACH_DEVICE (device, process) {
        was_played_back |= device->peak.is_taken;
        add_commands(appendix, &device->peak.card);
        add_commands(appendix, &device->moment.card);
        add_commands(appendix, &device->end.card);
    }
    if (!was_played_back && shares_our_pids(&process->header)) add_listed_commands(appendix, process);
}
