#include "run/each_process.h"

#include "run/moments.h"
#include "run/neighbours.h"
#include "run/outlines.h"

struct stop {
    const struct process_outline *outline;
    struct process *process; /* while it or one that shares a card with it is still to be visited */
    size_t last_neighbour;
};

struct walk {
    const struct run *run;
    ARRAY(struct stop) stops;
};

static int by_host_and_rank(const void *a, const void *b) {
    const struct process_outline *first = ((const struct stop *)a)->outline,
                                 *second = ((const struct stop *)b)->outline;
    return compare_hosts_and_ranks(&first->file->header, first->rank, &second->file->header, second->rank);
}

static void arrive_at(const struct run *run, struct stop *stop) {
    struct trace_contents contents;
    if (stop->process || !open_file_of(run, stop->outline->file, &contents)) return;
    stop->process = survey_contents(stop->outline->file->path, &contents, &run->options->boundary);
    load_places(stop->process);
    play_to_moment(run, stop->process);
    complete_neighbours(stop->process);
}

static void load_with_neighbours(const struct walk *walk, size_t at) {
    struct stop *stops = walk->stops.items;
    for (size_t other = at; other < walk->stops.count; other++) {
        if (other != at && !share_a_card(stops[at].outline, stops[other].outline)) continue;
        arrive_at(walk->run, &stops[other]);
        stops[at].last_neighbour = other;
    }
}

static void join_those_at_hand(const struct walk *walk, const struct process *process) {
    struct run at_hand = {.subject = walk->run->subject, .incident = walk->run->incident};
    PUSH(at_hand.processes, at_hand.subject);
    FOR_EACH (stop, walk->stops)
        if (stop->process) PUSH(at_hand.processes, stop->process);
    join_neighbours(&at_hand, process);
    free(at_hand.processes.items);
}

static void leave(const struct walk *walk, size_t at) {
    for (struct stop *stop = walk->stops.items; stop <= walk->stops.items + at; stop++) {
        if (!stop->process || stop->last_neighbour > at) continue;
        free_process(stop->process);
        stop->process = NULL;
    }
}

void for_each_process(const struct run *run, void (*visit)(const struct process *, void *context), void *context) {
    FOR_EACH (process, run->processes)
        if (!run->outlines.count || *process == run->subject) visit(*process, context);
    struct walk walk = {.run = run};
    FOR_EACH (outline, run->outlines)
        if (!is_outline_of(outline, run->subject)) PUSH(walk.stops, (struct stop){.outline = outline});
    SORT(walk.stops, by_host_and_rank);
    for (size_t at = 0; at < walk.stops.count; at++) {
        load_with_neighbours(&walk, at);
        const struct process *process = walk.stops.items[at].process;
        if (process) {
            join_those_at_hand(&walk, process);
            visit(process, context);
        }
        leave(&walk, at);
    }
    free(walk.stops.items);
}
