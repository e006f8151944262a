/* Works on less at a time. */
#include "diagnose/frameworks.h"
#include "diagnose/rule.h"

static bool trains(const struct remedy *remedy) { return find_phase(remedy->failure) != PHASE_EVALUATION; }

REMEDY(smaller_batch, .price = PRICE_TIME) {
    const struct step_estimate *step = &remedy->failure->state->step_estimate;
    const struct training *framework = training_of(remedy);
    const char *setting = !framework ? NULL : trains(remedy) ? framework->batch : framework->evaluation_batch;
    uint64_t room = room_for_step(remedy->failure);
    char *text = NULL;
    if (step->needed > room) /* A twentieth is kept back, as the allocator never packs perfectly. */
        append_text(&text,
                    "%s %s to %u%% of its size or less: judging by the last whole step it needs about %s, and there is "
                    "room for %s.",
                    setting ? "Lower" : "Shrink", setting ? setting : "this batch",
                    (unsigned)(95.0 * (double)room / (double)step->needed), SIZE(step->needed), SIZE(room));
    else
        append_text(
            &text,
            "%s%s, or at batch size 1 %sa smaller input (crop, tile, shorten): activations shrink in proportion.%s",
            setting ? "Lower " : "Use a smaller batch", setting ? setting : "", setting ? "use " : "",
            step->needed ? "" : " No whole training step ran, so the full need is unknown.");
    if (framework && trains(remedy))
        append_text(&text, " To keep the effective batch, raise %s in %s.", framework->accumulation,
                    framework->settings);
    else if (step->needed > room && trains(remedy))
        append_text(&text, " Gradient accumulation keeps the effective batch.");
    return text;
}

REMEDY(limit_length, .price = PRICE_RESULTS) {
    return format_text("Or cut, split or skip the longest samples, or batch them by length: this batch is %" PRIu64
                       " long, and one sample may have padded all the others.",
                       remedy->figure);
}

REMEDY(loss_in_chunks, .price = PRICE_TIME) {
    return format_text(
        "Or compute the loss a few thousand rows at a time, or with a fused loss such as Liger's, so that "
        "the whole of the logits is never built. Recomputing layers does not shrink them.");
}

REMEDY(work_in_pieces, .price = PRICE_TIME, .condition = "the size is meant") {
    uint64_t room = remedy->failure->ledger[ROW_FREE];
    return format_text("If the size is meant, work in at least %" PRIu64 " pieces: %s was free.",
                       remedy->failure->request / room + 1, SIZE(room));
}

REMEDY(slice_product, .price = PRICE_TIME) {
    return format_text(
        "Compute the product at %s in slices.%s", TARGET(remedy),
        torch_version(&remedy->run->subject->catalog) < 200
            ? ""
            : " If it is attention, use scaled_dot_product_attention, which does not store the whole matrix.");
}

REMEDY(pass_in_pieces, .price = PRICE_TIME) {
    const struct training *framework = training_of(remedy);
    if (framework && framework->evaluation_batch)
        return format_text("Lower %s in %s. Nothing is being trained there.", framework->evaluation_batch,
                           framework->settings);
    return format_text(
        "Give %s a smaller batch: split its input, and join the results. Nothing is being trained there. "
        "At batch size 1, tile or shorten the input.",
        model_call_phrase(remedy->process, remedy->stack).text);
}

REMEDY(limit_outliers, .price = PRICE_TIME) {
    return format_text("Above some size, compute %s and what follows in slices, or on the CPU. Or cap or skip such "
                       "inputs. A smaller batch only makes them rarer.",
                       TARGET(remedy));
}
