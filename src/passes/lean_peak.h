/* The peak that a job cannot get below. With room, cuDNN's workspaces may dwarf all else, but on a full card PyTorch
 * picks leaner plans. */
#ifndef VRAMTRACE_PASSES_LEAN_PEAK_H
#define VRAMTRACE_PASSES_LEAN_PEAK_H

#include "passes/process.h"

/* Where the other tensors take most. It is not taken if the device's own peak holds no such workspace. The caller frees
 * it. */
struct card_state take_lean_peak(struct process *, const struct device *);

#endif
