#include "cli/trial_options.h"

#include "fix/own_words.h"
#include "launch/gpu_guard.h"

#include <errno.h>
#include <string.h>

enum { DEFAULT_SECONDS = 600, DEFAULT_SECONDS_AHEAD = 60, DEFAULT_SECONDS_TO_FINISH = 180 };

unsigned count_argument(const char *flag, const char *text, unsigned most) {
    char *end;
    unsigned long count = strtoul(text, &end, 10);
    if (*end || count < 1 || count > most) fail(EXIT_USAGE, "%s '%s' is not a number from 1 to %u", flag, text, most);
    return (unsigned)count;
}

static char *writable_argument(const char *path) {
    char *real = realpath(path, NULL);
    if (!real) fail(EXIT_USAGE, "--allow-write %s: %s", path, strerror(errno));
    return real;
}

struct trial_options default_trial_options(void) {
    static struct sandbox sandbox;
    return (struct trial_options){
        .runner = {&sandbox,
                   .plan = {.card = {.count = 1, .context = PLAIN_CONTEXT},
                            .look = {.seconds = DEFAULT_SECONDS_AHEAD, .seconds_to_finish = DEFAULT_SECONDS_TO_FINISH},
                            .seconds = DEFAULT_SECONDS}}};
}

void add_trial_option(struct trial_options *options, int letter, const char *value) {
    struct trial_runner *runner = &options->runner;
    if (letter == 'c') runner->plan.card = card_argument(value);
    if (letter == 'v') runner->vary = value;
    if (letter == 'v' && is_template(value)) check_own_words("--vary", value);
    if (letter == 't') runner->plan.seconds = count_argument("--timeout", value, MOST_COUNTED);
    if (letter == 'A')
        runner->plan.look.seconds = strcmp(value, "0") ? count_argument("--ahead", value, MOST_COUNTED) : 0;
    if (letter == 'A') runner->plan.look.seconds_to_finish = 0;
    if (letter == 'w') PUSH(runner->sandbox->guard.writable, writable_argument(value));
    runner->sandbox->guard.allows_network |= letter == 'N';
    options->has_consent |= letter == 'y';
    options->has_timeout |= letter == 't';
    options->as_json |= letter == 'j';
}

void open_runner(struct trial_options *options) {
    struct trial_plan *plan = &options->runner.plan;
    if (!options->has_timeout && plan->look.seconds > DEFAULT_SECONDS_AHEAD) plan->seconds += 2 * plan->look.seconds;
    catch_interruptions();
    char *gaps = open_sandbox(options->runner.sandbox);
    if (could_reach_gpu(&options->runner.sandbox->guard)) fail(1, "%s", GPU_WITHIN_REACH);
    if (gaps && !options->has_consent)
        fail(EXIT_USAGE, "this kernel cannot %s, which are meaningless here. If that can do no harm, add --yes", gaps);
    if (gaps) complain("this kernel cannot %s", gaps);
    free(gaps);
}
