#include "import/gguf.h"

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    TYPE_STRING = 8,
    TYPE_ARRAY = 9,
    MOST_KEYS = 256,
    LONGEST_KEY = 128,
    MOST_SKIPPED_STRINGS = 1024,
    MOST_LAYERS = 4096
};
enum { LAYERS, WIDTH, HEADS, CACHED_HEADS, KEY_LENGTH, VALUE_LENGTH, WANTED };

static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/* One number for all layers, or one for each. */
struct numbers {
    uint64_t sum, count, largest;
};

static bool is_integer(uint64_t type) { return type <= 5 || type == 10 || type == 11; }

static uint64_t read_number(FILE *file, size_t size) {
    uint64_t value = 0;
    return fread(&value, size, 1, file) == 1 ? value : 0;
}

static bool skip_values(FILE *file, uint64_t type, uint64_t count) {
    if (type >= COUNT_OF(sizes) || type == TYPE_ARRAY ||
        count > (type == TYPE_STRING ? MOST_SKIPPED_STRINGS : UINT32_MAX))
        return false;
    if (type != TYPE_STRING) return fseek(file, (long)(count * sizes[type]), SEEK_CUR) == 0;
    while (count--)
        if (fseek(file, (long)(read_number(file, 8) % UINT32_MAX), SEEK_CUR) != 0) return false;
    return true;
}

/* A number that no model has, such as a negative one, counts as zero. */
static struct numbers read_numbers(FILE *file, uint64_t type, uint64_t count) {
    struct numbers numbers = {.count = count};
    while (count--) {
        uint64_t value = read_number(file, sizes[type]);
        if (value > INT32_MAX) continue;
        numbers.sum += value;
        RAISE(numbers.largest, value);
    }
    return numbers;
}

/* The sizes come before the vocabulary, which is where this stops. */
static void read_keys(FILE *file, struct numbers values[WANTED]) {
    static const char *const endings[WANTED] = {".block_count",          ".embedding_length",
                                                ".attention.head_count", ".attention.head_count_kv",
                                                ".attention.key_length", ".attention.value_length"};
    char head[16], key[LONGEST_KEY + 1];
    if (fread(head, sizeof head, 1, file) != 1 || memcmp(head, "GGUF", 4) != 0) return;
    for (uint64_t count = read_number(file, 8), at = 0; at < count && at < MOST_KEYS; at++) {
        uint64_t length = read_number(file, 8);
        if (length > LONGEST_KEY || fread(key, length, 1, file) != 1) return;
        key[length] = '\0';
        uint64_t type = read_number(file, 4), items = 1;
        if (type == TYPE_ARRAY) type = read_number(file, 4), items = read_number(file, 8);
        int wanted = 0;
        while (wanted < WANTED && (!ends_with(key, endings[wanted]) || values[wanted].count)) wanted++;
        if (wanted < WANTED && is_integer(type) && items <= MOST_LAYERS)
            values[wanted] = read_numbers(file, type, items);
        else if (!skip_values(file, type, items))
            return;
    }
}

struct model_sizes read_gguf(const char *path) {
    struct numbers values[WANTED] = {0};
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file) return (struct model_sizes){0};
    read_keys(file, values);
    fclose(file);
    uint64_t layers = values[LAYERS].largest;
    uint64_t head_width = values[HEADS].largest ? values[WIDTH].largest / values[HEADS].largest : 0;
    uint64_t key = values[KEY_LENGTH].count ? values[KEY_LENGTH].largest : head_width;
    uint64_t value = values[VALUE_LENGTH].count ? values[VALUE_LENGTH].largest : key;
    struct numbers heads = values[values[CACHED_HEADS].count ? CACHED_HEADS : HEADS];
    uint64_t all_heads = heads.count == 1 ? layers * heads.sum : heads.sum;
    return (struct model_sizes){layers, all_heads * (key + value) * sizeof(uint16_t)};
}
