#include "trial/shared_memory.h"

#include "base/files.h"
#include "base/memory.h"
#include "trial/folders.h"

#include <search.h>
#include <string.h>
#include <sys/stat.h>

/* The job's claim on a name directly in /dev/shm. Once the job removes a name a real run may take it, and the removal
 * may also fail, so from then on the claim is on that one file. */
struct claim {
    char *path;
    ino_t only; /* since the job set out to remove this file; or zero */
};

static char *folder;
static void *claims;

static int by_path(const void *a, const void *b) {
    return strcmp(((const struct claim *)a)->path, ((const struct claim *)b)->path);
}

static bool holds(const struct claim *claim, const struct stat *status) {
    return claim && (!claim->only || claim->only == status->st_ino);
}

bool is_in_shared_memory(const char *real_path) {
    if (!folder) folder = realpath("/dev/shm", NULL);
    return folder && is_beneath(real_path, folder);
}

bool claim_shared_memory(const char *real_path, bool makes, bool removes) {
    size_t length = strlen(folder) + 1;
    length += strcspn(real_path + length, "/");
    struct claim wanted = {format_text("%.*s", (int)length, real_path), 0};
    struct claim **node = tfind(&wanted, &claims, by_path), *claim = node ? *node : NULL;
    struct stat status;
    bool exists = lstat(wanted.path, &status) == 0, is_allowed = !exists || holds(claim, &status);
    if (is_allowed && claim && makes) claim->only = 0;
    if (is_allowed && exists && removes && !real_path[length]) claim->only = status.st_ino;
    if (!exists && !claim && makes) return tsearch(memcpy(NEW(struct claim), &wanted, sizeof wanted), &claims, by_path);
    free(wanted.path);
    return is_allowed;
}

static void remove_claimed(void *node) {
    struct claim *claim = node;
    struct stat status;
    if (lstat(claim->path, &status) == 0 && holds(claim, &status)) remove_folder(claim->path);
    free(claim->path);
    free(claim);
}

void remove_jobs_shared_memory(void) { tdestroy(claims, remove_claimed); }
