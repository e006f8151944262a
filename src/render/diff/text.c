#include "base/text.h"
#include "base/size.h"
#include "render/diff/diff.h"

enum { MAX_SITES = 15, MAX_CARDS = 16, NAME_COLUMN = 37 };

static const char *const side_names[SIDES] = {"old", "new"};

static void put_paragraph(struct terminal *terminal, enum style style, char *text) {
    put_wrapped(terminal, style, 2, text);
    free(text);
}

static void put_heading(struct terminal *terminal, const char *subject) {
    end_line(terminal);
    put(terminal, BOLD, "%11s %11s %11s  %s", "change", "old", "new", subject);
    end_line(terminal);
}

static void put_figures(struct terminal *terminal, const uint64_t bytes[SIDES]) {
    int64_t change = change_of(bytes);
    char *text = change ? format_text("%c%s", change > 0 ? '+' : '-', SIZE((uint64_t)llabs(change))) : NULL;
    put(terminal, change > 0 ? ALARM : PLAIN, "%11s", text ? text : "same");
    put(terminal, PLAIN, " %11s %11s  ", SIZE(bytes[OLD_RUN]), SIZE(bytes[NEW_RUN]));
    free(text);
}

static void put_user(struct terminal *terminal, enum style style, struct card_user user) {
    if (user.process->rank >= 0) put(terminal, style, "rank %d, ", user.process->rank);
    put(terminal, style, "GPU %u", user.device->index);
}

static void put_card_name(struct terminal *terminal, enum style style, const struct card_change *card) {
    struct card_user old = card->users[OLD_RUN], new = card->users[NEW_RUN];
    put_user(terminal, style, new.device ? new : old);
    if (!old.device || !new.device) {
        put(terminal, style, " (only in the %s run)", old.device ? "old" : "new");
    } else if (old.process->rank != new.process->rank || old.device->index != new.device->index) {
        put(terminal, style, " (against ");
        put_user(terminal, style, old);
        put(terminal, style, ")");
    }
}

static void put_headline(struct terminal *terminal, const struct card_change *card) {
    int64_t change = change_of(card->peak);
    put(terminal, BOLD, "The peak on ");
    put_card_name(terminal, BOLD, card);
    put_paragraph(terminal, BOLD,
                  change
                      ? format_text(" %s by %s, from %s to %s.", change > 0 ? "grew" : "fell",
                                    SIZE((uint64_t)llabs(change)), SIZE(card->peak[OLD_RUN]), SIZE(card->peak[NEW_RUN]))
                      : format_text(" is unchanged, at %s.", SIZE(card->peak[NEW_RUN])));
}

static void put_caveats(struct terminal *terminal, const struct comparison *comparison, enum side side) {
    if (comparison->shortfall[side])
        put_paragraph(terminal, ALARM,
                      format_text("The %s run %s, so its peak is only a lower bound.", side_names[side],
                                  comparison->shortfall[side]));
    FOR_EACH (file, comparison->runs[side].files.left_out)
        put_paragraph(terminal, DIM, format_text("Left out %s: %s", file->path, file->reason));
}

static void put_categories(struct terminal *terminal, const struct card_change *card) {
    put_heading(terminal, "By category");
    for (enum category category = 0; category < CATEGORIES; category++) {
        const uint64_t *bytes = card->by_category[category];
        if (!bytes[OLD_RUN] && !bytes[NEW_RUN]) continue;
        put_figures(terminal, bytes);
        put(terminal, PLAIN, "%s", category_names[category]);
        end_line(terminal);
    }
    if (memcmp(card->reserved, card->peak, sizeof card->peak) == 0) return;
    put_figures(terminal, card->reserved);
    put(terminal, DIM, "(most reserved, cache included)");
    end_line(terminal);
}

static void put_site(struct terminal *terminal, const struct site_change *change) {
    const struct known_site *old = change->sites[OLD_RUN], *new = change->sites[NEW_RUN], *shown = new ? new : old;
    if (!shown) return;
    const struct site *site = shown->site;
    put_figures(terminal, change->bytes);
    put(terminal, PLAIN, "%s", site->name);
    if (site->caller.file) put(terminal, PLAIN, " from %s:%d", site->caller_file, site->caller.line);
    if (!old || !new)
        put(terminal, BOLD, old ? " (vanished)" : " (new)");
    else if (strcmp(old->site->name, site->name) != 0)
        put(terminal, DIM, " (was %s)", old->site->name);
    if (shown->place->module_class) put(terminal, DIM, "  %s", shown->place->module_class);
    if (shown->place->operation) put(terminal, DIM, "  %s", shown->place->operation);
    end_line(terminal);
    if (!shown->text) return;
    pad_to(terminal, NAME_COLUMN + 2);
    put_wrapped(terminal, CODE, NAME_COLUMN + 4, shown->text);
}

static void put_sites(struct terminal *terminal, const struct card_change *card) {
    size_t changed = 0;
    FOR_EACH (change, card->sites) {
        if (!change_of(change->bytes)) break;
        if (!changed) put_heading(terminal, "By site");
        if (changed++ < MAX_SITES) put_site(terminal, change);
    }
    if (changed <= MAX_SITES) return;
    put(terminal, DIM, "  and %zu more, which --json lists", changed - MAX_SITES);
    end_line(terminal);
}

static void put_cards(struct terminal *terminal, const struct comparison *comparison) {
    put_heading(terminal, "By rank and card");
    for (size_t i = 0; i < MINIMUM(comparison->cards.count, MAX_CARDS); i++) {
        put_figures(terminal, comparison->cards.items[i].peak);
        put_card_name(terminal, PLAIN, &comparison->cards.items[i]);
        end_line(terminal);
    }
    if (comparison->cards.count <= MAX_CARDS) return;
    put(terminal, DIM, "  and %zu more, which --json lists", comparison->cards.count - MAX_CARDS);
    end_line(terminal);
}

void render_diff_text(struct terminal *terminal, const struct comparison *comparison) {
    const struct card_change *worst = &comparison->cards.items[0];
    put_headline(terminal, worst);
    for (enum side side = 0; side < SIDES; side++) put_caveats(terminal, comparison, side);
    put_categories(terminal, worst);
    put_sites(terminal, worst);
    if (comparison->cards.count > 1) put_cards(terminal, comparison);
}
