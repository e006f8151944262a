#include "state/ledger.h"

#include "base/size.h"

const char *const ledger_keys[] = {"tensors",      "cached", "outside_allocator", "context", "other_processes",
                                   "unattributed", "free"};

/* Kernels that load late and the driver's rounding enlarge a context. More than this is something else. */
#define MAX_CONTEXT_GROWTH GIB
/* Where NVML does not give our own size, a smaller remainder is taken for such growth, and a larger is unexplained. */
#define LIKELY_CONTEXT_GROWTH (512 * MIB)
/* NVML's list never quite adds up to the card. More than this is something that it does not show. */
#define LISTING_TOLERANCE (256 * MIB)

static uint64_t recorded_bytes(const struct device_memory *memory) {
    return memory->held[ACCOUNT_SEGMENTS] + memory->held[ACCOUNT_UNCACHED] + memory->held[ACCOUNT_OUTSIDE] +
           memory->pool_idle;
}

static uint64_t distance(uint64_t a, uint64_t b) { return excess(a, b) + excess(b, a); }

/* In a container NVML may give the host's pids. Then we are the entry whose size is nearest to ours. */
static const struct card_process_record *find_self(const struct card_sample *sample, uint64_t recorded) {
    const struct card_process_record *nearest = NULL;
    uint64_t expected = recorded + sample->context_cost;
    for (size_t i = 0; i < sample->listed_count; i++) {
        const struct card_process_record *entry = &sample->listed[i];
        if (entry->pid == sample->own_pid) return entry;
        if (sample->has_context && entry->bytes && entry->bytes >= recorded &&
            (!nearest || distance(entry->bytes, expected) < distance(nearest->bytes, expected)))
            nearest = entry;
    }
    return nearest;
}

static uint64_t take(uint64_t *from, uint64_t wanted) {
    uint64_t taken = MINIMUM(*from, wanted);
    *from -= taken;
    return taken;
}

static uint64_t list_neighbours(struct card_view *view, const struct card_sample *sample,
                                const struct card_process_record *self, const struct catalog *catalog) {
    bool pids_are_ours = self ? self->pid == sample->own_pid : !sample->has_context;
    uint64_t bytes = 0;
    view->neighbours.count = 0;
    for (size_t i = 0; i < sample->listed_count; i++) {
        const struct card_process_record *entry = &sample->listed[i];
        bool is_repeat = entry == self || entry->pid == sample->own_pid; /* a graphics process is in both lists */
        FOR_EACH (known, view->neighbours) is_repeat |= known->pid == entry->pid;
        if (is_repeat) continue;
        const char *command = pids_are_ours ? catalog_text(catalog, entry->command) : "";
        PUSH(view->neighbours, (struct neighbour){entry->pid, entry->bytes, command, NULL});
        bytes += entry->bytes;
    }
    return bytes;
}

/* Under the host's pids and with no sizes, one of the entries is our own. */
static bool has_neighbour_of_unknown_size(const struct card_view *view, bool may_include_us) {
    size_t count = 0;
    FOR_EACH (neighbour, view->neighbours) count += !neighbour->bytes;
    return count > (size_t)may_include_us;
}

void view_card(struct card_view *view, const struct card_sample *sample, const struct device_memory *memory,
               const struct catalog *catalog) {
    uint64_t recorded = recorded_bytes(memory);
    const struct card_process_record *self = find_self(sample, recorded);
    uint64_t rest = excess(excess(sample->total, sample->free), recorded);
    view->was_seen = true;
    view->time = sample->time;
    view->overcounted = sample->total && sample->free ? excess(recorded, excess(sample->total, sample->free)) : 0;
    /* NVML's list is read after the free memory, and a neighbour may have grown in between. So our own share is taken
     * out first. */
    bool knows_own_size = self && self->bytes;
    uint64_t own = knows_own_size ? take(&rest, excess(self->bytes, recorded)) : 0;
    view->withheld = sample->withheld > LISTING_TOLERANCE ? take(&rest, sample->withheld) : 0;
    view->others = take(&rest, list_neighbours(view, sample, self, catalog));
    bool has_candidate = has_neighbour_of_unknown_size(view, !self && sample->has_context);

    if (!knows_own_size) own = take(&rest, rest);
    view->context = sample->has_context ? take(&own, sample->context_cost) : 0;
    view->managed = take(&own, memory->held[ACCOUNT_MANAGED]);
    uint64_t unexplained;
    if (knows_own_size) {
        view->context += take(&own, MAX_CONTEXT_GROWTH);
        unexplained = rest > LISTING_TOLERANCE ? take(&rest, rest) : 0;
    } else {
        uint64_t allowance = sample->context_cost ? LIKELY_CONTEXT_GROWTH : MAX_CONTEXT_GROWTH;
        if (sample->has_context && own <= allowance && !has_candidate) view->context += take(&own, own);
        unexplained = take(&own, own);
    }
    /* A card that has spilled is full whatever the context costs. */
    if (!sample->free && sample->has_context) RAISE(view->context, sample->context_cost);

    view->others_are_inferred = has_candidate && unexplained;
    if (has_candidate) view->others += take(&unexplained, unexplained);
    view->unlisted = unexplained + view->withheld;
    view->unattributed = own + rest + view->unlisted;
}

uint64_t spilled_bytes(uint64_t total, unsigned traits, const struct device_memory *memory,
                       const struct card_view *view) {
    uint64_t recorded = recorded_bytes(memory);
    if (!total || (recorded <= total && !(traits & DEVICE_UNDER_WSL))) return 0;
    return MINIMUM(excess(recorded + view->context, total), UINT64_MAX - total);
}

const char *unattributed_remark(const struct card_view *view, unsigned traits) {
    if (view->withheld > view->unattributed / 2) return "free, but over its limit";
    return traits & DEVICE_IS_UNIFIED && view->unlisted > view->unattributed / 2 ? "the host's own use"
                                                                                 : "owner unknown";
}

struct card_view copy_card_view(const struct card_view *view) {
    struct card_view copy = *view;
    memset(&copy.neighbours, 0, sizeof copy.neighbours);
    FOR_EACH (neighbour, view->neighbours) PUSH(copy.neighbours, *neighbour);
    return copy;
}

uint64_t balance_ledger(uint64_t ledger[LEDGER_ROWS], uint64_t total) {
    uint64_t cut = 0;
    for (int row = 0; row < ROW_FREE; row++) {
        if (row <= ROW_OUTSIDE) cut += excess(ledger[row], total);
        ledger[row] = take(&total, ledger[row]);
    }
    ledger[ROW_FREE] = total;
    return cut;
}

uint64_t fill_ledger(uint64_t ledger[LEDGER_ROWS], uint64_t total, uint64_t block_bytes,
                     const struct device_memory *memory, const struct card_view *view) {
    uint64_t segments = memory->held[ACCOUNT_SEGMENTS];
    ledger[ROW_TENSORS] = block_bytes + memory->held[ACCOUNT_UNCACHED];
    ledger[ROW_CACHED] = excess(segments, block_bytes) + memory->pool_idle;
    /* Blocks beyond PyTorch's own segments lie in memory that the job gave it. */
    ledger[ROW_OUTSIDE] = excess(memory->held[ACCOUNT_OUTSIDE] + view->managed, excess(block_bytes, segments));
    ledger[ROW_CONTEXT] = view->context;
    ledger[ROW_OTHER_PROCESSES] = view->others;
    ledger[ROW_UNATTRIBUTED] = view->unattributed;
    uint64_t cut = balance_ledger(ledger, total);
    return total ? MAXIMUM(cut, view->overcounted) : 0;
}
