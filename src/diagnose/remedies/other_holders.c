/* What is not the cause, but takes room too. */
#include "diagnose/rule.h"

REMEDY(card_to_yourself, .purpose = TO_MAKE_ROOM, .price = PRICE_RESOURCES) {
    return format_text("Other processes hold %s of this card, which a card to yourself would add.",
                       SIZE(remedy->saving));
}

REMEDY(regain_the_rest, .purpose = TO_MAKE_ROOM, .price = PRICE_RESOURCES) {
    return format_text("Another %s of this card was out of the job's reach (%s).", SIZE(remedy->saving),
                       unattributed_remark(&remedy->failure->state->card, remedy->failure->device->traits));
}

REMEDY(shrink_outside, .purpose = TO_MAKE_ROOM, .price = PRICE_NONE) {
    return format_text("This process also holds %s outside PyTorch.", SIZE(remedy->saving));
}

REMEDY(shrink_private_pools, .purpose = TO_MAKE_ROOM, .price = PRICE_NONE) {
    return format_text("The private pools of CUDA graphs or MemPools also keep %s that no tensor holds.",
                       SIZE(remedy->saving));
}

REMEDY(stop_growth, .purpose = TO_MAKE_ROOM, .price = PRICE_NONE) {
    return format_text("Memory also grows by %s every step, most at %s.",
                       SIZE((uint64_t)remedy->failure->growth.per_step), SITE(remedy->site));
}

REMEDY(even_out_cards, .purpose = TO_MAKE_ROOM, .price = PRICE_NONE) {
    char *others = NULL;
    FOR_EACH_DEVICE (device, remedy->failure->process)
        if (is_emptier(device, remedy->failure->device))
            append_text(&others, "%s%s on GPU %u", others ? " and " : "", SIZE(device->peak_in_use), device->index);
    char *text = format_text("Check how the work is split: this process peaked at %s here, but at only %s.",
                             SIZE(remedy->failure->device->peak_in_use), others);
    free(others);
    return text;
}
