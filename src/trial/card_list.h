/* Which real cards hold a job. PyTorch and the job may both choose by the card, so a trial speaks only for those on
 * which the job would do the same. */
#ifndef VRAMTRACE_TRIAL_CARD_LIST_H
#define VRAMTRACE_TRIAL_CARD_LIST_H

#include "replay/beside.h"
#include "trial/progress.h"

struct listed_card {
    const struct card_model *model;
    bool is_tried; /* or else its need is only a guess, from a trial that does not speak for it */
    uint64_t need, margin, workspace_margin;
    bool was_attempted; /* a trial on it was run, even if that failed */
};

struct card_list {
    ARRAY(struct listed_card) all; /* smallest first */
    uint64_t too_small;            /* the largest card that the job is known to fail on */
};

/* What one trial found. */
struct card_finding {
    struct card_choice card;
    unsigned architecture;
    enum likeness likeness;
    uint64_t need, margin, workspace_margin;
    size_t contexts;
    struct library_use use; /* of each */
};

struct card_list list_cards(const struct card_finding *);

/* Adds what a trial on that card found. If it failed, its list is NULL. */
void add_card_trial(struct card_list *, const struct card_model *, const struct card_list *found);

/* The one that another trial would best be spent on, or NULL. */
const struct card_model *next_card_to_try(const struct card_list *);

bool is_large_enough(const struct card_list *, const struct listed_card *);

/* It would hold the job, but for the margin. */
static inline bool is_too_close(const struct card_list *list, const struct listed_card *card) {
    return card->is_tried && card->need <= card->model->capacity && card->model->capacity > list->too_small &&
           !is_large_enough(list, card);
}

static inline bool holds_job(const struct card_list *list, const struct listed_card *card) {
    return card->is_tried && is_large_enough(list, card);
}

/* The smallest size on the box that is sure to do, for a job that needs that much on the simulated card; or zero. */
uint64_t usual_card_for(const struct card_list *, uint64_t need);

#endif
