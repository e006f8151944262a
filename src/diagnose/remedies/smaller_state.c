/* For a model whose own state fills the card: less state for each weight, fewer trained weights, or a share of each. */
#include "base/system.h"
#include "diagnose/frameworks.h"
#include "diagnose/own_switch.h"
#include "diagnose/remedies/precision.h"
#include "diagnose/room.h"

/* Of the job that had room. All are zero if there was none, or if it trains nothing. */
struct model_bytes {
    uint64_t weights, gradients, optimizer, all;
};

static struct model_bytes measure_model(const struct plan *plan) {
    const struct run *whole = plan->facts.with_room;
    if (!whole || !is_training(plan)) return (struct model_bytes){0};
    const uint64_t *held = whole->device->peak.by_category;
    struct model_bytes model = {held[CATEGORY_WEIGHTS], held[CATEGORY_GRADIENTS], held[CATEGORY_OPTIMIZER], 0};
    /* At the peak, the backward pass may have made few of the gradients. */
    model.gradients = MINIMUM(MAXIMUM(model.gradients, model.optimizer / 2), model.weights) + held[CATEGORY_BUCKETS];
    model.all = model.weights + model.gradients + model.optimizer;
    return model;
}

/* A tenth is left for a step's activations. */
static bool has_room_for(const struct plan *plan, uint64_t state) {
    const struct card_state *peak = &plan->facts.with_room->device->peak;
    return state + peak->ledger[ROW_CONTEXT] + peak->by_category[CATEGORY_OUTSIDE] < plan->facts.capacity / 10 * 9;
}

/* Whether a change that leaves that much of the state is called for, and can be enough. */
static bool may_help(const struct plan *plan, const struct model_bytes *model, uint64_t left) {
    return model->all > plan->facts.capacity / 3 && left < model->all / 10 * 9 && has_room_for(plan, left) &&
           !is_applied(plan, "lighter_optimizer") && !is_applied(plan, "lora") && !is_applied(plan, "qlora");
}

static struct change *add_shrinking(struct plan *plan, const struct remedy *remedy, const char *kind, labeller *label) {
    struct change *change = add_change(plan, remedy, kind, label);
    change->is_workaround = true;
    change->is_last_resort = has_room_for(plan, measure_model(plan).all / 5 * 6);
    change->acts_late = !state_of(plan)->by_category[CATEGORY_OPTIMIZER];
    return change;
}

static const char *at_places(const struct did *did) { return *did->places ? ", at " : ""; }

struct optimizer {
    const char *name, *needs, *price;
    const char *own_switch;   /* as scripts call it */
    const char *class;        /* as replace_call takes it */
    const char *const *drops; /* Adam's keywords that it lacks */
    int since_torch;
};

static char *label_optimizer(const struct change *change, const struct did *did) {
    return format_text("Train with %s, which keeps less state for each weight%s%s.",
                       ((const struct optimizer *)change->remedy.detail)->name, at_places(did), did->places);
}

/* The job's own switch comes first, then its trainer's, and last another class. */
static void add_optimizer(struct plan *plan, struct remedy remedy, const struct optimizer *optimizer,
                          struct keyword setting) {
    static const char *const adams[] = {"torch.optim.Adam", "torch.optim.AdamW", "transformers.AdamW", NULL};
    size_t first = plan->changes.count;
    remedy.detail = optimizer;
    struct change *change = add_shrinking(plan, &remedy, "lighter_optimizer", label_optimizer);
    ACT(change, set_option, .name = optimizer->own_switch, .value = "True");
    if (torch_version(&remedy.run->subject->catalog) >= optimizer->since_torch) {
        change = add_shrinking(plan, &remedy, "lighter_optimizer", label_optimizer);
        ACT(change, replace_call, .calls = adams, .value = optimizer->class, .drops = optimizer->drops);
    }
    if (setting.name)
        set_for_trainer(plan, add_shrinking(plan, &remedy, "lighter_optimizer", label_optimizer), setting);
    for (change = plan->changes.items + first; change <= &LAST(plan->changes); change++) {
        change->needs[0] = optimizer->needs;
        change->price = format_text("%s", optimizer->price);
    }
    fall_back_in_turn(plan, first);
}

static void lighten_optimizer(struct plan *plan, const struct remedy *remedy) {
    static const char *const only_pytorchs[] = {"foreach", "fused", "capturable", "differentiable", "maximize", NULL};
    static const char *const only_adams[] = {"betas",   "eps",        "amsgrad",        "fused",
                                             "foreach", "capturable", "differentiable", NULL};
    static const struct optimizer
        eight_bit = {"8-bit Adam",
                     "bitsandbytes",
                     "Its moments are rounded to 8 bits, and an earlier optimizer's state cannot be resumed.",
                     "use_8bit_adam",
                     "bitsandbytes.optim.NAME8bit",
                     only_pytorchs,
                     0},
        adafactor = {
            "Adafactor",
            NULL,
            "It is another algorithm, so tune the learning rate anew. An earlier optimizer's state cannot be resumed.",
            "adafactor",
            "torch.optim.Adafactor",
            only_adams,
            205};
    struct model_bytes model = measure_model(plan);
    if (!model.all || !runs_in(&plan->facts.with_room->subject->catalog, "/torch/optim/adam")) return;
    const struct training *trainer = training_of(remedy->run), none = {0};
    if (!trainer) trainer = &none;
    uint64_t wide, narrow, rest = model.all - model.optimizer;
    bool is_narrow =
        count_float32(&plan->facts.with_room->device->peak, CATEGORY_OPTIMIZER, &wide, &narrow) && narrow > wide;
    if (may_help(plan, &model, rest + model.optimizer / (is_narrow ? 2 : 4)))
        add_optimizer(plan, *remedy, &eight_bit, trainer->eight_bit_adam);
    if (may_help(plan, &model, rest)) add_optimizer(plan, *remedy, &adafactor, trainer->adafactor);
}

REMEDY(lighter_optimizer, .price = PRICE_RESULTS, .act = lighten_optimizer) {
    const struct training *framework = training_of(remedy->run);
    if (framework && framework->adafactor.name)
        return format_text("Give %s an optimizer with less state, as with %s=%s or %s: this one needs %s.",
                           framework->settings, framework->adafactor.name, framework->adafactor.value,
                           framework->eight_bit_adam.value, SIZE(remedy->saving));
    return format_text("Use an optimizer with less state (8-bit Adam, Adafactor, SGD): this one needs %s.",
                       SIZE(remedy->saving));
}

static char *label_adapters(const struct change *change, const struct did *did) {
    const char *what = !change->remedy.figure ? "Load the frozen weights in 4 bits (QLoRA)"
                       : strcmp(change->kind, "lora") == 0
                           ? "Freeze the weights, and train LoRA adapters"
                           : "Load the weights in 4 bits, and train LoRA adapters (QLoRA)";
    return format_text("%s%s%s.", what, at_places(did), did->places);
}

/* An adapter's task says which new head is trained whole, so a model of an unknown class gets none. */
static const char *task_of(const struct process *process, const struct models *models) {
    for (const struct keyword *task = models->tasks; task && task->name; task++)
        for (uint32_t stack = 0; stack < process->stack_uses.count; stack++)
            if (place_of(process, stack)->module_class && ends_with(place_of(process, stack)->module_class, task->name))
                return task->value;
    return NULL;
}

static void set_by_parser(struct plan *plan, struct change *change, struct keyword keyword,
                          const struct adapter_settings *own) {
    struct action *action = set_for_trainer(plan, change, keyword);
    action->calls = NULL;
    action->siblings = own->siblings;
    action->parsers = own->parsers;
}

enum adapting { BY_SWITCH, BY_FLAGS, BY_TRAINER, BY_CALL };

/* The remedy's figure says whether the job still lacks adapters. */
static void add_adapters(struct plan *plan, const struct remedy *remedy, const struct models *models, bool quantises) {
    const struct training *trainer = training_of(remedy->run);
    const struct adapter_settings *own = trainer ? trainer->adapters : NULL;
    const char *task = task_of(plan->facts.with_room->subject, models);
    if (remedy->figure && !task) return;
    const char *config =
        OWNED_TEXT(plan, "peft.LoraConfig(r=16, target_modules=\"all-linear\", task_type=\"%s\")", task ? task : "");
    size_t first = plan->changes.count;
    struct action lora = find_own_switch(plan, "^(use_|with_|enable_)?(lora|peft)(_enabled?)?$");
    struct action four_bits = find_own_switch(plan, "^(use_)?q_?lora$|^(load_in|use)_4_?bit$");
    bool has_switches = (lora.setting || !remedy->figure) && (four_bits.setting || !quantises);
    for (enum adapting way = BY_SWITCH; way <= BY_CALL; way++) {
        if (way == BY_SWITCH ? !has_switches : way != BY_CALL && (!own || (way == BY_TRAINER && !own->calls))) continue;
        struct change *change = add_shrinking(plan, remedy, quantises ? "qlora" : "lora", label_adapters);
        change->acts_late = true;
        change->needs[0] = "peft";
        change->needs[1] = quantises ? "bitsandbytes" : NULL;
        change->price = remedy->figure ? format_text("The job then saves adapters in place of a whole model, and they "
                                                     "usually want about ten times the learning rate.")
                                       : NULL;
        uint32_t stack = activation_stack(plan);
        if (remedy->figure && way == BY_SWITCH) PUSH(change->actions, lora);
        if (remedy->figure && way == BY_FLAGS) set_by_parser(plan, change, own->lora, own);
        if (remedy->figure && way == BY_TRAINER)
            ACT(change, set_option, .name = own->config, .value = config, .calls = own->calls);
        if (remedy->figure && way == BY_CALL)
            ACT(change, adapt_model, .call = OWNED_TEXT(plan, "peft.get_peft_model(MODEL, %s)", config),
                .makers = models->makers, .stack = stack, .module = module_path_of(plan, stack));
        if (quantises && way == BY_SWITCH) PUSH(change->actions, four_bits);
        if (quantises && way == BY_FLAGS) set_by_parser(plan, change, own->four_bits, own);
        if (quantises && way > BY_FLAGS)
            ACT(change, set_option, .name = models->four_bits.name, .calls = models->loaders,
                .value = OWNED_TEXT(plan, "%s%s)", models->four_bits.value, short_dtype(remedy)));
    }
    fall_back_in_turn(plan, first);
}

static void train_adapters(struct plan *plan, const struct remedy *remedy) {
    struct model_bytes model = measure_model(plan);
    struct remedy adapting = *remedy;
    adapting.figure = model.gradients > model.weights / 10;
    FOR_EACH_FRAMEWORK (framework) {
        const struct models *models = framework->models;
        if (!model.all || !models || !models->tasks || !runs_in(&plan->facts.with_room->subject->catalog, models->path))
            continue;
        if (adapting.figure && may_help(plan, &model, model.weights)) add_adapters(plan, &adapting, models, false);
        /* Embeddings and norms stay as they are. */
        if (!has_room_for(plan, model.weights / 2 * 3) && may_help(plan, &model, model.weights / 3) &&
            !runs_in(&plan->facts.with_room->subject->catalog, "/bitsandbytes/nn/"))
            add_adapters(plan, &adapting, models, true);
    }
}

REMEDY(fewer_parameters, .price = PRICE_RESULTS, .act = train_adapters) {
    const struct catalog *catalog = &remedy->run->subject->catalog;
    return format_text(
        "Train fewer parameters (freeze layers, LoRA), or %s. A smaller batch will not help much: activations "
        "are only %s.",
        runs_in(catalog, "/torch/distributed/fsdp/") ? "give FSDP more ranks, or its CPU offload"
        : torch_version(catalog) >= 111              ? "shard them over more cards with FSDP"
                                                     : "put some layers on another card",
        SIZE(remedy->failure->state->by_category[CATEGORY_ACTIVATIONS]));
}

static void shard(struct plan *plan, const struct remedy *remedy) {
    const struct training *trainer = training_of(remedy->run);
    struct model_bytes model = measure_model(plan);
    if (!model.all || !trainer || is_applied(plan, "fsdp")) return;
    const struct run *whole = plan->facts.with_room;
    uint64_t buckets = whole->device->peak.by_category[CATEGORY_BUCKETS], cards = whole->cards.count;
    if (!buckets || cards < 2 || !may_help(plan, &model, (model.all - buckets) / cards)) return;
    const struct trainer_switch *each = find_trainer_switch(plan, trainer->sharding);
    if (!each) return;
    struct change *change = add_shrinking(plan, remedy, "fsdp", label_by_wording);
    change->acts_late = true;
    change->added_time = 0.1;
    change->price =
        format_text("The cards then exchange the weights in every pass, which is slow without a fast link.");
    set_for_trainer(plan, change, each->keyword);
}

REMEDY(sharding, .price = PRICE_TIME, .is_workaround = true, .act = shard) {
    return format_text("Use FSDP in place of DDP, so that each card keeps only its share of the weights, gradients and "
                       "optimizer state.");
}
