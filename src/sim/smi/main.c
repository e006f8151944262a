#include "sim/smi/smi.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define USAGE                                                                                                   \
    "The simulated GPU's nvidia-smi takes no argument, or one of -L, -q [-d MEMORY,UTILIZATION,COMPUTE,PIDS], " \
    "--query-gpu=FIELDS or --query-compute-apps=FIELDS with --format=csv[,noheader][,nounits], topo -m, and "   \
    "--version. -i CARDS, -l SECONDS, -lms MILLISECONDS and -f FILE go with them. --help-query-gpu lists the fields."

int nvmlInit_v2(void);

struct request {
    struct cards cards;
    int page; /* its option's letter */
    const struct field *fields[128];
    size_t field_count;
    bool is_csv, lacks_header, lacks_units;
    const char *sections;
    long every_ms;
};

void refuse(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("nvidia-smi: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

static char *next_word(char **rest) {
    char *word = strsep(rest, ", ");
    while (word && !*word) word = strsep(rest, ", ");
    return word;
}

#define FOR_EACH_WORD(word, list) for (char *rest = (list), *word; (word = next_word(&rest));)

static int card_named(const char *word) {
    for (int card = 0; card < sim_settings()->cards; card++)
        if (strcmp(word, CARD_TEXT("index", card)) == 0 || strcasecmp(word, CARD_TEXT("uuid", card)) == 0 ||
            sim_card_at(word) == card)
            return card;
    refuse(EXIT_NOT_FOUND, "No devices were found: there is no simulated card '%s'", word);
}

static void choose_fields(struct request *request, const struct field *fields, char *list) {
    FOR_EACH_WORD(name, list) {
        if (request->field_count == COUNT(request->fields)) refuse(EXIT_BAD_ARGUMENT, "too many fields");
        if (!(request->fields[request->field_count++] = find_field(fields, name)))
            refuse(EXIT_BAD_ARGUMENT, "Field \"%s\" is not a valid field to query on the simulated GPU.", name);
    }
}

static void choose_format(struct request *request, char *list) {
    FOR_EACH_WORD(word, list) {
        bool *choice = strcmp(word, "csv") == 0        ? &request->is_csv
                       : strcmp(word, "noheader") == 0 ? &request->lacks_header
                       : strcmp(word, "nounits") == 0  ? &request->lacks_units
                                                       : NULL;
        if (!choice) refuse(EXIT_BAD_ARGUMENT, "--format takes csv, noheader and nounits, not '%s'", word);
        *choice = true;
    }
}

static const char *chosen_sections(const char *list) {
    char *copy = strdup(list);
    FOR_EACH_WORD(word, copy)
    if (strcasecmp(word, "MEMORY") != 0 && strcasecmp(word, "UTILIZATION") != 0 && strcasecmp(word, "COMPUTE") != 0 &&
        strcasecmp(word, "PIDS") != 0)
        refuse(EXIT_BAD_ARGUMENT, "-d %s is not simulated. " USAGE, word);
    free(copy);
    return list;
}

static long interval(const char *text, long unit_ms) {
    enum { LONGEST = 1000000 };
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > LONGEST)
        refuse(EXIT_BAD_ARGUMENT, "'%s' is no time to wait between reports", text);
    return count * unit_ms;
}

static void choose_cards(struct cards *cards, char *list) {
    FOR_EACH_WORD(word, list)
    if (cards->count < SIM_MAX_CARDS) cards->list[cards->count++] = card_named(word);
}

static void read_options(struct request *request, int argc, char **argv) {
    static const struct option options[] = {{"list-gpus", no_argument, NULL, 'L'},
                                            {"query", no_argument, NULL, 'q'},
                                            {"display", required_argument, NULL, 'd'},
                                            {"id", required_argument, NULL, 'i'},
                                            {"query-gpu", required_argument, NULL, 'G'},
                                            {"query-compute-apps", required_argument, NULL, 'A'},
                                            {"format", required_argument, NULL, 'F'},
                                            {"loop", optional_argument, NULL, 'l'},
                                            {"loop-ms", required_argument, NULL, 'm'},
                                            {"lms", required_argument, NULL, 'm'},
                                            {"filename", required_argument, NULL, 'f'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"help-query-gpu", no_argument, NULL, 'g'},
                                            {"help-query-compute-apps", no_argument, NULL, 'a'},
                                            {0}};
    opterr = 0;
    for (int letter, at = optind; (letter = getopt_long_only(argc, argv, "+Lqd:i:l::f:h", options, NULL)) != -1;
         at = optind) {
        char *value = optarg ?: "";
        /* Settings such as -lgc and -dm begin like our letters. */
        if (letter == '?' || (argv[at][1] != '-' && argv[at][2] && !strchr("im", letter)))
            refuse(EXIT_BAD_ARGUMENT, "'%s' is not simulated, or lacks its value. " USAGE, argv[at]);
        if (strchr("LqGAVhga", letter)) request->page = letter;
        if (letter == 'G' || letter == 'A') choose_fields(request, letter == 'G' ? card_fields : process_fields, value);
        if (letter == 'F') choose_format(request, value);
        if (letter == 'd') request->sections = chosen_sections(value);
        if (letter == 'i') choose_cards(&request->cards, value);
        if (letter == 'm') request->every_ms = interval(value, 1);
        if (letter == 'l')
            request->every_ms = interval(*value                                  ? value
                                         : optind < argc && *argv[optind] != '-' ? argv[optind++]
                                                                                 : "5",
                                         1000);
        if (letter == 'f' && !freopen(value, "w", stdout)) refuse(EXIT_BAD_ARGUMENT, "cannot write %s", value);
    }
    if (optind < argc) refuse(EXIT_BAD_ARGUMENT, "'%s' is not simulated. " USAGE, argv[optind]);
    if ((request->page == 'G' || request->page == 'A') && !(request->is_csv && request->field_count))
        refuse(EXIT_BAD_ARGUMENT, "a query needs its fields, and --format=csv");
}

static void print_header(const struct request *request) {
    for (size_t i = 0; i < request->field_count; i++) {
        const struct field *field = request->fields[i];
        printf("%s%.*s", i ? ", " : "", (int)strcspn(field->names, " "), field->names);
        if (field->unit) printf(" [%s]", field->unit);
    }
    putchar('\n');
}

static void print_values(const struct request *request, struct subject subject) {
    for (size_t i = 0; i < request->field_count; i++) {
        struct value value = read_field(request->fields[i], subject);
        printf("%s%s", i ? ", " : "", *value.text ? value.text : "[N/A]");
        if (value.unit && !request->lacks_units) printf(" %s", value.unit);
    }
    putchar('\n');
}

static void print_query(const struct request *request) {
    for (int i = 0; i < request->cards.count; i++) {
        int card = request->cards.list[i];
        struct ml_process processes[SIM_MAX_PROCESSES];
        unsigned count = request->page == 'A' ? list_card_processes(card, processes) : 1;
        for (unsigned at = 0; at < count; at++) print_values(request, (struct subject){card, &processes[at]});
    }
}

static void print_names(const struct field *fields) {
    for (; fields->names; fields++) puts(fields->names);
}

static void print_page(const struct request *request) {
    switch (request->page) {
    case 'G':
    case 'A': print_query(request); break;
    case 'L': print_list(&request->cards); break;
    case 'q': print_details(&request->cards, request->sections); break;
    case 'T': print_topology(&request->cards); break;
    case 'V': print_versions(); break;
    case 'h': puts(USAGE); break;
    case 'g': print_names(card_fields); break;
    case 'a': print_names(process_fields); break;
    default: print_table(&request->cards);
    }
}

int main(int argc, char **argv) {
    static struct request request;
    if (nvmlInit_v2() != 0 || sim_settings()->nvml == NVML_ABSENT)
        refuse(EXIT_NO_DRIVER, "it couldn't communicate with the simulated GPU's driver");
    if (argc == 3 && strcmp(argv[1], "topo") == 0 && (strcmp(argv[2], "-m") == 0 || strcmp(argv[2], "--matrix") == 0))
        request.page = 'T';
    else
        read_options(&request, argc, argv);
    if (!request.cards.count)
        for (int card = 0; card < sim_settings()->cards; card++) request.cards.list[request.cards.count++] = card;
    if (request.field_count && !request.lacks_header) print_header(&request);
    for (print_page(&request); fflush(stdout) == 0 && request.every_ms; print_page(&request))
        nanosleep(&(struct timespec){request.every_ms / 1000, request.every_ms % 1000 * 1000000}, NULL);
    return ferror(stdout);
}
