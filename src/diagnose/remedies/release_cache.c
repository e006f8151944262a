/* Gives cached memory back to CUDA. */
#include "diagnose/changes.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Empty PyTorch's cache before %s.", did->places);
}

static void empty(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "empty_cache", label);
    change->price = format_text("The cache then fills anew.");
    ACT(change, insert_call, .call = "torch.cuda.empty_cache()", .process = remedy->process, .stack = remedy->stack);
}

REMEDY(empty_cache, .price = PRICE_TIME, .act = empty) {
    return format_text("Call torch.cuda.empty_cache() before %s. It gives back %s.", TARGET(remedy),
                       SIZE(remedy->saving));
}

REMEDY(trim_pool, .price = PRICE_TIME) {
    return format_text("Call cudaMemPoolTrimTo() before %s, or lower the pool's release threshold. It gives back %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(empty_cache_between, .price = PRICE_TIME) {
    return format_text(
        "Call torch.cuda.empty_cache() once large temporary buffers are freed, as perhaps those of %s, so "
        "that longer-lived tensors do not settle in their segments.",
        TARGET(remedy));
}

/* figure: its pid. */
REMEDY(empty_neighbours_cache, .price = PRICE_TIME) {
    return format_text("Or call torch.cuda.empty_cache() in pid %" PRIu64 ": %s of what it holds is idle cache.",
                       remedy->figure, SIZE(remedy->saving));
}

REMEDY(one_stream, .price = PRICE_NONE) {
    return format_text("Run that work on one stream, or on a few that are made once, or allocate what %s keeps on the "
                       "main stream. That frees up to %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

/* figure: how many streams there are. */
REMEDY(reuse_streams, .price = PRICE_NONE, .act = empty) {
    return format_text("Make the streams for %s once and use them again: each new stream gets a cache of its own, and "
                       "%" PRIu64 " of them keep %s. Or call torch.cuda.empty_cache() there.",
                       TARGET(remedy), remedy->figure, SIZE(remedy->saving));
}

/* figure: its pid. */
REMEDY(empty_own_processes_cache, .price = PRICE_TIME) {
    return format_text("Call torch.cuda.empty_cache() in pid %" PRIu64 " once it is done with what %s makes: %s of "
                       "what it holds is idle cache.",
                       remedy->figure, TARGET(remedy), SIZE(remedy->saving));
}
