/* One frame of the live view, for a screen or a pipe. */
#ifndef VRAMTRACE_RENDER_TOP_TOP_H
#define VRAMTRACE_RENDER_TOP_TOP_H

#include "base/size.h"
#include "render/terminal.h"
#include "views/overview.h"

struct top_view {
    size_t row, site; /* those selected */
    enum site_order order;
    bool shows_stack;
    const char *problem; /* why the figures are no longer renewed, or NULL */
    /* Drawing keeps these within bounds. */
    int first_site, first_stack_line;
    int page; /* how many lines of the list or the stack were in sight */
};

/* The last line of the height is for the keys. Lines may pass the terminal's width, and the screen cuts them off. */
void render_top(struct terminal *, int height, const struct overview *, struct top_view *);

/* Every row with its card and its first sites, and no keys. */
void render_top_once(struct terminal *, const struct overview *, enum site_order);

/* The parts. Each takes at most that many lines. */
void render_top_card(struct terminal *, int lines, const struct overview_row *);
void render_top_sites(struct terminal *, int lines, const struct overview_row *, struct top_view *);
void render_top_stack(struct terminal *, int lines, const struct overview_row *, struct top_view *);

/* Empty for none. */
struct size_text growth_text(double per_step);
void put_duration(struct terminal *, enum style, double milliseconds);
void put_time_left(struct terminal *, enum style, const struct forecast *);

#endif
