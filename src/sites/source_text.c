#include "sites/source_text.h"

#include "base/harmless.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_QUOTE = 200, MOST_LINKS = 40 };

static uint64_t in_ms(struct timespec time) { return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000; }

/* Goes by ctime, which cannot be set back. A folder's ctime also moves when its entries change, but mtime then moves
 * with it. Only a rename moves ctime alone. */
static bool has_changed(const struct stat *status, uint64_t since) {
    return in_ms(status->st_ctim) > since &&
           (!S_ISDIR(status->st_mode) || in_ms(status->st_ctim) != in_ms(status->st_mtim));
}

/* Whether the path still leads where it did: a deployment may have switched a link or a folder above the file. */
static bool leads_to_unchanged_file(const struct catalog *catalog, const char *path) {
    char *reached = format_text("%s", ""), *rest = format_text("%s", path), target[PATH_MAX];
    struct stat status = {0};
    bool is_unchanged = true;
    for (int links = 0; is_unchanged && *rest;) {
        const char *name = rest + strspn(rest, "/"), *after = strchrnul(name, '/');
        char *next = format_text("%s/%.*s", reached, (int)(after - name), name), *here = path_from_here(catalog, next);
        is_unchanged =
            lstat(here, &status) == 0 && !has_changed(&status, catalog->sources_read_at) && links < MOST_LINKS;
        ssize_t length = is_unchanged && S_ISLNK(status.st_mode) ? readlink(here, target, sizeof target) : 0;
        char *onward = format_text("%.*s%s", (int)MAXIMUM(length, 0), target, after);
        links += length > 0;
        if (length > 0 && *target == '/') *reached = '\0';
        if (length <= 0) append_text(&reached, "%s", next + strlen(reached));
        free(rest);
        rest = onward;
        free(next);
        free(here);
    }
    free(reached);
    free(rest);
    return is_unchanged && S_ISREG(status.st_mode);
}

/* Python and C compilers both end a line at LF, CRLF or a lone CR. */
static bool read_line(FILE *file, int wanted, char line[TRACE_MAX_TEXT]) {
    size_t length = 0;
    int number = 1;
    for (int letter, last = 0; number <= wanted && (letter = getc_unlocked(file)) != EOF; last = letter) {
        if (letter == '\r' || letter == '\n')
            number += letter == '\r' || last != '\r';
        else if (number == wanted && length + 1 < TRACE_MAX_TEXT)
            line[length++] = (char)letter;
    }
    line[length] = '\0';
    return length;
}

char *source_text(const struct site *site) {
    if (site->at.line <= 0) return NULL;
    char line[TRACE_MAX_TEXT], quote[LONGEST_QUOTE + 1];
    const char *text = stored_source(site->catalog, site->at.file, site->at.line);
    if (!text && site->catalog->is_from_here && leads_to_unchanged_file(site->catalog, site->path)) {
        char *path = path_from_here(site->catalog, site->path);
        FILE *file = fopen(path, "re");
        if (file && read_line(file, site->at.line, line)) text = starts_with(line, "\xef\xbb\xbf") ? line + 3 : line;
        if (file) fclose(file);
        free(path);
    }
    if (!text) return NULL;
    keep_harmless_code(quote, sizeof quote, text + strspn(text, " \t"));
    return format_text("%s", quote);
}
