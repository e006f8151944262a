/* The whole job, by physical card. */
#include "base/size.h"
#include "base/text.h"
#include "render/text/text.h"
#include "run/outcome.h"

static void put_process(struct terminal *terminal, const struct run *run, const struct process *process,
                        const struct device *device) {
    char *who = describe_process(run, process), *ending = describe_ending(process), *text = NULL;
    put(terminal, process == run->subject && device == run->device ? BOLD : PLAIN, "    %s", who);
    pad_to(terminal, 24);
    if (device)
        append_text(&text, "GPU %u: held %s, peak %s", device->index, SIZE(own_bytes(shown_state(device)->ledger)),
                    SIZE(device->peak_in_use));
    const struct incident *failure = fatal_incident(process);
    bool is_another_cards = is_snapshot(process) && device && failure && failure->device != (int)device->index;
    if (!is_another_cards) append_text(&text, "%s%s", device ? "; " : "", ending);
    put_wrapped(terminal, PLAIN, 6, text);
    free(text);
    free(who);
    free(ending);
}

static void put_card_heading(struct terminal *terminal, const struct card_user *user) {
    put(terminal, PLAIN, "  %s, card ", user->process->header.host);
    if (user->device->card >= 0)
        put(terminal, PLAIN, "%d", user->device->card);
    else
        put(terminal, PLAIN, "%.12s", user->device->uuid);
    put(terminal, PLAIN, " (%s)", SIZE(user->device->total));
    end_line(terminal);
}

static void put_card(struct terminal *terminal, const struct run *run, const struct card *card) {
    if (!is_snapshot(card->users.items[0].process)) put_card_heading(terminal, &card->users.items[0]);
    FOR_EACH (user, card->users) put_process(terminal, run, user->process, user->device);
}

void render_processes(struct terminal *terminal, const struct run *run) {
    end_line(terminal);
    put(terminal, BOLD, "The whole job");
    end_line(terminal);
    FOR_EACH (card, run->cards) put_card(terminal, run, card);
    bool has_heading = false;
    FOR_EACH (process, run->processes) {
        if (count_devices(*process)) continue;
        if (!has_heading) {
            put(terminal, PLAIN, "  on no card");
            end_line(terminal);
        }
        has_heading = true;
        put_process(terminal, run, *process, NULL);
    }
}
