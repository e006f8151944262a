#include "base/text.h"
#include "cli/trial_options.h"
#include "fix/answer.h"
#include "fix/own_words.h"
#include "render/json/values.h"

#include <unistd.h>

#define OWN_COMMAND "vramtrace fix %s -- COMMAND"

static void read_twin(struct twin *twin, const char *path, bool has_command) {
    static struct run_options options = {.takes_snapshots = true};
    options.path = path;
    fail_on(1, make_report(&twin->recorded, &options));
    char *problem = find_twin_card(twin);
    if (problem) fail(1, "%s. To try a command: " OWN_COMMAND, problem, "--card CARD");
    if (!has_command && (problem = find_twin_command(twin)))
        fail(1, "%s. To run a command in this folder, on the trace's card: " OWN_COMMAND, problem, shell_quoted(path));
}

/* A trace may come from someone else, and names any program that it likes. */
static void ask_to_run(const struct twin *twin, bool has_consent) {
    char *line = command_line(twin->shown.words.items), *folder = shell_quoted(twin->invocation.folder), reply[16];
    struct terminal terminal = terminal_for(stderr, STDERR_FILENO);
    put(&terminal, PLAIN, "vramtrace: the trace's command is to run a few times, on a simulated GPU:");
    end_line(&terminal);
    put(&terminal, CODE, "  cd %s", folder);
    end_line(&terminal);
    put(&terminal, CODE, "  %s", line);
    end_line(&terminal);
    if (twin->lacks_program)
        complain("the job's program, %s, is not here, so that is another. To choose one: " OWN_COMMAND,
                 twin->invocation.program, "TRACE");
    if (has_masked_words(&twin->shown))
        put_wrapped(
            &terminal, PLAIN, 0,
            twin->has_masked_words
                ? "The trace does not hold the words that read ***, and this account has no copy of them. If the "
                  "job needs them, give its command: vramtrace fix TRACE -- COMMAND"
                : "The words that read *** come from your own copy of the command.");
    free(line);
    free(folder);
    if (has_consent) return;
    if (!isatty(STDIN_FILENO)) fail(EXIT_USAGE, "there is no terminal to ask at. If you trust that command, add --yes");
    fputs("It can read your files. Run it? [y/N] ", stderr);
    if (!fgets(reply, sizeof reply, stdin)) *reply = '\0';
    const char *word = strtok(reply, " \t\r\n");
    if (!word || (strcasecmp(word, "y") != 0 && strcasecmp(word, "yes") != 0)) fail(1, "nothing was run");
}

static void plan_for_twin(struct trial_plan *plan, const struct twin *twin) {
    if (!plan->card.capacity) {
        plan->card = twin->card;
        plan->architecture = twin->architecture;
    }
    plan->folder = twin->invocation.folder;
    plan->environment = (const char *const *)twin->environment.items;
    plan->look.least = twin->mark.steps + STEPS_BEYOND;
}

static int fix(int argc, char **argv) {
    static const struct option flags[] = {{"try", required_argument, NULL, 'T'}, TRIAL_OPTIONS, {0}};
    struct trial_options options = default_trial_options();
    struct trial_runner *runner = &options.runner;
    int own_words = 1;
    while (own_words < argc && strcmp(argv[own_words], "--") != 0) own_words++;
    for (int letter; (letter = next_option(&fix_command, own_words, argv, ":y", flags)) != -1;) {
        if (letter == 'T') check_own_words("--try", optarg);
        if (letter == 'T') PUSH(runner->tries, optarg);
        add_trial_option(&options, letter, optarg);
    }
    bool has_command = own_words + 1 < argc;
    bool has_trace = !has_command || optind < own_words;
    if (own_words + 1 == argc || optind + 1 < own_words)
        fail(EXIT_USAGE,
             "fix takes one trace, and a command only after --: try vramtrace fix TRACE -- python train.py");
    if (!has_trace && !runner->plan.card.capacity)
        fail(EXIT_USAGE, "a command needs the card that it fails on: name a trace, or add --card, as in --card 24G");

    static struct twin twin;
    if (has_trace) read_twin(&twin, trace_argument(&fix_command, own_words, argv), has_command);
    char **command = has_command ? argv + own_words + 1 : twin.invocation.words.items;
    struct candidate *original = adopt_candidate(runner, unchanged_candidate(command));
    if (!has_command) ask_to_run(&twin, options.has_consent);
    if (has_trace) plan_for_twin(&runner->plan, &twin);
    runner->plan.is_quiet = runner->plan.wants_report = runner->plan.wants_names = true;
    /* Steps that are skipped leak nothing, and leave the cache in fewer pieces. */
    bool needs_every_step = twin.mark.growth_per_step || twin.recorded.cause == CAUSE_FRAGMENTATION;
    runner->plan.look.steps = has_trace && needs_every_step ? 0 : STEPS_BEYOND;
    open_runner(&options);
    struct search search = search_for_fixes(runner, original, has_trace ? &twin : NULL);
    struct terminal terminal = terminal_for(stdout, STDOUT_FILENO);
    if (options.as_json)
        print_json(stdout, search_value(runner, &search));
    else
        render_search_text(&terminal, runner, &search, has_trace ? &twin : NULL);

    int status = !search.fixes;
    free_search(&search);
    free_twin(&twin);
    free_runner(runner);
    return status;
}

const struct command fix_command = {
    "fix", fix, "[OPTIONS] [TRACE] [-- COMMAND...]",
    "Find a change that mends a failed job, and test it on a simulated GPU",
    "  --card CARD         the card to test on, such as 24G or 8xH100 (default: a twin of the trace's)\n"
    "  --vary NAME         the setting to lower, if the batch size is not found or is not the one. Or words\n"
    "                      for the command, with {} for the value, as in 'data.batch_size={}'\n"
    "  --try WORDS         first try the command with these words added; may be repeated\n" TRIAL_OPTIONS_HELP
    "  -y, --yes           run the trace's command without asking, even where the kernel cannot hold it in\n"
    "  --json              print JSON\n\n"
    "With a trace alone, it runs the recorded command in the recorded folder. A command runs in this folder, on a\n"
    "twin of the trace's card or on --card.\n"};
