#include "render/json/values.h"
#include "sites/shapes.h"
#include "views/holder_totals.h"

static json_t *by_site_value(const struct process *process, const struct card_state *state, bool shows_stacks) {
    json_t *list = json_array();
    FOR_EACH (usage, state->by_site) {
        if (!usage->bytes) continue;
        json_t *value = site_value(process, usage->stack, usage->bytes, shows_stacks);
        SET(value, "count", number(usage->count));
        SET(value, "category", json_string(category_keys[main_category(usage->by_category)]));
        SET(value, "pinned_free", number(usage->pinned_free));
        ADD(list, value);
    }
    return list;
}

json_t *modules_value(const struct card_state *state) {
    json_t *list = json_array();
    struct module_rows rows = find_module_rows(state);
    FOR_EACH (row, rows.list)
        ADD(list, json_pack("{so so so}", "path", text_value(row->path), "bytes", number(row->bytes), "categories",
                            named_numbers(category_keys, row->by_category, CATEGORIES)));
    free_module_rows(&rows);
    return list;
}

static json_t *timelines_value(const struct process *process, const struct device *device) {
    json_t *sites = json_array();
    FOR_EACH (history, device->histories) {
        json_t *value = site_value(process, (*history)->stack, (*history)->live, false);
        SET(value, "peak", number((*history)->peak));
        SET(value, "allocations", number((*history)->allocations));
        SET(value, "live", numbers((*history)->timeline.points, TIMELINE_POINTS));
        ADD(sites, value);
    }
    return json_pack("{so so so so}", "times", numbers(process->timeline_times, TIMELINE_POINTS), "in_use",
                     numbers(device->in_use.points, TIMELINE_POINTS), "reserved",
                     numbers(device->reserved.points, TIMELINE_POINTS), "sites", sites);
}

static void add_gap(json_t *list, uint64_t from, uint64_t to) {
    if (to > from)
        ADD(list, json_pack("{so so ss}", "address", number(from), "size", number(to - from), "state", "inactive"));
}

static json_t *blocks_value(const struct process *process, const struct card_state *state,
                            const struct segment *segment) {
    json_t *list = json_array();
    uint64_t at = segment->address;
    for (size_t i = segment->first_block; i < segment->first_block + segment->block_count; i++) {
        const struct block *block = &state->blocks.items[i];
        add_gap(list, at, block->address);
        ADD(list, json_pack("{so so ss so so}", "address", number(block->address), "size", number(block->size), "state",
                            block->is_freed ? "active_pending_free" : "active_allocated", "requested",
                            number_or_null(block->requested, block->requested), "site",
                            text_value(place_of(process, block->stack)->site->name)));
        if (block->shape)
            SET(json_array_get(list, json_array_size(list) - 1), "tensor",
                shape_value(shape_of(&process->catalog, block->shape)));
        at = block->address + block->size;
    }
    add_gap(list, at, segment->address + segment->size);
    return list;
}

static json_t *fragmentation_value(const struct process *process, const struct card_state *state) {
    json_t *segments = json_array();
    FOR_EACH (segment, state->segments)
        ADD(segments, json_pack("{so so so sb so so}", "address", number(segment->address), "size",
                                number(segment->size), "stream", number_or_null(segment->stream, segment->stream - 1),
                                "expandable", segment->is_expandable, "free", number(segment->free), "blocks",
                                blocks_value(process, state, segment)));
    return json_pack("{so so so so}", "free", number(state->cached_free), "largest_free", number(state->largest_free),
                     "awaiting_streams", number(state->awaiting_streams), "segments", segments);
}

static json_t *neighbours_value(const struct card_view *card) {
    json_t *list = json_array();
    FOR_EACH (neighbour, card->neighbours)
        ADD(list, json_pack("{so so so sb}", "pid", number(neighbour->pid), "bytes",
                            number_or_null(neighbour->bytes, neighbour->bytes), "command",
                            text_value(*neighbour->command ? neighbour->command : NULL), "traced",
                            neighbour->traced != NULL));
    return list;
}

static json_t *ledger_value(const struct device *device, const struct card_state *state) {
    json_t *ledger = named_numbers(ledger_keys, state->ledger, LEDGER_ROWS);
    for (enum ledger_row row = 0; row < LEDGER_ROWS; row++)
        if (!is_row_known(device, state, row)) SET(ledger, ledger_keys[row], json_null());
    return ledger;
}

static json_t *sharing_value(unsigned traits) {
    static const char *const names[] = {"mps", "mig", "unified", "wsl"}; /* by bit */
    json_t *list = json_array();
    for (size_t bit = 0; bit < sizeof names / sizeof *names; bit++)
        if (traits >> bit & 1) ADD(list, json_string(names[bit]));
    return list;
}

json_t *device_value(const struct process *process, const struct device *device, bool shows_stacks) {
    const struct card_state *state = shown_state(device);
    json_t *value = json_object();
    SET(value, "index", number(device->index));
    SET(value, "card", number_or_null(device->card >= 0, (uint64_t)device->card));
    SET(value, "name", text_value(*device->name ? device->name : NULL));
    SET(value, "uuid", text_value(*device->uuid ? device->uuid : NULL));
    SET(value, "architecture", number_or_null(device->architecture, device->architecture));
    SET(value, "total", number_or_null(knows_card(device), device->total));
    SET(value, "sharing", sharing_value(device->traits));
    SET(value, "peak_allocated", number(device->peak_allocated));
    SET(value, "peak_reserved", number(device->peak_reserved));
    SET(value, "peak_managed", number(device->peak_managed));
    SET(value, "peak_borrowed", number(device->peak_borrowed));
    SET(value, "moment",
        json_string(state == &device->end || lacks_history(process) ? "end"
                    : state == &device->peak                        ? "peak"
                                                                    : "failure"));
    SET(value, "step", number_or_null(state->step, state->step));
    SET(value, "ledger", ledger_value(device, state));
    SET(value, "spilled", number(state->spilled));
    SET(value, "overcounted", number(state->overcounted));
    SET(value, "asleep", number(state->asleep));
    SET(value, "categories", named_numbers(category_keys, state->by_category, CATEGORIES));
    SET(value, "modules", modules_value(named_state(device)));
    SET(value, "neighbours", neighbours_value(&state->card));
    SET(value, "sites", by_site_value(process, state, shows_stacks));
    SET(value, "peak",
        json_pack("{so so so}", "bytes", number(device->peak_in_use), "step",
                  number_or_null(device->peak.step, device->peak.step), "sites",
                  by_site_value(process, &device->peak, false)));
    SET(value, "timeline", timelines_value(process, device));
    SET(value, "fragmentation", fragmentation_value(process, state));
    return value;
}
