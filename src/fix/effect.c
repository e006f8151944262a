#include "fix/effect.h"

#include "base/hash.h"

static struct allocations read_allocations(const struct run *run, uint64_t end, uint64_t most) {
    struct allocations found = {0};
    if (!run->subject) return found;
    struct trace_reader reader;
    reopen_trace(&reader, run->subject);
    end = MINIMUM(end, run->subject->records);
    for (struct record record; reader.position < end && found.count < most && trace_read(&reader, &record);)
        if (record.type == RECORD_BLOCK)
            found = (struct allocations){found.count + 1, hash_mix(found.hash, record.block.size)};
    trace_reader_close(&reader);
    return found;
}

struct allocations allocations_that_count(const struct run *run) {
    uint64_t end = run->incident ? run->incident->position : run->device ? run->device->peak_position + 1 : 0;
    return read_allocations(run, end, UINT64_MAX);
}

/* A job that is not in PyTorch has no blocks, and so nothing is known of it. */
bool begins_with_allocations(const struct run *run, struct allocations first) {
    struct allocations own = read_allocations(run, UINT64_MAX, first.count);
    return own.count && own.count == first.count && own.hash == first.hash;
}

bool allocate_alike(const struct run *a, const struct run *b) {
    struct allocations first = read_allocations(a, UINT64_MAX, UINT64_MAX);
    return begins_with_allocations(a, read_allocations(b, UINT64_MAX, first.count));
}

/* The backward passes' nodes up to each of the first two steps. Zero for a step that was not seen. */
static void count_nodes_by_step(const struct process *process, uint64_t counts[2]) {
    struct trace_reader reader;
    reopen_trace(&reader, process);
    uint64_t nodes = 0;
    for (struct record record; !counts[1] && reader.position < process->records && trace_read(&reader, &record);) {
        nodes += record.type == RECORD_NODE_RUN;
        if (nodes > counts[0] && record.type == RECORD_NOTE &&
            strcmp(catalog_text(&process->catalog, record.note.text), "optimizer step") == 0)
            counts[counts[0] > 0] = nodes;
    }
    trace_reader_close(&reader);
}

/* With a closure, as under Lightning, a step's last pass comes after its note, so only the second count tells. */
bool accumulate_alike(const struct run *a, const struct run *b) {
    uint64_t first[2] = {0}, second[2] = {0};
    if (!a->subject || !b->subject) return false;
    count_nodes_by_step(a->subject, first);
    count_nodes_by_step(b->subject, second);
    return first[0] && first[0] == second[0] && (!first[1] || !second[1] || first[1] == second[1]);
}
