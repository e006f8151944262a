#include "base/size.h"
#include "render/text/text.h"
#include "views/holder_totals.h"

#include <inttypes.h>

enum { USUAL_ROWS = 4, SMALLEST_SHARE = 50 };

static void put_title(struct terminal *terminal, const char *title) {
    end_line(terminal);
    put(terminal, BOLD, "%s", title);
    end_line(terminal);
}

static void put_remark(struct terminal *terminal, const char *remark) {
    if (terminal->column + 2 + text_width(remark) <= terminal->width) put(terminal, DIM, "  %s", remark);
}

static void render_holder_totals(struct terminal *terminal, const struct card_state *state, bool is_full) {
    static const char *const remarks[HOLDS] = {[HOLD_VIEW] = "through views",
                                               [HOLD_GRAPH] = "through its graph",
                                               [HOLD_EXCEPTION] = "through a traceback",
                                               [HOLD_CYCLE] = "in a cycle"};
    struct holder_totals list = total_by_holder(state, NULL);
    if (list.groups.count) put_title(terminal, "Kept by");
    FOR_EACH (holder, list.groups) {
        if (!is_full &&
            (holder - list.groups.items == USUAL_ROWS || holder->bytes < list.groups.items->bytes / SMALLEST_SHARE))
            break;
        put(terminal, PLAIN, "  %9s %6" PRIu64 "  ", SIZE(holder->bytes), holder->count);
        put(terminal, holder->how == HOLD_NATIVE ? PLAIN : CODE, "%s", holder->name);
        if (remarks[holder->how]) put_remark(terminal, remarks[holder->how]);
        if (holder->flags & HOLDER_IS_FINISHED) put_remark(terminal, "not in use");
        end_line(terminal);
    }
    free(list.groups.items);
}

static void render_modules(struct terminal *terminal, const struct card_state *state, bool is_full) {
    struct module_rows rows = find_module_rows(state);
    if (rows.list.count > 1 || (rows.list.count && is_full)) put_title(terminal, "By module");
    FOR_EACH (row, rows.list) {
        if (!is_full && (rows.list.count == 1 || row - rows.list.items == USUAL_ROWS)) break;
        put(terminal, PLAIN, "  %9s  ", SIZE(row->bytes));
        put(terminal, CODE, "%s", row->path);
        for (enum category kind; row->by_category[kind = main_category(row->by_category)] > row->bytes / 10;
             row->by_category[kind] = 0) {
            char *part = format_text("%s %s", category_names[kind], SIZE(row->by_category[kind]));
            put_remark(terminal, part);
            free(part);
        }
        end_line(terminal);
    }
    free_module_rows(&rows);
}

void render_names(struct terminal *terminal, const struct card_state *state, bool is_full) {
    render_holder_totals(terminal, state, is_full);
    render_modules(terminal, state, is_full);
}
