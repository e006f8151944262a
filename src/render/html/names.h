/* The page's texts and stacks, each written once for all processes. Entry 0 of each list is the empty one. */
#ifndef VRAMTRACE_RENDER_HTML_NAMES_H
#define VRAMTRACE_RENDER_HTML_NAMES_H

#include "render/json/values.h"

struct page_names {
    json_t *texts;
    json_t *frames;  /* three numbers each: function, location, whether it is the framework's */
    json_t *calls;   /* two numbers each: caller, frame */
    json_t *numbers; /* of all the above, by key */
    size_t bytes;
};

struct page_names begin_names(void);
json_t *text_number(struct page_names *, const char *);

/* The number of the stack's innermost call; 0 once the stacks have taken their share of the page. */
json_t *call_number(struct page_names *, const struct process *, uint32_t stack);

/* Moves the lists into the object. */
void finish_names(struct page_names *, json_t *object);

#endif
