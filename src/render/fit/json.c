#include "render/fit/fit.h"
#include "render/json/values.h"

static json_t *card_value(const struct card_need *need) {
    const struct card_state *peak = &need->device->peak;
    json_t *categories = json_object(), *sites = json_array();
    for (int i = 0; i < CATEGORIES; i++) SET(categories, category_keys[i], number(peak->by_category[i]));
    FOR_EACH (usage, peak->by_site) {
        if (!usage->bytes) continue;
        json_t *site = site_value(need->process, usage->stack, usage->bytes, false);
        SET(site, "category", json_string(category_keys[main_category(usage->by_category)]));
        ADD(sites, site);
    }
    uint64_t allocated = need->device->peak_allocated, more = need->estimates.workspace_margin;
    return json_pack("{si so so so so so so so so so}", "card", need->device->card, "peak_allocated_range",
                     numbers((uint64_t[]){allocated, allocated + more}, 2), "smallest_card_range",
                     numbers((uint64_t[]){need->smallest_card, need->smallest_card + more}, 2), "processes",
                     number(need->users), "smallest_card", number(need->smallest_card), "peak_allocated",
                     number(allocated), "peak_reserved", number(need->device->peak_reserved), "context",
                     number(peak->ledger[ROW_CONTEXT]), "categories", categories, "sites", sites);
}

json_t *fit_value(const struct fit *fit) {
    json_t *cards = json_array(), *reasons = json_array(), *notes = json_array();
    FOR_EACH (need, fit->cards) {
        json_t *card = card_value(need), *ranks = json_array();
        FOR_EACH (rank, need->ranks) ADD(ranks, json_integer(*rank));
        SET(card, "ranks", ranks);
        SET(card, "fits", fit->asked.capacity ? json_boolean(need->fits) : json_null());
        SET(card, "margin", number(need->margin));
        ADD(cards, card);
    }
    FOR_EACH (doubt, fit->doubts)
        ADD(reasons, json_pack("{ss so}", "kind", doubt->kind, "text", text_value(doubt->text)));
    FOR_EACH (note, fit->notes) ADD(notes, text_value(*note));
    uint64_t usual = usual_card_for(&fit->list, fit->cards.items[0].smallest_card);
    json_t *root = json_pack("{si sb sb so so ss so so so}", "schema", 1, "simulated", true, "lower_bound",
                             fit->is_lower_bound, "reasons", reasons, "usual_card", number_or_null(usual, usual),
                             "ending", trial_ending_keys[fit->ending], "passes", number(fit->passes), "optimizer_steps",
                             number(fit->optimizer_steps), "notes", notes);
    json_object_update(root, json_array_get(cards, 0));
    SET(root, "cards", cards);
    SET(root, "fits", fit->asked.capacity ? json_boolean(fit->fits) : json_null());
    SET(root, "tight", fit->asked.capacity ? json_boolean(fit->is_tight) : json_null());
    SET(root, "ahead", outlook_value(&fit->outlook));
    SET(root, "fails_at_step", number_or_null(fit->outlook.fails_at_step, fit->outlook.fails_at_step));
    SET(root, "resumed", json_boolean(fit->from_fresh_start));
    SET(root, "leaner_plans", json_boolean(fit->needs_leaner_plans));
    SET(root, "convolutions_modelled", json_boolean(fit->cards.items[0].estimates.has_modelled_convolution));
    json_t *holding = json_array(), *untried = json_array(), *tight = json_array();
    FOR_EACH (card, fit->list.all)
        if (is_large_enough(&fit->list, card) || is_too_close(&fit->list, card))
            ADD(is_too_close(&fit->list, card) ? tight
                : card->is_tried               ? holding
                                               : untried,
                json_pack("{ss so}", "name", card->model->name, "capacity", number(card->model->capacity)));
    SET(root, "holding_cards", holding);
    SET(root, "untried_cards", untried);
    SET(root, "tight_cards", tight);
    return root;
}
