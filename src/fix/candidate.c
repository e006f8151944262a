#include "fix/candidate.h"

#include "base/complain.h"
#include "base/text.h"

struct candidate *unchanged_candidate(char *const *command) {
    struct candidate *candidate = NEW(struct candidate);
    for (; *command; command++) {
        PUSH(candidate->writing.command, valid_utf8(*command));
        if (strcmp(LAST(candidate->writing.command), *command) != 0)
            fail(EXIT_USAGE, "the command cannot be changed, since a word of it is not UTF-8: %s", *command);
    }
    PUSH(candidate->writing.command, NULL);
    PUSH(candidate->writing.files, (struct replacement){0});
    PUSH(candidate->kinds, NULL);
    PUSH(candidate->needs, NULL);
    candidate->stretch = 1;
    return candidate;
}

/* A new string, or NULL. Sentences that are there already are not repeated. */
static char *joined(const char *first, const char *second) {
    if (!second || (first && strstr(first, second))) return first ? format_text("%s", first) : NULL;
    return format_text("%s%s%s", first ? first : "", first ? " " : "", second);
}

struct candidate *changed_candidate(const struct candidate *base, const struct change *change, struct writing writing,
                                    const struct did *did) {
    if (base->is_adjustable && strcmp(last_kind(base), change->kind) == 0) base = base->base;
    char *label = change->label(change, did);
    struct candidate *candidate = NEW(struct candidate);
    *candidate =
        (struct candidate){writing,
                           .kind = change->rank >= base->rank ? change->kind : base->kind,
                           .text = joined(base->text, label),
                           .price = joined(base->price, change->price),
                           .rank = MAXIMUM(base->rank, change->rank),
                           .stretch = base->stretch * MAXIMUM(change->stretch, 1),
                           .alters_results = base->alters_results || change->alters_results,
                           .is_workaround = base->is_workaround || change->is_workaround,
                           .is_last_resort = base->is_last_resort || change->is_last_resort,
                           .is_very_slow = base->is_very_slow || change->is_very_slow,
                           .is_patch = base->is_patch || (change->is_patch && strcmp(did->way, "key") != 0),
                           .is_customary = change->is_customary && (base->is_customary || !count_changes(base)),
                           .is_opaque = base->is_opaque || change->is_opaque,
                           .added_time = base->added_time + change->added_time,
                           .base = base,
                           .way = format_text("%s", did->way),
                           .own_rank = change->rank,
                           .dose = change->dose,
                           .sets_accumulation = change->sets_accumulation,
                           .is_adjustable = change->is_adjustable,
                           .acts_late = change->acts_late,
                           .is_always_tried = change->is_always_tried};
    const struct action *first = change->actions.items;
    bool turns_dial =
        first && (first->verb == DO_set_setting || (first->verb == DO_accumulate && starts_with(did->way, "lowered")));
    candidate->is_setting = turns_dial || (first && first->verb == DO_set_option);
    if (turns_dial) candidate->dial = format_text("%s", first->setting);
    FOR_EACH (kind, base->kinds) PUSH(candidate->kinds, *kind ? *kind : change->kind);
    PUSH(candidate->kinds, NULL);
    for (const char *const *name = base->needs.items; name && *name; name++)
        if (!equals_any(*name, change->needs)) PUSH(candidate->needs, *name);
    for (const char *const *name = change->needs; *name; name++) PUSH(candidate->needs, *name);
    PUSH(candidate->needs, NULL);
    free(label);
    return candidate;
}

void free_candidate(struct candidate *candidate) {
    struct writing *writing = &candidate->writing;
    FOR_EACH (word, writing->command) free(*word);
    FOR_EACH (file, writing->files) {
        free((char *)file->path);
        free((char *)file->text);
    }
    free(writing->command.items);
    free(writing->files.items);
    free(writing->edit);
    free(writing->edit_folder);
    json_decref(writing->watched);
    free(candidate->kinds.items);
    free(candidate->needs.items);
    free(candidate->text);
    free(candidate->price);
    free(candidate->way);
    free(candidate->dial);
    free(candidate);
}

static bool are_same_lists(const char *const *first, const char *const *second) {
    for (; *first && *second; first++, second++)
        if (strcmp(*first, *second) != 0) return false;
    return *first == *second;
}

bool have_same_kinds(const struct candidate *a, const struct candidate *b) {
    return are_same_lists(a->kinds.items, b->kinds.items);
}

bool have_same_command(const struct candidate *a, const struct candidate *b) {
    return are_same_lists((const char *const *)a->writing.command.items, (const char *const *)b->writing.command.items);
}

bool are_same_job(const struct candidate *a, const struct candidate *b) {
    return have_same_command(a, b) && are_same_lists(TEXTS(a->writing.edit), TEXTS(b->writing.edit));
}

struct candidate *another_way(const struct candidate *tried) {
    struct candidate *next = tried->next;
    return next && next->own_rank == tried->own_rank && next->dose == tried->dose ? next : NULL;
}

struct candidate *higher_dose(const struct candidate *tried) {
    struct candidate *first = NULL;
    for (struct candidate *next = tried->next; next; next = next->next) {
        if (next->own_rank != tried->own_rank || next->dose <= tried->dose) continue;
        if (strcmp(next->way, tried->way) == 0) return next;
        if (!first) first = next;
    }
    return first;
}

struct candidate *costlier_fallback(const struct candidate *tried) {
    struct candidate *next = tried->next;
    while (next && next->own_rank == tried->own_rank) next = next->next;
    return next;
}

struct trial_plan plan_for_candidate(struct trial_plan plan, const struct candidate *candidate) {
    plan.command = candidate->writing.command.items;
    plan.replacements = candidate->writing.files.items;
    return plan;
}

char *as_latin1(const char *utf8) {
    char *bytes = allocate(strlen(utf8) + 1, 1), *at = bytes;
    for (const unsigned char *next = (const unsigned char *)utf8; *next; next++) {
        if (*next < 0x80) *at++ = (char)*next;
        if ((*next & 0xc0) == 0x80) *at++ = (char)(next[-1] << 6 | (*next & 0x3f));
    }
    return bytes;
}

char *from_latin1(const char *bytes) {
    char *utf8 = allocate(2 * strlen(bytes) + 1, 1), *at = utf8;
    for (const unsigned char *next = (const unsigned char *)bytes; *next; next++) {
        if (*next >= 0x80) *at++ = (char)(0xc0 | *next >> 6);
        *at++ = (char)(*next < 0x80 ? *next : 0x80 | (*next & 0x3f));
    }
    return utf8;
}
