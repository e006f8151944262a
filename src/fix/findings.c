#include "fix/findings.h"

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <math.h>

enum { MOST_FINDINGS = 3 };

/* In a sentence, @ stands for " at" and its line, $ for its name, < and > for its figures before and after, and * for
 * the second as a multiple of the first. */
static const struct kind {
    const char *key;
    enum sameness sameness;
    const char *sentence;
} kinds[] = {
    {"steps", RESULTS_DIFFER, "it takes > optimizer steps in place of <"},
    {"fewer_steps", RESULTS_DIFFER, "it ends after > optimizer steps, where there were at least <"},
    {"samples", RESULTS_DIFFER, "* as many samples are made or evaluated, > in place of <"},
    {"trained_samples", RESULTS_DIFFER, "* as many samples are trained on, > in place of <"},
    {"rate", RESULTS_DIFFER, "the learning rate of step $ is > in place of <"},
    {"trained", RESULTS_DIFFER, "> of the weights' tensors get a gradient, in place of <"},
    {"scale", RESULTS_DIFFER, "the loss has another scale, so gradients are * as large"},
    {"share", RESULTS_DIFFER, "each optimizer step sees * as many samples"},
    {"uneven", RESULTS_DIFFER,
     "the samples of one step no longer count as they did, since its parts differ in size or in their targets"},
    {"gradients", RESULTS_DIFFER, "the backward pass computes other gradients"},
    {"update", RESULTS_DIFFER, "the optimizer makes other weights of the same gradients"},
    {"statistics", RESULTS_DIFFER, "batch norm's running statistics are updated * as often"},
    {"state", RESULTS_DIFFER, "$ gets other values"},
    {"state_updates", RESULTS_DIFFER, "$ is updated * as often"},
    {"batch_norm", RESULTS_DIFFER, "batch norm@ takes its statistics from fewer samples at once"},
    {"mixes", RESULTS_DIFFER, "$@ works across the dimension that is now split, and sees only a part of it"},
    {"partial_sum", RESULTS_DIFFER, "$@ gets the sum over a part of the batch, where it got that over all of it"},
    {"random", RESULTS_DIFFER, "other random numbers are drawn@, as with another seed"},
    {"dtype", RESULTS_DIFFER, "it computes in $@, which rounds otherwise"},
    {"other", RESULTS_DIFFER, "$@ gets other inputs"},
    {"missing", RESULTS_DIFFER, "a value that the job made@ is no longer made"},
    {"printed", RESULTS_DIFFER, "what it prints@ differs"},
    {"data", RESULTS_UNCHECKED, "other data reach the card@, as they do with padding or random augmentation"},
    {"unknown_operator", RESULTS_UNCHECKED, "$@ is not known to keep the parts of a batch apart"},
    {"unmatched", RESULTS_UNCHECKED, "$@ has no counterpart in the unchanged job"},
    {"in_place", RESULTS_UNCHECKED, "a tensor that is read@ was written in other parts than before"},
    {"added_on_host", RESULTS_UNCHECKED,
     "a number that is read@ now stands for fewer samples, and nothing shows how the job adds those up"},
    {"decides", RESULTS_UNCHECKED, "the job decides@ by a number that now stands for fewer samples"},
    {"foreign", RESULTS_UNCHECKED, "the card does work that is no operator of PyTorch's@"},
    {"sparse", RESULTS_UNCHECKED, "a sparse, nested or quantised tensor is used@"},
    {"processes", RESULTS_UNCHECKED, "other processes use the card"},
    {"fault", RESULTS_UNCHECKED, "vramtrace could not follow the job@ ($)"},
};

static const char *text_in(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void append_multiple(char **text, double times) {
    static const struct {
        double times;
        const char *words;
    } plain[] = {{0.25, "a quarter"}, {1.0 / 3, "a third"}, {0.5, "half"}, {2, "twice"}};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (fabs(times - plain[i].times) < 1e-6) return append_text(text, "%s", plain[i].words);
    append_text(text, "%.3g times", times);
}

static void append_finding(char **text, const struct kind *kind, const json_t *finding) {
    double before = json_number_value(json_object_get(finding, "before"));
    double after = json_number_value(json_object_get(finding, "after"));
    const char *where = text_in(finding, "where");
    for (const char *at = kind->sentence; *at; at++) {
        switch (*at) {
        case '@': append_text(text, "%s%s", *where ? " at " : "", where); break;
        case '$': append_text(text, "%s", text_in(finding, "name")); break;
        case '<':
        case '>': append_text(text, "%.8g", *at == '<' ? before : after); break;
        case '*': append_multiple(text, before ? after / before : 0); break;
        default: append_text(text, "%c", *at);
        }
    }
}

static const struct kind *kind_of(const json_t *finding) {
    const struct kind *kind = kinds;
    while (kind < kinds + COUNT_OF(kinds) - 1 && strcmp(kind->key, text_in(finding, "kind")) != 0) kind++;
    return kind;
}

/* A sentence on those of that sameness, if there are any. */
static void append_findings(char **text, const char *opening, const json_t *findings, enum sameness sameness) {
    size_t at, told = 0;
    const json_t *finding;
    json_array_foreach (findings, at, finding) {
        if (kind_of(finding)->sameness != sameness || told == MOST_FINDINGS) continue;
        append_text(text, "%s", told++ ? "; " : opening);
        append_finding(text, kind_of(finding), finding);
    }
    if (told) append_text(text, ".");
}

static bool differ_only_in(const json_t *findings, const char *const *keys) {
    size_t at;
    const json_t *finding;
    json_array_foreach (findings, at, finding)
        if (kind_of(finding)->sameness == RESULTS_DIFFER && !equals_any(kind_of(finding)->key, keys)) return false;
    return true;
}

static struct results word_findings(const json_t *findings) {
    struct results results = {.sameness = RESULTS_DIFFER};
    append_findings(&results.text, "Results differ: ", findings, RESULTS_DIFFER);
    if (!results.text) {
        results.sameness = RESULTS_UNCHECKED;
        append_findings(&results.text, "Results could not be compared: ", findings, RESULTS_UNCHECKED);
        return results;
    }
    results.is_of_any_split = differ_only_in(findings, TEXTS("batch_norm", "statistics", "random"));
    /* Another seed sounds harmless, so it must not pass for all that differs. */
    if (differ_only_in(findings, TEXTS("random")))
        append_findings(&results.text, " The rest could not be compared: ", findings, RESULTS_UNCHECKED);
    return results;
}

struct results word_conclusion(const json_t *conclusion) {
    const json_t *findings = json_object_get(conclusion, "findings");
    if (!json_is_array(findings))
        return (struct results){RESULTS_UNCHECKED,
                                .text = format_text("Results were not compared: their record is unreadable.")};
    if (json_array_size(findings)) return word_findings(findings);

    bool is_regrouped = json_is_true(json_object_get(conclusion, "is_regrouped"));
    json_int_t steps = json_integer_value(json_object_get(conclusion, "steps"));
    char *text = json_is_true(json_object_get(conclusion, "is_whole")) ? format_text("Checked over the whole job: ")
                 : steps ? format_text("Checked over its first %lld step%s: ", steps, plural((uint64_t)steps))
                         : format_text("Checked over the first part of the job: ");
    append_text(&text, "%s",
                !is_regrouped ? steps ? "it computes the same weights and values." : "it computes the same values."
                : steps       ? "the same samples, steps, learning rates and trained weights. Only rounding differs."
                              : "it computes the same values, and only rounding differs.");
    if (json_is_string(json_object_get(conclusion, "log")))
        append_text(&text, " What it logs on the way%s%s may have other figures.",
                    *text_in(conclusion, "log") ? " at " : "", text_in(conclusion, "log"));
    return (struct results){is_regrouped ? RESULTS_EQUIVALENT : RESULTS_SAME, .text = text};
}
