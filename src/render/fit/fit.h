/* The answer of `vramtrace fit`, which must have a card. */
#ifndef VRAMTRACE_RENDER_FIT_FIT_H
#define VRAMTRACE_RENDER_FIT_FIT_H

#include "render/terminal.h"
#include "trial/fit.h"

#include <jansson.h>

void render_fit_text(struct terminal *, const struct fit *);
json_t *fit_value(const struct fit *);

/* New sentences on the known cards that hold the job, that turned out not to, and that were not tried. */
char *describe_cards(const struct fit *);

/* New sentences on the worst batch and the step that fails, or NULL. */
char *describe_outlook(const struct fit *);
json_t *outlook_value(const struct outlook *);

#endif
