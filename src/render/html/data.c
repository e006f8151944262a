#include "render/html/html.h"
#include "render/html/names.h"
#include "run/outcome.h"

enum { SITE_BUDGET = 3000, FEWEST_SITES = 5 };

/* Flat, since brackets would be a tenth of the page. */
static json_t *spans_value(const struct row_spans *spans, int fields) {
    json_t *list = json_array();
    FOR_EACH (row, spans->ended.list) {
        ADD(list, number(row->first));
        ADD(list, number(row->end - row->first));
        for (int i = 0; i < fields; i++) ADD(list, number(row->fields[i]));
    }
    return list;
}

/* A letter a point, from "a" for nothing to "z" for the top. */
static json_t *outline_value(const struct timeline *timeline, uint64_t top) {
    char letters[TIMELINE_POINTS];
    for (int i = 0; i < TIMELINE_POINTS; i++) {
        double part = (double)MINIMUM(timeline->points[i], top) / (double)MAXIMUM(top, 1);
        letters[i] = (char)('a' + (int)(part * 24 + 0.5) + (timeline->points[i] > 0));
    }
    return json_stringn(letters, TIMELINE_POINTS);
}

static void add_instants(json_t *value, struct page_names *names, const struct chart *chart) {
    json_t *instants = json_array(), *failures = json_array();
    FOR_EACH (instant, chart->instants) {
        size_t index = json_array_size(instants);
        uint64_t fields[] = {excess(instant->time, chart->process->header.start_time),
                             instant->step,
                             instant->in_use,
                             instant->reserved,
                             instant->cached_free,
                             instant->largest_free,
                             instant->segment_count,
                             instant->has_layout,
                             instant->has_stacks};
        ADD(instants, numbers(fields, sizeof fields / sizeof *fields));
        if (instant->is_peak) SET(value, "peakInstant", number(index));
        if (instant->is_shown) SET(value, "shownInstant", number(index));
        const struct incident *failure = instant->failure;
        if (!failure) continue;
        ADD(failures, json_pack("{so so so so sb}", "instant", number(index), "bytes",
                                number(failure->requested ? failure->requested : failure->size), "site",
                                text_value(place_of(chart->process, failure->stack)->site->name), "call",
                                call_number(names, chart->process, failure->stack), "isFatal",
                                failure == fatal_incident(chart->process) && !failure->was_overcome));
    }
    SET(value, "instants", instants);
    SET(value, "failures", failures);
}

static json_t *sites_value(struct page_names *names, const struct chart *chart) {
    json_t *list = json_array();
    FOR_EACH (each, chart->device->histories) {
        if ((double)json_array_size(list) >= FEWEST_SITES + chart->share * SITE_BUDGET) break;
        const struct site_history *history = *each;
        const struct site *site = history->site;
        char *caller = site->caller.line ? format_text("%s:%d", site->caller_file, site->caller.line) : NULL;
        ADD(list, json_pack("[ooooooo]", text_number(names, site->name), text_number(names, site->at.function),
                            text_number(names, caller), number(history->peak), number(history->allocations),
                            outline_value(&history->timeline, history->peak),
                            call_number(names, chart->process, history->stack)));
        free(caller);
    }
    return list;
}

static json_t *stacks_value(struct page_names *names, const struct chart *chart) {
    json_t *list = json_array();
    FOR_EACH (each, chart->stacks) {
        const struct place *place = place_of(chart->process, each->stack);
        ADD(list, json_pack("[ooooo]", number(each->stack), text_number(names, place->site->name),
                            text_number(names, place->module_class),
                            text_number(names, place->node ? place->node : place->operation),
                            call_number(names, chart->process, each->stack)));
    }
    return list;
}

static json_t *owned_text(char *text) {
    json_t *value = text_value(text);
    free(text);
    return value;
}

static json_t *ledger_value(const struct device *device, const struct card_state *state) {
    json_t *neighbours = json_array(), *rows = json_array();
    for (enum ledger_row row = 0; row < LEDGER_ROWS; row++)
        ADD(rows, number_or_null(is_row_known(device, state, row), state->ledger[row]));
    FOR_EACH (neighbour, state->card.neighbours)
        ADD(neighbours, json_pack("{so so so}", "pid", number(neighbour->pid), "bytes", number(neighbour->bytes),
                                  "command", text_value(neighbour->command)));
    return json_pack("{ss so so so sb sb}", "unattributed", unattributed_remark(&state->card, device->traits), "rows",
                     rows, "categories", numbers(state->by_category, CATEGORIES), "neighbours", neighbours, "wasSeen",
                     state->card.was_seen, "othersAreInferred", state->card.others_are_inferred);
}

static json_t *holder_totals_value(const struct card_state *state) {
    json_t *rows = json_array();
    struct holder_totals list = total_by_holder(state, NULL);
    FOR_EACH (holder, list.groups)
        ADD(rows, json_pack("{so so so ss}", "name", text_value(holder->name), "bytes", number(holder->bytes), "count",
                            number(holder->count), "how", hold_keys[holder->how]));
    free(list.groups.items);
    return rows;
}

static json_t *chart_value(struct page_names *names, const struct run *run, const struct chart *chart) {
    const struct process *process = chart->process;
    const struct device *device = chart->device;
    const struct card_state *state = shown_state(device);
    json_t *value = json_object();
    SET(value, "who", owned_text(describe_process(run, process)));
    SET(value, "ending", owned_text(describe_ending(process)));
    SET(value, "host", text_value(process->header.host));
    SET(value, "rank", json_integer(process->rank));
    SET(value, "command", text_value(first_property(&process->catalog, PROPERTY_COMMAND)));
    SET(value, "events", number(process->events));
    SET(value, "index", number(device->index));
    SET(value, "card", number(device->card >= 0 ? (unsigned)device->card : device->index));
    SET(value, "name", text_value(device->name));
    SET(value, "total", number(device->total));
    SET(value, "knowsCard", json_boolean(knows_card(device)));
    SET(value, "peak", number(device->peak_in_use));
    SET(value, "outline", outline_value(&device->in_use, device->total));
    SET(value, "hasBlocks", json_boolean(device->has_blocks));
    SET(value, "isSubject", json_boolean(device == run->device));
    SET(value, "when",
        json_string(lacks_history(process)   ? "the dump"
                    : state == &device->end  ? "the end"
                    : state == &device->peak ? "the peak"
                    : run->is_requested      ? "the request"
                                             : "the failure"));
    SET(value, "ledger", ledger_value(device, state));
    SET(value, "kept", holder_totals_value(named_state(device)));
    SET(value, "modules", modules_value(named_state(device)));
    add_instants(value, names, chart);
    SET(value, "siteCount", number(device->histories.count));
    SET(value, "sites", sites_value(names, chart));
    SET(value, "stacks", stacks_value(names, chart));
    SET(value, "bands", spans_value(&chart->bands, HELD_FIELDS));
    SET(value, "held", spans_value(&chart->held, HELD_FIELDS));
    SET(value, "segments", spans_value(&chart->segments, SEGMENT_FIELDS));
    SET(value, "pieces", spans_value(&chart->pieces, PIECE_FIELDS));
    return value;
}

static json_t *text_list(const char *const *items, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) ADD(list, text_value(items[i]));
    return list;
}

#define TEXT_LIST(array) text_list((const char *const *)(array).items, (array).count)

static json_t *verdict_value(const struct report *report) {
    json_t *advice = json_array();
    FOR_EACH (item, report->remedies) ADD(advice, text_value(item->text));
    json_t *shares = json_array();
    FOR_EACH (share, report->shares.list) {
        char *kinds = describe_kinds(share->by_category);
        ADD(shares, json_pack("{ss so so so}", "name", share->name, "awake", number(share->awake), "asleep",
                              number(share->asleep), "kinds", text_value(kinds)));
        free(kinds);
    }
    return json_pack("{ss sb so so so so so so so so so}", "cause", cause_key(report->cause), "isHealthy",
                     report->run.outcome == OUTCOME_HEALTHY, "headline", text_value(report->headline), "summary",
                     text_value(report->summary), "source", text_value(report->source), "evidence",
                     TEXT_LIST(report->evidence), "advice", advice, "notFixes", TEXT_LIST(report->non_fixes), "notes",
                     TEXT_LIST(report->notes), "exception", text_value(report->exception.quote), "shares", shares);
}

static json_t *odd_value(const struct chart_set *set) {
    if (!set->odd) return json_null();
    return json_pack("{so so so so}", "view", number((size_t)(set->odd - set->charts.items)), "typicalPeak",
                     number(set->typical->device->peak_in_use), "site",
                     text_value(set->odd_site ? set->odd_site->name : NULL), "siteDifference",
                     number(set->odd_site_difference));
}

json_t *page_data(const struct report *report, const struct chart_set *set) {
    const struct run *run = &report->run;
    struct page_names names = begin_names();
    json_t *views = json_array(), *cardless = json_array();
    FOR_EACH (chart, set->charts) ADD(views, chart_value(&names, run, chart));
    FOR_EACH (process, run->processes)
        if (!count_devices(*process))
            ADD(cardless, json_pack("{so so}", "who", owned_text(describe_process(run, *process)), "ending",
                                    owned_text(describe_ending(*process))));
    json_t *data = json_pack("{sb so so so so so}", "isSimulated", is_simulated(run), "verdict", verdict_value(report),
                             "categories", text_list(category_names, CATEGORIES), "views", views, "cardless", cardless,
                             "odd", odd_value(set));
    finish_names(&names, data);
    return data;
}
