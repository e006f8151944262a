/* Shrinks an operator's scratch buffer. */
#include "diagnose/changes.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Turn cuDNN on, at %s.", did->places);
}

static void enable(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "enable_cudnn", label);
    ACT(change, set_attribute, .name = "torch.backends.cudnn.enabled", .value = "True");
}

REMEDY(enable_cudnn, .price = PRICE_NONE, .act = enable) {
    return format_text("Let cuDNN run it: remove torch.backends.cudnn.enabled = False, and check that "
                       "torch.backends.cudnn.is_available(). The %s buffer then goes away.",
                       SIZE(remedy->saving));
}

REMEDY(smaller_image, .price = PRICE_RESULTS) {
    return format_text("Or give %s a smaller image or kernel: the buffer grows with the area of both.", TARGET(remedy));
}

REMEDY(cap_cudnn_workspace, .price = PRICE_TIME) {
    return format_text(
        "Cap cuDNN's workspace with CUDNN_CONV_WSCAP_DBG=<MiB>, and turn torch.backends.cudnn.benchmark off.");
}

REMEDY(smaller_input, .price = PRICE_RESULTS) { return format_text("Or give %s a smaller input.", TARGET(remedy)); }

REMEDY(input_in_pieces, .price = PRICE_TIME) {
    return format_text("Give %s its input in smaller pieces: the scratch buffer grows with it.", TARGET(remedy));
}

REMEDY(shrink_recurrent_input, .price = PRICE_TIME) {
    return format_text("Give %s a smaller batch, with gradient accumulation if it trains, or shorter sequences: "
                       "cuDNN's space shrinks in proportion.",
                       TARGET(remedy));
}

REMEDY(fewer_cublas_workspaces, .price = PRICE_TIME) {
    return format_text("cuBLAS keeps one workspace for each thread and stream: use fewer of them, or shrink it with "
                       "CUBLAS_WORKSPACE_CONFIG.");
}
