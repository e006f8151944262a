#include "trial/foreign.h"

#include "base/files.h"
#include "base/size.h"
#include "base/text.h"
#include "trial/folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each trial pays for the search, and a data set may lie in its way. Nearer entries come first. */
enum { MOST_ENTRIES = 20000, MOST_IN_A_FOLDER = 1000, MOST_FILES = 1000 };
#define MOST_BYTES (64 * MIB)

struct search {
    struct foreign found;
    ARRAY(struct place {
        char *path;
        bool is_foreign; /* or a folder above it is */
    })
    folders;
    size_t entries, files;
    uint64_t bytes;
};

static bool is_others(const struct stat *status) { return status->st_uid != geteuid() || status->st_gid != getegid(); }

static bool lies_in_others(const char *path) {
    char *above = format_text("%s", path);
    struct stat status;
    bool is_found = false;
    for (char *slash; !is_found && (slash = strrchr(above, '/')) > above;) {
        *slash = '\0';
        is_found = stat(above, &status) == 0 && is_others(&status);
    }
    free(above);
    return is_found;
}

/* Takes the path. */
static void consider(struct search *search, char *path, const struct stat *status, bool is_in_others) {
    bool is_foreign = is_in_others || is_others(status), is_folder = S_ISDIR(status->st_mode);
    bool fits = S_ISREG(status->st_mode) && search->files < MOST_FILES &&
                (uint64_t)status->st_size <= (MOST_BYTES - search->bytes) / 4;
    if ((is_folder ? is_foreign : fits && is_others(status)) && access(path, W_OK) == 0) {
        PUSH(search->found.paths, format_text("%s", path));
        if (!is_folder) search->files++, search->bytes += (uint64_t)status->st_size;
    }
    if (is_folder)
        PUSH(search->folders, (struct place){path, is_foreign});
    else
        free(path);
}

/* What does not exist yet will be made in the nearest folder that does. */
static void start_at(struct search *search, const char *word, bool may_be_new) {
    char *path = format_text("%s", word), *real;
    for (char *slash; !(real = realpath(path, NULL)) && may_be_new && (slash = strrchr(path, '/')) && slash > path;)
        *slash = '\0';
    free(path);
    struct stat status;
    bool is_new = real && stat(real, &status) == 0;
    FOR_EACH (folder, search->folders) is_new = is_new && strcmp(folder->path, real) != 0;
    if (is_new)
        consider(search, real, &status, lies_in_others(real));
    else
        free(real);
}

static void look_into(struct search *search, struct place place, bool follows_links) {
    DIR *folder = opendir(place.path);
    size_t last = MINIMUM(search->entries + MOST_IN_A_FOLDER, MOST_ENTRIES);
    for (const struct dirent *entry; folder && search->entries < last && (entry = readdir(folder)); search->entries++) {
        struct stat status;
        if (equals_any(entry->d_name, TEXTS(".", "..", ".git", "site-packages")) ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        char *path = format_text("%s/%s", place.path[1] ? place.path : "", entry->d_name);
        if (!S_ISLNK(status.st_mode)) {
            consider(search, path, &status, place.is_foreign);
            continue;
        }
        if (follows_links) start_at(search, path, false);
        free(path);
    }
    if (folder) closedir(folder);
}

struct foreign find_foreign(const char *working, char *const *command) {
    struct search search = {0};
    start_at(&search, working, false);
    for (char *const *word = command; word && *word; word++)
        start_at(&search, strchr(*word, '=') ? strchr(*word, '=') + 1 : *word, true);
    for (size_t i = 0; i < search.folders.count && search.entries < MOST_ENTRIES; i++)
        look_into(&search, search.folders.items[i], is_within(search.folders.items[i].path, working));
    FOR_EACH (folder, search.folders) free(folder->path);
    free(search.folders.items);
    return search.found;
}

static void copy_entry(const char *from, const char *to) {
    struct stat status;
    if (access(to, F_OK) == 0 || stat(from, &status) != 0) return;
    if (S_ISDIR(status.st_mode) ? mkdir(to, S_IRWXU) != 0 : !copy_file(from, to, S_IRUSR | S_IWUSR)) {
        unlink(to); /* half a file would hide the whole one */
        return;
    }
    chmod(to, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR | (S_ISDIR(status.st_mode) ? S_IXUSR : 0));
    utimensat(AT_FDCWD, to, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
}

void copy_up(const char *path, const char *lower, const char *upper) {
    const char *rest = path + (lower[1] ? strlen(lower) : 0);
    for (const char *end = rest; *end;) {
        end = strchrnul(end + 1, '/');
        char *from = format_text("%.*s", (int)(end - path), path);
        char *to = format_text("%s%.*s", upper, (int)(end - rest), rest);
        copy_entry(from, to);
        free(from);
        free(to);
    }
}
