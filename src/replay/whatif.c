#include "replay/whatif.h"

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "passes/growth.h"
#include "passes/incidents.h"
#include "replay/continuation.h"
#include "replay/replay.h"
#include "run/outcome.h"

enum {
    ORDERS = 2,
    MAX_INVENTED_REQUESTS = 2000000,
    MOST_BLOCKS_AT_ONCE = 1000000, /* in all the replays that run side by side */
};

#define LIMITLESS ((uint64_t)1 << 46)

struct bench {
    size_t count;
    struct replay *replays; /* the recording's own, and then each variant in each order */
    size_t first, end;      /* those that are running */
    struct continuation continuation;
};

const char *why_not_replayable(const struct process *process, const struct device *device) {
    if (!device || !first_property(&process->catalog, PROPERTY_TORCH))
        return "the process did not use PyTorch's allocator";
    if (!can_see(&process->catalog, SEES_BLOCKS)) return "PyTorch before 1.6 does not report its blocks";
    struct allocator_config config = recorded_config(&process->catalog);
    const char *no_caching = first_property(&process->catalog, PROPERTY_PYTORCH_NO_CUDA_MEMORY_CACHING);
    if (config.is_async || (no_caching && strcmp(no_caching, "0") != 0))
        return "the job ran without PyTorch's caching allocator";
    return device->total ? NULL : "the card's size was not recorded";
}

void whatif_init(struct whatif *whatif, const struct process *process, const struct device *device) {
    *whatif = (struct whatif){
        .process = process, .contents = &process->contents, .device = device, .use = read_library_use(process, device)};
    FOR_EACH (incident, process->incidents)
        if (device->moment.is_taken && incident->position == device->moment.position && is_lack_of_memory(incident) &&
            incident->device == (int)device->index)
            whatif->fatal = incident;
}

void add_sensible_variants(struct whatif *whatif) {
    static const char *const sensible[] = {"expandable_segments:True", "max_split_size_mb:128", "max_split_size_mb:512",
                                           "roundup_power2_divisions:4", ""};
    char *recorded = tidy_settings(recorded_settings(&whatif->process->catalog));
    for (size_t i = 0; i < COUNT_OF(sensible); i++) {
        struct allocator_config config = default_config(&whatif->process->catalog);
        char *problem = parse_config(&config, sensible[i]);
        if (!problem && strcmp(sensible[i], recorded) != 0)
            PUSH(whatif->variants, (struct variant){.settings = sensible[i]});
        free(problem);
    }
    free(recorded);
}

static struct replay_card recorded_card(const struct whatif *whatif) {
    const struct device *device = whatif->device;
    const struct card_state *shown = shown_state(device);
    struct replay_card card = {.total = device->total, .most_overhead = UINT64_MAX};
    if (!knows_card(device) && !shown->card.was_seen) card.total = LIMITLESS;
    if (!(device->traits & DEVICE_UNDER_WSL) && !device->peak.spilled) return card;
    /* How far it may spill is known only from a failure. */
    uint64_t most = device->peak_reserved + shown->ledger[ROW_OUTSIDE] + shown->ledger[ROW_CONTEXT];
    card.spill = whatif->fatal ? excess(most, device->total) : LIMITLESS;
    return card;
}

/* A named card has a context and pools of its own, and whatever else the recorded context held comes along. */
static struct replay_card other_card(const struct whatif *whatif, const struct variant *variant) {
    const struct device *device = whatif->device;
    const struct card_state *shown = shown_state(device);
    const struct library_use *use = &whatif->use;
    struct card_costs from = costs_on(model_for(device)), to = costs_on(variant->model);
    uint64_t own = shown->ledger[ROW_CONTEXT] + excess(shown->ledger[ROW_UNATTRIBUTED], shown->card.unlisted);
    if (!variant->model && knows_card(device)) {
        uint64_t least = is_snapshot(whatif->process) ? 0 : least_context(device, use);
        return (struct replay_card){
            .total = variant->card, .least_overhead = least, .most_overhead = MAXIMUM(own + whatif->others, least)};
    }
    bool is_own_exact = !is_snapshot(whatif->process) && (is_simulated_device(device) || whatif->fatal);
    if (!is_own_exact) RAISE(own, loaded_context(&from, use));
    uint64_t overhead = whatif->others + excess(own + loaded_context(&to, use), loaded_context(&from, use));
    if (variant->model)
        overhead = excess(overhead + library_pools(&to, use) + blas_bytes_on(variant->model->architecture, use),
                          (knows_card(device) ? library_pools(&from, use) : 0) + use->blas_bytes);
    return (struct replay_card){.total = variant->card, .least_overhead = overhead, .most_overhead = overhead};
}

static void start_replay(struct replay *replay, const struct whatif *whatif, const struct variant *variant,
                         enum address_order order) {
    const struct catalog *catalog = &whatif->process->catalog;
    struct allocator_config config = default_config(catalog);
    free(parse_config(&config, variant->settings ? variant->settings : recorded_settings(catalog)));
    struct replay_card card = variant->card ? other_card(whatif, variant) : recorded_card(whatif);
    card.kept_back = variant->kept_back;
    replay_init(replay, config, card, order, catalog);
}

static void feed_replays(void *sink, const struct request *requests, size_t count) {
    struct bench *bench = sink;
    for (size_t i = bench->first; i < bench->end; i++) replay_feed(&bench->replays[i], requests, count);
}

static void feed_recording(void *sink, const struct request *requests, size_t count) {
    struct bench *bench = sink;
    feed_replays(bench, requests, count);
    continuation_observe(&bench->continuation, requests, count);
}

static struct replay *replays_of(const struct bench *bench, size_t variant) {
    return &bench->replays[1 + variant * ORDERS];
}

static struct replay *likeliest(const struct whatif *whatif, const struct bench *bench, size_t variant) {
    return &replays_of(bench, variant)[whatif->doubts.addresses_fall];
}

static void read_results(struct whatif *whatif, const struct bench *bench) {
    for (size_t i = 0; i < whatif->variants.count; i++) {
        struct variant *variant = &whatif->variants.items[i];
        const struct replay *both = replays_of(bench, i), *replay = likeliest(whatif, bench, i);
        bool is_the_recording = !variant->settings && !variant->card && !whatif->differences;
        if (is_the_recording) both = replay = &bench->replays[0];
        const struct replay *other = is_the_recording ? both : both + 1;
        variant->fits = !replay->has_failed;
        variant->failure = replay->failure;
        variant->peak_reserved = replay->allocator.peak_reserved;
        variant->peak_on_card = replay->peak_on_card;
        variant->skipped_workspaces = replay->skipped;
        variant->least_peak_reserved = MINIMUM(both->allocator.peak_reserved, other->allocator.peak_reserved);
        variant->most_peak_reserved = MAXIMUM(both->allocator.peak_reserved, other->allocator.peak_reserved);
        variant->depends_on_order = both->has_failed != other->has_failed;
    }
}

static int64_t step_growth(const struct device *device) {
    struct growth growth = measure_growth(device);
    free(growth.sites.items);
    return growth.grown > device->total / 50 ? (int64_t)growth.per_step : 0;
}

static uint64_t taken_bytes(const struct replay *replay) {
    uint64_t bytes = 0;
    FOR_EACH (block, replay->blocks) bytes += *block ? (*block)->size : 0;
    return bytes;
}

bool has_finished(const struct whatif *whatif) {
    struct trace_end end = whatif->process->header.end;
    return !whatif->fatal && is_good_end(end) && end.how != ENDING_DETACHED && !is_cut(whatif->process) &&
           !is_snapshot(whatif->process);
}

/* Repeats the step while it grows as the job did. A leak every few steps is not in one step, and is worked out. */
static void count_more_steps(struct whatif *whatif, struct bench *bench) {
    int64_t growth = step_growth(whatif->device);
    whatif->is_growing = growth > 0;
    struct replay *witness = NULL;
    for (size_t i = 0; growth && i < whatif->variants.count; i++) {
        struct variant *variant = &whatif->variants.items[i];
        const struct allocator *allocator = &likeliest(whatif, bench, i)->allocator;
        variant->has_more_steps = variant->fits && allocator->total < LIMITLESS;
        variant->is_growing = variant->has_more_steps && !has_finished(whatif);
        variant->more_steps = excess(allocator->room, allocator->reserved) / (uint64_t)growth;
        if (variant->has_more_steps) witness = likeliest(whatif, bench, i);
    }
    if (!witness || whatif->reach != REACH_STEP || bench->first) return;

    uint64_t before = taken_bytes(witness),
             limit = MAX_INVENTED_REQUESTS / bench->count / bench->continuation.whole_step.count;
    for (uint64_t step = 0, alive = 1; step < limit && alive; step++) {
        continuation_next(&bench->continuation, feed_replays, bench);
        if (!step && !witness->has_failed && llabs((int64_t)(taken_bytes(witness) - before) - growth) > growth / 4)
            return;
        alive = 0;
        for (size_t i = 0; i < whatif->variants.count; i++) {
            const struct replay *replay = likeliest(whatif, bench, i);
            uint64_t spare = excess(replay->allocator.room, replay->allocator.reserved);
            if (!replay->has_failed)
                whatif->variants.items[i].more_steps = step + 1 + spare / (uint64_t)growth;
            else if (whatif->variants.items[i].more_steps > step)
                whatif->variants.items[i].more_steps = step;
            alive += !replay->has_failed;
        }
    }
}

static void run_bench(struct whatif *whatif, struct bench *bench) {
    continuation_init(&bench->continuation, whatif->process);
    bench->continuation.is_hopeless |= !whatif->fatal;
    whatif->doubts = read_requests(whatif->process, whatif->contents, whatif->device,
                                   whatif->fatal ? whatif->fatal->position : UINT64_MAX, feed_recording, bench);
    whatif->differences = bench->replays[0].differences;

    whatif->reach = whatif->fatal ? REACH_REQUEST : REACH_TRACE;
    if (whatif->fatal && whatif->fatal->flags & MEMORY_BY_TORCH && whatif->fatal->size &&
        whatif->process->step_starts[2] >= whatif->doubts.starts_after &&
        continuation_begin(&bench->continuation, whatif->doubts.slots)) {
        whatif->reach = REACH_STEP;
        whatif->scale = bench->continuation.scale;
        continuation_next(&bench->continuation, feed_replays, bench);
    }
}

/* The replays keep their figures. */
static void end_bench(struct bench *bench) {
    continuation_free(&bench->continuation);
    for (size_t i = bench->first; i < bench->end; i++) replay_free(&bench->replays[i]);
}

void run_variants(struct whatif *whatif) {
    struct bench bench = {.count = 1 + whatif->variants.count * ORDERS};
    bench.replays = allocate(bench.count, sizeof *bench.replays);
    start_replay(&bench.replays[0], whatif, &(struct variant){0}, ORDER_RECORDED);
    bench.replays[0].checks_recording = true;
    for (size_t i = 0; i < whatif->variants.count; i++) {
        start_replay(&replays_of(&bench, i)[0], whatif, &whatif->variants.items[i], ORDER_RISING);
        start_replay(&replays_of(&bench, i)[1], whatif, &whatif->variants.items[i], ORDER_FALLING);
    }
    size_t at_once = MAXIMUM(MOST_BLOCKS_AT_ONCE / MAXIMUM(whatif->device->peak.blocks.count, 1), 1);
    for (bench.end = MINIMUM(at_once, bench.count);; bench.end = MINIMUM(bench.end + at_once, bench.count)) {
        run_bench(whatif, &bench);
        if (bench.end == bench.count) break;
        end_bench(&bench);
        bench.first = bench.end;
    }
    read_results(whatif, &bench);
    if (!whatif->skips_more_steps) count_more_steps(whatif, &bench);

    end_bench(&bench);
    free(bench.replays);
}

/* The recording itself is the proof for its own settings and card. */
static bool needs_margin(const struct variant *variant) {
    return variant->fits && (variant->settings || variant->card);
}

void find_tight_variants(struct whatif *whatif) {
    struct whatif narrower = *whatif;
    narrower.skips_more_steps = true;
    memset(&narrower.variants, 0, sizeof narrower.variants);
    FOR_EACH (variant, whatif->variants) {
        uint64_t total = variant->card ? variant->card : whatif->device->total;
        if (needs_margin(variant))
            PUSH(narrower.variants,
                 (struct variant){variant->settings, variant->card, variant->model, .kept_back = margin_within(total)});
    }
    if (narrower.variants.count) run_variants(&narrower);
    const struct variant *narrowed = narrower.variants.items;
    FOR_EACH (variant, whatif->variants)
        if (needs_margin(variant)) variant->is_tight = !narrowed++->fits;
    free(narrower.variants.items);
}

char *describe_doubts(const struct whatif *whatif, const struct variant *variant) {
    const struct request_doubts *doubts = &whatif->doubts;
    const struct {
        bool holds;
        const char *reason;
    } reasons[] = {
        {whatif->process->header.is_attached, "the replay starts from the snapshot taken at the attach"},
        {lacks_history(whatif->process), "the snapshot has no history, so only what was held at the dump is placed"},
        {doubts->starts_after > 0 && !lacks_history(whatif->process),
         is_snapshot(whatif->process) ? "the replay starts from what was held when the snapshot's history began"
                                      : "the replay starts from a summary, late in the run"},
        {whatif->differences > 0 && !whatif->process->header.is_attached && !doubts->starts_after,
         "a replay of the recorded settings differs from the recording"},
        {whatif->process->header.stopped || whatif->process->problem[0] ||
             whatif->process->header.snapshot & SNAPSHOT_HAS_GAPS,
         "the trace is incomplete"},
        {doubts->inferred_fraction, "the memory fraction had to be inferred"},
        {doubts->inferred_empty_cache, "calls to empty_cache had to be inferred"},
        {doubts->lacks_sizes, "this PyTorch does not tell the sizes that were asked for"},
        {doubts->lacks_failed_size, "the call that failed did not say how much it wanted, so it may need more"},
        {doubts->met_unusable_memory, "CUDA refused memory that it called free, so as much is kept back"},
        {doubts->has_reactions, "the job reacted to a failure, and might have acted otherwise"},
        {whatif->reach == REACH_STEP && whatif->scale != 1 &&
             (!variant || variant->fits || variant->failure.flags & REQUEST_IS_INVENTED),
         "the rest of the step is scaled from one of another size"},
        {variant && variant->skipped_workspaces, "cuDNN would have to pick slower plans"},
        {variant && variant->depends_on_order, "it depends on the addresses that CUDA hands out"},
    };
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].holds) append_text(&text, "%s%s", text ? "; " : "", reasons[i].reason);
    return text;
}

uint64_t held_by_others(const struct whatif *whatif) {
    const struct card_state *shown = shown_state(whatif->device);
    if (!whatif->fatal || !knows_card(whatif->device)) return 0;
    return shown->ledger[ROW_OTHER_PROCESSES] + MINIMUM(shown->ledger[ROW_UNATTRIBUTED], shown->card.unlisted);
}

/* Tries several sizes in each reading. A larger card almost never fails where a smaller one fits. */
uint64_t find_smallest_card_with(const struct process *process, const struct device *device, const char *settings) {
    enum { SIZES_AT_ONCE = 7 };
    const uint64_t unit = 2 * MIB;
    struct whatif whatif;
    whatif_init(&whatif, process, device);
    whatif.skips_more_steps = true;
    whatif.others = held_by_others(&whatif);
    PUSH(whatif.variants, (struct variant){.settings = settings, .card = LIMITLESS});
    run_variants(&whatif);
    uint64_t fails = excess(device->peak_in_use, 1) / unit, fits = whatif.variants.items[0].fits ? LIMITLESS / unit : 0;
    /* A smaller card may happen to suit a replay, but that is no answer for a job that has failed on this one. */
    if (whatif.fatal && !settings && knows_card(device)) RAISE(fails, device->total / unit);
    uint64_t likely = (whatif.variants.items[0].peak_on_card + unit - 1) / unit;
    while (fits > fails + 1) {
        uint64_t top = MINIMUM(MAXIMUM(likely, fails + 1), fits - 1);
        whatif.variants.count = 0;
        for (uint64_t i = 1; i <= SIZES_AT_ONCE; i++)
            PUSH(whatif.variants,
                 (struct variant){.settings = settings,
                                  .card = (fails + ((top - fails) * i + SIZES_AT_ONCE - 1) / SIZES_AT_ONCE) * unit});
        run_variants(&whatif);
        FOR_EACH (variant, whatif.variants)
            if (!variant->fits && variant->card / unit < fits)
                fails = variant->card / unit;
            else if (variant->fits && variant->card / unit > fails)
                fits = MINIMUM(fits, variant->card / unit);
        likely *= 2; /* a memory fraction asks for more than the peak */
    }
    free(whatif.variants.items);
    return fits * unit;
}

uint64_t find_smallest_card(const struct process *process, const struct device *device) {
    if (!why_not_replayable(process, device)) return find_smallest_card_with(process, device, NULL);
    return device ? own_bytes(device->peak.ledger) : 0;
}

uint64_t find_unhindered_peak(const struct process *process, const struct device *device) {
    if (why_not_replayable(process, device)) return find_smallest_card(process, device);
    struct whatif whatif;
    whatif_init(&whatif, process, device);
    whatif.skips_more_steps = true;
    PUSH(whatif.variants, (struct variant){.card = LIMITLESS});
    run_variants(&whatif);
    uint64_t peak = whatif.variants.items[0].peak_on_card;
    free(whatif.variants.items);
    return peak;
}
