#include "base/text.h"
#include "base/size.h"
#include "render/fit/fit.h"

#include <inttypes.h>

enum { BAR_CELLS = 24, SHOWN_LINES = 6, SHOWN_CARDS = 4, WIDEST_NAME = 36 };

static void put_heading(struct terminal *terminal, enum style style, const char *text) {
    end_line(terminal);
    put_wrapped(terminal, style, 0, text);
}

static void put_paragraph(struct terminal *terminal, const char *text) {
    put(terminal, PLAIN, "  ");
    put_wrapped(terminal, PLAIN, 4, text);
}

static void render_range(struct terminal *terminal, const struct card_need *need) {
    uint64_t peak = need->device->peak_allocated, more = need->estimates.workspace_margin;
    if (!need->estimates.has_modelled_convolution || more <= peak / 100) return;
    char *text =
        format_text("cuDNN's workspace is a guess. By the plans that it picks, the peak is %s to %s, and the "
                    "card %s to %s. Where a plan does not fit, PyTorch tries another, which may be slower.",
                    SIZE(peak), SIZE(peak + more), SIZE(need->smallest_card), SIZE(need->smallest_card + more));
    put_paragraph(terminal, text);
    free(text);
}

char *describe_cards(const struct fit *fit) {
    char *holding = NULL, *tight = NULL, *greedier = NULL, *text = NULL;
    size_t count = 0, untried = 0;
    bool may_fall_back = fit->cards.items[0].estimates.has_modelled_convolution;
    FOR_EACH (card, fit->list.all) {
        const struct card_model *model = card->model;
        if (holds_job(&fit->list, card) && count++ < SHOWN_CARDS)
            append_text(
                &holding, "%s%s (%s%s)", holding ? ", " : "", model->name, SIZE(model->capacity),
                !may_fall_back || card->need + card->workspace_margin <= model->capacity ? "" : ", with leaner plans");
        if (is_too_close(&fit->list, card) && model != fit->asked.model)
            append_text(&tight, "%s%s", tight ? ", " : "", model->name);
        untried += !card->is_tried && is_large_enough(&fit->list, card);
        if (card->was_attempted && card->is_tried && card->need > model->capacity)
            append_text(&greedier, " On compute capability %u.%u it needs %s%s.", model->architecture / 10,
                        model->architecture % 10, has_doubt(fit, "sizes_itself") ? "at least " : "", SIZE(card->need));
    }
    if (count > SHOWN_CARDS) append_text(&holding, ", and %zu larger", count - SHOWN_CARDS);
    if (holding) append_text(&text, "Cards that hold %s: %s.", count_open_doubts(fit) ? "that much" : "it", holding);
    if (!holding && !untried) append_text(&text, "No card that vramtrace knows is that large.");
    if (tight) append_text(&text, "%sToo close to call: %s.", text ? " " : "", tight);
    if (greedier) append_text(&text, "%s", greedier + !text);
    if (untried)
        append_text(
            &text,
            "%sWhat it takes may depend on the card, so %zu card%s left out untried. Ask fit about one with --card.",
            text ? " " : "", untried, untried == 1 ? " is" : "s are");
    free(holding);
    free(tight);
    free(greedier);
    return text;
}

static void render_choices(struct terminal *terminal, const struct fit *fit) {
    char *text = NULL;
    const struct card_choice *asked = &fit->asked;
    const struct card_need *need = &fit->cards.items[0];
    bool is_within_estimates =
        fit->doubts.count > count_open_doubts(fit) &&
        need->smallest_card + need->estimates.workspace_margin + need->estimates.card_margin > asked->capacity;
    bool is_sure = count_open_doubts(fit) == has_doubt(fit, "sizes_itself") && !is_within_estimates;
    if (asked->capacity) {
        append_text(&text, fit->is_tight ? "It may not fit "
                           : !fit->fits  ? (count_open_doubts(fit) && !fit->is_lower_bound ? "That much does not fit "
                                                                                           : "It does not fit ")
                           : !is_sure    ? "That much fits "
                                         : "It fits ");
        if (asked->model)
            append_text(&text, "%s (%s). ", asked->model->name, SIZE(asked->capacity));
        else
            append_text(&text, "a card of %s. ", SIZE(asked->capacity));
    }
    if (fit->needs_leaner_plans)
        append_text(
            &text,
            "In a trial on that card, PyTorch fell back to leaner plans for its convolutions, which may be slower. ");
    if (fit->is_tight) {
        char *tightness = describe_tightness(need->smallest_card, need->margin, asked->capacity);
        append_text(&text, "%s ", tightness);
        free(tightness);
    }
    char *cards = describe_cards(fit);
    append_text(&text, "%s", cards);
    free(cards);
    uint64_t usual = usual_card_for(&fit->list, fit->cards.items[0].smallest_card);
    if (usual && (usual < card_models[0].gigabytes * GIB || usual > LAST(fit->list.all).model->gigabytes * GIB))
        append_text(&text, " The nearest usual size is %" PRIu64 " GB%s.", usual / GIB,
                    fit->doubts.count ? ", which may be too small" : "");
    put_paragraph(terminal, text);
    free(text);
}

static void render_answer(struct terminal *terminal, const struct fit *fit) {
    const struct card_need *need = &fit->cards.items[0];
    char *text = format_text("vramtrace: the smallest card that holds this job is %s%s%s",
                             fit->is_lower_bound ? "at least "
                             : fit->doubts.count ? "about "
                                                 : "",
                             SIZE(need->smallest_card),
                             fit->is_lower_bound ? " (a lower bound)"
                             : fit->doubts.count ? " (uncertain)"
                                                 : "");
    if (fit->needs_leaner_plans) append_text(&text, ", or less with leaner plans");
    put_heading(terminal, BOLD, text);
    free(text);
    end_line(terminal);

    text = fit->from_fresh_start
               ? format_text("That is once it resumes from its own checkpoint. From a fresh start it needs %s.",
                             SIZE(fit->from_fresh_start))
               : NULL;
    if (text) put_paragraph(terminal, text);
    free(text);
    text = describe_outlook(fit);
    if (text) put_paragraph(terminal, text);
    free(text);

    text = format_text("The peak is %s allocated and %s reserved", SIZE(need->device->peak_allocated),
                       SIZE(need->device->peak_reserved));
    if (fit->passes > 1) append_text(&text, ", over %" PRIu64 " passes", fit->passes);
    if (fit->passes > 1 && fit->optimizer_steps)
        append_text(&text, " and %" PRIu64 " optimizer step%s", fit->optimizer_steps, plural(fit->optimizer_steps));
    append_text(&text, ".");
    put_paragraph(terminal, text);
    free(text);

    render_range(terminal, need);
    render_choices(terminal, fit);
    if (fit->doubts.count)
        put_heading(terminal, ALARM,
                    fit->is_lower_bound ? "Why this is a lower bound" : "Why it may need more, or less");
    FOR_EACH (doubt, fit->doubts) put_paragraph(terminal, doubt->text);
}

static void put_share(struct terminal *terminal, const char *label, uint64_t bytes, uint64_t whole) {
    if (!bytes) return;
    put(terminal, PLAIN, "  %-21s %9s  ", label, SIZE(bytes));
    put_bar(terminal, bytes, MAXIMUM(whole, bytes), MINIMUM(BAR_CELLS, terminal->width - terminal->column));
    end_line(terminal);
}

static void render_kinds(struct terminal *terminal, const struct card_need *need) {
    static const enum category order[] = {
        CATEGORY_WEIGHTS,  CATEGORY_GRADIENTS,   CATEGORY_BUCKETS, CATEGORY_OPTIMIZER, CATEGORY_OPTIMIZER_TEMPORARIES,
        CATEGORY_KV_CACHE, CATEGORY_ACTIVATIONS, CATEGORY_COMPUTE, CATEGORY_GRAPHS,    CATEGORY_WORKSPACE,
        CATEGORY_OTHER,    CATEGORY_OUTSIDE};
    const struct card_state *peak = &need->device->peak;
    put_heading(terminal, BOLD, "What makes up the peak");
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        put_share(terminal, category_names[order[i]], peak->by_category[order[i]], need->smallest_card);
    put_share(terminal, "CUDA context", peak->ledger[ROW_CONTEXT], need->smallest_card);
}

static void render_lines(struct terminal *terminal, const struct card_state *peak) {
    size_t shown = 0;
    int width = 0;
    for (; shown < MINIMUM(peak->by_site.count, SHOWN_LINES) && peak->by_site.items[shown].bytes; shown++)
        RAISE(width, MINIMUM(text_width(peak->by_site.items[shown].site->name), WIDEST_NAME));
    put_heading(terminal, BOLD, "Largest holders at the peak");
    for (size_t i = 0; i < shown; i++) {
        const struct site_usage *usage = &peak->by_site.items[i];
        const struct location *caller = &usage->site->caller;
        put(terminal, PLAIN, "  %9s  ", SIZE(usage->bytes));
        put(terminal, CODE, "%-*s", width, usage->site->name);
        put(terminal, DIM, "  %s", category_names[main_category(usage->by_category)]);
        if (caller->line) put(terminal, DIM, "  from %s:%d", basename(caller->file), caller->line);
        end_line(terminal);
    }
}

static void render_cards(struct terminal *terminal, const struct fit *fit) {
    if (fit->cards.count == 1 && fit->cards.items[0].users == 1) return;
    put_heading(terminal, BOLD, "What each card needs (the peak above is one process's, on the first)");
    FOR_EACH (need, fit->cards) {
        put(terminal, PLAIN, "  GPU %-3d %9s  for %zu process%s", need->device->card, SIZE(need->smallest_card),
            need->users, need->users == 1 ? "" : "es");
        FOR_EACH (rank, need->ranks)
            put(terminal, PLAIN, "%s%d", rank == need->ranks.items ? ", rank " : " and ", *rank);
        if (fit->asked.capacity)
            put(terminal, need->fits ? PLAIN : ALARM,
                need->fits                                   ? ": fits"
                : need->smallest_card <= fit->asked.capacity ? ": may not fit"
                                                             : ": does not fit");
        end_line(terminal);
    }
}

void render_fit_text(struct terminal *terminal, const struct fit *fit) {
    render_answer(terminal, fit);
    render_kinds(terminal, &fit->cards.items[0]);
    render_lines(terminal, &fit->cards.items[0].device->peak);
    render_cards(terminal, fit);
    put_heading(terminal, BOLD, fit->notes.count ? "Measured on a simulated GPU" : "Measured on a simulated GPU.");
    FOR_EACH (note, fit->notes) put_paragraph(terminal, *note);
}
