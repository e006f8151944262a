#include "fix/results.h"

#include "base/complain.h"
#include "base/text.h"
#include "fix/findings.h"
#include "fix/runner.h"
#include "passes/incidents.h"
#include "sim/probe/probe.h"
#include "trial/progress.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum { SHORTEST_MS = 15000, TIME_TO_END_MS = 60000, TIMES_SLOWER = 8 };

const char *const sameness_keys[] = {"same", "equivalent", "unchecked", "differ"};

struct measuring {
    const struct results_question *question;
    const char *folder;
    bool is_original, is_short;
};

/* The caller frees them with globfree. */
static glob_t files_in(const char *folder, const char *ending) {
    glob_t found = {0};
    char *pattern = NULL;
    for (const char *at = folder; *at; at++) append_text(&pattern, "\\%c", *at);
    append_text(&pattern, "/*.%s", ending);
    glob(pattern, 0, NULL, &found);
    free(pattern);
    return found;
}

static size_t count_files(const char *folder, const char *ending) {
    glob_t found = files_in(folder, ending);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Each process leaves one file as it begins, and another once it has concluded. */
static bool has_concluded(const char *folder) {
    size_t begun = count_files(folder, "begun");
    return begun && count_files(folder, "json") == begun;
}

/* A short job is compared to its end. Any other is asked to stop at its next step, once it is past the failure. */
static bool has_measured_enough(const struct run *run, uint64_t milliseconds, void *context) {
    const struct measuring *measuring = context;
    const struct results_question *question = measuring->question;
    uint64_t least =
        measuring->is_short ? MAXIMUM(TIME_TO_END_MS, TIMES_SLOWER * question->fitting->milliseconds) : SHORTEST_MS;
    uint64_t longest = question->unchanged.seconds * UINT64_C(1000) / 3;
    least = MINIMUM(least, longest);
    if (measuring->is_original && milliseconds >= least && question->is_past(run, question->context)) {
        char *request = format_text("%s/enough", measuring->folder);
        close(open(request, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        free(request);
    }
    /* Results may differ before a whole step has been timed. */
    bool trains = run->subject && run->subject->backward_nodes;
    bool is_timed =
        count_files(measuring->folder, "timed") || milliseconds >= (trains ? MINIMUM(TIME_TO_END_MS, longest) : least);
    /* A process also concludes as it crashes, so one that has ended is waited for. */
    return is_timed && has_concluded(measuring->folder) && count_files(measuring->folder, "early");
}

/* Returns a new string if the job crashed, or was stopped before it had concluded. */
static char *measure(const struct results_question *question, struct trial_plan plan, const char *folder,
                     const char *original) {
    char *own = format_text(RESULTS_VARIABLE "=%s", folder);
    char *other = format_text(original ? ORIGINAL_VARIABLE "=%s" : ORIGINAL_VARIABLE, original);
    char *rates = rates_setting(&question->unchanged);
    /* Compiled code is one opaque kernel, so the job runs as it is written. */
    const char **environment =
        environment_with(&plan, TEXTS(own, other, rates, "PYTHONHASHSEED=0", "TORCHDYNAMO_DISABLE=1"));
    struct measuring measuring = {question, folder, .is_original = !original,
                                  .is_short = question->fitting->ending == TRIAL_FINISHED &&
                                              question->fitting->milliseconds < TIME_TO_END_MS &&
                                              (plan.look.steps || !has_skipped(&question->fitting->run))};
    plan.environment = environment;
    plan.wants_report = plan.wants_names = false;
    plan.label = "comparing results";
    plan.has_shown_enough = has_measured_enough;
    plan.context = &measuring;

    struct trial *trial = NEW(struct trial);
    run_trial(trial, question->sandbox, &plan);
    if (trial->ending == TRIAL_INTERRUPTED) interrupt();
    const char *job = original ? "changed" : "unchanged";
    char *problem = trial->ending == TRIAL_INTERRUPTED ? format_text("the search was interrupted")
                    : trial->ending == TRIAL_FAILED
                        ? format_text("the %s job failed while they were measured%s%s", job,
                                      trial->last_words ? ": " : "", trial->last_words ? trial->last_words : "")
                    : !count_files(folder, "begun")    ? format_text("that needs a job in PyTorch 2.4 or later")
                    : has_concluded(folder)            ? NULL
                    : trial->ending == TRIAL_TIMED_OUT ? format_text("the %s job took too long. Raise --timeout", job)
                                                       : format_text("the %s job did not run far enough", job);

    end_trial(trial);
    free(trial);
    free(environment);
    free(rates);
    free(other);
    free(own);
    return problem;
}

/* Of the process that has the worst to say. */
static struct results read_conclusions(const char *folder) {
    struct results worst = {.sameness = RESULTS_SAME};
    glob_t files = files_in(folder, "json");
    for (size_t at = 0; at < files.gl_pathc; at++) {
        json_t *conclusion = json_load_file(files.gl_pathv[at], 0, NULL);
        struct results results = word_conclusion(conclusion);
        bool is_worse = !worst.text || results.sameness > worst.sameness;
        free(is_worse ? worst.text : results.text);
        if (is_worse) worst = results;
        json_decref(conclusion);
    }
    globfree(&files);
    return worst;
}

/* Of the first rank, or NULL. */
static json_t *read_times(const char *folder) {
    glob_t files = files_in(folder, "time");
    json_t *times = files.gl_pathc ? json_load_file(files.gl_pathv[0], 0, NULL) : NULL;
    globfree(&files);
    return times;
}

static struct results unchecked(const char *problem) {
    return (struct results){RESULTS_UNCHECKED, .text = format_text("Results were not compared: %s.", problem)};
}

/* Measuring takes a little memory of its own, so only a job that may act on its card's size gets the twin. */
static struct trial_plan with_room(struct trial_plan plan) {
    plan.card.capacity = LARGEST_SIMULATED_CARD;
    return plan;
}

static bool acts_on_its_card(const struct run *run) {
    FOR_EACH (process, run->processes)
        if (find_caught_failure(*process)) return true;
    return read_card_interest(run).may_size_itself;
}

static void measure_original(struct original_results *original, const struct results_question *question) {
    complain("measuring the results of the job as it is, on a card with room for it");
    original->folder = new_trial_folder(question->sandbox);
    char *problem = measure(question, with_room(question->unchanged), original->folder, NULL);
    struct results results = problem ? unchecked(problem) : read_conclusions(original->folder);
    original->times = problem ? NULL : read_times(original->folder);
    free(problem);
    if (results.sameness == RESULTS_UNCHECKED)
        original->problem = results.text;
    else
        free(results.text);
}

struct results compare_results(struct original_results *original, const struct results_question *question) {
    const struct run *run = &question->fitting->run;
    if (run->engine || !run->device || !run->device->has_blocks)
        return unchecked("only PyTorch's own operators can be followed");
    if (!original->folder) measure_original(original, question);
    struct results results = {RESULTS_UNCHECKED,
                              .text = original->problem ? format_text("%s", original->problem) : NULL};
    if (original->problem && !original->times) return results;

    complain(original->problem ? "estimating the changed job's time" : "comparing the changed job's results");
    char *folder = new_trial_folder(question->sandbox);
    char *problem = measure(question, acts_on_its_card(run) ? question->changed : with_room(question->changed), folder,
                            original->problem ? NULL : original->folder);
    json_t *times = problem ? NULL : read_times(folder);
    if (!problem && count_files(folder, "json") != count_files(original->folder, "json"))
        problem = format_text("other processes use the card");
    if (!original->problem) results = problem ? unchecked(problem) : read_conclusions(folder);
    results.slowdown = slowdown_between(original->times, times, keeps_results(results.sameness));
    json_decref(times);
    free(problem);
    free(folder);
    return results;
}

void free_original_results(struct original_results *original) {
    free(original->folder);
    free(original->problem);
    json_decref(original->times);
}
