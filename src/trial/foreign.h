/* Without privilege, an overlay can copy up nothing that has another owner or group, such as a team's folder of logs.
 * So what the user may write near the job is put in the layer beforehand, as the user's own. */
#ifndef VRAMTRACE_TRIAL_FOREIGN_H
#define VRAMTRACE_TRIAL_FOREIGN_H

#include "base/memory.h"

struct foreign {
    ARRAY(char *) paths; /* real ones */
};

/* Beneath the working folder and the paths in the command. Call it outside the user namespace, which hides owners. */
struct foreign find_foreign(const char *working, char *const *command);

/* Makes a path that lies beneath `lower` anew beneath `upper`, with the folders that lead to it. */
void copy_up(const char *path, const char *lower, const char *upper);

#endif
