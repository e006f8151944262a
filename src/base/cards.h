/* Real cards by name, and the CARD that commands take. */
#ifndef VRAMTRACE_BASE_CARDS_H
#define VRAMTRACE_BASE_CARDS_H

#include "base/size.h"

#include <stddef.h>

/* On a card that is given by its size alone. */
#define PLAIN_CONTEXT (300 * MIB)

/* The maker's peak figures. */
struct card_rates {
    unsigned single, tf32, half; /* TFLOPS on dense matrices, with sums in float32 */
    unsigned memory, link;       /* GB/s; the second is PCIe's, one way */
};

struct card_model {
    const char *name;
    const char *key;    /* its name as normal_name() leaves it, without the size */
    unsigned gigabytes; /* on the box */
    unsigned architecture, multiprocessors;
    bool is_sxm_only;  /* the PCIe card of that name is another */
    bool is_measured;  /* what its libraries take was measured on the card itself */
    uint64_t capacity; /* as CUDA counts it */
    uint64_t context;  /* what a PyTorch process typically holds outside its allocator, with one cuBLAS handle */
    struct card_rates rates;
};

/* By capacity. */
extern const struct card_model card_models[];
extern const size_t card_model_count;

#define FOR_EACH_MODEL(model) \
    for (const struct card_model *model = card_models; model < card_models + card_model_count; model++)

struct card_choice {
    unsigned count;
    uint64_t capacity, context;
    const struct card_model *model; /* NULL for a size */
    const struct lessons *lessons;  /* for the twin of a recorded card; else NULL */
};

/* Accepts "24G", "4x12G", "L4", "a100-40gb", "RTX 4090" and "8xH100". Returns what is wrong as a new string, or NULL.
 */
char *parse_card(const char *text, struct card_choice *);

/* From a name as a driver gives it. NULL if it is none of ours, or could be several. */
const struct card_model *find_card_model(const char *name);

/* The nearest of ours to a card that is none of them. */
const struct card_model *card_model_like(unsigned architecture, uint64_t capacity);

#endif
