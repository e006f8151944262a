#include "trial/progress.h"

#include "base/system.h"
#include "base/text.h"
#include "sites/code_kinds.h"
#include "sites/shapes.h"

#include <inttypes.h>

static bool is_operator(const struct place *place, const char *const *prefixes) {
    return place->operation && starts_with_any(place->operation + strlen("aten::"), prefixes);
}

/* Operators that read a value back only to check it or test it. */
static bool only_checks(const struct place *place) {
    return is_operator(place, TEXTS("is_nonzero", "equal", "allclose", "linalg_", "_linalg_", "multinomial", "_assert",
                                    "normal", "histc"));
}

static bool hands_value_to_job(const struct place *place) {
    return !place->operation || is_operator(place, TEXTS("item", "_local_scalar_dense", "_to_copy", "copy_", "to_")) ||
           strcmp(place->operation, "aten::to") == 0;
}

static void keep_first(uint32_t *first, uint32_t stack) {
    if (!*first) *first = stack;
}

/* An operator that is not known to be harmless counts as shaping, so that a new one errs on the safe side. */
static void on_read_back(struct progress *progress, const struct place *place, uint32_t stack, uint64_t bytes) {
    keep_first(&progress->reading_stack, stack);
    if (only_checks(place)) return;
    if (!hands_value_to_job(place))
        keep_first(&progress->shaping_stack, stack);
    else if (place->root_call && bytes % sizeof(int64_t) == 0)
        keep_first(&progress->steering_stack, stack);
}

/* Operators make empty tensors of one dimension all the time, to resize them later. So does fused attention, of
 * more, for what only a backward pass would read. */
static void on_empty_tensor(struct progress *progress, const struct place *place, uint32_t stack, uint64_t dimensions) {
    if (place->operation && strstr(place->operation, "attention")) return;
    if (dimensions > 1 || is_operator(place, TEXTS("zeros", "ones", "full", "rand", "new_zeros", "new_ones")))
        keep_first(&progress->emptied_stack, stack);
}

/* Where the probe is blind, as in a compiled step, an optimizer still shows by what it allocates. */
static bool has_allocated_in_step(const struct process *process) {
    const struct catalog *catalog = &process->catalog;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct place *place = place_of(process, stack);
        if (!process->stack_uses.items[stack].count ||
            (place->category != CATEGORY_OPTIMIZER && place->category != CATEGORY_OPTIMIZER_TEMPORARIES))
            continue;
        for (uint64_t id = place->python; id; id = catalog->python.items[id].caller) {
            const struct python_frame_record *frame = &catalog->python.items[id];
            if (starts_with(path_in_torch(catalog_text(catalog, frame->file)), "optim/") &&
                strcmp(catalog_text(catalog, frame->function), "step") == 0)
                return true;
        }
    }
    return false;
}

struct evaluation_finder {
    bool *is_training_call; /* by Python frame */
    uint32_t first_stack;
};

/* The first steps show which calls of a model are training's. */
static void on_block(struct progress *progress, struct evaluation_finder *finder, const struct place *place,
                     uint32_t stack) {
    enum { TEACHING_STEPS = 2 };
    progress->last_stack = stack;
    if (!place->root_call || place->in_backward || place->in_compiler || place->category == CATEGORY_WORKSPACE) return;
    if (progress->optimizer_steps && progress->optimizer_steps <= TEACHING_STEPS)
        finder->is_training_call[place->root_call] = true;
    if (progress->optimizer_steps <= TEACHING_STEPS || finder->is_training_call[place->root_call]) return;
    keep_first(&finder->first_stack, stack);
    progress->evaluation_passes += stack == finder->first_stack;
}

/* In its own files, or its command. */
static bool speaks_of(const struct process *process, const char *const *words) {
    enum { LONGEST_FILE = 1 << 20 };
    const struct catalog *catalog = &process->catalog;
    const char *command = first_property(catalog, PROPERTY_COMMAND);
    bool is_found = command && contains_any(command, words),
         *is_read = allocate(catalog->strings.count, sizeof *is_read);
    char *text = allocate(LONGEST_FILE, 1);
    FOR_EACH (frame, catalog->python) {
        const char *file = catalog_text(catalog, frame->file);
        if (is_found || frame->file >= catalog->strings.count || is_read[frame->file]) continue;
        is_read[frame->file] = true;
        if (python_code_kind(file, process->places.boundary) != CODE_USER) continue;
        char *path = path_from_here(catalog, file);
        is_found = read_small_file(path, text, LONGEST_FILE) && contains_any(text, words);
        free(path);
    }
    free(text);
    free(is_read);
    return is_found;
}

bool seems_to_have_evaluation(const struct process *process) {
    return speaks_of(process,
                     TEXTS(".eval()", "validation_step", ".evaluate(", "eval_dataset", "do_eval", "eval_strategy"));
}

bool seems_to_save(const struct process *process) {
    return speaks_of(process, TEXTS("torch.save(", "save_state(", "save_checkpoint("));
}

bool seems_to_resume(const struct process *process) {
    return speaks_of(process, TEXTS("load_state", "resume_from_checkpoint", "ckpt_path")) &&
           speaks_of(process, TEXTS("exists(", "isfile(", "is_file(", "glob(", "listdir(", "FileNotFoundError",
                                    "last_checkpoint", "\"last\"", "'last'"));
}

bool has_skipped(const struct run *run) {
    FOR_EACH (process, run->processes)
        if (read_progress(*process).has_skipped) return true;
    return false;
}

static void on_question(struct progress *progress, const char *topic, uint32_t stack) {
    if (strcmp(topic, "size") == 0) keep_first(&progress->sizing_stack, stack);
    progress->has_asked_size |= strcmp(topic, "size") == 0;
    if (strcmp(topic, "bfloat16") == 0) RAISE(progress->likeness, SAME_FAMILY);
    if (strcmp(topic, "kind") == 0) RAISE(progress->likeness, SAME_ARCHITECTURE);
    if (strcmp(topic, "name") == 0) RAISE(progress->likeness, SAME_CARD);
}

struct progress read_progress(const struct process *process) {
    enum { FIRST_PROBED_TORCH = 205 };
    struct progress progress = {.is_probed = torch_version(&process->catalog) >= FIRST_PROBED_TORCH};
    struct trace_reader reader;
    reopen_trace(&reader, process);
    bool has_gradients = false;
    struct evaluation_finder finder = {allocate(process->catalog.python.count, sizeof(bool)), 0};
    for (struct record record; reader.position < process->records && trace_read(&reader, &record);) {
        has_gradients |= record.type == RECORD_NODE_RUN;
        if (record.type == RECORD_BLOCK) {
            uint32_t stack = catalog_stack_id(&process->catalog, record.block.stack);
            on_block(&progress, &finder, place_of(process, stack), stack);
            if (!progress.evaluation_passes) progress.evaluation_position = reader.position;
        }
        if (record.type != RECORD_NOTE) continue;
        const char *text = catalog_text(&process->catalog, record.note.text);
        uint32_t stack = catalog_stack_id(&process->catalog, record.note.stack);
        const struct place *place = place_of(process, stack);
        if (strcmp(text, "read-back") == 0) on_read_back(&progress, place, stack, record.note.value);
        if (strcmp(text, "empty tensor") == 0) on_empty_tensor(&progress, place, stack, record.note.value);
        if (strcmp(text, "empty result") == 0) keep_first(&progress.emptied_stack, stack);
        if (strcmp(text, "made-up shape") == 0) keep_first(&progress.guessing_stack, stack);
        if (strcmp(text, "made-up test") == 0 && (place->root_call || place->phase == PHASE_GENERATION))
            keep_first(&progress.testing_stack, stack);
        if (strcmp(text, "lost index") == 0) keep_first(&progress.losing_stack, stack);
        if (starts_with(text, "asked ")) on_question(&progress, text + strlen("asked "), stack);
        if (strcmp(text, "line reached") == 0) progress.reached_lines |= UINT64_C(1) << record.note.value % 64;
        progress.has_skipped |= strcmp(text, "steps skipped") == 0;
        if (strcmp(text, "optimizer step") == 0) {
            progress.has_resumed_training = progress.evaluation_passes;
            progress.optimizer_steps += has_gradients || !progress.optimizer_steps;
            has_gradients = false;
        }
    }
    trace_reader_close(&reader);
    free(finder.is_training_call);
    progress.has_optimized = progress.optimizer_steps || has_allocated_in_step(process);
    return progress;
}

struct loader find_loader(const struct run *run) {
    const struct process *process = run->subject;
    uint64_t end = run->incident             ? run->incident->position
                   : process->backward_nodes ? process->records
                                             : run->device->peak_position;
    struct loader loader = {0};
    ARRAY(struct note_record) made = {0};
    struct trace_reader reader;
    reopen_trace(&reader, process);
    for (struct record record; reader.position < end && trace_read(&reader, &record);) {
        if (record.type != RECORD_NOTE) continue;
        const char *text = catalog_text(&process->catalog, record.note.text);
        if (strcmp(text, "optimizer step") == 0 && !run->incident) break;
        if (strcmp(text, "loader made") == 0) PUSH(made, record.note);
        loader.has_ended |= strcmp(text, "loader ended") == 0;
        if (strcmp(text, "loader read") != 0) continue;
        loader = (struct loader){.batch_size = (uint32_t)record.note.value}; /* its number is in the upper half */
        FOR_EACH (note, made)
            if (note->value == record.note.value >> 32)
                loader.made_at = catalog_stack_id(&process->catalog, note->stack);
    }
    trace_reader_close(&reader);
    free(made.items);
    return loader;
}

/* What PyTorch chooses in C++, where no question is seen. */
static enum likeness likeness_of_operators(const struct process *process) {
    enum likeness likeness = ANY_CARD;
    FOR_EACH (shape, process->catalog.shapes) {
        const char *dtype = dtype_name(shape->dtype);
        if (!dtype || starts_with_any(dtype, TEXTS("float8", "float4"))) return SAME_ARCHITECTURE;
        if (strcmp(dtype, "bfloat16") == 0) likeness = SAME_FAMILY;
    }
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct place *place = place_of(process, stack);
        const char *operation = place->operation ? place->operation : "";
        if (place->is_compiled ||
            contains_any(operation, TEXTS("grouped_mm", "scaled_mm", "int_mm", "pack_mm", "cslt", "semi_structured")))
            return SAME_ARCHITECTURE;
        if (contains_any(operation, TEXTS("attention", "transformer"))) likeness = SAME_FAMILY;
    }
    return likeness;
}

struct card_interest read_card_interest(const struct run *run) {
    struct card_interest interest = {run->engine ? SAME_ARCHITECTURE : ANY_CARD, false};
    FOR_EACH (process, run->processes) {
        struct progress progress = read_progress(*process);
        bool asks_nvml = speaks_of(*process, TEXTS("nvidia_smi", "nvml", "gpustat", "nvitop"));
        bool is_unseen = false;
        FOR_EACH_DEVICE (device, *process) is_unseen |= device->peak_in_use && !progress.is_probed;
        enum likeness likeness = asks_nvml   ? SAME_CARD
                                 : is_unseen ? SAME_ARCHITECTURE
                                             : likeness_of_operators(*process);
        RAISE(interest.likeness, likeness);
        RAISE(interest.likeness, progress.likeness);
        interest.may_size_itself |= progress.has_asked_size || is_unseen || asks_nvml;
    }
    return interest;
}

bool has_backed_off(const struct run *run) {
    FOR_EACH (process, run->processes) {
        const struct incident *caught = find_caught_failure(*process);
        if (caught && has_shrunk(*process, caught)) return true;
    }
    return false;
}

uint32_t made_up_shape_stack(const struct progress *progress) {
    const uint32_t stacks[] = {progress->losing_stack, progress->guessing_stack, progress->shaping_stack,
                               progress->emptied_stack, progress->steering_stack};
    uint32_t first = 0;
    for (size_t i = 0; i < COUNT_OF(stacks); i++) keep_first(&first, stacks[i]);
    return first;
}

char *describe_made_up_shape(const struct run *run) {
    FOR_EACH (process, run->processes) {
        struct progress progress = read_progress(*process);
        uint32_t stack = made_up_shape_stack(&progress);
        if (stack)
            return format_text("Shapes may depend on values at %s that are made up here, so a real run may need more.",
                               place_of(*process, stack)->site->name);
    }
    return NULL;
}

char *blame_simulator(const struct trial *trial) {
    return trial->simulator_limit ? format_text(" The reason may be that %s.", trial->simulator_limit)
                                  : format_text("%s", "");
}

char *why_stuck(const struct trial *trial) {
    const struct process *process = trial->run.subject;
    if (trial->ending != TRIAL_TIMED_OUT || !process) return NULL;
    struct progress progress = read_progress(process);
    if (progress.last_stack && trial->idle_milliseconds > trial->milliseconds / 2)
        return format_text(
            "It allocated nothing for the last %" PRIu64
            " s, after %s. If it waits there for what a kernel should compute, it is stuck: none runs here.",
            trial->idle_milliseconds / 1000, place_of(process, progress.last_stack)->site->name);
    if (progress.reading_stack && !progress.optimizer_steps)
        return format_text("It may be stuck because of the simulator: what it reads back at %s is made up here.",
                           place_of(process, progress.reading_stack)->site->name);
    return NULL;
}
