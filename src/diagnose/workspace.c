/* An operator's scratch buffer, which the job never sees as a tensor. */
#include "diagnose/rule.h"

static void advise_for(struct report *report, const struct place *place, uint64_t bytes) {
    if (place->in_unfolding_convolution) {
        add_evidence(report, "This convolution ran without cuDNN, so PyTorch unfolds its input into one copy for each "
                             "element of the kernel.");
        advise(report,
               "Let cuDNN run it: remove torch.backends.cudnn.enabled = False, and check that "
               "torch.backends.cudnn.is_available(). The %s buffer then goes away.",
               SIZE(bytes));
        advise(report, "Or give %s a smaller image or kernel: the buffer grows with the area of both.",
               SITE(place->site));
    } else if (place->in_cudnn) {
        advise(report,
               "Cap cuDNN's workspace with CUDNN_CONV_WSCAP_DBG=<MiB>, and turn torch.backends.cudnn.benchmark off.");
        advise(report, "Or give %s a smaller input.", SITE(place->site));
    } else {
        advise(report, "Give %s its input in smaller pieces: the scratch buffer grows with it.", SITE(place->site));
    }
}

bool workspace_rule(struct report *report, const struct failure *failure) {
    const struct place *place = failure->place;
    /* Such a convolution allocates its output first, and then the buffer. */
    bool is_scratch = place->category == CATEGORY_WORKSPACE ||
                      (place->in_unfolding_convolution && failure->incident->follows_smaller_block);
    uint64_t held = failure->snapshot->by_category[CATEGORY_WORKSPACE];
    if (is_scratch && is_share(failure->request, failure, 25)) {
        conclude(report, "workspace", "%s at %s wanted a scratch buffer of %s, which is none of your tensors.",
                 place->operation ? place->operation : "An operator", SITE(place->site), SIZE(failure->request));
        add_evidence(report, "Tensors held only %s. The card was %s short.", SIZE(failure->ledger[ROW_TENSORS]),
                     SIZE(failure->short_by));
        blame(report, failure->process, failure->incident->stack, failure->request);
        advise_for(report, place, failure->request);
        return true;
    }
    if (!is_share(held, failure, 40) || held < failure->short_by) return false;
    const struct holding *top = BLAME_BY(report, failure->process, failure->snapshot, by_category[CATEGORY_WORKSPACE]);
    conclude(report, "workspace", "Operators' scratch buffers hold %s, %s of it for %s.", SIZE(held),
             SIZE(top->by_category[CATEGORY_WORKSPACE]), SITE(top->site));
    clear_the_request(report, failure);
    advise(report, "cuBLAS keeps one workspace for each thread and stream: use fewer of them, or shrink it with "
                   "CUBLAS_WORKSPACE_CONFIG.");
    return true;
}
