#include "sim/libraries/library.h"
#include "sim/probe/probe.h"

uint64_t problem_key(const char *name, const int64_t *numbers, size_t count) {
    const uint64_t prime = 0x100000001b3;
    uint64_t key = 0;
    for (; *name; name++) key = (key ^ (unsigned char)*name) * prime;
    for (size_t i = 0; i < count; i++) key = (key ^ key >> 29 ^ (uint64_t)numbers[i]) * prime;
    return key;
}

size_t workspace_offer(const struct workspace *workspace) { return workspace->bytes; }

void workspace_ran(const struct workspace *workspace) {
    if (workspace->kind == WORKSPACE_CONVOLUTION && workspace->is_estimate && vramtrace_probe_convolution)
        vramtrace_probe_convolution(workspace->operand_bytes);
}

size_t workspace_size(const struct workspace *workspace) {
    workspace_ran(workspace);
    return workspace_offer(workspace);
}
