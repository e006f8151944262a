/* What shapes and names add to a verdict. */
#include "diagnose/batch.h"
#include "sites/source_text.h"

enum phase find_phase(const struct failure *failure) {
    const struct place *place = failure->place;
    const struct card_state *state = failure->state;
    if (place->in_backward || place->category == CATEGORY_OPTIMIZER ||
        place->category == CATEGORY_OPTIMIZER_TEMPORARIES)
        return PHASE_TRAINING;
    if (place->phase) return place->phase;
    if (!state->is_model_step || !can_see(&failure->process->catalog, SEES_GRAPHS)) return PHASE_UNKNOWN;
    if (state->turns_in_step > 1) return PHASE_TRAINING;
    bool may_train = has_findings(state->census) && state->census->may_train;
    if (!state->trained_steps) {
        if (state->builds_graph) return may_train ? PHASE_TRAINING : PHASE_UNKNOWN;
        return place->root_call && may_train && state->step <= 1 ? PHASE_UNKNOWN
               : place->root_call || state->step > 1             ? PHASE_EVALUATION
                                                                 : PHASE_UNKNOWN;
    }
    /* A pass without a graph at a line that is new, unlike a teacher's, which is part of every training step. */
    bool is_new_pass = place->root_call && !state->builds_graph && state->step < state->trained_steps;
    return state->since_training > 1 || is_new_pass ? PHASE_EVALUATION : PHASE_TRAINING;
}

static bool is_quadratic(const struct shape_record *shape) {
    enum { LONG = 2048 };
    for (size_t i = 1; i < shape->rank; i++)
        if (shape->sizes[i] >= LONG && shape->sizes[i] == shape->sizes[i - 1]) return true;
    return false;
}

void remark_on_shape(struct report *report, const struct failure *failure) {
    const struct shape_record *shape = report->tensor;
    if (!shape) return;
    struct outsized outsized = measure_outsized(report, failure);
    if (report->cause != CAUSE_GROWTH && outsized.times >= 2)
        add_evidence(report, "This input is far larger than earlier ones: the largest at that line had been %s.",
                     SHAPE(outsized.earlier));
    if (!is_share(failure->request, failure, 5)) return;
    enum category category = failure->place->category;
    if (is_quadratic(shape) && (category == CATEGORY_ACTIVATIONS || category == CATEGORY_OTHER) &&
        failure->place->phase != PHASE_LOADING)
        add_evidence(report,
                     "Two of its dimensions are one length, so it is quadratic: half the length takes a quarter.");
    if (dtype_name(shape->dtype) && strcmp(dtype_name(shape->dtype), "float64") == 0) {
        add_evidence(report, "It is float64, as NumPy's arrays are unless told otherwise.");
        PROPOSE(report, single_precision, AT(failure->incident->stack), .saving = failure->request / 2);
    }
}

bool is_retained(const struct report *report, const struct holder_total *holder) {
    const struct process *process = report->run.subject;
    return holder->how == HOLD_GRAPH && holder->old_bytes > holder->bytes / 2 &&
           process->is_trained.items[place_of(process, holder->largest.stack)->graph_frame] &&
           has_trait(named_state(report->run.device), JOB_NAMES_RETAIN_GRAPH);
}

void describe_holder(struct report *report, const struct holder_total *holder) {
    const struct process *process = report->run.subject;
    const struct card_state *state = named_state(report->run.device);
    const struct site *storer = holder->stored_at ? place_of(process, holder->stored_at)->site : NULL;
    char *line = storer ? source_text(storer) : NULL;
    if (line) report->source = format_text("%s   %s", storer->name, line);
    free(line);

    const struct shape_record *shape = shape_of(&process->catalog, holder->largest.shape);
    const char *module =
        holder->largest.category == CATEGORY_ACTIVATIONS ? module_of_block(state, &holder->largest) : NULL;
    add_evidence(report, "%s %s, made %s%s%sat %s.",
                 holder->count == 1               ? "It is"
                 : holder->has_one_shape && shape ? "Each is"
                                                  : "The largest is",
                 shape ? SHAPE(shape) : SIZE(holder->largest.size), module ? "by " : "", module ? module : "",
                 module ? " " : "", SITE(place_of(process, holder->largest.stack)->site));
    if (holder->how == HOLD_VIEW)
        add_evidence(report, "It holds views that show only %s of that, and a view keeps its whole tensor.",
                     SIZE(holder->viewed));
    if (is_retained(report, holder))
        add_evidence(report, "It keeps its autograd graph, which a backward pass has run through and not freed, as "
                             "with retain_graph=True.");
    else if (holder->how == HOLD_GRAPH)
        add_evidence(report, "It is not detached, so it keeps its autograd graph, and all that the graph saved.");
    if (holder->how == HOLD_EXCEPTION)
        add_evidence(report, "An exception keeps its traceback, and so every variable of %s.",
                     *holder->detail ? holder->detail : "the frames in it");
    if (holder->how == HOLD_CYCLE)
        add_evidence(report, "No variable reaches them. A cycle keeps them until Python's collector next runs: %s.",
                     holder->detail);
}
