/* Formats 1 and 2 stored a holder's words, and not its links. */
#include "state/holder.h"

#include "base/text.h"

static const char *own(struct holder *holder, const char *start, size_t length) {
    PUSH(holder->texts, format_text("%.*s", (int)length, start));
    return LAST(holder->texts);
}

static void add_link(struct holder *holder, enum link_kind kind, const char *name, const char *owner) {
    PUSH(holder->links, (struct link){kind, name, owner, "", false});
}

/* Gives what follows the root. */
static const char *read_root(struct holder *holder, const char *text) {
    static const struct {
        const char *words;
        enum link_kind kind;
    } openings[] = {{"the exception being handled", ROOT_HANDLED},
                    {"the forward pass in progress", ROOT_FORWARD_PASS},
                    {"smaller variables", ROOT_SMALLER},
                    {"the cache of a function", ROOT_CACHE},
                    {"the cache of ", ROOT_CACHE},
                    {"a temporary ", ROOT_TEMPORARY}};
    for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
        if (!starts_with(text, openings[i].words)) continue;
        add_link(holder, openings[i].kind, text + strlen(openings[i].words), "");
        return "";
    }
    if (starts_with(text, "sys.last_")) {
        add_link(holder, ROOT_LAST_ERROR, text + strlen("sys."), "");
        return "";
    }
    const char *call = strstr(text, "(): "), *name = call ? call + strlen("(): ") : text;
    size_t length = strcspn(name, ".[");
    enum link_kind kind = call ? ROOT_LOCAL : holder->how == HOLD_CYCLE ? ROOT_INSTANCE : ROOT_GLOBAL;
    if (holder->how == HOLD_EXCEPTION && holder->links.count && ends_with(text, "()"))
        add_link(holder, ROOT_FRAME, own(holder, text, strlen(text) - strlen("()")), "");
    else
        add_link(holder, kind, own(holder, name, length), call ? own(holder, text, (size_t)(call - text)) : "");
    return name + length;
}

/* Gives what follows the step, or NULL if it is none. */
static const char *read_step(struct holder *holder, const char *text) {
    const char *key_end = starts_with(text, "['") ? strstr(text + 2, "']") : NULL;
    if (starts_with(text, "[*]") || strcmp(text, "...") == 0) {
        add_link(holder, *text == '[' ? STEP_ITEM : STEP_MORE, "", "");
        return text + 3;
    }
    if (key_end) {
        add_link(holder, STEP_KEY, own(holder, text + 2, (size_t)(key_end - text) - 2), "");
        return key_end + 2;
    }
    if (*text != '.') return NULL;
    size_t length = strcspn(text + 1, ".[");
    add_link(holder, STEP_ATTRIBUTE, own(holder, text + 1, length), "");
    return text + 1 + length;
}

static void read_chain(struct holder *holder, const char *start, size_t length) {
    const char *whole = own(holder, start, MINIMUM(length, LONGEST_HOLDER_TEXT));
    size_t first = holder->links.count;
    const char *rest = *whole ? read_root(holder, whole) : NULL;
    while (rest && *rest) rest = holder->links.count < MOST_LINKS ? read_step(holder, rest) : NULL;
    if (rest && (*holder->links.items[first].name || holder->links.items[first].kind > ROOT_GLOBAL)) return;
    holder->links.count = first;
    add_link(holder, ROOT_UNKNOWN, whole, "");
}

void read_flat_holder(struct holder *holder, const char *name, const char *detail) {
    const char *between = holder->how == HOLD_CYCLE ? " -> " : ", ";
    read_chain(holder, name, strlen(name));
    while (*detail && holder->links.count < MOST_LINKS) {
        const char *end = strstr(detail, between);
        read_chain(holder, detail, end ? (size_t)(end - detail) : strlen(detail));
        detail = end ? end + strlen(between) : "";
    }
    finish_holder(holder);
}
