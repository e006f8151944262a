/* Asks the program in editor/ for changes to a job. It runs in the job's interpreter, under the trials' guard. */
#ifndef VRAMTRACE_FIX_EDITOR_H
#define VRAMTRACE_FIX_EDITOR_H

#include "fix/runner.h"

/* The question is taken over. With none of these keys it asks for all that might mend the report's failure:
 *   need, capacity   the report of a trial with room for everything, and the size of the card
 *   with             only this remedy, whatever the verdict
 *   value            the job with runner->vary set to this; with null, only that setting's `name` and `value`
 * The new answer has `jobs`, best first. If the editor cannot run, it says why and answers NULL. */
json_t *ask_editor(const struct trial_runner *, const json_t *job, const struct trial *its_trial, json_t *question);

#endif
