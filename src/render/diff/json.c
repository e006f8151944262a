#include "render/diff/diff.h"
#include "render/json/values.h"

static const char *const side_keys[SIDES] = {"old", "new"};

static json_t *change_value(const uint64_t bytes[SIDES]) {
    return json_pack("{so so sI}", "old", number(bytes[OLD_RUN]), "new", number(bytes[NEW_RUN]), "change",
                     (json_int_t)change_of(bytes));
}

static json_t *site_change_value(const struct card_change *card, const struct site_change *change) {
    const char *status = !change->sites[OLD_RUN] ? "new" : !change->sites[NEW_RUN] ? "vanished" : "matched";
    json_t *value = json_pack("{ss sI}", "status", status, "change", (json_int_t)change_of(change->bytes));
    for (enum side side = 0; side < SIDES; side++) {
        const struct known_site *known = change->sites[side];
        json_t *site = json_null();
        if (known) {
            site = site_value(card->users[side].process, known->at_peak ? known->at_peak->stack : known->stack,
                              change->bytes[side], false);
            SET(site, "count", number(known->at_peak ? known->at_peak->count : 0));
            SET(site, "source", text_value(known->text));
        }
        SET(value, side_keys[side], site);
    }
    return value;
}

static json_t *user_value(struct card_user user) {
    if (!user.device) return json_null();
    return json_pack("{so so so so}", "pid", pid_value(user.process), "host", host_value(user.process), "rank",
                     number_or_null(user.process->rank >= 0, (uint64_t)user.process->rank), "device",
                     number(user.device->index));
}

static json_t *card_value(const struct card_change *card) {
    json_t *categories = json_object(), *sites = json_array();
    for (enum category category = 0; category < CATEGORIES; category++)
        SET(categories, category_keys[category], change_value(card->by_category[category]));
    FOR_EACH (change, card->sites) ADD(sites, site_change_value(card, change));
    return json_pack("{so so sb so so so so}", "old", user_value(card->users[OLD_RUN]), "new",
                     user_value(card->users[NEW_RUN]), "stand_in", card->has_stand_in, "peak", change_value(card->peak),
                     "reserved", change_value(card->reserved), "categories", categories, "sites", sites);
}

static json_t *run_value(const struct run *run, const char *shortfall) {
    json_t *left_out = json_array();
    FOR_EACH (file, run->files.left_out)
        ADD(left_out, json_pack("{so so}", "path", text_value(file->path), "reason", text_value(file->reason)));
    return json_pack("{so sb sb so so}", "path", text_value(run->files.path), "simulated", is_simulated(run),
                     "lower_bound", shortfall != NULL, "reason", text_value(shortfall), "left_out", left_out);
}

static json_t *gate_value(const struct comparison *comparison) {
    static const char *const results[] = {[GATE_PASSED] = "passed",
                                          [GATE_GREW] = "grew",
                                          [GATE_UNFINISHED] = "unfinished",
                                          [GATE_UNREADABLE] = "unreadable"};
    if (comparison->gate == GATE_NONE) return json_null();
    return json_pack("{so ss}", "limit", number(comparison->allowed_growth), "result", results[comparison->gate]);
}

void render_diff_json(FILE *file, const struct comparison *comparison) {
    json_t *root = json_object(), *cards = json_array();
    SET(root, "schema", json_integer(1));
    for (enum side side = 0; side < SIDES; side++)
        SET(root, side_keys[side], run_value(&comparison->runs[side], comparison->shortfall[side]));
    SET(root, "peak", change_value(comparison->cards.items[0].peak));
    SET(root, "gate", gate_value(comparison));
    FOR_EACH (card, comparison->cards) ADD(cards, card_value(card));
    SET(root, "cards", cards);
    print_json(file, root);
}
