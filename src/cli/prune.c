/* Removes the oldest runs that ended well. The recorder starts this whenever it makes a new default folder. */
#include "base/size.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/whole_file.h"
#include "trace/header.h"
#include "trace/location.h"
#include "trial/folders.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_KEPT_BYTES GIB

struct old_run {
    char *folder;
    ARRAY(char *) files;
    uint64_t bytes, start_time;
};

/* HOST-PID or HOST-PID.N before the suffix, as the recorder names them. A copy under another name is the user's. */
static bool has_own_name(const char *path, const struct trace_header *header) {
    char *host = format_text("%.*s", (int)sizeof header->host, header->host);
    make_plain_name(host);
    char *stem = format_text("%s-%u", host, header->pid);
    const char *rest = starts_with(basename(path), stem) ? basename(path) + strlen(stem) : "";
    if (*rest == '.' && isdigit((unsigned char)rest[1])) rest += 1 + strspn(rest + 1, "0123456789");
    free(host);
    free(stem);
    return strcmp(rest, TRACE_SUFFIX) == 0;
}

static bool is_saved_report(const char *path) {
    if (!ends_with(path, "." REPORT_SUFFIX)) return false;
    char *trace = format_text("%.*s" TRACE_SUFFIX, (int)(strlen(path) - strlen("." REPORT_SUFFIX)), path);
    char *problem = why_not_replaceable(path, OUTPUT_REPORT);
    bool is_ours = !problem && access(trace, F_OK) == 0;
    free(problem);
    free(trace);
    return is_ours;
}

/* False for a run that failed or is running, and for a folder that the user named or that holds anything of theirs. */
static bool read_run(struct old_run *run) {
    DIR *folder = opendir(run->folder);
    bool is_removable = folder != NULL;
    for (const struct dirent *entry; is_removable && (entry = readdir(folder));) {
        if (equals_any(entry->d_name, TEXTS(".", ".."))) continue;
        char *path = format_text("%s/%s", run->folder, entry->d_name);
        PUSH(run->files, path);
        struct stat status;
        struct trace_header header;
        is_removable = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
        if (!is_removable || is_saved_report(path)) continue;
        is_removable = trace_header_read(path, &header) && header.default_folder == mark_of_folder(run->folder) &&
                       has_own_name(path, &header) && is_good_end(header.end) &&
                       (header.launch_end.how == ENDING_UNKNOWN || is_good_end(header.launch_end));
        run->bytes += (uint64_t)status.st_size;
        if (is_removable) RAISE(run->start_time, header.start_time);
    }
    if (folder) closedir(folder);
    return is_removable && run->start_time;
}

static void free_old_run(struct old_run *run) {
    FOR_EACH (path, run->files) free(*path);
    free(run->files.items);
    free(run->folder);
}

static int newest_first(const void *a, const void *b) {
    return COMPARE(((const struct old_run *)b)->start_time, ((const struct old_run *)a)->start_time);
}

struct paths {
    ARRAY(char *) list;
};

static void free_paths(struct paths *paths) {
    FOR_EACH (path, paths->list) free(*path);
    free(paths->list.items);
}

/* Adds where the links in a folder and below it lead. The nearest come first, as a data set may lie there too. */
static void find_links(struct paths *targets, const char *top) {
    enum { MOST_ENTRIES = 200000 };
    struct paths folders = {0};
    PUSH(folders.list, format_text("%s", top));
    for (size_t next = 0, entries = 0; next < folders.list.count && entries < MOST_ENTRIES; next++) {
        DIR *folder = opendir(folders.list.items[next]);
        for (const struct dirent *entry; folder && (entry = readdir(folder)); entries++) {
            if (entry->d_type == DT_REG || equals_any(entry->d_name, TEXTS(".", "..", ".git"))) continue;
            char *path = format_text("%s/%s", folders.list.items[next], entry->d_name), *target;
            struct stat status = {0};
            lstat(path, &status);
            if (S_ISLNK(status.st_mode) && (target = realpath(path, NULL))) PUSH(targets->list, target);
            if (S_ISDIR(status.st_mode))
                PUSH(folders.list, path);
            else
                free(path);
        }
        if (folder) closedir(folder);
    }
    free_paths(&folders);
}

static bool is_linked_to(const struct old_run *run, const struct paths *targets) {
    char *folder = realpath(run->folder, NULL);
    bool is_linked = !folder;
    FOR_EACH (target, targets->list) is_linked = is_linked || is_within(*target, folder);
    free(folder);
    return is_linked;
}

/* Looks in the root and in its parent. The parent is taken from the name as given, even if the root is a link to
 * another disk. */
static struct paths find_link_targets(const char *root) {
    struct paths targets = {0};
    char *copy = format_text("%s", root);
    for (size_t length = strlen(copy); length > 1 && copy[length - 1] == '/';) copy[--length] = '\0';
    char *parent = format_text("%.*s.", (int)(basename(copy) - copy), copy);
    find_links(&targets, root);
    find_links(&targets, parent);
    free(parent);
    free(copy);
    return targets;
}

static void prune_folder(const char *root, uint64_t limit) {
    ARRAY(struct old_run) runs = {0};
    DIR *folder = opendir(root);
    if (!folder) fail(1, "cannot read %s: %s", root, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct old_run run = {.folder = format_text("%s/%s", root, entry->d_name)};
        if (entry->d_name[0] != '.' && entry->d_type != DT_LNK && read_run(&run))
            PUSH(runs, run);
        else
            free_old_run(&run);
    }
    closedir(folder);
    SORT(runs, newest_first);
    uint64_t all = 0, kept = 0;
    FOR_EACH (run, runs) all += run->bytes;
    struct paths targets = all > limit ? find_link_targets(root) : (struct paths){0};
    FOR_EACH (run, runs) {
        bool is_users = is_linked_to(run, &targets);
        kept += is_users ? 0 : run->bytes;
        if (!is_users && kept > limit && run != runs.items) { /* the newest may be the one that started us */
            FOR_EACH (path, run->files) unlink(*path);
            rmdir(run->folder);
        }
        free_old_run(run);
    }
    free_paths(&targets);
    free(runs.items);
}

static int prune(int argc, char **argv) {
    static const struct option options[] = {{"keep", required_argument, NULL, 'k'}, {0}};
    uint64_t limit = DEFAULT_KEPT_BYTES;
    if (getenv("VRAMTRACE_KEEP")) parse_size(getenv("VRAMTRACE_KEEP"), &limit); /* the recorder warns of a bad one */
    while (next_option(&prune_command, argc, argv, ":", options) != -1) limit = size_argument("--keep", optarg);
    if (argc - optind > 1) fail(EXIT_USAGE, "prune takes one folder, and '%s' is a second", argv[optind + 1]);
    prune_folder(optind < argc ? argv[optind] : DEFAULT_TRACE_ROOT, limit);
    return 0;
}

const struct command prune_command = {
    "prune", prune, "[--keep SIZE] [DIR]", "Remove the oldest runs that ended well from ./" DEFAULT_TRACE_ROOT,
    "  --keep SIZE   how much of them to keep (default: 1G). The newest, all that failed and\n"
    "                all that a link points to always stay\n"};
