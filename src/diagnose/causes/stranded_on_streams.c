/* PyTorch caches memory for each stream apart, so what one stream has freed is of no use to another. */
#include "diagnose/rule.h"

enum { FEWEST_STREAMS = 3 };

struct stream_room {
    uint64_t stream, free;
};

/* Counts wholly free segments, or else the free parts of all that are not the request's stream's. */
static unsigned count_streams(const struct card_state *state, const struct incident *request, uint64_t *stranded) {
    ARRAY(struct stream_room) streams = {0};
    FOR_EACH (segment, state->segments) {
        if (segment->is_private || !segment->stream ||
            (request ? segment->stream == request->stream : segment->block_count > 0))
            continue;
        size_t at = 0;
        while (at < streams.count && streams.items[at].stream != segment->stream) at++;
        if (at == streams.count) PUSH(streams, (struct stream_room){segment->stream, 0});
        streams.items[at].free += segment->free;
        *stranded += segment->free;
    }
    unsigned count = 0;
    FOR_EACH (each, streams) count += each->free > *stranded / streams.count / 4;
    free(streams.items);
    return count;
}

unsigned count_idle_streams(const struct card_state *state) {
    uint64_t idle = 0;
    unsigned count = count_streams(state, NULL, &idle);
    return count >= FEWEST_STREAMS ? count : 0;
}

bool stranded_on_streams_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (!(failure->incident->flags & MEMORY_FROM_BLOCKS) || !failure->incident->stream) return false;
    uint64_t stranded = 0;
    unsigned count = count_streams(state, failure->incident, &stranded);
    if (!is_share(stranded, failure, 20) || stranded < state->cached_free / 3 * 2 ||
        state->largest_free < failure->request || state->roomiest->stream == failure->incident->stream)
        return false;
    const struct site_usage *top = BLAME_BY(report, failure->process, state, pinned_free);
    if (!top) return false;
    conclude(report, CAUSE_IDLE_CACHE,
             "%s is free in PyTorch's cache, but belongs to %u other stream%s, and tensors from %s keep it there.",
             SIZE(stranded), count, plural(count), SITE(top->site));
    clear_the_request(report, failure);
    PROPOSE(report, one_stream, AT(top->stack), .saving = stranded);
    return true;
}
