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

REMEDY(loss_on_each_card, .price = PRICE_NONE) {
    return format_text("Compute the loss inside the module that DataParallel wraps, and average what it returns, so "
                       "that it gathers only one number from each card. That saves up to %s here.",
                       SIZE(remedy->saving));
}

REMEDY(process_for_each_card, .price = PRICE_NONE) {
    return format_text("Or use DistributedDataParallel, with a process for each card, which gathers nothing.");
}

REMEDY(free_before_sharing, .price = PRICE_NONE) {
    return format_text("In pid %" PRIu64 ", let go of what %s made, or move it to the CPU, and call "
                       "torch.cuda.empty_cache() before the other process needs the card. That frees up to %s.",
                       remedy->figure, TARGET(remedy), SIZE(remedy->saving));
}

/* figure: how many there are. */
REMEDY(fewer_processes, .price = PRICE_TIME) {
    return format_text("Start fewer workers, or keep CUDA out of them: %" PRIu64
                       " other processes of this job each have "
                       "their own context and tensors on this card.",
                       remedy->figure);
}

REMEDY(shrink_own_process, .price = PRICE_NONE) {
    return format_text("Have pid %" PRIu64 " take less of the card, or give back what it is done with, before this "
                       "process needs it.",
                       remedy->figure);
}
