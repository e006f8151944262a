/* Changes to a command's flags, for a job that has no Python to run the editor. */
#ifndef VRAMTRACE_FIX_FLAG_EDITS_H
#define VRAMTRACE_FIX_FLAG_EDITS_H

#include "fix/editor.h"

/* NULL unless the change is to one flag's value. */
struct candidate *write_flag(const struct editing *, const struct change *);

/* The flags whose values are whole numbers. The list is for free_job_settings. */
struct job_settings find_flags(const struct candidate *);

#endif
