/* The selected site's stack, folded to the width and scrolled. */
#include "render/text/text.h"
#include "render/top/top.h"
#include "sites/frames.h"
#include "sites/source_text.h"

#include <inttypes.h>
#include <wchar.h>

enum { FOLD_INDENT = 6, LINES_FOR_DETAILS = 10 };

/* Passes on the lines from first to before end, of all that is written to it. */
struct pager {
    struct terminal text, *screen;
    int first, end;
    int folds, column;
};

static void draw_folded(struct terminal *text, enum style style, const char *bytes, size_t length) {
    struct pager *pager = (struct pager *)text;
    if (!text->column) pager->column = 0;
    wchar_t character;
    for (int size; length && (size = mbtowc(&character, bytes, length)) > 0; bytes += size, length -= (size_t)size) {
        int width = MAXIMUM(wcwidth(character), 0);
        if (pager->column + width > text->width) {
            pager->folds++;
            pager->column = MINIMUM(FOLD_INDENT, text->width / 4);
        }
        int line = text->line + pager->folds;
        if (line >= pager->first && line < pager->end) {
            struct terminal place = *pager->screen;
            place.line += line - pager->first;
            place.column = pager->column;
            put(&place, style, "%.*s", size, bytes);
        }
        pager->column += width;
    }
}

/* Returns how many lines the whole stack takes. */
static int put_page(struct terminal *screen, const struct process *process, uint32_t stack, int first, int lines) {
    struct pager pager = {{.width = screen->width, .draw = draw_folded}, screen, first, first + lines, 0, 0};
    render_stack(&pager.text, process, stack);
    return pager.text.line + pager.folds;
}

static void put_details(struct terminal *terminal, const struct overview_site *site) {
    char *source = source_text(site->history->site);
    if (source) {
        put(terminal, CODE, "    %s", source);
        end_line(terminal);
    }
    free(source);
    put(terminal, PLAIN, "%s live in %" PRIu64 ", peak %s", SIZE(site->bytes), site->count, SIZE(site->history->peak));
    if (site->forecast.per_step > 0) put(terminal, PLAIN, ", %s a step", growth_text(site->forecast.per_step).text);
    end_line(terminal);
    if (site->forecast.will_fill) {
        put(terminal, ALARM, "By itself it fills the card in about ");
        put_time_left(terminal, ALARM, &site->forecast);
        end_line(terminal);
    }
    end_line(terminal);
}

void render_top_stack(struct terminal *terminal, int lines, const struct overview_row *row, struct top_view *view) {
    if (lines <= 0) return;
    const struct overview_site *site = &row->sites[view->order].items[view->site];
    int end = terminal->line + lines;
    put(terminal, BOLD, "Stack of %s", site->history->site->name);
    struct terminal heading = *terminal;
    end_line(terminal);
    if (lines >= LINES_FOR_DETAILS) put_details(terminal, site);

    view->page = end - terminal->line;
    int total = put_page(terminal, row->process, site->stack, 0, 0);
    view->first_stack_line = MAXIMUM(MINIMUM(view->first_stack_line, total - view->page), 0);
    put_page(terminal, row->process, site->stack, view->first_stack_line, view->page);
    if (!total) put(&heading, DIM, "  was not recorded");
    if (view->page && total > view->page)
        put(&heading, DIM, "  (lines %d-%d of %d)", view->first_stack_line + 1, view->first_stack_line + view->page,
            total);
}
