#include "run/tour.h"

#include "run/crowd.h"
#include "run/moments.h"
#include "run/neighbours.h"

struct stop {
    const struct glimpse *glimpse;
    struct process *process; /* while it or one that shares a card with it is still to be visited */
    size_t last_neighbour;
};

struct tour {
    const struct run *run;
    ARRAY(struct stop) stops;
};

static int by_host_and_rank(const void *a, const void *b) {
    const struct glimpse *first = ((const struct stop *)a)->glimpse, *second = ((const struct stop *)b)->glimpse;
    return compare_hosts_and_ranks(&first->file->header, first->rank, &second->file->header, second->rank);
}

static void arrive_at(const struct run *run, struct stop *stop) {
    struct trace_contents contents;
    if (stop->process || !open_file_of(run, stop->glimpse->file, &contents)) return;
    stop->process = survey_contents(stop->glimpse->file->path, &contents, &run->options->boundary);
    load_places(stop->process);
    play_to_moment(run, stop->process);
    complete_neighbours(stop->process);
}

static void load_with_neighbours(const struct tour *tour, size_t at) {
    struct stop *stops = tour->stops.items;
    for (size_t other = at; other < tour->stops.count; other++) {
        if (other != at && !share_a_card(stops[at].glimpse, stops[other].glimpse)) continue;
        arrive_at(tour->run, &stops[other]);
        stops[at].last_neighbour = other;
    }
}

static void join_those_at_hand(const struct tour *tour, const struct process *process) {
    struct run at_hand = {.subject = tour->run->subject, .incident = tour->run->incident};
    PUSH(at_hand.processes, at_hand.subject);
    FOR_EACH (stop, tour->stops)
        if (stop->process) PUSH(at_hand.processes, stop->process);
    join_neighbours(&at_hand, process);
    free(at_hand.processes.items);
}

static void leave(const struct tour *tour, size_t at) {
    for (struct stop *stop = tour->stops.items; stop <= tour->stops.items + at; stop++) {
        if (!stop->process || stop->last_neighbour > at) continue;
        free_process(stop->process);
        stop->process = NULL;
    }
}

void tour_processes(const struct run *run, void (*visit)(const struct process *, void *context), void *context) {
    FOR_EACH (process, run->processes)
        if (!run->crowd.count || *process == run->subject) visit(*process, context);
    struct tour tour = {.run = run};
    FOR_EACH (glimpse, run->crowd)
        if (!is_glimpse_of(glimpse, run->subject)) PUSH(tour.stops, (struct stop){.glimpse = glimpse});
    SORT(tour.stops, by_host_and_rank);
    for (size_t at = 0; at < tour.stops.count; at++) {
        load_with_neighbours(&tour, at);
        const struct process *process = tour.stops.items[at].process;
        if (process) {
            join_those_at_hand(&tour, process);
            visit(process, context);
        }
        leave(&tour, at);
    }
    free(tour.stops.items);
}
