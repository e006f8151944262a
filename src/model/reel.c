#include "model/reel.h"

#include "model/playback.h"

/* For all reels together. The rows come to about 6.5 MB of JSON. */
enum {
    STILL_BUDGET = 6000,
    BAND_BUDGET = 70000,
    HELD_BUDGET = 70000,
    LAYOUT_BUDGET = 50000,
    BLOCK_VISIT_BUDGET = 12000000
};
enum { RANK_OF_FAILURES = 12, RANK_ALWAYS_KEPT = 13, STILLS_IN_A_BUDGET = 6, FEWEST_ROWS = 16, BANDS_IN_A_STILL = 48 };

static size_t budget(const struct reel *reel, size_t whole) { return (size_t)(reel->share * (double)whole); }

static size_t still_limit(const struct reel *reel, size_t whole) {
    return MAXIMUM(budget(reel, whole) / STILLS_IN_A_BUDGET, (size_t)FEWEST_ROWS);
}

static void rank_crests(struct reel *reel) {
    const struct crests *crests = &reel->device->crests;
    for (const struct crest *crest = crests->items; crest < crests->items + crests->count; crest++)
        PUSH(reel->stills,
             (struct still){.position = crest->position, .in_use = crest->in_use, .reserved = crest->reserved});
    struct still *stills = reel->stills.items;
    for (size_t rank = 1, span = 2; span <= MAX_CRESTS; rank++, span *= 2) {
        for (size_t start = 0; start < reel->stills.count; start += span) {
            size_t highest = start;
            for (size_t i = start; i < start + span && i < reel->stills.count; i++)
                if (stills[i].in_use > stills[highest].in_use) highest = i;
            stills[highest].rank = (unsigned)rank;
        }
    }
}

static struct still *add_landmark(struct reel *reel, uint64_t position, unsigned rank) {
    size_t at = 0;
    while (at < reel->stills.count && reel->stills.items[at].position < position) at++;
    if (at == reel->stills.count || reel->stills.items[at].position != position) {
        PUSH(reel->stills, (struct still){0});
        struct still *stills = reel->stills.items;
        memmove(stills + at + 1, stills + at, (reel->stills.count - 1 - at) * sizeof *stills);
        stills[at] = (struct still){.position = position};
    }
    RAISE(reel->stills.items[at].rank, rank);
    return &reel->stills.items[at];
}

static size_t count_ranked(const struct reel *reel, unsigned rank) {
    size_t count = 0;
    FOR_EACH (still, reel->stills) count += still->rank >= rank;
    return count;
}

static void plan_stills(struct reel *reel) {
    const struct device *device = reel->device;
    reel->stand_ins = find_stand_ins(&reel->process->places);
    rank_crests(reel);
    FOR_EACH (incident, reel->process->incidents)
        if (!incident->is_error && incident->device == (int)device->index &&
            !is_summed_up(reel->process, incident->position))
            add_landmark(reel, incident->position, RANK_OF_FAILURES)->failure = incident;
    const struct step_sample *sample = device->steps.items;
    FOR_EACH (still, reel->stills) {
        if (!device->steps.count || !is_summed_up(reel->process, still->position)) continue;
        while (sample < &LAST(device->steps) && sample->position < still->position) sample++;
        still->sample = sample;
    }
    struct still *peak = add_landmark(reel, device->peak.position, RANK_ALWAYS_KEPT);
    peak->is_peak = true;
    peak->taken = &device->peak;
    struct still *shown = add_landmark(reel, shown_snapshot(device)->position, RANK_ALWAYS_KEPT);
    shown->is_shown = true;
    shown->taken = shown_snapshot(device);
    while (reel->band_rank < RANK_OF_FAILURES && count_ranked(reel, reel->band_rank) > budget(reel, STILL_BUDGET))
        reel->band_rank++;
}

/* A new array, one longer than the stills. */
static uint32_t *ranked_before(const struct reel *reel, unsigned rank) {
    uint32_t *before = allocate(reel->stills.count + 1, sizeof *before);
    for (size_t i = 0; i < reel->stills.count; i++) before[i + 1] = before[i] + (reel->stills.items[i].rank >= rank);
    return before;
}

static void thin(struct reel *reel) {
    RAISE(reel->held_rank, reel->band_rank);
    RAISE(reel->layout_rank, reel->band_rank);
    uint32_t *bands = ranked_before(reel, reel->band_rank);
    uint32_t *held = ranked_before(reel, reel->held_rank), *layout = ranked_before(reel, reel->layout_rank);
    thin_track(&reel->bands, bands);
    thin_track(&reel->held, held);
    thin_track(&reel->segments, layout);
    thin_track(&reel->pieces, layout);
    free(bands);
    free(held);
    free(layout);
}

static void keep_to_budget(struct reel *reel, size_t live_blocks) {
    while (reel->band_rank < RANK_ALWAYS_KEPT &&
           (track_size(&reel->bands) > budget(reel, BAND_BUDGET) ||
            live_blocks * (reel->stills.count >> reel->band_rank) > budget(reel, BLOCK_VISIT_BUDGET))) {
        reel->band_rank++;
        thin(reel);
    }
    while (reel->held_rank < RANK_ALWAYS_KEPT && track_size(&reel->held) > budget(reel, HELD_BUDGET)) {
        reel->held_rank++;
        thin(reel);
    }
    while (reel->layout_rank < RANK_ALWAYS_KEPT &&
           track_size(&reel->segments) + track_size(&reel->pieces) > budget(reel, LAYOUT_BUDGET)) {
        reel->layout_rank++;
        thin(reel);
    }
}

static void record_still(struct reel *reel, uint32_t index, const struct snapshot *snapshot) {
    struct still *still = &reel->stills.items[index];
    still->time = snapshot->time;
    still->step = snapshot->step;
    still->in_use = 0;
    FOR_EACH (holding, snapshot->holdings) still->in_use += holding->bytes;
    RAISE(still->reserved, still->in_use + snapshot->cached_free + snapshot->awaiting_streams + snapshot->pool_idle);
    still->cached_free = snapshot->cached_free;
    still->largest_free = snapshot->largest_free;
    still->segment_count = snapshot->segments.count;
    extend_track(&reel->bands, held_rows(snapshot, reel->stand_ins, BANDS_IN_A_STILL), index);
    if (still->rank >= reel->held_rank)
        extend_track(&reel->held, held_rows(snapshot, NULL, still_limit(reel, HELD_BUDGET)), index);
    if (still->rank >= reel->layout_rank) {
        struct rows segments = {0}, pieces = {0};
        layout_rows(snapshot, still_limit(reel, LAYOUT_BUDGET), &segments, &pieces);
        extend_track(&reel->segments, segments, index);
        extend_track(&reel->pieces, pieces, index);
    }
    keep_to_budget(reel, snapshot->blocks.count + snapshot->direct.count);
}

/* What each site held as the step began is known, and of the rest only how much there was at most. */
static void record_sample(struct reel *reel, uint32_t index) {
    struct still *still = &reel->stills.items[index];
    const struct step_sample *sample = still->sample;
    struct snapshot snapshot = {0};
    FOR_EACH (history, reel->device->histories) {
        struct block block = {.size = (*history)->at_steps[sample - reel->device->steps.items],
                              .stack = (*history)->stack,
                              .category = (uint8_t)place_of(reel->process, (*history)->stack)->category};
        if (block.size) PUSH(snapshot.direct, block);
    }
    struct rows bands = held_rows(&snapshot, reel->stand_ins, BANDS_IN_A_STILL);
    PUSH(bands.list,
         (struct row){.fields = {ORIGINS_OF_THE_REST + CATEGORY_OTHER, excess(sample->peak, sample->floor), 1}});
    extend_track(&reel->bands, bands, index);
    still->time = sample->time;
    still->step = sample->number;
    still->in_use = still->reserved = sample->peak;
    for (unsigned i = 0; i < TIMELINE_POINTS && reel->process->timeline_times[i] <= sample->time; i++)
        still->reserved = MAXIMUM(reel->device->reserved.points[i], sample->peak);
    free_snapshot(&snapshot);
}

static void take_still(struct reel *reel, uint32_t index, struct playback *playback) {
    const struct still *still = &reel->stills.items[index];
    if (still->taken) {
        record_still(reel, index, still->taken);
    } else if (still->sample && still->rank >= reel->band_rank) {
        record_sample(reel, index);
    } else if (still->rank >= reel->band_rank) {
        struct snapshot snapshot = revisit(playback, reel->device, still->position);
        record_still(reel, index, &snapshot);
        free_snapshot(&snapshot);
    }
}

static void drop_thinned_stills(struct reel *reel) {
    struct track *tracks[] = {&reel->bands, &reel->held, &reel->segments, &reel->pieces, NULL};
    for (struct track **track = tracks; *track; track++) finish_track(*track, (uint32_t)reel->stills.count);
    thin(reel);
    uint32_t *before = ranked_before(reel, reel->band_rank);
    for (struct track **track = tracks; *track; track++) {
        FOR_EACH (row, (*track)->ended.list) {
            row->first = before[row->first];
            row->end = before[row->end];
        }
    }
    free(before);
    size_t kept = 0;
    uint64_t reserved = 0;
    FOR_EACH (still, reel->stills) {
        RAISE(reserved, still->reserved);
        if (still->rank < reel->band_rank) continue;
        still->reserved = reserved;
        still->has_stacks = still->rank >= reel->held_rank && (still->taken || !still->sample);
        still->has_layout = still->rank >= reel->layout_rank && (still->taken || !still->sample);
        reel->stills.items[kept++] = *still;
        reserved = 0;
    }
    reel->stills.count = kept;
    RAISE(LAST(reel->stills).reserved, reserved);
}

static int largest_holder_first(const void *a, const void *b) {
    const struct reel_stack *first = a, *second = b;
    return first->most != second->most ? COMPARE(second->most, first->most) : COMPARE(first->stack, second->stack);
}

static void list_stacks(struct reel *reel) {
    size_t count = reel->process->catalog.stacks.count;
    uint64_t *most = allocate(count, sizeof *most);
    FOR_EACH (row, reel->held.ended.list)
        RAISE(most[row->fields[HELD_ORIGIN] / ORIGINS_PER_STACK], row->fields[HELD_BYTES] + 1);
    FOR_EACH (row, reel->bands.ended.list) RAISE(most[row->fields[HELD_ORIGIN] / ORIGINS_PER_STACK], 1);
    FOR_EACH (row, reel->pieces.ended.list) RAISE(most[row->fields[PIECE_ORIGIN] / ORIGINS_PER_STACK], 1);
    FOR_EACH (row, reel->segments.ended.list) RAISE(most[row->fields[SEGMENT_STACK]], 1);
    for (uint32_t stack = 0; stack < count; stack++)
        if (most[stack]) PUSH(reel->stacks, (struct reel_stack){stack, most[stack]});
    SORT(reel->stacks, largest_holder_first);
    free(most);
}

void fill_reels(struct reel *reels, size_t count) {
    for (size_t i = 0; i < count; i++) plan_stills(&reels[i]);
    uint32_t next[TRACE_MAX_DEVICES] = {0};
    struct playback *playback = begin_revisit(reels->process);
    for (;;) {
        size_t earliest = count;
        uint64_t position = UINT64_MAX;
        for (size_t i = 0; i < count; i++) {
            if (next[i] == reels[i].stills.count || reels[i].stills.items[next[i]].position > position) continue;
            earliest = i;
            position = reels[i].stills.items[next[i]].position;
        }
        if (earliest == count) break;
        take_still(&reels[earliest], next[earliest]++, playback);
    }
    end_revisit(playback);
    for (size_t i = 0; i < count; i++) {
        drop_thinned_stills(&reels[i]);
        list_stacks(&reels[i]);
    }
}

void free_reel(struct reel *reel) {
    free(reel->stills.items);
    free(reel->stand_ins);
    free(reel->bands.ended.list.items);
    free(reel->held.ended.list.items);
    free(reel->segments.ended.list.items);
    free(reel->pieces.ended.list.items);
    free(reel->stacks.items);
}
