/* Started by the pytest plug-in, for what its tests allocated. */
#include "passes/spans.h"
#include "base/size.h"
#include "cli/cli.h"
#include "render/json/values.h"
#include "sites/source_text.h"

enum { SHOWN_SITES = 5 };

static json_t *memory_value(const struct span_memory *memory, size_t most_sites) {
    json_t *sites = json_array();
    for (size_t i = 0; i < MINIMUM(memory->sites.count, most_sites); i++) {
        const struct span_site *each = &memory->sites.items[i];
        const struct location *caller = &each->site->caller;
        char *place = format_text(caller->line ? "%s (called from %s:%d)" : "%s", each->site->name,
                                  each->site->caller_file, caller->line);
        char *source = most_sites > 1 ? source_text(each->site) : NULL;
        char *shown[] = {printable(place), printable(source ? source : "")};
        ADD(sites, json_pack("{ss so so so}", "size", SIZE(each->bytes), "count", number(each->count), "place",
                             text_value(shown[0]), "source", text_value(shown[1])));
        free(shown[0]);
        free(shown[1]);
        free(source);
        free(place);
    }
    return json_pack("{so ss so}", "bytes", number(memory->bytes), "size", SIZE(memory->bytes), "sites", sites);
}

/* One span with its lines, or else all of them with the first. */
static json_t *spans_value(const char *path, enum extent extent, uint64_t only) {
    struct run_options options = {.path = path, .is_live_view = true, .extent = extent};
    struct run run;
    fail_on(1, load_run(&run, &options));
    struct spans spans = read_spans(run.subject);
    json_t *list = json_array();
    FOR_EACH (span, spans.list)
        if (!only || span->number == only)
            ADD(list, json_pack("{so so so}", "number", number(span->number), "peak",
                                memory_value(&span->peak, only ? SHOWN_SITES : 1), "kept",
                                memory_value(&span->kept, only ? SHOWN_SITES : 1)));
    free_spans(&spans);
    free_run(&run);
    return list;
}

static int print_spans(int argc, char **argv) {
    if (argc < 3) fail(EXIT_USAGE, "spans is started by the pytest plug-in: use pytest --vramtrace");
    json_t *limits = json_array();
    for (int i = 3; i < argc; i++) {
        uint64_t bytes = 0;
        if (strcmp(argv[i], "0") != 0) bytes = size_argument("the limit", argv[i]);
        ADD(limits, json_pack("{so ss}", "bytes", number(bytes), "size", SIZE(bytes)));
    }
    /* A long trace's recent events are enough for most tests, and are read in a fixed time. */
    uint64_t only = strtoull(argv[2], NULL, 10);
    json_t *list = only ? spans_value(argv[1], (struct run_options){0}.extent, only) : NULL;
    if (!json_array_size(list)) {
        json_decref(list);
        list = spans_value(argv[1], EXTENT_EVERYTHING, only);
    }
    print_json(stdout, json_pack("{so so}", "limits", limits, "spans", list));
    return 0;
}

const struct command spans_command = {"spans", print_spans, "TRACE NUMBER [LIMIT...]", NULL, ""};
