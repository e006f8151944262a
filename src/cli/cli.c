#include "cli/cli.h"

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/whole_file.h"
#include "trace/location.h"
#include "trace/options.h"

#include <errno.h>
#include <unistd.h>

int next_option(const struct command *command, int argc, char **argv, const char *letters,
                const struct option *options) {
    opterr = 0;
    int first = optind, letter = getopt_long(argc, argv, letters, options, NULL);
    if (letter != '?' && letter != ':') return letter;
    char short_form[] = {'-', (char)optopt, '\0'};
    /* Inside a group such as -xy, optind has not moved on. */
    const char *word = optind > first && starts_with(argv[optind - 1], "--") ? argv[optind - 1] : short_form;
    if (equals_any(word, TEXTS("-h", "--help"))) {
        printf("Usage: vramtrace %s %s\n\n%s.\n%s%s", command->name, command->usage,
               command->purpose ? command->purpose : "Internal", *command->options ? "\n" : "", command->options);
        exit(0);
    }
    fail(EXIT_USAGE,
         letter == ':' ? "%s needs a value: see vramtrace %s --help" : "unknown option %s: see vramtrace %s --help",
         word, command->name);
}

const char *trace_argument(const struct command *command, int argc, char **argv) {
    if (argc - optind > 1)
        fail(EXIT_USAGE, "%s takes one trace or one folder of them, and '%s' is a second", command->name,
             argv[optind + 1]);
    if (optind < argc) return argv[optind];
    const char *folder = getenv("VRAMTRACE_DIR");
    if (folder && *folder) return folder;
    if (access(DEFAULT_TRACE_ROOT, F_OK) != 0)
        fail(1, "there is no ./" DEFAULT_TRACE_ROOT
                " here: name a trace, or record one with vramtrace run -- python train.py");
    return DEFAULT_TRACE_ROOT;
}

uint64_t size_argument(const char *what, const char *text) {
    uint64_t bytes;
    if (!parse_size(text, &bytes)) fail(EXIT_USAGE, "%s '%s' is not a size such as 500M, 24G or 1.5GiB", what, text);
    return bytes;
}

uint64_t max_size_argument(const char *text) {
    uint64_t bytes;
    if (!parse_max_size(text, &bytes)) fail(EXIT_USAGE, "--max-size '%s' is not " MAX_SIZE_EXPECTED, text);
    return bytes;
}

struct card_choice card_argument(const char *text) {
    struct card_choice card;
    char *problem = parse_card(text, &card);
    if (problem) fail(EXIT_USAGE, "%s", problem);
    return card;
}

/* pip's command is a script that starts the program inside the Python package. */
static bool is_own_launcher(const char *path) {
    char script[2 * PATH_MAX];
    return strstr(own_path(), "/vramtrace/native/bin/") && read_small_file(path, script, sizeof script) &&
           strstr(script, "vramtrace._launcher");
}

static bool is_on_path(void) {
    char *folders = format_text("%s", getenv("PATH") ? getenv("PATH") : ""), *rest = folders, found[PATH_MAX] = "";
    for (const char *folder; !*found && (folder = strsep(&rest, ":"));) {
        char *candidate = format_text("%s/vramtrace", folder);
        if (!realpath(candidate, found)) *found = '\0';
        free(candidate);
    }
    free(folders);
    return strcmp(found, own_path()) == 0 || is_own_launcher(found);
}

/* The path from the working folder, if it lies below that. */
static const char *shortened(const char *path) {
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    return length > 1 && strncmp(path, folder, length) == 0 && path[length] == '/' && path[length + 1] != '-'
               ? path + length + 1
               : path;
}

const char *program_name(void) {
    if (is_on_path()) return "vramtrace";
    return strchr(shortened(own_path()), '/') ? shortened(own_path()) : own_path();
}

void print_report(const struct report *report, enum detail detail) {
    char *text;
    size_t size;
    FILE *buffer = open_memstream(&text, &size);
    if (!buffer) return;
    struct terminal terminal = terminal_for(buffer, STDERR_FILENO);
    end_line(&terminal);
    render_text(&terminal, report,
                &(struct text_options){detail, false, program_name(), shortened(report->run.files.path), NULL});
    fclose(buffer);
    fwrite(text, 1, size, stderr);
    free(text);
}

void point_to_report(const struct report *report) {
    char *program = shell_quoted(program_name()), *path = shell_quoted(shortened(report->run.subject->path));
    complain("an allocation has failed in pid %u, and the job is still running. Full report: %s report %s",
             report->run.subject->header.pid, program, path);
    free(program);
    free(path);
}

void save_report(const struct report *report) {
    const char *trace = report->run.subject->path;
    size_t stem = strlen(trace) - (is_trace_name(trace) ? strlen(TRACE_SUFFIX) : 0);
    char *path = format_text("%.*s." REPORT_SUFFIX, (int)stem, trace);
    struct whole_file output;
    char *problem = begin_whole_file(&output, path, OUTPUT_REPORT);
    if (!problem) {
        struct terminal terminal = terminal_for(output.file, fileno(output.file));
        render_text(&terminal, report,
                    &(struct text_options){DETAIL_USUAL, false, program_name(), report->run.files.path, NULL});
        problem = finish_whole_file(&output);
    }
    if (problem) complain("the report was not saved: %s", problem);
    free(problem);
    free(path);
}

void add_sim_option(struct child *child, int letter, const char *value) {
    if (letter == 'F') PUSH(child->sim_failures, value);
    if (letter == 'O') PUSH(child->sim_options, value);
}
