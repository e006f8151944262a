#include "cli/whole_file.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "render/export/export.h"
#include "render/html/html.h"
#include "trace/format.h"
#include "trace/location.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_our_report(const char *start, size_t size) { return size && starts_with(start, "vramtrace: "); }

static const struct {
    const char *name;
    bool (*is_ours)(const char *start, size_t size);
} kinds[] = {[OUTPUT_REPORT] = {"a report", is_our_report},
             [OUTPUT_PAGE] = {"a page", is_our_page},
             [OUTPUT_PICKLE] = {"a pickle", is_our_memory_viz},
             [OUTPUT_FOLDED] = {"folded stacks", NULL}};

enum { START_SIZE = 1 << 16, NS_PER_SECOND = 1000000000 };

/* Folded stacks have no place for a mark, and py-spy's look just like ours. So we mark a file of ours by setting the
 * nanoseconds of its mtime to a hash of its contents. Any other write undoes that. */
static long seal_of(const char *path, const struct stat *status) {
    static char start[START_SIZE];
    size_t size = read_small_file(path, start, sizeof start);
    return (long)(hash_mix(hash_bytes(start, size), (uint64_t)status->st_size) % NS_PER_SECOND);
}

static void seal(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return;
    struct timespec time = {status.st_mtim.tv_sec, seal_of(path, &status)};
    time.tv_sec -= time.tv_nsec > status.st_mtim.tv_nsec; /* never in the future */
    utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, time}, 0);
}

static bool is_stdout(const char *path) { return equals_any(path, TEXTS("-", "/dev/stdout", "/dev/fd/1")); }

static char *cannot_write(const char *path) { return format_text("cannot write %s: %s", path, strerror(errno)); }

char *why_not_replaceable(const char *path, enum output_kind kind) {
    static char start[START_SIZE];
    struct stat status;
    if (is_stdout(path)) return NULL;
    bool exists = stat(path, &status) == 0;
    if (exists && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode))) return NULL;
    if (!exists && lstat(path, &status) == 0) return format_text("will not write %s, which is a broken link", path);
    size_t size = exists ? read_small_file(path, start, sizeof start) : 0;
    if (is_trace_name(path) || (size && starts_with(start, TRACE_MAGIC)))
        return format_text("will not write %s, which is a trace or is named like one", path);
    if (!exists || S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && !status.st_size) ||
        (kinds[kind].is_ours ? kinds[kind].is_ours(start, size) : status.st_mtim.tv_nsec == seal_of(path, &status)))
        return NULL;
    return format_text("will not replace %s, which is not %s that vramtrace wrote: remove it, or choose another name",
                       path, kinds[kind].name);
}

char *begin_whole_file(struct whole_file *output, const char *path, enum output_kind kind) {
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is an error that can be cleaned up after */
    char *problem = why_not_replaceable(path, kind);
    if (problem) return problem;
    if (is_stdout(path)) {
        *output = (struct whole_file){stdout, format_text("the output"), NULL, kind};
        return NULL;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0, is_special = exists && !S_ISREG(status.st_mode);
    if (exists && access(path, W_OK) != 0) return cannot_write(path);
    *output = (struct whole_file){.path = is_special ? NULL : realpath(path, NULL), .kind = kind};
    if (!output->path) output->path = format_text("%s", path);
    if (!is_special)
        output->draft = format_text("%.*s.vramtrace-%d-%ju.part", (int)(basename(output->path) - output->path),
                                    output->path, (int)getpid(), (uintmax_t)wall_clock_ms());
    output->file = output->draft ? fopen(output->draft, "wxe") : fopen(path, "we");
    if (output->file) {
        if (exists && output->draft) fchmod(fileno(output->file), status.st_mode & ACCESSPERMS);
        return NULL;
    }
    problem = cannot_write(path);
    free(output->path);
    free(output->draft);
    return problem;
}

char *finish_whole_file(struct whole_file *output) {
    bool is_written = fflush(output->file) == 0 && !ferror(output->file);
    if (is_written && output->draft) is_written = fsync(fileno(output->file)) == 0 || errno == EINVAL;
    char *problem = is_written ? NULL : cannot_write(output->path);
    if (output->file != stdout && fclose(output->file) != 0 && !problem) problem = cannot_write(output->path);
    if (!problem && output->draft && !kinds[output->kind].is_ours) seal(output->draft);
    if (!problem && output->draft && rename(output->draft, output->path) != 0) problem = cannot_write(output->path);
    if (problem && output->draft) unlink(output->draft);
    free(output->path);
    free(output->draft);
    return problem;
}
