#include "sites/places.h"

#include "base/text.h"
#include "sites/code_kinds.h"
#include "sites/sites.h"

/* What a Python frame and its callers tell. Each frame's is worked out from its caller's. */
struct python_facts {
    enum category category;
    enum phase phase;
    uint32_t root_call, function_apply;
    const char *module_class;
    bool is_compiled, in_compiler, in_foreach, is_marked;
    const struct framework *framework;
    const char *part;
};

static void apply_marking(struct python_facts *facts, struct marking marking) {
    if (!is_engine(facts->framework) && (marking.mark || is_engine(marking.framework)))
        facts->framework = marking.framework;
    if (!marking.mark || marking.framework != facts->framework) return;
    if (marking.mark->category) facts->category = marking.mark->category;
    if (marking.mark->phase) facts->phase = marking.mark->phase;
    if (marking.mark->part) facts->part = marking.mark->part;
    facts->is_marked |= marking.mark->category != CATEGORY_OTHER;
}

static bool makes_weights(const char *file, const char *in_torch, const char *function) {
    if (starts_with(in_torch, "nn/modules/"))
        return equals_any(function, TEXTS("_apply", "__init__", "load_state_dict", "flatten_parameters"));
    return equals_any(in_torch, TEXTS("nn/parameter.py", "nn/parallel/replicate.py", "distributed/fsdp/_flat_param.py",
                                      "distributed/fsdp/_fully_shard/_fsdp_param.py")) ||
           ends_with(file, "/transformers/core_model_loading.py") || /* its threads have no other frame */
           equals_any(function,
                      TEXTS("from_pretrained", "load_checkpoint_and_dispatch", "set_module_tensor_to_device"));
}

static bool makes_gradient_buckets(const char *in_torch, const char *function) {
    return strcmp(in_torch, "nn/parallel/distributed.py") == 0 &&
           equals_any(function, TEXTS("_ddp_init_helper", "_pre_forward"));
}

static enum phase phase_of_function(const char *in_torch, const char *function) {
    bool is_serial = strcmp(in_torch, "serialization.py") == 0 || starts_with(in_torch, "distributed/checkpoint/");
    if ((is_serial && strcmp(function, "save") == 0) ||
        equals_any(function, TEXTS("save_pretrained", "save_checkpoint", "save_model", "save_file", "state_dict")))
        return PHASE_SAVING;
    if ((is_serial && strcmp(function, "load") == 0) ||
        equals_any(function, TEXTS("from_pretrained", "load_checkpoint", "load_file", "load_state_dict")))
        return PHASE_LOADING;
    if (strcmp(function, "generate") == 0) return PHASE_GENERATION;
    if (equals_any(function, TEXTS("evaluate", "evaluation_loop", "validate", "validation_step", "test_step",
                                   "predict_step", "prediction_step")))
        return PHASE_EVALUATION;
    return equals_any(function, TEXTS("training_step", "train_step")) ? PHASE_TRAINING : PHASE_UNKNOWN;
}

static struct python_facts add_frame(struct python_facts facts, const struct places *places,
                                     const struct python_frame_record *frame) {
    const char *file = catalog_text(places->catalog, frame->file), *in_torch = path_in_torch(file);
    const char *function = catalog_text(places->catalog, frame->function);
    if (frame->module_class) facts.module_class = catalog_text(places->catalog, frame->module_class);
    facts.is_compiled |= python_code_kind(file, places->boundary) == CODE_GENERATED;
    facts.in_compiler |= strcmp(in_torch, "_dynamo/convert_frame.py") == 0;
    if (strcmp(in_torch, "autograd/function.py") == 0 && strcmp(function, "apply") == 0)
        facts.function_apply = (uint32_t)(frame - places->catalog->python.items);
    enum phase phase = phase_of_function(in_torch, function);
    if (phase) facts.phase = phase;
    apply_marking(&facts, mark_of_python_frame(file, function));
    if (facts.is_marked) {
        if (!facts.root_call && is_module_call(in_torch, function)) facts.root_call = (uint32_t)frame->caller;
    } else if (is_module_call(in_torch, function)) {
        if (facts.phase == PHASE_LOADING) facts.phase = PHASE_UNKNOWN;
        facts.category = CATEGORY_ACTIVATIONS;
        if (!facts.root_call) facts.root_call = (uint32_t)frame->caller;
    } else if (makes_weights(file, in_torch, function)) {
        facts.category = CATEGORY_WEIGHTS;
        if (!facts.root_call && !facts.phase) facts.phase = PHASE_LOADING;
    } else if (makes_gradient_buckets(in_torch, function)) {
        facts.category = CATEGORY_BUCKETS;
    } else if (starts_with(in_torch, "optim/")) {
        if (facts.category != CATEGORY_OPTIMIZER_TEMPORARIES) facts.category = CATEGORY_OPTIMIZER;
        facts.in_foreach |= starts_with(function, "_multi_tensor_");
        /* Only SGD makes its state during the update. */
        if (starts_with_any(function, TEXTS("_multi_tensor_", "_single_tensor_")) && !ends_with(function, "_sgd"))
            facts.category = CATEGORY_OPTIMIZER_TEMPORARIES;
    } else if (facts.category == CATEGORY_OPTIMIZER && strstr(function, "closure")) {
        facts.category = CATEGORY_OTHER; /* the whole training step may run inside optimizer.step() */
    }
    return facts;
}

/* at::_ops::add_Tensor::call is aten::add. Overloads that start in lower case cannot be told from the name. */
static char *operator_name(const char *symbol) {
    const char *name = symbol + strlen("at::_ops::");
    size_t length = strcspn(name, ":");
    for (size_t i = 1; i + 1 < length; i++)
        if (name[i] == '_' && name[i + 1] >= 'A' && name[i + 1] <= 'Z') length = i;
    static const char *const overloads[] = {"_memory_format", "_dtype_layout", "_dtype", "_device",
                                            "_dim",           "_int",          NULL};
    for (const char *const *overload = overloads; *overload; overload++) {
        size_t cut = strlen(*overload);
        if (length > cut && strncmp(name + length - cut, *overload, cut) == 0) length -= cut;
    }
    bool is_recurrent =
        starts_with_any(name, TEXTS("gru_input", "gru_data", "lstm_input", "lstm_data", "rnn_tanh_", "rnn_relu_")) &&
        !strstr(name, "_cell");
    if (is_recurrent) length = (size_t)((const char *)memrchr(name, '_', length) - name);
    return format_text("aten::%.*s", (int)length, name);
}

static void read_native_frames(struct place *place, const struct places *places, const struct stack_record *stack) {
    const struct catalog *catalog = places->catalog;
    uint32_t skipped_runs = catalog->skipped_runs.items[stack - catalog->stacks.items];
    uint64_t id = stack->native;
    const char *outermost_operator = NULL;
    bool makes_tensor = false;
    for (int depth = 0; id && depth <= TRACE_MAX_DEPTH; id = catalog->native.items[id].caller, depth++) {
        const char *name = symbol_name(places->symbols, (uint32_t)id);
        const char *path = catalog_text(catalog, catalog->modules.items[catalog->native.items[id].module].path);
        /* Native frames further out than the interpreter belong to this line's callers. */
        if (starts_with(name, "_PyEval_EvalFrame")) {
            if (!skipped_runs) break;
            skipped_runs -= starts_with(name, "_PyEval_EvalFrameDefault");
        }
        struct marking marking = place->is_marked ? (struct marking){0} : mark_of_native_frame(name);
        if (marking.mark) {
            place->is_marked = true;
            place->framework = marking.framework;
            place->category = marking.mark->category;
            place->phase = marking.mark->phase;
        }
        if (!place->library && *path && !is_cuda_library(path)) place->library = path;
        if (starts_with(name, "at::_ops::") && ends_with(name, "::call")) outermost_operator = name;
        makes_tensor |= contains_any(name, TEXTS("empty_", "resize_"));
        place->in_unfolding_convolution |= strstr(name, "slow_conv") != NULL;
        place->in_cudnn |= starts_with(name, "at::native::") && strstr(name, "cudnn_convolution");
        place->in_cudnn_rnn |= starts_with(name, "at::native::_cudnn_rnn") && !strstr(name, "flatten_weight");
        if (!outermost_operator && !makes_tensor && !strstr(path, "libc10") &&
            (contains_any(name, TEXTS("orkspace", "at::cuda::cub::", "at::cuda::blas::", "thrust::")) ||
             place->in_cudnn))
            place->category = CATEGORY_WORKSPACE;
    }
    if (outermost_operator) place->operation = operator_name(outermost_operator);
}

/* N5torch8autograd9generated13AddmmBackward0E is AddmmBackward0. */
static char *node_name(const char *type_name) {
    char *mangled = format_text("_ZTS%s", type_name + (*type_name == '*')), *full = demangle(mangled);
    full[strcspn(full, "<")] = '\0';
    const char *last = strrchr(full, ':') ? strrchr(full, ':') : strrchr(full, ' ');
    char *name = format_text("%s", last ? last + 1 : type_name);
    free(mangled);
    free(full);
    return name;
}

static struct place describe(struct places *places, const struct python_facts *facts,
                             const struct stack_record *stack) {
    const struct python_facts *own = &facts[stack->python], *forward = &facts[stack->forward];
    struct place place = {
        .site = find_site(places, stack),
        .category = stack->node && own->category == CATEGORY_OTHER ? CATEGORY_GRADIENTS : own->category,
        .phase = own->phase,
        .in_foreach = own->in_foreach,
        .is_marked = own->is_marked,
        .framework = own->framework,
        .part = own->part,
        .python = (uint32_t)stack->python,
        .root_call = own->root_call,
        .in_backward = stack->node != 0,
        .is_old = stack->is_before_attach || stack->is_old,
        .is_compiled = own->is_compiled,
        .in_compiler = own->in_compiler,
        .module_class = own->module_class ? own->module_class : forward->module_class,
        .label = stack->label ? catalog_text(places->catalog, stack->label) : NULL,
        .node = stack->node ? node_name(catalog_text(places->catalog, stack->node)) : NULL,
    };
    place.is_compiled_graph = own->is_compiled && own->function_apply && !stack->node;
    place.graph_frame = place.is_compiled_graph ? own->function_apply : place.python;
    if (own->is_compiled && place.category == CATEGORY_OTHER) place.category = CATEGORY_ACTIVATIONS;
    if (places->symbols) read_native_frames(&place, places, stack);
    return place;
}

static void describe_new_stacks(struct places *places) {
    const struct catalog *catalog = places->catalog;
    if (!places->facts.count) PUSH(places->facts, (struct python_facts){0});
    while (places->facts.count < catalog->python.count) {
        const struct python_frame_record *frame = &catalog->python.items[places->facts.count];
        PUSH(places->facts, add_frame(places->facts.items[frame->caller], places, frame));
    }
    places->of_stack = reallocate(places->of_stack, catalog->stacks.count, sizeof *places->of_stack);
    for (; places->count < catalog->stacks.count; places->count++) {
        struct place place = describe(places, places->facts.items, &catalog->stacks.items[places->count]);
        struct site *site = places->sites.items[place.site->index];
        place.next_of_site = site->last_stack;
        site->last_stack = (uint32_t)places->count;
        places->of_stack[places->count] = place;
    }
}

void places_load(struct places *places, const struct catalog *catalog, const struct boundary *boundary) {
    *places = (struct places){.catalog = catalog, .boundary = boundary, .symbols = symbols_load(catalog)};
    describe_new_stacks(places);
    name_sites(places);
}

void places_extend_without_symbols(struct places *places, const struct catalog *catalog) {
    static const struct boundary usual;
    places->catalog = catalog;
    places->boundary = &usual;
    describe_new_stacks(places);
}

void places_free(struct places *places) {
    for (size_t i = 0; i < places->count; i++) {
        free(places->of_stack[i].operation);
        free(places->of_stack[i].node);
        free(places->of_stack[i].module_path);
    }
    free(places->of_stack);
    free(places->facts.items);
    HASH_CLEAR(hh, places->site_table);
    FOR_EACH (site, places->sites) {
        free((*site)->name);
        free((*site)->path);
        free((*site)->key);
        free(*site);
    }
    free(places->sites.items);
    if (places->symbols) symbols_free(places->symbols);
}
