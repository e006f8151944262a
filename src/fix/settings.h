/* Jobs with one of a framework's settings changed. A flag needs no editor, so the job need not be in Python. */
#ifndef VRAMTRACE_FIX_SETTINGS_H
#define VRAMTRACE_FIX_SETTINGS_H

#include "fix/runner.h"

/* A new list, from the advice in the trial's report. */
json_t *change_settings(const struct trial_runner *, const json_t *job, const struct trial *);

/* As the editor answers a question with a `value`, for the flag that the runner varies. Zero only asks. */
json_t *vary_flag(const struct trial_runner *, const json_t *job, uint64_t value);

#endif
