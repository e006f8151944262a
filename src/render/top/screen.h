/* The whole terminal, through ncurses. */
#ifndef VRAMTRACE_RENDER_TOP_SCREEN_H
#define VRAMTRACE_RENDER_TOP_SCREEN_H

#include "render/top/top.h"

enum top_key {
    TOP_NO_KEY,
    TOP_REDRAW,
    TOP_QUIT,
    TOP_UP,
    TOP_DOWN,
    TOP_PAGE_UP,
    TOP_PAGE_DOWN,
    TOP_FIRST,
    TOP_LAST,
    TOP_NEXT_ROW,
    TOP_PREVIOUS_ROW,
    TOP_SORT,
    TOP_OPEN,
    TOP_BACK,
};

/* False, with nothing written, unless stdin and stdout are a terminal that can move its cursor. */
bool open_screen(void);
void close_screen(void);

void draw_screen(const struct overview *, struct top_view *);

/* Never waits. */
enum top_key read_key(void);

#endif
