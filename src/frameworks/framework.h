/* What we know of a framework. Each is one file in frameworks/known, which the linker gathers. A list ends with a row
 * of zeros, and a member that does not apply is left out. */
#ifndef VRAMTRACE_FRAMEWORKS_FRAMEWORK_H
#define VRAMTRACE_FRAMEWORKS_FRAMEWORK_H

#include "base/framework_words.h"
#include "base/text.h"
#include "frameworks/kinds.h"
#include "trace/records.h"

/* Says what all the memory that is taken below a frame is for. An inner mark overrules an outer one. */
struct frame_mark {
    const char *file;     /* a part of a Python frame's path; NULL for a native frame */
    const char *function; /* the whole name, or NULL for any. Of a native frame, its beginning */
    enum category category;
    enum phase phase;
    const char *part; /* of the framework, where a setting governs only that */
};

/* How a setting's value is worked out. */
enum lever {
    LEVER_SWITCH,     /* it is given */
    LEVER_BYTES,      /* of the KV cache */
    LEVER_CARD_SHARE, /* that the engine takes in all */
    LEVER_CONTEXT,    /* tokens in the KV cache, scaled from the command's own value */
    LEVER_NEW_TOKENS, /* how many had been generated */
    LEVER_LAYERS,     /* on the card, of those in the model's GGUF file */
    LEVER_BATCH,      /* the first dimension of the tensor that failed */
    LEVER_QUOTED,     /* the framework's own exception gives it */
};

struct setting {
    const char *name;
    enum category governs;
    const char *part;
    enum lever lever;
    enum price price;
    const char *effect;               /* sentences on its price */
    const char *value;                /* of a switch, as Python or the command spells it */
    const char *const *flags;         /* its spellings in a command */
    const char *const *slots_flags;   /* those of the number of slots that it is divided among */
    const char *const *pooling_flags; /* with which any slot may use it all */
    const char *const *calls;         /* shell patterns for the Python calls that take it as a keyword */
    const char *owner;                /* instead, it is a method of this attribute of a pipeline */
    const char *quoted_after;         /* the exception's words before the value */
    bool needs_batch;                 /* it does nothing for a batch of one */
    bool frees_for_others;            /* it only helps what else is on the card */
};

/* Its value is Python. */
struct keyword {
    const char *name, *value;
};

/* A function of the user's that gets every batch's logits, which the trainer gathers on the card. */
struct gathering {
    const char *const *calls;       /* that take these two keywords */
    const char *consumer, *reducer; /* that function, and one that shrinks each batch's logits first */
    struct keyword on_host;         /* a setting with which they are gathered in host RAM */
};

/* A trainer's setting that not every job has. */
struct trainer_switch {
    struct keyword keyword;
    const char *needs;       /* a package, as pip names it; or NULL */
    const char *file, *word; /* a release has it if that file has this word; NULL if all do */
    const char *runs;        /* a part of the path of the only trainer that takes it, or NULL */
    bool is_opaque;          /* its kernels are no operators of PyTorch's */
};

/* How a trainer makes LoRA adapters itself. */
struct adapter_settings {
    const char *const *calls;
    const char *config;         /* their keyword for a config of PEFT's */
    const char *const *parsers; /* calls with which a job takes these two as flags */
    struct keyword lora, four_bits;
    const char *const *siblings; /* keys that show a settings file to take them */
};

/* The settings of a framework that trains for the job. */
struct training {
    const char *settings;       /* what takes them, for people */
    const char *const *calls;   /* the same, as shell patterns */
    const char *const *parsers; /* calls with which the job takes them as flags */
    const char *const *usual;   /* a few that most jobs give, by which a settings file is known to hold them */
    const char *batch, *evaluation_batch, *accumulation;
    unsigned default_batch;
    const char *checkpointing;        /* as advice words it */
    struct keyword bfloat16, float16; /* which turn mixed precision on */
    struct keyword fused_adam, eight_bit_adam, adafactor, offloading;
    const struct trainer_switch *fused_losses, *sharding, *lengths; /* each best first. A length has no value */
    const struct adapter_settings *adapters;
    const struct gathering *gathering;
    unsigned depth; /* how many others it is built on. With none, the loop is the job's own */
};

/* The keys of a config in which whole = part x accumulation x ranks. One or two of them may be left out. */
struct batch_keys {
    const char *whole, *part, *accumulation;
};

/* Turns a model's own checkpointing on. It is never the reentrant kind, which trains nothing in a block whose inputs
 * need no gradient, as after frozen embeddings. */
struct checkpoint_switch {
    const char *method;
    const char *file, *word; /* a release has it if that file has this word; NULL if all do */
    const char *option;      /* a trainer's setting that calls it, or NULL */
    struct keyword arguments;
};

/* A library of models. */
struct models {
    const char *path;            /* a part of the paths of their frames */
    const char *const *makers;   /* shell patterns for the calls that give one */
    const char *const *loaders;  /* those that take torch_dtype */
    const char *causal_loss;     /* the function with which one predicts each next token, if its loss can be replaced */
    const struct keyword *tasks; /* PEFT's task for each ending of a model's class */
    struct keyword four_bits;    /* for the loaders. The value lacks a dtype's name and the closing bracket */
    const struct checkpoint_switch *switches; /* newest first */
};

/* It takes large pieces from CUDA, and carves them up where we cannot see. */
struct arena_kind {
    const char *const *libraries; /* parts of the paths of those that call CUDA */
    enum property variable;       /* that chooses its allocator */
    const char *exposing_values;  /* those with which each buffer is a CUDA call, between spaces */
    const char *doubtful_value;   /* one of them that is documented to do so, but in some releases does not */
    const char *to_expose, *to_shrink, *to_enlarge;
    bool reserves_ahead; /* or else its pool only keeps what was freed, and lets go before it fails */
};

enum self_sizing { SIZED_BY_JOB, SHRINKS_TO_FIT, FILLS_CARD };

struct framework {
    const char *name;
    const char *const *packages;           /* its Python packages, which are not the user's to edit */
    const char *const *paths;              /* parts of the paths of its Python frames */
    const char *const *plumbing;           /* likewise, for files that only pass on what others asked for */
    const char *const *plumbing_functions; /* the beginnings of native names */
    const struct frame_mark *marks;
    const struct setting *settings; /* best first */
    const char *const *refusals;    /* parts of the exceptions with which it says that memory is short */
    const char *const *model_flags; /* that name its GGUF file */
    const struct training *training;
    const struct batch_keys *batch_keys;
    const struct models *models;
    const struct arena_kind *arena;
    enum self_sizing sizing;
    uint64_t headroom;               /* that it leaves free when it sizes itself, whatever its share */
    const char *const *on_simulator; /* NAME=VALUE, for variables that the job has not set */
};

/* The recorder takes only a file's FRAMEWORK_WORDS, so that the tables stay out of the job. */
#ifdef IN_RECORDER
#define FRAMEWORK(...) struct framework
#else
#define FRAMEWORK(...)                                       \
    static const struct framework framework = {__VA_ARGS__}; \
    static const struct framework *const listed __attribute__((used, section("frameworks"))) = &framework
#endif

#define MARKS(...) ((const struct frame_mark[]){__VA_ARGS__, {0}})
#define SWITCHES(...) ((const struct checkpoint_switch[]){__VA_ARGS__, {0}})
#define TRAINER_SWITCHES(...) ((const struct trainer_switch[]){__VA_ARGS__, {.needs = NULL}})
#define SETTINGS(...) ((const struct setting[]){__VA_ARGS__, {0}})

extern const struct framework *const __start_frameworks[], *const __stop_frameworks[]; /* NOLINT */

#define FOR_EACH_FRAMEWORK(name)                                                                                      \
    for (const struct framework *const *row_ = __start_frameworks, *name; row_ < __stop_frameworks && (name = *row_); \
         row_++)

#define FOR_EACH_SETTING(setting_, framework) \
    for (const struct setting *setting_ = (framework)->settings; setting_ && setting_->name; setting_++)

/* An engine owns all the memory that is taken below its frames, whoever calls it. */
static inline bool is_engine(const struct framework *framework) { return framework && framework->sizing; }

/* The framework and the mark of one frame. Either may be NULL. */
struct marking {
    const struct framework *framework;
    const struct frame_mark *mark;
};

struct marking mark_of_python_frame(const char *file, const char *function);
struct marking mark_of_native_frame(const char *function);

bool is_plumbing_file(const char *file);
bool is_plumbing_function(const char *native_function);

/* The one that says with these words that memory is short, or NULL. */
const struct framework *framework_that_refuses(const char *exception);

#endif
