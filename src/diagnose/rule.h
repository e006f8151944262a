/* A rule looks at the evidence. If its cause is the one, it writes the verdict and returns true. */
#ifndef VRAMTRACE_DIAGNOSE_RULE_H
#define VRAMTRACE_DIAGNOSE_RULE_H

#include "base/size.h"
#include "base/text.h"
#include "diagnose/replayed.h"
#include "passes/growth.h"
#include "sites/shapes.h"

#include <inttypes.h>

/* A failed allocation, and the card at that moment. */
struct failure {
    const struct process *process;
    const struct device *device;
    const struct card_state *state;
    const uint64_t *ledger;
    const struct incident *incident;
    const struct place *place;
    uint64_t request; /* zero if the call did not say */
    uint64_t needed;  /* from CUDA, with the allocator's rounding */
    uint64_t short_by;
    struct growth growth;
    struct whatif replays; /* of the sensible settings; it has no variants if none could be replayed */
};

typedef bool failure_rule(struct report *, const struct failure *);

failure_rule host_memory_rule, capped_rule, room_on_card_rule, workspace_rule, impossible_request_rule, idle_cache_rule,
    other_process_rule, unseen_holder_rule, outside_allocator_rule, severe_fragmentation_rule, unused_graph_rule,
    outsized_input_rule, needless_graph_rule, stale_reference_rule, growth_rule, chained_graph_rule, large_request_rule,
    fragmentation_rule, working_set_rule, undecided_rule, arena_rule, graph_pools_rule, segments_only_rule,
    serving_rule, engines_cap_rule, weight_loop_rule, widened_weights_rule, second_copy_rule, repeated_rule,
    concurrent_calls_rule, gathered_rule, second_order_rule, skipped_checkpointing_rule, inference_rule, retry_rule,
    stranded_on_streams_rule;

/* For a job that grows, whether or not it has failed. The first gives the name that keeps most of that, or zeros. */
struct holder_total find_holder_of_growth(const struct device *, const struct growth *);
void propose_for_growth(struct report *, const struct growth *, const struct holder_total *);

/* Sets the report's rate, by the request where a server has those. */
void note_rate(struct report *, const struct device *, const struct growth *);

/* NULL if it holds nothing. */
const struct site_usage *usage_of(const struct card_state *, const struct site *);

/* The largest name whose largest tensor is from there, or NULL. */
const struct holder_total *holder_of_site(const struct report *, const struct site *);

/* Whether a backward pass has been through its graph, and retain_graph kept that from freeing it. */
bool is_retained(const struct report *, const struct holder_total *);

/* Whether the request is much of the card, and far larger than anything alive. */
bool stands_out(const struct failure *);

/* With the gradients and optimizer state that its first step had not made yet. */
bool will_model_overflow(const struct report *, const struct failure *);

/* The streams that have their own idle segments, each with a fair part of all that is idle. */
unsigned count_idle_streams(const struct card_state *);

/* The stack is the line to change. */
void propose_letting_go(struct report *, const struct holder_total *, uint32_t stack);

/* What its tensors are, where they were made, and how it keeps them. */
void describe_holder(struct report *, const struct holder_total *);

/* How the failed request's shape is out of the ordinary, if it is. */
void remark_on_shape(struct report *, const struct failure *);

enum phase find_phase(const struct failure *);

/* All of two rules but the conclusion, and for the first the remedies. Each returns the largest holder, or NULL. */
const struct site_usage *blame_growth(struct report *, const struct failure *);
const struct site_usage *blame_working_set(struct report *, const struct failure *);

/* The bytes of that kind in float32, and in 16 bits. False if the trace does not know the dtypes of most. */
bool count_float32(const struct card_state *, enum category, uint64_t *bytes, uint64_t *narrower);

void list_categories(struct report *, const struct card_state *);

/* Whether its KV cache is that of one call of generate, which is no leak however it grows. */
bool is_one_generation(const struct card_state *);

void read_exception(struct report *);
void explain_refusal(struct report *);
void explain_error(struct report *);
void explain_kill(struct report *);
void explain_unknown_ending(struct report *);
void explain_cut_record(struct report *);
void explain_health(struct report *);

/* Where the verdict is not about a failure, but one that the job caught matters to it. */
void tell_of_caught_failure(struct report *);

void explain_dump_alone(struct report *);
void say_what_stands_for_card(struct report *, const struct device *);
void note_snapshot_limits(struct report *);

/* What the verdict leaves out: a neighbour, cache or leak that is not the cause but takes room. */
void propose_lesser_remedies(struct report *, const struct failure *);
void add_notes(struct report *);

bool uses_expandable_segments(const struct card_state *);

/* Why an allocator setting in the environment had no effect, as a new string; or NULL. */
char *find_ignored_setting(const struct process *, const struct device *);

/* Growth in a loop that also frees, unlike one that only builds a list. */
uint64_t leaked_bytes(const struct failure *);

#define PRINTF(position) __attribute__((format(printf, position, position + 1)))
void conclude(struct report *, enum cause cause, const char *summary, ...) PRINTF(3);
void add_evidence(struct report *, const char *format, ...) PRINTF(2);
void add_note(struct report *, const char *kind, const char *format, ...) PRINTF(3);

void blame(struct report *, const struct process *, uint32_t stack, uint64_t bytes);

/* Blames the sites in the order of one member of their site_usage. Returns the first, or NULL. */
const struct site_usage *blame_by(struct report *, const struct process *, const struct card_state *, size_t member);
#define BLAME_BY(report, process, state, member) blame_by(report, process, state, offsetof(struct site_usage, member))

uint64_t sum_of(const struct card_state *, size_t member);
#define SUM_OF(state, member) sum_of(state, offsetof(struct site_usage, member))

/* Says that the line that failed is not the one to change, if it is not. */
void clear_the_request(struct report *, const struct failure *);

struct phrase {
    char text[512];
};

/* "eval.py:16", or for a line in a package "modeling.py:80 (called from train.py:12)". */
struct phrase site_phrase(const struct site *);
#define SITE(site) (site_phrase(site).text)

/* What the user can edit: the site, or for one in a package "the call at train.py:12". */
struct phrase target_phrase(const struct site *);
#define TARGET(remedy) (target_phrase((remedy)->site).text)

/* The user's line that called the outermost module, or else the stack's site. */
struct phrase model_call_phrase(const struct process *, uint32_t stack);

/* "cuMemAlloc" for cuMemAlloc_v2: as the job's source spells it. */
struct phrase call_phrase(const char *symbol);

/* "all of it", or "1.20 GiB of it". */
struct phrase part_phrase(uint64_t part, uint64_t whole);

/* "512 MiB at eval.py:15", or "cuModuleLoad at eval.py:15" for a call with no size. */
struct phrase request_phrase(const struct failure *);

static inline bool is_share(uint64_t bytes, const struct failure *failure, unsigned percent) {
    return bytes > 0 && bytes >= failure->device->total / 100 * percent;
}

/* Whether memory that is not the job's matters more than what the job could mend itself. */
static inline bool outweighs_own_faults(uint64_t bytes, const struct failure *failure) {
    return bytes >= failure->short_by && bytes >= leaked_bytes(failure) && bytes >= failure->ledger[ROW_OUTSIDE] / 2;
}

static inline uint64_t available_bytes(const struct failure *failure) {
    return excess(failure->device->total, failure->ledger[ROW_CONTEXT] + out_of_reach(failure->state));
}

static inline uint64_t room_for_step(const struct failure *failure) {
    return failure->state->step_estimate.held + failure->ledger[ROW_FREE];
}

static inline bool is_emptier(const struct device *device, const struct device *full) {
    return device->peak_in_use < full->peak_in_use / 2 && device->peak_in_use > full->peak_in_use / 100;
}

static inline unsigned percent_of(uint64_t bytes, uint64_t whole) {
    return whole ? (unsigned)(100.0 * (double)bytes / (double)whole + 0.5) : 0;
}

#endif
