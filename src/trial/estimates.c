#include "trial/estimates.h"

#include "base/text.h"
#include "replay/beside.h"
#include "trial/workspaces.h"

/* The margin for a card that nobody measured: the H100's published context was this far below what a training job holds
 * there. */
#define UNMEASURED_LIBRARIES (160 * MIB)
#define UNMEASURED_PEERS GIB

enum { NOTICEABLE_SHORTFALL_PERCENT = 3, NOTICEABLE_SHARE_PERCENT = 5 };

static char *describe_workspaces(const struct process *process, const struct workspace_use *use) {
    static const char *const names[WORKSPACE_KINDS] = {
        [WORKSPACE_CONVOLUTION] = "cuDNN's workspace for a convolution",
        [WORKSPACE_ATTENTION] = "cuDNN's workspace for attention",
        [WORKSPACE_RECURRENT] = "cuDNN's space for a recurrent net",
        [WORKSPACE_CUFFT] = "cuFFT's workspace",
        [WORKSPACE_CUSOLVER] = "cuSOLVER's workspace",
        [WORKSPACE_CUSPARSE] = "cuSPARSE's workspace",
    };
    char *text = format_text("%s at %s is an estimate.", names[use->doubted_kind],
                             place_of(process, use->doubted_stack)->site->name);
    if (use->estimated_share) append_text(&text, " Estimates make up %s of the peak.", SIZE(use->estimated_share));
    if (use->may_be_higher) append_text(&text, " The peak may be up to %s higher.", SIZE(use->may_be_higher));
    return text;
}

static bool has_peers(const struct process *process, const struct device *device) {
    const char *ranks = first_property(&process->catalog, PROPERTY_WORLD_SIZE);
    return (!ranks || strtoul(ranks, NULL, 10) > 1) && (ranks || device->index || count_devices(process) > 1) &&
           read_library_use(process, device).has_nccl;
}

/* Only a named card needs a margin: one given by its size is no real card, and a twin has its recording's figures. */
static void weigh_card(struct estimates *estimates, const struct process *process, const struct device *device,
                       const struct card_choice *card, uint64_t workspaces) {
    if (!card->model || card->lessons) return;
    bool is_measured = card->model->is_measured, talks = has_peers(process, device);
    estimates->card_margin = (is_measured ? 0 : UNMEASURED_LIBRARIES + workspaces) + (talks ? UNMEASURED_PEERS : 0);
    if (estimates->card_margin <= hundredths(own_bytes(device->peak.ledger), NOTICEABLE_SHARE_PERCENT)) return;
    estimates->card_doubt =
        format_text("What %s take%s on the %s was not measured, and may differ by about %s.",
                    is_measured ? "NCCL"
                    : talks     ? "NCCL and NVIDIA's other libraries"
                                : "NVIDIA's libraries",
                    is_measured ? "s for several ranks" : "", card->model->name, SIZE(estimates->card_margin));
}

static uint64_t convolution_share(const struct process *process, const struct device *device) {
    uint64_t bytes = 0;
    FOR_EACH (block, device->peak.blocks)
        if (is_convolution_workspace(place_of(process, block->stack))) bytes += block->size;
    return bytes;
}

struct estimates weigh_estimates(const struct process *process, const struct device *device,
                                 const struct card_choice *card) {
    struct workspace_use use = read_workspace_use(process, device, 0);
    struct estimates estimates = {use.may_be_higher, .convolution_share = convolution_share(process, device),
                                  .has_modelled_convolution = use.has_modelled_convolution};
    if (use.may_be_higher > hundredths(device->peak_allocated, NOTICEABLE_SHORTFALL_PERCENT) ||
        use.estimated_share > hundredths(device->peak_allocated, NOTICEABLE_SHARE_PERCENT))
        estimates.workspace_doubt = describe_workspaces(process, &use);
    weigh_card(&estimates, process, device, card, use.share_of_peak);
    free_workspace_use(&use);
    return estimates;
}

void free_estimates(struct estimates *estimates) {
    free(estimates->workspace_doubt);
    free(estimates->card_doubt);
}
