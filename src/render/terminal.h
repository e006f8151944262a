/* Writes to a terminal or a log. All text is made printable on the way, whoever wrote it. */
#ifndef VRAMTRACE_RENDER_TERMINAL_H
#define VRAMTRACE_RENDER_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style { PLAIN, BOLD, DIM, ALARM, CODE, SELECTED };

struct terminal {
    FILE *file;
    int width, column;
    bool has_colour, has_blocks;
    int line;
    /* If set, it gets the printable text in place of the file, and line and column say where that goes. */
    void (*draw)(struct terminal *, enum style, const char *text, size_t length);
};

/* Fits what is written to file to the terminal, if any, behind fd. */
struct terminal terminal_for(FILE *file, int fd);

void put(struct terminal *, enum style, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Breaks lines between words, and starts the later ones at the indent. */
void put_wrapped(struct terminal *, enum style, int indent, const char *text);

/* Always at least one space. */
void pad_to(struct terminal *, int column);
void end_line(struct terminal *);

int text_width(const char *text);

void put_bar(struct terminal *, uint64_t value, uint64_t full, int cells);
void put_sparkline(struct terminal *, const uint64_t *points, size_t count, uint64_t top, int cells);

/* One cell of a map, by how much of it is in use. */
void put_shade(struct terminal *, uint64_t used, uint64_t whole);

#endif
