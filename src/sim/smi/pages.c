/* What is meant for people, laid out as the scripts that read it anyway expect. */
#include "sim/smi/smi.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define FOR_EACH_CARD(card, cards) for (const int *card = (cards)->list; card < (cards)->list + (cards)->count; card++)
#define TIGHT(fields, name, ...) (show_field(fields, name, (struct subject){__VA_ARGS__}, "").text)

static const char *cuda_version(void) {
    static char text[32];
    int version = sim_settings()->driver_version;
    snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
    return text;
}

static const char *now(void) { return ctime(&(time_t){time(NULL)}); }

/* The joints are those at the left, between the columns, and at the right. */
static void print_rule(char fill, const char *joints) {
    static const int widths[] = {41, 24, 22};
    for (size_t i = 0; i < COUNT(widths); i++) {
        putchar(joints[i]);
        for (int column = 0; column < widths[i]; column++) putchar(fill);
    }
    printf("%c\n", joints[COUNT(widths)]);
}

static void print_row(const char *left, const char *middle, const char *right) {
    printf("| %-39s | %22s | %20s |\n", left, middle, right);
}

static void print_card(int card) {
    printf("| %3d  %-29.29s  Off |   %16.16s Off | %20s |\n", card, CARD_TEXT("name", card),
           CARD_TEXT("pci.bus_id", card), "N/A");
    printf("| N/A    0C    P0              0W /   N/A | %10s / %9s |      0%%      Default |\n",
           TIGHT(card_fields, "memory.used", card, NULL), TIGHT(card_fields, "memory.total", card, NULL));
    print_row("", "", CARD_TEXT("mig.mode.current", card));
    print_rule('-', "++++");
}

static void print_processes(const struct cards *cards) {
    print_rule('-', "+--+");
    printf("| %-87s |\n", "Processes:");
    printf("| %-76s %s |\n", " GPU   GI   CI              PID   Type   Process name", "GPU Memory");
    printf("| %-76s %-10s |\n", "       ID   ID", "Usage");
    print_rule('=', "|==|");
    unsigned shown = 0;
    FOR_EACH_CARD(card, cards) {
        struct ml_process processes[SIM_MAX_PROCESSES];
        unsigned count = list_card_processes(*card, processes);
        for (const struct ml_process *each = processes; each < processes + count; each++, shown++)
            printf("| %4d   N/A  N/A %15u      C   %-35.35s %10s |\n", *card, each->start.pid,
                   TIGHT(process_fields, "name", *card, each), TIGHT(process_fields, "used_memory", *card, each));
    }
    if (!shown) printf("| %-87s |\n", " No running processes found");
    print_rule('-', "+--+");
}

void print_table(const struct cards *cards) {
    fputs(now(), stdout);
    print_rule('-', "+--+");
    printf("| NVIDIA-SMI %-22s Driver Version: %-14s CUDA Version: %-8s |\n", CARD_TEXT("driver_version", 0),
           CARD_TEXT("driver_version", 0), cuda_version());
    print_rule('-', "++++");
    print_row("GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC");
    print_row("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.");
    print_row("", "", "MIG M.");
    print_rule('=', "|++|");
    FOR_EACH_CARD(card, cards) print_card(*card);
    putchar('\n');
    print_processes(cards);
}

void print_list(const struct cards *cards) {
    FOR_EACH_CARD(card, cards)
    printf("GPU %d: %s (UUID: %s)\n", *card, CARD_TEXT("name", *card), CARD_TEXT("uuid", *card));
}

static void print_line(int depth, const char *label, const char *value) {
    printf("%*s%-*s: %s\n", 4 * depth, "", 42 - 4 * depth, label, value);
}

static void print_process_details(int card) {
    struct ml_process processes[SIM_MAX_PROCESSES];
    unsigned count = list_card_processes(card, processes);
    count ? (void)puts("    Processes") : print_line(1, "Processes", "None");
    for (const struct ml_process *each = processes; each < processes + count; each++) {
        print_line(2, "Process ID", TIGHT(process_fields, "pid", card, each));
        print_line(3, "Type", "C");
        print_line(3, "Name", TIGHT(process_fields, "name", card, each));
        print_line(3, "Used GPU Memory",
                   show_field(process_fields, "used_memory", (struct subject){card, each}, " ").text);
    }
}

void print_details(const struct cards *cards, const char *sections) {
    static const struct {
        const char *section, *label, *field; /* with no field it is a heading */
        int depth;
    } lines[] = {
        {NULL, "Product Name", "name", 1},
        {NULL, "GPU UUID", "uuid", 1},
        {NULL, "Minor Number", "index", 1},
        {"MEMORY", "FB Memory Usage", NULL, 1},
        {"MEMORY", "Total", "memory.total", 2},
        {"MEMORY", "Reserved", "memory.reserved", 2},
        {"MEMORY", "Used", "memory.used", 2},
        {"MEMORY", "Free", "memory.free", 2},
        {"COMPUTE", "Compute Mode", "compute_mode", 1},
        {"UTILIZATION", "Utilization", NULL, 1},
        {"UTILIZATION", "GPU", "utilization.gpu", 2},
        {"UTILIZATION", "Memory", "utilization.memory", 2},
    };
    printf("\n==============NVSMI LOG==============\n\n%-42s: %s", "Timestamp", now());
    print_line(0, "Driver Version", CARD_TEXT("driver_version", 0));
    print_line(0, "CUDA Version", cuda_version());
    putchar('\n');
    print_line(0, "Attached GPUs", CARD_TEXT("count", 0));
    FOR_EACH_CARD(card, cards) {
        printf("GPU %s\n", CARD_TEXT("pci.bus_id", *card));
        for (size_t i = 0; i < COUNT(lines); i++) {
            if (sections && !(lines[i].section && strcasestr(sections, lines[i].section))) continue;
            if (lines[i].field)
                print_line(lines[i].depth, lines[i].label, CARD_TEXT(lines[i].field, *card));
            else
                printf("    %s\n", lines[i].label);
        }
        if (!sections || strcasestr(sections, "PIDS")) print_process_details(*card);
        putchar('\n');
    }
}

/* The simulator has no NVLink. */
void print_topology(const struct cards *cards) {
    FOR_EACH_CARD(card, cards) printf("\tGPU%d", *card);
    puts("\tCPU Affinity\tNUMA Affinity");
    FOR_EACH_CARD(card, cards) {
        printf("GPU%d", *card);
        FOR_EACH_CARD(other, cards) printf("\t%s", card == other ? " X " : "PHB");
        puts("\tN/A\tN/A");
    }
}

void print_versions(void) {
    printf("NVIDIA-SMI version  : %s\nDRIVER version      : %s\nCUDA Version        : %s\n",
           CARD_TEXT("driver_version", 0), CARD_TEXT("driver_version", 0), cuda_version());
}
