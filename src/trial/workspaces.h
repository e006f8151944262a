/* Which of a trial's blocks are the libraries' workspaces, and how much of its peak rests on them. */
#ifndef VRAMTRACE_TRIAL_WORKSPACES_H
#define VRAMTRACE_TRIAL_WORKSPACES_H

#include "passes/process.h"
#include "sim/common/workspace.h"

/* A request to PyTorch's allocator, whether it was met or refused. A workspace of size zero counts as one too. */
struct block_request {
    uint64_t bytes;
    const struct place *place;
    uint32_t workspace; /* its index plus one; zero for any other block */
};

struct workspace_use {
    ARRAY(struct block_request) requests; /* the first so many, in order */
    ARRAY(struct workspace) workspaces;   /* of those */
    uint64_t may_be_higher;               /* the peak, if every estimate were at its most */
    enum workspace_kind doubted_kind;     /* adds the most to that */
    uint32_t doubted_stack;
    uint64_t share_of_peak;   /* by how much the peak would fall with no workspaces at all */
    uint64_t estimated_share; /* and without those that are estimates */
    bool has_modelled_convolution;
};

/* A real run's trace marks no workspaces, so it gives requests alone. */
struct workspace_use read_workspace_use(const struct process *, const struct device *, size_t most_requests);
void free_workspace_use(struct workspace_use *);

#endif
