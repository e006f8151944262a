/* Spares a second copy of what the card already holds. */
#include "diagnose/remedies/copies.h"

#include "diagnose/remedies/letting_go.h"

/* figure: its enum copy_kind. */
REMEDY(avoid_copy, .price = PRICE_NONE) {
    static const char *const advice[][2] = {
        [COPY_LAYOUT] = {"Avoid the copy at",
                         ": make the tensor in that layout to begin with, use a view, or copy one slice at a time"},
        [COPY_DTYPE] = {"Make the tensor in that dtype to begin with, or have",
                        " convert it on the CPU or one slice at a time"},
        [COPY_ORDER] = {"Index only the rows that each step needs at", ", and not the whole tensor at once"},
        [COPY_JOIN] = {"Allocate the result of", " once and write each piece into it, or join the pieces on the CPU"},
        [COPY_ARITHMETIC] = {"Work in place at", ", as with x -= y or x.div_(y), or on one slice at a time"},
    };
    return format_text("%s %s%s. That saves %s.", advice[remedy->figure][0], TARGET(remedy), advice[remedy->figure][1],
                       SIZE(remedy->saving));
}

REMEDY(expand_not_repeat, .price = PRICE_NONE) {
    return format_text("Use expand() or broadcasting at %s, which copy nothing, and slice or convert the tensor before "
                       "that. It saves up to %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

static void move_if_named(struct plan *plan, const struct remedy *remedy) {
    if (remedy->detail) move_to_host(plan, remedy);
}

/* detail: the struct holder_total that keeps them, or NULL. */
REMEDY(copy_to_host, .price = PRICE_RESOURCES, .act = move_if_named) {
    return format_text("Move each copy to the CPU as %s makes it, with .cpu(), or copy only the weights that you need.",
                       TARGET(remedy));
}

static char *label(const struct change *change, const struct did *did) {
    const char *dtype = change->remedy.detail;
    return strcmp(did->way, "trained") == 0
               ? format_text("Convert only the weights that are trained at %s, and leave the rest in %s.", did->places,
                             dtype)
               : format_text("Leave the weights in %s: drop %s at %s.", dtype, did->names, did->places);
}

static void skip(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "keep_dtype", label);
    ACT(change, skip_conversion, .stack = remedy->stack);
}

/* detail: the dtype that they had. */
REMEDY(keep_weights_narrow, .price = PRICE_RESULTS, .act = skip) {
    return format_text(
        "Leave frozen weights in %s: have %s convert to float32 only those that are trained, or skip it. "
        "That saves at least %s.",
        (const char *)remedy->detail, TARGET(remedy), SIZE(remedy->saving));
}
