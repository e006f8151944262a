#include "render/fit/fit.h"
#include "cli/trial_options.h"
#include "fix/answer.h"
#include "render/json/values.h"
#include "trial/patience.h"

#include <string.h>
#include <unistd.h>

enum { DEFAULT_STEPS = 8 };

struct remedies {
    ARRAY(const char *) kinds;
};

static void add_remedies(struct remedies *remedies, char *list) {
    for (char *name; (name = strsep(&list, ", "));) {
        for (char *dash; (dash = strchr(name, '-'));) *dash = '_';
        if (*name && !kind_of_remedy(name)) fail(EXIT_USAGE, "--with '%s' is not one of %s", name, remedy_names);
        if (*name) PUSH(remedies->kinds, kind_of_remedy(name));
    }
}

/* Only that of the job as it is. */
static struct crash find_crash(struct trial_runner *runner, const struct sizing *sizing, struct fit_question question,
                               char **command) {
    const struct fit *fit = &sizing->fit;
    if (is_changed(sizing) || !fit->cards.count) return (struct crash){0};
    struct trial_plan plan = runner->plan;
    plan_sizing(&plan, &question);
    plan.command = command;
    return examine_crash(runner, plan, sizing->trial);
}

static int answer(const struct sizing *sizing, const struct crash *crash, char **command, bool as_json, bool checks) {
    const struct fit *fit = &sizing->fit;
    bool is_cut_short =
        count_open_doubts(fit) && !fit->has_run_out && fit->ending != TRIAL_STOPPED && fit->ending != TRIAL_FINISHED;
    if (fit->ending == TRIAL_FAILED && is_changed(sizing) && sizing->trial->last_words)
        complain("the changed job failed: %s", sizing->trial->last_words);
    if (!fit->cards.count && sizing->trial->simulator_limit) {
        complain("%s", sizing->trial->simulator_limit);
    } else if (!fit->cards.count) {
        complain("nothing to measure: %s allocated no GPU memory", command[0]);
        FOR_EACH (doubt, fit->doubts) complain("%s", doubt->text);
    } else if (as_json) {
        json_t *value = fit_value(fit);
        add_variation_values(value, sizing);
        SET(value, "crash", crash->facts ? json_incref(crash->facts) : json_null());
        print_json(stdout, value);
    } else {
        struct terminal terminal = terminal_for(stdout, STDOUT_FILENO);
        if (crash->facts) end_line(&terminal);
        if (crash->facts) render_crash(&terminal, crash);
        if (sizing->candidate) render_variation_text(&terminal, sizing);
        render_fit_text(&terminal, fit);
    }
    return !fit->cards.count || is_cut_short || is_interrupted() || (checks && (!fit->fits || crash->facts));
}

static int fit(int argc, char **argv) {
    static const struct option flags[] = {{"steps", required_argument, NULL, 'n'},
                                          {"gpus", required_argument, NULL, 'g'},
                                          {"with", required_argument, NULL, 'W'},
                                          {"check", no_argument, NULL, 'C'},
                                          TRIAL_OPTIONS,
                                          {0}};
    struct trial_options options = default_trial_options();
    struct trial_runner *runner = &options.runner;
    struct remedies remedies = {0};
    unsigned steps = DEFAULT_STEPS, gpus = 0;
    bool checks = false;
    for (int letter; (letter = next_option(&fit_command, argc, argv, "+:y", flags)) != -1;) {
        if (letter == 'n') steps = count_argument("--steps", optarg, MOST_COUNTED);
        if (letter == 'g') gpus = count_argument("--gpus", optarg, TRACE_MAX_DEVICES);
        if (letter == 'W') add_remedies(&remedies, optarg);
        checks |= letter == 'C';
        add_trial_option(&options, letter, optarg);
    }
    if (optind == argc) fail(EXIT_USAGE, "no command to run: try vramtrace fit -- python train.py");
    if (runner->vary && !runner->plan.card.capacity)
        fail(EXIT_USAGE, "--vary needs the card that the job is to fit: add --card");
    if (checks && !runner->plan.card.capacity)
        fail(EXIT_USAGE, "--check needs the card that the job is to fit: add --card");
    if (gpus) runner->plan.card.count = gpus;
    runner->plan.keeps_stdout_clear = options.as_json;
    PUSH(remedies.kinds, NULL);

    open_runner(&options);
    /* The first step has no optimizer state. */
    struct fit_question question = {MAXIMUM(steps, 2), runner->plan.card, .seconds = runner->plan.seconds};
    struct sizing sizing = runner->vary || remedies.kinds.items[0]
                               ? size_variation(runner, &question, argv + optind, remedies.kinds.items)
                               : size_command(runner, &question, argv + optind);
    struct crash crash = find_crash(runner, &sizing, question, argv + optind);
    int status = answer(&sizing, &crash, argv + optind, options.as_json, checks);
    free_crash(&crash);
    free_sizing(&sizing);
    free(remedies.kinds.items);
    free_runner(runner);
    return status;
}

const struct command fit_command = {
    "fit", fit, "[OPTIONS] -- COMMAND...", "Find the smallest card for a job, from a few steps on a simulated GPU",
    "  --card CARD         run as on this card, such as 24G, L4 or 8xH100, and say whether the job fits it\n"
    "  --check             exit with 1 unless the job fits --card\n"
    "  --with REMEDIES     change the job first, as in checkpoint,bf16\n"
    "  --vary NAME         find a round value of this setting that fits --card with headroom, as in batch_size. Or\n"
    "                      words for the command, with {} for the value, as in 'data.batch_size={}'\n"
    "  --steps N           stop the job once it has run at least N optimizer steps (default: 8)\n"
    "  --gpus N            how many cards the job sees (default: 1)\n" TRIAL_OPTIONS_HELP
    "  -y, --yes           run it even where the kernel cannot hold it in\n"
    "  --json              print JSON alone, and send the job's stdout to stderr\n"};
