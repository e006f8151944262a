/* What a remedy does to a job's code or command. The editor has a writer for each verb, and its protocol.py says which
 * members each takes and what they mean. The others are left at zero. */
#ifndef VRAMTRACE_DIAGNOSE_ACTION_H
#define VRAMTRACE_DIAGNOSE_ACTION_H

#include "passes/process.h"

#include <jansson.h>

#define VERBS(X)       \
    X(set_option)      \
    X(set_attribute)   \
    X(set_variable)    \
    X(find_settings)   \
    X(set_setting)     \
    X(wrap)            \
    X(insert_call)     \
    X(remove_call)     \
    X(call_method)     \
    X(convert_weights) \
    X(align_operands)  \
    X(reduce_early)    \
    X(recompute)       \
    X(split_call)      \
    X(split_table)     \
    X(accumulate)      \
    X(transform_store) \
    X(release_name)    \
    X(weaken_link)     \
    X(clear_cache)     \
    X(clear_frames)    \
    X(replace_call)    \
    X(adapt_model)     \
    X(set_argument)    \
    X(chunk_loss)      \
    X(fuse_attention)  \
    X(switch_mode)     \
    X(skip_conversion) \
    X(limit_calls)     \
    X(cut_batch)       \
    X(turn_off)

#define VERB_ROW(name) DO_##name,
enum verb { VERBS(VERB_ROW) };
#undef VERB_ROW

enum { MOST_STACKS = 8 };

/* It owns nothing. Lists of text end with NULL, and stacks are those of the report's subject. */
struct action {
    enum verb verb;
    const struct process *process; /* whose stacks they are instead, or NULL */
    uint32_t stack;
    uint32_t stacks[MOST_STACKS]; /* up to a zero */
    const char *name, *value, *flag_value, *setting;
    const char *context, *extent, *module, *call, *method, *owner, *dtype, *consumer, *reducer;
    const char *const *calls, *const *aliases, *const *flags, *const *parsers, *const *unless;
    const char *const *trainers, *const *makers, *const *siblings;
    const char *const *drops, *const *fields;
    const char *transform;
    struct chain chain;
    const struct chain *chains; /* up to an empty one */
    uint64_t number;            /* the value, where that is a whole number */
    uint64_t rows, rank, pieces, parts;
    bool spares_training; /* the editor is told which lines have started a backward pass or an optimizer's step */
    bool is_shared, only_if_given, multiplies, drops_graph, updates_buffers, is_list;
};

/* In a backward pass, that of the forward pass. */
json_t *stack_value(const struct process *, uint32_t stack);

json_t *action_value(const struct process *, const struct action *);

/* What the editor really changed for one action. */
struct did {
    const char *way;
    const char *places, *names; /* as a sentence lists them, such as "train.py:12 and model.py:40"; or empty */
    uint64_t pieces, dimension;
};

#endif
