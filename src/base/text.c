#include "base/text.h"

#include "base/memory.h"

#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

bool contains_any(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts)) parts++;
    return *parts;
}

bool starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && !starts_with(text, *prefixes)) prefixes++;
    return *prefixes;
}

bool equals_any(const char *text, const char *const *choices) {
    while (*choices && strcmp(text, *choices) != 0) choices++;
    return *choices;
}

void append_text(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *added = format_text_list(format, arguments), *old = *text;
    va_end(arguments);
    *text = format_text("%s%s", old ? old : "", added);
    free(old);
    free(added);
}

bool locale_is_utf8(void) { return strcmp(nl_langinfo(CODESET), "UTF-8") == 0; }

/* The length of the character that starts the text, or zero if it is not UTF-8. */
static size_t decode(const char *text, wchar_t *character) {
    static locale_t utf8;
    if (!utf8) utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    size_t length = mbrtowc(character, text, strnlen(text, 4), &(mbstate_t){0});
    uselocale(before);
    return length <= 4 && *character <= 0x10ffff ? length : 0;
}

char *valid_utf8(const char *text) {
    char *result = allocate(strlen(text) + 1, 3), *at = result;
    for (wchar_t character; *text;) {
        size_t length = decode(text, &character);
        at = length ? mempcpy(at, text, length) : stpcpy(at, "\xef\xbf\xbd");
        text += length ? length : 1;
    }
    return result;
}

static bool is_safe(wchar_t character) {
    bool reorders_text = (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return iswprint((wint_t)character) && !reorders_text && (character < 0x80 || locale_is_utf8());
}

char *printable(const char *text) {
    char *result = allocate(strlen(text) + 1, 4), *at = result;
    for (wchar_t character; *text;) {
        size_t length = decode(text, &character);
        if (length <= 1 && !(length && is_safe(character)))
            at += sprintf(at, "\\x%02x", (unsigned char)*text);
        else if (is_safe(character))
            at = mempcpy(at, text, length);
        else
            at += sprintf(at, character > 0xffff ? "\\U%08x" : "\\u%04x", (unsigned)character);
        text += length ? length : 1;
    }
    return result;
}

char *shell_quoted(const char *text) {
    if (*text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%")])
        return format_text("%s", text);
    char *result = allocate(strlen(text) + 1, 4), *at = stpcpy(result, "'");
    for (; *text; text++) at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    *at = '\'';
    return result;
}

void drop_parameters(char *name) {
    char *at = strrchr(name, ')');
    if (!at || strstr(at, "::")) return;
    for (int depth = 0; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth) continue;
        *at = '\0';
        return;
    }
}

bool differ_only_in_numbers(const char *first, const char *second) {
    for (;; first++, second++) {
        first += strspn(first, "0123456789.");
        second += strspn(second, "0123456789.");
        if (*first != *second || !*first) return *first == *second;
    }
}
