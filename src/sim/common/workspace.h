/* Memory that a library asks its caller for. The stand-ins describe it, and trials read the descriptions back. */
#ifndef VRAMTRACE_SIM_WORKSPACE_H
#define VRAMTRACE_SIM_WORKSPACE_H

#include <inttypes.h>
#include <stdbool.h>

enum workspace_kind {
    WORKSPACE_CONVOLUTION,
    WORKSPACE_ATTENTION,
    WORKSPACE_RECURRENT,
    WORKSPACE_CUFFT,
    WORKSPACE_CUSOLVER,
    WORKSPACE_CUSPARSE,
    WORKSPACE_KINDS,
};

struct workspace {
    enum workspace_kind kind;
    /* Tells problems apart, and the several spaces of one problem. It leaves out the batch and a sequence's length, so
     * that what is learned of one batch serves another. */
    uint64_t problem;
    uint64_t plan;          /* its place in a list of plans for that problem, from zero */
    uint64_t operand_bytes; /* of the inputs and outputs, or any other measure that grows with the batch */
    uint64_t bytes;
    bool is_estimate;     /* neither asked of the real library nor well measured */
    uint64_t may_be_more; /* than `bytes`, for an estimate */
};

/* A trial's note on one: its fields in order, and whether it has been allocated already. The note's value is `bytes`.
 */
#define WORKSPACE_NOTE "workspace %u %" PRIx64 " %" PRIu64 " %" PRIu64 " %u %" PRIu64 " %u"

#endif
