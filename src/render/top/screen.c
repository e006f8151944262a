#include "render/top/screen.h"

#include "base/text.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <unistd.h>

enum { ESCAPE = 27, CONTROL_L = 12, ESCAPE_WAIT_MS = 50, RED_PAIR = 1, CYAN_PAIR };

static SCREEN *screen;
static attr_t attributes[] = {[BOLD] = A_BOLD, [DIM] = A_DIM, [ALARM] = A_BOLD, [SELECTED] = A_REVERSE};

static void choose_colours(void) {
    if (!terminal_for(stdout, STDOUT_FILENO).has_colour || !has_colors()) return;
    start_color();
    if (use_default_colors() != OK) return;
    init_pair(RED_PAIR, COLOR_RED, -1);
    init_pair(CYAN_PAIR, COLOR_CYAN, -1);
    attributes[ALARM] |= COLOR_PAIR(RED_PAIR);
    attributes[CODE] |= COLOR_PAIR(CYAN_PAIR);
}

bool open_screen(void) {
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) return false;
    /* ncurses would keep to these through every resize. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    screen = newterm(NULL, stdout, stdin);
    if (!screen) return false;
    if (!tigetstr("cup")) {
        close_screen();
        return false;
    }
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);
    choose_colours();
    return true;
}

void close_screen(void) {
    endwin();
    delscreen(screen);
}

static void draw_clipped(struct terminal *terminal, enum style style, const char *text, size_t length) {
    size_t fitting = 0;
    int column = terminal->column;
    wchar_t character;
    for (int size; fitting < length && (size = mbtowc(&character, text + fitting, length - fitting)) > 0;) {
        column += MAXIMUM(wcwidth(character), 0);
        if (column > terminal->width) break;
        fitting += (size_t)size;
    }
    attrset(attributes[style]);
    if (fitting) mvaddnstr(terminal->line, terminal->column, text, (int)fitting);
}

void draw_screen(const struct overview *overview, struct top_view *view) {
    struct terminal terminal = {.width = COLS, .has_blocks = locale_is_utf8(), .draw = draw_clipped};
    erase();
    render_top(&terminal, LINES, overview, view);
    refresh();
}

enum top_key read_key(void) {
    switch (getch()) {
    case ERR: return TOP_NO_KEY;
    case 'q':
    case 'Q': return TOP_QUIT;
    case 'k':
    case KEY_UP: return TOP_UP;
    case 'j':
    case KEY_DOWN: return TOP_DOWN;
    case KEY_PPAGE: return TOP_PAGE_UP;
    case ' ':
    case KEY_NPAGE: return TOP_PAGE_DOWN;
    case KEY_HOME: return TOP_FIRST;
    case KEY_END: return TOP_LAST;
    case '\t':
    case KEY_RIGHT: return TOP_NEXT_ROW;
    case KEY_BTAB:
    case KEY_LEFT: return TOP_PREVIOUS_ROW;
    case 's': return TOP_SORT;
    case '\n':
    case KEY_ENTER: return TOP_OPEN;
    case ESCAPE:
    case KEY_BACKSPACE: return TOP_BACK;
    case CONTROL_L: clearok(curscr, true); return TOP_REDRAW;
    default: return TOP_REDRAW; /* a resize, too */
    }
}
