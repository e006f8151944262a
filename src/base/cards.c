#include "base/cards.h"

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <ctype.h>

#define CAPACITY(gibibytes) ((uint64_t)((gibibytes)*1024 + 0.5) * MIB)

/* docs/contributing/simulator.md gives the sources. */
const struct card_model card_models[] = {
    {"RTX 3060", "3060", 12, 86, 28, false, false, CAPACITY(11.63), 214 * MIB, {13, 13, 26, 360, 32}},
    {"T4", "t4", 16, 75, 40, false, false, CAPACITY(14.74), 120 * MIB, {8, 8, 65, 320, 16}},
    {"V100-16G", "v100", 16, 70, 80, false, false, CAPACITY(15.77), 738 * MIB, {16, 16, 125, 900, 16}},
    {"L4", "l4", 24, 89, 58, false, false, CAPACITY(22.03), 252 * MIB, {30, 60, 121, 300, 32}},
    {"A10G", "a10g", 24, 86, 80, false, false, CAPACITY(22.06), 308 * MIB, {35, 35, 70, 600, 32}},
    {"RTX 4090", "4090", 24, 89, 128, false, false, CAPACITY(23.52), 416 * MIB, {83, 83, 165, 1008, 32}},
    {"RTX 3090", "3090", 24, 86, 82, false, false, CAPACITY(23.69), 312 * MIB, {36, 36, 71, 936, 32}},
    {"RTX 5090", "5090", 32, 120, 170, false, false, CAPACITY(31.36), 610 * MIB, {105, 105, 210, 1792, 64}},
    {"V100-32G", "v100", 32, 70, 80, false, false, CAPACITY(31.73), 400 * MIB, {16, 16, 125, 900, 16}},
    {"A100-40G", "a100", 40, 80, 108, false, false, CAPACITY(39.49), 464 * MIB, {20, 156, 312, 1555, 32}},
    {"L40S", "l40s", 48, 89, 142, false, false, CAPACITY(44.39), 522 * MIB, {92, 183, 362, 864, 32}},
    {"RTX A6000", "a6000", 48, 86, 84, false, false, CAPACITY(47.54), 494 * MIB, {39, 77, 155, 768, 32}},
    {"H100", "h100", 80, 90, 132, true, true, CAPACITY(79.19), 685 * MIB, {67, 495, 989, 3350, 64}},
    {"A100-80G", "a100", 80, 80, 108, false, false, CAPACITY(79.25), 522 * MIB, {20, 156, 312, 2039, 32}},
    {"H200", "h200", 141, 90, 132, true, false, CAPACITY(139.81), 685 * MIB, {67, 495, 989, 4800, 64}},
    {"B200", "b200", 180, 100, 148, true, false, CAPACITY(178.35), 712 * MIB, {75, 1100, 2250, 7700, 64}},
};
const size_t card_model_count = COUNT_OF(card_models);

enum { LONGEST_NAME = 64 };

struct normal_name {
    char text[LONGEST_NAME];
    bool says_pcie;
};

/* "NVIDIA A100-SXM4-40GB" is "a10040gb". */
static struct normal_name normal_name(const char *name) {
    struct normal_name normal = {0};
    for (const char *at = name; *at;) {
        char word[LONGEST_NAME] = "";
        for (size_t length = 0; isalnum((unsigned char)*at); at++)
            if (length + 1 < sizeof word) word[length++] = (char)tolower((unsigned char)*at);
        at += *at != '\0';
        normal.says_pcie |= strcmp(word, "pcie") == 0;
        if (equals_any(word, TEXTS("nvidia", "geforce", "tesla", "simulated", "gpu", "pcie")) ||
            starts_with_any(word, TEXTS("sxm", "hbm")))
            continue;
        strncat(normal.text, word + (starts_with(word, "rtx") ? 3 : 0), sizeof normal.text - 1 - strlen(normal.text));
    }
    return normal;
}

static bool is_named(const struct card_model *model, const struct normal_name *name) {
    if (!starts_with(name->text, model->key) || (name->says_pcie && model->is_sxm_only)) return false;
    const char *size = name->text + strlen(model->key);
    char *unit;
    return !*size || (strtoul(size, &unit, 10) == model->gigabytes && equals_any(unit, TEXTS("", "g", "gb", "gib")));
}

const struct card_model *find_card_model(const char *name) {
    struct normal_name normal = normal_name(name);
    const struct card_model *found = NULL;
    FOR_EACH_MODEL (model) {
        if (!is_named(model, &normal)) continue;
        if (found) return NULL;
        found = model;
    }
    return found;
}

static uint64_t gap(uint64_t a, uint64_t b) { return excess(a, b) + excess(b, a); }

const struct card_model *card_model_like(unsigned architecture, uint64_t capacity) {
    const struct card_model *nearest = card_models;
    FOR_EACH_MODEL (model) {
        int order = COMPARE(gap(model->architecture, architecture), gap(nearest->architecture, architecture));
        if (order < 0 || (!order && gap(model->capacity, capacity) < gap(nearest->capacity, capacity))) nearest = model;
    }
    return nearest;
}

/* How many of the key's characters are not in their place at the start of the name. */
static size_t distance(const struct card_model *model, const struct normal_name *name) {
    size_t wrong = 0;
    for (size_t i = 0; model->key[i]; i++) wrong += model->key[i] != name->text[i];
    return wrong;
}

static char *refuse_name(const char *text, const char *name) {
    struct normal_name normal = normal_name(name);
    char *meant = NULL, *near = NULL, *all = NULL;
    size_t least = 1;
    FOR_EACH_MODEL (model) least = MINIMUM(least, distance(model, &normal));
    FOR_EACH_MODEL (model) {
        if (is_named(model, &normal)) append_text(&meant, "%s%s", meant ? " or " : "", model->name);
        if (distance(model, &normal) == least || (*normal.text && starts_with(model->key, normal.text)))
            append_text(&near, "%s%s", near ? ", " : "", model->name);
        append_text(&all, "%s%s", all ? ", " : "", model->name);
    }
    char *problem = meant ? format_text("the card '%s' could be %s: say which", text, meant)
                          : format_text("the card '%s' is not a size such as 24G or 4x12G, nor a known name. The %s "
                                        "are %s",
                                        text, near ? "nearest" : "names", near ? near : all);
    free(meant);
    free(near);
    free(all);
    return problem;
}

/* The length of the sign between a count and a card, or zero. */
static size_t times_sign(const char *at) { return starts_with(at, "\u00d7") ? 2 : *at && strchr("xX*:", *at); }

/* Cuts the count off "8xH100", "H100 x 8" or "H100:8", and returns the rest. */
static char *take_count(char *text, unsigned *count) {
    char *after;
    unsigned long leading = strtoul(text, &after, 10);
    const char *sign = after + strspn(after, " ");
    if (after > text && times_sign(sign)) {
        *count = (unsigned)MINIMUM(leading, UINT16_MAX);
        return text + (sign - text) + times_sign(sign);
    }
    for (char *at = text + (*text != '\0'); *at; at++) {
        unsigned long trailing = times_sign(at) ? strtoul(at + times_sign(at), &after, 10) : 0;
        if (!trailing || trailing >= 1000 || *after) continue; /* RTX 4090 is not 4090 of RT */
        *count = (unsigned)trailing;
        *at = '\0';
        break;
    }
    return text;
}

char *parse_card(const char *text, struct card_choice *choice) {
    *choice = (struct card_choice){.count = 1, .context = PLAIN_CONTEXT};
    char *copy = format_text("%s", text), *problem = NULL;
    const char *name = take_count(copy, &choice->count);
    if ((choice->model = find_card_model(name))) {
        choice->capacity = choice->model->capacity;
        choice->context = choice->model->context;
    } else if (!parse_size(name, &choice->capacity) || (strlen(name) == 4 && strspn(name, "0123456789") == 4)) {
        problem = refuse_name(text, name);
    } else if (choice->capacity < MIB) {
        problem = format_text("the card '%s' is only %s: give a unit, as in 24G", text, SIZE(choice->capacity));
    }
    free(copy);
    return problem;
}
