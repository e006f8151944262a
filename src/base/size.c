#include "base/size.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char unit_letters[] = "KMGTPE";

static const char *skip_spaces(const char *text) { return text + strspn(text, " \t"); }

bool parse_size(const char *text, uint64_t *bytes) {
    /* Not strtod: it follows the job's locale, and takes "nan", "-1" and "0x12". */
    long double value = 0, divisor = 1;
    const char *at = skip_spaces(text);
    bool has_digits = false, in_fraction = false;
    for (; isdigit((unsigned char)*at) || (*at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        has_digits = true;
        value = value * 10 + (*at - '0');
        if (in_fraction) divisor *= 10;
    }
    at = skip_spaces(at);
    const char *unit = *at ? strchr(unit_letters, toupper((unsigned char)*at)) : NULL;
    if (unit) {
        value *= (uint64_t)1 << 10 * (unit - unit_letters + 1);
        at += tolower((unsigned char)at[1]) == 'i' ? 2 : 1;
    }
    if (tolower((unsigned char)*at) == 'b') at++;
    value /= divisor;
    if (!has_digits || *skip_spaces(at) || !(value < (long double)INT64_MAX)) return false;
    *bytes = (uint64_t)value;
    return true;
}

struct size_text format_size(uint64_t bytes) {
    struct size_text result;
    if (bytes < KIB) {
        snprintf(result.text, sizeof result.text, "%u B", (unsigned)bytes);
        return result;
    }
    double value = (double)bytes / KIB;
    const char *unit = unit_letters;
    for (; value >= 1023.5; unit++) value /= 1024;
    int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    snprintf(result.text, sizeof result.text, "%.*f %ciB", decimals, value, *unit);
    return result;
}

struct count_text format_count(uint64_t count) {
    struct count_text result = {""};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%llu", (unsigned long long)count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0) result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}
