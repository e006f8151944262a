#include "state/holder.h"

#include "base/text.h"

#define LINK_KEY(kind, key) [kind] = (key),
const char *const link_keys[LINK_KINDS] = {LINKS(LINK_KEY)};

static char *word_link(const struct link *link) {
    const char *name = link->name, *owner = link->owner;
    switch (link->kind) {
    case ROOT_LOCAL: return *name ? format_text("%.500s(): %.500s", owner, name) : format_text("locals()");
    case ROOT_GLOBAL:
        if (!*name) return *owner ? format_text("vars(%.500s)", owner) : format_text("globals()");
        return format_text("%.500s%s%.500s", owner, *owner ? "." : "", name);
    case ROOT_LAST_ERROR: return format_text("sys.%.500s", name);
    case ROOT_TEMPORARY: return format_text("a temporary %.500s", name);
    case ROOT_CACHE: return format_text("the cache of %.500s", *name ? name : "a function");
    case ROOT_HANDLED: return format_text("the exception being handled");
    case ROOT_FRAME: return format_text("%.500s()", name);
    case ROOT_FORWARD_PASS: return format_text("the forward pass in progress");
    case ROOT_SMALLER: return format_text("smaller variables");
    case STEP_ATTRIBUTE: return format_text(".%.500s", name);
    case STEP_KEY: return format_text("['%.500s']", name);
    case STEP_ITEM: return format_text("[*]");
    case STEP_MORE: return format_text("...");
    default: return format_text("%.*s", LONGEST_HOLDER_TEXT, name);
    }
}

static void append_chain(char **text, const char *before, struct chain chain) {
    append_text(text, "%s", before);
    for (size_t i = 0; i < chain.count && strlen(*text) < LONGEST_HOLDER_TEXT; i++) {
        char *word = word_link(&chain.links[i]);
        append_text(text, "%s", word);
        free(word);
    }
}

void finish_holder(struct holder *holder) {
    struct chain *last = &holder->chain;
    FOR_EACH (link, holder->links) {
        if (last->count && is_root(link->kind)) {
            PUSH(holder->others, (struct chain){0});
            last = &LAST(holder->others);
        }
        if (!last->count++) last->links = link;
    }
    append_chain(&holder->name, "", holder->chain);
    append_chain(&holder->variable, "", (struct chain){holder->chain.links, 1});
    holder->detail = format_text("%s", "");
    FOR_EACH (other, holder->others)
        append_chain(&holder->detail,
                     other == holder->others.items ? ""
                     : holder->how == HOLD_CYCLE   ? " -> "
                                                   : ", ",
                     *other);
}

void free_holder(struct holder *holder) {
    FOR_EACH (text, holder->texts) free(*text);
    free(holder->texts.items);
    free(holder->links.items);
    free(holder->others.items);
    free(holder->name);
    free(holder->variable);
    free(holder->detail);
}

bool have_same_root(struct chain a, struct chain b) {
    const struct link *first = a.links, *second = b.links;
    return first->kind == second->kind && strcmp(first->owner, second->owner) == 0 &&
           strcmp(first->name, second->name) == 0;
}

bool is_notebook_output(struct chain chain) {
    const struct link *root = chain.links;
    if (root->kind != ROOT_GLOBAL || *root->owner) return false;
    return chain.count > 1 ? equals_any(root->name, TEXTS("Out", "_oh"))
                           : !root->name[strspn(root->name, "_0123456789")];
}
