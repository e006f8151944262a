/* Whether a noticeable part of a trial's figure rests on sizes that nobody measured. */
#ifndef VRAMTRACE_TRIAL_ESTIMATES_H
#define VRAMTRACE_TRIAL_ESTIMATES_H

#include "base/cards.h"
#include "passes/process.h"

#define MODELLED_CONVOLUTIONS "The job's cuDNN could not be asked, so a model gave the workspaces of its convolutions."

struct estimates {
    uint64_t workspace_margin;  /* how much higher the peak may be */
    uint64_t card_margin;       /* and how much more the libraries may take on that card */
    uint64_t convolution_share; /* of the peak, which leaner plans could do without */
    bool has_modelled_convolution;
    char *workspace_doubt, *card_doubt; /* sentences, or NULL where it is not noticeable */
};

struct estimates weigh_estimates(const struct process *, const struct device *, const struct card_choice *);
void free_estimates(struct estimates *);

#endif
