/* A model of cuFFT's workspace. It transforms one dimension after another, and they share the space. A length that one
 * kernel transforms on the chip needs none. Any other goes through a copy of the data. */
#include "sim/libraries/cufft_sizes.h"

enum {
    LARGEST_RADIX = 32,
    LARGEST_PRIME = 127, /* with a larger factor, the manual says, it uses Bluestein's algorithm */
    LONGEST_MEASURED = 2048,
};

/* The longest powers of two that are taken to have a kernel. A longer one may have one too. */
enum { LONGEST_SINGLE = 16384, LONGEST_DOUBLE = 4096, LONGEST_STRIDED = 2048, LONGEST_PADDED = 4096 };

static bool is_power_of_two(size_t length) { return !(length & (length - 1)); }

static bool has_factor_over(size_t length, size_t limit) {
    for (size_t factor = 2; factor <= limit; factor++)
        while (length % factor == 0) length /= factor;
    return length > 1;
}

static bool is_two_radixes(size_t length) {
    for (size_t radix = 1; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0 && length / radix <= LARGEST_RADIX) return true;
    return false;
}

static bool has_kernel(size_t length, size_t longest) {
    if (is_power_of_two(length)) return length <= longest;
    return is_two_radixes(length) || (length <= LARGEST_PRIME && has_factor_over(length, length - 1));
}

/* Bluestein's algorithm is a convolution of twice the length, between two buffers. */
static size_t padded_numbers(size_t length) {
    if (!has_factor_over(length, LARGEST_PRIME)) return 0;
    size_t padded = 1;
    while (padded < length && padded <= SIZE_MAX / 2) padded *= 2;
    return padded * 2 <= LONGEST_PADDED ? 0 : times(padded, 4);
}

/* These count the complex numbers that `rows` transforms of one length need. */
static size_t complex_numbers(size_t length, size_t rows, size_t longest) {
    if (has_factor_over(length, LARGEST_PRIME)) return times(rows, padded_numbers(length));
    return has_kernel(length, longest) ? 0 : times(rows, length);
}

/* With no kernel of its own, a real row is a complex one of half the length. Rows of an odd length go in pairs. */
static size_t real_numbers(size_t length, size_t rows, size_t longest) {
    if (has_kernel(length, longest)) return 0;
    size_t half = length / 2;
    if (length % 2 == 0) return times(rows, plus(half + has_factor_over(half, LARGEST_RADIX), padded_numbers(half)));
    return times(rows % 2 ? rows : rows / 2, plus(2 * length + 2, padded_numbers(length)));
}

struct workspace fft_workspace(const struct transform *transform) {
    const size_t *lengths = transform->lengths;
    int last = transform->rank - 1;
    size_t rows = transform->batch;
    for (int i = 0; i < last; i++) rows = times(rows, lengths[i]);
    size_t all = times(rows, transform->is_real ? lengths[last] / 2 + 1 : lengths[last]);

    size_t longest = transform->complex_bytes > 8 ? LONGEST_DOUBLE : LONGEST_SINGLE;
    if (transform->is_strided) longest = LONGEST_STRIDED;
    size_t numbers = (transform->is_real ? real_numbers : complex_numbers)(lengths[last], rows, longest);
    bool is_measured = lengths[last] <= LONGEST_MEASURED;
    for (int i = 0; i < last; i++) {
        numbers = larger(numbers, complex_numbers(lengths[i], all / lengths[i], LONGEST_STRIDED));
        is_measured &= lengths[i] <= LONGEST_MEASURED / 2;
    }

    size_t data = times(all, transform->complex_bytes);
    return (struct workspace){
        .kind = WORKSPACE_CUFFT,
        .problem = PROBLEM("fft", (int64_t)lengths[0], (int64_t)lengths[1], (int64_t)lengths[2],
                           (int64_t)transform->complex_bytes, transform->is_real, transform->is_strided),
        .operand_bytes = data,
        .bytes = times(numbers, transform->complex_bytes),
        .is_estimate = !is_measured,
        .may_be_more = is_measured || numbers ? 0 : data,
    };
}
