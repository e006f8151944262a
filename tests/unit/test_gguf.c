/* A model's sizes, in each way that GGUF files give them. */
#include "support.h"

#include "import/gguf.h"

#include <stdio.h>
#include <string.h>

enum { UINT32 = 4, INT32 = 5, ARRAY_TYPE = 9, UINT64 = 10 };

static void put_number(FILE *file, uint64_t value, size_t size) { fwrite(&value, size, 1, file); }

static void put_key(FILE *file, const char *key, unsigned type, size_t count, const uint64_t *values) {
    put_number(file, strlen(key), 8);
    fputs(key, file);
    if (count > 1) put_number(file, ARRAY_TYPE, 4);
    put_number(file, type, 4);
    if (count > 1) put_number(file, count, 8);
    for (size_t i = 0; i < count; i++) put_number(file, values[i], type == UINT64 ? 8 : 4);
}

/* Four layers, whose heads are 128 wide. */
static struct model_sizes sizes_with(unsigned type, size_t count, const uint64_t *cached_heads) {
    FILE *file = tmpfile();
    assert_non_null(file);
    fputs("GGUF", file);
    put_number(file, 3, 4);
    put_number(file, 0, 8);
    put_number(file, 4, 8);
    put_key(file, "x.attention.head_count_kv", type, count, cached_heads);
    put_key(file, "x.block_count", type, 1, &(uint64_t){4});
    put_key(file, "x.embedding_length", type, 1, &(uint64_t){1024});
    put_key(file, "x.attention.head_count", type, 1, &(uint64_t){8});
    fflush(file);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    struct model_sizes sizes = read_gguf(path);
    fclose(file);
    return sizes;
}

static void any_integer_and_a_count_for_each_layer_are_read(void **state) {
    (void)state;
    static const unsigned types[] = {UINT32, INT32, UINT64};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        struct model_sizes even = sizes_with(types[i], 1, &(uint64_t){2});
        assert_int_equal(even.layers, 4);
        assert_int_equal(even.cache_per_token, 4 * 2 * 128 * 2 * 2);
        assert_int_equal(sizes_with(types[i], 4, (uint64_t[]){0, 2, 0, 3}).cache_per_token, 5 * 128 * 2 * 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_integer_and_a_count_for_each_layer_are_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
