#include "render/json/json.h"

#include "base/system.h"
#include "base/text.h"
#include "passes/error_codes.h"
#include "passes/incidents.h"
#include "render/json/values.h"
#include "run/each_process.h"
#include "run/outcome.h"
#include "sites/invocation.h"

static json_t *incident_value(const struct process *process, const struct incident *incident, bool shows_stack) {
    if (!incident) return json_null();
    uint64_t size = incident->requested ? incident->requested : incident->size;
    json_t *value = json_object();
    SET(value, "call", text_value(*incident->call ? incident->call : NULL));
    SET(value, "code", number(incident->is_error ? incident->code : CUDA_OUT_OF_MEMORY));
    SET(value, "name",
        text_value(describe_error(incident->call, incident->is_error ? incident->code : CUDA_OUT_OF_MEMORY)->name));
    SET(value, "device", number_or_null(incident->device >= 0, (uint64_t)incident->device));
    SET(value, "requested", number_or_null(size, size));
    SET(value, "time", number_or_null(incident->time, incident->time));
    SET(value, "site", site_value(process, incident->stack, size, shows_stack));
    return value;
}

static json_t *texts(char *const *items, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) ADD(list, text_value(items[i]));
    return list;
}

static json_t *invocation_value(const struct process *process, enum property key) {
    struct invocation invocation = read_invocation(&process->catalog, key);
    json_t *value = !invocation.program
                        ? json_null()
                        : json_pack("{so so so sb}", "words", texts(invocation.words.items, invocation.words.count),
                                    "folder", text_value(invocation.folder), "interpreter",
                                    text_value(invocation.program), "whole", invocation.is_whole);
    free_invocation(&invocation);
    return value;
}

static json_t *holder_totals_value(const struct report *report) {
    if (!report->run.device || !has_findings(named_state(report->run.device)->census)) return json_null();
    json_t *list = json_array();
    FOR_EACH (holder, report->holders.groups) {
        json_t *value = json_object();
        SET(value, "name", text_value(holder->name));
        SET(value, "bytes", number(holder->bytes));
        SET(value, "count", number(holder->count));
        SET(value, "how", json_string(hold_keys[holder->how]));
        SET(value, "detail", text_value(*holder->detail ? holder->detail : NULL));
        SET(value, "finished", json_boolean(holder->flags & HOLDER_IS_FINISHED));
        SET(value, "stored_at",
            holder->stored_at ? site_value(report->run.subject, holder->stored_at, holder->bytes, false) : json_null());
        ADD(list, value);
    }
    return list;
}

static json_t *shares_value(const struct shares *shares) {
    json_t *list = json_array();
    FOR_EACH (share, shares->list)
        ADD(list, json_pack("{ss so so so so}", "name", share->name, "pid", pid_value(share->process), "awake",
                            number(share->awake), "asleep", number(share->asleep), "categories",
                            named_numbers(category_keys, share->by_category, CATEGORIES)));
    return list;
}

static json_t *verdict_value(const struct report *report, bool shows_stacks) {
    const struct run *run = &report->run;
    json_t *value = json_object(), *sites = json_array();
    FOR_EACH (blamed, report->sites)
        ADD(sites, site_value(blamed->process, blamed->stack, blamed->bytes, shows_stacks));
    SET(value, "cause", json_string(cause_key(report->cause)));
    SET(value, "headline", text_value(report->headline));
    SET(value, "summary", text_value(report->summary));
    SET(value, "evidence", texts(report->evidence.items, report->evidence.count));
    SET(value, "pid", pid_value(run->subject));
    SET(value, "host", host_value(run->subject));
    SET(value, "device", number_or_null(run->device, run->device ? run->device->index : 0));
    SET(value, "requested", number_or_null(report->requested, report->requested));
    SET(value, "short_by", number_or_null(report->knows_short_by, report->short_by));
    SET(value, "sites", sites);
    SET(value, "phase", text_value(phase_keys[report->phase]));
    SET(value, "tensor", report->tensor ? shape_value(report->tensor) : json_null());
    SET(value, "growth_per_step", number_or_null(report->growth_per_step, growth_rate(report)));
    SET(value, "growth_unit", text_value(report->growth_per_step ? growth_unit(report) : NULL));
    SET(value, "kept_by", holder_totals_value(report));
    SET(value, "exception",
        report->exception.type ? json_pack("{so so}", "type", text_value(report->exception.type), "message",
                                           text_value(report->exception.message))
                               : json_null());
    SET(value, "shares", shares_value(&report->shares));
    SET(value, "failure", incident_value(run->subject, run->incident, true));
    SET(value, "last_error",
        incident_value(run->subject, run->last_incident != run->incident ? run->last_incident : NULL, true));
    return value;
}

static json_t *ending_value(const struct process *process) {
    static const char *const names[] = {"unknown", "exit", "_exit", "signal", "oom_killer", "exec", "detached"};
    const struct trace_end *end = &process->header.end;
    bool is_known = end->how != ENDING_UNKNOWN && end->how <= ENDING_DETACHED;
    return json_pack("{ss so}", "how", process->is_alive ? "running" : names[is_known ? end->how : 0], "code",
                     number_or_null(is_known, end->code));
}

static json_t *dropped_value(const struct dropped_events *dropped) {
    if (!dropped->count) return json_null();
    return json_pack("{so so so}", "events", number(dropped->count), "from", number(dropped->from_time), "until",
                     number(dropped->until_time));
}

static json_t *blind_spots_value(const struct catalog *catalog) {
    static const char *const names[] = {"segments", "blocks", "python_lines", "operators", "graphs", "card"};
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!can_see(catalog, 1 << i)) ADD(list, json_string(names[i]));
    return list;
}

static json_t *process_value(const struct process *process, bool shows_stacks) {
    json_t *value = json_object(), *devices = json_array(), *failures = json_array(), *errors = json_array();
    json_t *properties = json_object();
    FOR_EACH_DEVICE (device, process) ADD(devices, device_value(process, device, shows_stacks));
    const struct incident *fatal = fatal_incident(process);
    FOR_EACH (incident, process->incidents) {
        if (incident->is_error || (is_unconfirmed(incident) && incident != fatal)) continue;
        json_t *failure = incident_value(process, incident, shows_stacks);
        SET(failure, "survived", json_boolean(incident->was_overcome || incident != fatal));
        ADD(failures, failure);
    }
    FOR_EACH (error, process->errors)
        ADD(errors,
            json_pack("{so so so so}", "call", text_value(error->call), "code", number(error->code), "name",
                      text_value(describe_error(error->call, error->code)->name), "count", number(error->count)));
    FOR_EACH (property, process->catalog.properties) {
        const char *key = catalog_text(&process->catalog, property->key);
        if (!equals_any(key, TEXTS(property_key(PROPERTY_INVOCATION), property_key(PROPERTY_LAUNCHER),
                                   property_key(PROPERTY_EXCEPTION))))
            SET(properties, key, text_value(catalog_text(&process->catalog, property->value)));
    }

    SET(value, "pid", pid_value(process));
    SET(value, "host", host_value(process));
    SET(value, "rank", number_or_null(process->rank >= 0, (uint64_t)process->rank));
    SET(value, "trace", text_value(process->path));
    SET(value, "source", json_string(is_snapshot(process) ? "snapshot" : "recording"));
    SET(value, "blind_to", blind_spots_value(&process->catalog));
    SET(value, "properties", properties);
    SET(value, "command", invocation_value(process, PROPERTY_INVOCATION));
    SET(value, "launcher", invocation_value(process, PROPERTY_LAUNCHER));
    SET(value, "cut", text_value(why_cut(process)));
    SET(value, "ending", ending_value(process));
    SET(value, "events", number(process->events));
    SET(value, "dropped", dropped_value(&process->header.dropped));
    SET(value, "steps", number(process->steps));
    SET(value, "peak_pinned", number(process->peak_pinned));
    SET(value, "failure_count", number(process->failures + (fatal && is_unconfirmed(fatal))));
    SET(value, "retries", number(process->retried_by_torch));
    SET(value, "failures", failures);
    SET(value, "errors", errors);
    SET(value, "devices", devices);
    return value;
}

static json_t *remedy_value(const struct remedy *remedy) {
    json_t *value = json_object();
    SET(value, "text", text_value(remedy->text));
    SET(value, "kind", json_string(remedy->kind->key));
    SET(value, "target",
        remedy->process ? site_value(remedy->process, remedy->stack, remedy->saving, false) : json_null());
    SET(value, "saving", number_or_null(remedy->saving, remedy->saving));
    SET(value, "price", json_string(price_keys[price_of(remedy)]));
    SET(value, "condition", text_value(remedy->kind->condition));
    SET(value, "setting", text_value(remedy->setting));
    SET(value, "change",
        remedy->change ? json_pack("{ss so}", "name", remedy->change->name, "value",
                                   text_value(remedy->value && *remedy->value ? remedy->value : NULL))
                       : json_null());
    SET(value, "replay", text_value(remedy->setting ? "fits" : NULL));
    return value;
}

static json_t *findings_value(const struct report *report, bool shows_stacks) {
    json_t *advice = json_array();
    FOR_EACH (item, report->remedies) ADD(advice, remedy_value(item));
    return json_pack("{si sb so so so so so}", "schema", 1, "simulated", is_simulated(&report->run), "verdict",
                     verdict_value(report, shows_stacks), "advice", advice, "not_fixes",
                     texts(report->non_fixes.items, report->non_fixes.count), "notes",
                     texts(report->notes.items, report->notes.count), "note_kinds",
                     texts((char *const *)report->note_kinds.items, report->note_kinds.count));
}

json_t *report_value(const struct report *report, bool shows_stacks) {
    json_t *root = findings_value(report, shows_stacks), *processes = json_array();
    FOR_EACH (process, report->run.processes) ADD(processes, process_value(*process, shows_stacks));
    SET(root, "processes", processes);
    return root;
}

struct listing {
    FILE *file;
    bool shows_stacks;
    const char *separator;
};

static void print_members(FILE *file, json_t *object) {
    json_dumpf(object, file, JSON_ENSURE_ASCII | JSON_EMBED);
    json_decref(object);
}

static void print_process(const struct process *process, void *context) {
    struct listing *listing = context;
    fprintf(listing->file, "%s{", listing->separator);
    print_members(listing->file, process_value(process, listing->shows_stacks));
    fputc('}', listing->file);
    listing->separator = ", ";
}

/* A process at a time, since the values of one can take tens of MiB. */
void render_json(FILE *file, const struct report *report, bool shows_stacks) {
    fputc('{', file);
    print_members(file, findings_value(report, shows_stacks));
    fputs(", \"processes\": [", file);
    for_each_process(&report->run, print_process, &(struct listing){file, shows_stacks, ""});
    fputs("]}\n", file);
}
