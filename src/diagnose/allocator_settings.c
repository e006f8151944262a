/* The allocator settings that the job asked for, and whether they took effect. */
#include "diagnose/rule.h"

#define CUDA_VARIABLE "PYTORCH_CUDA_ALLOC_CONF"
#define GENERAL_VARIABLE "PYTORCH_ALLOC_CONF"

bool uses_expandable_segments(const struct card_state *state) {
    FOR_EACH (segment, state->segments)
        if (segment->is_expandable) return true;
    return false;
}

static bool asks_for_expandable(const char *settings) {
    const char *key = settings ? strstr(settings, "expandable_segments") : NULL;
    return key &&
           starts_with(key + strlen("expandable_segments") + strspn(key + strlen("expandable_segments"), " :"), "True");
}

char *find_ignored_setting(const struct process *process, const struct device *device) {
    const char *cuda = last_property(&process->catalog, PROPERTY_PYTORCH_CUDA_ALLOC_CONF),
               *general = last_property(&process->catalog, PROPERTY_PYTORCH_ALLOC_CONF);
    int version = torch_version(&process->catalog);
    if (general && *general && cuda && strcmp(cuda, general) != 0)
        return format_text(GENERAL_VARIABLE "=%s had no effect, because " CUDA_VARIABLE
                                            " is set too and PyTorch does not merge them.",
                           general);
    if (general && *general && !cuda && version && version < 210)
        return format_text(GENERAL_VARIABLE "=%s had no effect: this PyTorch reads only " CUDA_VARIABLE ".", general);
    const struct card_state *state = shown_state(device);
    if (asks_for_expandable(cuda ? cuda : general) && state->segments.count && !uses_expandable_segments(state))
        return format_text(
            "expandable_segments:True had no effect: no segment is expandable. PyTorch reads the variable once, "
            "so set it before torch is imported.");
    return NULL;
}
