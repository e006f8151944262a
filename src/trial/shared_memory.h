/* Where there can be no layer, a job shares the machine's /dev/shm. The keeper notes which entries there are its own.
 */
#ifndef VRAMTRACE_TRIAL_SHARED_MEMORY_H
#define VRAMTRACE_TRIAL_SHARED_MEMORY_H

#include <stdbool.h>

bool is_in_shared_memory(const char *real_path);

/* Whether the job may change it, as it is about to. */
bool claim_shared_memory(const char *real_path, bool makes, bool removes);

/* Once the job is gone. */
void remove_jobs_shared_memory(void);

#endif
