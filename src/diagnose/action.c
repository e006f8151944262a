#include "diagnose/action.h"

#include "sites/code_kinds.h"

/* The frame and its callers, outermost first. */
static json_t *frames_value(const struct catalog *catalog, uint64_t innermost) {
    json_t *frames = json_array();
    for (uint64_t at = innermost; at; at = catalog->python.items[at].caller) {
        const struct python_frame_record *frame = &catalog->python.items[at];
        char *file = valid_utf8(catalog_text(catalog, frame->file));
        char *function = valid_utf8(catalog_text(catalog, frame->function));
        if (*file)
            json_array_insert_new(frames, 0,
                                  json_pack("{ss si ss sb}", "file", file, "line", (int)frame->line, "function",
                                            function, "is_module_call", is_module_call(path_in_torch(file), function)));
        free(file);
        free(function);
    }
    return frames;
}

json_t *stack_value(const struct process *process, uint32_t id) {
    const struct stack_record *stack = &process->catalog.stacks.items[id];
    return frames_value(&process->catalog, stack->forward ? stack->forward : stack->python);
}

static bool starts_training(const struct catalog *catalog, const struct python_frame_record *frame) {
    const char *in_torch = path_in_torch(catalog_text(catalog, frame->file));
    const char *function = catalog_text(catalog, frame->function);
    return strcmp(in_torch, "autograd/__init__.py") == 0
               ? equals_any(function, TEXTS("backward", "grad"))
               : strcmp(in_torch, "optim/optimizer.py") == 0 && strcmp(function, "wrapper") == 0;
}

static json_t *training_value(const struct catalog *catalog) {
    json_t *lines = json_array();
    FOR_EACH (frame, catalog->python) {
        json_t *callers = starts_training(catalog, frame) ? frames_value(catalog, frame->caller) : NULL;
        json_array_extend(lines, callers);
        json_decref(callers);
    }
    return lines;
}

static json_t *list_value(const char *const *texts) {
    json_t *list = json_array();
    for (; *texts; texts++) json_array_append_new(list, json_string(*texts));
    return list;
}

static json_t *stacks_value(const struct process *process, const uint32_t *stacks) {
    json_t *list = json_array();
    for (size_t i = 0; i < MOST_STACKS && stacks[i]; i++) json_array_append_new(list, stack_value(process, stacks[i]));
    return list;
}

static json_t *job_text(const char *text) {
    char *valid = valid_utf8(text);
    json_t *value = json_string(valid);
    free(valid);
    return value;
}

static json_t *chain_value(struct chain chain) {
    const struct link *root = chain.links;
    json_t *steps = json_array();
    for (const struct link *step = root + 1; step < root + chain.count; step++)
        json_array_append_new(steps,
                              json_pack("{ss so so sb}", "kind", link_keys[step->kind], "name", job_text(step->name),
                                        "owner", job_text(step->owner), "is_of_module", step->is_of_module));
    return json_pack("{ss so so so so}", "root", link_keys[root->kind], "name", job_text(root->name), "function",
                     job_text(root->kind == ROOT_LOCAL ? root->owner : ""), "file", job_text(root->file), "steps",
                     steps);
}

static json_t *chains_value(const struct chain *chains) {
    json_t *list = json_array();
    for (; chains->count; chains++) json_array_append_new(list, chain_value(*chains));
    return list;
}

#define VERB_KEY(name) #name,
#define PUT(key, is_given, value) ((is_given) ? (void)json_object_set_new(object, key, value) : (void)0)
#define TEXT(member) PUT(#member, action->member, json_string(action->member))
#define LIST(member) PUT(#member, action->member, list_value(action->member))
#define STACK(member) PUT(#member, action->member, stack_value(process, action->member))
#define NUMBER(key, member) PUT(key, action->member, json_integer((json_int_t)action->member))
#define SWITCH(member) PUT(#member, action->member, json_true())

json_t *action_value(const struct process *process, const struct action *action) {
    static const char *const keys[] = {VERBS(VERB_KEY)};
    json_t *object = json_pack("{ss}", "do", keys[action->verb]);
    if (action->process) process = action->process;
    STACK(stack);
    PUT("training", action->spares_training, training_value(&process->catalog));
    PUT("stacks", action->stacks[0], stacks_value(process, action->stacks));
    TEXT(name), TEXT(value), TEXT(flag_value), TEXT(setting);
    TEXT(context), TEXT(extent), TEXT(module), TEXT(call), TEXT(method), TEXT(owner), TEXT(dtype);
    PUT("chain", action->chain.count, chain_value(action->chain));
    PUT("chains", action->chains, chains_value(action->chains));
    TEXT(consumer), TEXT(reducer), TEXT(transform);
    LIST(calls), LIST(aliases), LIST(flags), LIST(parsers), LIST(unless), LIST(trainers), LIST(makers);
    LIST(siblings), LIST(fields);
    NUMBER("value", number), NUMBER("pieces", pieces), NUMBER("parts", parts);
    SWITCH(only_if_given), SWITCH(multiplies), SWITCH(drops_graph), SWITCH(updates_buffers), SWITCH(is_list);
    LIST(drops), NUMBER("rows", rows), NUMBER("rank", rank), SWITCH(is_shared);
    return object;
}
