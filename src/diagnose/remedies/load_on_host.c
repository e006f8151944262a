/* Reads a checkpoint into host RAM, where torch.load would put it on the card that it was saved from. */
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

static bool is_loading(const struct process *process, uint32_t stack) {
    return stack_runs_in(process, stack, "/torch/serialization.py");
}

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Give torch.load at %s map_location=\"cpu\", so that the checkpoint stays off the card.",
                       did->places);
}

static void map_to_host(struct plan *plan, const struct remedy *remedy) {
    static const char *const calls[] = {"torch.load", NULL}, *const copiers[] = {"load_state_dict", NULL};
    if (!is_loading(remedy->process, remedy->stack)) return;
    struct change *change = add_change(plan, remedy, "map_location", label);
    change->is_workaround = false;
    ACT(change, set_argument, .process = remedy->process, .stack = remedy->stack, .name = "map_location",
        .value = "\"cpu\"", .calls = calls, .unless = copiers);
}

/* The load that failed, or that holds a good part of the card. */
static void map_any_to_host(struct plan *plan, const struct remedy *remedy) {
    struct remedy found = *remedy;
    FOR_EACH (usage, state_of(plan)->by_site)
        if (usage->bytes > remedy->run->device->total / 10 && is_loading(remedy->process, usage->stack))
            found.stack = usage->stack;
    map_to_host(plan, &found);
}

REMEDY(load_on_host, .price = PRICE_RESOURCES, .act = map_any_to_host) {
    return format_text("Give torch.load at %s map_location=\"cpu\": load_state_dict() copies from there to the card.",
                       TARGET(remedy));
}

REMEDY(load_on_own_card, .price = PRICE_NONE, .act = map_to_host) {
    if (is_loading(remedy->process, remedy->stack))
        return format_text(
            "Give torch.load at %s map_location=\"cpu\". Without one, each rank loads onto the card that "
            "the file was saved from. That frees up to %s on GPU %u.",
            TARGET(remedy), SIZE(remedy->saving), remedy->failure->device->index);
    return format_text("Make %s use the rank's own card: call torch.cuda.set_device(local_rank) first, and give "
                       "torch.load a map_location. That frees up to %s on GPU %u.",
                       TARGET(remedy), SIZE(remedy->saving), remedy->failure->device->index);
}
