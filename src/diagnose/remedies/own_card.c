/* Gets the card to this process alone. */
#include "diagnose/rule.h"

REMEDY(avoid_card, .price = PRICE_RESOURCES) {
    return format_text(count_devices(remedy->failure->process) > 1
                           ? "Leave GPU %u out, with device_ids or CUDA_VISIBLE_DEVICES."
                           : "Use a card other than GPU %u, with CUDA_VISIBLE_DEVICES.",
                       remedy->failure->device->index);
}

/* figure: its pid. */
REMEDY(wait_for_neighbour, .price = PRICE_TIME) {
    return format_text("Or wait for pid %" PRIu64 " to end, or stop it if it is yours. That frees %s.", remedy->figure,
                       SIZE(remedy->saving));
}

REMEDY(find_neighbour, .price = PRICE_NONE) {
    return format_text("Or find its owner with nvidia-smi on the host, outside any container.");
}

REMEDY(look_from_host, .price = PRICE_NONE) {
    return format_text(
        "Run nvidia-smi on the host, outside any container, to see whether anything else is on this card.");
}

REMEDY(another_card, .price = PRICE_RESOURCES) {
    return format_text("Or use another card, with CUDA_VISIBLE_DEVICES.");
}

REMEDY(set_device_first, .price = PRICE_NONE) {
    return format_text("Call torch.cuda.set_device(local_rank) before any other CUDA call, or show each rank one card "
                       "with CUDA_VISIBLE_DEVICES. Their contexts on GPU %u cost %s.",
                       remedy->failure->device->index, SIZE(remedy->saving));
}
