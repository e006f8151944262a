/* nvidia-smi, for the simulated cards. It reads them through our NVML, and so has the same quirks. */
#ifndef VRAMTRACE_SIM_SMI_H
#define VRAMTRACE_SIM_SMI_H

#include "sim/common/state.h"
#include "sim/nvml/abi.h"

enum { EXIT_BAD_ARGUMENT = 2, EXIT_NOT_FOUND = 6, EXIT_NO_DRIVER = 9 }; /* the real one's */

struct cards {
    int list[SIM_MAX_CARDS], count;
};

/* A card, and for some fields a process on it. */
struct subject {
    int card;
    const struct ml_process *process;
};

struct value {
    char text[256];
    const char *unit; /* NULL if it has none, or is not known */
};

struct field {
    const char *names; /* the first is shown; the others follow it after spaces */
    const char *unit;
    void (*read)(struct subject, struct value *);
    const char *constant; /* without that; NULL for what the simulator does not have */
};

/* Each ends with one that has no name. */
extern const struct field card_fields[], process_fields[];

const struct field *find_field(const struct field *fields, const char *name);
struct value read_field(const struct field *, struct subject);

/* With its unit, after the separator. */
struct value show_field(const struct field *fields, const char *name, struct subject, const char *separator);
#define CARD_TEXT(name, card) (show_field(card_fields, name, (struct subject){card, NULL}, " ").text)

unsigned list_card_processes(int card, struct ml_process processes[SIM_MAX_PROCESSES]);

void print_table(const struct cards *);
void print_list(const struct cards *);
void print_details(const struct cards *, const char *sections);
void print_topology(const struct cards *);
void print_versions(void);

_Noreturn void refuse(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
