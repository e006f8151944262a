#include "fix/proposals.h"

#include "base/complain.h"
#include "base/system.h"
#include "fix/flag_edits.h"
#include "trial/progress.h"

struct proposals propose_changes(struct trial_runner *runner, const struct candidate *base, const struct trial *trial,
                                 struct trial_facts facts) {
    const struct run *run = &trial->report.run;
    struct editing editing = {runner, base, run->subject, trial, find_loader(run)};
    facts.capacity = runner->plan.card.capacity;
    facts.applied = base->kinds.items;
    facts.vary = runner->vary;
    facts.loader = editing.loader;
    facts.settings = has_editable_python(&editing) ? find_with_editor(&editing) : find_flags(base);
    if (!has_editable_python(&editing) && !run->engine && !count_changes(base))
        complain("only flags can be changed, as the job is not in Python 3.8 or later");
    return (struct proposals){editing, plan_changes(&trial->report, facts)};
}

void free_proposals(struct proposals *proposals) {
    free_job_settings(&proposals->plan.facts.settings);
    free_plan(&proposals->plan);
}

/* NULL where it would tell the user nothing, as when the job has no such call. The place goes before the words. */
static char *describe_refusal(const struct refusal *refusal) {
    static const struct {
        const char *key, *words;
        bool follows_place;
    } reasons[] = {
        {"not_editable", "is in a library, or in no file", true},
        {"layout", "cannot take the edit as it is laid out", true},
        {"trains", "may start a backward pass", true},
        {"loop_shape", "is not a step of one forward pass, one backward pass and then the optimizer", true},
        {"not_separable", "may use the whole result, or mix its parts", true},
        {"read_later", "may read it afterwards", true},
        {"cannot_watch", "may read it in a branch that no trial can be shown to take", true},
        {"too_many_lines", "It could break more lines than a trial can watch", false},
        {"no_store", "No line was found that stores it", false},
        {"no_link", "No line was found that makes the link back", false},
        {"no_cache", "The function with the cache was not found", false},
        {"no_handler", "No except block was found that catches it", false},
        {"failed", "The editor failed on this code", false},
    };
    for (size_t i = 0; refusal->key && i < COUNT_OF(reasons); i++) {
        if (strcmp(refusal->key, reasons[i].key) != 0) continue;
        if (!reasons[i].follows_place) return format_text("%s.", reasons[i].words);
        if (refusal->file) return format_text("%s:%d %s.", basename(refusal->file), refusal->line, reasons[i].words);
    }
    return NULL;
}

static void forget(struct unwritten *unwritten) {
    free(unwritten->refusal.key);
    free(unwritten->refusal.file);
    free(unwritten->text);
    *unwritten = (struct unwritten){0};
}

static bool is_listed(const struct unwritten_list *all, const struct unwritten *unwritten) {
    FOR_EACH (other, all->list)
        if (strcmp(other->kind, unwritten->kind) == 0 && strcmp(other->text, unwritten->text) == 0) return true;
    return false;
}

struct candidate *write_next(const struct proposals *proposals, size_t *at, struct unwritten_list *all) {
    const struct editing *editing = &proposals->editing;
    const struct change *changes = proposals->plan.changes.items, *head = &changes[*at];
    struct candidate *first = NULL, *last = NULL;
    struct unwritten reason = {0};
    for (; *at < proposals->plan.changes.count && (&changes[*at] == head || changes[*at].is_fallback); ++*at) {
        const struct change *change = &changes[*at];
        if (change->dose && !(last && last->own_rank == change->rank)) continue; /* it would be refused too */
        struct unwritten refused = {change->kind, .rank = change->rank};
        struct candidate *ways = has_editable_python(editing) ? write_with_editor(editing, change, &refused.refusal)
                                                              : write_flag(editing, change);
        *(last ? &last->next : &first) = ways;
        for (; ways; ways = ways->next) last = ways;
        refused.text = describe_refusal(&refused.refusal);
        if (refused.text && !reason.text)
            reason = refused;
        else
            forget(&refused);
    }
    bool is_advised = head->remedy.text != NULL, is_written = first && first->own_rank <= reason.rank;
    if (all && reason.text && is_advised && !is_written && !is_listed(all, &reason))
        PUSH(all->list, reason);
    else
        forget(&reason);
    return first;
}

void free_unwritten(struct unwritten_list *all) {
    FOR_EACH (unwritten, all->list) forget(unwritten);
    free(all->list.items);
}
