#include "trial/card_list.h"

#include "base/system.h"
#include "sim/common/lessons.h"

static const unsigned usual_gibibytes[] = {4, 6, 8, 12, 16, 24, 32, 40, 48, 80, 96, 141, 192, 288};

/* PyTorch has no bfloat16 and no flash attention before 8.0. After it, the kernels depend on the shared memory, which
 * is large only on 8.0 and on the data centre's later cards, where cuDNN's attention is preferred. */
static unsigned family_of(unsigned architecture) {
    return architecture < 80 ? 70 : architecture == 80 ? 80 : architecture >= 90 && architecture < 120 ? 90 : 86;
}

static bool speaks_for(const struct card_finding *finding, const struct card_model *model) {
    switch (finding->likeness) {
    case ANY_CARD: return true;
    case SAME_FAMILY: return family_of(model->architecture) == family_of(finding->architecture);
    case SAME_ARCHITECTURE: return model->architecture == finding->architecture;
    case SAME_CARD: return model == finding->card.model;
    }
    return false;
}

static uint64_t beside_tensors(struct card_costs costs, unsigned architecture, const struct card_finding *finding) {
    const struct library_use *use = &finding->use;
    return finding->contexts *
           (loaded_context(&costs, use) + library_pools(&costs, use) + blas_bytes_on(architecture, use));
}

struct card_list list_cards(const struct card_finding *finding) {
    struct card_list list = {0};
    const struct card_choice *card = &finding->card;
    uint64_t here =
        beside_tensors(card->lessons ? card->lessons->costs : costs_on(card->model), finding->architecture, finding);
    FOR_EACH_MODEL (model) {
        uint64_t need = excess(finding->need + beside_tensors(costs_on(model), model->architecture, finding), here);
        PUSH(list.all, (struct listed_card){model, speaks_for(finding, model), need, finding->margin,
                                            finding->workspace_margin, false});
    }
    return list;
}

void add_card_trial(struct card_list *list, const struct card_model *model, const struct card_list *found) {
    for (size_t i = 0; i < list->all.count; i++) {
        struct listed_card *card = &list->all.items[i];
        if (found && found->all.items[i].is_tried && !card->is_tried) *card = found->all.items[i];
        card->was_attempted |= card->model == model;
    }
}

bool is_large_enough(const struct card_list *list, const struct listed_card *card) {
    return card->need + card->margin <= card->model->capacity && card->model->capacity > list->too_small;
}

/* If no card holds the job so far, one of another architecture is still worth a trial, as it may need far less. */
const struct card_model *next_card_to_try(const struct card_list *list) {
    const struct card_model *largest = NULL;
    bool is_held = false;
    FOR_EACH (card, list->all) {
        is_held |= holds_job(list, card);
        if (card->is_tried || card->was_attempted || card->model->capacity <= list->too_small) continue;
        if (is_large_enough(list, card)) return card->model;
        largest = card->model;
    }
    return is_held ? NULL : largest;
}

/* CUDA offers a job a few percent less than the size on the box. Every known card of that size must do, and where
 * there is none, a card of any kind. */
uint64_t usual_card_for(const struct card_list *list, uint64_t need) {
    for (size_t i = 0; i < COUNT_OF(usual_gibibytes); i++) {
        uint64_t size = usual_gibibytes[i] * GIB;
        bool is_known = false, known_ones_hold = true, any_kind_holds = true;
        FOR_EACH (card, list->all) {
            is_known |= card->model->gigabytes == usual_gibibytes[i];
            known_ones_hold &= card->model->gigabytes != usual_gibibytes[i] || holds_job(list, card);
            any_kind_holds &= card->is_tried && card->need + card->margin <= size;
        }
        if (need <= size / 100 * 92 && size > list->too_small && (is_known ? known_ones_hold : any_kind_holds))
            return size;
    }
    return 0;
}
