#ifndef VRAMTRACE_DIAGNOSE_REMEDIES_PRECISION_H
#define VRAMTRACE_DIAGNOSE_REMEDIES_PRECISION_H

#include "diagnose/remedy.h"

/* The 16-bit dtype that suits the job's card and its PyTorch. */
const char *short_dtype(const struct remedy *);

#endif
