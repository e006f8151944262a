#include "cli/whole_file.h"

#include "cli/cli.h"
#include "trace/location.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds_trace(const char *path) {
    char start[sizeof TRACE_MAGIC - 1];
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool is_trace = fread(start, sizeof start, 1, file) == 1 && memcmp(start, TRACE_MAGIC, sizeof start) == 0;
    fclose(file);
    return is_trace;
}

struct whole_file begin_whole_file(const char *path) {
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is an error that can be cleaned up after */
    if (strcmp(path, "-") == 0) return (struct whole_file){stdout, format_text("the output"), NULL};
    struct stat status;
    bool exists = stat(path, &status) == 0, is_special = exists && !S_ISREG(status.st_mode);
    if (!is_special && (is_trace_name(path) || holds_trace(path)))
        fail(EXIT_USAGE, "will not write %s, which is a trace or is named like one", path);
    if (exists && access(path, W_OK) != 0) fail(1, "cannot write %s: %s", path, strerror(errno));
    struct whole_file output = {.path = is_special ? NULL : realpath(path, NULL)};
    if (!output.path) output.path = format_text("%s", path);
    if (!is_special)
        output.draft = format_text("%.*s.vramtrace-%d.part", (int)(basename(output.path) - output.path), output.path,
                                   (int)getpid());
    output.file = output.draft ? fopen(output.draft, "wxe") : fopen(path, "we");
    if (!output.file) fail(1, "cannot write %s: %s", path, strerror(errno));
    if (exists && output.draft) fchmod(fileno(output.file), status.st_mode & ACCESSPERMS);
    return output;
}

void finish_whole_file(struct whole_file *output) {
    bool is_written = fflush(output->file) == 0 && !ferror(output->file);
    if (is_written && output->file != stdout) is_written = fclose(output->file) == 0;
    if (!is_written || (output->draft && rename(output->draft, output->path) != 0)) {
        int error = errno;
        if (output->draft) unlink(output->draft);
        fail(1, "cannot write %s: %s", output->path, strerror(error));
    }
    free(output->path);
    free(output->draft);
}
