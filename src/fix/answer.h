/* The answers of `fix`, and what `fit` adds for a changed job. docs/json.md lists the keys. */
#ifndef VRAMTRACE_FIX_ANSWER_H
#define VRAMTRACE_FIX_ANSWER_H

#include "fix/search.h"
#include "fix/twin.h"
#include "fix/variations.h"
#include "render/terminal.h"

/* The twin is NULL for a job that came with --card alone. */
void render_search_text(struct terminal *, const struct trial_runner *, const struct search *, const struct twin *);
json_t *search_value(const struct trial_runner *, const struct search *);

void render_variation_text(struct terminal *, const struct sizing *);
void add_variation_values(json_t *fit, const struct sizing *);

/* A new string for a shell. */
char *command_line(char *const *words);

/* New sentences: what is known of a change's results, and what else it costs. */
char *describe_price(const struct candidate *, const struct results *);

/* The fewest cards of the size that was asked about that could hold the job with its model sharded, or zero. */
unsigned cards_for_sharding(const struct fit *);

#endif
