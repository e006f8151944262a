#include "run/discovery.h"

#include "base/system.h"
#include "base/text.h"
#include "import/import.h"
#include "trace/header.h"
#include "trace/location.h"
#include "trace/reader.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

enum { HOSTS_START_WITHIN_MS = 60000 };

/* Its header stands in for the one that it gets when it is converted. */
static void add_snapshot(struct discovery *discovery, char *path) {
    struct stat status;
    uint64_t time = stat(path, &status) == 0 ? MAXIMUM((uint64_t)status.st_mtime, 1) * 1000 : 1;
    PUSH(discovery->traces, (struct trace_file){path, {.start_time = time, .snapshot = SNAPSHOT_IMPORTED}, time, true});
}

static void add_file(struct discovery *discovery, char *path) {
    if (discovery->takes_snapshots && looks_like_pickle(path)) {
        add_snapshot(discovery, path);
        return;
    }
    struct trace_contents contents;
    if (!open_contents(&contents, path, EXTENT_HEADER)) {
        PUSH(discovery->left_out,
             (struct left_out){path, format_text("%s", contents.problem),
                               is_trace_name(path) || (contents.is_archive && strstr(basename(path), TRACE_SUFFIX)),
                               contents.is_archive});
        return;
    }
    uint64_t end_time = contents.header.end.time;
    if (!end_time) end_time = trace_process_is_alive(&contents.header) ? wall_clock_ms() : trace_last_time(path);
    PUSH(discovery->traces,
         (struct trace_file){path, contents.header, MAXIMUM(end_time, contents.header.start_time), true});
    close_contents(&contents);
}

static uint64_t newest_start(const struct discovery *discovery) {
    uint64_t newest = 0;
    FOR_EACH (trace, discovery->traces) RAISE(newest, trace->header.start_time);
    return newest;
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void swap(struct discovery *a, struct discovery *b) {
    struct discovery first = *a;
    *a = *b;
    *b = first;
}

static bool has_unread_trace(const struct discovery *discovery) {
    FOR_EACH (file, discovery->left_out)
        if (file->is_damaged) return true;
    return false;
}

/* The folder with the newer run. If neither has a trace, the one with an unreadable file, which can explain that. */
static bool is_better(const struct discovery *a, const struct discovery *b) {
    return a->traces.count || b->traces.count ? newest_start(a) > newest_start(b)
                                              : has_unread_trace(a) && !has_unread_trace(b);
}

static int list_folder(struct discovery *discovery, const char *folder, int levels_below) { // NOLINT(misc-no-recursion)
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    discovery->path = format_text("%s", folder);
    if (count < 0) return errno;
    struct discovery newest = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
        bool is_ours = *name == '.' || ends_with(name, REPORT_SUFFIX);
        if (!is_ours && !is_folder(path)) {
            add_file(discovery, path);
            path = NULL;
        } else if (!is_ours && levels_below) {
            struct discovery inner = {.takes_snapshots = discovery->takes_snapshots};
            list_folder(&inner, path, levels_below - 1);
            if (is_better(&inner, &newest)) swap(&inner, &newest);
            discovery_free(&inner);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    if (!discovery->traces.count && (newest.traces.count || is_better(&newest, discovery))) swap(discovery, &newest);
    discovery_free(&newest);
    return 0;
}

static char *discover(struct discovery *discovery, const char *path, bool takes_snapshots) {
    *discovery = (struct discovery){.takes_snapshots = takes_snapshots};
    if (!is_folder(path)) {
        discovery->path = format_text("%s", path);
        add_file(discovery, format_text("%s", path));
    } else {
        int error = list_folder(discovery, path, 1);
        if (error) return format_text("cannot read %s: %s", path, strerror(error));
    }
    if (discovery->traces.count) return NULL;
    FOR_EACH (file, discovery->left_out)
        if (strcmp(file->path, path) == 0 || file->is_damaged || file->is_archive)
            return format_text("cannot read %s: %s", file->path, file->reason);
    return format_text("no traces in %s: a process leaves one only if it uses CUDA", path);
}

char *discover_traces(struct discovery *discovery, const char *path) { return discover(discovery, path, false); }

char *discover_traces_or_snapshots(struct discovery *discovery, const char *path) {
    struct discovery traces;
    char *problem = discover_traces(&traces, path);
    if (!problem) {
        *discovery = traces;
        return NULL;
    }
    free(problem);
    discovery_free(&traces);
    return discover(discovery, path, true);
}

/* The number after "rank" in the file's name. Failing that its last number, if that is small enough to count the
 * folder's snapshots. */
int rank_of_snapshot(const struct discovery *discovery, const char *path) {
    static const char digits[] = "0123456789";
    const char *name = basename(path), *at = strcasestr(name, "rank");
    if (at) at += strlen("rank") + strspn(at + strlen("rank"), "_-= .");
    if (at && strspn(at, digits)) return (int)(strtoul(at, NULL, 10) % INT32_MAX);
    unsigned long last = ULONG_MAX;
    for (at = name; (at = strpbrk(at, digits)); at += strspn(at, digits)) last = strtoul(at, NULL, 10);
    return discovery->traces.count > 1 && last < discovery->traces.count ? (int)last : -1;
}

static bool belong_together(const struct trace_file *a, const struct trace_file *b) {
    uint64_t slack = strcmp(a->header.host, b->header.host) == 0 ? 0 : HOSTS_START_WITHIN_MS;
    return a->header.launch == b->header.launch ||
           (a->header.start_time < b->end_time + slack && b->header.start_time < a->end_time + slack);
}

void choose_run(struct discovery *discovery, uint64_t launch) {
    uint64_t newest = newest_start(discovery);
    FOR_EACH (trace, discovery->traces)
        trace->is_chosen = launch ? trace->header.launch == launch : trace->header.start_time == newest;
    ARRAY(const struct trace_file *) unexplored = {0};
    FOR_EACH (trace, discovery->traces)
        if (trace->is_chosen) PUSH(unexplored, trace);
    while (unexplored.count) {
        const struct trace_file *chosen = unexplored.items[--unexplored.count];
        FOR_EACH (trace, discovery->traces) {
            if (trace->is_chosen || !belong_together(chosen, trace)) continue;
            trace->is_chosen = true;
            PUSH(unexplored, trace);
        }
    }
    free(unexplored.items);
}

void discovery_free(struct discovery *discovery) {
    FOR_EACH (trace, discovery->traces) free(trace->path);
    FOR_EACH (file, discovery->left_out) {
        free(file->path);
        free(file->reason);
    }
    free(discovery->traces.items);
    free(discovery->left_out.items);
    free(discovery->path);
    *discovery = (struct discovery){0};
}
