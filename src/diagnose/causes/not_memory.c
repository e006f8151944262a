/* The job ended on a CUDA, cuBLAS, cuDNN or NCCL error that is not a failed allocation. */
#include "diagnose/rule.h"
#include "passes/error_codes.h"

#include <stdio.h>

static struct phrase error_phrase(const struct incident *incident) {
    const struct error_code *error = describe_error(incident->call, incident->code);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s (%s%serror %u)", error->meaning, error->name ? error->name : "",
             error->name ? ", " : "", incident->code);
    return phrase;
}

static void describe_versions(struct report *report, const struct device *device) {
    const struct catalog *catalog = &report->run.subject->catalog;
    const char *driver = first_property(catalog, PROPERTY_DRIVER),
               *driver_cuda = first_property(catalog, PROPERTY_DRIVER_CUDA);
    const char *torch = first_property(catalog, PROPERTY_TORCH),
               *torch_cuda = first_property(catalog, PROPERTY_TORCH_CUDA);
    char *text = NULL;
    if (device && device->architecture)
        append_text(&text, "The card is sm_%u (%s). ", device->architecture, device->name);
    if (driver_cuda)
        append_text(&text, "The driver%s%s runs CUDA up to %s. ", driver ? " " : "", driver ? driver : "", driver_cuda);
    if (torch && torch_cuda) append_text(&text, "PyTorch %s was built with CUDA %s. ", torch, torch_cuda);
    if (text) add_evidence(report, "%.*s", (int)strlen(text) - 1, text);
    free(text);
}

static void propose_for_architecture(struct report *report, const struct device *device) {
    unsigned architecture = device ? device->architecture : 0;
    if (!first_property(&report->run.subject->catalog, PROPERTY_TORCH)) {
        PROPOSE(report, rebuild_kernels, .figure = architecture);
        return;
    }
    PROPOSE(report, matching_torch, .figure = architecture);
    PROPOSE(report, rebuild_extension, .figure = architecture);
}

static void propose_for(struct report *report, enum error_kind kind, const struct device *device, uint32_t stack) {
    switch (kind) {
    case ERROR_ARCHITECTURE: propose_for_architecture(report, device); break;
    case ERROR_DRIVER: PROPOSE(report, update_driver); break;
    case ERROR_NO_DEVICE: PROPOSE(report, check_device_number, AT(stack)); break;
    case ERROR_FORKED: PROPOSE(report, spawn); break;
    case ERROR_ASSERT: PROPOSE(report, check_indices); __attribute__((fallthrough));
    case ERROR_IN_KERNEL: PROPOSE(report, find_faulty_kernel, AT(stack)); break;
    case ERROR_HARDWARE: PROPOSE(report, check_hardware); break;
    case ERROR_LAUNCH: PROPOSE(report, check_grid, AT(stack)); break;
    case ERROR_CAPTURE: PROPOSE(report, leave_capture, AT(stack)); break;
    default:
        if (starts_with(report->run.incident->call, "nccl"))
            PROPOSE(report, debug_nccl);
        else
            PROPOSE(report, debug_call, AT(stack));
    }
}

static void weigh_memory(struct report *report, enum error_kind kind) {
    const struct run *run = &report->run;
    const struct card_state *moment = &run->device->moment;
    struct size_text free = format_size(moment->ledger[ROW_FREE]);
    if (!is_card_fresh(moment))
        add_evidence(report, "No allocation was seen to fail. How much of GPU %u was free at that moment is unknown.",
                     run->device->index);
    else if (kind == ERROR_LIBRARY_MEMORY)
        add_evidence(report, "No allocation was seen to fail, and %s of GPU %u was free.", free.text,
                     run->device->index);
    else
        add_evidence(report, "Memory is not the cause: no allocation failed, and %s of GPU %u was free.", free.text,
                     run->device->index);
}

void explain_error(struct report *report) {
    const struct run *run = &report->run;
    const struct incident *first = run->incident, *last = run->last_incident;
    const struct site *site = place_of(run->subject, first->stack)->site;
    const struct device *device = first->device >= 0 ? run->subject->devices[first->device] : run->device;
    enum error_kind kind = describe_error(first->call, first->code)->kind;
    /* The library may have wanted host memory, or device memory through a call that we do not see. */
    conclude(report, kind == ERROR_LIBRARY_MEMORY ? CAUSE_UNKNOWN : CAUSE_NOT_MEMORY, "%s failed at %s: %s.",
             call_phrase(first->call).text, SITE(site), error_phrase(first).text);
    blame(report, run->subject, first->stack, 0);
    if (last != first && (last->code != first->code || strcmp(last->call, first->call) != 0)) {
        const struct site *last_site = place_of(run->subject, last->stack)->site;
        add_evidence(report, "That led to the last error, from %s at %s: %s.", call_phrase(last->call).text,
                     SITE(last_site), error_phrase(last).text);
        if (last_site != site) blame(report, run->subject, last->stack, 0);
    }
    if (run->device) weigh_memory(report, kind);
    describe_versions(report, device);
    propose_for(report, kind, device, first->stack);
}
