#include "base/system.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "launch/child.h"
#include "vramtrace.h"

#include <errno.h>
#include <locale.h>

static const struct command *const commands[] = {&run_command,    &top_command,   &report_command, &fix_command,
                                                 &whatif_command, &diff_command,  &export_command, &attach_command,
                                                 &detach_command, &fit_command,   &sim_command,    &demo_command,
                                                 &prune_command,  &watch_command, &keep_command,   &spans_command};

static void print_help(void) {
    puts("vramtrace says why a job ran out of GPU memory, which line is at fault and what will fix it.\n\n"
         "Usage: vramtrace COMMAND [OPTIONS]\n"
         "       LD_PRELOAD=$(vramtrace --library) python train.py\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i]->purpose) printf("  %-10s %s\n", commands[i]->name, commands[i]->purpose);
    puts("\n  --library  Print the path of the library to preload\n"
         "  --version  Print the version\n\n"
         "vramtrace COMMAND --help lists a command's options.");
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) fail(EXIT_USAGE, "no command given: try vramtrace run -- python train.py, or vramtrace --help");
    if (!equals_any(argv[1], TEXTS("top", "watch", "keep", "spans", "fit", "fix")))
        show_progress(); /* these read in the background */
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcasecmp(argv[1], commands[i]->name) == 0) return commands[i]->run(argc - 1, argv + 1);
    if (equals_any(argv[1], TEXTS("--help", "-h", "help"))) {
        print_help();
    } else if (equals_any(argv[1], TEXTS("--version", "-V"))) {
        puts("vramtrace " VRAMTRACE_VERSION);
    } else if (strcmp(argv[1], "--library") == 0) {
        char *path = preloadable_library();
        puts(path);
        free(path);
    } else {
        fail(EXIT_USAGE, "unknown %s '%s': see vramtrace --help", argv[1][0] == '-' ? "option" : "command", argv[1]);
    }
    return 0;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "");
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) fail(1, "cannot write the output: %s", strerror(errno));
    return status;
}
