/* Builds one large tensor a part at a time. */
#include "diagnose/room.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Compute the table at %s in %" PRIu64 " slices, and keep only each slice's result.", did->places,
                       did->pieces);
}

/* Several tensors of that size may be alive at once, so each gets a sixteenth of the card. */
static void slice_table(struct plan *plan, const struct remedy *remedy) {
    double least = 16.0 * (double)remedy->saving / (double)remedy->run->device->total;
    uint64_t pieces = power_of_two_from(MAXIMUM(least, 4));
    for (unsigned dose = 0; dose < 2; dose++, pieces *= 4) {
        struct change *change = add_change(plan, remedy, "pieces", label);
        change->is_fallback = dose > 0;
        change->dose = dose;
        ACT(change, split_table, .stack = remedy->stack, .pieces = pieces);
    }
}

REMEDY(work_in_pieces, .price = PRICE_TIME, .condition = "the size is meant", .is_workaround = true,
       .act = slice_table) {
    uint64_t room = remedy->failure->ledger[ROW_FREE];
    return format_text("If the size is meant, work in at least %" PRIu64 " pieces: %s was free.",
                       remedy->failure->request / room + 1, SIZE(room));
}

REMEDY(slice_product, .price = PRICE_TIME, .is_workaround = true, .act = slice_table) {
    return format_text(
        "Compute the product at %s in slices.%s", TARGET(remedy),
        torch_version(&remedy->run->subject->catalog) < 200
            ? ""
            : " If it is attention, use scaled_dot_product_attention, which does not store the whole matrix.");
}

REMEDY(limit_outliers, .price = PRICE_TIME, .is_workaround = true, .act = slice_table) {
    return format_text("Above some size, compute %s and what follows in slices, or on the CPU. Or cap or skip such "
                       "inputs. A smaller batch only makes them rarer.",
                       TARGET(remedy));
}
