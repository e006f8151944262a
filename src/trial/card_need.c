#include "replay/whatif.h"
#include "trial/fit.h"

static bool was_running(const struct process *process, uint64_t time) {
    return process->header.start_time <= time && (!process->header.end.time || process->header.end.time >= time);
}

static bool has_company(const struct card *card, const struct process *process) {
    FOR_EACH (other, card->users)
        if (other->process != process && (was_running(other->process, process->header.start_time) ||
                                          was_running(process, other->process->header.start_time)))
            return true;
    return false;
}

/* Processes that share a card at one time need the sum of their own. None empties its cache for another's sake. */
struct card_need measure_card(const struct card *card) {
    struct card_need need = {.users = card->users.count};
    uint64_t *own = allocate(card->users.count, sizeof *own), largest = 0;
    for (size_t i = 0; i < card->users.count; i++) {
        const struct card_user *user = &card->users.items[i];
        if (user->process->rank >= 0) PUSH(need.ranks, user->process->rank);
        own[i] =
            (has_company(card, user->process) ? find_unhindered_peak : find_smallest_card)(user->process, user->device);
        if (!own[i]) own[i] = own_bytes(user->device->peak.ledger); /* the replay fits on no card */
        if (user->device->peak_in_use <= largest) continue;
        largest = user->device->peak_in_use;
        need.process = user->process;
        need.device = user->device;
    }
    FOR_EACH (user, card->users) {
        uint64_t sum = 0;
        for (size_t i = 0; i < card->users.count; i++)
            sum += was_running(card->users.items[i].process, user->process->header.start_time) ? own[i] : 0;
        RAISE(need.smallest_card, sum);
    }
    free(own);
    need.margin = hundredths(need.smallest_card, MARGIN_PERCENT);
    return need;
}

char *describe_tightness(uint64_t need, uint64_t margin, uint64_t capacity) {
    return format_text("It leaves only %s to spare, and a real card may take up to %s more than a simulated one.",
                       SIZE(excess(capacity, need)), SIZE(margin));
}

/* An engine fills whatever card it gets. */
char *why_tight(const struct run *run, uint64_t capacity) {
    char *text = NULL;
    FOR_EACH (card, run->cards) {
        uint64_t most = 0;
        FOR_EACH (user, card->users) {
            const uint64_t *ledger = user->device->peak.ledger;
            most += user->device->peak_reserved + ledger[ROW_OUTSIDE] + ledger[ROW_CONTEXT];
        }
        if (text || run->engine || most <= capacity - margin_within(capacity)) continue; /* which spares a replay */
        struct card_need need = measure_card(card);
        if (need.smallest_card + need.margin > capacity)
            text = describe_tightness(need.smallest_card, need.margin, capacity);
        free(need.ranks.items);
    }
    return text;
}
