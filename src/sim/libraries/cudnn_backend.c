/* cuDNN's graph interface. Descriptors nest from tensors up to a plan, and each takes a summary of those that it is
 * given. Each also has a twin in the job's real cuDNN, which lists the plans and their workspaces. A descriptor that
 * has no twin, or loses it, is answered by a model with two engines, and so is all that is built from it. */
#include <string.h>

#include "sim/libraries/cudnn_convolution.h"
#include "sim/libraries/cudnn_planner.h"

enum { FAST_ENGINE, LEAN_ENGINE, ENGINE_COUNT };

/* Parts of the real cuDNN call its own interface, and reach us with their descriptors. */
#define UNLESS_PLANNING(call) \
    if (is_cudnn_planning()) return call

struct summary {
    size_t tensor_bytes;
    struct convolution convolution;
    int64_t place; /* in the list of plans, best first */
};

struct descriptor {
    int type;
    void *real;
    bool finalized;
    struct summary summary;

    struct tensor tensor;
    bool is_virtual;
    bool is_last_resort;        /* of heuristics */
    struct workspace workspace; /* of a plan */
};

/* A real plan would compile its kernels, and its configuration already knows the workspace. */
static bool has_twin(int type) {
    return type != BACKEND_PLAN && type != BACKEND_ARGUMENTS && type != BACKEND_KERNEL_CACHE && type != BACKEND_DEVICE;
}

static void lose_twin(struct descriptor *descriptor) {
    if (descriptor->real) planner_destroy(descriptor->real);
    descriptor->real = NULL;
}

CALL(cudnnBackendCreateDescriptor, int type, struct descriptor **descriptor) {
    UNLESS_PLANNING(planner_create(type, (void **)descriptor));
    ENTER(descriptor);
    struct descriptor *made = *descriptor = NEW(struct descriptor);
    made->type = type;
    if (type >= BACKEND_CONVOLUTION_FORWARD && type <= BACKEND_CONVOLUTION_BACKWARD_DATA)
        made->summary.convolution.direction = type;
    if (has_twin(type) && planner_device() && planner_create(type, &made->real)) made->real = NULL;
    return OK;
}

CALL(cudnnBackendDestroyDescriptor, struct descriptor *descriptor) {
    UNLESS_PLANNING(planner_destroy(descriptor));
    INJECT();
    if (descriptor) lose_twin(descriptor);
    free(descriptor);
    return OK;
}

/* `knobs` is indexed by type, and negative where the configuration has none. */
static void read_knobs(const void *real_config, int64_t knobs[KNOB_TYPES]) {
    enum { MOST = 16 };
    void *choices[MOST] = {0};
    int64_t count = 0, one;
    memset(knobs, -1, KNOB_TYPES * sizeof *knobs);
    for (int i = 0; i < MOST; i++) planner_create(BACKEND_KNOB, &choices[i]);
    if (planner_get(real_config, CONFIG_KNOBS, VALUE_DESCRIPTOR, MOST, &count, choices)) count = 0;
    for (int i = 0; i < MOST; i++) {
        unsigned type = KNOB_TYPES;
        if (i < count) planner_get(choices[i], KNOB_TYPE, VALUE_KNOB_TYPE, 1, &one, &type);
        if (type < KNOB_TYPES) planner_get(choices[i], KNOB_VALUE, VALUE_INT64, 1, &one, &knobs[type]);
        planner_destroy(choices[i]);
    }
}

static struct workspace workspace_of(const struct descriptor *config) {
    const struct summary *summary = &config->summary;
    const struct convolution *convolution = &summary->convolution;
    int64_t planned = 0, knobs[KNOB_TYPES];
    bool is_asked = config->real && !planner_get(config->real, CONFIG_WORKSPACE, VALUE_INT64, 1, NULL, &planned);
    struct workspace workspace = {.kind = WORKSPACE_ATTENTION,
                                  .problem = PROBLEM("graph", 0),
                                  .plan = (size_t)summary->place,
                                  .operand_bytes = summary->tensor_bytes,
                                  .bytes = (size_t)planned,
                                  .may_be_more = is_asked ? 0 : summary->tensor_bytes};
    if (convolution->direction && is_asked) {
        read_knobs(config->real, knobs);
        workspace = convolution_workspace(convolution, workspace.plan,
                                          whole_card_workspace(convolution, knobs, workspace.bytes));
    } else if (convolution->direction) {
        workspace = convolution_workspace(convolution, workspace.plan,
                                          summary->place == FAST_ENGINE ? modelled_workspace(convolution) : 0);
    }
    workspace.is_estimate = !is_asked;
    return workspace;
}

static struct tensor *operand(struct convolution *convolution, int attribute) {
    switch (attribute) {
    case FORWARD_INPUT:
    case BACKWARD_DATA_INPUT:
    case BACKWARD_FILTER_INPUT: return &convolution->input;
    case FORWARD_FILTER:
    case BACKWARD_DATA_FILTER:
    case BACKWARD_FILTER_FILTER: return &convolution->filter;
    case FORWARD_OUTPUT:
    case BACKWARD_DATA_OUTPUT:
    case BACKWARD_FILTER_OUTPUT: return &convolution->output;
    default: return NULL;
    }
}

static void include(struct descriptor *whole, int attribute, const struct descriptor *part) {
    struct summary *summary = &whole->summary;
    struct tensor *tensor = operand(&summary->convolution, attribute);
    if (tensor) *tensor = part->tensor;
    if (part->summary.convolution.direction) summary->convolution = part->summary.convolution;
    summary->tensor_bytes += part->summary.tensor_bytes;
    summary->place |= part->summary.place;
    if (attribute == PLAN_CONFIG) whole->workspace = workspace_of(part);
}

/* NULL if one of them has none. The caller frees it. */
static void **twins_of(struct descriptor *const *descriptors, int64_t count) {
    void **twins = sim_allocate((size_t)(count + 1) * sizeof *twins);
    for (int64_t i = 0; i < count; i++) {
        twins[i] = descriptors[i] ? descriptors[i]->real : NULL;
        if (twins[i]) continue;
        free(twins);
        return NULL;
    }
    return twins;
}

/* The handle and the job's own description of the card stay with us: the twin is given ours when it is finalized. */
static void set_twin(struct descriptor *descriptor, int attribute, int type, int64_t count, const void *values) {
    if (!descriptor->real || type == VALUE_HANDLE || attribute == HEURISTICS_DEVICE || attribute == ENGINE_DEVICE)
        return;
    void **twins = type == VALUE_DESCRIPTOR ? twins_of(values, count) : NULL;
    if ((type == VALUE_DESCRIPTOR && !twins) ||
        planner_set(descriptor->real, attribute, type, count, twins ? twins : values))
        lose_twin(descriptor);
    free(twins);
}

CALL(cudnnBackendSetAttribute, struct descriptor *descriptor, int attribute, int type, int64_t count,
     const void *values) {
    UNLESS_PLANNING(planner_set(descriptor, attribute, type, count, values));
    ENTER(descriptor && count >= 0 && (values || !count));
    const int64_t *numbers = values;
    const struct descriptor *const *parts = values;
    struct tensor *tensor = &descriptor->tensor;
    set_twin(descriptor, attribute, type, count, values);
    if (!count) return OK;
    for (int64_t i = 0; type == VALUE_DESCRIPTOR && i < count; i++)
        if (parts[i]) include(descriptor, attribute, parts[i]);
    if (attribute == TENSOR_DIMENSIONS) {
        tensor->rank = (int)smaller((size_t)count, DNN_MAX_DIMENSIONS);
        for (int i = 0; i < tensor->rank; i++) tensor->dimensions[i] = (int)numbers[i];
    }
    if (attribute == TENSOR_DATA_TYPE) tensor->data_type = *(const int *)values;
    if (attribute == TENSOR_STRIDES) tensor->channels_last = count > 2 && numbers[1] == 1;
    if (attribute == TENSOR_IS_VIRTUAL) descriptor->is_virtual = *(const bool *)values;
    if (attribute == HEURISTICS_MODE) descriptor->is_last_resort = *(const int *)values == HEURISTICS_FALLBACK;
    if (attribute == ENGINE_INDEX) descriptor->summary.place = numbers[0];
    return OK;
}

/* A card has engines that cuDNN lacks without one, so the job's last answer must not be that there is no plan. The
 * count alone includes plans that then prove unusable. */
static bool leaves_no_plan(const struct descriptor *heuristics) {
    if (heuristics->summary.convolution.direction && !heuristics->is_last_resort) return false;
    void *config = NULL;
    int64_t count = 0;
    if (planner_create(BACKEND_CONFIG, &config)) return true;
    int status = planner_get(heuristics->real, HEURISTICS_RESULTS, VALUE_DESCRIPTOR, 1, &count, &config);
    planner_destroy(config);
    return status || !count;
}

static int finalize_twin(struct descriptor *descriptor) {
    bool is_heuristics = descriptor->type == BACKEND_HEURISTICS;
    void *device = planner_device();
    if (is_heuristics || descriptor->type == BACKEND_ENGINE)
        planner_set(descriptor->real, is_heuristics ? HEURISTICS_DEVICE : ENGINE_DEVICE, VALUE_DESCRIPTOR, 1, &device);
    int status = planner_finalize(descriptor->real);
    /* An engine that the caller chose is refused as on a card. */
    if ((descriptor->type == BACKEND_ENGINE || descriptor->type == BACKEND_CONFIG) && planner_device()) return status;
    if (status || (is_heuristics && leaves_no_plan(descriptor))) lose_twin(descriptor);
    return OK;
}

CALL(cudnnBackendFinalize, struct descriptor *descriptor) {
    UNLESS_PLANNING(planner_finalize(descriptor));
    ENTER(descriptor);
    const struct workspace *workspace = &descriptor->workspace;
    if (descriptor->real)
        TRY(finalize_twin(descriptor));
    else if (descriptor->type == BACKEND_ENGINE && descriptor->summary.place >= ENGINE_COUNT)
        return DNN_NOT_SUPPORTED;
    if (workspace->kind == WORKSPACE_CONVOLUTION && workspace->bytes > sim_settings()->workspace_limit)
        return DNN_NOT_SUPPORTED;
    if (descriptor->type == BACKEND_TENSOR && !descriptor->is_virtual)
        descriptor->summary.tensor_bytes = tensor_bytes(&descriptor->tensor);
    descriptor->finalized = true;
    return OK;
}

/* With no room, a caller is asking how many there are. */
static int64_t fitting(int64_t available, int64_t room, int64_t *count) {
    int64_t written = room < available ? room : available;
    if (count) *count = room ? written : available;
    return written;
}

static int give_number(int64_t number, int64_t room, int64_t *count, void *out) {
    if (fitting(1, room, count)) *(int64_t *)out = number;
    return OK;
}

/* The caller has created the descriptors, and we fill them in. */
static int fill_in(const struct descriptor *source, int64_t written, struct descriptor **out) {
    /* The plans of last resort come after all the others. */
    int64_t first_place = source->real && source->is_last_resort ? 1000 : source->summary.place;
    for (int64_t i = 0; i < written; i++) {
        if (!out[i]) return DNN_BAD_PARAM;
        if (!source->real) lose_twin(out[i]);
        out[i]->summary = source->summary;
        out[i]->summary.place = first_place + i;
        out[i]->finalized = true;
    }
    return OK;
}

static int ask_twin(const struct descriptor *descriptor, int attribute, int type, int64_t room, int64_t *count,
                    void *out) {
    if (type != VALUE_DESCRIPTOR || !room) return planner_get(descriptor->real, attribute, type, room, count, out);
    void **twins = twins_of(out, room);
    int64_t written = 0;
    int status = twins ? planner_get(descriptor->real, attribute, type, room, &written, twins) : DNN_BAD_PARAM;
    free(twins);
    if (count) *count = written;
    return status ? status : fill_in(descriptor, fitting(written, room, NULL), out);
}

static int ask_model(const struct descriptor *descriptor, int attribute, int64_t room, int64_t *count, void *out) {
    switch (attribute) {
    case HEURISTICS_RESULTS: return fill_in(descriptor, fitting(ENGINE_COUNT, room, count), out);
    case CONFIG_ENGINE:
    case PLAN_CONFIG: return fill_in(descriptor, fitting(1, room, count), out);
    case GRAPH_ENGINE_COUNT: return give_number(ENGINE_COUNT, room, count, out);
    case ENGINE_INDEX: return give_number(descriptor->summary.place, room, count, out);
    case CONFIG_SHARED_MEMORY:
        if (fitting(1, room, count)) *(int32_t *)out = 0;
        return OK;
    case CONFIG_KNOBS:
    case ENGINE_KNOBS:
    case ENGINE_NUMERICAL_NOTES:
    case ENGINE_BEHAVIOR_NOTES: fitting(0, room, count); return OK;
    default: return DNN_NOT_SUPPORTED;
    }
}

CALL(cudnnBackendGetAttribute, struct descriptor *descriptor, int attribute, int type, int64_t room, int64_t *count,
     void *out) {
    UNLESS_PLANNING(planner_get(descriptor, attribute, type, room, count, out));
    ENTER(descriptor && room >= 0);
    if (!out) room = 0;
    if (attribute == CONFIG_WORKSPACE || attribute == PLAN_WORKSPACE) {
        struct workspace workspace = attribute == PLAN_WORKSPACE ? descriptor->workspace : workspace_of(descriptor);
        return give_number((int64_t)workspace_offer(&workspace), room, count, out);
    }
    if (descriptor->real) {
        int status = ask_twin(descriptor, attribute, type, room, count, out);
        if (planner_device()) return status;
        lose_twin(descriptor);
    }
    return ask_model(descriptor, attribute, room, count, out);
}

CALL(cudnnBackendExecute, const struct handle *handle, const struct descriptor *plan, const struct descriptor *data) {
    ENTER(handle && plan && plan->type == BACKEND_PLAN && plan->finalized && data);
    workspace_ran(&plan->workspace);
    /* Time is a count of operations, so more launches are what make a later plan lose a benchmark. */
    for (int64_t i = 0; i < plan->summary.place && i < 16; i++) TRY(cudnn_launch(__func__, handle));
    return cudnn_launch(__func__, handle);
}
